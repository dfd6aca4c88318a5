/* Decides what the host does of a function for a device. */
#include "kernel/split/sides.h"

typedef struct {
    Arena *arena;
    const KModule *module;
    Sides *all;
    const KFunction *function;
    Sides *sides;
    KValues *followers; /* of each value: those that are on the device if it is */
    KValues found;      /* on the device, but their followers have yet to hear of it */
} Chooser;

static void choose_for(Chooser c, int function);

static bool call_is_driven(const Chooser *c, const KInst *call)
{
    const KInst *callee = &c->function->insts.at[call->args[0]];
    if (callee->op == K_IMPORT || c->module->functions.at[callee->imm]->groups)
        return true;
    choose_for(*c, (int)callee->imm);
    return c->all[callee->imm].drives;
}

static bool mark_driven(const Chooser *c, const KBlock *block)
{
    bool any = false;
    for (int i = 0; i < block->insts.count; i++) {
        KValue value = block->insts.at[i];
        const KInst *inst = &c->function->insts.at[value];
        bool *driven = &c->sides->is_driven[value];
        if (inst->op == K_CALL)
            *driven = call_is_driven(c, inst);
        for (int b = 0; k_op_is(inst->op, K_HAS_BLOCKS) && b < 2; b++)
            *driven |= mark_driven(c, &inst->control->blocks[b]);
        any |= *driven;
    }
    return any;
}

static void put_on_device(Chooser *c, KValue value)
{
    if (c->sides->on_device[value])
        return;
    c->sides->on_device[value] = true;
    PUSH(c->arena, c->found, value);
}

static void follow(const Chooser *c, KValue value, KValue follower)
{
    PUSH(c->arena, c->followers[value], follower);
}

static void link_block(Chooser *c, const KBlock *block);

static void link_control(Chooser *c, const KInst *inst)
{
    const KControl *control = inst->control;
    for (int i = 0; i < control->results.count; i++) {
        KValue result = control->results.at[i];
        follow(c, control->blocks[inst->op != K_FOR].yields.at[i], result);
        if (inst->op == K_IF) {
            follow(c, control->blocks[0].yields.at[i], result);
        } else {
            follow(c, control->inputs.at[i], result);
            follow(c, result, loop_parameter(control, i));
        }
    }
    for (int b = 0; b < 2; b++)
        link_block(c, &control->blocks[b]);
}

static void link_block(Chooser *c, const KBlock *block)
{
    for (int i = 0; i < block->insts.count; i++) {
        KValue value = block->insts.at[i];
        const KInst *inst = &c->function->insts.at[value];
        if (c->sides->is_driven[value]) {
            link_control(c, inst);
        } else if (k_op_info[inst->op].traits & K_PURE) {
            for (int a = 0; a < k_op_info[inst->op].arg_count; a++)
                follow(c, inst->args[a], value);
        } else {
            put_on_device(c, value);
            for (int r = 0; k_op_is(inst->op, K_HAS_BLOCKS) && r < inst->control->results.count;
                 r++)
                put_on_device(c, inst->control->results.at[r]);
        }
    }
}

static void choose_for(Chooser c, int function)
{
    c.sides = &c.all[function];
    if (c.sides->is_driven)
        return;
    c.function = c.module->functions.at[function];
    int count = c.function->insts.count;
    c.sides->is_driven = NEW_ARRAY(c.arena, bool, count);
    c.sides->drives = mark_driven(&c, &c.function->body) || function == 0;
    if (!c.sides->drives)
        return;

    c.sides->on_device = NEW_ARRAY(c.arena, bool, count);
    c.followers = NEW_ARRAY(c.arena, KValues, count);
    link_block(&c, &c.function->body);
    while (c.found.count) {
        KValues followers = c.followers[c.found.at[--c.found.count]];
        for (int i = 0; i < followers.count; i++)
            put_on_device(&c, followers.at[i]);
    }
}

Sides *choose_sides(Arena *arena, const KModule *module)
{
    Sides *all = NEW_ARRAY(arena, Sides, module->functions.count);
    for (int i = 0; i < module->functions.count; i++)
        choose_for((Chooser){arena, module, .all = all}, i);
    return all;
}
