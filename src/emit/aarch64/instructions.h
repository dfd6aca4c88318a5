/* The AArch64 instructions that Sprat uses, all of ARMv8.0-A but for the dot products (Arm ARM,
 * chapter C4). */
#ifndef SPRAT_EMIT_AARCH64_INSTRUCTIONS_H
#define SPRAT_EMIT_AARCH64_INSTRUCTIONS_H

/* Name, fixed bits, where the shape goes, the sizes of lane that it takes (ANY is 1|2|4|8), where
 * the immediate goes, and its assembly. There a register is %, a view and a field (d, n, m, or a
 * for the immediate). The views: r, w and x are general; f is a scalar float; v is a vector, b its
 * bytes and e one lane; l is a whole register of lanes twice as wide, and p the vector as such. */
/* clang-format off */
#define SPRAT_A64_OPS(X) \
    X(ADD,        0x0b000000, SF,    4|8, SHIFTED,  "add %rd, %rn, %rm, %i") \
    X(SUB,        0x4b000000, SF,    4|8, SHIFTED,  "sub %rd, %rn, %rm, %i") \
    X(SUBS,       0x6b000000, SF,    4|8, SHIFTED,  "subs %rd, %rn, %rm, %i") \
    X(AND,        0x0a000000, SF,    4|8, SHIFTED,  "and %rd, %rn, %rm, %i") \
    X(BIC,        0x0a200000, SF,    4|8, SHIFTED,  "bic %rd, %rn, %rm, %i") \
    X(ORR,        0x2a000000, SF,    4|8, SHIFTED,  "orr %rd, %rn, %rm, %i") \
    X(EOR,        0x4a000000, SF,    4|8, SHIFTED,  "eor %rd, %rn, %rm, %i") \
    X(ADD_IMM,    0x11000000, SF,    4|8, IMM12,    "add %rd, %rn, %i") \
    X(SUB_IMM,    0x51000000, SF,    4|8, IMM12,    "sub %rd, %rn, %i") \
    X(ADDS_IMM,   0x31000000, SF,    4|8, IMM12,    "adds %rd, %rn, %i") \
    X(SUBS_IMM,   0x71000000, SF,    4|8, IMM12,    "subs %rd, %rn, %i") \
    X(AND_IMM,    0x12000000, SF,    4|8, BITMASK,  "and %rd, %rn, %i") \
    X(ORR_IMM,    0x32000000, SF,    4|8, BITMASK,  "orr %rd, %rn, %i") \
    X(EOR_IMM,    0x52000000, SF,    4|8, BITMASK,  "eor %rd, %rn, %i") \
    X(MOVN,       0x12800000, SF,    4|8, IMM16,    "movn %rd, %i") \
    X(MOVZ,       0x52800000, SF,    4|8, IMM16,    "movz %rd, %i") \
    X(MOVK,       0x72800000, SF,    4|8, IMM16,    "movk %rd, %i") \
    X(LSL_IMM,    0x53000000, SF_N,  4|8, LEFT,     "lsl %rd, %rn, %i") \
    X(LSR_IMM,    0x53000000, SF_N,  4|8, RIGHT,    "lsr %rd, %rn, %i") \
    X(ASR_IMM,    0x13000000, SF_N,  4|8, RIGHT,    "asr %rd, %rn, %i") \
    X(EXTR,       0x13800000, SF_N,  4|8, IMM6,     "extr %rd, %rn, %rm, %i") \
    X(LSL,        0x1ac02000, SF,    4|8, NONE,     "lsl %rd, %rn, %rm") \
    X(LSR,        0x1ac02400, SF,    4|8, NONE,     "lsr %rd, %rn, %rm") \
    X(ASR,        0x1ac02800, SF,    4|8, NONE,     "asr %rd, %rn, %rm") \
    X(UDIV,       0x1ac00800, SF,    4|8, NONE,     "udiv %rd, %rn, %rm") \
    X(SDIV,       0x1ac00c00, SF,    4|8, NONE,     "sdiv %rd, %rn, %rm") \
    X(MUL,        0x1b007c00, SF,    4|8, NONE,     "mul %rd, %rn, %rm") \
    X(MSUB,       0x1b008000, SF,    4|8, RA,       "msub %rd, %rn, %rm, %ra") \
    X(SMULL,      0x9b207c00, FIXED, 4|8, NONE,     "smull %xd, %wn, %wm") \
    X(UMULL,      0x9ba07c00, FIXED, 4|8, NONE,     "umull %xd, %wn, %wm") \
    X(SMULH,      0x9b407c00, FIXED, 8,   NONE,     "smulh %xd, %xn, %xm") \
    X(UMULH,      0x9bc07c00, FIXED, 8,   NONE,     "umulh %xd, %xn, %xm") \
    X(CLZ,        0x5ac01000, SF,    4|8, NONE,     "clz %rd, %rn") \
    X(SXTB,       0x93401c00, FIXED, 1,   NONE,     "sxtb %xd, %wn") \
    X(SXTH,       0x93403c00, FIXED, 2,   NONE,     "sxth %xd, %wn") \
    X(SXTW,       0x93407c00, FIXED, 4,   NONE,     "sxtw %xd, %wn") \
    X(CSEL,       0x1a800000, SF,    4|8, COND,     "csel %rd, %rn, %rm, %i") \
    X(CSINC,      0x1a800400, SF,    4|8, COND,     "csinc %rd, %rn, %rm, %i") \
    X(CSNEG,      0x5a800400, SF,    4|8, COND,     "csneg %rd, %rn, %rm, %i") \
    /* Control. The condition of B_IF goes in `d`. */ \
    X(B,          0x14000000, FIXED, 8,   REL26,    "b %i") \
    X(BL,         0x94000000, FIXED, 8,   REL26,    "bl %i") \
    X(B_IF,       0x54000000, FIXED, 8,   REL19,    "b.%cd %i") \
    X(CBZ,        0x34000000, SF,    4|8, REL19,    "cbz %rd, %i") \
    X(CBNZ,       0x35000000, SF,    4|8, REL19,    "cbnz %rd, %i") \
    X(ADR,        0x10000000, FIXED, 8,   REL19,    "adr %xd, %i") \
    X(ADRP,       0x90000000, FIXED, 8,   PAGES,    "adrp %xd, %i") \
    X(BLR,        0xd63f0000, FIXED, 8,   NONE,     "blr %xn") \
    X(RET,        0xd65f03c0, FIXED, 8,   NONE,     "ret") \
    X(NOP,        0xd503201f, FIXED, 8,   NONE,     "nop") \
    X(BRK,        0xd4200000, FIXED, 8,   NONE,     "brk #0") \
    X(PUSH_FRAME, 0xa9bf7bfd, FIXED, 8,   NONE,     "stp x29, x30, [sp, #-16]!") \
    X(POP_FRAME,  0xa8c17bfd, FIXED, 8,   NONE,     "ldp x29, x30, [sp], #16") \
    /* Memory. %s is the suffix of a narrow access. */ \
    X(STR,        0x38000000, SIZE,  1|2|4|8,    ADDRESS, "str%s %rd, %i") \
    X(LDR,        0x38400000, SIZE,  1|2|4|8,    ADDRESS, "ldr%s %rd, %i") \
    X(LDRS,       0x38c00000, SIZE,  1|2,        ADDRESS, "ldrs%s %wd, %i") \
    X(PRFM,       0x38800000, SIZE,  8,          ADDRESS, "prfm pldl1keep, %i") \
    X(FSTR,       0x3c000000, SIZE,  2|4|8|16,   ADDRESS, "str %fd, %i") \
    X(FLDR,       0x3c400000, SIZE,  2|4|8|16,   ADDRESS, "ldr %fd, %i") \
    X(FLDR_PC,    0x1c000000, OPC,   8|16,       REL19,   "ldr %fd, %i") \
    /* Scalar floats. In a conversion, the immediate is the size of the integer, which is %g. */ \
    X(FADD,       0x1e202800, FTYPE, 4|8, NONE,     "fadd %fd, %fn, %fm") \
    X(FSUB,       0x1e203800, FTYPE, 4|8, NONE,     "fsub %fd, %fn, %fm") \
    X(FMUL,       0x1e200800, FTYPE, 4|8, NONE,     "fmul %fd, %fn, %fm") \
    X(FDIV,       0x1e201800, FTYPE, 4|8, NONE,     "fdiv %fd, %fn, %fm") \
    X(FMAX,       0x1e204800, FTYPE, 4|8, NONE,     "fmax %fd, %fn, %fm") \
    X(FMIN,       0x1e205800, FTYPE, 4|8, NONE,     "fmin %fd, %fn, %fm") \
    X(FABS,       0x1e20c000, FTYPE, 4|8, NONE,     "fabs %fd, %fn") \
    X(FNEG,       0x1e214000, FTYPE, 4|8, NONE,     "fneg %fd, %fn") \
    X(FSQRT,      0x1e21c000, FTYPE, 4|8, NONE,     "fsqrt %fd, %fn") \
    X(FRINTN,     0x1e244000, FTYPE, 4|8, NONE,     "frintn %fd, %fn") \
    X(FRINTP,     0x1e24c000, FTYPE, 4|8, NONE,     "frintp %fd, %fn") \
    X(FRINTM,     0x1e254000, FTYPE, 4|8, NONE,     "frintm %fd, %fn") \
    X(FRINTZ,     0x1e25c000, FTYPE, 4|8, NONE,     "frintz %fd, %fn") \
    X(FMADD,      0x1f000000, FTYPE, 4|8, RA,       "fmadd %fd, %fn, %fm, %fa") \
    X(FMSUB,      0x1f008000, FTYPE, 4|8, RA,       "fmsub %fd, %fn, %fm, %fa") \
    X(FNMADD,     0x1f200000, FTYPE, 4|8, RA,       "fnmadd %fd, %fn, %fm, %fa") \
    X(FNMSUB,     0x1f208000, FTYPE, 4|8, RA,       "fnmsub %fd, %fn, %fm, %fa") \
    X(FCMP,       0x1e202000, FTYPE, 4|8, NONE,     "fcmp %fn, %fm") \
    X(FCMP_ZERO,  0x1e202008, FTYPE, 4|8, NONE,     "fcmp %fn, #0.0") \
    X(FCSEL,      0x1e200c00, FTYPE, 4|8, COND,     "fcsel %fd, %fn, %fm, %i") \
    X(FCVT_UP,    0x1e22c000, FIXED, 4,   NONE,     "fcvt %dd, %fn") \
    X(FCVT_DOWN,  0x1e624000, FIXED, 4,   NONE,     "fcvt %fd, %dn") \
    X(FCVT_FROM_H, 0x1ee24000, FIXED, 4,  NONE,     "fcvt %fd, %hn") \
    X(FCVT_TO_H,  0x1e23c000, FIXED, 4,   NONE,     "fcvt %hd, %fn") \
    X(SCVTF,      0x1e220000, FTYPE, 4|8, INTEGER,  "scvtf %fd, %gn") \
    X(UCVTF,      0x1e230000, FTYPE, 4|8, INTEGER,  "ucvtf %fd, %gn") \
    X(FCVTZS,     0x1e380000, FTYPE, 4|8, INTEGER,  "fcvtzs %gd, %fn") \
    X(FCVTZU,     0x1e390000, FTYPE, 4|8, INTEGER,  "fcvtzu %gd, %fn") \
    X(FMOV_OUT,   0x1e260000, SF_N,  4|8, NONE,     "fmov %rd, %fn") \
    X(FMOV_IN,    0x1e270000, SF_N,  4|8, NONE,     "fmov %fd, %rn") \
    /* Vectors of bits. */ \
    X(V_AND,      0x0e201c00, Q,     ANY, NONE,     "and %bd, %bn, %bm") \
    X(V_BIC,      0x0e601c00, Q,     ANY, NONE,     "bic %bd, %bn, %bm") \
    X(V_ORR,      0x0ea01c00, Q,     ANY, NONE,     "orr %bd, %bn, %bm") \
    X(V_EOR,      0x2e201c00, Q,     ANY, NONE,     "eor %bd, %bn, %bm") \
    X(V_BSL,      0x2e601c00, Q,     ANY, NONE,     "bsl %bd, %bn, %bm") \
    X(V_BIT,      0x2ea01c00, Q,     ANY, NONE,     "bit %bd, %bn, %bm") \
    X(V_BIF,      0x2ee01c00, Q,     ANY, NONE,     "bif %bd, %bn, %bm") \
    X(V_MVN,      0x2e205800, Q,     ANY, NONE,     "mvn %bd, %bn") \
    X(V_CNT,      0x0e205800, Q,     ANY, NONE,     "cnt %bd, %bn") \
    X(V_ZERO,     0x6f00e400, FIXED, 8,   NONE,     "movi %vd, #0") \
    /* Vectors of integers. One that changes the width takes the narrow shape. If that is a whole \
     * register, it is the form (%2) for the upper half. */ \
    X(V_ADD,      0x0e208400, Q_SIZE, ANY,   NONE,  "add %vd, %vn, %vm") \
    X(V_SUB,      0x2e208400, Q_SIZE, ANY,   NONE,  "sub %vd, %vn, %vm") \
    X(V_MUL,      0x0e209c00, Q_SIZE, 1|2|4, NONE,  "mul %vd, %vn, %vm") \
    X(V_NEG,      0x2e20b800, Q_SIZE, ANY,   NONE,  "neg %vd, %vn") \
    X(V_ABS,      0x0e20b800, Q_SIZE, ANY,   NONE,  "abs %vd, %vn") \
    X(V_SMIN,     0x0e206c00, Q_SIZE, 1|2|4, NONE,  "smin %vd, %vn, %vm") \
    X(V_SMAX,     0x0e206400, Q_SIZE, 1|2|4, NONE,  "smax %vd, %vn, %vm") \
    X(V_UMIN,     0x2e206c00, Q_SIZE, 1|2|4, NONE,  "umin %vd, %vn, %vm") \
    X(V_UMAX,     0x2e206400, Q_SIZE, 1|2|4, NONE,  "umax %vd, %vn, %vm") \
    X(V_UMAXP,    0x2e20a400, Q_SIZE, 4,     NONE,  "umaxp %vd, %vn, %vm") \
    X(V_USHL,     0x2e204400, Q_SIZE, ANY,   NONE,  "ushl %vd, %vn, %vm") \
    X(V_SSHL,     0x0e204400, Q_SIZE, ANY,   NONE,  "sshl %vd, %vn, %vm") \
    X(V_CLZ,      0x2e204800, Q_SIZE, 1|2|4, NONE,  "clz %vd, %vn") \
    X(V_UADDLP,   0x2e202800, Q_SIZE, 1|2|4, NONE,  "uaddlp %pd, %vn") \
    X(V_ADDV,     0x0e31b800, Q_SIZE, 1,     NONE,  "addv %fd, %vn") \
    X(V_CMEQ,     0x2e208c00, Q_SIZE, ANY,   NONE,  "cmeq %vd, %vn, %vm") \
    X(V_CMGT,     0x0e203400, Q_SIZE, ANY,   NONE,  "cmgt %vd, %vn, %vm") \
    X(V_CMGE,     0x0e203c00, Q_SIZE, ANY,   NONE,  "cmge %vd, %vn, %vm") \
    X(V_CMHI,     0x2e203400, Q_SIZE, ANY,   NONE,  "cmhi %vd, %vn, %vm") \
    X(V_CMHS,     0x2e203c00, Q_SIZE, ANY,   NONE,  "cmhs %vd, %vn, %vm") \
    X(V_XTN,      0x0e212800, Q_SIZE, 1|2|4, NONE,  "xtn%2 %vd, %ln") \
    X(V_ADDP,     0x0e20bc00, Q_SIZE, 4,     NONE,  "addp %vd, %vn, %vm") \
    X(V_SMULL,    0x0e20c000, Q_SIZE, 2,     NONE,  "smull%2 %ld, %vn, %vm") \
    X(V_SDOT,     0x0e009400, Q_SIZE, 4,     NONE,  "sdot %vd, %bn, %bm") \
    X(V_UDOT,     0x2e009400, Q_SIZE, 4,     NONE,  "udot %vd, %bn, %bm") \
    X(V_UMULL,    0x2e20c000, Q_SIZE, 4,     NONE,  "umull%2 %ld, %vn, %vm") \
    X(V_SXTL,     0x0f00a400, Q_IMMH, 1|2|4, NONE,  "sshll%2 %ld, %vn, #0") \
    X(V_UXTL,     0x2f00a400, Q_IMMH, 1|2|4, NONE,  "ushll%2 %ld, %vn, #0") \
    X(V_SHL,      0x0f005400, Q_IMMH, ANY,   V_LEFT,  "shl %vd, %vn, %i") \
    X(V_USHR,     0x2f000400, Q_IMMH, ANY,   V_RIGHT, "ushr %vd, %vn, %i") \
    X(V_SSHR,     0x0f000400, Q_IMMH, ANY,   V_RIGHT, "sshr %vd, %vn, %i") \
    X(V_SRI,      0x2f004400, Q_IMMH, ANY,   V_RIGHT, "sri %vd, %vn, %i") \
    /* Vectors of floats. */ \
    X(V_FADD,     0x0e20d400, Q_SZ,  4|8, NONE,     "fadd %vd, %vn, %vm") \
    X(V_FSUB,     0x0ea0d400, Q_SZ,  4|8, NONE,     "fsub %vd, %vn, %vm") \
    X(V_FMUL,     0x2e20dc00, Q_SZ,  4|8, NONE,     "fmul %vd, %vn, %vm") \
    X(V_FDIV,     0x2e20fc00, Q_SZ,  4|8, NONE,     "fdiv %vd, %vn, %vm") \
    X(V_FMAX,     0x0e20f400, Q_SZ,  4|8, NONE,     "fmax %vd, %vn, %vm") \
    X(V_FMIN,     0x0ea0f400, Q_SZ,  4|8, NONE,     "fmin %vd, %vn, %vm") \
    X(V_FMLA,     0x0e20cc00, Q_SZ,  4|8, NONE,     "fmla %vd, %vn, %vm") \
    X(V_FMLS,     0x0ea0cc00, Q_SZ,  4|8, NONE,     "fmls %vd, %vn, %vm") \
    X(V_FMUL_BY,  0x0f809000, Q_SZ,  4|8, NONE,     "fmul %vd, %vn, %em[0]") \
    X(V_FMLA_BY,  0x0f801000, Q_SZ,  4|8, NONE,     "fmla %vd, %vn, %em[0]") \
    X(V_FMLS_BY,  0x0f805000, Q_SZ,  4|8, NONE,     "fmls %vd, %vn, %em[0]") \
    X(V_FABS,     0x0ea0f800, Q_SZ,  4|8, NONE,     "fabs %vd, %vn") \
    X(V_FNEG,     0x2ea0f800, Q_SZ,  4|8, NONE,     "fneg %vd, %vn") \
    X(V_FSQRT,    0x2ea1f800, Q_SZ,  4|8, NONE,     "fsqrt %vd, %vn") \
    X(V_FRINTN,   0x0e218800, Q_SZ,  4|8, NONE,     "frintn %vd, %vn") \
    X(V_FRINTM,   0x0e219800, Q_SZ,  4|8, NONE,     "frintm %vd, %vn") \
    X(V_FRINTP,   0x0ea18800, Q_SZ,  4|8, NONE,     "frintp %vd, %vn") \
    X(V_FRINTZ,   0x0ea19800, Q_SZ,  4|8, NONE,     "frintz %vd, %vn") \
    X(V_FCMEQ,    0x0e20e400, Q_SZ,  4|8, NONE,     "fcmeq %vd, %vn, %vm") \
    X(V_FCMGE,    0x2e20e400, Q_SZ,  4|8, NONE,     "fcmge %vd, %vn, %vm") \
    X(V_FCMGT,    0x2ea0e400, Q_SZ,  4|8, NONE,     "fcmgt %vd, %vn, %vm") \
    X(V_SCVTF,    0x0e21d800, Q_SZ,  4|8, NONE,     "scvtf %vd, %vn") \
    X(V_UCVTF,    0x2e21d800, Q_SZ,  4|8, NONE,     "ucvtf %vd, %vn") \
    X(V_FCVTZS,   0x0ea1b800, Q_SZ,  4|8, NONE,     "fcvtzs %vd, %vn") \
    X(V_FCVTZU,   0x2ea1b800, Q_SZ,  4|8, NONE,     "fcvtzu %vd, %vn") \
    X(V_FCVTL,    0x0e217800, Q_HALF, 2|4, NONE,    "fcvtl%2 %ld, %vn") \
    X(V_FCVTN,    0x0e216800, Q_HALF, 2|4, NONE,    "fcvtn%2 %vd, %ln") \
    /* Lanes. The immediate of V_INS is the lane written, plus 16 times the lane read (%j). */ \
    X(V_DUP,      0x0e000400, Q,     ANY, LANE,     "dup %vd, %en[%i]") \
    X(V_DUP_IN,   0x0e000c00, Q_LANE, ANY, NONE,    "dup %vd, %rn") \
    X(V_INS,      0x6e000400, FIXED, ANY, LANES,    "mov %ed[%i], %en[%j]") \
    X(V_INS_IN,   0x4e001c00, FIXED, ANY, LANE,     "mov %ed[%i], %rn") \
    X(V_GET,      0x5e000400, FIXED, ANY, LANE,     "mov %fd, %en[%i]") \
    X(V_GET_OUT,  0x0e003c00, Q_WIDE, ANY, LANE,    "umov %rd, %en[%i]") \
    X(V_ZIP1,     0x0e003800, Q_SIZE, ANY, NONE,    "zip1 %vd, %vn, %vm") \
    X(V_ZIP2,     0x0e007800, Q_SIZE, ANY, NONE,    "zip2 %vd, %vn, %vm") \
    X(V_UZP1,     0x0e001800, Q_SIZE, 1|2|4, NONE,  "uzp1 %vd, %vn, %vm") \
    X(V_UZP2,     0x0e005800, Q_SIZE, 1|2|4, NONE,  "uzp2 %vd, %vn, %vm") \
    X(V_TRN1,     0x0e002800, Q_SIZE, 1|2|4, NONE,  "trn1 %vd, %vn, %vm") \
    X(V_TRN2,     0x0e006800, Q_SIZE, 1|2|4, NONE,  "trn2 %vd, %vn, %vm") \
    X(V_REV64,    0x0e200800, Q_SIZE, 1|2|4, NONE,  "rev64 %vd, %vn") \
    X(V_EXT,      0x6e000000, FIXED, 8,   IMM4,     "ext %bd, %bn, %bm, %i") \
    X(V_TBL,      0x4e000000, FIXED, 8,   NONE,     "tbl %bd, {%bn}, %bm") \
    X(V_TBX,      0x4e001000, FIXED, 8,   NONE,     "tbx %bd, {%bn}, %bm")
/* clang-format on */

#endif
