/* Gaussian elimination in its three forms: substitution, Cholesky's factorization and LU.
 *
 * Each takes a block of rows or columns at a time. One matrix product first gives the block all
 * that it owes to the blocks before it, and the textbook's loop then finishes it. A large matrix
 * has blocks within blocks. Every entry has its terms subtracted in the textbook's order, whatever
 * the blocks are. */
#include "lower/algebra/routines.h"

KValue *new_info(Algebra *a)
{
    return new_variable(a, position_of(a, index_constant(0)));
}

void note_failure(Algebra *a, KValue *info, KValue has_failed, Index step)
{
    KValue is_first = k_compare(a->k, K_EQ, *info, position_of(a, index_constant(0)));
    is_first = both(a->m, is_first, has_failed);
    assign(a, info, choose(a->m, is_first, position_of(a, index_offset(step, 1)), *info));
}

void write_integer(Algebra *a, int result, Index index, KValue position)
{
    set_component(a, result_matrix(a, result), index, k_convert(a->k, K_NARROW, K_I32, position));
}

/* The size of the outermost blocks of a factorization with so many steps. */
static int64_t outer_block(const Algebra *a, int64_t steps, int64_t innermost)
{
    const Tuning *tuning = a->l->tuning;
    return steps > tuning->algebra.max_unblocked ? round_up(tuning->algebra.block, innermost)
                                                 : innermost;
}

/* ---- Substitution ---- */

/* Replaces part of `x` by the solution of l[rows, rows] y = x[rows, columns]; l is lower. */
static void substitute(Algebra *a, Matrix l, bool is_unit, Matrix x, Span rows, Span columns)
{
    if (span_bound(a, columns) == 0)
        return;
    for (Loop block = blocks(a, rows, tile_rows(a, span_bound(a, columns))); next_pass(&block);) {
        subtract_product(a, (MatrixProduct){x, l, x, false}, block.block, columns,
                         (Span){rows.from, block.at});
        int count = (int)span_bound(a, block.block);
        Index at[MAX_TILE_SIDE];
        KValue scales[MAX_TILE_SIDE];
        for (int r = 0; r < count; r++) {
            at[r] = index_offset(block.at, r);
            scales[r] = is_unit ? 0 : reciprocal(a, entry(a, l, at[r], at[r]));
        }
        for (Loop j = blocks(a, span_aligned(a, columns, a->width), a->width); next_pass(&j);) {
            Index strip = strip_at(a, a->width, j.at);
            KValue y[MAX_TILE_SIDE];
            for (int r = 0; r < count; r++) {
                y[r] = entry(a, x, at[r], strip);
                for (int k = 0; k < r; k++)
                    y[r] = less_product(a, y[r], entry(a, l, at[r], at[k]), y[k]);
                y[r] = is_unit ? y[r] : product_of(a, scales[r], y[r]);
                set_entry(a, x, at[r], strip, y[r]);
            }
        }
    }
}

int64_t panel_columns(const Algebra *a, int64_t columns, int most)
{
    int64_t count = ceil_div(columns, a->width);
    return MIN(ceil_div(count, ceil_div(count, most)) * a->width, columns);
}

/* Panels of the right-hand sides are solved for one by one, each in a copy that fits the cache. An
 * upper triangle is a lower one, with the equations and the unknowns in the opposite order. */
void solve_triangular(Algebra *a)
{
    Matrix l = operand_matrix(a, 0);
    Matrix b = operand_matrix(a, 1);
    Matrix x = result_matrix(a, 0);
    if (!op_number(a->op, SUBSTITUTE_LOWER)) {
        l = reversed(l);
        b = upside_down(b);
        x = upside_down(x);
    }
    if (a->members > 1)
        l = transposed(copied_in(a, transposed(l), UPPER_TRIANGLE));
    int64_t n = l.rows;
    int64_t count = panel_columns(a, b.columns, tile_strips(a, TILE_ROWS));
    if (a->result_scalars[0])
        count = b.columns;
    double cost = (double)n * (double)(n + 8) * (double)ceil_div(count, a->width);
    for (Loop panel = shared(overlapping(a, b.columns, count), cost); next_pass(&panel);) {
        Matrix y = copied_in(a, some_columns(a, b, panel.at, count), ALL_ENTRIES);
        substitute(a, l, op_number(a->op, SUBSTITUTE_UNIT_DIAGONAL), y, span_to(n), span_to(count));
        copy_out(a, some_columns(a, x, panel.at, count), y, ALL_ENTRIES);
    }
}

/* ---- Cholesky: the upper triangle becomes the u for which it is u* u ---- */

typedef struct {
    Matrix u;
    Matrix diagonal; /* kept apart, so that a strip may begin ahead of its row's first entry */
    KValue *info;
} Cholesky;

static void finish_rows(Algebra *a, const Cholesky *c, Span rows)
{
    for (int r = 0; r < span_bound(a, rows); r++) {
        Index row = index_offset(rows.from, r);
        KValue above[TILE_ROWS];
        KValue pivot = real_part(a, entry(a, c->u, row, row));
        for (int k = 0; k < r; k++) {
            KValue u = entry(a, c->u, index_offset(rows.from, k), row);
            above[k] = conjugated(a, u);
            pivot = real_part(a, less_product(a, pivot, above[k], u));
        }
        note_failure(a, c->info, test(a->m, pivot, K_LE, 0), row);
        KValue root = square_root(a->m, pivot);
        KValue scale = reciprocal(a, root);
        set_component(a, c->diagonal, row, root);
        Span columns = span_from(index_offset(row, 1), c->u.columns);
        for (Loop j = shared(whole_strips(a, a->width, columns), 8); next_pass(&j);) {
            KValue x = entry(a, c->u, row, j.at);
            for (int k = 0; k < r; k++)
                x = less_product(a, x, above[k], entry(a, c->u, index_offset(rows.from, k), j.at));
            set_entry(a, c->u, row, j.at, product_of(a, scale, x));
        }
    }
}

