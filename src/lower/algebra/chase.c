/* The implicit QR iteration, as far as eigenvalues and singular values share it.
 *
 * Each sweep chases a bulge down a run of the band, until a coupling is small enough to be dropped.
 * LAPACK chases upward where the large entries lie at the bottom. Here such a run is turned upside
 * down instead, which gives the same rotations, and lets all the members of a batch sweep together.
 * Runs of two rows wait until the end, and are then solved by formula. */
#include "lower/algebra/routines.h"

enum {
    SWEEPS_PER_ROW = 30, /* two or three are usual */
    INFO_NOT_FINITE = -4 /* the matrix is the fourth argument of LAPACK's routines */
};

/* ---- Rotations ---- */

static Rotation plain_rotation(Algebra *a, KValue f, KValue g, KValue squares, KValue *r)
{
    const Real *m = a->m;
    KValue norm = square_root(m, squares);
    KValue sign = sign_bit(m, plus(m, f, number(m, 0)));
    KValue s = over(m, toggled(m, g, sign), norm);
    *r = either(m, norm, sign);
    return (Rotation){over(m, magnitude(m, f), norm), s};
}

Rotation make_rotation(Algebra *a, KValue f, KValue g, KValue *r)
{
    const Real *m = a->m;
    KValue squares = plus_product(a, times(m, g, g), f, f);
    KValue length = 0;
    Rotation usual = plain_rotation(a, f, g, squares, &length);
    KValue *c = new_variable(a, usual.c);
    KValue *s = new_variable(a, usual.s);
    KValue *result = new_variable(a, length);

    begin_where_rarely(a, test(m, squares, K_LT, m->smallest / rounding_error(a)));
    double scale = ldexp(1, m->bias * 4 / 5);
    f = scaled(m, f, scale);
    g = scaled(m, g, scale);
    squares = plus_product(a, times(m, g, g), f, f);
    Rotation rescued = plain_rotation(a, f, g, squares, &length);
    KValue is_zero = test(m, squares, K_EQ, 0);
    assign(a, c, choose(m, is_zero, number(m, 1), rescued.c));
    assign(a, s, choose(m, is_zero, number(m, 0), rescued.s));
    assign(a, result, scaled(m, length, 1 / scale));
    end_where(a);

    *r = *result;
    return (Rotation){*c, *s};
}

void rotate_rows(Algebra *a, Matrix matrix, Index row, Rotation rotation)
{
    Index next = index_offset(row, 1);
    for (Loop j = strips(a, matrix.width, span_to(matrix.columns)); next_pass(&j);) {
        KValue x = entry(a, matrix, row, j.at);
        KValue y = entry(a, matrix, next, j.at);
        set_entry(a, matrix, row, j.at, plus_product(a, times(a->m, rotation.s, y), rotation.c, x));
        set_entry(a, matrix, next, j.at,
                  less_product(a, times(a->m, rotation.c, y), rotation.s, x));
    }
}

KValue normalize(Algebra *a, Matrix matrix)
{
    const Real *m = a->m;
    KValue *largest = new_variable(a, number(m, 0));
    for (Loop i = each(a, span_to(matrix.rows)); next_pass(&i);) {
        KValue size = largest_in_row(a, matrix, i.at, span_to(matrix.columns));
        assign(a, largest, k_binary(a->k, K_MAX, size, *largest));
    }
    KValue unit = unit_within(a, scaled(m, *largest, 1 / normal_size(a)));
    unit = choose(m, is_finite(m, *largest), unit, number(m, NAN));
    KValue scale = reciprocal(a, unit);
    for (Loop i = each(a, span_to(matrix.rows)); next_pass(&i);)
        scale_row(a, matrix, i.at, span_to(matrix.columns), scale);
    return unit;
}

/* ---- Runs ---- */

CoupledRows whole_band(Algebra *a, const Band *band)
{
    KValue first = position_of(a, index_constant(0));
    return (CoupledRows){first, position_of(a, index_constant(band->d.rows - 1)), 0};
}

void set_coupling_above(Algebra *a, const Band *band, CoupledRows run, Index i, KValue value)
{
    if (index_range(i).high == 0)
        return;
    begin_where(a, k_compare(a->k, K_GT, position_of(a, i), run.first));
    set_component(a, band->e, index_offset(i, -1), value);
    end_where(a);
}

/* Exchanges a value and its vectors with those at `position`. */
static void exchange_values(Algebra *a, const Band *band, Index i, KValue position, Span others)
{
    Matrix all[] = {band->d, band->vectors[0], band->vectors[1]};
    exchange_rows(a, all, 1 + band->vector_count, i, position, others);
}

void reverse_run(Algebra *a, const Band *band, CoupledRows run)
{
    const Real *m = a->m;
    int64_t n = band->d.rows;
    KValue ends = plus(m, run.first, run.last);
    KValue one = position_of(a, index_constant(1));
    KValue middle = k_binary(a->k, K_SHR, plus(m, ends, one), one);
    for (Loop i = each_between(a, couplings(band), run.first, middle); next_pass(&i);) {
        KValue opposite = minus(m, ends, position_of(a, i.at));
        exchange_values(a, band, i.at, opposite, span_from(i.block.to, n));
        exchange_rows(a, &band->e, 1, i.at, minus(m, opposite, one), span_from(i.at, n - 1));
    }
}

void drop_coupling(Algebra *a, const Band *band, Index i, KValue is_negligible)
{
    KValue e = component(a, band->e, i);
    set_component(a, band->e, i, choose(a->m, is_negligible, number(a->m, 0), e));
}

