"""Derives the math library's constants and prints src/lower/scalar/math/coefficients.h.

    python tools/derive_coefficients.py > src/lower/scalar/math/coefficients.h

Each polynomial is the shortest whose weighted error meets its bound. Lawson's iteration (least
squares, reweighted by the error) brings it near the minimax one. Its coefficients are then rounded
one at a time, and the later ones fitted again to make up for each rounding.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mpmath import mp

mp.prec = 256

Real = Any  # mpmath has no type annotations.
PRECISIONS = (24, 53)
NODES = 64
TWO_OVER_PI_WORDS = 20


@dataclass(frozen=True)
class Fit:
    """`whole(t) = known(t) + factor(t) * P(t ** power)`, for `low <= t <= high`."""

    name: str
    formula: str
    whole: Callable[[Real], Real]
    known: Callable[[Real], Real]
    factor: Callable[[Real], Real]
    power: int
    low: float
    high: float
    bits: tuple[float, float]  # of relative accuracy, for f32 and f64


# Each interval has a margin for the rounding errors of the reduction that leads to it.
FITS = (
    Fit("EXP", "exp(r) = 1 + r + r^2 P(r)",
        mp.exp, lambda r: 1 + r, lambda r: r**2, 1, -0.348, 0.348, (27, 56)),
    Fit("EXPM1", "expm1(r) = r + r^2 P(r)",
        mp.expm1, lambda r: r, lambda r: r**2, 1, -0.347, 0.347, (27, 56)),
    Fit("TANH", "tanh(r) = r + r^3 P(r^2)",
        mp.tanh, lambda r: r, lambda r: r**3, 2, 0, 0.1734, (26, 55)),
    Fit("LOG", "2 atanh(s) = 2 s + s^3 P(s^2)",
        lambda s: 2 * mp.atanh(s), lambda s: 2 * s, lambda s: s**3, 2, 0, 0.1716, (27, 56)),
    Fit("LONG_LOG", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        lambda s: 2 * mp.atanh(s), lambda s: 2 * s + 2 * s**3 / 3, lambda s: s**5,
        2, 0, 0.1716, (34, 66)),
    Fit("SIN", "sin(r) = r + r^3 P(r^2)",
        mp.sin, lambda r: r, lambda r: r**3, 2, 0, 0.792, (27, 56)),
    Fit("COS", "cos(r) = 1 - r^2 / 2 + r^4 P(r^2)",
        mp.cos, lambda r: 1 - r**2 / 2, lambda r: r**4, 2, 0, 0.792, (27, 56)),
    Fit("ATAN", "atan(q) = q + q^3 P(q^2)",
        mp.atan, lambda q: q, lambda q: q**3, 2, 0, 0.5, (27, 56)),
    Fit("CBRT", "cbrt(m) = P(m)",
        mp.cbrt, lambda _: 0, lambda _: 1, 1, 0.707, 1.415, (15, 15)),
)  # fmt: skip


def rounded(number: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +number


def least_squares(
    columns: Sequence[Sequence[Real]], target: Sequence[Real], weights: Sequence[Real]
) -> list[Real]:
    weighted = [[w * x for w, x in zip(weights, column, strict=True)] for column in columns]
    normal = mp.matrix([[mp.fdot(a, b) for b in columns] for a in weighted])
    return list(mp.lu_solve(normal, mp.matrix([mp.fdot(a, target) for a in weighted])))


def fit_polynomial(fit: Fit, count: int, precision: int) -> tuple[list[Real], Real]:
    """Returns `count` coefficients of `precision` bits, and their worst relative error."""
    middle, radius = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    target = [1 - fit.known(t) / fit.whole(t) for t in nodes]
    scales = [fit.factor(t) / fit.whole(t) for t in nodes]
    columns = [
        [scale * t ** (fit.power * j) for scale, t in zip(scales, nodes, strict=True)]
        for j in range(count)
    ]

    weights = [mp.one] * NODES
    for _ in range(12):
        solution = least_squares(columns, target, weights)
        rows = zip(weights, target, zip(*columns, strict=True), strict=True)
        weights = [weight * abs(want - mp.fdot(row, solution)) for weight, want, row in rows]

    coefficients = []
    for j in range(count):
        coefficient = rounded(least_squares(columns[j:], target, weights)[0], precision)
        target = [want - coefficient * x for want, x in zip(target, columns[j], strict=True)]
        coefficients.append(coefficient)
    return coefficients, max(map(abs, target))


def shortest_polynomial(fit: Fit, bits: float, precision: int) -> tuple[list[Real], Real]:
    fits = (fit_polynomial(fit, count, precision) for count in range(2, 16))
    return next(found for found in fits if found[1] <= mp.mpf(2) ** -bits)


def split(number: Real, precisions: Sequence[int]) -> list[Real]:
    """Parts with the given numbers of bits, whose sum is near `number`."""
    parts: list[Real] = []
    for bits in precisions:
        parts.append(rounded(number - sum(parts), bits))
    return parts


def split_below(number: Real, head_bits: int, precision: int) -> list[Real]:
    """Two positive parts of a number between 1/2 and 1."""
    head = mp.floor(mp.ldexp(number, head_bits)) / 2**head_bits
    return [head, rounded(number - head, precision)]


def c_number(number: Real) -> str:
    digits, exponent = float(number).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def print_rows(items: Sequence[str], indent: int) -> None:
    for start in range(0, len(items), 3):
        print(" " * indent + " ".join(f"{item}," for item in items[start : start + 3]))


def print_series(name: str, comment: str, both: Sequence[Sequence[Real]]) -> None:
    print(f"\n/* {comment} */\nstatic const Series {name}[2] = {{")
    for terms in both:
        print(f"    {{{len(terms)}, {{")
        print_rows([c_number(term) for term in terms], 8)
        print("    }},")
    print("};")


def main() -> None:
    print(
        "/* The math library's constants. Written by tools/derive_coefficients.py: do not edit. */"
    )
    print("#ifndef SPRAT_LOWER_MATH_COEFFICIENTS_H\n#define SPRAT_LOWER_MATH_COEFFICIENTS_H\n")
    print('#include "lower/scalar/math/real.h"\n\n/* clang-format off */')
    for name, number in (
        ("LOG2_E", 1 / mp.ln2),
        ("TWO_OVER_PI", 2 / mp.pi),
        ("SQRT_HALF", mp.sqrt(0.5)),
        ("CBRT_TWO", mp.cbrt(2)),
    ):
        print(f"static const double {name} = {c_number(rounded(number, 53))};")

    for name, comment, number, count in (
        ("LN2_PARTS", "log(2)", mp.ln2, 2),
        ("HALF_PI_PARTS", "pi / 2", mp.pi / 2, 3),
        ("TWO_THIRDS_PARTS", "2 / 3", mp.mpf(2) / 3, 2),
    ):
        print_series(
            name, f"{comment}, as a sum.", [split(number, [p] * count) for p in PRECISIONS]
        )
    print_series(
        "SHORT_LN2_PARTS",
        "log(2), as a sum of positive parts. The first times any exponent is exact.",
        [split_below(mp.ln2, 16, 24), split_below(mp.ln2, 42, 53)],
    )

    for fit in FITS:
        found = [shortest_polynomial(fit, *each) for each in zip(fit.bits, PRECISIONS, strict=True)]
        errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in found)
        comment = f"{fit.formula} on [{fit.low}, {fit.high}], to {errors}."
        print_series(f"{fit.name}_TERMS", comment, [terms for terms, _ in found])

    with mp.workprec(64 * TWO_OVER_PI_WORDS + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * (TWO_OVER_PI_WORDS - 1)))
    print("\n/* 2 / pi in fixed point. The first word is its whole part. */")
    print(f"static const uint64_t TWO_OVER_PI_WORDS[{TWO_OVER_PI_WORDS}] = {{")
    print_rows([f"0x{bits >> 64 * i & 2**64 - 1:016x}" for i in range(TWO_OVER_PI_WORDS)][::-1], 4)
    print("};\n/* clang-format on */\n\n#endif")


if __name__ == "__main__":
    main()
