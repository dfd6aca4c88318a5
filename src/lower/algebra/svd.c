/* The singular value decomposition: reflectors make the matrix real and bidiagonal, and the QR
 * iteration of Demmel and Kahan makes that diagonal. The steps are those that LAPACK takes for up
 * to 25 values, so the vectors mostly get the same signs. */
#include "lower/algebra/routines.h"

enum { LEFT, RIGHT };

/* Applies reflector k from the right to what follows row k and column k. `t` is the transpose. */
static void reflect_from_right(Algebra *a, Reflectors h, Index k, Matrix t, Matrix w)
{
    Span rows = span_from(index_offset(k, 1), t.rows);
    Span columns = span_from(rows.from, t.columns);
    combine_rows(a, w, h.vectors, k, t, rows, columns);
    KValue tau = component(a, h.tau, k);
    for (Loop i = each(a, rows); next_pass(&i);) {
        KValue weight = product_of(a, tau, conjugated(a, entry(a, h.vectors, k, i.at)));
        for (Loop j = whole_strips(a, a->width, columns); next_pass(&j);) {
            KValue x = entry(a, t, i.at, j.at);
            x = plus_product(a, x, weight, entry(a, w, index_constant(0), j.at));
            set_entry(a, t, i.at, j.at, x);
        }
    }
}

/* Takes the tall matrix whose columns are the rows of `t` to an upper bidiagonal one. */
static void bidiagonalize(Algebra *a, Matrix t, const Band *band, Reflectors *sides)
{
    int64_t n = t.rows;
    Reflectors left = sides[LEFT] = new_reflectors(a, t, n, 0);
    Reflectors right = sides[RIGHT] = new_reflectors(a, new_matrix(a, a->element, n, n), n - 1, 1);
    Matrix w = new_matrix(a, a->element, 1, t.columns);
    set_identity(a, right.vectors); /* for the zeros that pad its rows */
    for (Loop k = each_rolled(a, couplings(band)); next_pass(&k);) {
        Span later = span_from(k.block.to, n);
        set_component(a, band->d, k.at, make_reflector(a, left, k.at));
        reflect(a, left, k.block, true, t, later);
        for (Loop i = each(a, later); next_pass(&i);)
            set_entry(a, right.vectors, k.at, i.at, conjugated(a, entry(a, t, i.at, k.at)));
        set_component(a, band->e, k.at, make_reflector(a, right, k.at));
        reflect_from_right(a, right, k.at, t, w);
    }
    Index last = index_constant(n - 1);
    set_component(a, band->d, last, make_reflector(a, left, last));
    set_component(a, band->e, last, number(a->m, 0));
}

/* Turning a run exchanges its left and right sides. */
static void rotate_vectors(Algebra *a, const Band *band, Index i, KValue is_turned,
                           const Rotation *rotations)
{
    for (int side = LEFT; side <= RIGHT && band->vector_count > 0; side++) {
        Rotation own = rotations[side];
        own.c = choose(a->m, is_turned, rotations[!side].c, own.c);
        own.s = choose(a->m, is_turned, rotations[!side].s, own.s);
        rotate_rows(a, band->vectors[side], i, own);
    }
}

/* Makes a lower bidiagonal matrix an upper one. */
static void rotate_to_upper(Algebra *a, const Band *band)
{
    for (Loop i = each_rolled(a, couplings(band)); next_pass(&i);) {
        KValue d = component(a, band->d, i.at);
        Rotation rotation = make_rotation(a, d, component(a, band->e, i.at), &d);
        KValue next = component(a, band->d, i.block.to);
        set_component(a, band->d, i.at, d);
        set_component(a, band->e, i.at, times(a->m, rotation.s, next));
        set_component(a, band->d, i.block.to, times(a->m, rotation.c, next));
        if (band->vector_count > 0)
            rotate_rows(a, band->vectors[LEFT], i.at, rotation);
    }
}

/* ---- What may be neglected ---- */

/* The relative error that dropping a coupling may cause. */
static double tolerance(const Algebra *a)
{
    return rounding_error(a) * fmax(10, fmin(100, pow(rounding_error(a), -0.125)));
}

static KValue is_negligible(Algebra *a, const Band *band, Index i)
{
    KValue size = magnitude(a->m, component(a, band->e, i));
    return k_not(a->k, k_compare(a->k, K_GT, size, band->threshold));
}

typedef struct {
    KValue largest;  /* entry */
    KValue weakness; /* the reciprocal of an estimate of the least singular value */
    KValue slack;    /* the least coupling, relative to that estimate for the rows up to it */
} BandBounds;

