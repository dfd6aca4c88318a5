/* What the register allocator knows of a machine, and the code that it asks an emitter for. */
#ifndef SPRAT_EMIT_REGALLOC_MACHINE_H
#define SPRAT_EMIT_REGALLOC_MACHINE_H

#include "kernel/ir.h"

/* The registers of all banks share one numbering. */
enum { MAX_REGISTERS = 64, NO_REGISTER = -1, MAX_ARGUMENTS = 6 };
typedef uint64_t Registers;
typedef enum { BANK_GENERAL, BANK_VECTOR, BANK_MASK, BANK_COUNT } Bank;

static inline Registers register_bit(int reg)
{
    return (Registers)1 << reg;
}

static inline int first_register(Registers set)
{
    return __builtin_ctzll(set);
}

static inline int count_registers(Registers set)
{
    return __builtin_popcountll(set);
}

/* Where a value is: a register's number, a stack slot above those, or minus a K_CONSTANT. */
typedef int32_t RegOrSlot;
enum { SLOT_UNIT = 8 };

static inline bool place_is_register(RegOrSlot place)
{
    return place >= 0 && place < MAX_REGISTERS;
}

static inline bool place_is_slot(RegOrSlot place)
{
    return place >= MAX_REGISTERS;
}

/* From the stack pointer. The function's stack area lies at 0, below the slots. */
static inline int slot_offset(RegOrSlot slot)
{
    return (slot - MAX_REGISTERS) * SLOT_UNIT;
}

/* A point in the code, after which more can be inserted. Labels are sites. */
typedef int32_t Site;

typedef struct Emitter Emitter;

typedef struct {
    Site (*site)(Emitter *e); /* where code goes now */
    void (*seek)(Emitter *e, Site site);
    void (*seek_out_of_line)(Emitter *e); /* where nothing falls in; it must end in a jump */
    Site (*new_label)(Emitter *e);
    void (*place_label)(Emitter *e, Site label);
    void (*align_loop)(Emitter *e);
    void (*jump)(Emitter *e, Site label);
    /* At least one side is a register. Only a constant may change the condition flags. */
    void (*move)(Emitter *e, KType type, RegOrSlot to, RegOrSlot from);
    void (*branch)(Emitter *e, KValue condition, bool when, Site label);
    /* Adds `step`, which may be 0, to the register, and jumps if (index < end) == when. It must
     * not ask for a register. */
    void (*count)(Emitter *e, int index, int64_t step, KValue end, bool when, Site label);
    void (*instruction)(Emitter *e, KValue value); /* any but a loop or an if */
} EmitterHooks;

typedef struct {
    Registers banks[BANK_COUNT]; /* without mask registers, vector masks go in vectors */
    Registers callee_saved;
    const Registers *claims; /* for each KOp, the registers that it takes for itself */
    uint8_t arguments[MAX_ARGUMENTS];
    uint8_t call_target, call_result;
    KType widest[BANK_COUNT]; /* a type that fills a register */
    const EmitterHooks *hooks;
} Machine;

/* What instruction selection has decided for an instruction. */
typedef struct {
    bool folded;        /* it has no code or register of its own: its users read its args */
    uint8_t immediates; /* bit i is set if args[i] needs no register */
} Selection;

static inline bool is_general(KType type)
{
    return type.lanes <= 1 && !k_kind_is_float(type.kind);
}

static inline Bank bank_of(const Machine *machine, KType type)
{
    if (type.lanes <= 1)
        return k_kind_is_float(type.kind) ? BANK_VECTOR : BANK_GENERAL;
    return k_kind_is_mask(type.kind) && machine->banks[BANK_MASK] ? BANK_MASK : BANK_VECTOR;
}

#endif
