"""Measures the worst error of each real function on JAX's default backend, against mpmath.

    JAX_PLATFORMS=sprat python tools/measure_accuracy.py [--samples N]

Prints the figures of docs/accuracy.md. Exits with 1 if an error is above 2 ULP, or if a special
value comes out differently from NumPy's.

mpmath is too slow for millions of samples, so NumPy's long double ranks them first, and mpmath
measures the worst of them.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import lax
from mpmath import mp

Array = np.typing.NDArray[Any]
Dtype = type[np.floating[Any]]
Sampler = Callable[[np.random.Generator, Dtype, int], Sequence[Array]]

ALLOWED_ULP = 2.0
FINALISTS = 100


def spread(rng: np.random.Generator, dtype: Dtype, count: int) -> Array:
    """A third of any bit pattern; the rest within a radius between 1/4 and 1,024."""
    patterns = np.frombuffer(rng.bytes(count // 3 * np.dtype(dtype).itemsize), dtype)
    rest = count - len(patterns)
    moderate = rng.uniform(-1, 1, rest) * 2.0 ** rng.integers(-2, 11, rest)
    return rng.permutation(np.concatenate([patterns, moderate.astype(dtype)]))


def numbers(rng: np.random.Generator, dtype: Dtype, count: int) -> list[Array]:
    return [spread(rng, dtype, count)]


def pairs(rng: np.random.Generator, dtype: Dtype, count: int) -> list[Array]:
    return [spread(rng, dtype, count), spread(rng, dtype, count)]


def angles(rng: np.random.Generator, dtype: Dtype, count: int) -> list[Array]:
    """A quarter lie next to a multiple of pi / 2, where the reduction cancels."""
    multiples = np.floor(2.0 ** rng.uniform(0, 50, count // 4)) * np.arccos(np.longdouble(0))
    return [np.concatenate([multiples.astype(dtype), spread(rng, dtype, count - count // 4)])]


def powers(rng: np.random.Generator, dtype: Dtype, count: int) -> list[Array]:
    """Exponents that spread the results over the whole range of the type."""
    bases = np.abs(spread(rng, dtype, count))
    logarithms = rng.uniform(-1, 1, count) * np.log(np.finfo(dtype).max)
    return [bases, (logarithms / np.log(bases)).astype(dtype)]


@dataclass(frozen=True)
class Function:
    name: str
    measured: Callable[..., jax.Array]
    rough: Callable[..., Array]
    exact: Callable[..., Any]
    sampler: Sampler = numbers


FUNCTIONS = (
    Function("exp", lax.exp, np.exp, mp.exp),
    Function("expm1", lax.expm1, np.expm1, mp.expm1),
    Function("log", lax.log, np.log, mp.log),
    Function("log1p", lax.log1p, np.log1p, mp.log1p),
    Function("tanh", lax.tanh, np.tanh, mp.tanh),
    Function("sin", lax.sin, np.sin, mp.sin, angles),
    Function("cos", lax.cos, np.cos, mp.cos, angles),
    Function("tan", lax.tan, np.tan, mp.tan, angles),
    Function("atan2", lax.atan2, np.arctan2, mp.atan2, pairs),
    Function("pow", lax.pow, np.power, mp.power, powers),
    Function("sqrt", lax.sqrt, np.sqrt, mp.sqrt),
    Function("rsqrt", lax.rsqrt, lambda x: 1 / np.sqrt(x), lambda x: 1 / mp.sqrt(x)),
    Function("cbrt", lax.cbrt, np.cbrt, lambda x: mp.sign(x) * mp.cbrt(abs(x))),
)


def is_normal(x: Array, dtype: Dtype) -> Array:
    info = np.finfo(dtype)
    return np.asarray((np.abs(x) >= info.smallest_normal) & (np.abs(x) <= info.max))


def evaluate(function: Function, operands: Sequence[Array]) -> tuple[Array, Array]:
    got = np.asarray(jax.jit(function.measured)(*operands))
    return got, function.rough(*(x.astype(np.longdouble) for x in operands))


def worst_error(function: Function, dtype: Dtype, count: int) -> float:
    """In units in the last place of the exact result, where operands and result are normal."""
    operands = function.sampler(np.random.default_rng(0), dtype, count)
    got, rough = evaluate(function, operands)
    counted = np.all([is_normal(x, dtype) for x in (*operands, rough)], axis=0)
    units = np.ldexp(np.longdouble(1), np.frexp(rough)[1] - np.finfo(dtype).nmant - 1)
    estimates = np.where(counted, np.nan_to_num(np.abs(got - rough) / units, nan=np.inf), -1)

    def error_at(i: int) -> float:
        exact = function.exact(*(mp.mpf(float(x[i])) for x in operands))
        unit = mp.ldexp(1, mp.frexp(exact)[1] - np.finfo(dtype).nmant - 1)
        return float(abs(float(got[i]) - exact) / unit) if np.isfinite(got[i]) else np.inf

    return max(error_at(i) for i in np.argsort(estimates)[-FINALISTS:] if counted[i])


def special_values_agree(function: Function, dtype: Dtype) -> bool:
    """Whether zeros, infinities and NaNs come out where they should, and with the right signs."""
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_normal, 0.5, 1, 2, 3, info.max, np.inf, np.nan], dtype)
    arity = len(function.sampler(np.random.default_rng(0), dtype, 1))
    operands = [x.ravel() for x in np.meshgrid(*[np.concatenate([sizes, -sizes])] * arity)]
    got, rough = evaluate(function, operands)
    want = rough.astype(dtype)
    same = (got == want) & (np.signbit(got) == np.signbit(want))
    special = np.where(np.isnan(want), np.isnan(got), same)
    return bool(np.where(np.isfinite(want) & (want != 0), np.isfinite(got), special).all())


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures the error of each real function.")
    parser.add_argument("--samples", type=int, default=2_000_000, help="for each function and type")
    count = parser.parse_args().samples
    jax.config.update("jax_enable_x64", True)
    mp.prec = 200
    np.seterr(all="ignore")

    print("| Function | f32 | f64 | Special values |\n|---|---|---|---|")
    passed = True
    for function in FUNCTIONS:
        dtypes = (np.float32, np.float64)
        errors = [worst_error(function, dtype, count) for dtype in dtypes]
        agree = all(special_values_agree(function, dtype) for dtype in dtypes)
        passed &= agree and max(errors) <= ALLOWED_ULP
        verdict = "right" if agree else "wrong"
        print(f"| `{function.name}` | {errors[0]:.2f} | {errors[1]:.2f} | {verdict} |", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
