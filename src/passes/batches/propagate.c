/* Follows a batch through a loop, from one carry to every value that is linked to it.
 *
 * The batch passes both ways through an op, so that a fill or a broadcast in the loop is batched if
 * its reader is. It stops at the values from outside, of which each reader takes the part that it
 * needs. The members are independent unless some op mixes them, or gets the batch in two places. */
#include "passes/batches/batch.h"

/* ---- Links ---- */

static void add_link(Survey *survey, const Value *from, BatchLink link)
{
    link.next = survey->links[from->id];
    survey->links[from->id] = arena_copy(survey->arena, &link, 1, sizeof link);
}

static void link_partners(Survey *survey, const Value *a, const Value *b)
{
    add_link(survey, a, (BatchLink){.partner = b});
    add_link(survey, b, (BatchLink){.partner = a});
}

static void link_loop(Survey *survey, const Op *loop)
{
    for (int i = 0; i < loop->result_count; i++) {
        const Value *carry = carry_argument(loop, i);
        link_partners(survey, carry, loop->operands[first_carry_operand(loop) + i]);
        link_partners(survey, carry, loop_body(loop)->yields[i]);
        link_partners(survey, carry, &loop->results[i]);
        if (loop->code == OP_WHILE)
            link_partners(survey, carry, &loop->regions[0]->arguments[i]);
    }
    if (loop->code == OP_WHILE)
        find_early_exit(survey, loop);
}

static void link_block(Survey *survey, const Block *block)
{
    for (int at = 0; at < block->ops.count; at++) {
        const Op *op = block->ops.at[at];
        for (int r = 0; r < op->region_count; r++)
            link_block(survey, op->regions[r]);
        if (op_is(op, OP_IS_LOOP))
            link_loop(survey, op);
        for (int r = 0; op->code == OP_CASE && r < op->region_count; r++)
            for (int i = 0; i < op->result_count; i++)
                link_partners(survey, &op->results[i], op->regions[r]->yields[i]);
        for (int i = 0; !op_is(op, OP_CONTROL) && i < op->operand_count; i++)
            add_link(survey, op->operands[i], (BatchLink){.user = op});
    }
}

Survey survey_function(Arena *arena, const Function *function)
{
    int count = function->value_count;
    Survey survey = {arena,
                     count_uses(arena, function),
                     NEW_ARRAY(arena, const BatchLink *, count),
                     NEW_ARRAY(arena, const Value *, count),
                     NEW_ARRAY(arena, bool, count),
                     NEW_ARRAY(arena, const Value *, count)};
    link_block(&survey, function->body);
    return survey;
}

/* ---- The rules. Each returns false on a conflict. ---- */

static bool mark(Batch *batch, const Value *value, int64_t inner)
{
    if (inner <= 0 || value->type.rank + 1 >= MAX_RANK || batch_dim(batch, value->type, inner) < 0)
        return false;
    if (!is_inside(batch, value) || batch->inner[value->id])
        return !is_inside(batch, value) || batch->inner[value->id] == inner;
    batch->inner[value->id] = inner;
    PUSH(batch->survey->arena, batch->batched, value);
    return true;
}

/* The first batched one of the op's tensors from `first` up to `end`, or NULL. */
static const Value *find_batched(const Batch *batch, const Op *op, int first, int end)
{
    for (int i = first; i < end; i++)
        if (inner_of(batch, op_tensor(op, i)))
            return op_tensor(op, i);
    return NULL;
}

/* Those tensors, but for scalars and empty ones, have the batch in `dim` as `model` has it. */
static bool mark_alike(Batch *batch, const Op *op, int first, int end, int dim, TensorType model,
                       int64_t inner)
{
    for (int i = first; i < end; i++) {
        const Value *x = op_tensor(op, i);
        if (x->type.rank > 0 && x->type.count > 0 &&
            !mark(batch, x, inner_like(batch, x->type, dim, model, inner)))
            return false;
    }
    return true;
}

/* Whether an op that keeps its dimensions in place mixes elements along this one. */
static bool mixes_along(const Op *op, int dim)
{
    return op->code == OP_SCAN      ? dim == op_number(op, SCAN_DIM)
           : op->code == OP_SORT    ? dim == op_number(op, ATTR_DIM)
           : op->code == OP_FOURIER ? dim == op_number(op, FOURIER_DIM)
           : op->code == OP_ORDER   ? dim == op_number(op, ORDER_DIM)
                                    : dim > 0 && op_is(op, OP_ALGEBRA);
}

