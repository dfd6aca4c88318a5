/* Parallel moves among registers and slots, such as those before a call, in linear time. */
#include "emit/regalloc/allocation.h"

typedef struct {
    Allocator *a;
    Registers settled; /* these hold their final values */
    Registers unread;  /* a move has yet to read these */
} Mover;

void ra_add_move(Allocator *a, RegOrSlot to, KValue value, RegOrSlot from)
{
    PUSH(a->arena, a->moves, (Move){.to = to, .from = from, .type = a->insts[value].type});
}

static Registers as_set(RegOrSlot place)
{
    return place_is_register(place) ? register_bit(place) : 0;
}

static Registers spare_registers(const Mover *m, KType type)
{
    const Machine *machine = m->a->machine;
    return machine->banks[bank_of(machine, type)] & ~m->settled & ~m->unread;
}

static void copy_through(Allocator *a, KType type, RegOrSlot to, RegOrSlot from, int reg)
{
    a->hooks->move(a->emitter, type, reg, from);
    a->hooks->move(a->emitter, type, to, reg);
}

static void copy(const Mover *m, KType type, RegOrSlot to, RegOrSlot from)
{
    Allocator *a = m->a;
    if (place_is_register(to) || place_is_register(from)) {
        a->hooks->move(a->emitter, type, to, from);
    } else if (spare_registers(m, type)) {
        copy_through(a, type, to, from, ra_pick(a, spare_registers(m, type), 0, NO_REGISTER));
    } else {
        Bank bank = bank_of(a->machine, type);
        KType whole = a->machine->widest[bank];
        int borrowed = first_register(a->machine->banks[bank]);
        RegOrSlot shelter = ra_take_slot(a, whole, a->position);
        a->hooks->move(a->emitter, whole, shelter, borrowed);
        copy_through(a, type, to, from, borrowed);
        a->hooks->move(a->emitter, whole, borrowed, shelter);
        ra_free_slot(a, whole, shelter);
    }
}

/* Makes a move whose target nothing has yet to read, and then each that this sets free. The move
 * that reads `saved` finds its value in `shelter`. */
static void run_chain(Mover *m, Move *move, RegOrSlot saved, RegOrSlot shelter)
{
    Traffic *traffic = m->a->traffic.at;
    for (;;) {
        copy(m, move->type, move->to, move->from == saved ? shelter : move->from);
        move->done = true;
        m->settled |= as_set(move->to);
        traffic[move->to].writer = 0;
        if (move->from < 0 || --traffic[move->from].readers)
            return;
        m->unread &= ~as_set(move->from);
        if (!traffic[move->from].writer)
            return;
        move = &m->a->moves.at[traffic[move->from].writer - 1];
    }
}

static void run_cycle(Mover *m, Move *move)
{
    Allocator *a = m->a;
    /* A register may hold a wider value than the one that it is about to get. */
    const Move *reader = move;
    while (reader->from != move->to)
        reader = &a->moves.at[a->traffic.at[reader->from].writer - 1];

    Registers spare = spare_registers(m, reader->type);
    RegOrSlot shelter =
        spare ? ra_pick(a, spare, 0, NO_REGISTER) : ra_take_slot(a, reader->type, a->position);
    copy(m, reader->type, shelter, move->to);
    m->unread |= as_set(shelter);
    run_chain(m, move, move->to, shelter);
    m->unread &= ~as_set(shelter);
    if (!spare)
        ra_free_slot(a, reader->type, shelter);
}

static void count_traffic(Mover *m)
{
    Allocator *a = m->a;
    /* The table is all zeros between flushes, and so is the memory that it grows into. */
    RESERVE(a->arena, a->traffic, MAX_REGISTERS + a->frame.bytes / SLOT_UNIT);
    for (int i = 0; i < a->moves.count; i++) {
        Move *move = &a->moves.at[i];
        if (move->to == move->from) {
            move->done = true;
            m->settled |= as_set(move->to);
            continue;
        }
        a->traffic.at[move->to].writer = i + 1;
        if (move->from >= 0)
            a->traffic.at[move->from].readers++;
        m->unread |= as_set(move->from);
    }
}

void ra_flush_moves(Allocator *a, Registers kept)
{
    Mover m = {.a = a, .settled = kept};
    Move *moves = a->moves.at;
    count_traffic(&m);
    /* Stores go first, since they leave registers spare. */
    for (int i = 0; i < a->moves.count; i++)
        if (!moves[i].done && place_is_register(moves[i].from) && place_is_slot(moves[i].to) &&
            !a->traffic.at[moves[i].to].readers)
            run_chain(&m, &moves[i], 0, 0);
    for (int i = 0; i < a->moves.count; i++)
        if (!moves[i].done && !a->traffic.at[moves[i].to].readers)
            run_chain(&m, &moves[i], 0, 0);
    for (int i = 0; i < a->moves.count; i++)
        if (!moves[i].done)
            run_cycle(&m, &moves[i]);
    a->moves.count = 0;
}

void ra_call(Allocator *a, KValue call, KValue target)
{
    const Machine *machine = a->machine;
    KValues inputs = a->insts[call].control->inputs;
    for (int i = 0; i < inputs.count; i++)
        ra_add_move(a, machine->arguments[i], inputs.at[i], ra_place(a, inputs.at[i]));
    if (target)
        ra_add_move(a, machine->call_target, target, ra_place(a, target));
    for (Registers rest = ra_lasting(a, a->position) & ~machine->callee_saved; rest;
         rest &= rest - 1)
        ra_evict(a, first_register(rest));
    ra_flush_moves(a, machine->callee_saved);
    ra_result_in(a, machine->call_result);
}
