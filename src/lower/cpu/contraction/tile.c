/* Sums one tile in registers, through one block of the summed axes. */
#include "format/convention.h"
#include "lower/cpu/contraction/kernel.h"

static bool sums_in_lanes(const Kernel *kernel)
{
    return kernel->t->vector_axis >= kernel->c->free_rank;
}

/* Moves `index` along an axis of the given stride to a part of the tile: a step, or a vector. With
 * `padded`, the lanes past the end of the axis may be touched too. */
static Index at_part(const Kernel *kernel, Index index, int a, int part, int64_t stride,
                     bool padded)
{
    Indexer *x = kernel->l->x;
    int lanes = a == kernel->t->vector_axis ? kernel->t->lanes : 1;
    index = index_offset(index, (int64_t)part * lanes * stride);
    if (lanes == 1)
        return index;
    x->active = padded ? lanes : (int)MIN(kernel->cursors[a].width - (int64_t)part * lanes, lanes);
    return index_add(x, index, index_lane(x), stride);
}

static int part_of(const Kernel *kernel, int total, int i)
{
    for (int later = 2; later > i; later--)
        total /= kernel->parts[later];
    return total % kernel->parts[i];
}

/* Where a total lies, or an element that it reads: in a panel, or else in a tensor of the operands'
 * shape divided by `unit`. Only the tile's axes among `axes` count. */
static Index locate(const Kernel *kernel, Index origin, int total, AxisSet axes, const Panel *panel,
                    int64_t unit)
{
    for (int i = 0; i < 3; i++) {
        int a = kernel->axes[i];
        if (a != NO_AXIS && axes >> a & 1)
            origin = at_part(kernel, origin, a, part_of(kernel, total, i),
                             panel ? panel->strides[a] : kernel->c->axes[a].stride / unit, panel);
    }
    return origin;
}

/* Where an operand is at one of the unrolled steps of the summed axes. */
static Index operand_origin(const Kernel *kernel, int side, int64_t step)
{
    const Contraction *c = kernel->c;
    const Panel *panel = kernel->t->packs[side] ? &kernel->packed[side] : NULL;
    Index index =
        panel ? cursor_in_panel(kernel, panel, c->rank) : cursor_position(kernel, axes_of(c, side));
    for (int a = c->rank - 1; a >= c->free_rank; a--) {
        int64_t parts = a == kernel->t->vector_axis ? 1 : kernel->cursors[a].width;
        index = at_part(kernel, index, a, (int)(step % parts),
                        panel ? panel->strides[a] : c->axes[a].stride, false);
        step /= parts;
    }
    return index;
}

static KValue read_operand(const Kernel *kernel, int side, Index origin, int total)
{
    const Contraction *c = kernel->c;
    const Panel *panel = kernel->t->packs[side] ? &kernel->packed[side] : NULL;
    Index index = locate(kernel, origin, total, axes_of(c, side), panel, 1);
    return panel ? load_at(kernel->l, panel->place, c->type, index)
                 : element(kernel->l, c->op->operands[side], index);
}

/* Which of the operand's values in the tile a total reads. */
static int value_number(const Kernel *kernel, int side, int total)
{
    int number = 0;
    for (int i = 0; i < 3; i++)
        if (kernel->axes[i] != NO_AXIS && kernel->c->axes[kernel->axes[i]].role != (AxisRole)!side)
            number = number * kernel->parts[i] + part_of(kernel, total, i);
    return number;
}

/* Asks for the lines that a later tile will read at this step. */
static void prefetch_row(const Kernel *kernel, Index origin)
{
    Lowering *l = kernel->l;
    const Contraction *c = kernel->c;
    int side = kernel->t->outer, a = kernel->t->vector_axis;
    Value *source = main_source(l, c->op->operands[side], &origin);
    int64_t bytes = kernel->t->cuts[a].tile * c->operands[side].strides[a];
    for (int64_t line = 0; source && line < bytes; line += BLOCK_ALIGNMENT)
        prefetch_stored(l, source, origin,
                        line + MAX(bytes, l->tuning->contraction.prefetch_bytes));
}