/* For the ops whose tensors all have the batch in the same dimension. */
static bool relate_alike(Batch *batch, const Op *op, const Value *model)
{
    int64_t inner = inner_of(batch, model);
    int dim = batch_dim(batch, model->type, inner);
    if (mixes_along(op, dim) || (op->code == OP_IOTA && dim == op_number(op, ATTR_DIM) &&
                                 model->type.dims[dim] != batch->size))
        return false;
    return mark_alike(batch, op, 0, op->operand_count + op->result_count, dim, model->type, inner);
}

static bool relate_reduction(Batch *batch, const Op *op, const Value *model)
{
    Ints reduced = op->attrs[ATTR_DIMS];
    int64_t inner = inner_of(batch, model);
    int input_dim = batch_dim(batch, model->type, inner), result_dim = input_dim;
    const Value *flags = batch->survey->exit_flags[op->results->id];
    if (flags)
        return mark(batch, flags, inner);
    if (model->op != op && ints_contain(reduced, input_dim))
        return false;
    for (int i = 0; i < reduced.count; i++) {
        if (model->op == op)
            input_dim += reduced.at[i] <= input_dim;
        else
            result_dim -= reduced.at[i] < input_dim;
    }
    return mark_alike(batch, op, 0, op->operand_count, input_dim, model->type, inner) &&
           mark_alike(batch, op, op->operand_count, op->operand_count + op->result_count,
                      result_dim, model->type, inner);
}

/* The first operands are the accessed arrays, as are the results of a put. The other tensors have
 * the shape of the access. */
static bool relate_access(Batch *batch, const Op *op)
{
    bool puts = op->code == OP_PUT;
    int arrays = puts ? op->result_count : 1, end = op->operand_count + !puts;
    const Value *shaped = find_batched(batch, op, arrays, end);
    const Value *array = find_batched(batch, op, 0, arrays);
    array = array || !puts ? array : find_batched(batch, op, end, end + arrays);
    int64_t inner =
        shaped ? inner_of(batch, shaped) : inner_of_shape(batch, op, inner_of(batch, array));
    MemberAccess access;
    if (!inner || !find_member_access(batch, op, inner, true, &access) ||
        !mark_alike(batch, op, arrays, end, access.dim, accessed_shape(op), inner))
        return false;
    if (!puts && (access.inner == 0 || !is_inside(batch, op->operands[0])))
        return !array && access.inner >= 0;
    for (int i = 0; i < arrays; i++)
        if (!access.is_own || !mark(batch, op->operands[i], access.inner) ||
            (puts && !mark(batch, &op->results[i], access.inner)))
            return false;
    return true;
}

/* `model` is a batched operand or result. */
static bool relate(Batch *batch, const Op *op, const Value *model)
{
    if (op->code == OP_VIEW || op->code == OP_TAKE || op->code == OP_PUT)
        return relate_access(batch, op);
    if (op->code == OP_RESHAPE)
        return mark(batch, op->results, inner_of(batch, model)) &&
               mark(batch, op->operands[0], inner_of(batch, model));
    if (op_is(op, OP_CONTROL) || batch->related[op->results->id])
        return true;
    batch->related[op->results->id] = true;
    return op_is(op, OP_REDUCES) ? relate_reduction(batch, op, model)
                                 : relate_alike(batch, op, model);
}

static bool pass_on(Batch *batch, const Value *value)
{
    if (value->op && !relate(batch, value->op, value))
        return false;
    for (const BatchLink *link = batch->survey->links[value->id]; link; link = link->next)
        if (link->user ? !relate(batch, link->user, value)
                       : !mark(batch, link->partner, inner_of(batch, value)))
            return false;
    return true;
}

static void forget(Batch *batch)
{
    for (int i = 0; i < batch->batched.count; i++) {
        const Value *value = batch->batched.at[i];
        batch->inner[value->id] = 0;
        if (value->op)
            batch->related[value->op->results->id] = false;
        for (const BatchLink *link = batch->survey->links[value->id]; link; link = link->next)
            if (link->user)
                batch->related[link->user->results->id] = false;
    }
    batch->batched.count = 0;
}

bool find_batch(Batch *batch, const Op *loop, int carry, int dim)
{
    const Value *seed = carry_argument(loop, carry);
    forget(batch);
    batch->loop = loop;
    batch->size = seed->type.dims[dim];
    if (!mark(batch, seed, dims_product(seed->type, dim + 1, seed->type.rank)))
        return false;
    for (int i = 0; i < batch->batched.count; i++)
        if (!pass_on(batch, batch->batched.at[i]))
            return false;
    return true;
}
