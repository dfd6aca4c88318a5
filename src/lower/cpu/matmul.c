/* Matrix products, in register tiles within cache blocks.
 *
 * A tile is a few rows by two vectors of columns, and stays in registers for a block of k. A task
 * is a block of tiles: for each block of k, a strip of the lhs stays in the first cache while the
 * task's part of the rhs streams past from the second. Tasks share no output, and each element is
 * summed in the same order whichever thread takes it. In plain C each column of a tile is a scalar.
 */
#include "base/numbers.h"
#include "lower/cpu/cpu.h"

enum {
    MAX_TILE_ROWS = 14,
    MAX_TILE_PARTS = 8,
};

/* One dimension, cut into tiles, and those into blocks. */
typedef struct {
    int64_t size, tile, tiles, tiles_per_block, blocks;
} Tiling;

typedef struct {
    ElementType type;
    Place lhs, rhs, out;
    int64_t batch, rhs_batch_stride;
    Tiling m, n, k;
    int64_t lhs_row_stride, lhs_k_stride;
    int64_t rhs_k_stride, rhs_tile_stride;
    bool
        copies_strips; /* of a transposed lhs, whose rows would crowd each other out of the cache */
    bool padded;       /* the last tile of the rhs may be read whole */
} Matmul;

/* What a tile works on: its first elements, and its block of k. */
typedef struct {
    Index lhs, rhs, out;
    Place lhs_place;
    int64_t lhs_k_stride;
    KValue k_begin, k_end;
} Tile;

static Tiling tiling(int64_t size, int64_t tile, int64_t most_per_block)
{
    int64_t tiles = ceil_div(size, tile);
    int64_t per_block = ceil_div(tiles, ceil_div(tiles, MAX(most_per_block / tile, 1)));
    return (Tiling){size, tile, tiles, per_block, ceil_div(tiles, per_block)};
}

static bool has_vectors(const Lowering *l)
{
    return l->target->can.vector_bytes > 0;
}

static Index with_lanes(Lowering *l, Index index, int64_t active)
{
    l->x->active = (int)active;
    return index_add(l->x, index, index_lane(l->x), 1);
}

/* How many values hold one row of a tile. */
static int part_count(const Lowering *l, int64_t columns)
{
    return !has_vectors(l) ? (int)columns : 1;
}

static Index at_part(Lowering *l, Index row, int part, int64_t columns)
{
    return !has_vectors(l) ? index_offset(row, part) : with_lanes(l, row, columns);
}

static void multiply_add(Lowering *l, const Matmul *mm, Tile tile, Index at, int rows,
                         int64_t columns, KValue *sums)
{
    Index rhs = index_add(l->x, tile.rhs, at, mm->rhs_k_stride);
    Index lhs = index_add(l->x, tile.lhs, at, tile.lhs_k_stride);
    int parts = part_count(l, columns);
    KValue right[MAX_TILE_PARTS];
    for (int part = 0; part < parts; part++)
        right[part] =
            load_at(l, mm->rhs, mm->type, at_part(l, rhs, part, mm->padded ? mm->n.tile : columns));
    for (int row = 0; row < rows; row++) {
        KValue left =
            load_at(l, tile.lhs_place, mm->type, index_offset(lhs, row * mm->lhs_row_stride));
        for (int part = 0; part < parts; part++, sums++)
            *sums = k_multiply_add(l->k, left, right[part], *sums);
    }
}

static void store_sums(Lowering *l, const Matmul *mm, Index out, int rows, int64_t columns,
                       const KValue *sums, bool add)
{
    int parts = part_count(l, columns);
    for (int i = 0; i < rows * parts; i++) {
        Index at = at_part(l, index_offset(out, i / parts * mm->n.size), i % parts, columns);
        KValue sum =
            add ? k_binary(l->k, K_ADD, sums[i], load_at(l, mm->out, mm->type, at)) : sums[i];
        store_at(l, mm->out, mm->type, at, sum);
    }
}

