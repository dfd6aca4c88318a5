/* Prints tensor IR as text, for dumps, errors and tests. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "tensor/ir.h"

enum { MAX_PRINTED_ELEMENTS = 8, INDENT = 2 };

static const char *const direction_names[] = {
    [DIRECTION_EQ] = "eq", [DIRECTION_NE] = "ne", [DIRECTION_GE] = "ge",
    [DIRECTION_GT] = "gt", [DIRECTION_LE] = "le", [DIRECTION_LT] = "lt",
};

static const char *const combiner_names[] = {
    [COMBINE_ADD] = "add",         [COMBINE_MULTIPLY] = "multiply", [COMBINE_MAXIMUM] = "maximum",
    [COMBINE_MINIMUM] = "minimum", [COMBINE_AND] = "and",           [COMBINE_OR] = "or",
    [COMBINE_XOR] = "xor",         [COMBINE_DOT] = "dot",           [COMBINE_ARGMAX] = "argmax",
    [COMBINE_ARGMIN] = "argmin",
};

static void print_numbers(Text *text, Ints list)
{
    text_printf(text, "[");
    for (int i = 0; i < list.count; i++)
        text_printf(text, "%s%" PRId64, i ? "," : "", list.at[i]);
    text_printf(text, "]");
}

void print_type(Text *text, TensorType type)
{
    text_printf(text, "%s", element_info[type.element].name);
    if (type.rank > 0 && type.element != ELEMENT_TOKEN)
        print_numbers(text, (Ints){type.dims, type.rank});
}

const char *type_string(Arena *arena, TensorType type)
{
    Text text = {.arena = arena};
    print_type(&text, type);
    return text_string(&text);
}

/* The name of an attribute's number, if it has one. */
static const char *enumerator_name(const Op *op, int attr)
{
    uint64_t number = (uint64_t)op_number(op, attr);
    bool is_direction = op->code == OP_COMPARE && attr == COMPARE_DIRECTION;
    bool is_combiner = (op->code == OP_REDUCE_UNORDERED && attr == REDUCE_COMBINER) ||
                       (op->code == OP_SCAN && attr == SCAN_COMBINER);
    if (is_direction && number < COUNT_OF(direction_names))
        return direction_names[number];
    return is_combiner && number < COUNT_OF(combiner_names) ? combiner_names[number] : NULL;
}

void print_attribute(Text *text, const Op *op, int attr)
{
    text_printf(text, "%s=", op_info[op->code].attr_names[attr]);
    if (op->attrs[attr].count != 1)
        print_numbers(text, op->attrs[attr]);
    else if (enumerator_name(op, attr))
        text_printf(text, "%s", enumerator_name(op, attr));
    else
        text_printf(text, "%" PRId64, op_number(op, attr));
}

/* Floats narrower than f32 show as their bits. */
static void print_element(Text *text, ElementType element, const uint8_t *bytes)
{
    union {
        uint64_t bits;
        float f32[2];
        double f64[2];
    } value = {.f64 = {0}};
    memcpy(&value, bytes, (size_t)element_bytes(element));
    int unused_bits = 64 - element_info[element].bits;

    if (element == ELEMENT_BOOL)
        text_printf(text, "%s", value.bits ? "true" : "false");
    else if (element_is(element, CLASS_SIGNED))
        text_printf(text, "%" PRId64, (int64_t)(value.bits << unused_bits) >> unused_bits);
    else if (element_is(element, CLASS_UNSIGNED))
        text_printf(text, "%" PRIu64, value.bits << unused_bits >> unused_bits);
    else if (element == ELEMENT_F32)
        text_printf(text, "%.9g", value.f32[0]);
    else if (element == ELEMENT_F64)
        text_printf(text, "%.17g", value.f64[0]);
    else if (element == ELEMENT_C64)
        text_printf(text, "%.9g%+.9gi", value.f32[0], value.f32[1]);
    else if (element == ELEMENT_C128)
        text_printf(text, "%.17g%+.17gi", value.f64[0], value.f64[1]);
    else
        text_printf(text, "%#" PRIx64, value.bits);
}

static void print_constant(Text *text, TensorType type, const uint8_t *data)
{
    text_printf(text, type.rank > 0 ? " {" : " ");
    for (int64_t i = 0; i < MIN(type.count, MAX_PRINTED_ELEMENTS); i++) {
        text_printf(text, "%s", i ? ", " : "");
        print_element(text, type.element, data + i * element_bytes(type.element));
    }
    if (type.rank > 0)
        text_printf(text, type.count > MAX_PRINTED_ELEMENTS ? ", ...}" : "}");
}

static void print_definitions(Text *text, const Value *values, int count)
{
    for (int i = 0; i < count; i++) {
        text_printf(text, "%s%%%d: ", i ? ", " : "", values[i].id);
        print_type(text, values[i].type);
    }
}

static void print_uses(Text *text, Value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        text_printf(text, "%s %%%d", i ? "," : "", values[i]->id);
}

void print_op(Text *text, const Op *op)
{
    print_definitions(text, op->results, op->result_count);
    text_printf(text, "%s%s", op->result_count > 0 ? " = " : "", op_info[op->code].name);
    if (op->callee)
        text_printf(text, " @%s", op->callee->name);
    if (op->code == OP_CONSTANT)
        print_constant(text, op->results[0].type, op->data);
    print_uses(text, op->operands, op->operand_count);
    for (int i = 0; i < op->attr_count; i++) {
        text_printf(text, " ");
        print_attribute(text, op, i);
    }
}

static void print_block(Text *text, const Block *block, int indent)
{
    text_printf(text, "(");
    print_definitions(text, block->arguments, block->argument_count);
    text_printf(text, ") {\n");
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        text_printf(text, "%*s", indent + INDENT, "");
        print_op(text, op);
        for (int r = 0; r < op->region_count; r++) {
            text_printf(text, " ");
            print_block(text, op->regions[r], indent + INDENT);
        }
        text_printf(text, "\n");
    }
    text_printf(text, "%*syield", indent + INDENT, "");
    print_uses(text, block->yields, block->yield_count);
    text_printf(text, "\n%*s}", indent, "");
}

void print_module(Text *text, const Module *module)
{
    for (int i = 0; i < module->functions.count; i++) {
        text_printf(text, "%sfunction @%s", i ? "\n" : "", module->functions.at[i]->name);
        print_block(text, module->functions.at[i]->body, 0);
        text_printf(text, "\n");
    }
}
