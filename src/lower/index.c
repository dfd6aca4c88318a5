/* Arithmetic on indices, and the reasoning by ranges that keeps them affine. */
#include "lower/index.h"

#include <stdlib.h>

#include "base/numbers.h"

/* A loop is cut where a quotient changes only if that makes few pieces. */
enum { MAX_CROSSINGS = 3 };

static Index single_term(Indexer *x, Term term)
{
    if (term.low == term.high)
        return index_constant(term.low);
    return (Index){0, 1, arena_copy(x->arena, &term, 1, sizeof term)};
}

Index index_variable(Indexer *x, KValue value, int64_t low, int64_t high)
{
    KRange range = k_range(x->k, value);
    if (range.low == range.high || (range.low <= high && low <= range.high)) {
        low = MIN(MAX(low, range.low), high);
        high = MAX(MIN(high, range.high), low);
    }
    int64_t offset = 0;
    KValue rest = low == high ? value : k_split_offset(x->k, value, &offset);
    if (offset < -INT32_MAX || offset > INT32_MAX)
        return single_term(x, (Term){value, 1, low, high, 0});
    return index_offset(single_term(x, (Term){rest, 1, low - offset, high - offset, 0}), offset);
}

Index index_lane(Indexer *x)
{
    return single_term(x, (Term){VARIABLE_LANE, 1, 0, x->active - 1, 0});
}

Index index_row(Indexer *x, int64_t before, int64_t after)
{
    return single_term(x, (Term){VARIABLE_ROW, 1, -before, after, 0});
}

Index index_axis(Indexer *x, int axis, int64_t extent)
{
    return single_term(x, (Term){VARIABLE_FIRST_AXIS - axis, 1, 0, extent - 1, (AxisSet)1 << axis});
}

Index index_unknown(Indexer *x, AxisSet axes, int64_t low, int64_t high)
{
    return single_term(x, (Term){VARIABLE_FIRST_UNKNOWN - x->unknowns++, 1, low, high, axes});
}

Index index_add(Indexer *x, Index a, Index b, int64_t times)
{
    a.constant += b.constant * times;
    if (b.count == 0 || times == 0)
        return a;
    if (a.count == 0 && times == 1)
        return (Index){a.constant, b.count, b.terms};

    Term *terms = NEW_ARRAY(x->arena, Term, a.count + b.count);
    int count = 0;
    for (int i = 0, j = 0; i < a.count || j < b.count;) {
        if (j == b.count || (i < a.count && a.terms[i].variable < b.terms[j].variable)) {
            terms[count++] = a.terms[i++];
            continue;
        }
        Term term = b.terms[j++];
        term.coefficient *= times;
        if (i < a.count && a.terms[i].variable == term.variable)
            term.coefficient += a.terms[i++].coefficient;
        if (term.coefficient != 0)
            terms[count++] = term;
    }
    return (Index){a.constant, count, terms};
}

bool index_equal(Index a, Index b)
{
    if (a.constant != b.constant || a.count != b.count)
        return false;
    for (int i = 0; a.terms != b.terms && i < a.count; i++) {
        const Term *s = &a.terms[i];
        const Term *t = &b.terms[i];
        if (s->variable != t->variable || s->coefficient != t->coefficient || s->high != t->high)
            return false;
    }
    return true;
}

KRange index_range(Index index)
{
    KRange range = {index.constant, index.constant};
    for (int i = 0; i < index.count; i++) {
        const Term *term = &index.terms[i];
        range.low += term->coefficient * (term->coefficient > 0 ? term->low : term->high);
        range.high += term->coefficient * (term->coefficient > 0 ? term->high : term->low);
    }
    return range;
}

AxisSet index_axes(Index index)
{
    AxisSet axes = 0;
    for (int i = 0; i < index.count; i++)
        axes |= index.terms[i].axes;
    return axes;
}

/* ---- Asking the loops to split ---- */

static int64_t span_of(const Term *term)
{
    return llabs(term->coefficient) * (term->high - term->low);
}

static const Term *widest_term(Index index)
{
    const Term *widest = &index.terms[0];
    for (int i = 1; i < index.count; i++)
        if (span_of(&index.terms[i]) > span_of(widest))
            widest = &index.terms[i];
    return widest;
}

