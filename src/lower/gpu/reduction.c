/* Reductions with a work-group for each result. Its items take every so many inputs, and then
 * combine their totals in a tree. */
#include "lower/loops/reduction.h"
#include "base/numbers.h"
#include "lower/gpu/gpu.h"

enum {
    LARGEST_ELEMENT = 16,
};

static int group_size_for(const Lowering *l, int64_t input_count)
{
    int size = l->tuning->groups.min_size;
    while (size < l->tuning->groups.max_size &&
           (int64_t)size * l->tuning->groups.inputs_per_item < input_count)
        size *= 2;
    return size;
}

typedef struct {
    Lowering *l;
    const ReductionLoop *r;
    int size;
} Tree;

static Place column_of(Tree tree, int result)
{
    int bytes = tree.size * LARGEST_ELEMENT;
    return (Place){k_local(tree.l->k, tree.r->op->result_count * bytes), (int64_t)result * bytes,
                   0};
}

static void put_totals(Tree tree, Index at, const KValue *totals)
{
    for (int i = 0; i < tree.r->op->result_count; i++)
        store_at(tree.l, column_of(tree, i), tree.r->types[i], at, totals[i]);
}

static void get_totals(Tree tree, Index at, KValue *totals)
{
    for (int i = 0; i < tree.r->op->result_count; i++)
        totals[i] = load_at(tree.l, column_of(tree, i), tree.r->types[i], at);
}

static void join_totals(Tree tree, Index at, KValue *totals)
{
    Combiner combiner = tree.r->combiner == COMBINE_DOT ? COMBINE_ADD : tree.r->combiner;
    KValue others[2];
    get_totals(tree, at, others);
    combine(tree.l, combiner, tree.r->types, totals, others);
}

/* Leaves the combination of all items' totals in the first place. */
static void climb(Tree tree, const KValue *own)
{
    KBuilder *k = tree.l->k;
    KValue item = k_item(k);
    put_totals(tree, index_variable(tree.l->x, item, 0, tree.size - 1), own);
    k_barrier(k);
    for (int half = tree.size / 2; half > 0; half /= 2) {
        k_begin_if(k, k_compare(k, K_LT, item, k_int(k, half)), false);
        Index at = index_variable(tree.l->x, item, 0, half - 1);
        KValue totals[2];
        get_totals(tree, at, totals);
        join_totals(tree, index_offset(at, half), totals);
        put_totals(tree, at, totals);
        k_end_if(k, NULL);
        k_barrier(k);
    }
}

static void share_among_items(Lowering *l, ReductionLoop *r, const Space *space)
{
    KBuilder *k = l->k;
    int64_t count = space_count(space);
    Tree tree = {l, r, group_size_for(l, count)};
    KValue own[2] = {0};
    for (int i = 0; i < r->op->result_count; i++)
        own[i] = neutral_element(l, r->combiner, r->types[i], r->totals[i]);

    ReductionLoop part = *r;
    part.totals = own;
    KValue at = k_begin_for(k, k_item(k), k_int(k, count), tree.size, r->op->result_count, own);
    accumulate(l, &part, space_position(l, space, at));
    k_end_for(k, own);
    climb(tree, own);
    join_totals(tree, index_constant(0), r->totals);
}

/* Where the last dimension is kept, an item for each result reads neighbours at once, if there are
 * enough of them. */
static bool suits_groups(const Lowering *l, const Step *step)
{
    const Op *op = step->op;
    if (op->code != OP_REDUCE_UNORDERED)
        return false;
    for (int i = 0; i < step->results.count; i++)
        if (step->results.at[i]->op != op)
            return false;
    TensorType input = op->operands[0]->type;
    int64_t results = op->results[0].type.count;
    bool reduces_last = ints_contain(op->attrs[ATTR_DIMS], input.rank - 1);
    return input.count / results >= 2 * l->tuning->groups.min_size &&
           (reduces_last || results < l->tuning->groups.enough_results) &&
           input.count >= l->tuning->parallel.min_cost / l->tuning->groups.step_cost;
}

bool reduce_in_groups(Lowering *l, const Step *step)
{
    KBuilder *k = l->k;
    if (k_in_kernel(k) || !suits_groups(l, step))
        return false;
    const Op *op = step->op;
    Place places[2];
    for (int i = 0; i < step->results.count; i++)
        places[i] = begin_result(l, step->results.at[i]);

    int64_t count = op->results[0].type.count;
    KValue group = k_begin_groups(k, count, group_size_for(l, op->operands[0]->type.count / count));
    Index index = index_variable(l->x, group, 0, count - 1);
    KValue totals[2];
    reduce_with(l, op, index, share_among_items, NULL, totals);
    k_begin_if(k, k_compare(k, K_EQ, k_item(k), k_int(k, 0)), false);
    for (int i = 0; i < step->results.count; i++) {
        const Value *result = step->results.at[i];
        store_at(l, places[i], result->type.element, index, totals[result->index]);
    }
    k_end_if(k, NULL);
    k_end_kernel(k);

    for (int i = 0; i < step->results.count; i++)
        end_result(l, step->results.at[i], places[i]);
    return true;
}
