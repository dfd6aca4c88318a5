/* Finds lifetimes, uses and the needs of loops, in one walk over a function. */
#include "emit/regalloc/liveness.h"

#include "base/numbers.h"

typedef struct {
    Liveness *out;
    Arena *arena;
    const Machine *machine;
    const KInst *insts;
    const Selection *selection;
    Life *lives;
    int position;
    bool in_rare; /* a branch inside the innermost open loop */
    int rare_depth;
} Walk;

static LoopFacts *innermost_loop(const Walk *w)
{
    int depth = w->out->open_loops.count;
    return depth ? &w->out->loops.at[w->out->open_loops.at[depth - 1]] : NULL;
}

static void define(Walk *w, KValue value)
{
    Life *life = &w->lives[value];
    life->defined = life->last = w->position;
    life->depth = w->out->open_loops.count;
    life->has_value = true;
    life->is_rare = w->in_rare;
    PUSH(w->arena, w->out->definitions, value);
}

static void define_all(Walk *w, KValues values)
{
    w->position++;
    for (int i = 0; i < values.count; i++)
        define(w, values.at[i]);
}

static void note_invariant(Walk *w, KValue value)
{
    const LoopFacts *loop = innermost_loop(w);
    Life *life = &w->lives[value];
    if (w->in_rare || !loop->is_innermost)
        return;
    if (life->invariant < loop->first_invariant) {
        life->invariant = w->out->invariants.count;
        PUSH(w->arena, w->out->invariants, (Invariant){.value = value});
    }
    w->out->invariants.at[life->invariant].uses++;
}

static void use_args(Walk *w, KValue user);

static void use(Walk *w, KValue value)
{
    if (w->selection[value].folded) {
        use_args(w, value);
        return;
    }
    Liveness *out = w->out;
    Life *life = &w->lives[value];
    life->has_value = true;
    life->last = w->position;
    *(life->last_use ? &out->uses.at[life->last_use].next : &life->first_use) = out->uses.count;
    life->last_use = out->uses.count;
    PUSH(w->arena, out->uses, (UsePosition){.position = w->position});
    if (life->depth < out->open_loops.count) {
        life->outlasts = out->open_loops.at[life->depth];
        note_invariant(w, value);
    }
}

static void use_arg(Walk *w, KValue user, int index)
{
    KValue arg = w->insts[user].args[index];
    if (arg && !(w->selection[user].immediates >> index & 1))
        use(w, arg);
}

static void use_args(Walk *w, KValue user)
{
    for (int i = 0; i < k_op_info[w->insts[user].op].arg_count; i++)
        use_arg(w, user, i);
}

/* A constant that is only moved is made where it goes, and wants no register of its own. */
static void use_moved(Walk *w, KValue value)
{
    if (w->insts[value].op != K_CONSTANT)
        use(w, value);
}

/* Those of `values` that are defined after `since` would best be made where their targets live. */
static void flow(Walk *w, KValues values, const KValue *targets, int since)
{
    for (int i = 0; i < values.count; i++) {
        use_moved(w, values.at[i]);
        if (w->lives[values.at[i]].defined > since)
            w->lives[values.at[i]].partner = targets[i];
    }
}

static void walk_block(Walk *w, const KBlock *block);

static void open_loop(Walk *w, int entry)
{
    Liveness *out = w->out;
    if (innermost_loop(w))
        innermost_loop(w)->is_innermost = false;
    PUSH(w->arena, out->open_loops, out->loops.count);
    PUSH(w->arena, out->loops,
         (LoopFacts){.entry = entry,
                     .is_innermost = true,
                     .first_invariant = out->invariants.count,
                     .first_definition = out->definitions.count});
}

static void close_loop(Walk *w)
{
    LoopFacts *loop = innermost_loop(w);
    loop->end = w->position;
    loop->invariant_count = w->out->invariants.count - loop->first_invariant;
    loop->definition_count = w->out->definitions.count - loop->first_definition;
    w->out->open_loops.count--;
}

static void walk_loop(Walk *w, KValue value)
{
    const KInst *inst = &w->insts[value];
    const KControl *control = inst->control;
    KValues parameters = control->blocks[0].parameters;
    bool counted = inst->op == K_FOR;
    const KValue *carries = counted ? parameters.at + 1 : parameters.at;
    int entry = w->position;
    bool was_rare = w->in_rare;

    if (counted)
        use_moved(w, inst->args[0]);
    for (int i = 0; i < control->inputs.count; i++) {
        Life *input = &w->lives[control->inputs.at[i]];
        use_moved(w, control->inputs.at[i]);
        if (!input->partner)
            input->partner = carries[i];
        w->lives[carries[i]].partner = control->results.at[i];
    }
    open_loop(w, entry);
    w->in_rare = false;
    define_all(w, parameters);
    walk_block(w, &control->blocks[0]);
    w->position++;
    if (counted) {
        use(w, parameters.at[0]);
        use_arg(w, value, 1);
    } else {
        use(w, control->blocks[0].yields.at[0]);
        for (int i = 0; i < parameters.count; i++)
            use(w, parameters.at[i]);
        walk_block(w, &control->blocks[1]);
        w->position++;
    }
    flow(w, control->blocks[counted ? 0 : 1].yields, carries, entry + 1);
    close_loop(w);
    w->in_rare = was_rare;
}

