/* Loads and stores. */
#include "emit/x86_64/emitter.h"

static void load(Emitter *e, KValue value, X86Operand address)
{
    const KInst *inst = &e->insts[value];
    int result = ra_result(e->allocator, value);
    if (inst->op == K_LOAD_SPLAT)
        x86_emit(e, x86_broadcast_op(inst->type), x86_size(inst->type), result, 0, address);
    else
        x86_load(e, inst->type, result, address);
}

static void load_masked(Emitter *e, KValue value, X86Operand address)
{
    const KInst *inst = &e->insts[value];
    int size = x86_size(inst->type), mask = x86_use(e, inst->args[2]);
    int result = ra_result(e->allocator, value);
    if (e->has_avx512) {
        X86Inst *made = x86_emit(e, x86_masked_move_op(inst->type.kind), size, result, 0, address);
        made->mask = (uint8_t)mask;
        made->zeroing = true;
    } else {
        X86Op op = k_kind_bytes(inst->type.kind) == 8 ? X86_VMASKMOVPD : X86_VMASKMOVPS;
        x86_emit(e, op, size, result, mask, address);
    }
}

/* The instruction keeps the lanes that are masked off, and clears its mask. */
static void gather(Emitter *e, KValue value, X86Operand address)
{
    const KInst *inst = &e->insts[value];
    RegOrSlot mask = ra_place(e->allocator, inst->args[2]);
    int pending = ra_temporary(e->allocator, BANK_MASK);
    int result = ra_result_apart(e->allocator, value);
    X86Op op = k_kind_bytes(inst->type.kind) == 8 ? X86_VGATHERQPD : X86_VGATHERDPS;
    x86_move(e, e->insts[inst->args[2]].type, pending, mask);
    x86_clear_vector(e, result);
    x86_emit(e, op, x86_size(inst->type), result, 0, address)->mask = (uint8_t)pending;
}

static void store_masked(Emitter *e, const KInst *inst, X86Operand address)
{
    static const ByWidth ops = {X86_VMOVDQU8_STORE, X86_VMOVDQU16_STORE, X86_VMOVUPS_STORE,
                                X86_VMOVUPD_STORE};
    KType type = e->insts[inst->args[2]].type;
    int mask = x86_use(e, inst->args[3]);
    x86_emit(e, ops[x86_width(type.kind)], x86_size(type), x86_use(e, inst->args[2]), 0, address)
        ->mask = (uint8_t)mask;
}

static void store(Emitter *e, const KInst *inst, X86Operand address)
{
    KValue x = inst->args[2];
    KType type = e->insts[x].type;
    if (e->selection[x].folded)
        x86_store_part(e, &e->insts[x], address);
    else if (x86_is_immediate(&e->insts[x]))
        x86_emit(e, X86_MOV_IMM, x86_size(type), 0, 0, address)->imm = (int32_t)e->insts[x].imm;
    else
        x86_store(e, type, address, x86_use(e, x));
}

void x86_access(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    X86Operand address = x86_address(e, value);
    switch (inst->op) {
    case K_LOAD_MASKED:
        load_masked(e, value, address);
        break;
    case K_GATHER:
        gather(e, value, address);
        break;
    case K_STORE:
        store(e, inst, address);
        break;
    case K_STORE_MASKED:
        store_masked(e, inst, address);
        break;
    case K_PREFETCH:
        x86_emit(e, X86_PREFETCHT0, 0, 0, 0, address);
        break;
    default:
        load(e, value, address);
    }
}