static void emit_tile(Lowering *l, const Matmul *mm, Tile tile, int rows, int64_t columns)
{
    KBuilder *k = l->k;
    KValue sums[MAX_TILE_ROWS * MAX_TILE_PARTS];
    int count = rows * part_count(l, columns);
    l->x->lanes = !has_vectors(l) ? 1 : (int)mm->n.tile;
    for (int i = 0; i < count; i++)
        sums[i] = k_splat(k, k_float(k, element_kind(mm->type), 0), l->x->lanes);
    for (int row = 0; mm->k.blocks > 1 && row < rows; row++)
        k_prefetch(k, index_access(l->x, index_offset(tile.out, row * mm->n.size + columns - 1),
                                   mm->out.base, mm->out.offset, element_bytes(mm->type)));

    KValue counter = k_begin_for(k, tile.k_begin, tile.k_end, mm->k.tile, count, sums);
    Index at = index_variable(l->x, counter, 0, mm->k.size - mm->k.tile);
    for (int step = 0; step < mm->k.tile; step++)
        multiply_add(l, mm, tile, index_offset(at, step), rows, columns, sums);
    k_end_for(k, sums);

    if (mm->k.blocks > 1) {
        k_begin_if(k, k_compare(k, K_GT, tile.k_begin, k_int(k, 0)), false);
        store_sums(l, mm, tile.out, rows, columns, sums, true);
        k_else(k, 0, NULL);
    }
    store_sums(l, mm, tile.out, rows, columns, sums, false);
    if (mm->k.blocks > 1)
        k_end_if(k, NULL);
    l->x->lanes = l->x->active = 1;
}

/* The tiles of one block of a dimension: a loop over the whole ones, then perhaps a short one. */
typedef struct {
    const Tiling *tiling;
    KValue block;
} TileRange;

static KValue range_begin(KBuilder *k, TileRange range, int64_t unit)
{
    return k_binary(k, K_MUL, range.block, k_int(k, range.tiling->tiles_per_block * unit));
}

static KValue range_end(KBuilder *k, TileRange range, int64_t unit)
{
    const Tiling *t = range.tiling;
    KValue end =
        k_binary(k, K_ADD, range_begin(k, range, unit), k_int(k, t->tiles_per_block * unit));
    return k_binary(k, K_MIN, end, k_int(k, t->size / t->tile * unit));
}

static Index begin_whole_tiles(Lowering *l, TileRange range)
{
    KValue end = range_end(l->k, range, 1);
    KValue counter = k_begin_for(l->k, range_begin(l->k, range, 1), end, 1, 0, NULL);
    return index_variable(l->x, counter, 0, range.tiling->tiles - 1);
}

static Index begin_short_tile(Lowering *l, TileRange range)
{
    k_begin_if(l->k, k_compare(l->k, K_EQ, range.block, k_int(l->k, range.tiling->blocks - 1)),
               false);
    return index_constant(range.tiling->tiles - 1);
}

static Tile at_column(Lowering *l, const Matmul *mm, Tile tile, Index column)
{
    tile.rhs = index_add(l->x, tile.rhs, column, mm->rhs_tile_stride);
    tile.out = index_add(l->x, tile.out, column, mm->n.tile);
    return tile;
}

/* Copies the strip of the lhs that `tile` reads into this thread's scratch, to be read from there.
 */
