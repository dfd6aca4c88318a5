/* Functions by the System V convention: frames, jumps and calls, around the other families. */
#include "base/numbers.h"
#include "emit/x86_64/emitter.h"

enum { PAGE_BYTES = 4096, CALL_ALIGNMENT = 16, WORD = 8 };

static void emit_bare(Emitter *e, X86Op op)
{
    x86_emit(e, op, 0, 0, 0, x86_direct(RAX));
}

static void emit_with_immediate(Emitter *e, X86Op op, int reg, int64_t imm)
{
    x86_emit(e, op, WORD, 0, 0, x86_direct(reg))->imm = (int32_t)imm;
}

static void jump_if(Emitter *e, X86Condition condition, Site label)
{
    x86_emit(e, X86_JUMP, 0, 0, 0, (X86Operand){.displacement = label})->imm = condition;
}

/* ---- What the allocator asks for ---- */

static Site current_site(Emitter *e)
{
    return e->as.cursor;
}

static void seek(Emitter *e, Site site)
{
    e->as.cursor = site;
}

static void seek_out_of_line(Emitter *e)
{
    seek(e, e->out_of_line);
}

static Site new_label(Emitter *e)
{
    return x86_new_label(&e->as);
}

static void place_label(Emitter *e, Site label)
{
    x86_place(&e->as, label);
}

static void align_loop(Emitter *e)
{
    emit_bare(e, X86_ALIGN);
}

static void jump(Emitter *e, Site label)
{
    jump_if(e, CC_ALWAYS, label);
}

static void branch(Emitter *e, KValue condition, bool when, Site label)
{
    jump_if(e, x86_test(e, condition) ^ !when, label);
}

static void count(Emitter *e, int index, int64_t step, KValue end, bool when, Site label)
{
    if (step > INT32_MAX)
        x86_emit(e, X86_ADD, WORD, index, 0, x86_repeated(e, K_I64, step, X86_ADD, WORD));
    else if (step)
        emit_with_immediate(e, X86_ADD_IMM, index, step);
    if (x86_is_immediate(&e->insts[end]))
        emit_with_immediate(e, X86_CMP_IMM, index, e->insts[end].imm);
    else
        x86_emit(e, X86_CMP, WORD, index, 0, x86_source(e, end, X86_CMP, WORD));
    jump_if(e, when ? CC_LT : CC_GE, label);
}

/* ---- Instructions that concern the function as a whole ---- */

static void take_address(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    X86Operand address = x86_at(inst->op == K_FRAME ? RSP : BASE_FUNCTION, (int32_t)inst->imm);
    x86_emit(e, X86_LEA, WORD, ra_result(e->allocator, value), 0, address);
}

static void call(Emitter *e, KValue value)
{
    KValue target = e->insts[value].args[0];
    if (e->selection[value].immediates) {
        ra_call(e->allocator, value, 0);
        emit_with_immediate(e, X86_CALL_FUNCTION, RAX, e->insts[target].imm);
        return;
    }
    ra_call(e->allocator, value, target);
    /* Foreign code may use SSE. Even if this function has no wide vectors, its caller may. */
    emit_bare(e, X86_VZEROUPPER);
    x86_emit(e, X86_CALL, WORD, 0, 0, x86_direct(e->machine.call_target));
}

static void check(Emitter *e, KValue value)
{
    int status = x86_use(e, e->insts[value].args[0]);
    if (!e->failures[status])
        e->failures[status] = new_label(e);
    x86_emit(e, X86_TEST, 4, status, 0, x86_direct(status));
    jump_if(e, CC_NE, e->failures[status]);
}

static void instruction(Emitter *e, KValue value)
{
    /* Any other operation goes by its traits. */
    static void (*const families[K_OP_COUNT])(Emitter *, KValue) = {
        [K_COMPARE] = x86_compare, [K_ANY] = x86_compare,    [K_SELECT] = x86_choose,
        [K_SHUFFLE] = x86_shuffle, [K_FRAME] = take_address, [K_FUNCTION] = take_address,
        [K_CALL] = call,           [K_CHECK] = check,
    };
    const KInst *inst = &e->insts[value];
    if (families[inst->op])
        families[inst->op](e, value);
    else if (k_op_is(inst->op, K_ARITHMETIC))
        (is_general(inst->type) ? x86_integer : x86_arithmetic)(e, value);
    else if (k_op_is(inst->op, K_ACCESSES_MEMORY))
        x86_access(e, value);
    else
        (k_op_is(inst->op, K_CONVERTS) ? x86_convert : x86_lanes)(e, value);
}

/* ---- The frame ---- */

/* From the top: saved registers, then `bytes` more. A frame that is aligned beyond what calls
 * need keeps the old stack pointer in its last word. */
typedef struct {
    Registers saved;
    int bytes, alignment;
    bool is_realigned;
} Frame;

static Frame plan_frame(const Emitter *e, FrameNeeds needs)
{
    Frame frame = {.saved = needs.used & e->machine.callee_saved,
                   .alignment = needs.alignment,
                   .is_realigned = needs.alignment > CALL_ALIGNMENT};
    int pushed = WORD * (1 + count_registers(frame.saved));
    frame.bytes = frame.is_realigned ? (int)round_up(needs.bytes + WORD, needs.alignment)
                                     : (int)round_up(needs.bytes + pushed, CALL_ALIGNMENT) - pushed;
    return frame;
}