static void factor_rows(Algebra *a, const Cholesky *c, Span rows, int64_t size)
{
    for (Loop block = blocks(a, rows, size); next_pass(&block);) {
        subtract_product(a, (MatrixProduct){c->u, transposed(c->u), c->u, true}, block.block,
                         span_from(block.at, c->u.columns), (Span){rows.from, block.at});
        if (size > TILE_ROWS)
            factor_rows(a, c, block.block, TILE_ROWS);
        else
            finish_rows(a, c, block.block);
    }
}

void factor_cholesky(Algebra *a)
{
    Cholesky c = {.u = copied_in(a, transposed(operand_matrix(a, 0)), UPPER_TRIANGLE)};
    int64_t n = c.u.rows;
    c.diagonal = new_vector(a, part_element(a->element), n);
    c.info = new_info(a);
    factor_rows(a, &c, span_to(n), outer_block(a, n, TILE_ROWS));
    for (Loop i = each(a, span_to(n)); next_pass(&i);)
        set_entry(a, c.u, i.at, i.at, component(a, c.diagonal, i.at));
    copy_out(a, transposed(result_matrix(a, 0)), c.u, UPPER_TRIANGLE);
    write_integer(a, 1, index_constant(0), *c.info);
}

/* ---- LU, with partial pivoting ---- */

typedef struct {
    Matrix lu;
    int64_t panel; /* the columns of the innermost blocks, which are whole strips */
    KValue *info;
} Lu;

/* The first row from the diagonal down whose entry in the column is the largest. */
static KValue find_pivot(Algebra *a, Matrix lu, Index column)
{
    KValue *largest = new_variable(a, rough_size(a, entry(a, lu, column, column)));
    KValue *row = new_variable(a, position_of(a, column));
    for (Loop i = each(a, span_from(index_offset(column, 1), lu.rows)); next_pass(&i);) {
        KValue size = rough_size(a, entry(a, lu, i.at, column));
        KValue is_larger = k_compare(a->k, K_GT, size, *largest);
        assign(a, row, choose(a->m, is_larger, position_of(a, i.at), *row));
        assign(a, largest, k_binary(a->k, K_MAX, size, *largest));
    }
    return *row;
}

/* `value` in the columns of the strip from `first` on, and `other` in those before. */
static KValue from_column(Algebra *a, Index strip, Index first, KValue value, KValue other)
{
    a->x->active = a->width;
    Condition is_past = index_at_least(a->x, index_add(a->x, strip, first, -1), 0);
    if (is_past.when == SOMETIMES)
        return choose(a->m, is_past.mask, value, other);
    return is_past.when == ALWAYS ? value : other;
}

static void eliminate(Algebra *a, const Lu *f, Span columns)
{
    Matrix lu = f->lu;
    for (Loop c = each(a, columns); next_pass(&c);) {
        Index next = index_offset(c.at, 1);
        Span below = span_from(next, lu.rows);
        KValue row = find_pivot(a, lu, c.at);
        write_integer(a, 1, c.at, position_offset(a, row, 1));
        exchange_rows(a, &lu, 1, c.at, row, below);

        /* A column of zeros stays as it is, and the factorization goes on. */
        KValue pivot = entry(a, lu, c.at, c.at);
        KValue is_zero = test(a->m, rough_size(a, pivot), K_EQ, 0);
        note_failure(a, f->info, is_zero, c.at);
        pivot = choose(a->m, is_zero, number_of(a, a->element, 1), pivot);
        for (Loop i = shared(each(a, below), 8); next_pass(&i);) {
            KValue l = quotient(a, entry(a, lu, i.at, c.at), pivot);
            for (Loop j = whole_strips(a, a->width, (Span){c.at, columns.to}); next_pass(&j);) {
                KValue old = entry(a, lu, i.at, j.at);
                KValue updated = less_product(a, old, l, entry(a, lu, c.at, j.at));
                old = from_column(a, j.at, c.at, l, old);
                set_entry(a, lu, i.at, j.at, from_column(a, j.at, next, updated, old));
            }
        }
    }
}

/* In Crout's order: a block of columns of l, and then those rows of u, as far as `end`. */
static void factor_columns(Algebra *a, const Lu *f, Span columns, Index end, int64_t size)
{
    MatrixProduct product = {f->lu, f->lu, f->lu, false};
    for (Loop block = blocks(a, columns, size); next_pass(&block);) {
        Span done = {columns.from, block.at};
        subtract_product(a, product, span_from(block.at, f->lu.rows), block.block, done);
        if (size > f->panel)
            factor_columns(a, f, block.block, block.block.to, f->panel);
        else
            eliminate(a, f, block.block);
        Span right = {span_aligned(a, block.block, a->width).to, end};
        subtract_product(a, product, block.block, right, done);
        substitute(a, f->lu, true, f->lu, block.block, right);
    }
}

void factor_lu(Algebra *a)
{
    Lu f = {copied_in(a, operand_matrix(a, 0), ALL_ENTRIES), .panel = MAX(a->width, TILE_ROWS)};
    int64_t steps = MIN(f.lu.rows, f.lu.columns);
    f.info = new_info(a);
    factor_columns(a, &f, span_to(steps), index_constant(f.lu.columns),
                   outer_block(a, steps, f.panel));
    copy_out(a, result_matrix(a, 0), f.lu, ALL_ENTRIES);
    write_integer(a, 2, index_constant(0), *f.info);
}
