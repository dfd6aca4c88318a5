"""Sorts, selections and top-k, bit for bit against NumPy's stable sort."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

# On both sides of each change of method, and of the powers of two that a network is padded to.
LENGTHS = [1, 2, 3, 16, 17, 24, 25, 32, 33, 64, 65, 96, 97, 129, 640, 641, 1025, 2048, 2049, 4099]
TYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn, ml_dtypes.int4),
]


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


def sample(dtype, shape, seed=0):
    """Random bits, with ties and extremes; among floats, both zeros and NaNs of any payload."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = rng.integers(-3, 3, (2, *shape))
        return (parts[0] + 1j * parts[1]).astype(dtype)
    if dtype in (np.dtype(bool), np.dtype(ml_dtypes.int4)):
        return rng.integers(-8, 8, shape).clip(0 if dtype.kind == "b" else -8).astype(dtype)
    unsigned = np.dtype(f"u{dtype.itemsize}")
    top = np.iinfo(unsigned).max
    bits = rng.integers(0, top, shape, unsigned, endpoint=True)
    if dtype.kind not in "iu":  # no subnormals, which may compare as zero
        bits |= unsigned.type(top // 8 + 1)
    common = np.array([0, top, top // 2, top // 2 + 1, top - 1, *bits.flat[:3]], unsigned)
    return np.where(rng.random(shape) < 0.3, rng.choice(common, shape), bits).view(dtype)


def comparable(x):
    """The same numbers in a type that NumPy sorts with NaNs last."""
    with np.errstate(invalid="ignore"):
        return x if x.dtype.kind in "biuc" else x.astype(np.float64)


def total_order(x):
    """Integers in the order that `top_k` gives the elements."""
    if x.dtype.kind in "iu":
        return x
    bits = x.view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def assert_same_bits(actual, expected):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def check_sorts(arrays, axis=-1):
    results = jax.jit(lambda xs: [(jnp.sort(x, axis), jnp.argsort(x, axis)) for x in xs])(arrays)
    for x, (values, places) in zip(arrays, results, strict=True):
        expected = np.argsort(comparable(x), axis, kind="stable")
        np.testing.assert_array_equal(places, expected)
        assert_same_bits(values, np.take_along_axis(x, expected, axis))


def check_top_k(x, k):
    values, places = jax.jit(lax.top_k, static_argnums=1)(x, k)
    expected = np.argsort(~total_order(x), kind="stable")[..., :k]
    np.testing.assert_array_equal(places, expected)
    assert_same_bits(values, np.take_along_axis(x, expected, -1))
    assert_same_bits(jax.jit(lambda x: lax.top_k(x, k)[0])(x), np.asarray(values))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(dtype):
    check_sorts([sample(dtype, (11, length)) for length in (5, 40, 700, 3000)])
    check_sorts([sample(dtype, (70, length)) for length in (3, 20, 70)])


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("lines", [(), (3,), (5,), (35,)])
def test_every_method(dtype, lines):
    check_sorts([sample(dtype, (*lines, length)) for length in LENGTHS])


@pytest.mark.parametrize("axis", range(3))
def test_every_axis(axis):
    shapes = [(4, 20, 300), (300, 3, 17), (12, 270, 1), (1, 1, 6), (9, 40, 3), (2, 2500, 11)]
    check_sorts([sample("float32", shape) for shape in shapes], axis)


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_bits_on_which_all_keys_agree(dtype):
    masks = [0, 0xFF, 0xFF00, 0xFF0000FF, 0xFFE00000, 0xFF << 32, 0xFFFFFFFF << 32, 1 << 63 | 1]
    masks = np.array(masks, "uint64").astype(dtype)[:, None]
    check_sorts([sample(dtype, (len(masks), length)) & masks for length in (500, 5000)])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("length", [301, 2000, 9003])
def test_keys_that_differ_only_in_the_bits_that_places_take(dtype, length):
    """From rare pairs of them, to one run that fills the line."""
    rng = np.random.default_rng(0)
    spans = np.array([20 * length, length, length // 5, length // 20, 3, 1])[:, None]
    x = rng.integers(0, spans, (len(spans), length)) << 14 | rng.integers(0, 200, length)
    x[:, 7], x[:, 100] = np.iinfo(dtype).min, np.iinfo(dtype).max
    check_sorts([x.astype(dtype)])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("length", [2049, 40_003])
def test_long_lines_with_few_values(dtype, length):
    """On both sides of the ranges up to which values are collected, and sorted by digits."""
    spans = np.array([1, 2, 4, 5, 8, 9, 300, 2**11, 2**11 + 1, 2**22, 2**22 + 1])[:, None]
    x = np.random.default_rng(0).integers(0, spans, (len(spans), length))
    x[:, :1], x[:, -1:] = spans - 1, 0
    check_sorts([(x - 3).astype(dtype), (np.iinfo(dtype).max - x).astype(dtype)])


def patterns(dtype, length):
    """Lines whose order or ties are hard on a quicksort."""
    steps = np.arange(length, dtype=dtype)
    limits = np.iinfo(dtype)
    flat = [np.full_like(steps, value) for value in (0, limits.min, limits.max)]
    periodic = [steps % 32, (steps % 32 < 5) * steps, (steps % 16 == 3) * -steps, steps // 1000]
    spread = np.random.default_rng(0).permutation(steps)
    extremes = np.where(spread % 2, flat[1], flat[2])
    powers = np.ones_like(steps) << spread % limits.bits
    pipe = np.minimum(steps, steps[::-1])
    return np.stack([steps, -steps, spread, pipe, extremes, powers, *flat, *periodic])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_patterns(dtype):
    check_sorts([patterns(dtype, length) for length in (100, 1000, 20_011)])


def test_one_long_line():
    """Threads share these, and the longest is deep enough for pivots that halve the bounds."""
    check_sorts([sample(dtype, (150_001,)) for dtype in ("float32", "float64", "uint8")])
    x = np.random.default_rng(0).normal(size=1_200_003).astype("float32")
    assert_same_bits(jnp.sort(x), np.sort(x))


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32", "float64"])
@pytest.mark.parametrize("shape", [(40, 7), (9, 70), (3, 3001)])
def test_values_and_places_agree_on_subnormals(dtype, shape):
    """Whether those tie with zeros is for the floating-point mode to say."""
    info = ml_dtypes.finfo(dtype)
    sizes = np.array([0, info.smallest_subnormal, info.tiny / 2, info.tiny, 1, np.inf], dtype)
    x = np.random.default_rng(0).choice(np.concatenate([sizes, -sizes]), shape)
    assert_same_bits(jnp.sort(x), np.take_along_axis(x, np.asarray(jnp.argsort(x)), -1))


@pytest.mark.parametrize("odd", [-0.0, -np.nan])
def test_one_unusual_zero_or_nan_keeps_its_turn(odd):
    for shape in [(9, 5), (9, 32), (9, 41), (40, 64), (1, 9), (1, 2501)]:
        for place in (0, shape[1] // 2, shape[1] - 1):
            x = np.random.default_rng(0).choice(np.float32([-1, 0, 1, np.nan]), shape)
            x[-1, place] = odd
            expected = np.take_along_axis(x, np.argsort(x, kind="stable"), -1)
            assert_same_bits(jnp.sort(x), expected)


SELECTED_SHAPES = [(37, 9), (10, 101), (2, 600), (5, 4001), (1, 70_000)]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "uint8"])
@pytest.mark.parametrize("shape", SELECTED_SHAPES)
def test_selected_results(dtype, shape):
    """Each sort has a reader of its own, and so finds only what that one reads."""
    x, n = sample(dtype, shape), shape[1]
    readers = [
        lambda y, _: y[:, n // 2],
        lambda y, _: y[:, n - n // 4 :],
        lambda y, _: y[:, ::-1][:, 1:3],
        lambda y, at: y[:, at[0]],
        lambda y, at: y[:, at[:3]],
        lambda y, at: y[:, at],
    ]
    at = np.random.default_rng(0).integers(-n, n, 40)
    at[1:3] = 0, n - 1
    order = np.argsort(comparable(x), kind="stable")
    for sort, expected in [(jnp.sort, np.take_along_axis(x, order, -1)), (jnp.argsort, order)]:
        results = jax.jit(lambda x, at, sort=sort: [read(sort(x), at) for read in readers])(x, at)
        for read, result in zip(readers, results, strict=True):
            assert_same_bits(result, read(expected, at))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_selecting_from_patterns(dtype):
    x = patterns(dtype, 20_011)
    select = jax.jit(lambda x, at: lax.dynamic_slice_in_dim(jnp.sort(x), at, 40, 1))
    for at in (0, 1, 5000, 10_005, 19_971, 50_000):
        np.testing.assert_array_equal(select(x, at), np.sort(x)[:, min(at, 19_971) :][:, :40])


@pytest.mark.parametrize(
    "dead",
    [
        lambda y, x: stablehlo.add(y, x),
        lambda y, _: stablehlo.reverse(y, [0]),
        lambda y, _: stablehlo.slice(y, [200], [250], [1]),
    ],
)
def test_readers_whose_results_are_unused(dead):
    def lower(context, operand):
        (y,) = mlir.lower_fun(jnp.sort, False)(context.replace(avals_out=context.avals_in), operand)
        dead(y, operand)
        return [stablehlo.slice(y, [0], [3], [1])]

    primitive = Primitive("least")
    primitive.def_abstract_eval(lambda x: x.update(shape=(3,)))
    mlir.register_lowering(primitive, lower)
    x = sample("int32", (301,))
    np.testing.assert_array_equal(jax.jit(primitive.bind)(x), np.sort(x)[:3])


def test_places_that_come_from_the_sort_itself():
    x = np.random.default_rng(0).integers(0, 3000, 3000)
    result = jax.jit(lambda x: (y := jnp.sort(x))[y[1500]])(x)
    assert result == np.sort(x)[np.sort(x)[1500]]


def test_tests_for_nans_among_the_results():
    """Only a count along the lines is the same for the unsorted elements."""
    rng = np.random.default_rng(0)
    x = np.where(rng.random((3, 900)) < 0.3, np.nan, rng.normal(size=(3, 900)))

    def uses(x, xp):
        a, b, c = (xp.sort(x + i) for i in range(3))
        nans = xp.isnan(c)
        return a[:, xp.isnan(a).sum(1)], b[:, 5], xp.isnan(b).sum(0), c[:, nans.sum(1)], nans

    for result, expected in zip(jax.jit(lambda x: uses(x, jnp))(x), uses(x, np), strict=True):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [*SELECTED_SHAPES, (40, 1000)])
def test_medians_and_quantiles(shape, axis):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape if axis else shape[::-1])
    holes = np.where(rng.random(x.shape) < 0.2, np.nan, x)
    np.moveaxis(holes, axis, 0)[0] = 1
    few, many = np.array([0, 0.1, 0.75, 1]), np.linspace(0.3, 0.6, 21)

    def statistics(x, holes, few, many, xp=jnp):
        quantiles = [xp.quantile(x, q, axis) for q in (0.9, few, many)]
        return [xp.median(x, axis), xp.nanmedian(holes, axis), *quantiles]

    results = jax.jit(statistics)(x, holes, few, many)
    for result, expected in zip(results, statistics(x, holes, few, many, np), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("length", [6, 50, 2500])
def test_a_batch_of_loops_that_sort(length):
    def step(x, xp):
        middle = xp.sort(x * 3 % 1009)[length // 2]
        return (xp.sort(x) + xp.argsort(x, stable=True).astype(x.dtype) * 7 + middle) % 1009

    x = np.random.default_rng(0).integers(0, 1009, (37, length), "int32")
    result = jax.jit(jax.vmap(lambda x: lax.fori_loop(0, 30, lambda _, x: step(x, jnp), x)))(x)
    for _ in range(30):
        x = np.stack([step(row, np) for row in x])
    np.testing.assert_array_equal(result, x)


@pytest.mark.parametrize("length", [7, 50, 600])
def test_descending(length):
    x = sample("float32", (3, length))
    expected = length - 1 - np.argsort(comparable(x)[:, ::-1], kind="stable")[:, ::-1]
    np.testing.assert_array_equal(jnp.argsort(x, descending=True), expected)


@pytest.mark.parametrize("length", [6, 60, 900])
@pytest.mark.parametrize(
    "dtypes", [("bool", "int8"), ("float32", "int32"), ("int16", "float64", "uint8", "float32")]
)
def test_several_keys_and_operands(dtypes, length):
    keys = [sample(dtype, (5, length), seed) for seed, dtype in enumerate(dtypes)]
    operands = [*keys, sample("complex64", (5, length)), sample("float16", (5, length))]
    expected = np.lexsort([comparable(key) for key in reversed(keys)])

    def sort(xs, count):
        return [x[:, :count] for x in lax.sort(xs, num_keys=len(keys))]

    for count in (length, 3):
        results = jax.jit(sort, static_argnums=1)(operands, count)
        for x, result in zip(operands, results, strict=True):
            assert_same_bits(result, np.take_along_axis(x, expected[:, :count], -1))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "uint8"])
@pytest.mark.parametrize(
    ("length", "k"), [(8, 2), (47, 1), (48, 8), (100, 100), (300, 20), (1003, 16), (3001, 200)]
)
def test_top_k(dtype, length, k):
    check_top_k(sample(dtype, (9, length)), k)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("k", [1, 16, 2100])
def test_top_k_of_patterns(dtype, k):
    check_top_k(patterns(dtype, 13_005), k)


def test_slices_of_a_sort():
    x = sample("float32", (500, 6))

    def parts(x):
        values, places = lax.sort((x, lax.broadcasted_iota("int32", x.shape, 0)), 0)
        return values[:4, 1:], places[2:11:3], jnp.sort(x * 1, 0)[:0], jnp.argsort(x, 0)[-3:]

    order = np.argsort(comparable(x), 0, kind="stable")
    values, places, nothing, last = jax.jit(parts)(x)
    assert_same_bits(values, np.take_along_axis(x, order, 0)[:4, 1:])
    np.testing.assert_array_equal(places, order[2:11:3])
    assert nothing.shape == (0, 6)
    np.testing.assert_array_equal(last, order[-3:])


@pytest.mark.parametrize(("search", "sign"), [(lax.approx_min_k, 1), (lax.approx_max_k, -1)])
def test_approximate_top_k_ties_zeros_and_puts_nans_last(search, sign):
    x = np.random.default_rng(0).choice(np.float32([0.0, -0.0, sign, np.nan, -np.nan]), (4, 400))
    values, places = search(x, 10)
    expected = np.argsort(sign * x, kind="stable")[:, :10]
    np.testing.assert_array_equal(places, expected)
    assert_same_bits(values, np.take_along_axis(x, expected, -1))


@pytest.mark.parametrize("length", [4, 12, 300])
def test_computed_keys_in_a_loop(length):
    def step(x, xp):
        return x[xp.argsort(xp.concatenate([x[1:], x[:1]]) * 7 % 11, stable=True)] + 1

    expected = x = np.arange(length, dtype="int32")
    for _ in range(20):
        expected = step(expected, np)
    np.testing.assert_array_equal(lax.fori_loop(0, 20, lambda _, x: step(x, jnp), x), expected)


def sort_with(comparator, x):
    """Sorts a line of int32 by a comparator that is written in StableHLO."""

    def lower(_, operand):
        sort = stablehlo.SortOp([operand.type], [operand], dimension=0, is_stable=True)
        scalar = ir.RankedTensorType.get([], operand.type.element_type)
        block = sort.comparator.blocks.append(scalar, scalar)
        with ir.InsertionPoint(block):
            stablehlo.return_([comparator(*block.arguments)])
        return sort.results

    primitive = Primitive("sort_with")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(x)


def compare(direction, a, b):
    return stablehlo.compare(a, b, stablehlo.ComparisonDirectionAttr.get(direction))


def offset(x, number):
    return stablehlo.add(x, mlir.ir_constant(np.int32(number)))


@pytest.mark.parametrize(
    ("comparator", "key"),
    [
        (lambda a, b: compare("LT", stablehlo.abs(a), stablehlo.abs(b)), np.abs),
        (lambda a, b: compare("LT", stablehlo.abs(b), stablehlo.abs(a)), lambda x: -np.abs(x)),
        (lambda a, b: compare("GT", b, a), lambda x: x),
        # The rest only look like comparisons of keys, or not even that.
        (lambda a, b: compare("LT", a, a), np.zeros_like),
        (lambda a, b: compare("LT", offset(a, 1000), offset(b, 0)), np.zeros_like),
        (lambda a, b: compare("LT", stablehlo.subtract(a, b), stablehlo.subtract(b, a)), np.array),
        (lambda a, b: stablehlo.not_(compare("LE", a, b)), np.negative),
    ],
)
def test_other_comparators(comparator, key):
    x = np.random.default_rng(0).integers(-50, 50, 301, "int32")
    np.testing.assert_array_equal(sort_with(comparator, x), x[np.argsort(key(x), kind="stable")])
