/* The allocator's walk over blocks, loops and ifs: it fixes where values are at each label, and
 * makes every edge to that label agree. */
#include <assert.h>

#include "base/numbers.h"
#include "emit/regalloc/allocation.h"

/* Registers that carries leave for other work: at least, and once some carries must do without. */
enum { FEWEST_LEFT = 2, LEFT_WHEN_CROWDED = 4 };

static void walk_block(Allocator *a, const KBlock *block);

static Holding *holding_of(const Allocator *a, KValue value)
{
    return &a->holdings.at[value];
}

static Site new_label(Allocator *a)
{
    return a->hooks->new_label(a->emitter);
}

static void place_label(Allocator *a, Site label)
{
    a->hooks->place_label(a->emitter, label);
}

static void forget(RegisterFile *file, Registers registers)
{
    for (Registers rest = registers & file->occupied; rest; rest &= rest - 1)
        file->owners[first_register(rest)] = 0;
    file->occupied &= ~registers;
}

static void add_moves_home(Allocator *a, const KValue *targets, KValues values)
{
    for (int i = 0; i < values.count; i++)
        ra_add_move(a, holding_of(a, targets[i])->home, values.at[i], ra_place(a, values.at[i]));
}

static void add_moves_to_file(Allocator *a, const RegisterFile *file)
{
    for (Registers rest = file->occupied; rest; rest &= rest - 1) {
        KValue value = file->owners[first_register(rest)];
        ra_add_move(a, first_register(rest), value, ra_locate(a, value));
    }
}

static void define_at_home(Allocator *a, KValues values)
{
    for (int i = 0; i < values.count; i++) {
        Holding *holding = holding_of(a, values.at[i]);
        if (place_is_register(holding->home))
            ra_define(a, values.at[i], holding->home);
        else if (place_is_slot(holding->home))
            holding->slot = holding->home;
    }
}

/* ---- Entering a loop ---- */

typedef struct {
    Invariant at[MAX_REGISTERS];
    int count;
} Ranking;

static int worth(const Allocator *a, Invariant invariant)
{
    return 2 * invariant.uses + (a->insts[invariant.value].op != K_CONSTANT);
}

/* The invariants that an innermost loop uses most, as many as fit beside its own values. */
static void rank_invariants(const Allocator *a, const LoopFacts *loop, Bank bank, Ranking *best)
{
    Registers usable = a->machine->banks[bank] & ~loop->claimed;
    int room = count_registers(usable) - loop->pressure[bank] - 1;
    best->count = 0;
    for (int i = 0; i < loop->invariant_count && room > 0; i++) {
        Invariant next = a->liveness.invariants.at[loop->first_invariant + i];
        if (a->lives[next.value].bank != bank)
            continue;
        int at = best->count;
        for (; at > 0 && worth(a, best->at[at - 1]) < worth(a, next); at--)
            best->at[at] = best->at[at - 1];
        best->at[at] = next;
        best->count = MIN(best->count + 1, room);
    }
}

/* Locks the registers of the chosen invariants, and evicts the others. */
static void choose_invariants(Allocator *a, const LoopFacts *loop, Ranking *chosen)
{
    for (Bank bank = 0; bank < BANK_COUNT; bank++) {
        rank_invariants(a, loop, bank, &chosen[bank]);
        for (int i = 0; i < chosen[bank].count; i++)
            ra_place(a, chosen[bank].at[i].value);
    }
    for (int i = 0; i < loop->invariant_count; i++) {
        int reg = holding_of(a, a->liveness.invariants.at[loop->first_invariant + i].value)->reg;
        if (reg != NO_REGISTER && !(a->locked & register_bit(reg)))
            ra_evict(a, reg);
    }
}

static void evict_constants(Allocator *a)
{
    for (Registers rest = a->file.occupied; rest; rest &= rest - 1)
        if (a->insts[a->file.owners[first_register(rest)]].op == K_CONSTANT)
            ra_evict(a, first_register(rest));
}

/* What a loop's parameter starts as. */
static KValue input_of(const KInst *loop, int parameter)
{
    if (loop->op == K_WHILE)
        return loop->control->inputs.at[parameter];
    return parameter ? loop->control->inputs.at[parameter - 1] : loop->args[0];
}

