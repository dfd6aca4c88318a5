/* Parses the text in which HLO writes a sharding, such as "{devices=[2,4]<=[4,2]T(1,0)}". JAX
 * uses it when Shardy is off, and so do the programs that it exported before Shardy. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "reader/sharding/shardings.h"

/* A tiling has a dimension for each of the array's, then those that count addends and copies. */
enum { MAX_TILE_RANK = MAX_RANK + 2 };
_Static_assert(MAX_TILE_RANK >= 16 && 1 << 16 >= MAX_DEVICES, "a device has no more digits");

typedef struct {
    const Devices *devices;
    const char *text, *at;
} Parser;

typedef struct {
    int count;
    int at[MAX_TILE_RANK];
} Numbers;

/* The devices in the order of a tiling, as digits of their numbers from major to minor. */
typedef struct {
    int count;
    MeshAxis at[MAX_TILE_RANK];
} Digits;

static void require_syntax(const Parser *p, bool condition)
{
    if (!condition)
        mlir_fail(p->devices->mlir, ERROR_UNIMPLEMENTED,
                  "the sharding %.200s is not supported on %d devices; leave "
                  "jax_use_shardy_partitioner on",
                  p->text[0] == '{' ? p->text : "in binary", p->devices->count);
}

static bool accept(Parser *p, const char *word)
{
    p->at += strspn(p->at, " ");
    if (strncmp(p->at, word, strlen(word)) != 0)
        return false;
    p->at += strlen(word);
    return true;
}

static void expect(Parser *p, const char *word)
{
    require_syntax(p, accept(p, word));
}

static int64_t take_number(Parser *p, int64_t least, int64_t most)
{
    char *end = NULL;
    int64_t number = strtoll(p->at, &end, 10);
    require_syntax(p, end != p->at && number >= least && number <= most);
    p->at = end;
    return number;
}

/* "[2,4]": sizes whose product is the number of devices. */
static Numbers take_shape(Parser *p)
{
    Numbers shape = {0};
    int left = p->devices->count;
    expect(p, "[");
    do {
        int size = (int)take_number(p, 1, left);
        require_syntax(p, shape.count < MAX_TILE_RANK && left % size == 0);
        shape.at[shape.count++] = size;
        left /= size;
    } while (accept(p, ","));
    require_syntax(p, left == 1 && accept(p, "]"));
    return shape;
}

/* "0,2,1": each number below `count`, once. */
static int64_t *take_permutation(Parser *p, int count)
{
    Arena *arena = p->devices->mlir->arena;
    int64_t *order = NEW_ARRAY(arena, int64_t, count);
    bool *is_taken = NEW_ARRAY(arena, bool, count);
    for (int i = 0; i < count; i++) {
        require_syntax(p, i == 0 || accept(p, ","));
        order[i] = take_number(p, 0, count - 1);
        require_syntax(p, !is_taken[order[i]]);
        is_taken[order[i]] = true;
    }
    return order;
}

static Digits row_major_digits(Numbers shape)
{
    Digits digits = {shape.count, {{0}}};
    for (int i = shape.count - 1, stride = 1; i >= 0; stride *= shape.at[i--])
        digits.at[i] = (MeshAxis){stride, shape.at[i]};
    return digits;
}

/* "[4,2]T(1,0)": the devices in an array of that shape, transposed. */
static Digits take_iota(Parser *p)
{
    Digits plain = row_major_digits(take_shape(p)), transposed = plain;
    if (!accept(p, "T("))
        return plain;
    const int64_t *order = take_permutation(p, plain.count);
    for (int i = 0; i < plain.count; i++)
        transposed.at[i] = plain.at[order[i]];
    expect(p, ")");
    return transposed;
}

static const int64_t *list_devices(Arena *arena, const Digits *digits, int count)
{
    int64_t *order = NEW_ARRAY(arena, int64_t, count);
    for (int position = 0; position < count; position++)
        for (int i = digits->count - 1, rest = position; i >= 0; rest /= digits->at[i--].size)
            order[position] += (int64_t)(rest % digits->at[i].size) * digits->at[i].stride;
    return order;
}

/* Finds the digits behind a list of devices, if it is a transposed array of them. */
static bool find_digits(Arena *arena, const int64_t *order, int count, Digits *digits)
{
    MeshAxis found[MAX_TILE_RANK];
    digits->count = 0;
    for (int step = 1, size = 0; step < count; step *= size) {
        for (size = 2; step * size < count && order[(ptrdiff_t)step * size] == size * order[step];)
            size++;
        if (count / step % size != 0)
            return false;
        found[digits->count++] = (MeshAxis){(int)order[step], size};
    }
    for (int i = 0; i < digits->count; i++)
        digits->at[i] = found[digits->count - 1 - i];
    return memcmp(order, list_devices(arena, digits, count), count * sizeof *order) == 0;
}