static KValue in_active_lanes(const Kernel *kernel, KValue sum, KValue before)
{
    Lowering *l = kernel->l;
    int64_t bits[MAX_LANES];
    for (int lane = 0; lane < l->x->lanes; lane++)
        bits[lane] = lane < kernel->cursors[kernel->t->vector_axis].width;
    return k_select(l->k, k_vector(l->k, K_MASK32, l->x->lanes, bits), sum, before);
}

static void multiply_step(Kernel *kernel, int64_t step)
{
    Index origins[] = {operand_origin(kernel, LHS, step), operand_origin(kernel, RHS, step)};
    KValue values[2][MAX_TILE_SUMS] = {{0}};
    const Words *words = &kernel->t->words;
    if (kernel->t->prefetches)
        prefetch_row(kernel, origins[kernel->t->outer]);
    for (int total = 0; total < kernel->total_count; total++) {
        KValue factors[2];
        for (int side = LHS; side <= RHS; side++) {
            KValue *value = &values[side][value_number(kernel, side, total)];
            *value = *value ? *value : read_operand(kernel, side, origins[side], total);
            factors[side] = *value;
        }
        KValue *sum = &kernel->totals[total], before = *sum;
        if (words->size > 1)
            *sum = k_ternary(kernel->l->k, words->op, factors[words->swaps], factors[!words->swaps],
                             *sum);
        else
            combine(kernel->l, COMBINE_DOT, &kernel->c->type, sum, factors);
        *sum = sums_in_lanes(kernel) ? in_active_lanes(kernel, *sum, before) : *sum;
    }
}

static void multiply_chunk(Kernel *kernel)
{
    int64_t steps = 1;
    for (int a = kernel->c->free_rank; a < kernel->c->rank; a++)
        steps *= a == kernel->t->vector_axis ? 1 : kernel->cursors[a].width;
    prefetch_pieces(kernel, steps);
    /* No register is left for a value that two steps share, so each step loads its own. */
    for (int64_t step = 0; step < steps; step++) {
        kernel->l->loads_from = k_snapshot(kernel->l->k);
        multiply_step(kernel, step);
    }
    kernel->l->loads_from = 0;
}

/* The side with more values goes outermost, so that only those of the other wait in registers. */
static void shape_tile(Kernel *kernel)
{
    const Tiling *t = kernel->t;
    int axes[] = {t->tiled[LHS], t->tiled[RHS],
                  kernel->c->axes[t->vector_axis].role == AXIS_BATCH ? t->vector_axis : NO_AXIS};
    int parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = axes[i] == NO_AXIS ? 1
                                      : (int)ceil_div(kernel->cursors[axes[i]].width,
                                                      axes[i] == t->vector_axis ? t->lanes : 1);
    int swapped = parts[RHS] > parts[LHS] && t->lanes > 1;
    for (int i = 0; i < 3; i++) {
        kernel->axes[i] = axes[i < 2 ? i ^ swapped : i];
        kernel->parts[i] = parts[i < 2 ? i ^ swapped : i];
    }
    kernel->total_count = parts[0] * parts[1] * parts[2];
}

static KValue add_sums(const Kernel *kernel, KValue a, KValue b)
{
    return apply_elementwise(kernel->l->k, OP_ADD, kernel->c->type, (KValue[]){a, b});
}

/* Turns as many vectors as there are lanes, of which some may be 0, into one of their sums. Each
 * round adds neighbouring runs of lanes, and packs those of two vectors into one. */
