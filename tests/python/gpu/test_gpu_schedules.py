"""The device schedules, and the split into host code and kernels, against the CPU's results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from random_products import random_product

import sprat

rng = np.random.default_rng(8)


def whole(*shape, dtype=np.float32, most=9):
    """Sums of these are exact in any order."""
    return rng.integers(-most, most + 1, shape).astype(dtype)


def assert_as_on_cpu(target, f, *arguments):
    with jax.enable_x64():
        expected = jax.jit(f)(*arguments)
        with sprat.settings(target=target):
            got = jax.jit(f)(*arguments)
        for i, pair in enumerate(zip(*map(jax.tree.leaves, (got, expected)), strict=True)):
            np.testing.assert_array_equal(*pair, f"result {i}", strict=True)


def kernel_source(tmp_path, f, *arguments):
    with sprat.settings(dump_dir=tmp_path):
        sprat.CompileOnlyClient(sprat.Topology("cuda-sm90")).compile(jax.jit(f).lower(*arguments))
    (source,) = tmp_path.glob("*/*source.txt")
    return source.read_text()


def test_folds_in_groups(target):
    def f(x, z):
        return (
            x.sum(),
            x.max(axis=0),
            jnp.argmin(x, axis=1),
            (x > 8).any(axis=1),
            x.astype(jnp.int8).sum(axis=1, dtype=jnp.int8),
            z.sum(),
            x[:3] @ x[5],
        )

    assert_as_on_cpu(target, f, whole(70, 333), whole(5001) + 1j * whole(5001))


@pytest.mark.parametrize("seed", range(12))
def test_random_products(target, seed):
    function, arguments, _ = random_product(seed)
    assert_as_on_cpu(target, function, *arguments)


def test_tiled_products(target):
    def f(a, b, c, d):
        return a @ b, a.T @ a, jnp.einsum("bij,bkj->bik", c, c), d @ d.T

    arguments = whole(70, 33), whole(33, 131), whole(3, 17, 40, dtype=np.float64), whole(20, 1100)
    assert_as_on_cpu(target, f, *arguments)


def test_sorts_are_stable_along_any_axis(target):
    def f(x, y):
        pairs = lax.sort((x, y, jnp.arange(x.size).reshape(x.shape)), dimension=0, num_keys=2)
        return pairs, jnp.argsort(x.ravel()), lax.top_k(y, 3), jnp.sort(x[0, :3])

    assert_as_on_cpu(target, f, whole(101, 37), whole(101, 37, dtype=np.int32, most=2))


def test_sorted_values_keep_the_order_of_zeros_and_nans(target):
    def f(x):
        bits = [lax.bitcast_convert_type(y, np.int32) for y in (jnp.sort(x), lax.top_k(x, 50)[0])]
        return bits, jnp.sort(x > 0), jnp.sort(x.astype(np.float16), 0), jnp.nanmedian(x, 1)

    assert_as_on_cpu(target, f, rng.choice(np.float32([0, -0.0, np.nan, -np.nan, 1, -2]), (5, 90)))


def test_updates_that_meet_all_count(target):
    def f(places, values, order):
        counts = jnp.zeros(50, jnp.int64).at[places].add(1)
        sums = jnp.zeros((50, 3), jnp.float32).at[places].add(values)
        return counts, sums, jnp.zeros_like(values).at[order].set(values), jnp.cumsum(values, 0)

    assert_as_on_cpu(target, f, rng.integers(-5, 60, 5000), whole(5000, 3), rng.permutation(5000))


def test_the_host_steers_by_what_the_device_computes(target):
    def f(x, trips):
        def step(state):
            a, b, count, flag = state
            a = lax.cond(flag, lambda: jnp.roll(a, 1) + b, lambda: a[::-1] - count)
            b = lax.fori_loop(0, trips, lambda i, b: jnp.roll(b, i) % 7, b)
            return b, a % 11, count + 1 + (a[0] > 3), ~flag

        return lax.while_loop(lambda s: s[2] < 9, step, (x, x * 2, 0, True))

    assert_as_on_cpu(target, f, whole(6000, dtype=np.int64), 3)


def test_check_nans_stops_a_loop(target):
    f = jax.jit(lambda x: lax.fori_loop(0, 9, lambda _, y: jnp.sqrt(y) - 1, x))
    with sprat.settings(target=target, check_nans=True):
        assert np.isinf(f(np.full(100, np.inf))).all()
        with pytest.raises((ValueError, RuntimeError), match=r"schedules.py:\d+: sqrt made a NaN"):
            f(np.arange(100.0)).block_until_ready()


def test_a_kernel_may_take_many_addresses(target):
    scalars = [np.float32(i) for i in range(150)]
    assert_as_on_cpu(target, lambda *xs: [x + xs[0] + xs[-1] for x in xs], *scalars)


@pytest.mark.parametrize("size", [1, 6000], ids=["on the device", "on the host"])
def test_functions_that_are_not_inlined(target, size):
    def chain(f, times):
        @jax.jit
        def repeated(x):
            for _ in range(times):
                x = f(x)
            return x

        return repeated

    f = chain(chain(chain(chain(lambda x: (x[::-1] * 3 + 1) ^ (x >> 3), 16), 8), 8), 20)
    assert_as_on_cpu(target, f, whole(size, dtype=np.int32))


def test_rare_paths_and_narrow_types(target):
    def f(x):
        narrow = x.astype(jnp.float16) * 3, x.astype(jnp.int32), x.astype(jnp.uint64)
        return jnp.sin(x), jnp.sin(x.astype(jnp.float64)), narrow

    assert_as_on_cpu(target, f, np.float32([0.5, -3, 7e4, 1e30, np.inf, np.nan] * 100))


def test_moving_halves_keeps_their_bits(target):
    bits = np.arange(1 << 16, dtype=np.uint16)
    with sprat.settings(target=target):
        got = jax.jit(jnp.flip)(bits.view(np.float16))
    np.testing.assert_array_equal(np.asarray(got).view(np.uint16), bits[::-1])


def test_a_loop_over_small_state_is_one_kernel(tmp_path):
    def f(state, forces):
        def step(state, force):
            state = state + 0.1 * jnp.sin(state[::-1]) * force
            return state, state.sum()

        return lax.scan(step, state, forces)

    source = kernel_source(tmp_path, f, np.ones(24, np.float32), np.ones(10_000, np.float32))
    assert source.count("void sprat_kernel_") == source.count("KERNEL(1) ") == 1


def test_names_stay_out_of_the_source(tmp_path):
    def f(x):
        return x + 1

    f.__name__ = '*/ #error "planted'
    assert "planted" not in kernel_source(tmp_path, f, np.ones(9000, np.float32))