static void walk_branch(Walk *w, const KInst *inst, const KBlock *block, bool rare)
{
    int start = w->position;
    bool was_rare = w->in_rare;
    w->in_rare |= rare;
    w->rare_depth += rare;
    walk_block(w, block);
    w->position++;
    flow(w, block->yields, inst->control->results.at, start);
    w->rare_depth -= rare;
    w->in_rare = was_rare;
}

static void walk_control(Walk *w, KValue value)
{
    const KInst *inst = &w->insts[value];
    w->lives[value].defined = w->position;
    if (inst->op == K_IF) {
        use_args(w, value);
        walk_branch(w, inst, first_branch(inst), false);
        walk_branch(w, inst, second_branch(inst), inst->imm != 0);
    } else {
        walk_loop(w, value);
    }
    w->lives[value].last = w->position;
    define_all(w, inst->control->results);
}

static void walk_instruction(Walk *w, KValue value)
{
    const KInst *inst = &w->insts[value];
    LoopFacts *loop = w->in_rare ? NULL : innermost_loop(w);
    use_args(w, value);
    if (loop)
        loop->claimed |= w->machine->claims[inst->op];
    if (inst->op == K_CALL) {
        for (int i = 0; i < inst->control->inputs.count; i++)
            use_moved(w, inst->control->inputs.at[i]);
        if (!w->rare_depth)
            PUSH(w->arena, w->out->calls, w->position);
        if (loop)
            loop->calls = true;
    }
    if (inst->op == K_CALL || !(k_op_info[inst->op].traits & K_EFFECT))
        define(w, value);
}

static void walk_block(Walk *w, const KBlock *block)
{
    for (int i = 0; i < block->insts.count; i++) {
        KValue value = block->insts.at[i];
        KOp op = w->insts[value].op;
        if (w->selection[value].folded)
            continue;
        w->position++;
        if (op == K_FOR || op == K_WHILE || op == K_IF)
            walk_control(w, value);
        else
            walk_instruction(w, value);
    }
}

static void list_deaths(Walk *w)
{
    Liveness *out = w->out;
    REFILL(w->arena, out->dying, w->position + 1);
    for (KValue value = 1; value < out->lives.count; value++) {
        Life *life = &w->lives[value];
        life->bank = (uint8_t)bank_of(w->machine, w->insts[value].type);
        if (!life->has_value)
            continue;
        life->last = MAX(life->last, out->loops.at[life->outlasts].end);
        life->next_dying = out->dying.at[life->last];
        out->dying.at[life->last] = value;
    }
}

static void measure_pressure(const Liveness *liveness, LoopFacts *loop)
{
    const Life *lives = liveness->lives.at;
    int live[BANK_COUNT] = {0};
    int position = loop->entry + 1;
    for (int i = 0; i < loop->definition_count; i++) {
        const Life *born = &lives[liveness->definitions.at[loop->first_definition + i]];
        /* A result can take the register of an operand that dies. */
        while (position < born->defined) {
            position++;
            for (KValue v = liveness->dying.at[position]; v; v = lives[v].next_dying)
                if (lives[v].defined > loop->entry && lives[v].defined < position)
                    live[lives[v].bank] -= !lives[v].is_rare;
        }
        live[born->bank] += !born->is_rare;
        loop->pressure[born->bank] = MAX(loop->pressure[born->bank], live[born->bank]);
    }
}

void liveness_find(Liveness *liveness, Arena *arena, const Machine *machine,
                   const KFunction *function, const Selection *selection)
{
    REFILL(arena, liveness->lives, function->insts.count);
    RESERVE(arena, liveness->uses, 2 * (size_t)function->insts.count);
    RESERVE(arena, liveness->definitions, function->insts.count);
    REFILL(arena, liveness->uses, 1);
    REFILL(arena, liveness->loops, 1);
    REFILL(arena, liveness->invariants, 1);
    liveness->calls.count = liveness->definitions.count = 0;

    Walk w = {.out = liveness,
              .arena = arena,
              .machine = machine,
              .insts = function->insts.at,
              .selection = selection,
              .lives = liveness->lives.at};
    define_all(&w, function->body.parameters);
    walk_block(&w, &function->body);
    list_deaths(&w);
    for (int i = 1; i < liveness->loops.count; i++)
        if (liveness->loops.at[i].is_innermost)
            measure_pressure(liveness, &liveness->loops.at[i]);
}
