/* Householder reflectors, and the QR factorization that they make.
 *
 * The columns of a matrix are kept as rows, so that strips run along the reflectors. */
#include "lower/algebra/routines.h"

enum { MAX_GROUP = TILE_ROWS }; /* reflectors that are applied in one pass */

/* A few rows, for one tile. */
typedef struct {
    Matrix matrix;
    Index first;
    int count;
} Rows;

/* One number from a value that has it in every lane of a strip. */
static KValue from_strip(Algebra *a, KValue x)
{
    return a->width > 1 ? k_extract(a->k, x, 0) : x;
}

typedef KValue *Sums[TILE_ROWS][MAX_GROUP];

static void start_sums(Algebra *a, Rows x, Rows v, Sums sums)
{
    KValue zeros = k_splat(a->k, number_of(a, a->element, 0), a->width);
    for (int r = 0; r < x.count; r++)
        for (int q = 0; q < v.count; q++)
            sums[r][q] = new_variable(a, zeros);
}

static void add_products(Algebra *a, Rows x, Rows v, Span columns, Sums sums)
{
    for (Loop j = strips(a, a->width, columns); next_pass(&j);) {
        KValue factors[MAX_GROUP];
        for (int q = 0; q < v.count; q++)
            factors[q] = conjugated(a, entry(a, v.matrix, index_offset(v.first, q), j.at));
        for (int r = 0; r < x.count; r++) {
            KValue strip = entry(a, x.matrix, index_offset(x.first, r), j.at);
            for (int q = 0; q < v.count; q++)
                assign(a, sums[r][q], plus_product(a, *sums[r][q], factors[q], strip));
        }
    }
}

/* Kahan's summation: what one addition loses goes into the next. */
static void add_compensated(Algebra *a, KValue *sum, KValue *lost, KValue term)
{
    term = sum_of(a, term, *lost);
    KValue total = sum_of(a, *sum, term);
    assign(a, lost, sum_of(a, term, sum_of(a, *sum, opposite(a, total))));
    assign(a, sum, total);
}

/* A long sum is taken in pieces, which keeps it accurate. */
static void add_products_in_pieces(Algebra *a, Rows x, Rows v, Span columns, int64_t size,
                                   Sums sums)
{
    Span all = span_to(x.matrix.columns);
    Sums lost;
    start_sums(a, x, v, lost);
    for (Loop piece = pieces(a, all, size); next_pass(&piece);) {
        Span part = piece.block;
        part.from = index_lesser(a, index_greater(a, part.from, columns.from), part.to);
        Sums parts;
        start_sums(a, x, v, parts);
        begin_where(a, index_precedes(a, part.from, part.to));
        add_products(a, x, v, part, parts);
        end_where(a);
        for (int r = 0; r < x.count; r++)
            for (int q = 0; q < v.count; q++)
                add_compensated(a, sums[r][q], lost[r][q], *parts[r][q]);
    }
}

/* For each row of `x` and each of `v`, v* x, in every lane of a strip. The columns end the rows. */
static void inner_products(Algebra *a, Rows x, Rows v, Span columns, KValue out[][MAX_GROUP])
{
    int64_t size = (int64_t)a->l->tuning->reduction.column_block * a->width;
    Sums sums;
    start_sums(a, x, v, sums);
    if (x.matrix.columns > size)
        add_products_in_pieces(a, x, v, columns, size, sums);
    else
        add_products(a, x, v, columns, sums);
    for (int r = 0; r < x.count; r++)
        for (int q = 0; q < v.count; q++)
            out[r][q] = across_strip(a, K_ADD, *sums[r][q]);
}

KValue inner_product(Algebra *a, Matrix x, Index x_row, Matrix v, Index v_row, Span columns)
{
    KValue sums[1][MAX_GROUP];
    inner_products(a, (Rows){x, x_row, 1}, (Rows){v, v_row, 1}, columns, sums);
    return from_strip(a, sums[0][0]);
}

KValue largest_in_row(Algebra *a, Matrix matrix, Index row, Span columns)
{
    const Real *m = a->m;
    KValue *largest = new_variable(a, k_splat(a->k, number(m, 0), a->width));
    for (Loop j = strips(a, a->width, columns); next_pass(&j);) {
        KValue x = entry(a, matrix, row, j.at);
        KValue parts[2] = {real_part(a, x)};
        parts[1] = imaginary_part(a, x);
        for (int part = 0; part <= element_is(matrix.element, CLASS_COMPLEX); part++) {
            KValue size = k_binary(a->k, K_MIN, magnitude(m, parts[part]), number(m, INFINITY));
            assign(a, largest, k_binary(a->k, K_MAX, size, *largest));
        }
    }
    return from_strip(a, across_strip(a, K_MAX, *largest));
}

static KValue sum_of_squares(Algebra *a, Matrix matrix, Index row, Span columns)
{
    return real_part(a, inner_product(a, matrix, row, matrix, row, columns));
}