/* The term that moves the index most, if it is an axis that may still be split. */
static const Term *term_to_split(const Indexer *x, Index index)
{
    if (!x->probing || x->split.kind != SPLIT_NONE)
        return NULL;
    const Term *widest = widest_term(index);
    bool is_axis =
        widest->variable <= VARIABLE_FIRST_AXIS && widest->variable > VARIABLE_FIRST_UNKNOWN;
    return is_axis && widest->axes & x->splittable ? widest : NULL;
}

static void ask(Indexer *x, int kind, const Term *term, int64_t at)
{
    if (kind != SPLIT_RANGE || x->splits_ranges)
        x->split = (Split){kind, VARIABLE_FIRST_AXIS - term->variable, at};
}

/* Cuts off the steps of an axis in which `index >= bound` is settled. Where the other terms decide,
 * single steps are cut off, and then those terms have their turn. */
static void ask_to_settle(Indexer *x, Index index, int64_t bound)
{
    const Term *term = term_to_split(x, index);
    if (!term)
        return;
    KRange range = index_range(index);
    int64_t step = llabs(term->coefficient);
    int64_t others = range.high - range.low - span_of(term);
    /* Along the axis, the index goes `distance` before it can first change sides. */
    int64_t distance = term->coefficient > 0 ? bound - range.low : range.high - bound + 1;
    int64_t settled_before = ceil_div(distance - others, step);
    int64_t settled_from = ceil_div(distance, step);
    if (settled_from - settled_before <= MAX_CROSSINGS)
        ask(x, SPLIT_RANGE, term, MIN(MAX(settled_before, 1), term->high));
}

/* `rest` starts below `divisor` and reaches past it. */
static void ask_to_divide(Indexer *x, Index rest, int64_t divisor)
{
    const Term *term = term_to_split(x, rest);
    if (!term)
        return;
    int64_t factor = divisor / gcd(divisor, llabs(term->coefficient));
    int64_t extent = term->high + 1;
    if (extent > factor && extent % factor == 0)
        ask(x, SPLIT_FACTOR, term, factor);
    else if (extent >= 2 * factor)
        ask(x, SPLIT_RANGE, term, extent - extent % factor);
    else if (index_range(rest).high / divisor <= MAX_CROSSINGS)
        ask_to_settle(x, rest, divisor);
}

/* ---- Division and tests ---- */

static KValue constant_like(Indexer *x, KValue value, int64_t number)
{
    return k_bits(x->k, k_type(x->k, value).kind, number);
}

static Index divide_at_run_time(Indexer *x, Index rest, int64_t divisor, Index *remainder)
{
    int64_t highest = index_range(rest).high / divisor;
    if (x->probing) {
        ask_to_divide(x, rest, divisor);
        *remainder = index_unknown(x, index_axes(rest), 0, divisor - 1);
        return index_unknown(x, index_axes(rest), 0, highest);
    }
    KValue value = index_value(x, rest);
    KValue by = constant_like(x, value, divisor);
    KValue quotient = k_binary(x->k, K_UDIV, value, by);
    KValue left = k_binary(x->k, K_SUB, value, k_binary(x->k, K_MUL, quotient, by));
    *remainder = index_variable(x, left, 0, divisor - 1);
    return index_variable(x, quotient, 0, highest);
}

/* Parts the terms into multiples of `divisor`, divided by it, and the rest. */
static Index take_multiples(Indexer *x, Index *index, int64_t divisor)
{
    Term *multiples = NEW_ARRAY(x->arena, Term, 2 * (size_t)index->count);
    Term *others = multiples + index->count;
    Index quotient = {.terms = multiples};
    Index rest = {index->constant, .terms = others};
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        int64_t coefficient = term.coefficient;
        term.coefficient = coefficient / divisor;
        if (term.coefficient != 0)
            multiples[quotient.count++] = term;
        term.coefficient = coefficient % divisor;
        if (term.coefficient != 0)
            others[rest.count++] = term;
    }
    *index = rest;
    return quotient;
}

/* The term of a variable from outside the loops, if all the rest stays within one of its steps, and
 * `divisor` is a whole number of those. */
