"""What fusion, scheduling and the memory plan promise: right values, no copies, bounded size."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

LARGE = np.ones(1 << 18, np.float32)


def memory_of(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().memory_analysis()


def spare_copies(function):
    return memory_of(function, LARGE, 9).temp_size_in_bytes / LARGE.nbytes


def test_a_result_is_not_read_from_memory_that_another_has_overwritten():
    def f(w, i):
        rows = lax.broadcasted_iota(np.float32, (64, 64), 0)
        return rows.at[i].set(-1.0), rows[::-1], rows @ w

    assert_array_equal(jax.jit(f)(np.ones((64, 64), np.float32), 3)[1][:, 0], np.arange(64)[::-1])


def test_a_softmax_of_large_rows_stores_nothing_whole():
    x = np.ones((4096, 512), np.float32)
    assert memory_of(jax.nn.softmax, x).temp_size_in_bytes < x.nbytes / 2


def test_an_update_waits_for_a_branch_that_only_reads():
    def step(i, carry):
        x, s = carry
        return x.at[i].set(s), lax.cond(i % 2 == 0, lambda: x[i + 1], lambda: s)

    assert spare_copies(lambda x, n: lax.fori_loop(0, n, step, (x, 0.0))) < 1


def test_a_long_function_called_twice_updates_in_place():
    @jax.jit
    def update(x, i, s):
        x = x.at[i].set(s)
        for j in range(2200):
            s = s * 0.5 + j
        return x, s

    def step(i, carry):
        x, s = update(carry[0], i, carry[1])
        return update(x, i + 1, s)

    assert spare_copies(lambda x, n: lax.fori_loop(0, n, step, (x, 0.0))) < 1


def many_loops(x, n):
    for _ in range(30):
        x = lax.fori_loop(0, n, lambda _, x: jnp.roll(x, 1), x)
    return x


def many_conds(x, n):
    for j in range(30):
        x = lax.cond(n > j, lambda x: jnp.roll(x, 1), lambda x: x, x)
    return x


def wide_switch(x, n):
    branches = [lambda x, j=j: jnp.roll(x, j + 1) for j in range(30)]
    return lax.fori_loop(0, n, lambda i, x: lax.switch(i, branches, x), x)


@pytest.mark.parametrize(("f", "shift"), [(many_loops, 270), (many_conds, 9), (wide_switch, 45)])
def test_controls_that_swap_one_array_share_a_spare(f, shift):
    assert spare_copies(f) <= 3
    x = np.arange(1000, dtype=np.float32)
    assert_array_equal(jax.jit(f)(x, 9), np.roll(x, shift))


def test_a_reduce_body_may_swap_buffers():
    def combine(a, b):
        return a + lax.fori_loop(0, 20, lambda _, v: jnp.roll(v, 1) + 1, jnp.arange(32.0) * b)[3]

    total = jax.jit(lambda x: lax.reduce(x, 0.0, combine, (1,)))(np.ones((3, 9), np.float32))
    assert_array_equal(total, 9 * 35)


def test_a_constant_that_branches_share_is_stored_once():
    table = np.random.default_rng(0).random(50_000, np.float32)
    add = jax.jit(lambda x: x + table)

    def f(x, k):
        return lax.switch(k, [lambda x, j=j: add(x * j) for j in range(20)], x)

    assert memory_of(f, table, 0).generated_code_size_in_bytes < 2 * table.nbytes


def test_a_few_rows_of_a_computed_array_are_computed_alone():
    table = np.arange(4000 * 64, dtype=np.float32).reshape(4000, 64)
    rows = np.array([7, 3999, 7, 0])

    def f(table, rows):
        return (table * 2)[rows]

    assert memory_of(f, table, rows).temp_size_in_bytes < table.nbytes / 10
    assert_array_equal(jax.jit(f)(table, rows), f(table, rows))


def test_a_tree_of_short_sums_has_little_code():
    def f(x):
        while x.size > 1:
            x = x.reshape(-1, 2).sum(1)
        return x

    assert memory_of(f, LARGE).generated_code_size_in_bytes < 50_000
    assert jax.jit(f)(LARGE) == LARGE.size


def test_recomputed_values_do_not_chain():
    def f(v, w):
        for j in range(30):
            outer, shift = w[:, None] * v[None, :], 1 + j
            v = outer[0, shift:] - outer[1, :-shift]
        return v

    v, w = np.arange(8192, dtype=np.int32) ** 3, np.arange(1, 9, dtype=np.int32)
    assert_array_equal(jax.jit(f)(v, w), f(v, w))


def norm_clipped(arrays):
    norm = sum((x * x).sum() for x in arrays)
    return [x * norm for x in arrays]


@pytest.mark.parametrize(
    ("size", "f", "expected"),
    [
        (15, lambda xs: [x + 1 for x in xs], 2),
        (15, lambda xs: lax.fori_loop(0, 20, lambda _, xs: [x + 1 for x in xs], xs), 21),
        (32, norm_clipped, 2500 * 32),
    ],
)
def test_thousands_of_small_arrays_may_be_live_at_once(size, f, expected):
    assert_array_equal(jax.jit(f)([np.ones(size, np.float32)] * 2500), expected)


def test_a_thread_with_too_small_a_stack_gets_an_error(fresh_python):
    script = """
        import threading
        step = lambda _, xs: [x + 1 for x in xs]
        xs = jax.device_put([np.ones(15, np.float32)] * 4000)
        compiled = jax.jit(lambda xs: jax.lax.fori_loop(0, 20, step, xs)).lower(xs).compile()
        def run():
            try:
                jax.block_until_ready(compiled(xs))
            except jax.errors.JaxRuntimeError as error:
                print(error)
        threading.stack_size(256 << 10)
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
    """
    assert "of stack" in fresh_python(script, JAX_PLATFORMS="sprat")


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_running_sum_does_not_stall(reverse):
    size = 3_000_001
    sums = np.asarray(lax.cumsum(jnp.full(size, 0.1, np.float32), reverse=reverse))
    assert_allclose(sums[::-1] if reverse else sums, 0.1 * np.arange(1, size + 1), rtol=1e-4)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_reduction_with_its_own_body_takes_linear_work(axis, reverse):
    x = np.random.default_rng(1).standard_normal((300, 301), np.float32)
    compiled = jax.jit(lambda x: lax.cumlogsumexp(x, axis, reverse)).lower(x).compile()
    order = np.flip if reverse else lambda x, _: x
    expected = order(np.logaddexp.accumulate(order(x.astype(float), axis), axis), axis)
    assert_allclose(compiled(x), expected, atol=1e-5)
    assert compiled.cost_analysis()["transcendentals"] <= 2 * x.size


@pytest.mark.parametrize("shape", [(256, 512), (96, 70), (3, 64, 130), (48, 5, 128)])
def test_transposes_in_blocks(shape):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    assert_array_equal(jax.jit(lambda x: x.T + 1)(x), x.T + 1)


def test_a_checkpoint_trades_memory_for_work():
    def block(x):
        for _ in range(6):
            x = jnp.tanh(x @ np.eye(64, dtype=np.float32))
        return x

    def scratch(block):
        gradient = jax.grad(lambda x: block(block(block(block(block(block(x)))))).sum())
        return memory_of(gradient, LARGE.reshape(-1, 64)).temp_size_in_bytes

    assert scratch(jax.checkpoint(block)) < scratch(block) / 2


def test_a_barrier_keeps_a_multiply_from_an_add():
    x = np.float32(1 + 2**-12)
    assert jax.jit(lambda x: lax.optimization_barrier(x * x) - 1)(x) == x * x - np.float32(1)


def test_overlapping_patches_are_not_copied_out():
    image, kernel = np.ones((1, 1, 256, 256), np.int32), np.ones((16, 1, 64, 3), np.int32)
    memory = memory_of(lambda x, k: lax.conv(x, k, (1, 1), "VALID"), image, kernel)
    assert memory.temp_size_in_bytes < 16 * image.nbytes


def bytes_per_step(step, size):
    """What one trip reads and writes."""
    x = np.ones((size, 8), np.float32)
    run = jax.jit(lambda x: lax.fori_loop(0, 100, step, x))
    return run.lower(x).compile().cost_analysis()["bytes accessed"] / 100


def rows_gradient(i, x):
    return x + jax.grad(lambda x: (x[i] * x[i + 1]).sum())(x)


def read_then_kept(i, x):
    y = x.at[i].set(x[i - 1] + 1)
    return jnp.where(y[i + 1, 0] > 0, y.at[i + 2].add(1), x)


@pytest.mark.parametrize(
    "step",
    [
        lambda i, x: jnp.where(i % 3 == 0, x.at[i].set(1), x),
        lambda i, x: jnp.where(x[i] > 0, x.at[i].set(2), x.at[i + 1].mul(3)),
        read_then_kept,
        rows_gradient,
    ],
)
def test_a_step_costs_what_it_touches(step):
    assert bytes_per_step(step, 100_000) == bytes_per_step(step, 1000)
