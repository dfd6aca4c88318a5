/* The math library's constants. Written by tools/derive_coefficients.py: do not edit. */
#ifndef SPRAT_LOWER_SCALAR_MATH_COEFFICIENTS_H
#define SPRAT_LOWER_SCALAR_MATH_COEFFICIENTS_H

#include "lower/scalar/math/real.h"

/* clang-format off */
static const double LOG2_E = 0x1.71547652b82fep+0;
static const double TWO_OVER_PI = 0x1.45f306dc9c883p-1;
static const double SQRT_HALF = 0x1.6a09e667f3bcdp-1;
static const double CBRT_TWO = 0x1.428a2f98d728bp+0;

/* log(2), as a sum. */
static const Series LN2_PARTS[2] = {
    {2, {
        0x1.62e43p-1, -0x1.05c61p-29,
    }},
    {2, {
        0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56,
    }},
};

/* pi / 2, as a sum. */
static const Series HALF_PI_PARTS[2] = {
    {3, {
        0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50,
    }},
    {3, {
        0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110,
    }},
};

/* 2 / 3, as a sum. */
static const Series TWO_THIRDS_PARTS[2] = {
    {2, {
        0x1.555556p-1, -0x1.555556p-26,
    }},
    {2, {
        0x1.5555555555555p-1, 0x1.5555555555555p-55,
    }},
};

/* log(2), as a sum of positive parts. The first times any exponent is exact. */
static const Series SHORT_LN2_PARTS[2] = {
    {2, {
        0x1.62e4p-1, 0x1.7f7d1cp-20,
    }},
    {2, {
        0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45,
    }},
};

/* exp(r) = 1 + r + r^2 P(r) on [-0.348, 0.348], to 2^-28.2 and 2^-57.9. */
static const Series EXP_TERMS[2] = {
    {5, {
        0x1.fffffcp-2, 0x1.55548ep-3, 0x1.5558ap-5,
        0x1.123c5ep-7, 0x1.6a6318p-10,
    }},
    {10, {
        0x1.000000000000ap-1, 0x1.55555555554f6p-3, 0x1.55555555505d8p-5,
        0x1.11111111287c7p-7, 0x1.6c16c184c5ed9p-10, 0x1.a01a012774757p-13,
        0x1.a0199852fc65dp-16, 0x1.71df2925e3e06p-19, 0x1.28af19fba44a6p-22,
        0x1.ad7d997bc2ec1p-26,
    }},
};

/* expm1(r) = r + r^2 P(r) on [-0.347, 0.347], to 2^-31.0 and 2^-61.5. */
static const Series EXPM1_TERMS[2] = {
    {6, {
        0x1p-1, 0x1.555554p-3, 0x1.5554fp-5,
        0x1.111304p-7, 0x1.6d439p-10, 0x1.9e118p-13,
    }},
    {11, {
        0x1p-1, 0x1.5555555555559p-3, 0x1.555555555554dp-5,
        0x1.111111110f647p-7, 0x1.6c16c16c1aabdp-10, 0x1.a01a01b00d24bp-13,
        0x1.a01a018e2ffd1p-16, 0x1.71ddf7ee80f8ap-19, 0x1.27e512d9d59b2p-22,
        0x1.af5f72838ae06p-26, 0x1.1f1af4d90a992p-29,
    }},
};

/* tanh(r) = r + r^3 P(r^2) on [0, 0.1734], to 2^-32.5 and 2^-57.7. */
static const Series TANH_TERMS[2] = {
    {3, {
        -0x1.55554ep-2, 0x1.1105a2p-3, -0x1.afe178p-5,
    }},
    {6, {
        -0x1.55555555554bcp-2, 0x1.11111110e08d7p-3, -0x1.ba1ba1168dfdep-5,
        0x1.664ec9ae1d154p-6, -0x1.223c6760fdb51p-7, 0x1.c38122a27e082p-9,
    }},
};