static KValue join_lanes(const Kernel *kernel, KValue *vectors)
{
    int lanes = kernel->t->lanes;
    for (int run = 1; run < lanes; run *= 2) {
        int64_t picks[2][MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            for (int odd = 0; odd < 2; odd++)
                picks[odd][lane] = (lane & run ? lanes : 0) + (lane & ~run) + odd * run;
        for (int i = 0; i < lanes; i += 2 * run) {
            KValue a = vectors[i] ? vectors[i] : vectors[i + run],
                   b = vectors[i + run] ? vectors[i + run] : a;
            if (!a)
                continue;
            KValue even = k_shuffle(kernel->l->k, a, b, picks[0]);
            vectors[i] = add_sums(kernel, even, k_shuffle(kernel->l->k, a, b, picks[1]));
        }
    }
    return vectors[0];
}

/* The totals as vectors of the tile's sums, with the place of each in scratch. Returns how many. */
static int list_sums(Kernel *kernel, int count, KValue *sums, Index *places)
{
    Indexer *x = kernel->l->x;
    Index origin = cursor_in_panel(kernel, &kernel->sums, kernel->c->free_rank);
    KValue by_place[MAX_TILE_SUMS + MAX_LANES] = {0};
    int64_t end = 0;
    for (int total = 0; total < count; total++) {
        places[total] = locate(kernel, origin, total, ~(AxisSet)0, &kernel->sums, 1);
        sums[total] = kernel->totals[total];
        if (sums_in_lanes(kernel)) {
            by_place[places[total].constant - origin.constant] = sums[total];
            end = MAX(end, places[total].constant - origin.constant + 1);
        }
    }
    if (!sums_in_lanes(kernel))
        return count;
    x->active = x->lanes;
    count = 0;
    for (int64_t first = 0; first < end; first += x->lanes) {
        places[count] = index_add(x, index_offset(origin, first), index_lane(x), 1);
        sums[count] = join_lanes(kernel, by_place + first);
        count += sums[count] != 0;
    }
    return count;
}

static void add_earlier_sums(const Kernel *kernel, int count, KValue *sums, const Index *places)
{
    Lowering *l = kernel->l;
    k_begin_if(l->k, kernel->is_first, false);
    k_else(l->k, count, sums);
    for (int i = 0; i < count; i++)
        sums[i] =
            add_sums(kernel, load_at(l, kernel->sums.place, kernel->c->type, places[i]), sums[i]);
    k_end_if(l->k, sums);
}

/* A short epilogue takes the sums from their registers. A longer one is a loop over the tile. */
static bool finishes_in_registers(const Kernel *kernel)
{
    const Traversal *epilogue = &kernel->c->epilogue;
    return !sums_in_lanes(kernel) && epilogue->lane_work[kernel->t->vector_axis] == 0 &&
           epilogue->work <= kernel->l->tuning->contraction.max_unrolled_epilogue;
}

static void end_tile(Kernel *kernel, int total_count)
{
    Lowering *l = kernel->l;
    KValue sums[MAX_TILE_SUMS];
    Index places[MAX_TILE_SUMS];
    int count = list_sums(kernel, total_count, sums, places);
    add_earlier_sums(kernel, count, sums, places);
    bool in_registers = finishes_in_registers(kernel);
    if (in_registers) {
        k_begin_if(l->k, kernel->is_last, false);
        Index origin = cursor_result(kernel);
        for (int i = 0; i < count; i++)
            finish_sum(l, kernel->c, locate(kernel, origin, i, ~(AxisSet)0, NULL, kernel->c->depth),
                       sums[i]);
        k_else(l->k, 0, NULL);
    }
    l->x->active = l->x->lanes;
    for (int i = 0; i < count; i++)
        store_at(l, kernel->sums.place, kernel->c->type, places[i], sums[i]);
    l->x->lanes = l->x->active = 1;
    if (!in_registers) {
        k_begin_if(l->k, kernel->is_last, false);
        finish_from_scratch(kernel);
    }
    k_end_if(l->k, NULL);
}

void sum_tile(Kernel *kernel)
{
    Lowering *l = kernel->l;
    shape_tile(kernel);
    take_pieces(kernel);
    l->x->lanes = kernel->t->lanes;
    KValue zero = k_splat(l->k, k_bits(l->k, element_kind(kernel->c->type), 0), l->x->lanes);
    for (int i = 0; i < kernel->total_count; i++)
        kernel->totals[i] = zero;
    TileWalk walk = {.body = multiply_chunk};
    add_loops(kernel, &walk, AXIS_SUMMED);
    run_walk(kernel, &walk, 0);
    int count = kernel->total_count;
    kernel->total_count = 0;
    end_tile(kernel, count);
}