static void find_room_for_carries(const Allocator *a, KValues parameters, int *room)
{
    int wanted[BANK_COUNT] = {0};
    for (int i = 0; i < parameters.count; i++)
        wanted[a->lives[parameters.at[i]].bank]++;
    for (Bank bank = 0; bank < BANK_COUNT; bank++) {
        int size = count_registers(a->machine->banks[bank]);
        room[bank] = wanted[bank] <= size - FEWEST_LEFT ? wanted[bank] : size - LEFT_WHEN_CROWDED;
    }
}

/* A carry takes over the register of an input that dies, or else any. The index of a counted loop
 * always has a register. */
static void choose_carry_homes(Allocator *a, const KInst *loop)
{
    KValues parameters = loop->control->blocks[0].parameters;
    int room[BANK_COUNT];
    find_room_for_carries(a, parameters, room);
    for (int i = 0; i < parameters.count; i++) {
        KValue carry = parameters.at[i], input = input_of(loop, i);
        Holding *holding = holding_of(a, carry);
        int reg = holding_of(a, input)->reg;
        if (room[a->lives[carry].bank]-- <= 0) {
            holding->home = ra_take_slot(a, a->insts[carry].type, a->position);
            holding->borrows_slot = true;
        } else if (reg != NO_REGISTER && a->lives[input].last <= a->position &&
                   !(a->locked & register_bit(reg))) {
            holding->home = reg;
            a->locked |= register_bit(reg);
        }
    }
    for (int i = 0; i < parameters.count; i++) {
        KValue carry = parameters.at[i];
        if (holding_of(a, carry)->home == NO_REGISTER)
            holding_of(a, carry)->home = ra_take(a, a->lives[carry].bank, carry, ra_hint(a, carry));
    }
}

/* Goes from the entry to the head, where the parameters are at home but not yet defined. */
static void enter_loop(Allocator *a, const KInst *inst, OpenLoop *loop)
{
    const LoopFacts *facts = &a->liveness.loops.at[a->next_loop++];
    KValues parameters = inst->control->blocks[0].parameters;
    assert(facts->entry == a->position);
    *loop = (OpenLoop){.outer = a->loop, .facts = facts};
    a->loop = loop;

    Ranking chosen[BANK_COUNT];
    bool is_planned = facts->is_innermost && !facts->calls;
    if (facts->claimed) {
        ra_claim(a, facts->claimed);
        a->locked = 0;
    }
    if (is_planned)
        choose_invariants(a, facts, chosen);
    else
        evict_constants(a);
    choose_carry_homes(a, inst);

    Registers homes = 0;
    for (int i = 0; i < parameters.count; i++) {
        RegOrSlot home = holding_of(a, parameters.at[i])->home;
        ra_add_move(a, home, parameters.at[i], ra_place(a, input_of(inst, i)));
        homes |= place_is_register(home) ? register_bit(home) : 0;
    }
    ra_flush_moves(a, ra_lasting(a, a->position));
    ra_advance(a);

    a->locked = homes;
    for (Bank bank = 0; is_planned && bank < BANK_COUNT; bank++)
        for (int i = 0; i < chosen[bank].count; i++)
            ra_use(a, chosen[bank].at[i].value);
    loop->head = a->file;
    loop->spoken_for = a->locked;
}

/* ---- Leaving a loop ---- */

/* Makes the state that of the head. A value that the loop has evicted and never read is not
 * brought back: the head does without it, and so must `exit`. */
static void take_back_edge(Allocator *a, OpenLoop *loop, const KValue *carries, KValues yields,
                           RegisterFile *exit)
{
    assert(loop->facts->end == a->position);
    add_moves_home(a, carries, yields);
    for (Registers rest = loop->head.occupied; rest; rest &= rest - 1) {
        KValue value = loop->head.owners[first_register(rest)];
        if (ra_in_register(a, value) || holding_of(a, value)->read_at > loop->facts->entry)
            continue;
        forget(&loop->head, register_bit(first_register(rest)));
        for (Registers held = exit ? exit->occupied : 0; held; held &= held - 1)
            if (exit->owners[first_register(held)] == value)
                forget(exit, register_bit(first_register(held)));
    }
    add_moves_to_file(a, &loop->head);
    ra_flush_moves(a, 0);
    ra_assume(a, &loop->head);
    a->loop = loop->outer;
}

