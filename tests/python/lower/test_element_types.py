"""Narrow floats, narrow integers and complex numbers, against ml_dtypes and NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

NARROW_FLOATS = [
    "float16",
    "bfloat16",
    "float4_e2m1fn",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e4m3b11fnuz",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(name):
    dtype = np.dtype(getattr(jnp, name))
    return np.arange(2 ** jnp.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)


def assert_same_floats(got, want):
    got, want = np.asarray(got).astype(np.float32), want.astype(np.float32)
    assert_array_equal(got, want)
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_convert_as_in_ml_dtypes(name):
    narrow = every_value(name)
    assert_same_floats(lax.convert_element_type(jnp.asarray(narrow), np.float32), narrow)

    values = np.unique(narrow.astype(np.float32))
    ties = values[1:] / 2 + values[:-1] / 2
    x = np.concatenate([values, ties, np.nextafter(ties, 0), values * 4, [-0.0, -np.inf, np.nan]])
    x = x.astype(np.float32)
    assert_same_floats(
        lax.convert_element_type(jnp.asarray(x), narrow.dtype), x.astype(narrow.dtype)
    )


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_moving_narrow_floats_keeps_every_bit(name):
    x = every_value(name)
    moved = jax.jit(lambda x: jnp.concatenate([x[::-1], x[1::3]]))(x)
    assert np.asarray(moved).tobytes() == x[::-1].tobytes() + x[1::3].tobytes()


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2])
def test_narrow_floats_round_after_each_operation(dtype):
    a, b = np.random.default_rng(0).uniform(0.5, 3, (2, 1001)).astype(dtype)

    def formula(a, b):
        return (a * b + a) / b - a

    assert_same_floats(jax.jit(formula)(a, b), formula(a, b))


@pytest.mark.parametrize("dtype", [jnp.int2, jnp.uint2, jnp.int4, jnp.uint4])
def test_narrow_integers_wrap(dtype):
    wide = np.arange(-40, 41, dtype=np.int32)

    def formula(x):
        x = lax.convert_element_type(x, dtype)
        return lax.add(lax.mul(x, x), x)

    assert np.asarray(jax.jit(formula)(wide)).tobytes() == (wide**2 + wide).astype(dtype).tobytes()


@pytest.mark.parametrize(
    "name", ["abs", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "square"]
)
def test_complex_functions_match_numpy(name):
    z = np.random.default_rng(1).uniform(-3, 3, 2 * 101).astype(np.float32).view(np.complex64)
    want = getattr(np, name)(z.astype(np.complex128))
    assert_allclose(getattr(jnp, name)(z), want, rtol=1e-6)


@pytest.mark.parametrize(
    "suffix", ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
)
def test_a_running_product_of_narrow_floats_is_a_scan(suffix):
    x = np.tile([2, 0.5], 500).astype(getattr(jnp, f"float8_{suffix}"))
    compiled = jax.jit(lax.cumprod).lower(x).compile()
    assert compiled.cost_analysis()["flops"] < 10 * x.size
    assert np.asarray(compiled(x)).astype(float).tolist() == [2, 1] * 500


def test_a_convolution_pads_a_type_without_zero_with_zeros():
    x, kernel = (np.ones((1, 1, n), jnp.float8_e8m0fnu) for n in (4, 3))
    result = lax.conv(x, kernel, (1,), "SAME", preferred_element_type=np.float32)
    assert result.ravel().tolist() == [2, 3, 3, 2]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_number_times_its_conjugate_is_real(dtype):
    z = np.random.default_rng(0).standard_normal((1001, 2)).view(np.complex128)[:, 0].astype(dtype)
    with jax.enable_x64():
        products = jax.jit(lambda z, w: (z * w, w * z, jnp.vdot(z, z), z[0] * w[0]))(z, z.conj())
    assert not any(np.imag(np.asarray(product)).any() for product in products)
