"""Loops, branches and calls, in the shapes that the compiler simplifies, against plain Python."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

TRIPS = [0, 1, 2, 5, 8, 9, 40]


class Python:
    """The control flow of `lax`, run step by step on NumPy values."""

    @staticmethod
    def while_loop(condition, body, state):
        while condition(state):
            state = body(state)
        return state

    @staticmethod
    def fori_loop(begin, end, body, state):
        for i in range(begin, end):
            state = body(np.int32(i), state)
        return state

    @staticmethod
    def switch(index, branches, *args):
        return branches[np.clip(index, 0, len(branches) - 1)](*args)


def assert_same(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert_array_equal(a, b)


def like_python(program, count, *args):
    """Holds program(lax, count, *args) to plain Python, with `count` constant and then not."""
    with np.errstate(over="ignore"):
        want = program(Python, count, *args)
    assert_same(jax.jit(lambda *args: program(lax, count, *args))(*args), want)
    assert_same(jax.jit(lambda *args: program(lax, *args))(count, *args), want)


def numbers(*shape):
    return np.random.default_rng(0).integers(-8, 9, shape, np.int32)


@pytest.mark.parametrize("end", [-5, 3, 4, 8, 300])
def test_counters_wrap_as_carries_would(end):
    def program(control, end, start):
        def step(state):
            i, byte, down, total = state
            return i + 1, byte + np.int8(7), down - 3, total * 3 + byte + down * i

        state = np.int32(3), np.int8(100), start, np.int32(0)
        return control.while_loop(lambda state: end > state[0], step, state)

    like_python(program, np.int32(end), np.int32(-(2**31) + 10))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32])
def test_count_over_the_top_of_a_type(dtype):
    info = np.iinfo(dtype)

    def program(control, end, begin):
        def step(state):
            i, wide, total = state
            return i + dtype(1), wide + 2, total * 3 + wide

        state = begin, np.int32(1), np.int32(0)
        return control.while_loop(lambda state: state[0] < end, step, state)

    like_python(program, dtype(info.max), dtype(info.max - 200))


@pytest.mark.parametrize(("step", "shrink"), [(2, 0), (1, 1)])
def test_loop_that_only_looks_counted(step, shrink):
    def program(control, end):
        def body(state):
            i, end, total = state
            return i + step, end - shrink, total + i

        return control.while_loop(lambda s: s[0] < s[1], body, (np.int32(0), end, np.int32(0)))

    like_python(program, np.int32(21))


@pytest.mark.parametrize("trips", TRIPS)
@pytest.mark.parametrize("size", [3, 100])
def test_carries_that_rotate_stay_or_are_reset(trips, size):
    def program(control, trips, x, y):
        def step(i, state):
            a, b, same, reset, replaced, unused = state
            return b, a + same * reset - replaced + i, same, y, x * 2, unused * a

        return control.fori_loop(0, trips, step, (x, y, x, y, y, x))[:5]

    like_python(program, trips, *numbers(2, size))


@pytest.mark.parametrize("trips", [0, 3, 12])
def test_invariants_of_nested_loops(trips):
    def program(control, trips, x, matrix):
        def outer(i, state):
            def inner(j, state):
                total, kept = state
                return total + (matrix @ kept) * i + (matrix * matrix).max(0) + j, kept

            return control.fori_loop(0, i, inner, state)

        return control.fori_loop(0, trips, outer, (x, x + 1))

    like_python(program, trips, numbers(20), numbers(20, 20))


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 7])
def test_switch_in_a_loop(index):
    def program(control, index, x):
        branches = [lambda a, b: (a + b, b, a), lambda a, b: (a * 2, b, b), lambda a, b: (x, b, -a)]

        def step(i, state):
            return control.switch(index + i % 2, branches, *state)[:2]

        once = control.switch(index, branches, x, x + 1)
        return once, control.fori_loop(0, 11, step, (x, x * x))

    like_python(program, index, numbers(30))


@pytest.mark.parametrize("length", TRIPS)
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("unroll", [1, 3])
def test_scan_stacks_every_row(length, reverse, unroll):
    xs = numbers(5, length)

    def program(xs):
        def step(total, x):
            return total + x, (total + x, x[x[0] % 5])

        return lax.scan(step, jnp.zeros(5, np.int32), xs.T, reverse=reverse, unroll=unroll)

    order = slice(None, None, -1 if reverse else 1)
    picked = xs[xs[0] % 5, np.arange(length)]
    assert_same(jax.jit(program)(xs), (xs.sum(1), (xs.T[order].cumsum(0)[order], picked)))


@pytest.mark.parametrize(
    ("begin", "end", "shift", "reads"),
    [(0, 30, 0, False), (1, 30, 0, False), (0, 29, 0, False), (0, 30, 1, False), (0, 30, 0, True)],
)
def test_fill_shows_wherever_a_loop_does_not_overwrite_it(begin, end, shift, reads):
    def row(i, table):
        return i + (table.sum(0) % 5 if reads else np.zeros(4, np.int32))

    def step(i, table):
        return lax.dynamic_update_index_in_dim(
            table, row(i, table), i + shift, 0, allow_negative_indices=False
        )

    want = np.full((30, 4), 77, np.int32)
    for i in range(begin, end):
        want[min(i + shift, 29)] = row(i, want)
    got = jax.jit(lambda: lax.fori_loop(begin, end, step, jnp.full((30, 4), 77)))()
    assert_array_equal(got, want)


def test_calls_that_stay_calls():
    def twice(inner):
        return jax.jit(lambda x: inner(inner(x)))

    def mix(x):
        return (x ^ x >> 7) * 5 + 1

    program, want = jax.jit(mix), np.arange(3, dtype=np.uint32)
    for _ in range(13):
        program = twice(program)
    for _ in range(2**13):
        want = mix(want)
    assert_array_equal(program(np.arange(3, dtype=np.uint32)), want)
