/* Copies between the operands and results and a routine's own matrices. */
#include "lower/algebra/member.h"

enum { ROWS_TOGETHER = 8, FEW_ENTRIES = 768 };

/* A few rows go together, so that a transposition uses each cache line while it has it. */
static void copy_rows(Algebra *a, Matrix to, Matrix from, Span rows, Entries entries)
{
    bool goes_out = to.storage == IN_RESULT;
    int64_t count = span_bound(a, rows);
    int64_t whole = from.columns / a->width * a->width;
    Span columns = span_from(entries == UPPER_TRIANGLE ? rows.from : index_constant(0), whole);
    for (Loop j = whole_strips(a, a->width, columns); next_pass(&j);) {
        for (int r = 0; r < count; r++) {
            Index row = index_offset(rows.from, r);
            set_entry(a, to, row, j.at, entry(a, from, row, j.at));
        }
    }
    for (int r = 0; r < count && whole < from.columns; r++) {
        Index row = index_offset(rows.from, r);
        Index last = strip_at(a, a->width, index_constant(whole));
        if (goes_out)
            write_strip(a, to, row, whole, entry(a, from, row, last));
        else
            set_entry(a, to, row, last, read_strip(a, from, row, whole));
    }
}

static void copy_entries(Algebra *a, Matrix to, Matrix from, Entries entries)
{
    bool transposes = to.column_stride != 1 || from.column_stride != 1;
    bool is_large = from.rows * from.columns > FEW_ENTRIES;
    int64_t together = a->width > 1 && transposes && is_large ? ROWS_TOGETHER : 1;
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
