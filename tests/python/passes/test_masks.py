"""A product with a converted bool is a select, as on XLA. Any other product follows IEEE 754."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import sprat

X = np.tile(np.float32([2, np.nan, np.inf, -np.inf, -3, 5]), (6, 1))
KEEP = np.isfinite(X) & (X != -3)
KEPT = np.where(KEEP, X, 0)


def mask(keep):
    return keep.astype(np.float32)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_masked_elements_are_positive_zeros(dtype):
    with jax.enable_x64():
        x = jnp.asarray(X, dtype)
        for got in (x * KEEP, *jax.jit(lambda x, keep: (x * keep, keep * x))(x, KEEP)):
            assert np.asarray(got).tobytes() == KEPT.astype(x.dtype).tobytes()


SELECTS = {
    "in a call": (lambda x, keep: jax.jit(jnp.multiply)(x, mask(keep)), KEPT),
    "in a loop": (lambda x, keep: lax.fori_loop(0, 30, lambda _, x: x * keep, x), KEPT),
    "gradient": (lambda x, keep: jax.vjp(lambda y: y * keep, x)[1](x)[0], KEPT),
    "scalars": (lambda x, keep: x[0, 1] * keep[0, 1], 0),
    "scalar factor": (lambda x, keep: x[0, 2] * keep, np.where(KEEP, np.inf, 0)),
    "both reshaped": (lambda x, keep: x.ravel() * mask(keep).ravel(), KEPT.ravel()),
    "both transposed": (lambda x, keep: x.T * mask(keep).T, KEPT.T),
    "both moved twice": (lambda x, keep: x.T.ravel() * mask(keep).T.ravel(), KEPT.T.ravel()),
    "attention": (lambda x, keep: -np.inf * mask(~keep)[None], np.where(KEEP, 0, -np.inf)[None]),
    "attention, transposed": (
        lambda x, keep: -np.inf * mask(~keep).T[None],
        np.where(KEEP, 0, -np.inf).T[None],
    ),
    "inner product": (lambda x, keep: jnp.vdot(x, mask(keep)), KEPT.sum()),
    "batch of them": (lambda x, keep: jnp.einsum("ij,ij->i", mask(keep), x), KEPT.sum(1)),
}


@pytest.mark.parametrize("name", SELECTS)
@pytest.mark.parametrize("platform", ["sprat", "xla_cpu"])
def test_forms_that_select(name, platform):
    program, want = SELECTS[name]
    assert_array_equal(jax.jit(program)(*jax.device_put((X, KEEP), jax.devices(platform)[0])), want)


PRODUCTS = {
    "broadcast mask": lambda x, keep: x * mask(keep[0]),
    "transposed mask": lambda x, keep: x * mask(keep).T,
    "scalar mask": lambda x, keep: x * mask(keep[0, 1]),
    "through integers": lambda x, keep: x * mask(keep.astype(np.int32)),
    "complement": lambda x, keep: x * (1 - mask(~keep)),
    "matrix product": lambda x, keep: x @ mask(keep),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_forms_that_multiply(name):
    with np.errstate(invalid="ignore"):
        assert_array_equal(jax.jit(PRODUCTS[name])(X, KEEP), PRODUCTS[name](X, KEEP))


def test_a_mask_may_be_sharded_unlike_its_array():
    mesh = jax.sharding.Mesh(jax.devices(), "d")
    x = jax.device_put(X, jax.NamedSharding(mesh, jax.P("d")))
    keep = jax.device_put(KEEP, jax.NamedSharding(mesh, jax.P(None, "d")))
    assert_array_equal(jax.jit(lambda x, keep: x * keep)(x, keep), KEPT)


def test_a_masked_nan_is_not_reported():
    with sprat.settings(check_nans=True):
        got = jax.jit(lambda x: jnp.sqrt(x) * (x > 0))(np.float32([-1, 4]))
    assert_array_equal(got, [0, 2])
