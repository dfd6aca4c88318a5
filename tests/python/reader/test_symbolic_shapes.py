"""Programs exported with symbolic shapes, which Sprat's jit specialises to each call."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import sprat


def export(function, shape, constraints=()):
    dims = jax.export.symbolic_shape(shape, constraints=constraints)
    return jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(dims, np.float32))


def sample(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def movement(x):
    a, b = x.shape
    return (
        x.reshape(-1)[::3],
        jnp.pad(x, ((a, 1), (0, b // 2))),
        jnp.concatenate([x, x[: a % 2 + 1]]),
        jnp.broadcast_to(x, (b, a, b)) + jnp.arange(b) + a,
        jnp.roll(x, b - 1, 0),
        jnp.tril(x),
    )


def indexing(x):
    a, b = x.shape
    at = x[0].argmax()
    return (
        lax.dynamic_slice(x, (at, at - 1), (a - 1, b // 2)),
        lax.dynamic_update_slice(x, -x[1:], (at, 0)),
        x[x.argmin(0) % a],
        x.at[x.argmax(0)].add(1.0),
    )


def control(x):
    scale = jax.jit(lambda v: v / v.shape[0])
    looped = lax.fori_loop(0, x.shape[0], lambda i, v: v * 0.5 + i, x)
    scanned = lax.scan(lambda total, row: (total + row, total), jnp.zeros_like(x[0]), x)
    chosen = lax.cond(x.sum() > 0, lambda: x[1:], lambda: -x[:-1])
    return looped, scanned, chosen, scale(x), scale(x.T), scale(x[1:])


def windows(x):
    a, b = x.shape
    image = x[None, :, :, None]
    kernel = jnp.ones((2, 2, 1, 3), x.dtype)
    return (
        lax.reduce_window(x, -np.inf, lax.max, (a - 1, 2), (1, b // 2), "SAME"),
        lax.conv_general_dilated(
            image, kernel, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        ),
    )


def order(x):
    k = x.shape[1] - 1
    return jnp.sort(x), lax.top_k(x, 2), lax.top_k(x, k), lax.approx_max_k(x, k)


def randomness(x):
    bits = lax.rng_bit_generator(jnp.arange(4, dtype=np.uint32), x.shape)
    return bits, x + jax.random.uniform(jax.random.key(1), x.shape)


def algebra(x):
    square = x @ x.T + 10 * jnp.eye(x.shape[0])
    return jnp.linalg.cholesky(square), jnp.linalg.solve(square, x), jax.nn.softmax(x)


@pytest.mark.parametrize(
    "function", [movement, indexing, control, windows, order, randomness, algebra]
)
def test_results_are_those_of_xla(function):
    specialising = sprat.jit(export(function, "a, b", ["a >= 2", "b >= 4"]))
    for x in sample(2, 5), sample(17, 8):
        with jax.default_device(jax.devices("xla_cpu")[0]):
            expected = jax.tree.leaves(jax.jit(function)(x))
        for result, reference in zip(specialising(x), expected, strict=True):
            np.testing.assert_allclose(result, reference, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((7, 7), "Division had remainder 1 when computing the value of 'n'"),
        ((0, 0), "Expected value >= 1 for dimension variable 'n'.*'n' = 0"),
        ((6, 4), r"args\[0\].shape\[1\] \(= 4\) and the specification 'n' \(= 3\)"),
        ((4, 2), "Expected 'n - 3' to be greater or equal to 0, but found -1"),
        ((6,), r"argument 0 \(x\) is f32\[6\], expected f32\[\?,\?\]"),
    ],
)
def test_shapes_that_do_not_fit_are_explained(shape, message):
    specialising = sprat.jit(export(lambda x: x.reshape(2, -1), "2 * n, n", ["n >= 3"]))
    with pytest.raises(sprat.Error, match=message):
        specialising(sample(*shape))
    assert specialising(sample(6, 3))[0].shape == (2, 9)
