/* Gives out registers and stack slots, and evicts the value that is needed latest. */
#include <assert.h>

#include "base/numbers.h"
#include "emit/regalloc/allocation.h"

/* How far to follow partners, and how many open loops to weigh. Bounds keep the walk linear. */
enum { PARTNER_REACH = 6, LOOP_REACH = 3 };

Allocator *ra_new(Arena *arena, const Machine *machine, Emitter *emitter)
{
    Allocator *a = NEW(arena, Allocator);
    a->arena = arena;
    a->machine = machine;
    a->hooks = machine->hooks;
    a->emitter = emitter;
    return a;
}

/* ---- Slots ---- */

static void grow_frame(Allocator *a, int64_t bytes)
{
    if (bytes > MAX_FRAME_BYTES)
        arena_failf(a->arena, ERROR_RESOURCE_EXHAUSTED,
                    "%s keeps too many values at once: it needs more than %d KiB of stack",
                    a->function->name, MAX_FRAME_BYTES >> 10);
    a->frame.bytes = (int)bytes;
}

/* Slots have SLOT_UNIT bytes, times 2 to this power. */
static int slot_order(const Allocator *a, KType type)
{
    if (k_type_bytes(type) <= SLOT_UNIT || bank_of(a->machine, type) == BANK_MASK)
        return 0;
    return __builtin_ctz((unsigned)k_type_bytes(type) / SLOT_UNIT);
}

/* Only values that were in registers when a slot was freed can pass it over, so this is short. */
RegOrSlot ra_take_slot(Allocator *a, KType type, int since)
{
    int order = slot_order(a, type);
    FreeSlot *slots = a->free_slots[order].at;
    for (int i = a->free_slots[order].count - 1; i >= 0; i--) {
        if (slots[i].since > since)
            continue;
        RegOrSlot slot = slots[i].slot;
        int later = --a->free_slots[order].count - i;
        memmove(&slots[i], &slots[i + 1], (size_t)later * sizeof *slots);
        return slot;
    }
    int bytes = SLOT_UNIT << order;
    int64_t offset = round_up(a->frame.bytes, bytes);
    grow_frame(a, offset + bytes);
    a->frame.alignment = MAX(a->frame.alignment, bytes);
    return MAX_REGISTERS + (RegOrSlot)(offset / SLOT_UNIT);
}

void ra_free_slot(Allocator *a, KType type, RegOrSlot slot)
{
    int order = slot_order(a, type);
    PUSH(a->arena, a->free_slots[order], (FreeSlot){slot, a->position});
}

static void insert_store(Allocator *a, KValue value, Site site, int reg)
{
    Site resume = a->hooks->site(a->emitter);
    a->hooks->seek(a->emitter, site);
    a->hooks->move(a->emitter, a->insts[value].type, a->holdings.at[value].slot, reg);
    if (resume != site)
        a->hooks->seek(a->emitter, resume);
}

static void store_for_rare_branch(Allocator *a, KValue value)
{
    Registers rest = a->rare->start->occupied;
    while (a->rare->start->owners[first_register(rest)] != value)
        rest &= rest - 1;
    a->holdings.at[value].slot = ra_take_slot(a, a->insts[value].type, a->rare->position);
    insert_store(a, value, a->rare->site, first_register(rest));
}

static void store(Allocator *a, KValue value)
{
    Holding *holding = &a->holdings.at[value];
    const Life *life = &a->lives[value];
    if (a->rare && life->defined <= a->rare->position) {
        store_for_rare_branch(a, value);
        return;
    }
    /* The next value of a carry that lives in a slot can go straight there. */
    RegOrSlot home = a->holdings.at[life->partner].home;
    holding->borrows_slot = place_is_slot(home) && a->lives[life->partner].last <= life->defined;
    holding->slot =
        holding->borrows_slot ? home : ra_take_slot(a, a->insts[value].type, life->defined);
    insert_store(a, value, holding->site, holding->first_register);
}

/* ---- Who holds which register ---- */

static void bind(Allocator *a, KValue value, int reg)
{
    a->file.owners[reg] = value;
    a->file.occupied |= register_bit(reg);
    a->holdings.at[value].reg = a->holdings.at[value].former_register = (int16_t)reg;
}

static void unbind(Allocator *a, int reg)
{
    a->holdings.at[a->file.owners[reg]].reg = NO_REGISTER;
    a->file.owners[reg] = 0;
    a->file.occupied &= ~register_bit(reg);
}

static bool is_in_memory(const Allocator *a, KValue value)
{
    return a->holdings.at[value].slot || !a->lives[value].defined;
}

