/* Prints ops, blocks and functions, for dumps, errors and tests. */
#include "tensor/print.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/table.h"
#include "tensor/print/details.h"
#include "tensor/print/literals.h"

enum { INDENT = 2 };

typedef struct {
    Text *text;
    PrintStyle style;
    int device_count;
    /* By function index: how many earlier functions have the same name. The reader makes such
     * copies for symbolic shapes, and the partitioner for shardings. */
    int *namesakes;
} Printer;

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

static const char *const order_names[] = {
    [GIVES_PLACES] = "places",
    [GIVES_RISING] = "rising",
    [GIVES_FALLING] = "falling",
    [GIVES_NUMERIC] = "numeric",
};

const char *enumerator_name(Opcode code, int attr, int64_t number)
{
    bool is_direction = code == OP_COMPARE && attr == COMPARE_DIRECTION;
    bool is_combiner = (code == OP_REDUCE_UNORDERED && attr == REDUCE_COMBINER) ||
                       (code == OP_SCAN && attr == SCAN_COMBINER);
    if (is_direction && (uint64_t)number < COUNT_OF(direction_names))
        return direction_names[number];
    if (code == OP_ORDER && attr == ORDER_GIVES && (uint64_t)number < COUNT_OF(order_names))
        return order_names[number];
    return is_combiner && (uint64_t)number < COUNT_OF(combiner_names) ? combiner_names[number]
                                                                      : NULL;
}

void print_attribute(Text *text, const Op *op, int attr)
{
    text_printf(text, "%s=", op_info[op->code].attr_names[attr]);
    if (op->attrs[attr].count != 1) {
        print_numbers(text, op->attrs[attr]);
        return;
    }
    const char *name = enumerator_name(op->code, attr, op_number(op, attr));
    if (name)
        text_printf(text, "%s", name);
    else
        text_printf(text, "%" PRId64, op_number(op, attr));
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

static void print_function_name(const Printer *p, const Function *function)
{
    if (p->style == PRINT_OUTLINE) {
        text_printf(p->text, "@%s", function->name);
        return;
    }
    print_symbol(p->text, function->name);
    if (p->namesakes[function->index] > 0)
        text_printf(p->text, "#%d", p->namesakes[function->index]);
}

/* All but the regions. */
static void print_op_line(const Printer *p, const Op *op)
{
    Text *text = p->text;
    print_definitions(text, op->results, op->result_count);
    text_printf(text, "%s%s", op->result_count > 0 ? " = " : "", op_info[op->code].name);
    if (op->callee) {
        text_printf(text, " ");
        print_function_name(p, op->callee);
    }
    if (op->code == OP_CONSTANT) {
        text_printf(text, " ");
        print_elements(text, op->results[0].type, op->data, p->style);
    }
    print_uses(text, op->operands, op->operand_count);
    for (int i = 0; i < op->attr_count; i++) {
        text_printf(text, " ");
        print_attribute(text, op, i);
    }
    if (p->style != PRINT_OUTLINE)
        print_op_details(text, op, p->device_count, p->style);
    if (p->style == PRINT_EXACT && op->location && op->location->file) {
        text_printf(text, " at ");
        print_string(text, bytes_of_string(op->location->file));
        text_printf(text, ":%d", op->location->line);
    }
}

void print_op(Text *text, const Op *op)
{
    print_op_line(&(Printer){text, .style = PRINT_OUTLINE}, op);
}

static void print_block(const Printer *p, const Block *block, int indent)
{
    Text *text = p->text;
    text_printf(text, "(");
    print_definitions(text, block->arguments, block->argument_count);
    text_printf(text, ") {\n");
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        text_printf(text, "%*s", indent + INDENT, "");
        print_op_line(p, op);
        for (int r = 0; r < op->region_count; r++) {
            text_printf(text, " ");
            print_block(p, op->regions[r], indent + INDENT);
        }
        text_printf(text, "\n");
    }
    text_printf(text, "%*syield", indent + INDENT, "");
    print_uses(text, block->yields, block->yield_count);
    text_printf(text, "\n%*s}", indent, "");
}

void print_module(Text *text, const Module *module, PrintStyle style)
{
    int count = module->functions.count;
    Printer p = {text, style, module->device_count, NEW_ARRAY(text->arena, int, count)};
    if (style != PRINT_OUTLINE)
        print_module_header(text, module);
    Table names = {0};
    for (int i = 0; i < count; i++) {
        const Function *function = module->functions.at[i];
        TableEntry *seen =
            table_entry_for(text->arena, &names, function->name, strlen(function->name) + 1);
        p.namesakes[i] = (int)seen->number++;
        text_printf(text, "%sfunction ", i ? "\n" : "");
        print_function_name(&p, function);
        print_block(&p, function->body, 0);
        text_printf(text, "\n");
    }
}
