/* Loads and stores. */
#include "emit/x86_64/emitter.h"

static const struct {
    int bytes;
    uint16_t load, store;               /* of a scalar */
    uint16_t vector_load, vector_store; /* the store needs AVX-512 */
} narrow_forms[] = {
    [K_AS_I8] = {1, X86_MOVSX_8, X86_MOV_STORE8, X86_VPMOVSXBD, X86_VPMOVDB},
    [K_AS_U8] = {1, X86_MOVZX_8, X86_MOV_STORE8, X86_VPMOVZXBD, X86_VPMOVDB},
    [K_AS_I16] = {2, X86_MOVSX_16, X86_MOV_STORE16, X86_VPMOVSXWD, X86_VPMOVDW},
    [K_AS_U16] = {2, X86_MOVZX_16, X86_MOV_STORE16, X86_VPMOVZXWD, X86_VPMOVDW},
};

static X86Op vector_load_op(const KInst *load)
{
    if (load->storage != K_AS_IS)
        return narrow_forms[load->storage].vector_load;
    return k_kind_bytes(load->type.kind) == 8 ? X86_VMOVUPD : X86_VMOVUPS;
}

static void load(Emitter *e, KValue value, X86Operand address)
{
    const KInst *inst = &e->insts[value];
    int result = ra_result(e->allocator, value), size = x86_size(inst->type);
    if (inst->op == K_LOAD_SPLAT)
        x86_emit(e, x86_broadcast_op(inst->type), size, result, 0, address);
    else if (inst->storage == K_AS_IS)
        x86_load(e, inst->type, result, address);
    else if (inst->type.lanes == 1)
        x86_emit(e, narrow_forms[inst->storage].load, size, result, 0, address);
    else
        x86_emit(e, vector_load_op(inst), size, result, 0, address);
}

static void load_masked(Emitter *e, KValue value, X86Operand address)
{
    const KInst *inst = &e->insts[value];
    int size = x86_size(inst->type), mask = x86_use(e, inst->args[2]);
    int result = ra_result(e->allocator, value);
    if (e->has_avx512) {
        X86Inst *made = x86_emit(e, vector_load_op(inst), size, result, 0, address);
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

static void store_avx512(Emitter *e, const KInst *inst, X86Operand address)
{
    KType type = e->insts[inst->args[2]].type;
    X86Op op = k_kind_bytes(type.kind) == 8 ? X86_VMOVUPD_STORE : X86_VMOVUPS_STORE;
    int mask = inst->op == K_STORE_MASKED ? x86_use(e, inst->args[3]) : 0;
    if (inst->storage != K_AS_IS)
        op = narrow_forms[inst->storage].vector_store;
    x86_emit(e, op, x86_size(type), x86_use(e, inst->args[2]), 0, address)->mask = (uint8_t)mask;
}

static void store_narrow(Emitter *e, const KInst *inst, X86Operand address)
{
    static const uint16_t by_bytes[] = {
        [4] = X86_VMOVD_STORE, [8] = X86_VMOVQ_STORE, [16] = X86_VMOVUPS_STORE};
    KValue x = inst->args[2];
    int lanes = e->insts[x].type.lanes, bytes = narrow_forms[inst->storage].bytes;
    int total = lanes * bytes;
    if (lanes == 1)
        x86_emit(e, narrow_forms[inst->storage].store, bytes, x86_use(e, x), 0, address);
    else if (e->has_avx512)
        store_avx512(e, inst, address);
    else
        x86_emit(e, by_bytes[total], 16, x86_pack(e, x, bytes), 0, address);
}

static void store(Emitter *e, const KInst *inst, X86Operand address)
{
    KValue x = inst->args[2];
    KType type = e->insts[x].type;
    if (inst->storage != K_AS_IS)
        store_narrow(e, inst, address);
    else if (x86_is_folded(e, x, K_EXTRACT))
        x86_store_lane(e, &e->insts[x], address);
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
        store_avx512(e, inst, address);
        break;
    case K_PREFETCH:
        x86_emit(e, X86_PREFETCHT0, 0, 0, 0, address);
        break;
    default:
        load(e, value, address);
    }
}