static const Term *coarsest_term(Index index, int64_t divisor)
{
    const Term *widest = widest_term(index);
    KRange range = index_range(index);
    int64_t step = widest->coefficient;
    bool is_outside =
        widest->variable >= 0 || (widest->variable <= VARIABLE_FIRST_UNKNOWN && !widest->axes);
    return is_outside && index.count > 1 && step > 1 && divisor % step == 0 &&
                   range.low % step + range.high - range.low - span_of(widest) < step
               ? widest
               : NULL;
}

/* Divides that variable alone, so that the remainder is still affine in the others. */
static Index divide_coarsest(Indexer *x, Index index, const Term *term, int64_t divisor,
                             Index *remainder)
{
    int64_t step = term->coefficient;
    Term alone = *term;
    alone.coefficient = 1;
    Index steps = index_offset(single_term(x, alone), index_range(index).low / step - term->low),
          within;
    Index quotient = divide_at_run_time(x, steps, divisor / step, &within);
    *remainder = index_add(x, index_add(x, index, steps, -step), within, step);
    return quotient;
}

Index index_divide(Indexer *x, Index index, int64_t divisor, Index *remainder)
{
    Index quotient = index.count ? take_multiples(x, &index, divisor) : index_constant(0);
    KRange range = index_range(index);
    quotient.constant = floor_div(range.low, divisor);
    index.constant -= quotient.constant * divisor;
    if (floor_div(range.high, divisor) == quotient.constant) {
        *remainder = index;
        return quotient;
    }
    const Term *coarsest = coarsest_term(index, divisor);
    Index rest = coarsest ? divide_coarsest(x, index, coarsest, divisor, remainder)
                          : divide_at_run_time(x, index, divisor, remainder);
    return index_add(x, quotient, rest, 1);
}

Index index_clamp(Indexer *x, Index index, int64_t low, int64_t high)
{
    KRange range = index_range(index);
    if (low <= range.low && range.high <= high)
        return index;
    int64_t least = MIN(MAX(range.low, low), high);
    int64_t most = MIN(MAX(range.high, low), high);
    if (x->probing || least == most)
        return index_unknown(x, index_axes(index), least, most);
    KValue value = index_value(x, index);
    value = k_binary(x->k, K_MAX, value, constant_like(x, value, least));
    value = k_binary(x->k, K_MIN, value, constant_like(x, value, most));
    return index_variable(x, value, least, most);
}

Condition index_at_least(Indexer *x, Index index, int64_t bound)
{
    KRange range = index_range(index);
    if (range.low >= bound || range.high < bound)
        return (Condition){.when = range.low >= bound ? ALWAYS : NEVER};
    if (x->probing) {
        ask_to_settle(x, index, bound);
        return (Condition){SOMETIMES, .axes = index_axes(index)};
    }
    KValue value = index_value(x, index);
    return (Condition){SOMETIMES,
                       .mask = k_compare(x->k, K_GE, value, constant_like(x, value, bound))};
}

Condition condition_not(Indexer *x, Condition condition)
{
    if (condition.when != SOMETIMES)
        return (Condition){.when = condition.when == NEVER ? ALWAYS : NEVER};
    if (!x->probing)
        condition.mask = k_not(x->k, condition.mask);
    return condition;
}

Condition condition_and(Indexer *x, Condition a, Condition b)
{
    if (a.when == NEVER || b.when == ALWAYS)
        return a;
    if (b.when == NEVER || a.when == ALWAYS)
        return b;
    KValue mask = x->probing ? 0 : k_binary(x->k, K_AND, a.mask, b.mask);
    return (Condition){SOMETIMES, mask, a.axes | b.axes};
}

/* Dimensions that continue one another are taken as one, and need no division between them. */
Index index_strided(Indexer *x, Index flat, int rank, const int64_t *dims, const int64_t *strides)
{
    Index sum = index_constant(0);
    int64_t run = 1;
    int64_t run_stride = 0;
    for (int d = rank - 1; d >= 0; d--) {
        if (dims[d] == 1)
            continue;
        if (run > 1 && strides[d] != run_stride * run) {
            Index within;
            flat = index_divide(x, flat, run, &within);
            sum = index_add(x, sum, within, run_stride);
            run = 1;
        }
        if (run == 1)
            run_stride = strides[d];
        run *= dims[d];
    }
    return index_add(x, sum, flat, run_stride);
}
