/* Joins consecutive nests over large arrays into bands: each tile of rows goes through all of them
 * while it is in the cache. This is how a row reduction shares a loop with its consumers. */
#include "passes/planning.h"

#include "base/numbers.h"

enum {
    MIN_BAND_SPAN = 128 << 10, /* smaller arrays stay in the cache anyway */
    TILE_SPAN = 16 << 10,
    MAX_TILE_SPAN = 128 << 10,
    MIN_TILES = 4,
};

typedef struct {
    Arena *arena;
    const Plan *plan;
    Steps done;
    Step *band; /* open; until it is closed, `tiles` is the most that it could have */
} Former;

/* While a band is open, its members are marked by their own `tiles`. */
static bool is_made_in_band(const Former *f, const Value *value)
{
    const Step *step = placement_of(f->plan, value)->step;
    return step && step->kind == STEP_NEST && step->tiles != 0;
}

static bool reads_band(const Former *f, const Step *step)
{
    for (int i = 0; i < step->reads.count; i++)
        if (is_made_in_band(f, step->reads.at[i].value))
            return true;
    return false;
}

/* The most tiles that the band could have with `step` in it; 0 if it does not fit. */
static int64_t tiles_with(const Former *f, const Step *step)
{
    if (step->kind != STEP_NEST || step->region_count > 0)
        return 0;
    int64_t tiles = gcd(f->band->tiles, step->even_parts);
    for (int i = 0; i < step->reads.count; i++) {
        /* A large array that each tile would read a little of everywhere is best read at once. */
        Read read = step->reads.at[i];
        if (is_made_in_band(f, read.value) || type_bytes(read.value->type) > step->span / 4)
            tiles = gcd(tiles, read.parts);
    }
    int64_t span = MAX(f->band->span, step->span);
    return tiles >= MIN_TILES && span / tiles <= MAX_TILE_SPAN ? tiles : 0;
}

/* Rows in a tile: a divisor of `rows`, near `wanted`, and in whole vectors if that can be. */
static int64_t choose_tile_rows(int64_t rows, int64_t wanted)
{
    for (int64_t unit = 16; unit > 0; unit /= 2)
        for (int64_t tile = wanted / unit * unit; tile > 0 && tile > wanted / 4; tile -= unit)
            if (rows % tile == 0)
                return tile;
    return 0;
}

static void close_band(Former *f)
{
    Step *band = f->band;
    if (band->members.count == 0)
        return;
    int64_t rows = band->tiles;
    int64_t wanted = MIN(TILE_SPAN / ceil_div(band->span, rows), rows / MIN_TILES);
    int64_t tile_rows = band->members.count > 1 ? choose_tile_rows(rows, MAX(wanted, 1)) : 0;
    for (int i = 0; i < band->members.count; i++) {
        band->members.at[i]->tiles = 0;
        if (!tile_rows)
            PUSH(f->arena, f->done, band->members.at[i]);
    }
    if (tile_rows) {
        band->tiles = rows / tile_rows;
        PUSH(f->arena, f->done, band);
        f->band = NEW(f->arena, Step);
    }
    *f->band = (Step){.kind = STEP_BAND};
}

static bool try_joining(Former *f, Step *step)
{
    int64_t tiles = tiles_with(f, step);
    if (!tiles)
        return false;
    f->band->tiles = step->tiles = tiles;
    f->band->span = MAX(f->band->span, step->span);
    PUSH(f->arena, f->band->members, step);
    return true;
}

static void place_step(Former *f, Step *step)
{
    bool large = step->span >= MIN_BAND_SPAN;
    bool follows = reads_band(f, step);
    if (follows && try_joining(f, step))
        return;
    bool may_go_first =
        !follows && !large && (step->kind == STEP_SCALARS || step->kind == STEP_NEST);
    if (!may_go_first)
        close_band(f);
    if (!large || !try_joining(f, step))
        PUSH(f->arena, f->done, step);
}

void form_bands(Arena *arena, const Plan *plan, Sequence *sequence)
{
    Former f = {arena, plan, .band = NEW(arena, Step)};
    f.band->kind = STEP_BAND;
    RESERVE(arena, f.done, sequence->steps.count);
    for (int i = 0; i < sequence->steps.count; i++)
        place_step(&f, sequence->steps.at[i]);
    sequence->steps = f.done;
}
