/* Moves an array from one spread to another, in steps, of which it always takes the cheapest that
 * helps. Each step changes only the minor end of a dimension's cuts. */
#include "passes/partition/partitioner.h"
#include "tensor/arrays.h"
#include "tensor/constants.h"

typedef struct {
    Partitioner *p;
    Builder *builder;
    Value *x;
    Spread now, goal;
} Move;

/* The digits that a dimension is yet to gain. None while it has some to lose. */
static Digits lacking(const Move *move, int dim)
{
    Digits now = move->now.dims[dim], goal = move->goal.dims[dim];
    return digits_between(goal, now.count, common_prefix(now, goal) == now.count ? goal.count : 0);
}

static Digits surplus(const Move *move, int dim)
{
    Digits now = move->now.dims[dim];
    return digits_between(now, common_prefix(now, move->goal.dims[dim]), now.count);
}

static Digits leading_in(Digits digits, DigitSet set)
{
    int end = 0;
    while (end < digits.count && has_digit(set, digits.at[end]))
        end++;
    return digits_between(digits, 0, end);
}

static Digits trailing_in(Digits digits, DigitSet set)
{
    int first = digits.count;
    while (first > 0 && has_digit(set, digits.at[first - 1]))
        first--;
    return digits_between(digits, first, digits.count);
}

/* Splats and iotas are made again, so that later passes still know them for what they are. */
static Value *own_block(Move *move, int dim, Digits digits)
{
    Builder *builder = move->builder;
    Value *x = move->x;
    int64_t size = x->type.dims[dim] / parts_of(move->p->numbering, digits);
    TensorType type = with_dim(builder->arena, x->type, dim, size);
    if (x->op && is_splat(x->op))
        return array_splat(builder, x->op->operands[0], type);
    if (x->op && x->op->code == OP_IOTA && op_number(x->op, ATTR_DIM) != dim)
        return array_iota(builder, type, op_number(x->op, ATTR_DIM));
    Value *part = own_part(move->p, digits);
    if (!defined_by(x, OP_IOTA))
        return array_block(builder, x, dim, size, part);
    ElementType index = x->type.dims[dim] <= INT32_MAX ? ELEMENT_I32 : ELEMENT_I64;
    Value *step = build_integer(builder, index, size);
    Value *offset = build_binary(builder, OP_MULTIPLY, build_convert(builder, part, index), step);
    Value *places = array_iota(builder, with_element(type, index), dim);
    return build_convert(builder, build_binary(builder, OP_ADD, places, offset), type.element);
}

static bool keep_own_block(Move *move, int dim)
{
    Digits digits = usable_prefix(move->p->numbering, lacking(move, dim), spread_digits(move->now),
                                  move->x->type.dims[dim]);
    if (digits.count == 0)
        return false;
    move->x = own_block(move, dim, digits);
    append_digits(&move->now.dims[dim], digits);
    return true;
}

static bool reduce_scatter(Move *move, int dim)
{
    Digits digits = leading_in(lacking(move, dim), move->now.unreduced);
    if (digits.count == 0)
        return false;
    move->x = build_reduce_scatter(move->builder, move->x, groups_along(move->p, digits),
                                   COMBINE_ADD, dim);
    move->now.unreduced &= ~digit_set(digits);
    append_digits(&move->now.dims[dim], digits);
    return true;
}

static bool all_reduce(Move *move)
{
    DigitSet due = move->now.unreduced & ~move->goal.unreduced;
    if (!due)
        return false;
    Groups groups = groups_along(move->p, digit_list(due));
    move->x = build_all_reduce(move->builder, move->x, groups, COMBINE_ADD);
    move->now.unreduced &= ~due;
    return true;
}

static const int64_t *holders(const Move *move, Spread spread)
{
    const Partitioner *p = move->p;
    Digits digits = digit_list(p->scope.manual | move->now.unreduced);
    append_digits(&digits, spread_cuts(spread));
    return devices_by_digits(p->numbering, digits, p->scope.order);
}

/* If the shards are the right ones already, they need only change hands. */
static bool permute(Move *move)
{
    const Numbering *numbering = move->p->numbering;
    bool differs = false;
    for (int d = 0; d < move->now.rank; d++) {
        if (parts_of(numbering, move->now.dims[d]) != parts_of(numbering, move->goal.dims[d]))
            return false;
        differs |= surplus(move, d).count > 0;
    }
    if (!differs)
        return false;
    move->x = send_between(move->p, move->x, holders(move, move->now), holders(move, move->goal));
    for (int d = 0; d < move->now.rank; d++)
        move->now.dims[d] = move->goal.dims[d];
    return true;
}

