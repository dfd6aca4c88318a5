"""Fourier transforms, against SciPy's in extended precision."""

import subprocess

import check_vectors
import exported_c
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.fft
from programs import normal
from standalone import save_arrays

import sprat

pytestmark = pytest.mark.usefixtures("x64")

COMPLEX = {np.float32: np.complex64, np.float64: np.complex128}
KINDS = ["fft", "ifft", "rfft", "irfft"]


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


def run_here(function, x):
    return jax.jit(function)(x)


def check(name, shape, real=np.float32, run=run_here, **options):
    x = normal(shape, real if name.startswith("r") else COMPLEX[real])
    got = np.asarray(run(lambda x: getattr(jnp.fft, name)(x, **options), x))
    wide = x.astype(np.promote_types(x.dtype, np.longdouble))
    want = getattr(scipy.fft, name)(wide, **options)
    assert got.shape == want.shape
    assert got.dtype == (real if name.startswith("ir") else COMPLEX[real])
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert error <= 4 * np.finfo(real).eps, (name, shape)


def check_lines(name, outer, n, inner=1, real=np.float32, run=run_here):
    check(name, (outer, n // 2 + 1 if name == "irfft" else n, inner), real, run, n=n, axis=1)


@pytest.mark.parametrize("n", [*range(1, 41), 46, 64, 143, 199, 211, 254, 422, 529, 3000, 4099])
def test_every_kind_at_every_kind_of_length(n):
    for i, name in enumerate(KINDS):
        check_lines(name, 1, n, real=list(COMPLEX)[(n + i) % 2])
        check_lines(name, 19, n, real=list(COMPLEX)[(n + i + 1) % 2])


@pytest.mark.parametrize("lines", [(30, 47), (30, 1019), (9, 2018), (1, 97 * 47), (2, 83, 40)])
def test_stages_of_large_primes(lines):
    for i, name in enumerate(KINDS):
        check_lines(name, *lines, real=list(COMPLEX)[i % 2])


@pytest.mark.parametrize("lines", [(3, 184, 512), (1, 1 << 20), (1, 45, 4096)])
def test_rows_that_are_whole_pages_apart(lines):
    for name in KINDS:
        check_lines(name, *lines)


@pytest.mark.parametrize("seed", range(40))
def test_random_lengths_and_batches(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([2, 2, 2, 3, 3, 4, 5, 7, 11, 17, 29], rng.integers(1, 6)).prod())
    outer, inner = rng.choice([1, 1, 2, 3, 5, 8, 9, 21][: 8 if n < 3000 else 4], 2)
    for name in KINDS:
        check_lines(name, int(outer), n, int(inner), list(COMPLEX)[seed % 2])


@pytest.mark.parametrize("shape", [(4, 6, 5), (2, 3, 1, 8), (2, 9, 4, 70), (17, 2, 19)])
@pytest.mark.parametrize("axes", [(-2, -1), (-3, -2, -1), (2, 0)])
def test_several_dimensions(shape, axes):
    for name in "fftn", "ifftn", "rfftn":
        check(name, shape, axes=axes)
    check("irfftn", shape, axes=axes, s=[shape[axis] for axis in axes])


@pytest.mark.parametrize("real", COMPLEX)
@pytest.mark.parametrize(
    "lines",
    [
        (1, 1 << 18),
        (1, 100_003),
        (2, 200_006),
        (100, 1024),
        (2, 3**10),
        (1, 100_100),
        (2, 1024, 130),
    ],
)
def test_long_transforms_stay_accurate(lines, real):
    for name in KINDS:
        check_lines(name, *lines, real=real)


def test_a_transposed_product():
    a, b = normal((24, 9)), normal((9, 40))
    got = jax.jit(lambda a, b: jnp.fft.rfft(a @ b, axis=0))(a, b)
    np.testing.assert_allclose(got, np.fft.rfft(a @ b, axis=0), atol=1e-4)


def test_a_donated_operand():
    x = normal((9, 1000), np.complex64)
    got = jax.jit(jnp.fft.fft2, donate_argnums=0)(jnp.asarray(x))
    np.testing.assert_allclose(got, np.fft.fft2(x), atol=1e-3)


def test_whole_quarter_turns_are_exact():
    np.testing.assert_array_equal(jnp.fft.fft(jnp.eye(16)[4]), np.tile([1, -1j, -1, 1j], 4))


@pytest.mark.parametrize("n", [3, 6, 9, 15, 243, 1001, 3**9])
def test_the_first_frequency_of_real_numbers_is_real(n):
    assert not jnp.fft.rfft(normal((9, n)))[:, 0].imag.any()


@pytest.mark.parametrize("n", [8, 15, 400, 1001, 211])
def test_a_nan_stays_in_its_line(n):
    x = normal((11, n))
    x[5, 2] = np.nan
    back = jnp.fft.irfft(jnp.fft.rfft(x), n)
    np.testing.assert_array_equal(np.isnan(back).any(1), np.arange(11) == 5)


@pytest.mark.parametrize("shape", [(301_000,), (3**11,), (77, 1000)])
def test_threads_and_vectors_change_no_bit(shape):
    def there_and_back(threads):
        with sprat.settings(threads=threads, vectorize=threads > 1):
            spectrum = jnp.fft.rfftn(normal(shape))
            return spectrum, jnp.fft.irfftn(spectrum, shape)

    jax.tree.map(np.testing.assert_array_equal, there_and_back(1), there_and_back(3))


def test_an_empty_batch():
    assert jnp.fft.rfft(jnp.zeros((0, 8))).shape == (0, 5)


# ---- Other targets ----


def check_every_form(run):
    forms = [(70, 6), (5, 60, 9), (9, 45), (2, 58), (2, 4099), (1, 40_000), (1, 3**9)]
    for i, lines in enumerate(forms):
        for name in KINDS[i % 2], "rfft", "irfft":
            check_lines(name, *lines, real=list(COMPLEX)[i % 2], run=run)


def test_exported_c(tmp_path_factory):
    def run_as_c(function, x):
        lowered = jax.jit(function).lower(x)
        flags = ["-O0", "-fsanitize=undefined"]
        model = exported_c.build(lowered, tmp_path_factory.mktemp("c"), flags)
        return model([x], [np.zeros(lowered.out_info.shape, lowered.out_info.dtype)])[0]

    check_every_form(run_as_c)


def test_gpu(target):
    with sprat.settings(target=target):
        check_every_form(run_here)


@pytest.mark.skipif(not check_vectors.AARCH64_COMMAND.exists(), reason="needs make test-aarch64")
def test_aarch64(tmp_path):
    def emulate(function, x):
        client = sprat.CompileOnlyClient(sprat.Topology("aarch64"))
        client.compile(jax.jit(function).lower(x)).save(tmp_path / "program")
        files = [tmp_path / "program", *save_arrays(tmp_path, x)]
        words = [check_vectors.AARCH64_COMMAND, "run", *files]
        subprocess.run([*check_vectors.EMULATOR, *words, "-o", tmp_path / "results"], check=True)
        return np.load(next(tmp_path.glob("results/*.npy")))

    check_every_form(emulate)