/* With `drops`, a coupling whose slack is within the tolerance is set to zero. */
static BandBounds survey(Algebra *a, const Band *band, CoupledRows run, bool drops)
{
    const Real *m = a->m;
    KBuilder *k = a->k;
    KValue *largest = new_variable(a, magnitude(m, component_at(a, band->d, run.first)));
    KValue *inverse = new_variable(a, reciprocal(a, *largest));
    KValue *weakness = new_variable(a, *inverse);
    KValue *slack = new_variable(a, number(m, 1));
    for (Loop i = each_between(a, couplings(band), run.first, run.last); next_pass(&i);) {
        KValue e = magnitude(m, component(a, band->e, i.at));
        KValue d = magnitude(m, component(a, band->d, i.block.to));
        KValue share = times(m, e, *inverse);
        if (drops)
            drop_coupling(a, band, i.at, test(m, share, K_LE, tolerance(a)));
        KValue of_d = reciprocal(a, d);
        assign(a, inverse, plus_product(a, of_d, share, of_d));
        assign(a, slack, k_binary(k, K_MIN, share, *slack));
        assign(a, weakness, k_binary(k, K_MAX, *inverse, *weakness));
        assign(a, largest, k_binary(k, K_MAX, k_binary(k, K_MAX, d, e), *largest));
    }
    return (BandBounds){*largest, *weakness, *slack};
}

/* A coupling below this is negligible beside every singular value, or has no normal square. */
static KValue find_threshold(Algebra *a, const Band *band)
{
    int64_t n = band->d.rows;
    KValue weakness = survey(a, band, whole_band(a, band), false).weakness;
    KValue threshold = over(a->m, number(a->m, tolerance(a) / sqrt((double)n)), weakness);
    return at_least(a->m, threshold, sqrt(a->m->smallest));
}

/* ---- Sweeps ---- */

/* The lesser singular value of the run's last two rows. */
static KValue find_shift(Algebra *a, const Band *band, CoupledRows run)
{
    const Real *m = a->m;
    KValue before_last = position_offset(a, run.last, -1);
    KValue f = magnitude(m, component_at(a, band->d, before_last));
    KValue h = magnitude(m, component_at(a, band->d, run.last));
    KValue squared = squared_size(a, component_at(a, band->e, before_last));
    KValue sum = plus(m, f, h);
    KValue difference = minus(m, f, h);
    sum = square_root(m, plus_product(a, squared, sum, sum));
    difference = square_root(m, plus_product(a, squared, difference, difference));
    KValue greater = scaled(m, plus(m, sum, difference), 0.5);
    return times(m, over(m, f, greater), h);
}

/* It subtracts nothing, and so keeps even the least singular values accurate. */
static void sweep_without_shift(Algebra *a, const Band *band, CoupledRows run)
{
    const Real *m = a->m;
    KValue *right_c = new_variable(a, number(m, 1));
    KValue *left_c = new_variable(a, number(m, 1));
    KValue *left_s = new_variable(a, number(m, 0));
    for (Loop i = each_between(a, couplings(band), run.first, run.last); next_pass(&i);) {
        Rotation rotations[2];
        KValue r = times(m, component(a, band->d, i.at), *right_c);
        rotations[RIGHT] = make_rotation(a, r, component(a, band->e, i.at), &r);
        set_coupling_above(a, band, run, i.at, times(m, *left_s, r));
        KValue bulge = times(m, component(a, band->d, i.block.to), rotations[RIGHT].s);
        rotations[LEFT] = make_rotation(a, times(m, *left_c, r), bulge, &r);
        set_component(a, band->d, i.at, r);
        assign(a, right_c, rotations[RIGHT].c);
        assign(a, left_c, rotations[LEFT].c);
        assign(a, left_s, rotations[LEFT].s);
        rotate_vectors(a, band, i.at, run.is_turned, rotations);
    }
    for (Loop i = only_at(a, couplings(band), position_offset(a, run.last, -1)); next_pass(&i);) {
        KValue d = times(m, component(a, band->d, i.block.to), *right_c);
        set_component(a, band->d, i.block.to, times(m, d, *left_c));
        set_component(a, band->e, i.at, times(m, d, *left_s));
    }
}

