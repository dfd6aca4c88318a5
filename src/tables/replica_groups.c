/* Checks replica groups, brings them to canonical form, and reads and prints them. */
#include "tables/replica_groups.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "format/device_list.h"

enum { LONGEST_TEXT = 4 << 20 };

static bool is_continuation(char c)
{
    return (c & 0xc0) == 0x80;
}

/* Shows the text around `place`, and a caret. All before a fault is ASCII. */
static Error *point_at(const Error *fault, const char *text, const char *place)
{
    enum { AROUND = 36 };
    int column = (int)(place - text), skipped = MAX(column - AROUND, 0);
    char line[2 * AROUND + 1] = "";
    const char *at = text + skipped;
    for (int used = 0; *at && used < 2 * AROUND; at++)
        if (!is_continuation(*at))
            line[used++] = isspace((uint8_t)*at) ? ' ' : *at < ' ' || *at > '~' ? '?' : *at;
    const char *lead = skipped ? "..." : "";
    return errorf(fault->code, "replica groups, column %d: %s\n  %s%s%s\n  %*s^", column + 1,
                  fault->message, lead, line, *at ? "..." : "",
                  (int)strlen(lead) + column - skipped, "");
}

static Error *explain(const DeviceText *s, const char *place, Error *fault)
{
    if (!place)
        return error_context(fault, "replica groups");
    Error *error = point_at(fault, s->text, place);
    error_free(fault);
    return error;
}

static void add_numbers(DeviceText *s, int count, const int64_t *numbers)
{
    for (int i = 0; i < count; i++)
        PUSH(s->arena, s->numbers, numbers[i]);
}

/* Drops the dimensions of size 1 and joins those that follow on from each other, which gives the
 * canonical form. */
static ReplicaGroups canonical_iota(int64_t group_count, int64_t group_size, const DeviceIota *iota)
{
    IotaDim kept[MAX_IOTA_RANK];
    int count = 0;
    for (int d = 0; d < iota->rank; d++) {
        IotaDim dim = iota->dims[d];
        if (dim.size == 1)
            continue;
        if (count > 0 && kept[count - 1].stride == dim.size * dim.stride)
            dim.size *= kept[--count].size;
        kept[count++] = dim;
    }
    ReplicaGroups groups = {(int)group_count, (int)group_size, MAX(count, 1), .dims = {1}};
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++)
            groups.axes[i] += kept[j].stride > kept[i].stride;
        groups.dims[groups.axes[i]] = kept[i].size;
    }
    return groups;
}

ReplicaGroups replica_groups_from_iota(Arena *arena, int64_t group_count, int64_t group_size,
                                       int rank, const int64_t *dims, const int64_t *axes)
{
    DeviceText s = {arena, .explain = explain};
    add_numbers(&s, 2, (int64_t[]){group_count, group_size});
    add_numbers(&s, rank, dims);
    add_numbers(&s, rank, axes);
    DeviceIota iota = check_iota(&s, 2, rank, check_device_product(&s, 0, 2));
    return canonical_iota(group_count, group_size, &iota);
}

const int64_t *replica_groups_devices(Arena *arena, const ReplicaGroups *groups)
{
    if (groups->listed)
        return groups->listed;
    DeviceIota iota = {.rank = groups->rank};
    for (int i = 0; i < groups->rank; i++) {
        iota.dims[i] = (IotaDim){(int)groups->dims[groups->axes[i]], 1};
        for (int64_t d = groups->axes[i] + 1; d < groups->rank; d++)
            iota.dims[i].stride *= (int)groups->dims[d];
    }
    return iota_devices(arena, &iota);
}

/* Every `step`th number from `first` must be a device of its own. */
static void check_devices(const DeviceText *s, int first, int step, const char *role)
{
    uint8_t seen[MAX_DEVICES / 8] = {0};
    for (int i = first; i < s->numbers.count; i += step) {
        int64_t device = s->numbers.at[i];
        if (device < 0 || device >= MAX_DEVICES)
            device_text_fail(s, place_of_number(s, i), "a device must be from 0 to %d",
                             MAX_DEVICES - 1);
        if (seen[device / 8] >> device % 8 & 1)
            device_text_fail(s, place_of_number(s, i), "device %" PRId64 " is %s twice", device,
                             role);
        seen[device / 8] |= 1 << device % 8;
    }
}

/* Lists that an iota could have made take that form. */
static ReplicaGroups check_list(const DeviceText *s, int group_size)
{
    int count = s->numbers.count;
    if (count == 0)
        device_text_fail(s, NULL, "a group is empty");
    check_devices(s, 0, 1, "given");
    DeviceIota iota;
    if (find_iota(s->arena, s->numbers.at, count, &iota))
        return canonical_iota(count / group_size, group_size, &iota);
    return (ReplicaGroups){count / group_size, group_size, .listed = s->numbers.at};
}

ReplicaGroups replica_groups_from_list(Arena *arena, int group_count, int group_size,
                                       const int64_t *devices)
{
    DeviceText s = {arena, .explain = explain};
    add_numbers(&s, group_count * group_size, devices);
    return check_list(&s, group_size);
}

int replica_groups_reach(const ReplicaGroups *groups)
{
    int count = groups->group_count * groups->group_size, reach = 0;
    if (!groups->listed)
        return count;
    for (int i = 0; i < count; i++)
        reach = MAX(reach, (int)groups->listed[i] + 1);
    return reach;
}

