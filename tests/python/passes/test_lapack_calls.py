"""Calls to LAPACK's handlers that are compiled: what they promise, and which are left alone."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from programs import normal

LETTERS = {np.float32: "s", np.float64: "d", np.complex64: "c", np.complex128: "z"}
BATCHES = [(1,), (2,), (3,), (2, 4), (13,), (16,), (5, 7), (3000,)]


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64():
        yield


def run(function, *arguments, inline=True):
    """The results, from an executable that calls a LAPACK handler only if it is not `inline`."""
    compiled = jax.jit(function).lower(*arguments).compile()
    # Unlike the program's text, which is kept too, a call site has an 8-byte length before a name.
    assert (bytes(7) + b"lapack_" not in compiled.runtime_executable().serialize()) == inline
    return jax.tree.map(np.asarray, compiled(*arguments))


def column_major(rank):
    return (*range(rank - 2), rank - 1, rank - 2)


def handler(name, arguments, integer_shapes=(), **options):
    """Calls jaxlib's handler as JAX does, but without the masks that JAX puts on its results."""
    last = arguments[-1]
    layout = column_major(last.ndim)
    call = jax.ffi.ffi_call(
        f"lapack_{LETTERS[last.dtype.type]}{name}_ffi",
        [last, *(jax.ShapeDtypeStruct(shape, np.int32) for shape in integer_shapes)],
        input_layouts=[layout] * len(arguments),
        output_layouts=[layout, *(None for _ in integer_shapes)],
        input_output_aliases={len(arguments) - 1: 0},
    )
    attributes = {key: np.uint8(ord(letter)) for key, letter in options.items()}
    return run(lambda *xs: call(*xs, **attributes), *arguments)


def assert_close(got, want):
    tolerance = 200 * np.finfo(got.dtype).eps
    assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def positive_definite(batch, n, dtype):
    root = normal((*batch, n, n), dtype)
    return (root @ root.conj().mT / n + np.eye(n)).astype(dtype)


def check_potrf(a, uplo):
    read = np.tri(a.shape[-1], dtype=bool)
    read = read if uplo == "L" else read.T
    a = np.where(read, a, 1e6 * normal(a.shape, a.dtype, seed=1))
    factors, infos = handler("potrf", [a], [a.shape[:-2]], uplo=uplo)
    assert_array_equal(factors[..., ~read], a[..., ~read])
    potrf = scipy.linalg.get_lapack_funcs("potrf", [a])
    for at in list(np.ndindex(a.shape[:-2]))[-40:]:
        factor, info = potrf(a[at], lower=uplo == "L", clean=False)
        assert infos[at] == info
        if info == 0:
            assert_close(factors[at], factor)


def check_getrf(a):
    batch = a.shape[:-2]
    factors, pivots, infos = handler("getrf", [a], [(*batch, min(a.shape[-2:])), batch])
    getrf = scipy.linalg.get_lapack_funcs("getrf", [a])
    for at in list(np.ndindex(batch))[-40:]:
        factor, rows, info = getrf(a[at])
        assert infos[at] == info
        assert_array_equal(pivots[at], rows + 1)
        assert_close(factors[at], factor)


def check_trsm(dtype, batch, n, count, side="L", uplo="L", trans_x="N", diag="N"):
    a = (normal((*batch, n, n), dtype) / n + 2 * np.eye(n)).astype(dtype)
    read = np.tri(n, k=-(diag == "U"), dtype=bool)
    a = np.where(read if uplo == "L" else read.T, a, np.nan).astype(dtype)
    b = normal((*batch, n, count) if side == "L" else (*batch, count, n), dtype, seed=1)
    (got,) = handler("trsm", [a, b], side=side, uplo=uplo, trans_x=trans_x, diag=diag)
    trsm = scipy.linalg.get_blas_funcs("trsm", [a])
    options = {"side": side == "R", "lower": uplo == "L", "diag": diag == "U"}
    for at in list(np.ndindex(batch))[-40:]:
        assert_close(got[at], trsm(1, a[at], b[at], trans_a="NTC".index(trans_x), **options))


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 9, 12, 13])
@pytest.mark.parametrize("dtype", LETTERS)
def test_every_size_and_type(dtype, n):
    check_potrf(positive_definite((), n, dtype), "LU"[n % 2])
    check_getrf(normal((n, n), dtype))
    check_trsm(dtype, (), n, 3)


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize(("dtype", "n"), [(np.float32, 7), (np.float64, 3), (np.complex64, 2)])
def test_batches(dtype, n, batch):
    check_potrf(positive_definite(batch, n, dtype), "UL"[n % 2])
    check_getrf(normal((*batch, n, n), dtype))
    check_trsm(dtype, batch, n, 2)
    check_trsm(dtype, batch, n, 11, side="R")


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (3, 8), (8, 3), (20, 2, 5), (3, 5, 2), (2, 9)])
def test_rectangular_lu(shape):
    check_getrf(normal(shape, np.float64))