static bool all_to_all(Move *move, int from)
{
    Digits extra = surplus(move, from);
    for (int first = 0; first < extra.count; first++) {
        Digits digits = digits_between(extra, first, extra.count);
        for (int to = 0; to < move->now.rank; to++) {
            if (common_prefix(digits, lacking(move, to)) < digits.count)
                continue;
            move->x =
                build_all_to_all(move->builder, move->x, groups_along(move->p, digits), to, from);
            move->now.dims[from].count -= digits.count;
            append_digits(&move->now.dims[to], digits);
            return true;
        }
    }
    return false;
}

/* The scalar that leaves any sum as it is. */
static Value *empty_sum(Builder *builder, ElementType element)
{
    Value *zero = array_number(builder, element, 0);
    bool is_signed = element_is(element, CLASS_FLOAT) || element_is(element, CLASS_COMPLEX);
    return is_signed ? build_unary(builder, OP_NEGATE, zero) : zero;
}

/* A block among zeros is an addend of the whole. */
static bool embed(Move *move, int dim)
{
    Builder *builder = move->builder;
    Digits digits = trailing_in(surplus(move, dim), move->goal.unreduced);
    if (digits.count == 0)
        return false;
    TensorType type = move->x->type;
    type =
        with_dim(builder->arena, type, dim, type.dims[dim] * parts_of(move->p->numbering, digits));
    Value *zeros = array_splat(builder, empty_sum(builder, type.element), type);
    move->x = array_with_block(builder, zeros, dim, move->x, own_part(move->p, digits));
    move->now.dims[dim].count -= digits.count;
    move->now.unreduced |= digit_set(digits);
    return true;
}

static bool all_gather(Move *move, int dim, Digits digits)
{
    if (digits.count == 0)
        return false;
    move->x = build_all_gather(move->builder, move->x, groups_along(move->p, digits), dim);
    move->now.dims[dim].count -= digits.count;
    return true;
}

static bool gather_unwanted(Move *move, int dim)
{
    return all_gather(move, dim, trailing_in(surplus(move, dim), ~spread_digits(move->goal)));
}

/* The digits are all wanted, but are in each other's way. */
static bool gather_one(Move *move, int dim)
{
    Digits extra = surplus(move, dim);
    return extra.count > 0 &&
           all_gather(move, dim, digits_between(extra, extra.count - 1, extra.count));
}

static bool is_zero(const Value *x)
{
    return is_constant_zero(x->op && is_splat(x->op) ? x->op->operands[0] : x);
}

/* Of the devices with the same shard, the first keeps it and the others have zeros. */
static void make_addends(Move *move)
{
    Builder *builder = move->builder;
    DigitSet digits = move->goal.unreduced & ~move->now.unreduced;
    if (!digits || is_zero(move->x))
        return;
    Value *zero = build_integer(builder, ELEMENT_I64, 0);
    Value *is_first =
        build_compare(builder, DIRECTION_EQ, own_part(move->p, digit_list(digits)), zero);
    move->x = build_select(builder, is_first, move->x, empty_sum(builder, move->x->type.element));
}

static bool in_some_dim(Move *move, bool (*step)(Move *move, int dim))
{
    for (int d = 0; d < move->now.rank; d++)
        if (step(move, d))
            return true;
    return false;
}

static bool take_step(Move *move)
{
    return in_some_dim(move, keep_own_block) || in_some_dim(move, reduce_scatter) ||
           all_reduce(move) || permute(move) || in_some_dim(move, all_to_all) ||
           in_some_dim(move, embed) || in_some_dim(move, gather_unwanted) ||
           in_some_dim(move, gather_one);
}

static Value *empty_shard(Partitioner *p, TensorType type, Spread from, Spread to)
{
    int64_t dims[MAX_RANK];
    for (int d = 0; d < type.rank; d++)
        dims[d] = type.dims[d] * parts_of(p->numbering, from.dims[d]) /
                  parts_of(p->numbering, to.dims[d]);
    return array_empty(&p->builder, tensor_type(p->builder.arena, type.element, type.rank, dims));
}

Value *reshard(Partitioner *p, Value *x, Spread from, Spread to)
{
    if (same_spread(from, to))
        return x;
    if (x->type.count == 0)
        return empty_shard(p, x->type, from, to);
    Move move = {p, &p->builder, x, copy_spread(p->builder.arena, from), to};
    while (take_step(&move))
        continue;
    make_addends(&move);
    return move.x;
}
