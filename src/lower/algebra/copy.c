/* Copies between the operands and results and a routine's own matrices. */
#include <stdlib.h>

#include "lower/algebra/member.h"

enum { TILE = 8 }; /* rows that are copied together */

/* Row `at` of a tile, as an index that tells a load which other rows it may read with it. */
static Index in_tile(Algebra *a, Span rows, int at)
{
    Index others = index_row(a->x, at, span_bound(a, rows) - 1 - at);
    return index_add(a->x, index_offset(rows.from, at), others, 1);
}

/* The columns after the last whole strip. */
static void copy_last_strips(Algebra *a, Matrix to, Matrix from, Span rows, int64_t column)
{
    k_hold_stores(a->k);
    for (int r = 0; r < span_bound(a, rows); r++) {
        Index row = index_offset(rows.from, r);
        Index last = strip_at(a, a->width, index_constant(column));
        if (to.storage == IN_RESULT)
            write_strip(a, to, row, column, entry(a, from, row, last));
        else
            set_entry(a, to, row, last, read_strip(a, from, in_tile(a, rows, r), column));
    }
    k_release_stores(a->k);
}

static void copy_rows(Algebra *a, Matrix to, Matrix from, Span rows, Entries entries)
{
    int64_t whole = from.columns / a->width * a->width;
    Span columns = span_from(entries == UPPER_TRIANGLE ? rows.from : index_constant(0), whole);
    for (Loop j = whole_strips(a, a->width, columns); next_pass(&j);) {
        k_hold_stores(a->k);
        for (int r = 0; r < span_bound(a, rows); r++) {
            Index row = index_offset(rows.from, r);
            Index source = from.storage == IN_OPERAND ? in_tile(a, rows, r) : row;
            set_entry(a, to, row, j.at, entry(a, from, source, j.at));
        }
        k_release_stores(a->k);
    }
    if (whole < from.columns)
        copy_last_strips(a, to, from, rows, whole);
}

/* Where the lanes lie apart in the operand or the result, it is accessed in tiles, which are
 * transposed in registers. The rows of a tile must be neighbours there. */
static void copy_entries(Algebra *a, Matrix to, Matrix from, Entries entries)
{
    Matrix outer = to.storage == IN_RESULT ? to : from;
    if (a->members > 1 && llabs(outer.column_stride) == 1 && outer.columns > 1) {
        to = transposed(to);
        from = transposed(from);
        entries = ALL_ENTRIES;
    }
    bool has_tiles = a->members > 1 || (a->width > 1 && outer.column_stride != 1);
    int64_t together = has_tiles ? TILE : 1;
    double cost = 2.0 * (double)(together * from.columns);
    for (Loop i = shared(blocks(a, span_to(from.rows), together), cost); next_pass(&i);)
        copy_rows(a, to, from, i.block, entries);
}

KValue read_strip(Algebra *a, Matrix operand, Index row, int64_t column)
{
    int active = (int)MIN(a->width, operand.columns - column);
    KValue value = entry(a, operand, row, strip_at(a, active, index_constant(column)));
    if (active == a->width)
        return value;
    int64_t picks[MAX_LANES];
    for (int lane = 0; lane < a->width; lane++)
        picks[lane] = lane + (lane < active ? 0 : a->width);
    KValue zeros = k_splat(a->k, number_of(a, operand.element, 0), a->width);
    return k_shuffle(a->k, value, zeros, picks);
}

void write_strip(Algebra *a, Matrix result, Index row, int64_t column, KValue value)
{
    int active = (int)MIN(a->width, result.columns - column);
    set_entry(a, result, row, strip_at(a, active, index_constant(column)), value);
}

Matrix copied_in(Algebra *a, Matrix operand, Entries entries)
{
    Matrix copy = new_matrix(a, operand.element, operand.rows, operand.columns);
    copy_entries(a, copy, operand, entries);
    return copy;
}

void copy_out(Algebra *a, Matrix result, Matrix from, Entries entries)
{
    copy_entries(a, result, from, entries);
}
