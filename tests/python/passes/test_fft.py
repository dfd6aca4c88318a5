"""Fourier transforms, against SciPy's in extended precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.fft
from programs import normal

pytestmark = pytest.mark.usefixtures("x64")

COMPLEX = {np.float32: np.complex64, np.float64: np.complex128}


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


def check(name, shape, real=np.float32, **options):
    x = normal(shape, real if name.startswith("r") else COMPLEX[real])
    got = np.asarray(jax.jit(lambda x: getattr(jnp.fft, name)(x, **options))(x))
    wide = x.astype(np.promote_types(x.dtype, np.longdouble))
    want = getattr(scipy.fft, name)(wide, **options)
    assert got.shape == want.shape
    assert got.dtype == (real if name.startswith("ir") else COMPLEX[real])
    assert np.linalg.norm(got - want) <= 6 * np.finfo(real).eps * np.linalg.norm(want)


@pytest.mark.parametrize("real", COMPLEX)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 7, 8, 11, 13, 17, 30, 64, 143, 254, 3000, 4099])
def test_every_kind_at_every_kind_of_length(n, real):
    check("fft", (n,), real)
    check("ifft", (3, n), real)
    check("rfft", (19, n), real)
    check("irfft", (16, n // 2 + 1), real, n=n)


@pytest.mark.parametrize("shape", [(4, 6, 5), (2, 3, 1, 8), (2, 9, 4, 70), (17, 2, 19)])
@pytest.mark.parametrize("rank", [2, 3])
def test_several_dimensions(shape, rank):
    axes = tuple(range(-rank, 0))
    for name in "fftn", "ifftn", "rfftn":
        check(name, shape, axes=axes)
    check("irfftn", (*shape[:-1], shape[-1] // 2 + 1), axes=axes, s=shape[-rank:])


@pytest.mark.parametrize("real", COMPLEX)
@pytest.mark.parametrize("shape", [(1 << 18,), (100_003,), (100, 1024)])
def test_long_transforms_stay_accurate(shape, real):
    check("fft", shape, real)
    check("rfft", shape, real)


def test_whole_quarter_turns_are_exact():
    np.testing.assert_array_equal(jnp.fft.fft(jnp.eye(16)[4]), np.tile([1, -1j, -1, 1j], 4))


def test_an_empty_batch():
    assert jnp.fft.rfft(jnp.zeros((0, 8))).shape == (0, 5)