static Tile with_copied_strip(Lowering *l, const Matmul *mm, Tile tile, int rows)
{
    KBuilder *k = l->k;
    int lanes = l->x->lanes = mm->m.tile <= 8 ? 8 : 16;
    int64_t bytes = mm->k.tiles_per_block * mm->k.tile * lanes * element_bytes(mm->type);
    l->worker_scratch_size = MAX(l->worker_scratch_size, bytes);
    Place strip = {.base = k_worker_scratch(k)};
    Index origin = index_variable(l->x, tile.k_begin, 0, mm->k.size - 1);
    origin = index_add(l->x, index_constant(0), origin, -lanes);

    KValue counter = k_begin_for(k, tile.k_begin, tile.k_end, 1, 0, NULL);
    Index at = index_variable(l->x, counter, 0, mm->k.size - 1);
    Index from = index_add(l->x, tile.lhs, at, tile.lhs_k_stride);
    KValue column = load_at(l, tile.lhs_place, mm->type, with_lanes(l, from, rows));
    store_at(l, strip, mm->type, with_lanes(l, index_add(l->x, origin, at, lanes), lanes), column);
    k_end_for(k, NULL);
    l->x->lanes = l->x->active = 1;

    tile.lhs = origin;
    tile.lhs_place = strip;
    tile.lhs_place.snapshot = k_snapshot(k);
    tile.lhs_k_stride = lanes;
    return tile;
}

static void emit_strip(Lowering *l, const Matmul *mm, Tile tile, Index row, int rows,
                       TileRange columns)
{
    tile.lhs = index_add(l->x, tile.lhs, row, mm->m.tile * mm->lhs_row_stride);
    tile.out = index_add(l->x, tile.out, row, mm->m.tile * mm->n.size);
    if (mm->copies_strips)
        tile = with_copied_strip(l, mm, tile, rows);
    if (mm->n.size >= mm->n.tile) {
        emit_tile(l, mm, at_column(l, mm, tile, begin_whole_tiles(l, columns)), rows, mm->n.tile);
        k_end_for(l->k, NULL);
    }
    if (mm->n.size % mm->n.tile) {
        emit_tile(l, mm, at_column(l, mm, tile, begin_short_tile(l, columns)), rows,
                  mm->n.size % mm->n.tile);
        k_end_if(l->k, NULL);
    }
}

/* Takes the lowest digit, in base `count`, off a task's number. */
static KValue take_digit(KBuilder *k, KValue *task, int64_t count)
{
    KValue digit = count == 1 ? k_int(k, 0) : k_binary(k, K_UREM, *task, k_int(k, count));
    *task = count == 1 ? *task : k_binary(k, K_UDIV, *task, k_int(k, count));
    return digit;
}

static void emit_task(Lowering *l, const Matmul *mm, KValue task)
{
    KBuilder *k = l->k;
    TileRange rows = {&mm->m, take_digit(k, &task, mm->m.blocks)};
    TileRange columns = {&mm->n, take_digit(k, &task, mm->n.blocks)};
    Index batch = index_variable(l->x, task, 0, mm->batch - 1);
    Index zero = index_constant(0);

    TileRange depth = {&mm->k, k_begin_for(k, k_int(k, 0), k_int(k, mm->k.blocks), 1, 0, NULL)};
    Tile tile = {index_add(l->x, zero, batch, mm->m.size * mm->k.size),
                 index_add(l->x, zero, batch, mm->rhs_batch_stride),
                 index_add(l->x, zero, batch, mm->m.size * mm->n.size),
                 mm->lhs,
                 mm->lhs_k_stride,
                 range_begin(k, depth, mm->k.tile),
                 range_end(k, depth, mm->k.tile)};
    if (mm->m.size >= mm->m.tile) {
        emit_strip(l, mm, tile, begin_whole_tiles(l, rows), (int)mm->m.tile, columns);
        k_end_for(k, NULL);
    }
    if (mm->m.size % mm->m.tile) {
        emit_strip(l, mm, tile, begin_short_tile(l, rows), (int)(mm->m.size % mm->m.tile), columns);
        k_end_if(k, NULL);
    }
    k_end_for(k, NULL);
}

static double product_cost(const Lowering *l, const Matmul *mm)
{
    double vectors = (double)(mm->n.tiles * mm->n.tile * element_bytes(mm->type)) /
                     l->tuning->product.vector_bytes;
    return 1.5 * (double)(mm->batch * mm->m.size) * (double)mm->k.size * vectors;
}

