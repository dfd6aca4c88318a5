"""Batches of loops that are split outside the loop, against the same loops on XLA."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import sparse

import sprat

rng = np.random.default_rng(16)


def collatz(n):
    def step(state):
        n, count = state
        return jnp.where(n % 2, 3 * n + 1, n // 2), count + 1

    return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]


def episode(start, weights):
    def step(x, t):
        x = (x @ weights + t) % 17
        return x, (x[:2], collatz(x[0] + 1))

    return lax.scan(step, start, jnp.arange(20))


def histogram(seed):
    def step(i, state):
        x, counts = state
        x = (5 * x + i) % 1009
        return x, counts.at[x % 40].add(counts[i % 40] + 1)

    return lax.fori_loop(0, 50 + seed % 7, step, (seed, jnp.zeros(40, int)))


def relax(grid):
    return lax.fori_loop(0, 30, lambda _, u: (jnp.roll(u, 1, 0) + jnp.cumsum(u, 1)) % 101, grid)


def shuffle_bytes(words):
    def step(i, x):
        parts = lax.bitcast_convert_type(x + i, np.uint8)[..., ::-1] + np.arange(4, dtype=np.uint8)
        return lax.bitcast_convert_type(parts, np.int32) * 3

    return lax.fori_loop(0, 30, step, words)


def flood(board):
    """Bools, and a cond that batches even the table of shifts."""

    def spread(board):
        shifts = jnp.array([1, -1, 8, -8, 7])
        return lax.fori_loop(0, 5, lambda i, b: b ^ (jnp.roll(b, shifts[i]) & ~board), board)

    return lax.fori_loop(0, 9, lambda i, b: lax.cond(b[i], spread, jnp.flip, b), board)


def by_hand(x):
    """Its members stop by their own flags, or at a limit that all share."""

    def step(state):
        x, active, i = state
        return jnp.where(active, x // 2 + i, x), active & (x > 40), i + 1

    first = (x, jnp.ones(x.shape, bool), 0)
    return lax.while_loop(lambda state: state[1].any() & (state[2] < 9), step, first)[0]


def numbers(*shape, most=1000):
    return rng.integers(1, most, shape, np.int32)


CASES = {
    "while": (jax.vmap(collatz), numbers(10_001)),
    "nested vmap": (jax.vmap(jax.vmap(collatz)), numbers(67, 5)),
    "shared weights": (jax.vmap(episode, (0, None)), numbers(100, 12), numbers(12, 12)),
    "own weights": (jax.vmap(episode), numbers(21, 40), numbers(21, 40, 40)),
    "batch last": (jax.vmap(episode, (1, 2), -1), numbers(3, 99), numbers(3, 3, 99)),
    "tables": (jax.vmap(histogram), numbers(300)),
    "large members": (jax.vmap(relax), numbers(9, 60, 50)),
    "bytes of scalars": (jax.vmap(shuffle_bytes), numbers(1001)),
    "bytes in lanes": (jax.vmap(shuffle_bytes), numbers(301, 4)),
    "bytes of large members": (jax.vmap(shuffle_bytes), numbers(3, 2000)),
    "boards": (jax.vmap(flood), numbers(101, 64) > 500),
    "by hand": (by_hand, numbers(3000, most=100_000)),
}


def check(function, *arguments, compare=np.testing.assert_array_equal):
    want = jax.jit(function)(*jax.device_put(arguments, jax.devices("xla_cpu")[0]))
    for threads in (1, 3):
        with sprat.settings(threads=threads):
            got = jax.jit(function)(*arguments)
        jax.tree.map(compare, got, want)


@pytest.mark.parametrize("name", CASES)
def test_a_batch_is_split_and_right(name, tmp_path):
    with sprat.settings(dump_dir=tmp_path):
        check(*CASES[name])
    assert all("parallel" in path.read_text() for path in tmp_path.glob("*/*-batches.txt"))
    assert list(tmp_path.glob("*/*-batches.txt"))


@pytest.mark.parametrize("shape", [(50, 3, 3), (37, 2, 6, 6), (3, 40, 40)])
def test_factorizations_stay_in_their_block(shape, tmp_path):
    def step(_, a):
        square = a @ a.mT + jnp.eye(shape[-1])
        solved = jnp.linalg.solve(square, jnp.linalg.cholesky(square)) + abs(
            jnp.linalg.qr(square)[1]
        )
        return jnp.sin(solved / jnp.linalg.eigvalsh(square)[..., -1:, None] + a)

    with sprat.settings(dump_dir=tmp_path):
        check(
            jax.vmap(partial(lax.fori_loop, 0, 12, step)),
            rng.random(shape, np.float32) / shape[-1],
            compare=partial(np.testing.assert_allclose, atol=2e-3),
        )
    assert "parallel" in next(tmp_path.glob("*/*-batches.txt")).read_text()


@pytest.mark.parametrize("shape", [(203, 4), (64, 15), (37, 6, 10), (130, 1024), (40, 3, 46)])
def test_fourier_transforms_stay_in_their_block(shape, tmp_path):
    def step(_, u):
        spectrum = jnp.fft.rfftn(u)
        return jnp.sin(jnp.fft.irfftn(spectrum * 0.5j + 1, u.shape) + jnp.fft.fft(u).real / u.size)

    with sprat.settings(dump_dir=tmp_path):
        check(
            jax.vmap(partial(lax.fori_loop, 0, 12, step)),
            rng.random(shape, np.float32),
            compare=partial(np.testing.assert_allclose, atol=1e-5),
        )
    assert "parallel" in next(tmp_path.glob("*/*-batches.txt")).read_text()


def test_a_loop_is_not_split_along_a_transform():
    check(
        partial(lax.fori_loop, 0, 12, lambda _, z: jnp.fft.fft(z, axis=0, norm="ortho") + 1),
        rng.random((256, 3)).astype(np.complex64),
        compare=partial(np.testing.assert_allclose, atol=1e-4),
    )


def test_a_count_of_the_trips_of_all_members_stays_right():
    def step(state):
        x, trips = state
        return jnp.where(x > 1, x // 2, x), trips + 1

    x = np.where(np.arange(5000) == 4321, 1 << 20, 8).astype(np.int32)
    check(lambda x: lax.while_loop(lambda state: (state[0] > 1).any(), step, (x, 0)), x)


def test_a_few_large_members_need_no_room_for_every_thread(fresh_python):
    script = """
        import resource

        def chain(x):
            return jax.lax.scan(lambda x, _: ((x * x + 1) % 1009,) * 2, x, length=4000)[1]

        x = np.arange(8000, dtype=np.int32).reshape(4, 2000)
        chains = jax.jit(jax.vmap(chain)).lower(x).compile()
        assert chains.memory_analysis().temp_size_in_bytes > 6e9
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**32,) * 2)
        got = np.asarray(chains(x))
        for _ in range(4000):
            x = (x * x + 1) % 1009
        print((got[:, -1] == x).all())
    """
    assert fresh_python(script, JAX_PLATFORMS="sprat", SPRAT_THREADS="200") == "True"


@pytest.mark.parametrize("columns", [(), (5,)])
@pytest.mark.parametrize("form", [sparse.BCSR, sparse.BCOO])
def test_sparse_products(form, columns):
    dense = numbers(1501, 700, most=9) * (rng.random((1501, 700)) < rng.random((1501, 1)) ** 9)
    x = numbers(700, *columns, most=9).astype(np.float32)
    got = jax.jit(lambda matrix, x: matrix @ x)(form.fromdense(dense.astype(np.float32)), x)
    np.testing.assert_array_equal(got, dense @ x)


def test_a_loop_of_sparse_products_with_many_columns():
    matrix = sparse.BCSR.fromdense((rng.random((60, 60)) < 0.1).astype(np.float32))

    def iterate(matrix, x):
        return lax.fori_loop(0, 20, lambda _, x: matrix @ x % 7, x)

    check(iterate, matrix, numbers(60, 33, most=7).astype(np.float32))