static void sweep_with_shift(Algebra *a, const Band *band, CoupledRows run, KValue shift)
{
    const Real *m = a->m;
    KValue *d = new_variable(a, component_at(a, band->d, run.first));
    KValue *e = new_variable(a, component_at(a, band->e, run.first));
    KValue start = with_sign_of(m, number(m, 1), *d);
    start = plus(m, start, over(m, shift, *d));
    KValue *f = new_variable(a, times(m, minus(m, magnitude(m, *d), shift), start));
    KValue *bulge = new_variable(a, *e);
    for (Loop i = each_between(a, couplings(band), run.first, run.last); next_pass(&i);) {
        KValue r = 0;
        Rotation right = make_rotation(a, *f, *bulge, &r);
        set_coupling_above(a, band, run, i.at, r);
        KValue next_d = component(a, band->d, i.block.to);
        KValue lead = plus_product(a, times(m, right.s, *e), right.c, *d);
        KValue coupling = less_product(a, times(m, right.c, *e), right.s, *d);
        Rotation left = make_rotation(a, lead, times(m, right.s, next_d), &r);
        set_component(a, band->d, i.at, r);
        next_d = times(m, right.c, next_d);
        KValue next_e = component(a, band->e, i.block.to);
        assign(a, f, plus_product(a, times(m, left.s, next_d), left.c, coupling));
        assign(a, d, less_product(a, times(m, left.c, next_d), left.s, coupling));
        assign(a, bulge, times(m, left.s, next_e));
        assign(a, e, times(m, left.c, next_e));
        rotate_vectors(a, band, i.at, run.is_turned, (Rotation[]){[LEFT] = left, [RIGHT] = right});
    }
    for (Loop i = only_at(a, couplings(band), position_offset(a, run.last, -1)); next_pass(&i);) {
        set_component(a, band->d, i.block.to, *d);
        set_component(a, band->e, i.at, *f);
    }
}

/* Drops the last coupling of the run if it is small beside the last entry, and says if it did. */
static KValue drop_last(Algebra *a, const Band *band, CoupledRows run)
{
    const Real *m = a->m;
    KValue before_last = position_offset(a, run.last, -1);
    KValue bound = scaled(m, magnitude(m, component_at(a, band->d, run.last)), tolerance(a));
    KValue size = magnitude(m, component_at(a, band->e, before_last));
    KValue is_small = k_compare(a->k, K_LE, size, bound);
    for (Loop i = only_at(a, couplings(band), before_last); next_pass(&i);)
        drop_coupling(a, band, i.at, is_small);
    return is_small;
}

/* A shift is used unless it is negligible, or the least singular value would suffer by it. */
static void choose_and_sweep(Algebra *a, const Band *band, CoupledRows run, BandBounds found)
{
    const Real *m = a->m;
    KValue shift = find_shift(a, band, run);
    double most = (double)band->d.rows * tolerance(a) / fmax(rounding_error(a), tolerance(a) / 100);
    KValue shifts = test(m, times(m, found.largest, found.weakness), K_LT, most);
    KValue least = magnitude(m, component_at(a, band->d, run.first));
    least = scaled(m, least, sqrt(rounding_error(a)));
    shifts = both(m, shifts, k_compare(a->k, K_GE, shift, least));
    begin_where(a, shifts);
    sweep_with_shift(a, band, run, shift);
    end_where(a);
    begin_where(a, k_not(a->k, shifts));
    sweep_without_shift(a, band, run);
    end_where(a);
}

/* A run in which a coupling can be dropped is not swept. */
static void sweep(Algebra *a, const Band *band, CoupledRows run)
{
    begin_where(a, k_not(a->k, drop_last(a, band, run)));
    BandBounds found = survey(a, band, run, true);
    begin_where(a, k_not(a->k, test(a->m, found.slack, K_LE, tolerance(a))));
    choose_and_sweep(a, band, run, found);
    drop_last(a, band, run);
    end_where(a);
    end_where(a);
}

/* The formulas are for the larger diagonal entry first, and lose nothing to cancellation. If that
 * entry is negligible beside the coupling, one that barely is not stands in for it. */