/* Deals the digits out to the dimensions of the tiling, splitting one where two share it. Returns
 * NULL if the sizes do not divide each other. */
static MeshAxes *deal_digits(Arena *arena, Digits digits, Numbers tiles)
{
    MeshAxes *dims = NEW_ARRAY(arena, MeshAxes, tiles.count);
    MeshAxis *axes = NEW_ARRAY(arena, MeshAxis, digits.count + tiles.count), *digit = digits.at;
    for (int d = 0; d < tiles.count; d++) {
        dims[d].at = axes;
        for (int left = tiles.at[d]; left > 1;) {
            while (digit->size <= 1)
                digit++;
            int size = MIN(left, digit->size);
            if (left % size != 0 || digit->size % size != 0)
                return NULL;
            left /= size;
            digit->size /= size;
            *axes++ = (MeshAxis){digit->stride * digit->size, size};
            dims[d].count++;
        }
    }
    return dims;
}

/* Shardings that name digits of the devices' own numbers share a mesh, and so can be compared. */
static void take_tiling(Parser *p, MeshSharding *sharding)
{
    Arena *arena = p->devices->mlir->arena;
    Numbers tiles = take_shape(p);
    int count = p->devices->count;
    bool is_iota = accept(p, "<=");
    Digits digits = is_iota ? take_iota(p) : (Digits){0};
    const int64_t *listed = is_iota ? NULL : take_permutation(p, count);
    if (is_iota || find_digits(arena, listed, count, &digits))
        sharding->dims = deal_digits(arena, digits, tiles);
    if (!sharding->dims) {
        sharding->order = is_iota ? list_devices(arena, &digits, count) : listed;
        sharding->dims = deal_digits(arena, row_major_digits(tiles), tiles);
    }

    bool has_addends = accept(p, "last_tile_dims={unreduced");
    bool has_copies = has_addends ? accept(p, ", replicated")
                                  : accept(p, "last_tile_dim_replicate") ||
                                        accept(p, "last_tile_dims={replicated}");
    sharding->rank = tiles.count - has_addends - has_copies;
    require_syntax(p, sharding->rank >= 0 && sharding->rank <= MAX_RANK);
    if (has_addends) {
        sharding->unreduced = sharding->dims[sharding->rank];
        expect(p, "}");
    }
}

/* What follows the opening brace. */
static const MeshSharding *take_sharding(Parser *p)
{
    Arena *arena = p->devices->mlir->arena;
    MeshSharding *sharding = NEW(arena, MeshSharding);
    sharding->only_device = EVERY_DEVICE;
    if (accept(p, "devices="))
        take_tiling(p, sharding);
    else if (accept(p, "maximal device="))
        sharding->only_device = (int)take_number(p, 0, p->devices->count - 1);
    else if (accept(p, "unknown"))
        sharding->open_dims = UINT64_MAX;
    else if (accept(p, "unreduced"))
        sharding->unreduced = (MeshAxes){
            arena_copy(arena, &(MeshAxis){1, p->devices->count}, 1, sizeof(MeshAxis)), 1};
    else if (!accept(p, "manual")) /* as in the function that a partition rule gives */
        expect(p, "replicated");
    if (accept(p, "shard_as") || accept(p, "shard_like"))
        take_number(p, 0, INT64_MAX);
    expect(p, "}");
    return sharding;
}

Shardings parse_hlo_shardings(const Devices *devices, const char *text)
{
    Arena *arena = devices->mlir->arena;
    Parser p = {devices, text, text};
    VEC(const MeshSharding *) list = {0};
    expect(&p, "{");
    bool is_tuple = accept(&p, "{");
    do {
        const MeshSharding *sharding = take_sharding(&p);
        PUSH(arena, list, sharding);
    } while (is_tuple && accept(&p, ", {"));
    require_syntax(&p, (!is_tuple || accept(&p, "}")) && *p.at == '\0');
    return (Shardings){list.at, list.count};
}

bool find_hlo_group(const char *text, int64_t *group)
{
    static const char key[] = " shard_as ";
    const char *found = strstr(text, key);
    if (found)
        *group = strtoll(found + sizeof key - 1, NULL, 10);
    return found != NULL;
}

uint64_t parse_unspecified_dims(const Devices *devices, const char *config, int rank)
{
    Parser p = {devices, config, config};
    uint64_t dims = 0;
    if (accept(&p, "unspecified_dims=["))
        do
            dims |= UINT64_C(1) << take_number(&p, 0, rank - 1);
        while (accept(&p, ","));
    return dims;
}