static bool surely_runs(const Allocator *a, const KInst *loop)
{
    const KInst *begin = &a->insts[loop->args[0]], *end = &a->insts[loop->args[1]];
    return begin->op == K_CONSTANT && end->op == K_CONSTANT && begin->imm < end->imm;
}

static void walk_for(Allocator *a, const KInst *inst)
{
    const KBlock *body = &inst->control->blocks[0];
    KValues results = inst->control->results;
    KValue index = body->parameters.at[0];
    const KValue *carries = body->parameters.at + 1;
    Site head = new_label(a), exit = new_label(a);
    OpenLoop loop;

    enter_loop(a, inst, &loop);
    int counter = holding_of(a, index)->home;
    if (!surely_runs(a, inst))
        a->hooks->count(a->emitter, counter, 0, inst->args[1], false, exit);
    if (loop.facts->is_innermost)
        a->hooks->align_loop(a->emitter);
    place_label(a, head);
    define_at_home(a, body->parameters);
    ra_advance(a);

    walk_block(a, body);
    ra_add_move(a, counter, index, ra_place(a, index));
    ra_place(a, inst->args[1]);
    take_back_edge(a, &loop, carries, body->yields, NULL);
    a->hooks->count(a->emitter, counter, inst->imm, inst->args[1], true, head);
    place_label(a, exit);
    for (int i = 0; i < results.count; i++)
        holding_of(a, results.at[i])->home = holding_of(a, carries[i])->home;
}

/* The results of a while are its carries, wherever they are at the test. */
static void hand_over_carries(Allocator *a, const KControl *control, RegisterFile *exit)
{
    for (int i = 0; i < control->results.count; i++) {
        Holding *carry = holding_of(a, control->blocks[0].parameters.at[i]);
        Holding *result = holding_of(a, control->results.at[i]);
        result->home = carry->reg;
        result->slot = carry->slot;
        carry->borrows_slot = carry->slot != 0;
        if (carry->reg != NO_REGISTER)
            forget(exit, register_bit(carry->reg));
    }
}

/* The body is laid out ahead of the test, so that a trip takes one jump. */
static void walk_while(Allocator *a, const KInst *inst)
{
    const KBlock *test = &inst->control->blocks[0], *body = &inst->control->blocks[1];
    Site again = new_label(a), head = new_label(a), exit = new_label(a);
    OpenLoop loop;

    enter_loop(a, inst, &loop);
    a->hooks->jump(a->emitter, head);
    if (loop.facts->is_innermost)
        a->hooks->align_loop(a->emitter);
    place_label(a, again);
    place_label(a, head);
    define_at_home(a, test->parameters);
    ra_advance(a);

    walk_block(a, test);
    a->hooks->branch(a->emitter, test->yields.at[0], true, again);
    place_label(a, exit);
    RegisterFile at_exit = a->file;
    hand_over_carries(a, inst->control, &at_exit);
    ra_advance(a);

    a->hooks->seek(a->emitter, again);
    walk_block(a, body);
    take_back_edge(a, &loop, test->parameters.at, body->yields, &at_exit);
    a->hooks->seek(a->emitter, exit);
    ra_assume(a, &at_exit);
}

/* ---- Ifs ---- */

/* Ends the first branch, whose state becomes that of the join. */
static void fix_join(Allocator *a, KValue value, RegisterFile *join)
{
    KValues results = a->insts[value].control->results;
    KValues yields = first_branch(&a->insts[value])->yields;
    Registers kept = ra_lasting(a, a->lives[value].last), taken = kept;

    for (int i = 0; i < results.count; i++) {
        int reg = ra_hint(a, results.at[i]);
        if (reg == NO_REGISTER || taken & register_bit(reg))
            reg = holding_of(a, yields.at[i])->reg;
        if (reg != NO_REGISTER && !(taken & register_bit(reg))) {
            holding_of(a, results.at[i])->home = reg;
            taken |= register_bit(reg);
        }
    }
    for (int i = 0; i < results.count; i++) {
        KValue result = results.at[i];
        Holding *holding = holding_of(a, result);
        Registers vacant = a->machine->banks[a->lives[result].bank] & ~taken;
        if (holding->home != NO_REGISTER)
            continue;
        holding->home = vacant ? ra_pick(a, vacant, result, NO_REGISTER)
                               : ra_take_slot(a, a->insts[result].type, a->position);
        taken |= vacant ? register_bit(holding->home) : 0;
    }
    add_moves_home(a, results.at, yields);
    ra_flush_moves(a, kept);
    *join = a->file;
    forget(join, ~kept);
}