static void print_numbers(Text *text, const char *open, int count, const int64_t *numbers,
                          const char *close)
{
    for (int i = 0; i < count; i++)
        text_printf(text, "%s%" PRId64, i ? "," : open, numbers[i]);
    text_printf(text, "%s", close);
}

const char *replica_groups_text(Arena *arena, const ReplicaGroups *groups)
{
    Text text = {.arena = arena};
    if (groups->listed) {
        for (int g = 0; g < groups->group_count; g++)
            print_numbers(&text, g ? ",{" : "{{", groups->group_size,
                          groups->listed + g * groups->group_size, "}");
        text_printf(&text, "}");
    } else {
        text_printf(&text, "[%d,%d]<=", groups->group_count, groups->group_size);
        print_numbers(&text, "[", groups->rank, groups->dims, "]");
        if (groups->rank > 1)
            print_numbers(&text, "T(", groups->rank, groups->axes, ")");
    }
    return text_string(&text);
}

static void expect_end(DeviceText *s)
{
    if (device_text_peek(s))
        device_text_fail(s, s->at, "expected nothing more");
}

static ReplicaGroups parse_iota_groups(DeviceText *s)
{
    if (!device_text_accept(s, "["))
        device_text_fail(s, s->at, "expected a form like [2,4]<=[8] or like {{0,1},{2,3}}");
    int given = parse_device_numbers(s, "]");
    if (given != 2)
        device_text_fail(s, given > 2 ? place_of_number(s, 2) : s->at - 1,
                         "expected two numbers: how many groups, and their size");
    device_text_expect(s, "<=");
    DeviceIota iota = parse_iota(s, check_device_product(s, 0, 2));
    expect_end(s);
    return canonical_iota(s->numbers.at[0], s->numbers.at[1], &iota);
}

/* What follows the first brace. `size` is that of each list, or 0 to follow the first. */
static int parse_lists(DeviceText *s, int size)
{
    do {
        device_text_expect(s, "{");
        const char *start = s->at - 1;
        int given = parse_device_numbers(s, "}");
        if (size && given != size)
            device_text_fail(s, start, "expected %d devices in each list, not %d", size, given);
        size = given;
    } while (device_text_accept(s, ","));
    if (!device_text_accept(s, "}"))
        device_text_fail(s, s->at, "expected `,` or `}`");
    expect_end(s);
    return size;
}

static DeviceText open_text(Arena *arena, const char *text)
{
    DeviceText s = {arena, .explain = explain, .text = text, .at = text};
    if (strnlen(text, LONGEST_TEXT + 1) > LONGEST_TEXT)
        device_text_fail(&s, NULL, "the text is longer than %d MiB", LONGEST_TEXT >> 20);
    return s;
}

ReplicaGroups replica_groups_parse(Arena *arena, const char *text)
{
    DeviceText s = open_text(arena, text);
    return device_text_accept(&s, "{") ? check_list(&s, parse_lists(&s, 0)) : parse_iota_groups(&s);
}

static int compare_sources(const void *a, const void *b)
{
    return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

static ReplicaGroups check_pairs(const DeviceText *s)
{
    int count = s->numbers.count / 2;
    if (count == 0)
        device_text_fail(s, NULL, "there are no pairs");
    check_devices(s, 0, 2, "a source");
    check_devices(s, 1, 2, "a target");
    qsort(s->numbers.at, count, sizeof(int64_t[2]), compare_sources);
    return (ReplicaGroups){count, 2, .listed = s->numbers.at};
}

ReplicaGroups permute_pairs_parse(Arena *arena, const char *text)
{
    DeviceText s = open_text(arena, text);
    if (device_text_accept(&s, "{")) {
        parse_lists(&s, 2);
        return check_pairs(&s);
    }
    ReplicaGroups groups = parse_iota_groups(&s);
    return permute_pairs_for(arena, PERMUTE_NON_MUTUAL, replica_groups_reach(&groups));
}

ReplicaGroups permute_pairs_from_list(Arena *arena, int pair_count, const int64_t *devices)
{
    DeviceText s = {arena, .explain = explain};
    add_numbers(&s, 2 * pair_count, devices);
    return check_pairs(&s);
}

ReplicaGroups permute_pairs_for(Arena *arena, PermutePattern pattern, int device_count)
{
    int count = pattern == PERMUTE_ONE_WAY ? device_count / 2 : device_count;
    int64_t *pairs = NEW_ARRAY(arena, int64_t, 2 * count);
    for (int i = 0; i < count; i++) {
        pairs[2 * i] = i;
        pairs[2 * i + 1] = pattern == PERMUTE_ONE_WAY  ? i + count
                           : pattern == PERMUTE_MUTUAL ? i ^ 1
                                                       : (i + 1) % count;
    }
    return (ReplicaGroups){count, 2, .listed = pairs};
}

PermutePattern permute_pattern_of(const ReplicaGroups *pairs)
{
    int relayed = 0, returned = 0;
    for (int i = 0; i < pairs->group_count; i++) {
        const int64_t *pair = pairs->listed + 2 * i;
        const int64_t *next = bsearch(&pair[1], pairs->listed, pairs->group_count,
                                      sizeof(int64_t[2]), compare_sources);
        relayed += next != NULL;
        returned += next && next[1] == pair[0];
    }
    return !relayed                         ? PERMUTE_ONE_WAY
           : returned == pairs->group_count ? PERMUTE_MUTUAL
                                            : PERMUTE_NON_MUTUAL;
}