/* 2 atanh(s) = 2 s + s^3 P(s^2) on [0, 0.1716], to 2^-30.2 and 2^-59.5. */
static const Series LOG_TERMS[2] = {
    {3, {
        0x1.55557ap-1, 0x1.995ed6p-2, 0x1.31e096p-2,
    }},
    {7, {
        0x1.5555555555592p-1, 0x1.999999997ff25p-2, 0x1.24924941e1105p-2,
        0x1.c71c5213fe8c6p-3, 0x1.74663d1d9e5bcp-3, 0x1.39a1e0c8957f5p-3,
        0x1.2f04297b36977p-3,
    }},
};

/* 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) on [0, 0.1716], to 2^-36.8 and 2^-66.3. */
static const Series LONG_LOG_TERMS[2] = {
    {3, {
        0x1.999ap-2, 0x1.24528p-2, 0x1.dfa11ep-3,
    }},
    {7, {
        0x1.9999999999b2fp-2, 0x1.2492492457effp-2, 0x1.c71c722d477ccp-3,
        0x1.745ce9ec42cbdp-3, 0x1.3b1eeab22fa4bp-3, 0x1.0f8003da1fcap-3,
        0x1.0e41e20fd5c65p-3,
    }},
};

/* sin(r) = r + r^3 P(r^2) on [0, 0.792], to 2^-27.8 and 2^-57.8. */
static const Series SIN_TERMS[2] = {
    {3, {
        -0x1.555544p-3, 0x1.1106cep-7, -0x1.992036p-13,
    }},
    {6, {
        -0x1.5555555555547p-3, 0x1.111111110f597p-7, -0x1.a01a019bb4a41p-13,
        0x1.71de3526951b6p-19, -0x1.ae5e26495118dp-26, 0x1.5d80584fbaa02p-33,
    }},
};

/* cos(r) = 1 - r^2 / 2 + r^4 P(r^2) on [0, 0.792], to 2^-32.8 and 2^-63.7. */
static const Series COS_TERMS[2] = {
    {3, {
        0x1.55554ap-5, -0x1.6c0c1ap-10, 0x1.99e12ep-16,
    }},
    {6, {
        0x1.555555555554ap-5, -0x1.6c16c16c14dd3p-10, 0x1.a01a019c54b5cp-16,
        -0x1.27e4f7c6116a4p-22, 0x1.1ee9bd759a121p-29, -0x1.8f96703892ef1p-37,
    }},
};

/* atan(q) = q + q^3 P(q^2) on [0, 0.5], to 2^-27.5 and 2^-57.8. */
static const Series ATAN_TERMS[2] = {
    {5, {
        -0x1.555512p-2, 0x1.997b1cp-3, -0x1.224b7ep-3,
        0x1.a0127ep-4, -0x1.a4356cp-5,
    }},
    {12, {
        -0x1.5555555555516p-2, 0x1.9999999991162p-3, -0x1.249249215f2cp-3,
        0x1.c71c709182eb1p-4, -0x1.745cf4dd91393p-4, 0x1.3b113f075a9eap-4,
        -0x1.10f32d3f5081bp-4, 0x1.dfea418918702p-5, -0x1.a39c03f751756p-5,
        0x1.57001abaaf6a5p-5, -0x1.c1a13dbfe734dp-6, 0x1.4bb2d7c55c47dp-7,
    }},
};

/* cbrt(m) = P(m) on [0.707, 1.415], to 2^-16.7 and 2^-16.7. */
static const Series CBRT_TERMS[2] = {
    {5, {
        0x1.ce8b54p-2, 0x1.cf2ffep-1, -0x1.121e34p-1,
        0x1.bbf264p-3, -0x1.3537c8p-5,
    }},
    {5, {
        0x1.ce8b542394fbp-2, 0x1.cf2ffd91c54afp-1, -0x1.121e33a2341dcp-1,
        0x1.bbf2642a6d268p-3, -0x1.3537c84169a4ep-5,
    }},
};

/* 2 / pi in fixed point. The first word is its whole part. */
static const uint64_t TWO_OVER_PI_WORDS[20] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
    0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};
/* clang-format on */

#endif