@pytest.mark.parametrize("options", list(itertools.product("LR", "LU", "NTC", "NU")))
def test_solve_with_every_option(options):
    check_trsm(np.complex64, (), 3, 2, *options)
    check_trsm(np.float64, (20,), 4, 3, *options)


@pytest.mark.parametrize("count", [1, 8, 17, 1000])
def test_solve_with_many_right_hand_sides(count):
    for batch, side in itertools.product([(), (2,)], "LR"):
        check_trsm(np.float32, batch, 5, count, side, "U")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_info_names_the_first_minor_that_is_not_positive(dtype):
    a = positive_definite((6,), 4, dtype)
    for k in range(4):
        a[k, k:, k:] *= -1
    a[4, 2, :] = a[4, :, 2] = 0
    for matrices in [a, a[2]]:
        check_potrf(matrices, "L")
    factors = run(jnp.linalg.cholesky, a)
    assert np.isnan(factors[:5, *np.tril_indices(4)]).all()
    assert_close(factors[5], np.linalg.cholesky(a[5]))


def test_a_nan_spreads_through_cholesky_without_failing_it():
    a = positive_definite((), 3, np.float64)
    a[2, 1] = np.nan
    factor, info = handler("potrf", [a], [()], uplo="L")
    assert info == 0
    assert_array_equal(np.argwhere(np.isnan(factor)), [[2, 1], [2, 2]])


