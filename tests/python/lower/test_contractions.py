"""The kernel that sums every dot and convolution."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from programs import normal
from random_products import random_product


@pytest.mark.parametrize("seed", range(150))
def test_random_product_is_exact(seed):
    function, arguments, want = random_product(seed)
    with jax.enable_x64():
        got = jax.jit(function)(*arguments)
    for ours, wanted in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_array_equal(ours, wanted)


def scratch_bytes(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().memory_analysis().temp_size_in_bytes


@pytest.mark.parametrize("dtype", [np.int8, jnp.bfloat16])
@pytest.mark.parametrize("rows", [1, 200])
def test_narrow_weights_are_not_stored_widened(dtype, rows):
    x, weights, scale = normal((rows, 2048)), np.ones((2048, 2048), dtype), normal((2048,))
    assert scratch_bytes(lambda x, w, s: x @ (w * s), x, weights, scale) < weights.nbytes


def test_an_epilogue_leaves_no_array_between():
    x, weights, bias = normal((4000, 64)), normal((64, 2000)), normal((2000,))
    assert scratch_bytes(lambda x, w, b: jax.nn.gelu(x @ w + b), x, weights, bias) < 4000 * 2000


@pytest.mark.parametrize(("length", "heads", "causal"), [(1024, 3, True), (1500, 1, False)])
def test_attention_stores_only_some_of_its_scores(length, heads, causal):
    q, k, v = (normal((2, length, heads, 32), seed=seed) for seed in range(3))

    def attend(q, k, v):
        return jax.nn.dot_product_attention(q, k, v, is_causal=causal)

    scores = np.einsum("bqhd,bkhd->bhqk", q, k, optimize=True) / np.sqrt(32)
    weights = np.exp(scores) * np.tri(length) if causal else np.exp(scores)
    want = (weights / weights.sum(-1, keepdims=True)) @ v.transpose(0, 2, 1, 3)
    np.testing.assert_allclose(jax.jit(attend)(q, k, v), want.transpose(0, 2, 1, 3), atol=2e-5)
    longer = jax.ShapeDtypeStruct((2, 8 * length, heads, 32), np.float32)
    assert scratch_bytes(attend, longer, longer, longer) < 10 * scratch_bytes(attend, q, k, v)
