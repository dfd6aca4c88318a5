"""Reductions and scans stay accurate and in order at any length, with any combiner."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

LONG = [("bfloat16", 1000, 2**-8), ("float16", 50_000, 2**-10), ("float32", 1_000_003, 1e-5)]


@pytest.mark.parametrize(("dtype", "count", "tolerance"), LONG)
@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_does_not_stall(dtype, count, tolerance, reverse):
    got = np.float64(lax.cumlogsumexp(jnp.zeros((count, 3), dtype), reverse=reverse))
    want = np.log(np.arange(1, count + 1))[:: -1 if reverse else 1]
    assert_allclose(got, np.stack([want] * 3, 1), rtol=tolerance)


@pytest.mark.parametrize(("dtype", "count", "tolerance"), LONG)
def test_a_reduction_does_not_stall(dtype, count, tolerance):
    x = jnp.zeros(count, dtype)
    lowest = x.dtype.type(-np.inf)
    total = lax.reduce(x, lowest, jnp.logaddexp, (0,))
    windows = lax.reduce_window(x, lowest, jnp.logaddexp, (count - 1,), (1,), "VALID")
    assert_allclose(np.float64(total), np.log(count), rtol=tolerance)
    assert_allclose(np.float64(windows), [np.log(count - 1)] * 2, rtol=tolerance)


def compose(f, g):
    """Of the maps x -> a x + b. It is associative, and does not commute."""
    return f[0] * g[0], g[0] * f[1] + g[1]


def composed_in_order(a, b, initial):
    """All the prefixes along the last axis."""
    prefixes = [initial]
    for i in range(a.shape[-1]):
        prefixes.append(compose(prefixes[-1], (a[..., i], b[..., i])))
    return np.moveaxis(np.array(prefixes[1:]), 0, -1)


def maps(shape):
    rng = np.random.default_rng(0)
    return rng.choice(np.float32([-1, 1]), shape), np.float32(rng.integers(-3, 4, shape))


@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((257,), (0,)),
        ((70_001,), (0,)),
        ((1031, 20), (0,)),
        ((20, 1031), (1,)),
        ((7, 3, 601), (0, 2)),
        ((301, 5, 7), (0, 2)),
        ((300, 2, 200), (0, 2)),
    ],
)
def test_blocks_keep_the_order_and_count_the_initial_value_once(shape, dims):
    a, b = maps(shape)
    initial = np.float32(-1), np.float32(100)
    lines = [np.moveaxis(x, dims, range(-len(dims), 0)) for x in (a, b)]
    lines = [x.reshape(*x.shape[: -len(dims)], -1) for x in lines]
    want = composed_in_order(*lines, initial)[..., -1]
    assert_array_equal(lax.reduce((a, b), initial, compose, dims), want)


@pytest.mark.parametrize("length", [512, 513, 1024, 1500])
def test_a_scan_in_blocks_keeps_the_order(length):
    a, b = maps((9, length))
    initial = np.float32(1), np.float32(0)
    padding = (0, 0), (length - 1, 0)
    got = lax.reduce_window((a, b), initial, compose, (1, length), (1, 1), padding)
    assert_array_equal(got, composed_in_order(a, b, initial))


def test_a_body_with_a_branch_goes_in_blocks_too():
    def add(a, b):
        return lax.cond(b > 0, lambda: a + b, lambda: a)

    total = lax.reduce(jnp.full(3_000_000, 0.1), np.float32(0), add, (0,))
    assert_allclose(total, 300_000, rtol=1e-5)


def test_a_running_product_does_not_drift():
    factor = np.float32(1 + 2**-23)
    want = np.float64(factor) ** np.arange(1, 1_000_001)
    assert_allclose(jnp.cumprod(jnp.full(want.size, factor)), want, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_running_product_overflows_only_where_the_true_one_does(dtype):
    x = np.ones((3, 3000), dtype)
    x[0, 0], x[0, 1:] = 0, 2
    x[1, 0], x[1, 600:800] = 2.0**-100, 2
    x[2, 0], x[2, 600:800] = 2.0**100, 0.5
    assert_array_equal(jnp.cumprod(x, 1), np.cumprod(x, 1))


@pytest.mark.parametrize("shape", [(4099, 1025), (5, 2048, 512)])
@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
def test_the_columns_of_an_array_beyond_the_caches(name, shape):
    x = np.random.default_rng(0).integers(-999, 999, shape).astype(np.float32)
    np.testing.assert_array_equal(getattr(jnp, name)(x, -2), getattr(np, name)(x, -2))
