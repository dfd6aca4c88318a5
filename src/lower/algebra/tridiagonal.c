/* Tridiagonal systems, by elimination with partial pivoting.
 *
 * Each step waits for a division by the last one's result, and the right-hand sides get their turn
 * meanwhile. So each panel of them repeats the factorization, at no cost in time. */
#include "lower/algebra/routines.h"

enum { BELOW, DIAGONAL, ABOVE, SIDES };     /* the operands */
enum { LEAD, FIRST, SECOND, COEFFICIENTS }; /* of three unknowns in a row */
enum { MAX_PANEL_STRIPS = 3, MAX_TERMS = COEFFICIENTS + MAX_PANEL_STRIPS };

/* An equation is a list of terms: the coefficients, and then the strips of its right-hand sides. */
typedef struct {
    Matrix sides;
    int strip_count;
    /* The equations after elimination, each divided by its leading coefficient. */
    Matrix coefficients[COEFFICIENTS], divided_sides;
    KValue *info;
} System;

static Index strip_number(Algebra *a, int strip)
{
    return strip_at(a, a->width, index_constant((int64_t)strip * a->width));
}

static void read_sides(Algebra *a, const System *s, Index row, KValue **terms)
{
    for (int i = 0; i < s->strip_count; i++) {
        KValue strip = read_strip(a, s->sides, row, (int64_t)i * a->width);
        terms[COEFFICIENTS + i] = new_variable(a, k_splat(a->k, strip, a->members * a->width));
    }
}

/* The last row has nothing above the diagonal, whatever the operand holds there. */
static KValue above_diagonal(Algebra *a, Index row)
{
    Matrix above = operand_matrix(a, ABOVE);
    KValue last = k_int(a->k, above.rows - 1);
    KValue is_inside = k_compare(a->k, K_LT, index_value(a->x, row), last);
    KValue value = component(a, above, row);
    return choose(a->m, is_inside, value, number_of(a, a->element, 0));
}

static void keep_equation(Algebra *a, const System *s, Index row, KValue *const *terms)
{
    KValue lead = *terms[LEAD];
    note_failure(a, s->info, test(a->m, rough_size(a, lead), K_EQ, 0), row);
    for (int i = FIRST; i < COEFFICIENTS; i++)
        set_component(a, s->coefficients[i], row, quotient(a, *terms[i], lead));
    for (int i = 0; i < s->strip_count; i++) {
        KValue side = quotient(a, *terms[COEFFICIENTS + i], lead);
        set_entry(a, s->divided_sides, row, strip_number(a, i), side);
    }
}

static void eliminate(Algebra *a, const System *s)
{
    int64_t last = s->sides.rows - 1;
    int count = COEFFICIENTS + s->strip_count;
    KValue *upper[MAX_TERMS];
    upper[LEAD] = new_variable(a, component(a, operand_matrix(a, DIAGONAL), index_constant(0)));
    upper[FIRST] = new_variable(a, above_diagonal(a, index_constant(0)));
    upper[SECOND] = new_variable(a, number_of(a, a->element, 0));
    read_sides(a, s, index_constant(0), upper);
    for (Loop i = each(a, span_to(last)); next_pass(&i);) {
        Index next = index_offset(i.at, 1);
        KValue *lower[MAX_TERMS];
        lower[LEAD] = new_variable(a, component(a, operand_matrix(a, BELOW), next));
        lower[FIRST] = new_variable(a, component(a, operand_matrix(a, DIAGONAL), next));
        lower[SECOND] = new_variable(a, above_diagonal(a, next));
        read_sides(a, s, next, lower);

        KValue size = rough_size(a, *upper[LEAD]);
        begin_where(a, k_compare(a->k, K_LT, size, rough_size(a, *lower[LEAD])));
        for (int t = 0; t < count; t++) {
            KValue term = *upper[t];
            assign(a, upper[t], *lower[t]);
            assign(a, lower[t], term);
        }
        end_where(a);

        KValue factor = quotient(a, *lower[LEAD], *upper[LEAD]);
        for (int t = FIRST; t < count; t++)
            assign(a, lower[t], less_product(a, *lower[t], factor, *upper[t]));
        keep_equation(a, s, i.at, upper);
        for (int t = FIRST; t < count; t++)
            assign(a, upper[t < COEFFICIENTS ? t - 1 : t], *lower[t]);
        assign(a, upper[SECOND], number_of(a, a->element, 0));
    }
    keep_equation(a, s, index_constant(last), upper);
}

static void substitute_back(Algebra *a, const System *s, Matrix x)
{
    KValue zeros = k_splat(a->k, number_of(a, a->element, 0), a->width);
    KValue *known[MAX_PANEL_STRIPS][COEFFICIENTS];
    for (int i = 0; i < s->strip_count; i++)
        for (int t = FIRST; t < COEFFICIENTS; t++)
            known[i][t] = new_variable(a, zeros);
    for (Loop row = each_downward(a, span_to(x.rows)); next_pass(&row);) {
        for (int i = 0; i < s->strip_count; i++) {
            KValue y = entry(a, s->divided_sides, row.at, strip_number(a, i));
            for (int t = SECOND; t >= FIRST; t--)
                y = less_product(a, y, component(a, s->coefficients[t], row.at), *known[i][t]);
            write_strip(a, x, row.at, (int64_t)i * a->width, y);
            assign(a, known[i][SECOND], *known[i][FIRST]);
            assign(a, known[i][FIRST], y);
        }
    }
}

void solve_tridiagonal(Algebra *a)
{
    Matrix sides = operand_matrix(a, SIDES);
    int64_t n = sides.rows;
    int64_t count = panel_columns(a, sides.columns, MAX_PANEL_STRIPS);
    for (Loop panel = shared(overlapping(a, sides.columns, count), 60.0 * (double)n);
         next_pass(&panel);) {
        System s = {some_columns(a, sides, panel.at, count),
                    .strip_count = (int)ceil_div(count, a->width)};
        for (int t = FIRST; t < COEFFICIENTS; t++)
            s.coefficients[t] = new_vector(a, a->element, n);
        s.divided_sides = new_matrix(a, a->element, n, count);
        s.info = new_info(a);
        eliminate(a, &s);
        substitute_back(a, &s, some_columns(a, result_matrix(a, 0), panel.at, count));
        write_integer(a, 1, index_constant(0), *s.info);
    }
}
