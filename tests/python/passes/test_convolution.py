"""Convolutions, against a plain sum over the window."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from programs import array, check_op, normal


def spaced(x, axis, step, low=0, high=0):
    """Dilates and pads one axis. Negative padding cuts."""
    x = np.moveaxis(x, axis, 0)
    size = max((len(x) - 1) * step + 1, 0)
    out = np.zeros((max(low, 0) + size + max(high, 0), *x.shape[1:]), x.dtype)
    out[max(low, 0) :][:size:step] = x
    return np.moveaxis(out[max(-low, 0) : max(len(out) - max(-high, 0), 0)], 0, axis)


def convolve(x, w, strides, padding, lhs_dilation, rhs_dilation, feature_groups=1, batch_groups=1):
    """[batch, feature, spatial...] with [output, feature, spatial...]."""
    for s, (low, high) in enumerate(padding):
        x = spaced(x, 2 + s, lhs_dilation[s], low, high)
        w = spaced(w, 2 + s, rhs_dilation[s])
    sides = zip(x.shape[2:], w.shape[2:], strides, strict=True)
    counts = [max((size - window) // stride + 1, 0) for size, window, stride in sides]
    groups = feature_groups * batch_groups
    parts = []
    for a, b in zip(np.split(x, groups, int(batch_groups == 1)), np.split(w, groups), strict=True):
        total = np.zeros((len(a), len(b), *counts), x.dtype)
        for at in itertools.product(*map(range, w.shape[2:])):
            steps = zip(at, counts, strides, strict=True)
            window = [slice(first, first + count * step, step) for first, count, step in steps]
            total += np.einsum("nc...,oc->no...", a[(..., *window)], b[(..., *at)])
        parts.append(total)
    return np.concatenate(parts, 1)


def whole_numbers(rng, shape, dtype):
    """Small enough that their sums are exact in any order."""
    real, imaginary = rng.integers(-3, 4, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def check(x, w, layouts, *window, **groups):
    def run(x, w):
        numbers = lax.ConvDimensionNumbers(*layouts)
        counts = groups.get("feature_groups", 1), groups.get("batch_groups", 1)
        return lax.conv_general_dilated(x, w, *window, numbers, *counts)

    want = convolve(x, w, *window, **groups)
    x, w, want = (a.transpose(np.argsort(b)) for a, b in zip((x, w, want), layouts, strict=True))
    with jax.enable_x64():
        np.testing.assert_array_equal(jax.jit(run)(x, w), want, strict=True)


@pytest.mark.parametrize("seed", range(120))
def test_random_forms(seed):
    rng = np.random.default_rng(seed)
    rank = seed % 4
    dtype = rng.choice([np.float32] * 4 + [np.float64, np.int32, np.int8, np.complex64])
    kind = rng.choice(["feature_groups", "batch_groups"])
    groups = int(rng.choice([1, 1, 2, 3]))
    batch, features, outputs = rng.choice([1, 2, 5, 17], 3)
    sizes = rng.integers(3, 10, rank)
    x_shape = [batch, features, *sizes]
    x_shape[int(kind == "feature_groups")] *= groups
    x = whole_numbers(rng, x_shape, dtype)
    w = whole_numbers(rng, (outputs * groups, features, *rng.integers(1, 4, rank)), dtype)
    layouts = [tuple(rng.permutation(rank + 2).tolist()) for _ in range(3)]
    strides, lhs_dilation, rhs_dilation = rng.choice([1, 1, 2, 3], (3, rank)).tolist()
    padding = rng.integers(-1, 4, (rank, 2)).tolist()
    check(x, w, layouts, strides, padding, lhs_dilation, rhs_dilation, **{str(kind): groups})


FEATURES_FIRST = [(0, 1, 2, 3)] * 3
FEATURES_LAST = [(0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2)]


@pytest.mark.parametrize("layouts", [FEATURES_FIRST, FEATURES_LAST])
@pytest.mark.parametrize(
    ("x_shape", "w_shape", "groups"),
    [
        ((13, 8, 32, 32), (8, 8, 3, 3), 1),
        ((2, 8, 101, 67), (6, 8, 3, 3), 1),
        ((3, 23, 41, 41), (5, 23, 40, 40), 1),  # a long sum, as in a kernel's gradient
        ((2, 16, 70, 70), (8, 8, 3, 3), 2),
        ((2, 24, 40, 40), (24, 1, 3, 3), 24),
    ],
)
def test_large_ones(x_shape, w_shape, groups, layouts):
    rng = np.random.default_rng(0)
    x, w = (whole_numbers(rng, shape, np.float32) for shape in (x_shape, w_shape))
    check(x, w, layouts, (1, 1), [(1, 1)] * 2, (1, 1), (1, 1), feature_groups=groups)


@pytest.mark.parametrize("seed", range(60))
def test_dilated_inputs_go_by_phases(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 2
    x = whole_numbers(rng, (2, 5, *rng.integers(1, 9, rank)), np.float32)
    w = whole_numbers(rng, (9, 5, *rng.integers(1, 12, rank)), np.float32)
    strides, rhs_dilation = rng.choice([1, 1, 1, 2, 3, 4], (2, rank)).tolist()
    padding = [(int(rng.integers(-2, 30)), 40) for _ in range(rank)]
    layouts = [tuple(rng.permutation(rank + 2).tolist()) for _ in range(3)]
    check(x, w, layouts, strides, padding, rng.integers(2, 9, rank).tolist(), rhs_dilation)


def test_the_zeros_of_a_dilated_input_are_never_stored():
    x, w = normal((2, 64, 14, 14)), normal((3, 64, 16, 16))
    run = jax.jit(lambda x, w: lax.conv_general_dilated(x, w, (1, 1), [(15, 15)] * 2, (16, 16)))
    assert run.lower(x, w).compile().memory_analysis().temp_size_in_bytes < 2 * 64 * 224 * 224


def test_an_infinite_input_spoils_only_the_results_that_it_reaches():
    x, w = np.float32([[[1, np.inf, 1, 1]]]), np.ones((1, 1, 3), np.float32)
    got = lax.conv_general_dilated(x, w, (1,), [(2, 2)], (2,))
    np.testing.assert_array_equal(got[0, 0], [1, 1, np.inf, np.inf, np.inf, 1, 2, 1, 1])


@pytest.mark.parametrize(("x_shape", "w_shape"), [((2, 0, 5), (3, 0, 2)), ((2, 3, 0), (3, 3, 2))])
def test_empty_operands_give_zeros(x_shape, w_shape):
    x, w = np.ones(x_shape, np.float32), np.ones(w_shape, np.float32)
    check(x, w, [(0, 1, 2)] * 3, (1,), [(2, 2)], (1,), (1,))


@pytest.mark.parametrize(("narrow", "wide"), [(jnp.bfloat16, np.float32), (np.int8, np.int32)])
def test_a_wider_result(narrow, wide):
    x, w = jnp.full((1, 64, 9), 101, narrow), jnp.full((8, 64, 3), 103, narrow)
    got = lax.conv(x, w, (1,), "VALID", preferred_element_type=wide)
    np.testing.assert_array_equal(got, np.full((1, 8, 7), 101 * 103 * 192, wide), strict=True)


def test_gradients_match_xla():
    def loss(x, w):
        layout = ("NHWC", "HWIO", "NHWC")
        return jnp.sum(lax.conv_general_dilated(x, w, (2, 1), "SAME", None, None, layout, 2) ** 2)

    arguments = normal((4, 12, 12, 6)), normal((3, 3, 3, 16))
    gradients = jax.jit(jax.grad(loss, (0, 1)))
    want = gradients(*jax.device_put(arguments, jax.devices("xla_cpu")[0]))
    for ours, theirs in zip(gradients(*arguments), want, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())


ATTRIBUTES = f"""
    dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]>,
    feature_group_count = 1, batch_group_count = 1, window_strides = {array(2, 1)},
    lhs_dilation = {array(1, 2)}, rhs_dilation = {array(2, 1)},
    window_reversal = array<i1: true, false>"""


@pytest.mark.parametrize("outputs", [1, 16])
def test_window_reversal_and_padding_as_an_operand(outputs):
    rng = np.random.default_rng(0)
    x, w = (whole_numbers(rng, shape, np.float32) for shape in [(2, 3, 9, 8), (outputs, 3, 3, 2)])
    padding = np.array([[2, 1], [-1, 3]])
    want = convolve(x, w[:, :, ::-1], (2, 1), padding, (1, 2), (2, 1))
    attribute = f", padding = dense<{padding.tolist()}> : tensor<2x2xi64>"
    check_op("convolution", [x, w], [want], ATTRIBUTES + attribute)
    check_op("dynamic_conv", [x, w, padding], [want], ATTRIBUTES)
