/* Eigenvalues and eigenvectors of a Hermitian matrix: reflectors make it real and tridiagonal, and
 * the QR iteration with Wilkinson's shift makes that diagonal. The steps are those that LAPACK
 * takes for up to 25 rows, so the vectors mostly get the same signs. */
#include "lower/algebra/routines.h"

/* The whole matrix, transposed, from the lower triangle of the operand. */
static Matrix read_hermitian(Algebra *a, Matrix operand)
{
    Matrix t = copied_in(a, transposed(operand), UPPER_TRIANGLE);
    for (Loop i = each(a, span_to(t.rows)); next_pass(&i);) {
        for (Loop j = each(a, (Span){.to = i.at}); next_pass(&j);)
            set_entry(a, t, i.at, j.at, conjugated(a, entry(a, t, j.at, i.at)));
        if (element_is(a->element, CLASS_COMPLEX))
            set_entry(a, t, i.at, i.at, real_part(a, entry(a, t, i.at, i.at)));
    }
    return t;
}

/* Applies reflector k from both sides to what follows row k. That takes A to A - v w* - w v*, where
 * w = tau A v - (|tau|^2 v* A v / 2) v. */
static void reflect_both_sides(Algebra *a, Reflectors h, Index k, Matrix w)
{
    Matrix t = h.vectors;
    Index top = index_constant(0);
    Span rest = span_from(index_offset(k, 1), t.rows);
    combine_rows(a, w, t, k, t, rest, rest);
    KValue tau = component(a, h.tau, k);
    KValue overlap = inner_product(a, w, top, t, k, rest);
    KValue along = scaled(a->m, squared_size(a, tau), 0.5);
    along = times(a->m, along, real_part(a, overlap));
    for (Loop j = whole_strips(a, a->width, rest); next_pass(&j);) {
        KValue x = product_of(a, along, entry(a, t, k, j.at));
        set_entry(a, w, top, j.at, less_product(a, x, tau, entry(a, w, top, j.at)));
    }
    for (Loop i = each(a, rest); next_pass(&i);) {
        KValue of_v = conjugated(a, entry(a, w, top, i.at));
        KValue of_w = conjugated(a, entry(a, t, k, i.at));
        for (Loop j = whole_strips(a, a->width, rest); next_pass(&j);) {
            KValue x = entry(a, t, i.at, j.at);
            x = less_product(a, x, of_v, entry(a, t, k, j.at));
            set_entry(a, t, i.at, j.at, less_product(a, x, of_w, entry(a, w, top, j.at)));
        }
    }
}

/* The last coupling needs a reflector only to make it real. */
static Reflectors tridiagonalize(Algebra *a, Matrix t, const Band *band)
{
    int64_t n = t.rows;
    int64_t count = MAX(n - (element_is(a->element, CLASS_COMPLEX) ? 1 : 2), 0);
    Reflectors h = new_reflectors(a, t, count, 1);
    Matrix w = new_matrix(a, a->element, 1, n);
    for (Loop k = each_rolled(a, span_to(count)); next_pass(&k);) {
        set_component(a, band->d, k.at, real_part(a, entry(a, t, k.at, k.at)));
        set_component(a, band->e, k.at, make_reflector(a, h, k.at));
        reflect_both_sides(a, h, k.at, w);
    }
    for (int64_t k = count; k < n; k++) {
        Index i = index_constant(k);
        set_component(a, band->d, i, real_part(a, entry(a, t, i, i)));
        if (k + 1 < n)
            set_component(a, band->e, i, entry(a, t, i, index_offset(i, 1)));
    }
    return h;
}

/* ---- The iteration ---- */

/* A coupling is judged beside its two diagonal entries. It also goes if it is so small that a bulge
 * would underflow in passing it, and never bring the shift to the end of the run. */
static KValue is_negligible(Algebra *a, const Band *band, Index i)
{
    const Real *m = a->m;
    KValue e = component(a, band->e, i);
    KValue bound = scaled(m, magnitude(m, component(a, band->d, i)), pow(rounding_error(a), 2));
    KValue next = magnitude(m, component(a, band->d, index_offset(i, 1)));
    bound = plus_product(a, number(m, m->smallest * pow(normal_size(a), 2)), bound, next);
    return k_not(a->k, k_compare(a->k, K_GT, times(m, e, e), bound));
}

/* The first diagonal entry of the run, less the eigenvalue of its last two rows that is nearer to
 * the last entry. */
static KValue shifted_start(Algebra *a, const Band *band, CoupledRows run)
{
    const Real *m = a->m;
    KValue before_last = position_offset(a, run.last, -1);
    KValue last = component_at(a, band->d, run.last);
    KValue half = scaled(m, minus(m, component_at(a, band->d, before_last), last), 0.5);
    KValue squared = squared_size(a, component_at(a, band->e, before_last));
    KValue root = with_sign_of(m, square_root(m, plus_product(a, squared, half, half)), half);
    KValue start = minus(m, component_at(a, band->d, run.first), last);
    return plus(m, start, over(m, squared, plus(m, half, root)));
}

