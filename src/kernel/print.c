/* Prints kernel IR as text. */
#include <inttypes.h>
#include <string.h>

#include "kernel/ir.h"

#define X(id, name, ...) name,
static const char *const kind_names[] = {SPRAT_KERNEL_KINDS(X)};
#undef X

static const char *const predicate_names[] = {
    [K_EQ] = "eq",
    [K_NE] = "ne",
    [K_LT] = "lt",
    [K_LE] = "le",
    [K_GT] = "gt",
    [K_GE] = "ge",
    [K_BELOW] = "below",
    [K_BELOW_EQ] = "below_eq",
    [K_ABOVE] = "above",
    [K_ABOVE_EQ] = "above_eq",
    [K_UNORDERED] = "unordered",
};

typedef struct {
    Text *text;
    const KFunction *function;
} Printer;

static void print_bits(Text *text, KKind kind, int64_t bits)
{
    if (kind == K_F32) {
        uint32_t low = (uint32_t)bits;
        float number;
        memcpy(&number, &low, sizeof number);
        text_printf(text, "%.9g", (double)number);
    } else if (kind == K_F64) {
        double number;
        memcpy(&number, &bits, sizeof number);
        text_printf(text, "%.17g", number);
    } else {
        text_printf(text, "%" PRId64, bits);
    }
}

static void print_lanes(Text *text, KKind kind, const KInst *inst)
{
    for (int i = 0; i < inst->type.lanes; i++) {
        text_printf(text, i ? " " : "<");
        print_bits(text, kind, inst->lanes[i]);
    }
    text_printf(text, ">");
}

static void print_use(const Printer *p, KValue value)
{
    const KInst *inst = &p->function->insts.at[value];
    if (inst->op != K_CONSTANT)
        text_printf(p->text, "%%%d", value);
    else if (inst->lanes)
        print_lanes(p->text, inst->type.kind, inst);
    else
        print_bits(p->text, inst->type.kind, inst->imm);
}

static void print_definition(const Printer *p, KValue value)
{
    KType type = p->function->insts.at[value].type;
    text_printf(p->text, "%%%d: %s", value, kind_names[type.kind]);
    if (type.lanes > 1)
        text_printf(p->text, "x%d", type.lanes);
}

static void print_list(const Printer *p, const char *before, KValues values, const char *after,
                       void (*print)(const Printer *, KValue))
{
    for (int i = 0; i < values.count; i++) {
        text_printf(p->text, "%s", i ? ", " : before);
        print(p, values.at[i]);
    }
    if (values.count)
        text_printf(p->text, "%s", after);
}

static void print_address(const Printer *p, const KInst *inst)
{
    text_printf(p->text, " [");
    print_use(p, inst->args[0]);
    if (inst->args[1]) {
        text_printf(p->text, " + ");
        print_use(p, inst->args[1]);
        text_printf(p->text, " * %d", inst->scale);
    }
    if (inst->imm)
        text_printf(p->text, " + %" PRId64, inst->imm);
    text_printf(p->text, "]");
}

static void print_operands(const Printer *p, const KInst *inst)
{
    bool has_address = k_op_is(inst->op, K_ACCESSES_MEMORY);
    if (inst->op == K_COMPARE)
        text_printf(p->text, " %s", predicate_names[inst->imm]);
    if (has_address)
        print_address(p, inst);
    for (int i = has_address ? 2 : 0; i < k_op_info[inst->op].arg_count; i++) {
        text_printf(p->text, i ? ", " : " ");
        print_use(p, inst->args[i]);
    }
    if (inst->op == K_SHUFFLE) {
        text_printf(p->text, ", ");
        print_lanes(p->text, K_I64, inst);
    } else if (inst->op == K_EXTRACT || inst->op == K_INSERT) {
        text_printf(p->text, ", lane %" PRId64, inst->imm);
    } else if (inst->op == K_FRAME || inst->op == K_FUNCTION || inst->op == K_IMPORT) {
        text_printf(p->text, " %" PRId64, inst->imm);
    } else if (inst->op == K_FOR) {
        text_printf(p->text, ", step %" PRId64, inst->imm);
    } else if (inst->op == K_IF && inst->imm) {
        text_printf(p->text, ", rare");
    }
}

static void print_block(const Printer *p, const KBlock *block, int indent);

static void print_inst(const Printer *p, KValue value, int indent)
{
    const KInst *inst = &p->function->insts.at[value];
    text_printf(p->text, "%*s", indent, "");
    if (k_op_is(inst->op, K_HAS_BLOCKS)) {
        print_list(p, "", inst->control->results, " = ", print_definition);
    } else if (inst->type.kind != K_VOID) {
        print_definition(p, value);
        text_printf(p->text, " = ");
    }
    text_printf(p->text, "%s", k_op_info[inst->op].name);
    print_operands(p, inst);
    if (k_op_is(inst->op, K_HAS_CONTROL))
        print_list(p, " with (", inst->control->inputs, ")", print_use);
    if (k_op_is(inst->op, K_HAS_BLOCKS)) {
        const KBlock *second = &inst->control->blocks[1];
        print_block(p, &inst->control->blocks[0], indent);
        if (second->insts.count || second->yields.count) {
            text_printf(p->text, inst->op == K_IF ? " else" : " do");
            print_block(p, second, indent);
        }
    }
    text_printf(p->text, "\n");
}

static void print_block(const Printer *p, const KBlock *block, int indent)
{
    print_list(p, " (", block->parameters, ")", print_definition);
    text_printf(p->text, " {\n");
    for (int i = 0; i < block->insts.count; i++)
        print_inst(p, block->insts.at[i], indent + 2);
    if (block->yields.count)
        text_printf(p->text, "%*s", indent + 2, "");
    print_list(p, "yield ", block->yields, "\n", print_use);
    text_printf(p->text, "%*s}", indent, "");
}

void k_print(Text *text, const KModule *module)
{
    for (int i = 0; i < module->imports.count; i++)
        text_printf(text, "import %d %s\n", i, module->imports.at[i]);
    for (int i = 0; i < module->functions.count; i++) {
        const Printer printer = {text, module->functions.at[i]};
        text_printf(text, "function %d %s", i, printer.function->name);
        if (printer.function->frame_size)
            text_printf(text, ", frame %d", printer.function->frame_size);
        if (printer.function->groups)
            text_printf(text, ", %" PRId64 " groups of %d", printer.function->groups,
                        printer.function->group_size);
        print_block(&printer, &printer.function->body, 0);
        text_printf(text, "\n");
    }
}
