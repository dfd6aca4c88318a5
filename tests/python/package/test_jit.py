"""Sprat's own jit, from Python."""

import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct, export
from numpy.testing import assert_array_equal

import sprat


@pytest.fixture(scope="module")
def exported():
    def pair_up(x, scale):
        return x.reshape(-1, 2).sum(1) * scale, x.sum()

    pairs = ShapeDtypeStruct(export.symbolic_shape("2 * pairs"), np.float32)
    return export.export(jax.jit(pair_up))(pairs, 1.0)


def ones(count):
    return np.ones(count, np.float32)


def test_it_compiles_once_for_each_signature_and_setting(exported):
    function = sprat.jit(exported)
    for count in (2, 6, 2, 6):
        sums, total = function(ones(count), 3)
        assert (sums.tolist(), total) == ([6] * (count // 2), count)
    assert function.counters == (2, 2, 2)
    with sprat.settings(extra_context="other"):
        function(ones(2), 3)
    function(ones(4)[::2], 3)
    assert (function.counters.hits, function.counters.misses) == (3, 3)
    function.clear()
    assert function.counters == (0, 0, 0)


def test_a_bare_artifact_gives_python_numbers_jaxs_types(exported):
    function = sprat.jit(exported.mlir_module_serialized)
    assert_array_equal(function([1.0, 2.0], 2.0)[0], np.float32([6]), strict=True)


def test_wrong_arguments_are_errors(exported):
    function = sprat.jit(exported)
    for arguments, message in [
        ((ones(5), 1), "remainder 1"),
        ((np.ones(2), 1), "argument 0"),
        ((np.array(["a"]), 1), "argument 0"),
        ((ones(2),), "2 arguments"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            function(*arguments)


def test_results_outlive_the_jit_and_a_small_one_does_not_hold_a_large_one(exported):
    sums, total = sprat.jit(exported)(ones(20_000), 1)
    assert not sums.flags.owndata and total.flags.owndata
    sums += total
    total += 1
    assert_array_equal(sums, np.full(10_000, 20_002))


def test_threads_share_the_compiles(exported):
    function = sprat.jit(exported)
    counts = [2, 4, 6] * 20
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda count: function(ones(count), 1)[1], counts)) == counts
    assert function.counters == (57, 3, 3)


def test_the_hook_follows_each_call_but_its_own(exported):
    function, x, calls = sprat.jit(exported), ones(2), []

    def hook(*call):
        calls.append(call)
        function(x, 0)

    with sprat.settings(post_hook=hook):
        results = function(x, 1)
        with sprat.settings(post_hook=None):
            function(x, 2)
    [(called, arguments, returned)] = calls
    assert called is function and arguments[0] is x and returned is results
    with sprat.settings(post_hook=lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        function(x, 1)


def test_it_takes_callbacks_and_compiler_options():
    def f(x):
        return jax.pure_callback(jnp.negative, x, x) * 1e-10

    lowered = jax.jit(f, compiler_options={"sprat_flush_denormals": False}).lower(np.float32(0))
    assert sprat.jit(lowered)(1e-30)[0] < 0
    with pytest.raises(ZeroDivisionError):
        sprat.jit(lowered, callbacks=[lambda _: 1 / 0])(1)
