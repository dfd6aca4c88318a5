/* One x86-64 instruction, as data and as bytes. */
#ifndef SPRAT_EMIT_X86_64_ENCODE_H
#define SPRAT_EMIT_X86_64_ENCODE_H

#include <stdbool.h>
#include <stdint.h>

#include "emit/x86_64/instructions.h"

#define X(name, ...) X86_##name,
typedef enum {
    X86_NONE,
    X86_INSTRUCTIONS(X) X86_ROW_COUNT,
    /* The assembler handles these itself. */
    X86_LABEL,
    X86_ALIGN,
    X86_JUMP,          /* to the label `rm.displacement`, on the condition `imm` */
    X86_CALL_FUNCTION, /* number `imm` */
} X86Op;
#undef X

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };
enum { K0 = 16, XMM0 = 32 };
/* As bases, these two are relative to the instruction pointer. */
enum { BASE_LITERAL = 64, BASE_FUNCTION, NO_INDEX = RSP };

/* Flipping the low bit negates a condition. */
typedef enum {
    CC_BELOW = 2,
    CC_ABOVE_EQ,
    CC_EQ,
    CC_NE,
    CC_BELOW_EQ,
    CC_ABOVE,
    CC_SIGN,
    CC_PARITY = 10,
    CC_LT = 12,
    CC_GE,
    CC_LE,
    CC_GT,
    CC_ALWAYS,
} X86Condition;

/* Memory at base + index * scale + displacement, or with a scale of 0 the register `base`. */
typedef struct {
    uint8_t base, index, scale;
    bool broadcast;
    int32_t displacement;
} X86Operand;

typedef struct {
    uint16_t op;  /* X86Op */
    uint8_t size; /* in bytes: of the vectors, or else of the general registers */
    uint8_t reg, vvvv;
    uint8_t mask; /* a mask register, or 0 */
    bool zeroing;
    X86Operand rm;
    int32_t imm; /* or a condition, or the fourth register */
    int32_t next;
} X86Inst;

/* The values of the table's columns. */
enum { X86_LEGACY, X86_VEX, X86_EVEX, X86_BOTH };
enum { X86_NP, X86_P66, X86_PF3, X86_PF2 };
enum { X86_M0, X86_M0F, X86_M38, X86_M3A };
enum { X86_W0, X86_W1, X86_WE, X86_WS };
enum { X86_D0, X86_D1, X86_D2, X86_D3, X86_D4, X86_D5, X86_D6, X86_D7, X86_NO, X86_MEM };
enum { X86_G = X86_MEM + 1, X86_G8, X86_G16, X86_G32, X86_G64 };
enum { X86_V = X86_G64 + 1, X86_VH, X86_XMM, X86_YMM, X86_K };
enum { FULL = -1, HALF = -2, QUARTER = -4, EIGHTH = -6 };
enum {
    IMM8 = 1 << 0,
    IMM32 = 1 << 1,
    SHORTENS = 1 << 2,     /* opcode + 2 takes the immediate as a signed byte */
    IMM_REGISTER = 1 << 3, /* a fourth register, in the top of an immediate byte */
    CONDITIONAL = 1 << 4,  /* the condition is added to the opcode */
    IN_OPCODE = 1 << 5,    /* and here the register */
    STORES = 1 << 6,       /* `rm` is written and not read */
    BROADCASTS = 1 << 7,   /* under EVEX, memory may be one element: 8 bytes if W is set, or 4 */
    MASKS = 1 << 8,        /* Sprat uses it with a mask */
    GATHERS = 1 << 9,      /* the index is a vector */
    SETS_L = 1 << 10,
    FROM_32 = 1 << 11, /* the least size */
    FROM_64 = 1 << 12,
};

typedef struct {
    uint8_t schemes, prefix, map, opcode, w, reg, vvvv, rm;
    int8_t memory;
    uint16_t flags;
} X86Row;

extern const X86Row x86_rows[X86_ROW_COUNT];

static inline X86Operand x86_direct(int reg)
{
    return (X86Operand){.base = (uint8_t)reg, .index = NO_INDEX};
}

static inline X86Operand x86_at(int base, int32_t displacement)
{
    return (X86Operand){
        .base = (uint8_t)base, .index = NO_INDEX, .scale = 1, .displacement = displacement};
}

static inline int x86_memory_bytes(X86Op op, int size)
{
    int8_t memory = x86_rows[op].memory;
    return memory < 0 ? size >> (-memory / 2) : memory;
}

static inline int x86_broadcast_bytes(X86Op op)
{
    return x86_rows[op].w == X86_W0 ? 4 : 8;
}

enum { X86_MAX_LENGTH = 15 };

typedef struct {
    int length;
    int displacement_at;
} X86Encoded;

/* Takes the shortest scheme that can hold the operands. */
X86Encoded x86_encode(const X86Inst *inst, uint8_t *out);

#endif