static void split_pair(Algebra *a, const Band *band, Index i)
{
    const Real *m = a->m;
    Index next = index_offset(i, 1);
    KValue x = component(a, band->d, i);
    KValue y = component(a, band->d, next);
    KValue g = component(a, band->e, i);
    KValue size = magnitude(m, x);
    KValue is_swapped = k_compare(a->k, K_GT, magnitude(m, y), size);
    KValue large = choose(m, is_swapped, y, x);
    KValue h = choose(m, is_swapped, x, y);
    size = scaled(m, magnitude(m, g), rounding_error(a) / 4);
    size = k_binary(a->k, K_MAX, magnitude(m, large), size);
    KValue f = with_sign_of(m, size, large);

    KValue fall = over(m, minus(m, size, magnitude(m, h)), size);
    KValue rise = minus(m, number(m, 2), fall);
    KValue slope = over(m, g, f);
    KValue squared = times(m, slope, slope);
    KValue outer = square_root(m, plus_product(a, squared, rise, rise));
    KValue inner = square_root(m, plus_product(a, squared, fall, fall));
    inner = k_binary(a->k, K_MAX, inner, magnitude(m, slope));
    KValue growth = scaled(m, plus(m, outer, inner), 0.5);
    KValue greater = times(m, f, growth);
    set_component(a, band->d, i, greater);
    set_component(a, band->d, next, times(m, over(m, large, greater), h));
    if (band->vector_count == 0)
        return;

    KValue tangent = over(m, slope, plus(m, outer, rise));
    tangent = plus(m, tangent, over(m, slope, plus(m, inner, fall)));
    tangent = times(m, tangent, plus(m, growth, number(m, 1)));
    KValue unused = 0;
    Rotation rotations[2];
    Rotation right = rotations[RIGHT] = make_rotation(a, number(m, 2), tangent, &unused);
    rotations[LEFT].c = over(m, plus_product(a, right.c, right.s, slope), growth);
    rotations[LEFT].s = over(m, times(m, over(m, h, f), right.s), growth);
    for (int side = LEFT; side <= RIGHT; side++) {
        Rotation own = rotations[side];
        rotations[side].c = choose(m, is_swapped, own.s, own.c);
        rotations[side].s = choose(m, is_swapped, own.c, own.s);
    }
    rotate_vectors(a, band, i, is_swapped, rotations);
}

/* As in LAPACK, the right vector takes the sign of a value, unless there is only one. */
static void make_positive(Algebra *a, const Band *band)
{
    const Real *m = a->m;
    Matrix vectors = band->vectors[band->d.rows > 1 ? RIGHT : LEFT];
    for (Loop i = each(a, span_to(band->d.rows)); next_pass(&i);) {
        KValue value = component(a, band->d, i.at);
        set_component(a, band->d, i.at, magnitude(m, value));
        KValue sign = choose(m, test(m, value, K_LT, 0), number(m, -1), number(m, 1));
        if (band->vector_count > 0)
            scale_row(a, vectors, i.at, span_to(vectors.columns), sign);
    }
}

static void conjugate_all(Algebra *a, Matrix matrix)
{
    if (!element_is(matrix.element, CLASS_COMPLEX))
        return;
    for (Loop i = each(a, span_to(matrix.rows)); next_pass(&i);)
        for (Loop j = strips(a, matrix.width, span_to(matrix.columns)); next_pass(&j);)
            set_entry(a, matrix, i.at, j.at, conjugated(a, entry(a, matrix, i.at, j.at)));
}

/* A wide matrix is reduced as its adjoint, which exchanges the sides. */
void decompose_singular(Algebra *a)
{
    Matrix operand = operand_matrix(a, 0);
    bool is_wide = operand.rows < operand.columns;
    Matrix t = copied_in(a, is_wide ? operand : transposed(operand), ALL_ENTRIES);
    if (is_wide)
        conjugate_all(a, t);
    int64_t n = t.rows;
    KValue unit = normalize(a, t);
    Band band = {.vector_count = op_number(a->op, SVD_VECTORS) ? 2 : 0,
                 .turns = K_GT,
                 .order = K_GT,
                 .is_negligible = is_negligible,
                 .sweep = sweep,
                 .split_pair = split_pair};
    band.d = new_vector(a, part_element(a->element), n);
    band.e = new_vector(a, part_element(a->element), n);
    Reflectors sides[2];
    bidiagonalize(a, t, &band, sides);

    Matrix results[] = {transposed(result_matrix(a, 2)), result_matrix(a, 3)};
    Matrix vectors[2] = {0};
    for (int side = 0; side < band.vector_count; side++) {
        vectors[side] = new_matrix(a, a->element, results[side].rows, results[side].columns);
        set_identity(a, vectors[side]);
        band.vectors[side] = some_columns(a, real_parts(vectors[side]), index_constant(0), n);
    }
    if (is_wide)
        rotate_to_upper(a, &band);
    band.threshold = find_threshold(a, &band);
    KValue has_failed = diagonalize(a, &band);
    make_positive(a, &band);
    write_values(a, &band, unit, has_failed);
    for (int side = 0; side < band.vector_count; side++) {
        reflect_all(a, sides[side ^ is_wide], vectors[side]);
        if (side == RIGHT)
            conjugate_all(a, vectors[side]);
        copy_out(a, results[side], vectors[side], ALL_ENTRIES);
    }
}
