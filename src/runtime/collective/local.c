/* Collectives through shared memory, in which a device reads the others' operands directly.
 *
 * A small collective takes one rendezvous, at which the last member to arrive does all the work. A
 * large one takes two: after the first all operands are ready and each member does its share, and
 * after the second all results are complete and the operands may be reused. Either way, a reduction
 * combines the operands in the order of the group, so the bits are the same. */
#include "runtime/collective/local.h"

#include <string.h>

#include "base/numbers.h"

enum {
    TILE_SIZE = 8 << 10,      /* a running total stays in the nearest cache */
    WORTH_SHARING = 64 << 10, /* bytes, over the whole group */
};

static void reduce_tile(const Route *route, const CollectiveBuffers *buffers, Sources sources,
                        char *total, size_t begin, size_t size)
{
    size_t offset = sources.offset + begin;
    memcpy(total, buffers[sources.devices[0]].operand + offset, size);
    for (int i = 1; i < sources.count; i++)
        route->combine(total, buffers[sources.devices[i]].operand + offset, size);
}

void make_result(const Route *route, const CollectiveBuffers *buffers, int device)
{
    Sources sources = route_sources(route, device);
    char *result = buffers[device].result;
    size_t block = route->block_size;
    if (!block)
        return;
    if (!sources.count)
        memset(result, 0, route->result_size);
    else if (route->combine)
        for (size_t at = 0; at < block; at += TILE_SIZE)
            reduce_tile(route, buffers, sources, result + at, at, MIN(block - at, TILE_SIZE));
    else
        for (int i = 0; i < sources.count; i++)
            memcpy(result + i * block, buffers[sources.devices[i]].operand + sources.offset, block);
}

/* Reduces one range of bytes, and writes it to the result of every member of the device's group. */
static void all_reduce(const Route *route, const CollectiveBuffers *buffers, int device,
                       Extent extent)
{
    Sources group = route_sources(route, device);
    for (size_t at = extent.begin; at < extent.end; at += TILE_SIZE) {
        size_t size = MIN(extent.end - at, TILE_SIZE);
        char *total = buffers[device].result + at;
        reduce_tile(route, buffers, group, total, at, size);
        for (int i = 0; i < group.count; i++)
            if (group.devices[i] != device)
                memcpy(buffers[group.devices[i]].result + at, total, size);
    }
}

static void do_all(Member *self, const Rendezvous *rendezvous)
{
    const Route *route = rendezvous->subject;
    const CollectiveBuffers *buffers = self->team->buffers;
    if (route->collective.kind == COLLECTIVE_ALL_REDUCE)
        all_reduce(route, buffers, self->device, (Extent){0, route->result_size});
    else
        for (int i = 0; i < rendezvous->count; i++)
            make_result(route, buffers, rendezvous_member(rendezvous, i));
}

static void do_share(const Member *self, const Route *route)
{
    int member = route->places[self->device] % route->collective.group_size;
    if (route->collective.kind == COLLECTIVE_ALL_REDUCE)
        all_reduce(route, self->team->buffers, self->device, route_share(route, member));
    else
        make_result(route, self->team->buffers, self->device);
}

bool collective_in_process(Member *self, const Route *route)
{
    const Collective *collective = &route->collective;
    Team *team = self->team;
    Rendezvous rendezvous = {.site = route->site, .count = team->count, .subject = route};
    if (collective->kind != COLLECTIVE_PERMUTE) {
        if (route->places[self->device] == NOWHERE) {
            make_result(route, team->buffers, self->device);
            return true;
        }
        rendezvous.members = route_sources(route, self->device).devices;
        rendezvous.count = collective->group_size;
    }
    if (team->takes_turns ||
        MAX(route->operand_size, route->result_size) < WORTH_SHARING / (size_t)rendezvous.count)
        return team_rendezvous(self, &rendezvous, do_all);
    if (!team_rendezvous(self, &rendezvous, NULL))
        return false;
    do_share(self, route);
    return team_rendezvous(self, &rendezvous, NULL);
}
