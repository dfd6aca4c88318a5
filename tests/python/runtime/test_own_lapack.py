"""Sprat's own LAPACK handlers. They run in the command, where jaxlib has registered none."""

import functools
import re
import sysconfig
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct as Shape
from jax.lax import linalg
from standalone import built, command, execute, run_function, save_program

TYPES = [np.float32, np.float64, np.complex64, np.complex128]
N = 15


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


@pytest.fixture(autouse=True)
def calls_stay(monkeypatch):
    """Matrices this small would be compiled, but a call with effects is left as it is."""
    lowering = functools.partial(jax._src.ffi.ffi_lowering, has_side_effect=True)
    monkeypatch.setattr(jax._src.ffi, "ffi_lowering", lowering)
    jax.clear_caches()
    yield
    jax.clear_caches()


def random(dtype, *shape):
    real, imaginary = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real).astype(
        dtype
    )


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def positive(dtype, *batch, size=N):
    x = random(dtype, *batch, size, size)
    return x @ adjoint(x) / size + np.eye(size, dtype=dtype)


def assert_as_with_jaxlib(folder, function, *arrays, **options):
    results = run_function(folder, function, *arrays, **options)
    # On Sprat: on XLA with few cores, these handlers can all wait for their own thread pool.
    expected = jax.jit(function)(*arrays)
    tolerance = 2000 * np.finfo(arrays[0].dtype).eps
    for i, (result, value) in enumerate(zip(results, jax.tree.leaves(expected), strict=True)):
        np.testing.assert_allclose(
            result, value, tolerance, tolerance, strict=True, err_msg=f"result {i}"
        )
    return results


def eigen(a, lower):
    """Vectors have any phase, so they are judged by what they rebuild."""
    vectors, values = linalg.eigh(a, lower=lower, symmetrize_input=False)
    return values, vectors * values[..., None, :] @ adjoint(vectors)


def singular(x, full):
    u, s, vt = linalg.svd(x, full_matrices=full)
    rank = s.shape[-1]
    rebuilt = u[..., :rank] * s[..., None, :] @ vt[..., :rank, :]
    alone = linalg.svd(x, full_matrices=full, compute_uv=False)
    return s, alone, rebuilt, adjoint(u) @ u, vt @ adjoint(vt)


def factor_any(x):
    return [linalg.lu(x), *((linalg.qr(x, full_matrices=f), singular(x, f)) for f in (False, True))]


def every_routine(a, tall, wide):
    solutions = [
        linalg.triangular_solve(
            a,
            wide if left else tall,
            left_side=left,
            lower=lower,
            transpose_a=transpose,
            conjugate_a=conjugate,
            unit_diagonal=lower == left,
        )
        for left in (False, True)
        for lower in (False, True)
        for transpose, conjugate in [(False, False), (True, False), (True, True)]
    ]
    halves = eigen(jnp.tril(a), True), eigen(jnp.triu(a), False)
    return linalg.cholesky(a), solutions, halves, factor_any(tall), factor_any(wide)


def operands(dtype, *batch):
    return positive(dtype, *batch), random(dtype, *batch, 40, N), random(dtype, *batch, N, 18)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_routine_on_a_batch(tmp_path, dtype):
    assert_as_with_jaxlib(tmp_path, every_routine, *operands(dtype, 2, 3))
    handlers = re.findall(r"lapack_.(\w+)_ffi", command("inspect", tmp_path / "program"))
    own = {"ungqr", "heevd"} if np.issubdtype(dtype, np.complexfloating) else {"orgqr", "syevd"}
    assert set(handlers) == own | {"potrf", "getrf", "trsm", "geqrf", "gesdd"}


def test_a_batch_that_threads_share_and_a_matrix_past_the_block_size(tmp_path):
    def function(many, large):
        return [(linalg.cholesky(a), eigen(a, True), factor_any(a)) for a in (many, large)]

    arrays = positive(np.complex128, 200), positive(np.complex128, size=150)
    assert_as_with_jaxlib(tmp_path, function, *arrays, variables={"SPRAT_THREADS": "3"})


def test_empty_matrices_and_batches(tmp_path):
    def function(square, none, *others):
        whole = [(linalg.cholesky(a), eigen(a, True)) for a in (square, none)]
        return whole, [(linalg.lu(x)[:2], linalg.qr(x), singular(x, False)) for x in others]

    shapes = [(2, 0, 0), (0, N, N), (N, 0), (0, N), (0, 20, N)]
    assert_as_with_jaxlib(tmp_path, function, *(np.zeros(shape, np.float32) for shape in shapes))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_failure_spoils_only_its_own_matrix(tmp_path, dtype):
    indefinite, deficient, invalid = (positive(dtype, 3) for _ in range(3))
    indefinite[1, 9, 9] = -1
    deficient[1, :, 4] = 0
    invalid[1] = np.nan

    def function(indefinite, deficient, invalid):
        spoiled = linalg.cholesky(indefinite), eigen(invalid, True), singular(invalid, False)
        return spoiled, linalg.lu(deficient)

    results = assert_as_with_jaxlib(tmp_path, function, indefinite, deficient, invalid)
    for result in results[:8]:
        assert np.isnan(result[1]).any() and np.isfinite(result[::2]).all()


