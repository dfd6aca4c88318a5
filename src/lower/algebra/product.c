/* The matrix product that does most of the work of a blocked factorization, in register tiles. */
#include "lower/algebra/routines.h"

/* How many sums a tile can keep in registers. */
static int tile_sums(const Algebra *a)
{
    int vector_bytes = a->l->target->can.vector_bytes;
    int bytes = a->members * a->width * k_kind_bytes(a->m->kind);
    int registers = vector_bytes ? (int)ceil_div(bytes, vector_bytes) : 1;
    registers *= element_is(a->element, CLASS_COMPLEX) ? 2 : 1;
    return MAX(a->l->tuning->algebra.tile_registers / registers, TILE_ROWS);
}

int tile_strips(const Algebra *a, int64_t rows)
{
    return (int)MIN(tile_sums(a) / MIN(rows, TILE_ROWS), MAX_TILE_SIDE);
}

int tile_rows(const Algebra *a, int64_t columns)
{
    int64_t count = MIN(ceil_div(columns, a->width), tile_strips(a, TILE_ROWS));
    return tile_sums(a) / count >= MAX_TILE_SIDE ? MAX_TILE_SIDE : TILE_ROWS;
}

static void subtract_in_tile(Algebra *a, MatrixProduct p, Span rows, Span columns, Span depth)
{
    int height = (int)span_bound(a, rows);
    int count = (int)span_bound(a, columns) / a->width;
    Index at[MAX_TILE_SIDE];
    KValue *sums[MAX_TILE_SIDE][MAX_TILE_SIDE];
    for (int s = 0; s < count; s++) {
        at[s] = strip_at(a, a->width, index_offset(columns.from, (int64_t)s * a->width));
        for (int r = 0; r < height; r++)
            sums[r][s] = new_variable(a, entry(a, p.target, index_offset(rows.from, r), at[s]));
    }
    for (Loop k = each_rolled(a, depth); next_pass(&k);) {
        KValue right[MAX_TILE_SIDE];
        for (int s = 0; s < count; s++)
            right[s] = entry(a, p.right, k.at, at[s]);
        for (int r = 0; r < height; r++) {
            KValue left = entry(a, p.left, index_offset(rows.from, r), k.at);
            left = k_splat(a->k, left, a->members * a->width);
            left = p.conjugates_left ? conjugated(a, left) : left;
            for (int s = 0; s < count; s++)
                assign(a, sums[r][s], less_product(a, *sums[r][s], left, right[s]));
        }
    }
    for (int r = 0; r < height; r++)
        for (int s = 0; s < count; s++)
            set_entry(a, p.target, index_offset(rows.from, r), at[s], *sums[r][s]);
}

/* The outer loop goes along the longer side, so that the other operand stays in the cache. */
void subtract_product(Algebra *a, MatrixProduct product, Span rows, Span columns, Span depth)
{
    columns = span_aligned(a, columns, a->width);
    int64_t height = span_bound(a, rows);
    int64_t breadth = span_bound(a, columns);
    if (height == 0 || breadth == 0 || span_bound(a, depth) == 0)
        return;
    int64_t down = tile_rows(a, breadth);
    int64_t across = (int64_t)tile_strips(a, height) * a->width;
    double cost = (double)span_bound(a, depth) / a->width; /* of an entry, on average */
    if (height > breadth) {
        for (Loop i = shared(blocks(a, rows, down), cost * (double)(down * breadth));
             next_pass(&i);)
            for (Loop j = blocks(a, columns, across); next_pass(&j);)
                subtract_in_tile(a, product, i.block, j.block, depth);
        return;
    }
    for (Loop j = shared(blocks(a, columns, across), cost * (double)(across * height));
         next_pass(&j);)
        for (Loop i = blocks(a, rows, down); next_pass(&i);)
            subtract_in_tile(a, product, i.block, j.block, depth);
}

void combine_rows(Algebra *a, Matrix target, Matrix weights, Index row, Matrix matrix, Span rows,
                  Span columns)
{
    for (Loop j = whole_strips(a, a->width, columns); next_pass(&j);)
        set_entry(a, target, index_constant(0), j.at, number(a->m, 0));
    weights.origin = index_add(a->x, weights.origin, row, weights.row_stride);
    subtract_product(a, (MatrixProduct){target, weights, matrix, false}, span_to(1), columns, rows);
}