static void choose_tiles(const Lowering *l, Matmul *mm, int64_t m, int64_t n, int64_t depth)
{
    int size = element_bytes(mm->type);
    int lanes = l->tuning->product.vector_bytes / size;
    int vectors = n > lanes ? l->tuning->product.panel_vectors : 1;
    /* Registers are left for the rhs and for broadcasts of the lhs. */
    int64_t rows =
        MIN((l->tuning->product.registers - 4) / vectors, vectors == 1 ? 8 : MAX_TILE_ROWS);
    if (m < 4 * rows)
        rows = ceil_div(m, ceil_div(m, rows));
    int64_t unrolled = m * n * depth < l->tuning->product.min_unrolled_work
                           ? 1
                           : gcd(depth, l->tuning->product.depth_unrolling);

    mm->k = tiling(depth, unrolled, l->tuning->product.strip_bytes / size);
    mm->n = tiling(n, (int64_t)vectors * lanes,
                   l->tuning->product.rhs_block_bytes / (mm->k.tiles_per_block * unrolled * size));
    mm->m = tiling(m, rows, l->tuning->product.max_task_rows);
    if (grain_for(l, 2, product_cost(l, mm) / 2) > 0) {
        int64_t blocks = ceil_div(l->tuning->parallel.enough_tasks, mm->batch * mm->n.blocks);
        mm->m = tiling(m, rows,
                       MIN(l->tuning->product.max_task_rows, MAX(ceil_div(m, blocks), 4 * rows)));
        blocks = ceil_div(l->tuning->parallel.enough_tasks, mm->batch * mm->m.blocks);
        if (blocks > mm->n.blocks)
            mm->n = tiling(n, mm->n.tile, ceil_div(n, blocks));
    }
}

static Matmul describe(Lowering *l, const Op *op)
{
    TensorType out = op->results[0].type;
    const int64_t *rhs = op->operands[1]->type.dims;
    int64_t panels = rhs[1];
    int64_t depth = rhs[2];
    int64_t width = rhs[3];
    Matmul mm = {out.element, place_of(l, op->operands[0]), place_of(l, op->operands[1]),
                 begin_result(l, op->results), .batch = out.dims[0]};
    choose_tiles(l, &mm, out.dims[1], out.dims[2], depth);
    if (panels > 1 && width != mm.n.tile)
        op_fail(l->arena, op, ERROR_INTERNAL, "its panels are not as wide as the target's tiles");

    bool transposed = op_number(op, MATMUL_LHS_TRANSPOSED);
    mm.lhs_row_stride = transposed ? 1 : depth;
    mm.lhs_k_stride = transposed ? mm.m.size : 1;
    mm.copies_strips =
        transposed && mm.m.size * element_bytes(mm.type) % l->tuning->product.crowded_stride == 0 &&
        mm.n.tiles_per_block >= 4 && has_vectors(l);
    mm.rhs_batch_stride = panels * depth * width;
    mm.rhs_k_stride = width;
    mm.rhs_tile_stride = panels > 1 ? depth * width : mm.n.tile;
    mm.padded = panels * width >= mm.n.tiles * mm.n.tile;
    return mm;
}

void cpu_matmul(Lowering *l, const Step *step)
{
    KBuilder *k = l->k;
    Matmul mm = describe(l, step->op);
    int64_t tasks = mm.batch * mm.m.blocks * mm.n.blocks;
    int64_t grain = grain_for(l, tasks, product_cost(l, &mm) / (double)tasks);
    if (grain > 0) {
        emit_task(l, &mm, begin_kernel(l, step, tasks, grain));
        k_end_kernel(k);
    } else {
        emit_task(l, &mm, k_begin_for(k, k_int(k, 0), k_int(k, tasks), 1, 0, NULL));
        k_end_for(k, NULL);
    }
    end_result(l, step->op->results, mm.out);
}
