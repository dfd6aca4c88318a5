/* Checks replica groups, brings them to canonical form, and reads and prints them. */
#include "format/replica_groups.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { LONGEST_TEXT = 4 << 20 };

/* Numbers to be checked, with where each stands in the text, if they came from one. */
typedef struct {
    Arena *arena;
    const char *text, *at;
    VEC(int64_t) numbers;
    VEC(const char *) places;
} Source;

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

PRINTF_LIKE(3, 4)
static _Noreturn void fail_at(const Source *s, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Error *fault = verrorf(ERROR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    if (!place)
        arena_fail(s->arena, error_context(fault, "replica groups"));
    Error *error = point_at(fault, s->text, place);
    error_free(fault);
    arena_fail(s->arena, error);
}

static const char *place_of(const Source *s, int index)
{
    return index < s->places.count ? s->places.at[index] : NULL;
}

static void add_numbers(Source *s, int count, const int64_t *numbers)
{
    for (int i = 0; i < count; i++)
        PUSH(s->arena, s->numbers, numbers[i]);
}

/* A device's number is a sum of digits, each times its stride. They go from minor to major. */
typedef struct {
    int count;
    int64_t sizes[MAX_IOTA_RANK], strides[MAX_IOTA_RANK];
} Digits;

static void add_digit(Digits *digits, int64_t size, int64_t stride)
{
    int last = digits->count - 1;
    if (size == 1)
        return;
    if (last >= 0 && stride == digits->sizes[last] * digits->strides[last]) {
        digits->sizes[last] *= size;
        return;
    }
    digits->sizes[digits->count] = size;
    digits->strides[digits->count++] = stride;
}

static ReplicaGroups from_digits(int64_t group_count, int64_t group_size, const Digits *digits)
{
    ReplicaGroups groups = {(int)group_count, (int)group_size, MAX(digits->count, 1), .dims = {1}};
    for (int i = 0; i < digits->count; i++) {
        int axis = 0;
        for (int j = 0; j < digits->count; j++)
            axis += digits->strides[j] > digits->strides[i];
        groups.dims[axis] = digits->sizes[i];
        groups.axes[digits->count - 1 - i] = axis;
    }
    return groups;
}

static int64_t check_product(const Source *s, int first, int count)
{
    int64_t product = 1;
    for (int i = first; i < first + count; i++) {
        int64_t size = s->numbers.at[i];
        if (size < 1)
            fail_at(s, place_of(s, i), "a size must be at least 1, not %" PRId64, size);
        if (size > MAX_DEVICES / product)
            fail_at(s, place_of(s, i), "there may be at most %d devices", MAX_DEVICES);
        product *= size;
    }
    return product;
}

/* The numbers are the count, the size, the dimensions and the axes. */
static ReplicaGroups check_iota(const Source *s, int rank)
{
    enum { FIRST_DIM = 2 };
    if (rank < 1 || rank > MAX_RANK)
        fail_at(s, place_of(s, FIRST_DIM + MAX_RANK), "there must be from 1 to %d dimensions",
                MAX_RANK);
    const int64_t *dims = s->numbers.at + FIRST_DIM, *axes = dims + rank;
    int64_t needed = check_product(s, 0, FIRST_DIM), held = check_product(s, FIRST_DIM, rank);
    if (held != needed)
        fail_at(s, place_of(s, FIRST_DIM),
                "the dimensions hold %" PRId64 " devices, but the groups need %" PRId64, held,
                needed);
    bool taken[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        const char *place = place_of(s, FIRST_DIM + rank + i);
        if (axes[i] < 0 || axes[i] >= rank)
            fail_at(s, place, "an axis must be from 0 to %d, not %" PRId64, rank - 1, axes[i]);
        if (taken[axes[i]])
            fail_at(s, place, "axis %" PRId64 " is given twice", axes[i]);
        taken[axes[i]] = true;
    }
    Digits digits = {0};
    for (int i = rank - 1; i >= 0; i--)
        add_digit(&digits, dims[axes[i]],
                  check_product(s, FIRST_DIM + (int)axes[i] + 1, rank - 1 - (int)axes[i]));
    return from_digits(s->numbers.at[0], s->numbers.at[1], &digits);
}

ReplicaGroups replica_groups_from_iota(Arena *arena, int64_t group_count, int64_t group_size,
                                       int rank, const int64_t *dims, const int64_t *axes)
{
    Source s = {.arena = arena};
    add_numbers(&s, 2, (int64_t[]){group_count, group_size});
    add_numbers(&s, rank, dims);
    add_numbers(&s, rank, axes);
    return check_iota(&s, rank);
}

const int64_t *replica_groups_devices(Arena *arena, const ReplicaGroups *groups)
{
    if (groups->listed)
        return groups->listed;
    int64_t *devices = NEW_ARRAY(arena, int64_t, groups->group_count * groups->group_size);
    int64_t filled = 1;
    for (int i = groups->rank - 1; i >= 0; i--) {
        int64_t stride = 1, size = groups->dims[groups->axes[i]];
        for (int64_t d = groups->axes[i] + 1; d < groups->rank; d++)
            stride *= groups->dims[d];
        for (int64_t k = filled; k < filled * size; k++)
            devices[k] = devices[k - filled] + stride;
        filled *= size;
    }
    return devices;
}

/* Every `step`th number from `first` must be a device of its own. */
static void check_devices(const Source *s, int first, int step, const char *role)
{
    uint8_t seen[MAX_DEVICES / 8] = {0};
    for (int i = first; i < s->numbers.count; i += step) {
        int64_t device = s->numbers.at[i];
        if (device < 0 || device >= MAX_DEVICES)
            fail_at(s, place_of(s, i), "a device must be from 0 to %d", MAX_DEVICES - 1);
        if (seen[device / 8] >> device % 8 & 1)
            fail_at(s, place_of(s, i), "device %" PRId64 " is %s twice", device, role);
        seen[device / 8] |= 1 << device % 8;
    }
}

/* Lists that an iota could have made take that form. */
static ReplicaGroups check_list(const Source *s, int group_size)
{
    int count = s->numbers.count;
    if (count == 0)
        fail_at(s, NULL, "a group is empty");
    check_devices(s, 0, 1, "given");
    const int64_t *devices = s->numbers.at;
    ReplicaGroups listed = {count / group_size, group_size, .listed = devices};
    Digits digits = {0};
    for (int64_t block = 1, size = 0; block < count; block *= size) {
        for (size = 2; block * size < count && devices[block * size] == devices[block] * size;)
            size++;
        if (count % (block * size))
            return listed;
        add_digit(&digits, size, devices[block]);
    }
    ReplicaGroups iota = from_digits(listed.group_count, group_size, &digits);
    const int64_t *made = replica_groups_devices(s->arena, &iota);
    return memcmp(made, devices, count * sizeof *made) ? listed : iota;
}

ReplicaGroups replica_groups_from_list(Arena *arena, int group_count, int group_size,
                                       const int64_t *devices)
{
    Source s = {.arena = arena};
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

static char peek(Source *s)
{
    while (isspace((uint8_t)*s->at))
        s->at++;
    return *s->at;
}

static bool accept(Source *s, const char *token)
{
    bool found = peek(s) && strncmp(s->at, token, strlen(token)) == 0;
    s->at += found ? strlen(token) : 0;
    return found;
}

static void expect(Source *s, const char *token)
{
    if (!accept(s, token))
        fail_at(s, s->at, "expected `%s`", token);
}

static void expect_end(Source *s)
{
    if (peek(s))
        fail_at(s, s->at, "expected nothing more");
}

/* Numbers and commas, up to `close`. Returns how many. */
static int parse_numbers(Source *s, const char *close)
{
    int before = s->numbers.count;
    do {
        if (!isdigit((uint8_t)peek(s)))
            fail_at(s, s->at, *s->at == '-' ? "a number may not be negative" : "expected a number");
        PUSH(s->arena, s->places, s->at);
        char *end = NULL;
        PUSH(s->arena, s->numbers, strtoll(s->at, &end, 10));
        s->at = end;
    } while (accept(s, ","));
    if (!accept(s, close))
        fail_at(s, s->at, "expected `,` or `%s`", close);
    return s->numbers.count - before;
}

static ReplicaGroups parse_iota(Source *s)
{
    if (!accept(s, "["))
        fail_at(s, s->at, "expected a form like [2,4]<=[8] or like {{0,1},{2,3}}");
    int given = parse_numbers(s, "]");
    if (given != 2)
        fail_at(s, given > 2 ? place_of(s, 2) : s->at - 1,
                "expected two numbers: how many groups, and their size");
    expect(s, "<=");
    expect(s, "[");
    int rank = parse_numbers(s, "]");
    if (rank == 1 && peek(s) == 'T')
        fail_at(s, s->at, "one dimension takes no T(...)");
    if (rank == 1) {
        PUSH(s->arena, s->numbers, 0);
    } else {
        if (!accept(s, "T"))
            fail_at(s, s->at, "expected T(...), with the order of the %d dimensions", rank);
        expect(s, "(");
        given = parse_numbers(s, ")");
        if (given != rank)
            fail_at(s, given > rank ? place_of(s, 2 + 2 * rank) : s->at - 1,
                    "expected %d axes, one for each dimension, not %d", rank, given);
    }
    expect_end(s);
    return check_iota(s, rank);
}

/* What follows the first brace. `size` is that of each list, or 0 to follow the first. */
static int parse_lists(Source *s, int size)
{
    do {
        expect(s, "{");
        const char *start = s->at - 1;
        int given = parse_numbers(s, "}");
        if (size && given != size)
            fail_at(s, start, "expected %d devices in each list, not %d", size, given);
        size = given;
    } while (accept(s, ","));
    if (!accept(s, "}"))
        fail_at(s, s->at, "expected `,` or `}`");
    expect_end(s);
    return size;
}

static Source open_text(Arena *arena, const char *text)
{
    Source s = {.arena = arena, .text = text, .at = text};
    if (strnlen(text, LONGEST_TEXT + 1) > LONGEST_TEXT)
        fail_at(&s, NULL, "the text is longer than %d MiB", LONGEST_TEXT >> 20);
    return s;
}

ReplicaGroups replica_groups_parse(Arena *arena, const char *text)
{
    Source s = open_text(arena, text);
    return accept(&s, "{") ? check_list(&s, parse_lists(&s, 0)) : parse_iota(&s);
}

static int compare_sources(const void *a, const void *b)
{
    return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

static ReplicaGroups check_pairs(const Source *s)
{
    int count = s->numbers.count / 2;
    if (count == 0)
        fail_at(s, NULL, "there are no pairs");
    check_devices(s, 0, 2, "a source");
    check_devices(s, 1, 2, "a target");
    qsort(s->numbers.at, count, sizeof(int64_t[2]), compare_sources);
    return (ReplicaGroups){count, 2, .listed = s->numbers.at};
}

ReplicaGroups permute_pairs_parse(Arena *arena, const char *text)
{
    Source s = open_text(arena, text);
    if (accept(&s, "{")) {
        parse_lists(&s, 2);
        return check_pairs(&s);
    }
    ReplicaGroups groups = parse_iota(&s);
    return permute_pairs_for(arena, PERMUTE_NON_MUTUAL, replica_groups_reach(&groups));
}

ReplicaGroups permute_pairs_from_list(Arena *arena, int pair_count, const int64_t *devices)
{
    Source s = {.arena = arena};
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
