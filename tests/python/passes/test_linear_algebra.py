"""The operations triangular_solve and cholesky, which JAX leaves to LAPACK for most types."""

import itertools

import numpy as np
import pytest
from programs import check_op, normal, run_op

TOLERANCES = {np.float16: 4e-3, np.float32: 1e-5, np.float64: 1e-13, np.complex64: 1e-5}


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def with_unread_nans(a, lower, skipped=0):
    """NaN in the other triangle, and on the diagonal too if `skipped` is 1."""
    read = np.tri(a.shape[-1], k=-skipped, dtype=bool)
    return np.where(read if lower else read.T, a, np.nan).astype(a.dtype)


def check_solve(dtype, batch, n, m, left, lower, transpose, unit):
    a = (normal((*batch, n, n), dtype) / n + 2 * np.eye(n)).astype(dtype)
    b = normal((*batch, n, m) if left else (*batch, m, n), dtype, seed=1)
    full = (np.tril(a) if lower else np.triu(a)).astype(np.promote_types(dtype, np.float64))
    full = np.where(np.eye(n, dtype=bool) & unit, 1, full)
    full = {"NO_TRANSPOSE": full, "TRANSPOSE": full.mT, "ADJOINT": adjoint(full)}[transpose]
    wide = b.astype(full.dtype)
    want = np.linalg.solve(full, wide) if left else np.linalg.solve(full.mT, wide.mT).mT
    attributes = f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}".lower()
    attributes += f", transpose_a = #stablehlo<transpose {transpose}>"
    arguments = [with_unread_nans(a, lower, int(unit)), b]
    check_op("triangular_solve", arguments, [want.astype(dtype)], attributes, (), TOLERANCES[dtype])


FLAG = [False, True]
OPTIONS = list(itertools.product(FLAG, FLAG, ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"], FLAG))


@pytest.mark.parametrize("options", OPTIONS)
def test_solve_with_every_option(options):
    check_solve(np.complex64, (2,), 5, 3, *options)
    check_solve(np.float32, (), 70, 20, *options)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("batch", "n", "m"), [((), 1, 4), ((), 3, 1), ((2, 3), 20, 9), ((2,), 128, 1), ((), 4, 0)]
)
def test_solve_at_every_size(dtype, batch, n, m):
    check_solve(dtype, batch, n, m, True, True, "NO_TRANSPOSE", False)


def positive_definite(batch, n, dtype):
    root = normal((*batch, n, n), np.promote_types(dtype, np.float64))
    return (root @ adjoint(root) / n + np.eye(n)).astype(dtype)


@pytest.mark.parametrize("lower", FLAG)
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("batch", "n"), [((), 1), ((), 3), ((2, 3), 20), ((2,), 75), ((), 128)])
def test_cholesky(batch, n, dtype, lower):
    a = positive_definite(batch, n, dtype)
    want = np.linalg.cholesky(a.astype(np.promote_types(dtype, np.float64)), upper=not lower)
    arguments, attributes = [with_unread_nans(a, lower)], f"lower = {lower}".lower()
    check_op("cholesky", arguments, [want.astype(dtype)], attributes, (), TOLERANCES[dtype])


@pytest.mark.parametrize("n", [1, 4, 70])
def test_cholesky_fails_to_nans_in_that_matrix_alone(n):
    a = np.stack([np.eye(n, dtype=np.float32)] * 4)
    a[1, 0, 0], a[2, -1, -1] = -1, 0
    (got,) = run_op("cholesky", [a], [a], "lower = true")
    assert np.isnan(got[1:3]).all()
    np.testing.assert_array_equal(got[::3], a[::3])
