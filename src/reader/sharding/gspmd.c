/* Parses the text in which HLO writes a sharding. JAX uses it when Shardy is off, and so do the
 * programs that it exported before Shardy.
 *
 * Such a sharding has no mesh. It lists the devices, and lays them out as an array of tiles:
 *
 *     {devices=[2,4]<=[4,2]T(1,0)}       becomes       <[2:1],[4:2]>
 *
 * Where the list is an iota (format/device_list.h), its dimensions serve as the axes of a mesh on
 * which the devices are in the order of their numbers. Such shardings can be compared with each
 * other. Any other list becomes a mesh with an order of its own. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "format/device_list.h"
#include "reader/sharding/shardings.h"

/* A tiling has a dimension for each of the array's, and then those that count partial sums and
 * copies. */
enum { MAX_TILE_RANK = MAX_RANK + 2 };

typedef struct {
    DeviceText text; /* it comes first, so that `explain` can find the parser from it */
    const Devices *devices;
} GspmdParser;

/* The text is not the user's own, so what is wrong with it matters less than how to avoid it. */
static Error *explain(const DeviceText *text, const char *place, Error *fault)
{
    (void)place;
    error_free(fault);
    const Devices *devices = ((const GspmdParser *)text)->devices;
    mlir_fail(
        devices->mlir, ERROR_UNIMPLEMENTED,
        "the sharding %.200s is not supported on %d devices; leave jax_use_shardy_partitioner on",
        text->text[0] == '{' ? text->text : "in binary", devices->count);
}

static GspmdParser new_parser(const Devices *devices, const char *text)
{
    return (GspmdParser){{devices->mlir->arena, explain, text, .at = text}, devices};
}

static void require_syntax(const GspmdParser *p, bool condition)
{
    if (!condition)
        device_text_fail(&p->text, p->text.at, "it is not supported");
}

static bool accept(GspmdParser *p, const char *word)
{
    return device_text_accept(&p->text, word);
}

static int64_t take_number(GspmdParser *p, int64_t most)
{
    int64_t number = parse_device_number(&p->text);
    require_syntax(p, number <= most);
    return number;
}

/* Reads numbers up to `close`, which may be NULL. */
static Ints take_numbers(GspmdParser *p, const char *close)
{
    p->text.numbers.count = p->text.places.count = 0;
    int count = parse_device_numbers(&p->text, close);
    return (Ints){arena_copy(p->text.arena, p->text.numbers.at, (size_t)count, sizeof(int64_t)),
                  count};
}

/* Reads the numbers of tiles, as in "[2,4]". Their product is the number of devices. */
static Ints take_tiles(GspmdParser *p)
{
    device_text_expect(&p->text, "[");
    Ints tiles = take_numbers(p, "]");
    require_syntax(p, tiles.count <= MAX_TILE_RANK &&
                          check_device_product(&p->text, 0, tiles.count) == p->devices->count);
    return tiles;
}

/* Reads each device once, as in "0,2,1". */
static const int64_t *take_device_list(GspmdParser *p)
{
    Ints list = take_numbers(p, NULL);
    require_syntax(p, list.count == p->devices->count);
    bool *is_taken = NEW_ARRAY(p->text.arena, bool, list.count);
    for (int i = 0; i < list.count; i++) {
        require_syntax(p, list.at[i] < list.count && !is_taken[list.at[i]]);
        is_taken[list.at[i]] = true;
    }
    return list.at;
}

/* Deals the dimensions of the iota out to those of the tiling, from major to minor, and splits one
 * where two share it. Returns NULL if the sizes do not divide each other. */
static MeshAxes *deal_axes(Arena *arena, DeviceIota iota, Ints tiles)
{
    MeshAxes *dims = NEW_ARRAY(arena, MeshAxes, tiles.count);
    MeshAxis *axes = NEW_ARRAY(arena, MeshAxis, iota.rank + tiles.count);
    IotaDim *next = iota.dims;
    for (int d = 0; d < tiles.count; d++) {
        dims[d].at = axes;
        for (int left = (int)tiles.at[d]; left > 1;) {
            while (next->size <= 1)
                next++;
            int size = MIN(left, next->size);
            if (left % size != 0 || next->size % size != 0)
                return NULL;
            left /= size;
            next->size /= size;
            *axes++ = (MeshAxis){next->stride * next->size, size};
            dims[d].count++;
        }
    }
    return dims;
}

/* Reads what follows "devices=". */
static void take_tiling(GspmdParser *p, MeshSharding *sharding)
{
    Arena *arena = p->text.arena;
    Ints tiles = take_tiles(p);
    int count = p->devices->count;
    bool is_iota = accept(p, "<=");
    DeviceIota iota = is_iota ? parse_iota(&p->text, count) : (DeviceIota){0};
    const int64_t *listed = is_iota ? NULL : take_device_list(p);
    if (is_iota || find_iota(arena, listed, count, &iota))
        sharding->dims = deal_axes(arena, iota, tiles);
    if (!sharding->dims) {
        sharding->order = is_iota ? iota_devices(arena, &iota) : listed;
        sharding->dims = deal_axes(arena, (DeviceIota){1, {{count, 1}}}, tiles);
    }

    bool is_unreduced = accept(p, "last_tile_dims={unreduced");
    bool has_copies = is_unreduced ? accept(p, ", replicated")
                                   : accept(p, "last_tile_dim_replicate") ||
                                         accept(p, "last_tile_dims={replicated}");
    sharding->rank = tiles.count - is_unreduced - has_copies;
    require_syntax(p, sharding->rank >= 0 && sharding->rank <= MAX_RANK);
    if (is_unreduced) {
        sharding->unreduced = sharding->dims[sharding->rank];
        device_text_expect(&p->text, "}");
    }
}

/* Reads what follows the opening brace. */
static const MeshSharding *take_sharding(GspmdParser *p)
{
    Arena *arena = p->text.arena;
    MeshSharding *sharding = NEW(arena, MeshSharding);
    sharding->only_device = EVERY_DEVICE;
    if (accept(p, "devices="))
        take_tiling(p, sharding);
    else if (accept(p, "maximal device="))
        sharding->only_device = (int)take_number(p, p->devices->count - 1);
    else if (accept(p, "unknown"))
        sharding->open_dims = UINT64_MAX;
    else if (accept(p, "unreduced"))
        sharding->unreduced = (MeshAxes){
            arena_copy(arena, &(MeshAxis){1, p->devices->count}, 1, sizeof(MeshAxis)), 1};
    else if (!accept(p, "manual")) /* as in the function that a partition rule gives */
        device_text_expect(&p->text, "replicated");
    if (accept(p, "shard_as") || accept(p, "shard_like"))
        take_number(p, INT64_MAX);
    device_text_expect(&p->text, "}");
    return sharding;
}

Shardings parse_hlo_shardings(const Devices *devices, const char *text)
{
    Arena *arena = devices->mlir->arena;
    GspmdParser p = new_parser(devices, text);
    VEC(const MeshSharding *) list = {0};
    device_text_expect(&p.text, "{");
    bool is_tuple = accept(&p, "{");
    do {
        const MeshSharding *sharding = take_sharding(&p);
        PUSH(arena, list, sharding);
    } while (is_tuple && accept(&p, ", {"));
    require_syntax(&p, (!is_tuple || accept(&p, "}")) && *p.text.at == '\0');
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
    GspmdParser p = new_parser(devices, config);
    uint64_t dims = 0;
    if (accept(&p, "unspecified_dims=["))
        do
            dims |= UINT64_C(1) << take_number(&p, rank - 1);
        while (accept(&p, ","));
    return dims;
}