def test_what_is_not_finite_never_reaches_an_iterative_routine(tmp_path):
    a = positive(np.float64, 2, size=40)
    expected = np.linalg.eigvalsh(a[1])
    a[0, 30, 2] = a[1, 2, 30] = np.inf
    (values, _, spectrum) = run_function(
        tmp_path, lambda a: (*eigen(a, True), linalg.svd(a, compute_uv=False)), a
    )
    assert np.isnan(values[0]).all() and np.isnan(spectrum).all()
    np.testing.assert_allclose(values[1], expected)  # Its infinity is in the unread half.


def test_the_reference_library_serves_when_openblas_is_missing(tmp_path):
    system = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
    (tmp_path / "libopenblas.so.0").touch()
    if not (system / "lapack/liblapack.so.3").exists():
        pytest.skip("Debian's liblapack3 is not installed")
    variables = {"LD_LIBRARY_PATH": f"{tmp_path}:{system}/lapack:{system}/blas"}
    assert_as_with_jaxlib(tmp_path, every_routine, *operands(np.complex64), variables=variables)


def test_a_missing_library_matters_only_to_programs_that_need_it(tmp_path):
    for name in ["libopenblas.so.0", "liblapack.so.3"]:
        (tmp_path / name).touch()
    variables = {"LD_LIBRARY_PATH": str(tmp_path)}
    a = positive(np.float32)
    np.testing.assert_array_equal(
        run_function(tmp_path, jnp.negative, a, variables=variables), [-a]
    )
    program = save_program(tmp_path / "program", linalg.cholesky, a)
    message = command("bench", program, status=1, variables=variables)
    assert "spotrf_" in message and "install OpenBLAS or LAPACK" in message


def test_another_routine_is_named_with_those_that_are_supplied(tmp_path):
    program = save_program(tmp_path / "program", jnp.linalg.eigvals, positive(np.float32))
    message = command("bench", program, status=1)
    assert "lapack_sgeev_ffi" in message and "supplies only potrf, getrf" in message


def f32(*shape):
    return Shape(shape, np.float32)


INFO = Shape((), np.int32)
LOWER = {"uplo": np.uint8(ord("L"))}
VECTORS = {"mode": np.uint8(ord("V"))}
HUGE = f32(40000, 40000)


@pytest.mark.parametrize(
    ("routine", "arguments", "results", "attributes", "fault"),
    [
        ("spotrf", [f32(N, N)], [f32(N, N)], LOWER, "expected 1 operands and 2 results"),
        ("spotrf", [f32(N, 20)], [f32(N, 20), INFO], LOWER, "expected square matrices"),
        ("spotrf", [f32(N)], [f32(N), INFO], LOWER, "but got f32[15]"),
        ("dpotrf", [f32(N, N)], [f32(N, N), INFO], LOWER, "operand 0: expected f64[15,15]"),
        ("spotrf", [f32(2, N, N)], [f32(2, N, N), INFO], LOWER, "result 1: expected i32[2]"),
        ("spotrf", [f32(N, N)], [f32(N, N), INFO], {}, "attribute uplo"),
        ("spotrf", [f32(N, N)], [f32(N, N), INFO], {"uplo": np.uint8(0)}, "letters LU"),
        ("sorgqr", [f32(N, 20), f32(N)], [f32(N, 20)], {}, "expected tall matrices"),
        ("sorgqr", [f32(20, N), f32(16)], [f32(20, N)], {}, "operand 1: expected f32[15]"),
        ("ssyevd", [HUGE], [HUGE, f32(40000), INFO], LOWER | VECTORS, "32-bit sizes"),
    ],
)
def test_a_wrong_call_is_refused_at_load(tmp_path, routine, arguments, results, attributes, fault):
    call = jax.ffi.ffi_call(f"lapack_{routine}_ffi", results)
    program = save_program(tmp_path / "program", lambda *xs: call(*xs, **attributes), *arguments)
    assert fault in command("bench", program, status=1)


def test_later_runs_allocate_nothing(tmp_path):
    program = save_program(tmp_path / "program", every_routine, *operands(np.float32))
    command("compile", program, "-o", tmp_path / "executable")
    assert "later runs: 0\n" in execute(built("measure_standalone"), tmp_path / "executable")
