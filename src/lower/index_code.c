/* Turns indices into kernel values and addresses. */
#include "lower/index.h"

#include <stdlib.h>

#include "base/numbers.h"

static bool is_vector(const Indexer *x, const Term *term)
{
    return term->variable == VARIABLE_LANE || k_type(x->k, term->variable).lanes > 1;
}

bool index_gathers(const Indexer *x, Index index)
{
    for (int i = 0; i < index.count; i++)
        if (index.terms[i].variable > 0 && is_vector(x, &index.terms[i]))
            return true;
    return false;
}

static KValue product(Indexer *x, const Term *term, KKind kind, int64_t times)
{
    int64_t factor = term->coefficient * times;
    if (term->variable != VARIABLE_LANE)
        return k_binary(x->k, K_MUL, k_resize(x->k, kind, term->variable, true),
                        k_bits(x->k, kind, factor));
    int64_t steps[MAX_LANES];
    for (int lane = 0; lane < x->lanes; lane++)
        steps[lane] = MIN(lane, x->active - 1) * factor;
    return k_vector(x->k, kind, x->lanes, steps);
}

/* The scalar terms, those of the outermost loops first, so that partial sums can be hoisted. */
static int sort_scalars(Indexer *x, Index index, const Term ***out)
{
    const Term **sorted = *out = NEW_ARRAY(x->arena, const Term *, index.count);
    int count = 0;
    for (int i = 0; i < index.count; i++) {
        const Term *term = &index.terms[i];
        if (is_vector(x, term))
            continue;
        int depth = k_depth(x->k, term->variable);
        int at = count++;
        for (; at > 0 && k_depth(x->k, sorted[at - 1]->variable) > depth; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = term;
    }
    return count;
}

/* 32-bit lanes are enough if no partial sum can leave them. */
static KKind vector_kind(Index index)
{
    int64_t reach = llabs(index.constant);
    for (int i = 0; i < index.count; i++) {
        const Term *term = &index.terms[i];
        reach += llabs(term->coefficient) * MAX(llabs(term->low), llabs(term->high));
    }
    return reach <= INT32_MAX ? K_I32 : K_I64;
}

/* The sum of the vector terms; 0 if there are none. */
static KValue sum_vectors(Indexer *x, Index index, KKind kind)
{
    KValue sum = 0;
    for (int i = 0; i < index.count; i++) {
        if (!is_vector(x, &index.terms[i]))
            continue;
        KValue term = product(x, &index.terms[i], kind, 1);
        sum = sum ? k_binary(x->k, K_ADD, sum, term) : term;
    }
    return sum;
}

KValue index_value(Indexer *x, Index index)
{
    index = index_without_row(index);
    const Term **scalars = NULL;
    int count = sort_scalars(x, index, &scalars);
    KValue sum = k_int(x->k, 0);
    for (int i = 0; i < count; i++)
        sum = k_binary(x->k, K_ADD, sum, product(x, scalars[i], K_I64, 1));
    sum = k_binary(x->k, K_ADD, sum, k_int(x->k, index.constant));
    if (count == index.count)
        return sum;
    KKind kind = vector_kind(index);
    KValue vectors = sum_vectors(x, index, kind);
    return k_binary(x->k, K_ADD, k_resize(x->k, kind, sum, true), vectors);
}

KAccess index_access(Indexer *x, Index index, KValue base, int64_t offset, int size)
{
    KAccess access = k_at(base, offset + index.constant * size);
    int64_t row_step = index_coefficient(index, VARIABLE_ROW);
    if (llabs(row_step) == 1) {
        access.before = (int)(row_step > 0 ? -index.terms[0].low : index.terms[0].high);
        access.after = (int)(row_step > 0 ? index.terms[0].high : -index.terms[0].low);
    }
    index = index_without_row(index);
    if (index.count == 0)
        return access;
    const Term **scalars = NULL;
    int count = sort_scalars(x, index, &scalars);
    int64_t lane_step = index_coefficient(index, VARIABLE_LANE);
    if (count < index.count) {
        access.lanes = x->lanes;
        access.active = x->active;
    }

    if (index_gathers(x, index)) {
        index.constant = 0;
        access.index = sum_vectors(x, index, vector_kind(index));
        access.scale = size;
    } else {
        access.stride = lane_step * size;
        if (count > 0) {
            const Term *innermost = scalars[--count];
            access.index = k_resize(x->k, K_I64, innermost->variable, true);
            access.scale = innermost->coefficient * size;
        }
    }
    for (int i = 0; i < count; i++)
        access.base = k_binary(x->k, K_ADD, access.base, product(x, scalars[i], K_I64, size));
    return access;
}
