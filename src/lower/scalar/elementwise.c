/* Sends each elementwise operation to the code for its class of element. */
#include "lower/scalar/integer.h"
#include "lower/scalar/math/complex.h"
#include "lower/scalar/math/functions.h"
#include "lower/scalar/narrow.h"

/* An operation on floats is one instruction, or a function of the math library. */
static const struct {
    KOp instruction;
    KValue (*unary)(const Real *m, KValue x);
    KValue (*binary)(const Real *m, KValue a, KValue b);
} FLOAT_OPERATIONS[OP_COUNT] = {
    [OP_ABS] = {.instruction = K_ABS},
    [OP_NEGATE] = {.instruction = K_NEG},
    [OP_FLOOR] = {.unary = real_floor},
    [OP_CEIL] = {.unary = real_ceil},
    [OP_ROUND_EVEN] = {.instruction = K_ROUND},
    [OP_SQRT] = {.instruction = K_SQRT},
    [OP_ADD] = {.instruction = K_ADD},
    [OP_SUBTRACT] = {.instruction = K_SUB},
    [OP_MULTIPLY] = {.instruction = K_MUL},
    [OP_DIVIDE] = {.instruction = K_DIV},
    [OP_IS_FINITE] = {.unary = is_finite},
    [OP_SIGN] = {.unary = real_sign},
    [OP_ROUND_AWAY] = {.unary = real_round_away},
    [OP_RSQRT] = {.unary = real_rsqrt},
    [OP_CBRT] = {.unary = real_cbrt},
    [OP_EXP] = {.unary = real_exp},
    [OP_EXP2] = {.unary = real_exp2},
    [OP_EXPM1] = {.unary = real_expm1},
    [OP_LOG] = {.unary = real_log},
    [OP_LOG2] = {.unary = real_log2},
    [OP_LOG1P] = {.unary = real_log1p},
    [OP_LOGISTIC] = {.unary = real_logistic},
    [OP_SIN] = {.unary = real_sin},
    [OP_COS] = {.unary = real_cos},
    [OP_TAN] = {.unary = real_tan},
    [OP_TANH] = {.unary = real_tanh},
    [OP_REMAINDER] = {.binary = real_remainder},
    [OP_MAXIMUM] = {.binary = real_maximum},
    [OP_MINIMUM] = {.binary = real_minimum},
    [OP_POWER] = {.binary = real_power},
    [OP_ATAN2] = {.binary = real_atan2},
};

static KValue unrounded_operation(const Real *m, Opcode code, const KValue *operands)
{
    KOp instruction = FLOAT_OPERATIONS[code].instruction;
    if (FLOAT_OPERATIONS[code].unary)
        return FLOAT_OPERATIONS[code].unary(m, operands[0]);
    if (FLOAT_OPERATIONS[code].binary)
        return FLOAT_OPERATIONS[code].binary(m, operands[0], operands[1]);
    if (k_op_info[instruction].arg_count == 1)
        return k_unary(m->k, instruction, operands[0]);
    if (k_op_info[instruction].arg_count == 2)
        return k_binary(m->k, instruction, operands[0], operands[1]);
    if (code == OP_FMA)
        return k_multiply_add(m->k, operands[0], operands[1], operands[2]);
    return code == OP_IMAG ? number(m, 0) : 0;
}

static KValue narrow_float_operation(KBuilder *k, Opcode code, ElementType element,
                                     const KValue *operands)
{
    if ((code == OP_ABS || code == OP_NEGATE) && is_symmetric(element))
        return change_narrow_sign(k, element, code, operands[0]);
    KValue floats[3] = {0};
    for (int i = 0; i < op_info[code].operand_count; i++)
        floats[i] = decode_narrow(k, element, operands[i]);
    Real m = real_format(k, K_F32);
    KValue result = unrounded_operation(&m, code, floats);
    if (!result || code == OP_IS_FINITE)
        return result;
    if (element == ELEMENT_BF16 && FLOAT_OPERATIONS[code].instruction &&
        k_type(k, result).lanes > 1)
        return round_tidy_bf16(k, result);
    bool is_exact = opcode_is(code, OP_EXACT) && is_symmetric(element);
    return (is_exact ? encode_narrow : round_to_narrow)(k, element, result);
}