static void emit_prologue(Emitter *e, Frame frame)
{
    for (int reg = RAX; reg <= R15; reg++)
        if (frame.saved & register_bit(reg))
            x86_emit(e, X86_PUSH, WORD, 0, 0, x86_direct(reg));
    if (frame.is_realigned) {
        x86_emit(e, X86_MOV, WORD, RAX, 0, x86_direct(RSP));
        emit_with_immediate(e, X86_AND_IMM, RSP, -frame.alignment);
    }
    /* Touching each page in turn cannot step over the guard page, whatever aligning has added. */
    int step = PAGE_BYTES - frame.alignment;
    for (int left = frame.bytes; left > 0; left -= step) {
        emit_with_immediate(e, X86_SUB_IMM, RSP, MIN(left, step));
        if (left >= step)
            x86_emit(e, X86_TEST, 4, RAX, 0, x86_at(RSP, 0));
    }
    if (frame.is_realigned)
        x86_emit(e, X86_MOV_STORE, WORD, RAX, 0, x86_at(RSP, frame.bytes - WORD));
}

static void emit_epilogue(Emitter *e, Frame frame)
{
    x86_emit(e, X86_XOR, 4, RAX, 0, x86_direct(RAX));
    place_label(e, e->epilogue);
    if (e->as.uses_wide_vectors)
        emit_bare(e, X86_VZEROUPPER);
    if (frame.is_realigned)
        x86_emit(e, X86_MOV, WORD, RSP, 0, x86_at(RSP, frame.bytes - WORD));
    else if (frame.bytes)
        emit_with_immediate(e, X86_ADD_IMM, RSP, frame.bytes);
    for (int reg = R15; reg >= RAX; reg--)
        if (frame.saved & register_bit(reg))
            x86_emit(e, X86_POP, WORD, 0, 0, x86_direct(reg));
    emit_bare(e, X86_RET);
}

static void emit_failures(Emitter *e)
{
    for (int reg = RAX; reg <= R15; reg++) {
        if (!e->failures[reg])
            continue;
        place_label(e, e->failures[reg]);
        x86_move(e, (KType){K_I32, 1}, RAX, reg);
        jump(e, e->epilogue);
        e->failures[reg] = 0;
    }
}

/* Returns the most that it puts on the stack. */
static int emit_function(Emitter *e, const KFunction *function)
{
    e->insts = function->insts.at;
    e->selection = select_function(e->arena, &e->selector, function);
    x86_begin_function(&e->as, function->insts.count + function->insts.count / 2);

    int first_name = ra_names(e->allocator).count;
    Site start = new_label(e), body = new_label(e);
    e->epilogue = new_label(e);
    e->out_of_line = new_label(e);
    place_label(e, start);
    place_label(e, body);
    place_label(e, e->out_of_line);
    seek(e, body);

    Frame frame = plan_frame(e, ra_function(e->allocator, function, e->selection, start));
    emit_epilogue(e, frame);
    emit_failures(e);
    seek(e, start);
    emit_prologue(e, frame);
    x86_end_function(&e->as);
    CodeNames names = ra_names(e->allocator);
    for (int i = first_name; i < names.count; i++)
        names.at[i].offset = e->as.insts.at[names.at[i].offset].imm;
    return frame.bytes + frame.alignment + WORD * (1 + count_registers(frame.saved));
}

static Machine describe_machine(const Target *target)
{
    enum { WIDE_PAIR = 1 << RAX | 1 << RDX };
    static const Registers claims[K_OP_COUNT] = {
        [K_MUL_HIGH] = WIDE_PAIR, [K_UMUL_HIGH] = WIDE_PAIR, [K_SDIV] = WIDE_PAIR,
        [K_UDIV] = WIDE_PAIR,     [K_SREM] = WIDE_PAIR,      [K_UREM] = WIDE_PAIR,
    };
    static const EmitterHooks hooks = {
        .site = current_site,
        .seek = seek,
        .seek_out_of_line = seek_out_of_line,
        .new_label = new_label,
        .place_label = place_label,
        .align_loop = align_loop,
        .jump = jump,
        .move = x86_move,
        .branch = branch,
        .count = count,
        .instruction = instruction,
    };
    uint8_t lanes = (uint8_t)(target->can.vector_bytes / 4);
    /* As a mask, K0 means none. */
    Registers masks = target->can.has_mask_registers ? (Registers)0xfe << K0 : 0;
    return (Machine){
        .banks = {[BANK_GENERAL] = 0xffff & ~register_bit(RSP),
                  [BANK_VECTOR] = (register_bit(target->can.vector_registers) - 1) << XMM0,
                  [BANK_MASK] = masks},
        .callee_saved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
        .claims = claims,
        .arguments = {RDI, RSI, RDX, RCX, R8, R9},
        .call_target = RAX,
        .call_result = RAX,
        .widest = {{K_I64, 1}, {K_F32, lanes}, {K_MASK32, lanes}},
        .hooks = &hooks,
    };
}

static MachineCode emit_module(Arena *arena, const KModule *module)
{
    Emitter e = {.arena = arena,
                 .has_avx512 = module->target->can.has_mask_registers,
                 .machine = describe_machine(module->target),
                 .selector = {module->target, .choose = x86_choose_args},
                 .as.arena = arena};
    e.allocator = ra_new(arena, &e.machine, &e);
    int *frames = NEW_ARRAY(arena, int, module->functions.count);
    for (int i = 0; i < module->functions.count; i++)
        frames[i] = emit_function(&e, module->functions.at[i]);
    MachineCode code = x86_link(&e.as);
    code.names = ra_names(e.allocator);
    code.stack_size = stack_depth(arena, module, frames);
    return code;
}

const Backend x86_64_backend = {.machine_code = emit_module};