Reflectors new_reflectors(Algebra *a, Matrix vectors, int64_t count, int offset)
{
    return (Reflectors){vectors, new_vector(a, vectors.element, count), offset};
}

/* As in LAPACK, the multiple has the sign opposite to the head's, and a row that is such a multiple
 * already gets the identity. */
KValue make_reflector(Algebra *a, Reflectors h, Index k)
{
    const Real *m = a->m;
    Index head = index_offset(k, h.offset);
    Span tail = span_from(index_offset(head, 1), h.vectors.columns);
    KValue original = entry(a, h.vectors, k, head);
    KValue *alpha = new_variable(a, original);
    KValue *squares = new_variable(a, sum_of_squares(a, h.vectors, k, tail));
    KValue *unit = new_variable(a, number(m, 1));
    KValue *departure = new_variable(a, number(m, 1)); /* from a real multiple */

    /* Where squares may have overflowed or vanished, the row is scaled first. */
    KValue is_safe = test(m, *squares, K_GT, m->smallest / pow(rounding_error(a), 2));
    is_safe = both(m, is_safe, is_finite(m, plus(m, *squares, squared_size(a, original))));
    begin_where_rarely(a, k_not(a->k, is_safe));
    KValue largest = largest_in_row(a, h.vectors, k, tail);
    assign(a, departure, plus(m, largest, magnitude(m, imaginary_part(a, original))));
    assign(a, unit, unit_within(a, plus(m, largest, rough_size(a, original))));
    KValue scale = reciprocal(a, *unit);
    scale_row(a, h.vectors, k, tail, scale);
    assign(a, alpha, product_of(a, scale, original));
    assign(a, squares, sum_of_squares(a, h.vectors, k, tail));
    end_where(a);

    KValue is_identity = test(m, *departure, K_EQ, 0);
    KValue norm = square_root(m, plus(m, *squares, squared_size(a, *alpha)));
    norm = with_sign_of(m, norm, real_part(a, *alpha));
    KValue lead = sum_of(a, *alpha, norm);
    KValue zero = number_of(a, a->element, 0);
    set_component(a, h.tau, k, choose(m, is_identity, zero, quotient(a, lead, norm)));
    scale_row(a, h.vectors, k, tail, choose(m, is_identity, zero, reciprocal(a, lead)));
    set_entry(a, h.vectors, k, head, number(m, 1));
    KValue multiple = times(m, negated(m, norm), *unit);
    return choose(m, is_identity, real_part(a, original), multiple);
}

/* ---- Applying reflectors ---- */

/* Reflectors that are applied together. One pass over a row gives its products with all of them,
 * their products with each other correct those, and a second pass subtracts their multiples. */
typedef struct {
    Rows v;
    Span columns;
    bool adjoint; /* the first is then applied first; otherwise the last is */
    KValue tau[MAX_GROUP], overlaps[MAX_GROUP][MAX_GROUP];
} ReflectorGroup;

/* Turns a row's products with the reflectors into the multiples of them that it loses. */
static void find_weights(Algebra *a, const ReflectorGroup *g, KValue *weights)
{
    int last = g->v.count - 1;
    for (int step = 0; step <= last; step++) {
        int q = g->adjoint ? step : last - step;
        for (int earlier = 0; earlier < step; earlier++) {
            int p = g->adjoint ? earlier : last - earlier;
            weights[q] = less_product(a, weights[q], weights[p], g->overlaps[p][q]);
        }
        weights[q] = product_of(a, g->tau[q], weights[q]);
    }
}

static void reflect_tile(Algebra *a, const ReflectorGroup *g, Rows x)
{
    KValue weights[TILE_ROWS][MAX_GROUP] = {{0}};
    inner_products(a, x, g->v, g->columns, weights);
    for (int r = 0; r < x.count; r++)
        find_weights(a, g, weights[r]);
    for (Loop j = strips(a, a->width, g->columns); next_pass(&j);) {
        KValue v[MAX_GROUP];
        for (int q = 0; q < g->v.count; q++)
            v[q] = entry(a, g->v.matrix, index_offset(g->v.first, q), j.at);
        for (int r = 0; r < x.count; r++) {
            KValue strip = entry(a, x.matrix, index_offset(x.first, r), j.at);
            for (int q = 0; q < g->v.count; q++)
                strip = less_product(a, strip, weights[r][q], v[q]);
            set_entry(a, x.matrix, index_offset(x.first, r), j.at, strip);
        }
    }
}

/* Exchanges `values` with the entries of a group's rows that lie ahead of their reflectors. */
static void exchange_leaders(Algebra *a, const ReflectorGroup *g, KValue values[][MAX_GROUP])
{
    for (int q = 1; q < g->v.count; q++) {
        for (int p = 0; p < q; p++) {
            Index row = index_offset(g->v.first, q);
            Index column = index_offset(g->columns.from, p);
            KValue old = entry(a, g->v.matrix, row, column);
            set_entry(a, g->v.matrix, row, column, values[q][p] ? values[q][p] : number(a->m, 0));
            values[q][p] = old;
        }
    }
}