# Their elimination is exact, so that rounding decides neither a tie nor a zero.
SINGULAR = [
    [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
    [[0, 1, 2], [0, 4, 1], [0, 2, 3]],
    [[1, 2, 3], [2, 4, 1], [4, 8, 2]],
    [[1, 2, 3], [4, 4, 4], [1, 2, 3]],
    [[2, 4, 8], [1, 2, 4], [4, 8, 16]],
]
TIED = [[[1, 2, 3], [-2, 0, 1], [2, 2, 5]], [[-1, 1, 0], [1, 1, 2], [1, -3, 4]]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lu_of_singular_matrices_and_ties(dtype):
    matrices = np.array(SINGULAR + TIED, dtype)
    for a in [matrices, *matrices]:
        check_getrf(a)


def test_a_nan_is_the_pivot_only_where_it_comes_first():
    a = np.array([[[np.nan, 1], [5, 2]], [[1, 1], [np.nan, 2]]])
    factors, pivots, infos = handler("getrf", [a], [(2, 2), (2,)])
    assert_array_equal(pivots, [[1, 2], [1, 2]])
    assert_array_equal(infos, [0, 0])
    assert_array_equal(factors, [[[np.nan, 1], [np.nan, np.nan]], [[1, 1], [np.nan, np.nan]]])


def test_determinant_and_its_gradient_at_singular_matrices():
    a = np.array([scipy.linalg.block_diag(block, 2) for block in SINGULAR + TIED], np.float64)
    function = jax.vmap(jax.value_and_grad(jnp.linalg.det))
    with jax.default_device(jax.devices("xla_cpu")[0]):
        expected = jax.jit(function)(a)
    for got, want in zip(run(function, a), expected, strict=True):
        assert_close(got, want)


def objective(a, b):
    factor = jnp.linalg.cholesky(a @ a.mT + jnp.eye(a.shape[-1]))
    solved = jax.scipy.linalg.cho_solve((factor, True), b) + jnp.linalg.solve(a, b)
    return (solved**2).sum() + jnp.linalg.slogdet(a)[1].sum() + jnp.linalg.inv(a).sum()


@pytest.mark.parametrize(("batch", "n"), [((), 2), ((), 6), ((3,), 3), ((40,), 4)])
def test_gradients(batch, n):
    arguments = normal((*batch, n, n), np.float64) + 3 * np.eye(n), normal((*batch, n, 2), float)
    function = jax.grad(objective, (0, 1))
    with jax.default_device(jax.devices("xla_cpu")[0]):
        expected = jax.jit(function)(*arguments)
    for got, want in zip(run(function, *arguments), expected, strict=True):
        assert_allclose(got, want, rtol=1e-9, atol=1e-11)


def test_a_call_with_other_layouts_goes_to_the_handler():
    a = positive_definite((), 3, np.float64)
    call = jax.ffi.ffi_call("lapack_dpotrf_ffi", [a, jax.ShapeDtypeStruct((), np.int32)])
    factor, _ = run(lambda x: call(x, uplo=np.uint8(ord("L"))), a, inline=False)
    assert_close(np.triu(factor), np.linalg.cholesky(a).T)


@pytest.mark.parametrize("function", [jnp.linalg.cholesky, jnp.linalg.qr, jnp.linalg.eigh])
def test_a_large_matrix_goes_to_the_handler(function):
    compiled = jax.jit(function).lower(jax.ShapeDtypeStruct((2000, 2000), np.float32)).compile()
    assert bytes(7) + b"lapack_" in compiled.runtime_executable().serialize()


def test_a_call_whose_workspace_is_read_goes_to_the_handler():
    """JAX drops the factors that gtsv leaves in place of the bands."""
    band, b = np.array([0.0, 1, 1]), np.ones((3, 1))
    layouts = [None, None, None, column_major(2)]
    types = [band, band, band, b, jax.ShapeDtypeStruct((), np.int32)]
    call = jax.ffi.ffi_call(
        "lapack_dgtsv_ffi", types, input_layouts=layouts, output_layouts=[*layouts, None]
    )
    _, diagonal, _, x, _ = run(call, band, band + 2, band, b, inline=False)
    _, expected, _, solution, _ = scipy.linalg.lapack.dgtsv(band[1:], band + 2, band[:-1], b)
    assert_close(diagonal, expected)
    assert_close(x, solution)
    assert_close(run(lambda *xs: call(*xs)[3], band, band + 2, band, b), solution)


@pytest.mark.parametrize("options", [{}, {"uplo": np.int32(ord("L"))}, {"side": np.uint8(76)}])
def test_a_call_with_other_attributes_gets_the_handlers_error(options):
    a = np.eye(2)
    call = jax.ffi.ffi_call(
        "lapack_dpotrf_ffi",
        [a, jax.ShapeDtypeStruct((), np.int32)],
        input_layouts=[column_major(2)],
        output_layouts=[column_major(2), None],
    )
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?i)attribute|operand"):
        jax.block_until_ready(call(a, **options))


@pytest.mark.parametrize("shape", [(2, 2), (4, 3), (3, 4), (8, 8), (20, 4, 4)])
def test_permutation_from_the_pivots(shape):
    a = normal(shape, np.float64)
    _, _, permutation = run(jax.lax.linalg.lu, a)
    assert_array_equal(permutation, np.argsort(scipy.linalg.lu(a, p_indices=True)[0]))


@pytest.mark.parametrize("index_type", [np.int8, np.int32, np.uint64])
@pytest.mark.parametrize("shape", [(1,), (3,), (1, 4), (4, 1), (5,)])
def test_one_element_goes_into_a_small_array(shape, index_type):
    """Pivots become a permutation by such updates."""
    x = normal(shape)
    axis = int(np.argmax(shape))

    @jax.jit
    def updated(x, i):
        dropping = x.at[(slice(None),) * axis + (i,)].set(
            7, mode="drop", wrap_negative_indices=False
        )
        patch = jnp.full((1,) * x.ndim, 7, x.dtype)
        return dropping, jax.lax.dynamic_update_slice_in_dim(
            x, patch, i, axis, allow_negative_indices=False
        )

    places = np.arange(x.size).reshape(shape)
    for i in np.array([-3, 0, 1, 2, 3, 4, 100]).astype(index_type):
        dropping, clamping = updated(x, i)
        assert_array_equal(dropping, np.where(places == i, 7, x))
        assert_array_equal(clamping, np.where(places == min(max(i, 0), x.size - 1), 7, x))
