/* Loops over the tiles of a block, and the positions that those loops are at. */
#include <string.h>

#include "lower/cpu/contraction/kernel.h"

void add_loops(const Kernel *kernel, TileWalk *walk, AxisRole role)
{
    for (int a = 0; a < kernel->c->rank; a++) {
        if (kernel->c->axes[a].role != role)
            continue;
        walk->axes[walk->count] = a;
        walk->steps[walk->count++] = kernel->t->cuts[a].tile;
    }
}

/* Loops count tiles, but along a summed axis steps, which is what addresses want. */
static int64_t counting_unit(const Kernel *kernel, int a)
{
    return a >= kernel->c->free_rank ? 1 : kernel->t->cuts[a].tile;
}

/* The short chunk at the end of an axis, which only its last block has. */
static void walk_tail(Kernel *kernel, const TileWalk *walk, int level)
{
    KBuilder *k = kernel->l->k;
    int a = walk->axes[level];
    AxisCursor *cursor = &kernel->cursors[a];
    int64_t extent = kernel->c->axes[a].extent, block = kernel->t->cuts[a].block;
    KValue last = k_int(k, block_count(kernel->c, kernel->t, a) - 1);
    KValue before[MAX_TILE_SUMS];
    memcpy(before, kernel->totals, sizeof before);

    k_begin_if(k, k_compare(k, K_EQ, cursor->block, last), false);
    cursor->width = extent % walk->steps[level];
    cursor->at = index_constant(extent - cursor->width);
    cursor->tile = index_constant(cursor->at.constant % block / counting_unit(kernel, a));
    run_walk(kernel, walk, level + 1);
    k_else(k, kernel->total_count, kernel->totals);
    memcpy(kernel->totals, before, sizeof before);
    k_end_if(k, kernel->totals);
}

static void walk_chunks(Kernel *kernel, const TileWalk *walk, int level)
{
    KBuilder *k = kernel->l->k;
    Indexer *x = kernel->l->x;
    int a = walk->axes[level];
    AxisCursor *cursor = &kernel->cursors[a];
    AxisCut cut = kernel->t->cuts[a];
    int64_t step = walk->steps[level], whole = kernel->c->axes[a].extent / step * step;
    int64_t unit = counting_unit(kernel, a);
    KValue begin = k_binary(k, K_MUL, cursor->block, k_int(k, cut.block / unit));
    KValue end = k_binary(k, K_ADD, begin, k_int(k, cut.block / unit));
    end = k_binary(k, K_MIN, end, k_int(k, whole / unit));
    bool is_single = cut.block == step && whole == kernel->c->axes[a].extent;

    KValue counter =
        is_single ? begin
                  : k_begin_for(k, begin, end, step / unit, kernel->total_count, kernel->totals);
    Index number = index_variable(x, counter, 0, (whole - step) / unit);
    cursor->width = step;
    cursor->at = index_add(x, index_constant(0), number, unit);
    cursor->tile = cut.block == step
                       ? index_constant(0)
                       : index_add(x, number, index_variable(x, begin, 0, whole / unit), -1);
    run_walk(kernel, walk, level + 1);
    if (!is_single)
        k_end_for(k, kernel->totals);
}

void run_walk(Kernel *kernel, const TileWalk *walk, int level)
{
    if (level == walk->count) {
        walk->body(kernel);
        return;
    }
    int64_t extent = kernel->c->axes[walk->axes[level]].extent;
    if (extent >= walk->steps[level])
        walk_chunks(kernel, walk, level);
    if (extent % walk->steps[level])
        walk_tail(kernel, walk, level);
}

/* ---- Positions ---- */

/* The position in the operands of the cursors along `axes`, with the other axes at their start. */
Index cursor_position(const Kernel *kernel, AxisSet axes)
{
    Lowering *l = kernel->l;
    const Contraction *c = kernel->c;
    Index position = index_add(l->x, index_constant(0), first_result(l, c), c->depth);
    for (int a = 0; a < c->rank; a++)
        if (axes >> a & 1)
            position = index_add(l->x, position, kernel->cursors[a].at, c->axes[a].stride);
    return position;
}

Index cursor_result(const Kernel *kernel)
{
    const Contraction *c = kernel->c;
    Index index = first_result(kernel->l, c);
    for (int a = 0; a < c->free_rank; a++)
        index = index_add(kernel->l->x, index, kernel->cursors[a].at, c->axes[a].stride / c->depth);
    return index;
}

Index cursor_in_panel(const Kernel *kernel, const Panel *panel, int rank)
{
    Index index = index_constant(0);
    for (int a = 0; a < rank; a++)
        index = index_add(kernel->l->x, index, kernel->cursors[a].tile, panel->tile_strides[a]);
    return index;
}

AxisSet axes_of(const Contraction *c, int side)
{
    AxisSet axes = 0;
    for (int a = 0; a < c->rank; a++)
        axes |= (AxisSet)(c->axes[a].role != (AxisRole)!side) << a;
    return axes;
}