void reflect(Algebra *a, Reflectors h, Span which, bool adjoint, Matrix target, Span rows)
{
    if (span_bound(a, rows) == 0)
        return;
    ReflectorGroup g = {{h.vectors, which.from, (int)span_bound(a, which)},
                        span_from(index_offset(which.from, h.offset), h.vectors.columns),
                        .adjoint = adjoint};
    KValue leaders[MAX_GROUP][MAX_GROUP] = {{0}};
    exchange_leaders(a, &g, leaders);
    if (g.v.count > 1)
        inner_products(a, g.v, g.v, g.columns, g.overlaps);
    for (int q = 0; q < g.v.count; q++) {
        g.tau[q] = component(a, h.tau, index_offset(which.from, q));
        g.tau[q] = adjoint ? conjugated(a, g.tau[q]) : g.tau[q];
        for (int p = 0; p < g.v.count && g.v.count > 1; p++)
            g.overlaps[p][q] = from_strip(a, g.overlaps[p][q]);
    }
    double cost = (12.0 + 8 * g.v.count) * (double)target.columns / a->width;
    for (Loop block = shared(blocks(a, rows, TILE_ROWS), cost); next_pass(&block);)
        reflect_tile(a, &g, (Rows){target, block.at, (int)span_bound(a, block.block)});
    exchange_leaders(a, &g, leaders);
}

/* How many reflectors are worth applying together. */
static int group_size(const Algebra *a, Matrix target)
{
    bool is_large = target.rows >= a->l->tuning->algebra.min_grouped_rows;
    return is_large ? MIN(tile_strips(a, TILE_ROWS), MAX_GROUP) : 1;
}

/* If the rows are those of the identity, none is changed by a reflector after its own. */
static void reflect_by_groups(Algebra *a, Reflectors h, bool adjoint, Matrix target,
                              bool is_identity)
{
    Index count = index_constant(h.tau.rows);
    for (Loop group = blocks(a, span_to(h.tau.rows), group_size(a, target)); next_pass(&group);) {
        Span which = group.block;
        if (!adjoint) {
            which.from = index_add(a->x, count, group.block.to, -1);
            which.to = index_add(a->x, count, group.block.from, -1);
        }
        Span rows = span_from(is_identity ? which.from : index_constant(0), target.rows);
        reflect(a, h, which, adjoint, target, rows);
    }
}

void reflect_all(Algebra *a, Reflectors h, Matrix target)
{
    reflect_by_groups(a, h, false, target, false);
}

/* ---- QR ---- */

void factor_qr(Algebra *a)
{
    Matrix t = copied_in(a, transposed(operand_matrix(a, 0)), ALL_ENTRIES);
    int64_t count = MIN(t.rows, t.columns);
    Reflectors h = new_reflectors(a, t, count, 0);
    Matrix diagonal = new_vector(a, part_element(a->element), count);
    for (Loop group = blocks(a, span_to(count), group_size(a, t)); next_pass(&group);) {
        for (Loop k = each_rolled(a, group.block); next_pass(&k);) {
            set_component(a, diagonal, k.at, make_reflector(a, h, k.at));
            reflect(a, h, k.block, true, t, (Span){k.block.to, group.block.to});
        }
        reflect(a, h, group.block, true, t, span_from(group.block.to, t.rows));
    }
    for (Loop k = each(a, span_to(count)); next_pass(&k);) {
        set_entry(a, t, k.at, k.at, component(a, diagonal, k.at));
        set_component(a, result_matrix(a, 1), k.at, component(a, h.tau, k.at));
    }
    copy_out(a, result_matrix(a, 0), t, ALL_ENTRIES);
}

void apply_q(Algebra *a)
{
    Matrix factors = operand_matrix(a, 0);
    Matrix tau = operand_matrix(a, 1);
    Matrix vectors = transposed(some_columns(a, factors, index_constant(0), tau.rows));
    Reflectors h = new_reflectors(a, copied_in(a, vectors, UPPER_TRIANGLE), tau.rows, 0);
    for (Loop k = each(a, span_to(tau.rows)); next_pass(&k);) {
        set_entry(a, h.vectors, k.at, k.at, number(a->m, 1));
        set_component(a, h.tau, k.at, component(a, tau, k.at));
    }
    bool is_identity = a->op->operand_count == 2;
    Matrix target = is_identity ? new_matrix(a, a->element, factors.columns, factors.rows)
                                : copied_in(a, transposed(operand_matrix(a, 2)), ALL_ENTRIES);
    if (is_identity)
        set_identity(a, target);
    reflect_by_groups(a, h, op_number(a->op, REFLECT_ADJOINT), target, is_identity);
    copy_out(a, transposed(result_matrix(a, 0)), target, ALL_ENTRIES);
}
