/* Collectives of a run that spans processes.
 *
 * The devices of a process hold a rendezvous, and the last to arrive acts for them all. It has two
 * ways to do that:
 *
 *   - Small operands are sent to every other process in one message. Each process then has them
 *     all, and works as if the devices were its own.
 *   - Large operands are transferred straight from operand to result. A reduction goes in rounds, a
 *     chunk at a time, so that it needs little memory.
 *
 * Every process walks the same list of transfers and does its own side of each, so sends and
 * receives pair up by their order alone. */
#include "runtime/collective/remote.h"

#include <string.h>

#include "base/numbers.h"
#include "runtime/collective/local.h"
#include "runtime/collective/process_group.h"
#include "runtime/memory.h"

enum {
    SMALL_SIZE = 4000,      /* of a process's operands; Open MPI sends 4 KiB without a handshake */
    CHUNK_SIZE = 512 << 10, /* of a reduction: what arrives is combined while it is in the cache */
};

typedef struct {
    Team *team;
    const Route *route;
    RunContext *context;
    int device_count;
    char *staging; /* for each member, room for a chunk from each of its sources */
    size_t chunk_size;
} Exchange;

static bool is_here(const Exchange *exchange, int64_t device)
{
    return exchange->team->processes[device] == exchange->team->process_group->own_rank;
}

static Error *exchange_small(const Exchange *exchange)
{
    Team *team = exchange->team;
    size_t size = exchange->route->operand_size;
    char own[SMALL_SIZE];
    for (int i = 0; size && i < team->count; i++)
        memcpy(own + i * size, team->buffers[team->members[i].device].operand, size);
    Error *error =
        process_group_step(team->process_group, exchange->context, exchange->route->fingerprint,
                           (Bytes){(const uint8_t *)own, team->count * size});
    for (int device = 0; !error && device < exchange->device_count; device++)
        if (!is_here(exchange, device))
            error = process_group_read(team->process_group, team->processes[device], size,
                                       &team->buffers[device].operand);
    for (int i = 0; !error && i < team->count; i++)
        make_result(exchange->route, team->buffers, team->members[i].device);
    return error;
}

/* Copies, sends or receives, or does nothing. The address is NULL on a side whose device is in
 * another process. */
static void transfer(const Exchange *exchange, int64_t from, const char *source, int64_t to,
                     char *target, size_t size)
{
    const Team *team = exchange->team;
    if (source && target)
        memcpy(target, source, size);
    else if (source)
        process_group_send(team->process_group, team->processes[to], source, size);
    else if (target)
        process_group_receive(team->process_group, team->processes[from], target, size);
}

static const char *operand_at(const Exchange *exchange, int64_t device, size_t offset)
{
    return is_here(exchange, device) ? exchange->team->buffers[device].operand + offset : NULL;
}

static char *result_at(const Exchange *exchange, int64_t device, size_t offset)
{
    return is_here(exchange, device) ? exchange->team->buffers[device].result + offset : NULL;
}

static Error *copy_blocks(const Exchange *exchange)
{
    size_t block = exchange->route->block_size;
    for (int to = 0; to < exchange->device_count; to++) {
        Sources sources = route_sources(exchange->route, to);
        for (int i = 0; i < sources.count; i++) {
            int64_t from = sources.devices[i];
            transfer(exchange, from, operand_at(exchange, from, sources.offset), to,
                     result_at(exchange, to, i * block), block);
        }
    }
    return process_group_wait(exchange->team->process_group);
}

/* The part of its result that a device combines itself. */
static Extent share_of(const Route *route, int member)
{
    return route->collective.kind == COLLECTIVE_ALL_REDUCE ? route_share(route, member)
                                                           : (Extent){0, route->result_size};
}

/* One device's work in one round of a reduction. */
typedef struct {
    int device;
    Sources sources;
    size_t begin, size; /* in its result */
    char *staging;      /* NULL if the device is in another process */
} ReductionChunk;

/* The first source's bytes go straight to the result, and the others' are then combined in. */
static void fetch_chunk(const Exchange *exchange, const ReductionChunk *chunk)
{
    for (int i = 0; i < chunk->sources.count; i++) {
        int64_t from = chunk->sources.devices[i];
        const char *source = operand_at(exchange, from, chunk->sources.offset + chunk->begin);
        char *target = result_at(exchange, chunk->device, chunk->begin);
        if (i && target && source)
            continue;
        if (i && target)
            target = chunk->staging + i * exchange->chunk_size;
        transfer(exchange, from, source, chunk->device, target, chunk->size);
    }
}