static void walk_second_branch(Allocator *a, const KInst *inst, const RegisterFile *join)
{
    walk_block(a, second_branch(inst));
    add_moves_home(a, inst->control->results.at, second_branch(inst)->yields);
    add_moves_to_file(a, join);
    ra_flush_moves(a, 0);
}

static void walk_rare_branch(Allocator *a, const KInst *inst, const RegisterFile *join)
{
    RegisterFile start = a->file;
    RareBranch rare = {&start, a->position - 1, a->hooks->site(a->emitter)};
    const RareBranch *outer = a->rare;
    Registers unstored = 0;
    for (Registers rest = start.occupied; rest; rest &= rest - 1)
        if (!holding_of(a, start.owners[first_register(rest)])->slot)
            unstored |= register_bit(first_register(rest));

    a->rare = &rare;
    walk_second_branch(a, inst, join);
    a->rare = outer;

    for (; unstored; unstored &= unstored - 1) {
        KValue value = start.owners[first_register(unstored)];
        if (holding_of(a, value)->slot)
            ra_free_slot(a, a->insts[value].type, holding_of(a, value)->slot);
        holding_of(a, value)->slot = 0;
    }
}

static void walk_if(Allocator *a, KValue value)
{
    const KInst *inst = &a->insts[value];
    bool is_rare = inst->imm != 0;
    Site second = new_label(a), exit = new_label(a);

    a->hooks->branch(a->emitter, inst->args[0], is_rare, second);
    ra_advance(a);
    RegisterFile fork = a->file, join;
    walk_block(a, first_branch(inst));
    fix_join(a, value, &join);
    ra_advance(a);

    ra_assume(a, &fork);
    if (is_rare) {
        place_label(a, exit);
        a->hooks->seek_out_of_line(a->emitter);
        place_label(a, second);
        walk_rare_branch(a, inst, &join);
        a->hooks->jump(a->emitter, exit);
        a->hooks->seek(a->emitter, exit);
    } else {
        a->hooks->jump(a->emitter, exit);
        place_label(a, second);
        walk_second_branch(a, inst, &join);
        place_label(a, exit);
    }
    ra_assume(a, &join);
}

/* ---- Blocks ---- */

static void name_code(Allocator *a, Site label, const char *name)
{
    CodeName entry = {label, a->names.count, name};
    PUSH(a->arena, a->names, entry);
}

/* Gives the code from here on a name, unless it has that one already. */
static void rename_code(Allocator *a, const char *name)
{
    if (!name || name == a->names.at[a->names.count - 1].name)
        return;
    Site label = new_label(a);
    place_label(a, label);
    name_code(a, label, name);
}

static void walk_control(Allocator *a, KValue value)
{
    const KInst *inst = &a->insts[value];
    const char *outer = a->names.at[a->names.count - 1].name;
    rename_code(a, inst->control->title);
    if (inst->op == K_FOR)
        walk_for(a, inst);
    else if (inst->op == K_WHILE)
        walk_while(a, inst);
    else
        walk_if(a, value);
    rename_code(a, outer);
    assert(a->position == a->lives[value].last);
    ra_advance(a);
    define_at_home(a, inst->control->results);
}

static void walk_block(Allocator *a, const KBlock *block)
{
    for (int i = 0; i < block->insts.count; i++) {
        KValue value = block->insts.at[i];
        KOp op = a->insts[value].op;
        if (a->selection[value].folded)
            continue;
        if (op == K_FOR || op == K_WHILE || op == K_IF) {
            walk_control(a, value);
        } else {
            a->result = NO_REGISTER;
            a->hooks->instruction(a->emitter, value);
            if (a->lives[value].has_value)
                ra_define(a, value, a->result);
        }
        ra_advance(a);
    }
}

FrameNeeds ra_function(Allocator *a, const KFunction *function, const Selection *selection,
                       Site start)
{
    ra_start(a, function, selection);
    name_code(a, start, function->name);
    for (int i = 0; i < function->body.parameters.count; i++)
        ra_define(a, function->body.parameters.at[i], a->machine->arguments[i]);
    ra_advance(a);
    walk_block(a, &function->body);
    return a->frame;
}

CodeNames ra_names(const Allocator *a)
{
    return a->names;
}