/* Drops the negligible couplings up to row `last`, and finds the last run there of three rows or
 * more. If there is none, the run is empty, at row 1. */
static CoupledRows find_run(Algebra *a, const Band *band, KValue last)
{
    const Real *m = a->m;
    KValue top = position_of(a, index_constant(0));
    KValue *start = new_variable(a, top);
    KValue *from = new_variable(a, position_of(a, index_constant(1)));
    KValue *to = new_variable(a, *from);
    for (Loop i = each_between(a, couplings(band), top, last); next_pass(&i);) {
        KValue is_negligible = band->is_negligible(a, band, i.at);
        drop_coupling(a, band, i.at, is_negligible);
        KValue next = position_of(a, i.block.to);
        assign(a, start, choose(m, is_negligible, next, *start));
        KValue is_long = k_compare(a->k, K_LT, *start, position_of(a, i.at));
        assign(a, from, choose(m, is_long, *start, *from));
        assign(a, to, choose(m, is_long, next, *to));
    }
    return (CoupledRows){*from, *to, 0};
}

/* `ways` has, for each row, 0 until its run has been looked at, and then -1 if that was turned and
 * 1 if not. Returns whether the run is turned. */
static KValue orient(Algebra *a, const Band *band, Matrix ways, CoupledRows run)
{
    const Real *m = a->m;
    KValue *way = new_variable(a, component_at(a, ways, run.first));
    begin_where(a, test(m, *way, K_EQ, 0));
    KValue top = magnitude(m, component_at(a, band->d, run.first));
    KValue bottom = magnitude(m, component_at(a, band->d, run.last));
    KValue turns = k_compare(a->k, band->turns, bottom, top);
    assign(a, way, choose(m, turns, number(m, -1), number(m, 1)));
    KValue end = position_offset(a, run.last, 1);
    for (Loop i = each_between(a, span_to(ways.rows), run.first, end); next_pass(&i);)
        set_component(a, ways, i.at, *way);
    begin_where(a, turns);
    reverse_run(a, band, run);
    end_where(a);
    end_where(a);
    return test(m, *way, K_LT, 0);
}

/* Sweeps until no run has three rows. Returns whether that failed. */
static KValue shorten_runs(Algebra *a, const Band *band, Matrix ways)
{
    KBuilder *k = a->k;
    int64_t n = band->d.rows;
    CoupledRows found = find_run(a, band, position_of(a, index_constant(n - 1)));
    KValue *first = new_variable(a, found.first);
    KValue *last = new_variable(a, found.last);
    if (n > 2) {
        KValue *sweeps = new_variable(a, position_of(a, index_constant(0)));
        KValue most = position_of(a, index_constant(MIN(SWEEPS_PER_ROW * n, INT32_MAX)));
        begin_repeat(a);
        KValue has_time = k_compare(k, K_LT, *sweeps, most);
        KValue goes_on = both(a->m, has_time, k_compare(k, K_LT, *first, *last));
        repeat_while(a, goes_on);
        CoupledRows run = {*first, *last, 0};
        run.is_turned = orient(a, band, ways, run);
        band->sweep(a, band, run);
        found = find_run(a, band, run.last);
        assign(a, first, found.first);
        assign(a, last, found.last);
        assign(a, sweeps, position_offset(a, *sweeps, 1));
        end_repeat(a);
    }
    return k_compare(k, K_LT, *first, *last);
}

KValue diagonalize(Algebra *a, const Band *band)
{
    const Real *m = a->m;
    Matrix ways = new_vector(a, band->d.element, band->d.rows);
    for (Loop i = each(a, span_to(ways.rows)); next_pass(&i);)
        set_component(a, ways, i.at, number(m, 0));
    KValue has_failed = shorten_runs(a, band, ways);
    for (Loop i = each_rolled(a, couplings(band)); next_pass(&i);) {
        begin_where(a, test(m, component(a, band->e, i.at), K_NE, 0));
        KValue is_turned = test(m, component(a, ways, i.at), K_LT, 0);
        KValue partner = position_of(a, i.block.to);
        partner = choose(m, is_turned, partner, position_of(a, i.at));
        exchange_values(a, band, i.at, partner, (Span){i.block.to, index_offset(i.at, 2)});
        band->split_pair(a, band, i.at);
        end_where(a);
    }
    return has_failed;
}

/* ---- Results ---- */

static void sort_values(Algebra *a, const Band *band)
{
    for (Loop i = each_rolled(a, couplings(band)); next_pass(&i);) {
        Span later = span_from(i.block.to, band->d.rows);
        KValue *best = new_variable(a, component(a, band->d, i.at));
        KValue *place = new_variable(a, position_of(a, i.at));
        for (Loop j = each(a, later); next_pass(&j);) {
            KValue value = component(a, band->d, j.at);
            KValue is_better = k_compare(a->k, band->order, value, *best);
            assign(a, place, choose(a->m, is_better, position_of(a, j.at), *place));
            assign(a, best, choose(a->m, is_better, value, *best));
        }
        exchange_values(a, band, i.at, *place, later);
    }
}

void write_values(Algebra *a, const Band *band, KValue unit, KValue has_failed)
{
    const Real *m = a->m;
    sort_values(a, band);
    for (Loop i = each(a, span_to(band->d.rows)); next_pass(&i);)
        set_component(a, result_matrix(a, 0), i.at, times(m, component(a, band->d, i.at), unit));
    KValue *info = new_info(a);
    note_failure(a, info, has_failed, index_constant(0));
    KValue refusal = position_of(a, index_constant(INFO_NOT_FINITE));
    write_integer(a, 1, index_constant(0), choose(m, is_nan(m, unit), refusal, *info));
}
