/* Division by a constant, through a multiplication by its rounded-up inverse (the method of
 * Granlund and Montgomery). Throughout, `log` is the divisor's logarithm, rounded up. */
#include "kernel/build/graph.h"

/* 2^power / divisor + 1, modulo 2^64. */
static int64_t inverse(int power, uint64_t divisor)
{
    uint64_t quotient = 0;
    uint64_t rest = 1;
    for (int i = 0; i < power; i++) {
        bool goes = rest >= divisor - rest;
        rest = 2 * rest - (goes ? divisor : 0);
        quotient = 2 * quotient + goes;
    }
    return (int64_t)(quotient + 1);
}

static KValue unsigned_quotient(KBuilder *k, KValue x, uint64_t divisor)
{
    KType type = k_type(k, x);
    KRange range = k_range(k, x);
    int width = k_kind_bits(type.kind);
    int log = k_bit_length(divisor - 1);
    if (k_is_power_of_two(divisor))
        return k_with(k, K_SHR, x, log);
    if (range.low < 0) {
        /* The inverse has one bit more than a lane, so that bit's share is added afterwards. */
        KValue high = k_with(k, K_UMUL_HIGH, x, inverse(width + log, divisor));
        KValue half = k_with(k, K_SHR, k_binary(k, K_SUB, x, high), 1);
        return k_with(k, K_SHR, k_binary(k, K_ADD, high, half), log - 1);
    }
    if ((uint64_t)range.high < divisor)
        return k_uniform(k, type, 0);
    int bits = k_bit_length((uint64_t)range.high);
    if (2 * bits < width)
        return k_with(k, K_SHR, k_with(k, K_MUL, x, inverse(bits + log, divisor)), bits + log);
    return k_with(k, K_SHR, k_with(k, K_UMUL_HIGH, x, inverse(width - 1 + log, divisor)), log - 1);
}

static KValue signed_quotient(KBuilder *k, KValue x, uint64_t divisor)
{
    if (divisor == 1 || k_range(k, x).low >= 0)
        return unsigned_quotient(k, x, divisor);
    int width = k_kind_bits(k_type(k, x).kind);
    int log = k_bit_length(divisor - 1);
    KValue sign = k_with(k, K_SAR, x, width - 1);
    if (k_is_power_of_two(divisor))
        return k_with(k, K_SAR, k_binary(k, K_ADD, x, k_with(k, K_SHR, sign, width - log)), log);
    KValue high = k_with(k, K_MUL_HIGH, x, inverse(width - 1 + log, divisor));
    return k_binary(k, K_SUB, k_with(k, K_SAR, k_binary(k, K_ADD, high, x), log - 1), sign);
}

KValue k_divide_by_constant(KBuilder *k, const KInst *inst)
{
    KValue x = inst->args[0];
    int64_t constant;
    if (!k_is_constant(k, inst->args[1], &constant) || constant == 0)
        return 0;
    bool is_signed = inst->op == K_SDIV || inst->op == K_SREM;
    bool remainder = inst->op == K_SREM || inst->op == K_UREM;
    bool negative = is_signed && constant < 0;
    uint64_t divisor = negative ? -(uint64_t)constant : k_unsigned(inst->type.kind, constant);
    if (remainder && k_is_power_of_two(divisor) && (!is_signed || k_range(k, x).low >= 0))
        return k_with(k, K_AND, x, (int64_t)(divisor - 1));
    KValue quotient = is_signed ? signed_quotient(k, x, divisor) : unsigned_quotient(k, x, divisor);
    if (remainder)
        return k_binary(k, K_SUB, x, k_with(k, K_MUL, quotient, (int64_t)divisor));
    return negative ? k_unary(k, K_NEG, quotient) : quotient;
}
