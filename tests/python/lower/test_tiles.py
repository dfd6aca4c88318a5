"""Loops whose vectors are shuffled: short rows, transpositions, tables and scans.

The sizes leave part of a vector and part of a tile over, on every instruction set.
"""

import ctypes
import functools
import itertools
import mmap

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import sprat

TYPES = ["uint8", "float8_e4m3fn", "bfloat16", "float16", "float32", "float64", "complex64"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "int64"]


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


def any_bits(shape, dtype):
    """Floats include signalling NaNs with payloads, and subnormals."""
    dtype = jnp.dtype(dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    data[::3] |= 0x7C
    return data.view(dtype).reshape(shape)


def guarded(x, at_end):
    """A copy that ends or starts at a page that cannot be read."""
    page = mmap.PAGESIZE
    size = -(-x.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for guard in (memory, memory[-page:]):
        assert ctypes.CDLL(None).mprotect(guard.ctypes, ctypes.c_size_t(page), 0) == 0
    copy = memory[page + (size - x.nbytes) * at_end :][: x.nbytes]
    copy[:] = np.frombuffer(x.tobytes(), np.uint8)
    return copy.view(x.dtype).reshape(x.shape)


def assert_same_bits(program, *arguments):
    """`program` takes NumPy or its JAX twin first, and returns a list."""
    lowered = jax.jit(functools.partial(program, jnp)).lower(*arguments)
    loaded = sprat.Client().compile_and_load(lowered)
    for at_end in (False, True):
        results = loaded(*(guarded(x, at_end) for x in arguments))
        for i, (got, want) in enumerate(zip(results, program(np, *arguments), strict=True)):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), i
            assert got.tobytes() == want.tobytes(), i


def spare_bytes(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().memory_analysis().temp_size_in_bytes


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("row", range(2, 10))
def test_moves_of_short_rows_keep_every_bit(dtype, row):
    def moves(xp, x, planes):
        strided = [x[:, 1], x[:, :-1], x[::2], x.ravel()[::-row]]
        flipped = [x[::-1], x[:, ::-1], xp.roll(x, 1, 1)]
        return [x.T, planes.T, xp.stack(list(planes), 1), planes[0].repeat(row), *strided, *flipped]

    assert_same_bits(moves, any_bits((203, row), dtype), any_bits((row, 203), dtype))


@pytest.mark.parametrize("dtype", [*TYPES, "complex128"])
@pytest.mark.parametrize("shape", [(64, 128), (77, 131), (1100, 70), (9, 8, 8), (3, 18, 5, 34)])
def test_transpositions_keep_every_bit(dtype, shape):
    orders = list(itertools.permutations(range(len(shape))))[1::2]
    assert_same_bits(lambda xp, x: [*map(x.transpose, orders), xp.rot90(x)], any_bits(shape, dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("row", [2, 3, 4, 5, 7, 8, 9, 16, 37])
def test_reductions_and_scans_of_short_rows(dtype, row):
    def totals(xp, x):
        sums = [x.sum(axis, dtype) for axis in (0, 1)] + [x.cumsum(1, dtype), x.cumsum(0, dtype)]
        return [*sums, x.max(0), x.min(1), x.argmax(1), (x > 0).all(1), x - x[:, :1] + x[0]]

    assert_same_bits(totals, any_bits((1203, row), dtype))


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float32"])
@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
@pytest.mark.parametrize("shape", [(150, 170), (70, 90, 3)])
def test_pads_that_repeat_the_array(dtype, mode, shape):
    widths = [(2, 3), (1, 2), (0, 0)][: len(shape)]
    assert_same_bits(lambda xp, x: [xp.pad(x, widths, mode)], any_bits(shape, dtype))


@pytest.mark.parametrize("mode", ["reflect", "edge"])
def test_such_a_pad_takes_one_pass(mode):
    x = np.ones((300, 300), np.float32)
    assert spare_bytes(lambda x: jnp.pad(x, 2, mode), x) < x.nbytes / 10


@pytest.mark.parametrize(("source", "target"), [*itertools.permutations("BhfQ", 2)])
@pytest.mark.parametrize("count", [8, 4008])
def test_bitcasts_between_sizes(source, target, count):
    def casts(xp, x):
        return [x.view(target), x.view(target)[::-1], xp.roll(x, 1).view(target)]

    assert_same_bits(casts, any_bits((count,), source))


def test_a_bitcast_is_read_before_its_array_is_overwritten():
    def step(_, x):
        return x.view(np.uint8)[::-1].view(np.uint32) + x

    x = want = any_bits((1000,), np.uint32)
    for _ in range(3):
        want = want.view(np.uint8)[::-1].copy().view(np.uint32) + want
    run = jax.jit(lambda x, steps: lax.fori_loop(0, steps, step, x), donate_argnums=0)
    assert_array_equal(run(jnp.array(x), 3), want)


def test_a_bitcast_needs_no_memory():
    x = any_bits((1 << 16,), np.uint32)
    assert spare_bytes(lambda x: x.view(np.uint8) + 1, x) == 0


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("length", [2, 5, 16, 31, 64, 100, 256, 500])
def test_small_tables(dtype, length):
    def look_up(xp, table, at):
        return [table[at % length], xp.take(table, at.astype(np.uint8), mode="clip")]

    assert_same_bits(look_up, any_bits((length,), dtype), any_bits((333,), np.int32))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(300, 5), (40, 150), (3, 9000)])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_extreme_together_with_its_place(dtype, shape, axis):
    numbers = [-np.inf, -1, -0.0, 0, 2, np.inf, np.nan]
    rare = 0.5 / shape[axis]
    chances = np.array([1, 1, 1, 1, rare, rare, rare])
    x = np.random.default_rng(0).choice(numbers, shape, p=chances / chances.sum())

    def search(x):
        return x.max(axis), x.argmax(axis), (-x).min(axis), (-x).argmin(axis)

    results = jax.jit(search)(x.astype(jnp.dtype(dtype)))
    for got, want in zip(results, search(x), strict=True):
        assert_array_equal(np.asarray(got, np.float64), want)
    has_zero = ((x == 0) & ~np.signbit(x)).any(axis) & (x.max(axis) == 0)
    assert not np.signbit(np.asarray(results[0], np.float64)[has_zero]).any()


@pytest.mark.parametrize("length", [17, 100, 513, 70_001])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_sum_of_positive_terms_never_falls(length, reverse):
    x = np.random.default_rng(0).random((2, length), np.float32) ** 40
    order = slice(None, None, -1 if reverse else 1)
    sums = np.asarray(lax.cumsum(x, 1, reverse))[:, order]
    assert (np.diff(sums) >= 0).all()
    np.testing.assert_allclose(sums, x[:, order].cumsum(1, np.float64), rtol=2e-6, atol=1e-37)


def test_any_byte_but_zero_is_true():
    data = np.arange(1000, dtype=np.uint8) * 2 % 8
    x, truth = data.view(bool), data != 0

    def logic(x):
        return ~x, x & x[::-1], x ^ x[::-1], x.sum(), x.reshape(-1, 2).any(1), x * 3.0

    for got, want in zip(jax.jit(logic)(x), logic(truth), strict=True):
        assert_array_equal(got, want)