static void finish_chunk(const Exchange *exchange, const ReductionChunk *chunk)
{
    const Sources *sources = &chunk->sources;
    char *total = result_at(exchange, chunk->device, chunk->begin);
    for (int i = 1; total && i < sources->count; i++) {
        const char *next =
            operand_at(exchange, sources->devices[i], sources->offset + chunk->begin);
        exchange->route->combine(total, next ? next : chunk->staging + i * exchange->chunk_size,
                                 chunk->size);
    }
    if (exchange->route->collective.kind != COLLECTIVE_ALL_REDUCE)
        return;
    for (int i = 0; i < sources->count; i++) {
        int64_t to = sources->devices[i];
        if (to != chunk->device)
            transfer(exchange, chunk->device, total, to, result_at(exchange, to, chunk->begin),
                     chunk->size);
    }
}

static void for_each_chunk(const Exchange *exchange, size_t done,
                           void (*handle)(const Exchange *, const ReductionChunk *))
{
    const Route *route = exchange->route;
    int group_size = route->collective.group_size;
    char *staging = exchange->staging;
    for (int device = 0; device < exchange->device_count; device++) {
        if (route->places[device] == NOWHERE)
            continue;
        Extent share = share_of(route, route->places[device] % group_size);
        ReductionChunk chunk = {device, route_sources(route, device), .begin = share.begin + done};
        if (is_here(exchange, device)) {
            chunk.staging = staging;
            staging += group_size * exchange->chunk_size;
        }
        if (chunk.begin < share.end) {
            chunk.size = MIN(share.end - chunk.begin, exchange->chunk_size);
            handle(exchange, &chunk);
        }
    }
}

/* One round's totals travel while the next round's operands do. */
static Error *reduce_in_rounds(const Exchange *exchange)
{
    size_t longest = share_of(exchange->route, 0).end;
    for (size_t done = 0; done < longest; done += exchange->chunk_size) {
        for_each_chunk(exchange, done, fetch_chunk);
        Error *error = process_group_wait(exchange->team->process_group);
        if (error)
            return error;
        for_each_chunk(exchange, done, finish_chunk);
    }
    return process_group_wait(exchange->team->process_group);
}

static Error *exchange_large(Exchange *exchange)
{
    Team *team = exchange->team;
    const Route *route = exchange->route;
    size_t pairs = (size_t)team->count * route->collective.group_size;
    exchange->chunk_size = route->combine ? MIN(share_of(route, 0).end, CHUNK_SIZE) : 0;
    void *staging = NULL;
    Error *error = memory_allocate(pairs * exchange->chunk_size, &staging);
    exchange->staging = staging;

    /* A member sends to and receives from each of its group twice at most between waits. In a
     * permute, it may be the source of every pair. */
    size_t transfers = 4 * pairs + (size_t)route->collective.group_count;
    if (!error)
        error = process_group_commit(team->process_group, exchange->context, route->fingerprint,
                                     transfers,
                                     route->combine ? exchange->chunk_size : route->block_size);
    if (!error)
        error = route->combine ? reduce_in_rounds(exchange) : copy_blocks(exchange);
    for (int i = 0; !error && i < team->count; i++)
        if (route->places[team->members[i].device] == NOWHERE)
            make_result(route, team->buffers, team->members[i].device);
    memory_free(staging);
    return error;
}

static void act_for_all(Member *self, const Rendezvous *rendezvous)
{
    Team *team = self->team;
    const Route *route = rendezvous->subject;
    Exchange exchange = {team, route, &self->run->context,
                         .device_count = team->program->parts->device_count};
    bool is_small = route->operand_size <= SMALL_SIZE / (size_t)team->process_group->most_devices;
    Error *error = is_small ? exchange_small(&exchange) : exchange_large(&exchange);
    if (error)
        team_fail(team, error);
}

bool collective_across_processes(Member *self, const Route *route)
{
    Rendezvous rendezvous = {.site = route->site, .count = self->team->count, .subject = route};
    return team_rendezvous(self, &rendezvous, act_for_all);
}