void ra_evict(Allocator *a, int reg)
{
    if (!is_in_memory(a, a->file.owners[reg]))
        store(a, a->file.owners[reg]);
    unbind(a, reg);
}

void ra_define(Allocator *a, KValue value, int reg)
{
    bind(a, value, reg);
    a->holdings.at[value].first_register = (int16_t)reg;
    a->holdings.at[value].site = a->hooks->site(a->emitter);
}

void ra_advance(Allocator *a)
{
    for (KValue v = a->liveness.dying.at[a->position]; v; v = a->lives[v].next_dying) {
        Holding *holding = &a->holdings.at[v];
        if (holding->reg != NO_REGISTER && a->file.owners[holding->reg] == v)
            unbind(a, holding->reg);
        if (holding->slot && !holding->borrows_slot)
            ra_free_slot(a, a->insts[v].type, holding->slot);
        holding->reg = NO_REGISTER;
        holding->slot = 0;
    }
    a->locked = 0;
    a->position++;
}

Registers ra_lasting(const Allocator *a, int position)
{
    Registers lasting = 0;
    for (Registers rest = a->file.occupied; rest; rest &= rest - 1)
        if (a->lives[a->file.owners[first_register(rest)]].last > position)
            lasting |= register_bit(first_register(rest));
    return lasting;
}

void ra_assume(Allocator *a, const RegisterFile *file)
{
    while (a->file.occupied)
        unbind(a, first_register(a->file.occupied));
    for (Registers rest = file->occupied; rest; rest &= rest - 1) {
        KValue value = file->owners[first_register(rest)];
        if (a->lives[value].last >= a->position)
            bind(a, value, first_register(rest));
    }
}

void ra_start(Allocator *a, const KFunction *function, const Selection *selection)
{
    liveness_find(&a->liveness, a->arena, a->machine, function, selection);
    a->function = function;
    a->insts = function->insts.at;
    a->selection = selection;
    a->lives = a->liveness.lives.at;
    RESERVE(a->arena, a->holdings, function->insts.count);
    for (KValue value = 0; value < function->insts.count; value++)
        a->holdings.at[value] = (Holding){.home = NO_REGISTER,
                                          .next_use = a->lives[value].first_use,
                                          .reg = NO_REGISTER,
                                          .former_register = NO_REGISTER};
    a->position = a->next_loop = 1;
    a->next_call = 0;
    a->file = (RegisterFile){0};
    a->frame = (FrameNeeds){.alignment = SLOT_UNIT};
    grow_frame(a, function->frame_size);
    for (int i = 0; i < SLOT_SIZES; i++)
        a->free_slots[i].count = 0;
}

/* ---- Choosing ---- */

int ra_hint(const Allocator *a, KValue value)
{
    for (int i = 0; i < PARTNER_REACH && a->lives[value].partner; i++) {
        value = a->lives[value].partner;
        if (place_is_register(a->holdings.at[value].home))
            return a->holdings.at[value].home;
    }
    return NO_REGISTER;
}

static bool outlives_a_call(Allocator *a, KValue value)
{
    const int *calls = a->liveness.calls.at;
    int count = a->liveness.calls.count;
    while (a->next_call < count && calls[a->next_call] <= a->position)
        a->next_call++;
    return a->next_call < count && calls[a->next_call] < a->lives[value].last;
}

static Registers prefer(Registers choices, Registers better)
{
    return choices & better ? choices & better : choices;
}

int ra_pick(Allocator *a, Registers choices, KValue value, int hint)
{
    Registers saved = a->machine->callee_saved;
    if (hint != NO_REGISTER)
        choices = prefer(choices, register_bit(hint));
    if (a->loop)
        choices = prefer(prefer(choices, ~a->loop->spoken_for), ~a->loop->facts->claimed);
    if (choices & saved)
        choices = prefer(choices, outlives_a_call(a, value) ? saved : ~saved);
    /* An occupied choice is a dying operand's. */
    int reg = first_register(prefer(choices, a->file.occupied));
    a->frame.used |= register_bit(reg);
    return reg;
}

static int next_use(Allocator *a, KValue value)
{
    const UsePosition *uses = a->liveness.uses.at;
    int *next = &a->holdings.at[value].next_use;
    while (*next && uses[*next].position < a->position)
        *next = uses[*next].next;
    return *next ? uses[*next].position : a->lives[value].last + 1;
}

/* Higher for a value that is needed later. Each loop that ends before then outweighs any distance.
 * A value that a loop has read from its register at the head is needed again by the back edge. */