static KValue float_operation(KBuilder *k, Opcode code, ElementType element, const KValue *operands)
{
    if (code == OP_REAL)
        return operands[0];
    if (is_narrow_float(element))
        return narrow_float_operation(k, code, element, operands);
    if (code == OP_COMPLEX)
        return k_tuple(k, operands[0], operands[1]);
    Real m = real_format(k, element_kind(element));
    return unrounded_operation(&m, code, operands);
}

static KValue complex_element_operation(KBuilder *k, Opcode code, ElementType element,
                                        const KValue *operands)
{
    if (code == OP_MAXIMUM || code == OP_MINIMUM) {
        KValue a = operands[0];
        Direction direction = code == OP_MAXIMUM ? DIRECTION_GE : DIRECTION_LE;
        KValue wins = compare_elements(k, element, direction, false, a, operands[1]);
        KValue nan = k_compare(k, K_UNORDERED, k_field(k, a, 0), k_field(k, a, 1));
        return k_select(k, k_binary(k, K_OR, wins, nan), a, operands[1]);
    }
    Real m = real_format(k, element_kind(element));
    return complex_operation(&m, code, operands);
}

/* Gives 0 for an operation that the type does not have. */
static KValue try_elementwise(KBuilder *k, Opcode code, ElementType element, const KValue *operands)
{
    if (code == OP_SELECT)
        return k_select(k, operands[0], operands[1], operands[2]);
    if (code == OP_CLAMP) {
        KValue raised = try_elementwise(k, OP_MAXIMUM, element, operands);
        KValue bounded[3] = {raised, operands[2]};
        return raised ? try_elementwise(k, OP_MINIMUM, element, bounded) : 0;
    }
    switch (element_info[element].class) {
    case CLASS_BOOL:
        return bool_operation(k, code, operands);
    case CLASS_SIGNED:
    case CLASS_UNSIGNED:
        return integer_operation(k, code, element, operands);
    case CLASS_FLOAT:
        return float_operation(k, code, element, operands);
    case CLASS_COMPLEX:
        return complex_element_operation(k, code, element, operands);
    default:
        return 0;
    }
}

KValue apply_elementwise(KBuilder *k, Opcode code, ElementType element, const KValue *operands)
{
    KValue result = try_elementwise(k, code, element, operands);
    if (!result)
        arena_failf(k_arena(k), ERROR_UNIMPLEMENTED, "%s is not implemented for %s",
                    op_info[code].name, element_info[element].name);
    return result;
}

KValue lower_elementwise(KBuilder *k, const Op *op, const KValue *operands)
{
    ElementType element = op->operands[0]->type.element;
    switch (op->code) {
    case OP_CONVERT:
        return convert_element(k, element, op->results[0].type.element, operands[0]);
    case OP_BITCAST:
        return bitcast_element(k, element, op->results[0].type.element, operands[0]);
    case OP_COMPARE:
        return compare_elements(k, element, (Direction)op_number(op, COMPARE_DIRECTION),
                                op_number(op, COMPARE_TOTAL_ORDER), operands[0], operands[1]);
    case OP_REDUCE_PRECISION:
        return reduce_precision(k, element, op_number(op, PRECISION_EXPONENT_BITS),
                                op_number(op, PRECISION_MANTISSA_BITS), operands[0]);
    default:
        break;
    }
    KValue result = try_elementwise(k, op->code, element, operands);
    if (!result)
        op_fail(k_arena(k), op, ERROR_UNIMPLEMENTED, "not implemented for elements of type %s",
                element_info[element].name);
    return result;
}
