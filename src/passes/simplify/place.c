/* Places a new op: finds an equal one that is in scope, or else the outermost block for it. */
#include <string.h>

#include "base/numbers.h"
#include "passes/simplify/simplifier.h"

enum {
    COMPARED_BYTES = 256, /* a larger constant equals only one with the same data */
};

static bool commutes(const OpSpec *spec)
{
    return spec->operand_count == 2 && opcode_is(spec->code, OP_COMMUTES);
}

static uint64_t hash_constant(uint64_t hash, const OpSpec *spec)
{
    int64_t size = type_bytes(spec->type);
    return size > COMPARED_BYTES ? hash_mix(hash, (uintptr_t)spec->data)
                                 : hash_bytes(hash, spec->data, size);
}

static uint64_t hash_spec(const OpSpec *spec)
{
    uint64_t hash = hash_mix(spec->code, (uint64_t)spec->type.element << 8);
    for (int d = 0; d < spec->type.rank; d++)
        hash = hash_mix(hash, spec->type.dims[d]);
    int exchanged = commutes(spec) && spec->operands[0]->id > spec->operands[1]->id;
    for (int i = 0; i < spec->operand_count; i++)
        hash = hash_mix(hash, spec->operands[i ^ exchanged]->id);
    for (int i = 0; i < spec->attr_count; i++)
        for (int j = 0; j < spec->attrs[i].count; j++)
            hash = hash_mix(hash, spec->attrs[i].at[j]);
    return spec->code == OP_CONSTANT ? hash_constant(hash, spec) : hash;
}

static bool same_operands(const Op *op, const OpSpec *spec)
{
    int exchanged = commutes(spec) && op->operands[0] != spec->operands[0];
    for (int i = 0; i < spec->operand_count; i++)
        if (op->operands[i] != spec->operands[i ^ exchanged])
            return false;
    return true;
}

static bool same_attrs(const Op *op, const OpSpec *spec)
{
    for (int i = 0; i < spec->attr_count; i++) {
        if (op->attrs[i].count != spec->attrs[i].count)
            return false;
        for (int j = 0; j < op->attrs[i].count; j++)
            if (op->attrs[i].at[j] != spec->attrs[i].at[j])
                return false;
    }
    return true;
}

static bool same_data(const Op *op, const OpSpec *spec)
{
    int64_t size = type_bytes(spec->type);
    return op->code != OP_CONSTANT || op->data == spec->data || size == 0 ||
           (size <= COMPARED_BYTES && memcmp(op->data, spec->data, size) == 0);
}

static bool same_op(const void *stored, const void *sought)
{
    const Op *op = stored;
    const OpSpec *spec = sought;
    return op->code == spec->code && op->operand_count == spec->operand_count &&
           same_type(op->results[0].type, spec->type) && same_operands(op, spec) &&
           same_attrs(op, spec) && same_data(op, spec);
}

static bool in_scope(const Simplifier *simplifier, const Op *op)
{
    const Block *block = op->results[0].block;
    return block->depth <= simplifier->rewriter.builder.block->depth &&
           simplifier->open[block->depth] == block;
}

/* How many different elements reading all of `value` touches, roughly. */
static int64_t footprint(const Value *value)
{
    int64_t count = value->type.count;
    if (defined_by(value, OP_RESHAPE))
        value = value->op->operands[0];
    if (defined_by(value, OP_VIEW))
        value = value->op->operands[0];
    return defined_by(value, OP_IOTA) ? 0 : MIN(count, value->type.count);
}

/* An op that leaves its loop takes memory. One that is much larger than what it reads had better
 * stay, to be fused. */
static bool too_large_to_hoist(const Tuning *tuning, const OpSpec *spec)
{
    bool fused = (opcode_is(spec->code, OP_ELEMENTWISE)) || spec->code == OP_CONCATENATE ||
                 spec->code == OP_OVERLAY || spec->code == OP_TAKE;
    if (!fused || spec->type.count <= tuning->loops.always_hoisted)
        return false;
    int64_t read = 0;
    for (int i = 0; i < spec->operand_count; i++)
        read = MIN(read + footprint(spec->operands[i]), MAX_ELEMENTS);
    return spec->type.count > tuning->loops.hoisted_growth * read;
}

/* Whether a region has no regions inside it, and reads nothing from around it. */
static bool is_self_contained(const Block *region)
{
    for (int i = 0; i < region->yield_count; i++)
        if (region->yields[i]->block != region)
            return false;
    for (int i = 0; i < region->ops.count; i++) {
        const Op *op = region->ops.at[i];
        if (op->region_count > 0)
            return false;
        for (int j = 0; j < op->operand_count; j++)
            if (op->operands[j]->block != region)
                return false;
    }
    return true;
}

static Block *outermost_block(const Simplifier *simplifier, const OpSpec *spec)
{
    Block *current = simplifier->rewriter.builder.block;
    int depth = simplifier->floor;
    for (int i = 0; i < spec->operand_count; i++)
        depth = MAX(depth, spec->operands[i]->block->depth);
    if (depth == current->depth || too_large_to_hoist(tuning_of(simplifier), spec))
        return current;
    for (int i = 0; i < spec->region_count; i++)
        if (!is_self_contained(spec->regions[i]))
            return current;
    return simplifier->open[depth];
}

static Op *build_outermost(Simplifier *simplifier, const OpSpec *spec)
{
    Builder *builder = &simplifier->rewriter.builder;
    Block *current = builder->block;
    builder->block = outermost_block(simplifier, spec);
    simplifier->sealed = true;
    Op *op = build_rewriting_regions(&simplifier->rewriter, spec);
    simplifier->sealed = false;
    builder->block = current;
    return op;
}

Op *emit_op(Simplifier *simplifier, const OpSpec *spec)
{
    if (simplifier->sealed)
        return build_rewriting_regions(&simplifier->rewriter, spec);
    if (spec->region_count > 0)
        return build_outermost(simplifier, spec);
    TableEntry *entry = table_entry(simplifier->rewriter.builder.arena, &simplifier->numbered,
                                    hash_spec(spec), spec, same_op);
    if (!entry->key || !in_scope(simplifier, entry->pointer))
        entry->key = entry->pointer = build_outermost(simplifier, spec);
    return entry->pointer;
}

Value *emit_integer(Simplifier *simplifier, ElementType element, int64_t number)
{
    uint64_t *bits = NEW(simplifier->rewriter.builder.arena, uint64_t);
    *bits = (uint64_t)number & UINT64_MAX >> (64 - element_info[element].bits);
    OpSpec spec = {.code = OP_CONSTANT, .data = bits, .type = scalar_type(element)};
    return emit_op(simplifier, &spec)->results;
}