static int64_t idleness(Allocator *a, int reg)
{
    KValue value = a->file.owners[reg];
    int needed = next_use(a, value);
    int64_t loops_left = 0;
    for (const OpenLoop *loop = a->loop;
         loop && needed > loop->facts->end && loops_left < LOOP_REACH; loop = loop->outer) {
        if (loop->head.owners[reg] == value && a->holdings.at[value].read_at > loop->facts->entry)
            needed = loop->facts->end;
        else
            loops_left++;
    }
    int64_t distance = needed - a->position;
    return (loops_left << 40) + (is_in_memory(a, value) ? 2 * distance : distance);
}

static int idlest(Allocator *a, Registers choices)
{
    assert(choices);
    int best = first_register(choices);
    int64_t most = INT64_MIN;
    for (; choices; choices &= choices - 1) {
        int64_t idle = idleness(a, first_register(choices));
        if (idle > most) {
            most = idle;
            best = first_register(choices);
        }
    }
    return best;
}

int ra_take(Allocator *a, Bank bank, KValue value, int hint)
{
    Registers choices = a->machine->banks[bank] & ~a->locked;
    if (!(choices & ~a->file.occupied))
        ra_evict(a, idlest(a, choices));
    int reg = ra_pick(a, choices & ~a->file.occupied, value, hint);
    a->locked |= register_bit(reg);
    return reg;
}

/* ---- Operands and results ---- */

RegOrSlot ra_locate(const Allocator *a, KValue value)
{
    const Holding *holding = &a->holdings.at[value];
    if (holding->reg != NO_REGISTER)
        return holding->reg;
    assert(holding->slot || a->insts[value].op == K_CONSTANT);
    return holding->slot ? holding->slot : -value;
}

RegOrSlot ra_place(Allocator *a, KValue value)
{
    RegOrSlot place = ra_locate(a, value);
    a->holdings.at[value].read_at = a->position;
    if (place_is_register(place))
        a->locked |= register_bit(place);
    return place;
}

int ra_use(Allocator *a, KValue value)
{
    RegOrSlot place = ra_place(a, value);
    if (place_is_register(place))
        return place;
    int reg = ra_take(a, a->lives[value].bank, value, a->holdings.at[value].former_register);
    a->hooks->move(a->emitter, a->insts[value].type, reg, place);
    /* A constant that selection took for an immediate may be past its last use. */
    if (a->lives[value].last >= a->position)
        bind(a, value, reg);
    return reg;
}

int ra_temporary(Allocator *a, Bank bank)
{
    return ra_take(a, bank, 0, NO_REGISTER);
}

void ra_claim(Allocator *a, Registers registers)
{
    a->locked |= registers;
    while (registers & a->file.occupied) {
        int reg = first_register(registers & a->file.occupied);
        KValue value = a->file.owners[reg];
        Registers vacant = a->machine->banks[a->lives[value].bank] & ~a->file.occupied & ~a->locked;
        if (vacant) {
            int other = ra_pick(a, vacant, value, NO_REGISTER);
            a->hooks->move(a->emitter, a->insts[value].type, other, reg);
            unbind(a, reg);
            bind(a, value, other);
        } else {
            ra_evict(a, reg);
        }
    }
}

bool ra_in_register(const Allocator *a, KValue value)
{
    return a->holdings.at[value].reg != NO_REGISTER;
}

int ra_reusability(const Allocator *a, KValue result, KValue operand)
{
    if (!ra_in_register(a, operand) || a->lives[operand].last > a->position)
        return 0;
    return a->holdings.at[operand].reg == ra_hint(a, result) ? 2 : 1;
}

void ra_result_in(Allocator *a, int claimed)
{
    a->result = claimed;
    a->locked |= register_bit(claimed);
}

int ra_result(Allocator *a, KValue value)
{
    Registers choices = ~a->file.occupied & ~a->locked;
    for (KValue v = a->liveness.dying.at[a->position]; v; v = a->lives[v].next_dying)
        if (ra_in_register(a, v))
            choices |= register_bit(a->holdings.at[v].reg);
    choices &= a->machine->banks[a->lives[value].bank];
    if (!choices)
        return ra_result_apart(a, value);
    ra_result_in(a, ra_pick(a, choices, value, ra_hint(a, value)));
    return a->result;
}

int ra_result_apart(Allocator *a, KValue value)
{
    a->result = ra_take(a, a->lives[value].bank, value, ra_hint(a, value));
    return a->result;
}

int ra_result_over(Allocator *a, KValue value, KValue operand)
{
    RegOrSlot place = ra_place(a, operand);
    if (place_is_register(place) && a->lives[operand].last <= a->position)
        ra_result_in(a, place);
    else
        a->hooks->move(a->emitter, a->insts[operand].type, ra_result_apart(a, value), place);
    return a->result;
}