static void sweep(Algebra *a, const Band *band, CoupledRows run)
{
    const Real *m = a->m;
    KValue *g = new_variable(a, shifted_start(a, band, run));
    KValue *c = new_variable(a, number(m, 1));
    KValue *s = new_variable(a, number(m, 1));
    KValue *p = new_variable(a, number(m, 0)); /* what the next diagonal entry is to lose */
    for (Loop i = each_between(a, couplings(band), run.first, run.last); next_pass(&i);) {
        KValue e = component(a, band->e, i.at);
        KValue b = times(m, *c, e);
        KValue r = 0;
        Rotation rotation = make_rotation(a, *g, times(m, *s, e), &r);
        set_coupling_above(a, band, run, i.at, r);
        KValue d = minus(m, component(a, band->d, i.at), *p);
        r = times(m, minus(m, component(a, band->d, i.block.to), d), rotation.s);
        r = plus_product(a, r, plus(m, b, b), rotation.c);
        assign(a, c, rotation.c);
        assign(a, s, rotation.s);
        assign(a, p, times(m, rotation.s, r));
        assign(a, g, plus_product(a, negated(m, b), rotation.c, r));
        set_component(a, band->d, i.at, plus(m, d, *p));
        if (band->vector_count > 0)
            rotate_rows(a, band->vectors[0], i.at, rotation);
    }
    for (Loop i = only_at(a, couplings(band), position_offset(a, run.last, -1)); next_pass(&i);) {
        set_component(a, band->e, i.at, *g);
        set_component(a, band->d, i.block.to, minus(m, component(a, band->d, i.block.to), *p));
    }
}

/* The eigenvalue of greater magnitude comes first, and the other from the determinant. */
static void split_pair(Algebra *a, const Band *band, Index i)
{
    const Real *m = a->m;
    Index next = index_offset(i, 1);
    KValue x = component(a, band->d, i);
    KValue y = component(a, band->d, next);
    KValue e = component(a, band->e, i);
    KValue sum = plus(m, plus(m, x, number(m, 0)), y);
    KValue difference = plus(m, minus(m, x, y), number(m, 0));
    KValue twice = plus(m, e, e);
    KValue gap = square_root(m, plus_product(a, times(m, twice, twice), difference, difference));
    KValue greater = scaled(m, plus(m, sum, with_sign_of(m, gap, sum)), 0.5);
    KValue determinant = times(m, x, y);
    determinant = minus(m, determinant, times(m, e, e));
    set_component(a, band->d, i, greater);
    set_component(a, band->d, next, over(m, determinant, greater));
    if (band->vector_count == 0)
        return;

    /* One eigenvector is (-2 e, lead). Its larger part is made positive, the first in a tie. */
    KValue lead = plus(m, difference, with_sign_of(m, gap, difference));
    KValue unused = 0;
    Rotation unit = make_rotation(a, lead, negated(m, twice), &unused);
    KValue size = magnitude(m, twice);
    KValue is_tied = k_compare(a->k, K_LE, magnitude(m, lead), size);
    KValue sign = choose(m, is_tied, sign_bit(m, unit.s), number(m, 0));
    KValue first = toggled(m, unit.s, sign);
    KValue second = toggled(m, unit.c, sign);
    KValue is_greater = has_sign_bit(m, toggled(m, sum, difference));
    KValue c = choose(m, is_greater, first, negated(m, second));
    rotate_rows(a, band->vectors[0], i, (Rotation){c, choose(m, is_greater, second, first)});
}

/* LAPACK reduces an upper triangle from its last row up. */
void decompose_hermitian(Algebra *a)
{
    bool is_lower = op_number(a->op, EIGH_LOWER);
    Matrix operand = operand_matrix(a, 0);
    Matrix t = read_hermitian(a, is_lower ? operand : reversed(operand));
    int64_t n = t.rows;
    KValue unit = normalize(a, t);
    Band band = {.vector_count = (int)op_number(a->op, EIGH_VECTORS),
                 .turns = K_GE,
                 .order = K_LT,
                 .is_negligible = is_negligible,
                 .sweep = sweep,
                 .split_pair = split_pair};
    band.d = new_vector(a, part_element(a->element), n);
    band.e = new_vector(a, part_element(a->element), n);
    Reflectors h = tridiagonalize(a, t, &band);

    Matrix z = {0};
    if (band.vector_count > 0) {
        z = new_matrix(a, a->element, n, n);
        set_identity(a, z);
        band.vectors[0] = real_parts(z);
    }
    if (!is_lower)
        reverse_run(a, &band, whole_band(a, &band));
    write_values(a, &band, unit, diagonalize(a, &band));
    if (band.vector_count > 0) {
        Matrix vectors = result_matrix(a, 2);
        reflect_all(a, h, z);
        copy_out(a, transposed(is_lower ? vectors : upside_down(vectors)), z, ALL_ENTRIES);
    }
}
