#!/usr/bin/env python3
"""Time loops of scalar, branchy steps on Sprat and as plain C, built with `cc -O2`.

usage: scalar_loops.py

Each JAX function is written as a user would, and the C beside it as a C programmer would. A ratio
is C's time over Sprat's, so 1 is level. Both run on one thread, and the best time counts.
"""

import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import sprat

SIZE, STEPS = 4095, 20_000

C_SOURCE = r"""
#include <math.h>
#include <string.h>

void heap(const double *sorted, const double *arrivals, double *departures)
{
    static double heap[SIZE];
    memcpy(heap, sorted, sizeof heap);
    for (int t = 0; t < STEPS; t++) {
        double x = heap[0] + arrivals[t];
        departures[t] = heap[0];
        int i = 0;
        for (int child = 1; child < SIZE; i = child, child = 2 * i + 1) {
            child += heap[child + 1] < heap[child];
            if (heap[child] >= x)
                break;
            heap[i] = heap[child];
        }
        heap[i] = x;
    }
}

static int find(const int *parent, int i)
{
    while (parent[i] != i)
        i = parent[i];
    return i;
}

void union_find(const int *from, const int *to, double *sizes)
{
    static int parent[STEPS], size[STEPS];
    for (int i = 0; i < STEPS; i++)
        parent[i] = i, size[i] = 1;
    for (int t = 0; t < STEPS; t++) {
        int a = find(parent, from[t]), b = find(parent, to[t]);
        int large = size[a] < size[b] ? b : a, small = a + b - large;
        if (a != b)
            parent[small] = large, size[large] += size[small];
        sizes[t] = size[large];
    }
}

static void slope(double mu, const double *y, double *f)
{
    f[0] = y[1], f[1] = mu * (1 - y[0] * y[0]) * y[1] - y[0];
}

void adaptive_solver(const double *start, const double *mu, double *end)
{
    double t = 0, h = 1e-3, y[2] = {start[0], start[1]}, a[2], b[2], c[2], d[2], z[2];
    for (slope(*mu, y, a); t < 100;) {
        h = fmin(h, 100 - t);
        slope(*mu, (double[]){y[0] + h / 2 * a[0], y[1] + h / 2 * a[1]}, b);
        slope(*mu, (double[]){y[0] + 0.75 * h * b[0], y[1] + 0.75 * h * b[1]}, c);
        for (int i = 0; i < 2; i++)
            z[i] = y[i] + h / 9 * (2 * a[i] + 3 * b[i] + 4 * c[i]);
        slope(*mu, z, d);
        double error = 0;
        for (int i = 0; i < 2; i++)
            error += fabs(h / 72 * (-5 * a[i] + 6 * b[i] + 8 * c[i] - 9 * d[i])) * 1e8;
        if (error <= 1)
            t += h, memcpy(y, z, sizeof y), memcpy(a, d, sizeof a);
        h *= fmin(fmax(0.9 * pow(error, -1.0 / 3), 0.2), 5);
    }
    memcpy(end, y, sizeof y);
}
"""


def heap(sorted_times: Array, arrivals: Array) -> Array:
    """An event queue: takes the earliest time out of a binary heap, and puts a later one in."""

    def replace(heap: Array, arrival: Array) -> tuple[Array, Array]:
        x = heap[0] + arrival

        def least_child(heap: Array, i: Array) -> Array:
            return 2 * i + 1 + (heap[2 * i + 2] < heap[2 * i + 1])

        def sinks(state: tuple[Array, Array, Array]) -> Array:
            heap, _, child = state
            return (child < SIZE) & (heap[child] < x)

        def sink(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            heap, i, child = state
            heap = heap.at[i].set(heap[child])
            return heap, child, least_child(heap, child)

        root = jnp.int32(0)
        sunk, i, _ = lax.while_loop(sinks, sink, (heap, root, least_child(heap, root)))
        return sunk.at[i].set(x), heap[0]

    return lax.scan(replace, sorted_times, arrivals)[1]


def union_find(starts: Array, ends: Array) -> Array:
    """Adds edges to a graph, and gives the size of the component that each ends up in."""

    def add(state: tuple[Array, Array], edge: tuple[Array, Array]) -> tuple[Any, Array]:
        parent, size = state
        a, b = (lax.while_loop(lambda i: parent[i] != i, lambda i: parent[i], i) for i in edge)
        large = jnp.where(size[a] < size[b], b, a)
        small = a + b - large
        joined = parent.at[small].set(large), size.at[large].add(size[small])
        parent, size = (jnp.where(a != b, *each) for each in zip(joined, state, strict=True))
        return (parent, size), size[large].astype(float)

    alone = jnp.arange(STEPS, dtype=np.int32), jnp.ones(STEPS, np.int32)
    return lax.scan(add, alone, (starts, ends))[1]


def adaptive_solver(start: Array, mu: Array) -> Array:
    """Van der Pol's oscillator, by the pair of Bogacki and Shampine."""

    def slope(y: Array) -> Array:
        return jnp.stack([y[1], mu * (1 - y[0] * y[0]) * y[1] - y[0]])

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        t, y, a, h = state
        h = jnp.minimum(h, 100 - t)
        b = slope(y + h / 2 * a)
        c = slope(y + 0.75 * h * b)
        z = y + h / 9 * (2 * a + 3 * b + 4 * c)
        d = slope(z)
        error = (abs(h / 72 * (-5 * a + 6 * b + 8 * c - 9 * d)) * 1e8).sum()
        kept = lax.cond(error <= 1, lambda: (t + h, z, d), lambda: (t, y, a))
        return *kept, h * jnp.clip(0.9 * error ** (-1 / 3), 0.2, 5)

    first: tuple[Array, ...] = (jnp.float64(0), start, slope(start), jnp.float64(1e-3))
    return lax.while_loop(lambda state: state[0] < 100, step, first)[1]


def best_times(*runs: Callable[[], object]) -> list[float]:
    times = [float("inf")] * len(runs)
    for _ in range(50):
        for i, run in enumerate(runs):
            start = time.thread_time()
            run()
            times[i] = min(times[i], time.thread_time() - start)
    return times


def compare(library: ctypes.CDLL, function: Callable[..., Array], *arguments: Any) -> None:
    compiled, placed = jax.jit(function), jax.device_put(arguments)
    ours = np.asarray(compiled(*placed))
    theirs = np.empty_like(ours)
    in_c = getattr(library, function.__name__)
    c_time, time_taken = best_times(
        lambda: in_c(*(each.ctypes for each in (*arguments, theirs))),
        lambda: compiled(*placed).block_until_ready(),
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    ratio = c_time / time_taken
    print(f"{function.__name__:18}{c_time * 1e6:8.0f}{time_taken * 1e6:11.0f}{ratio:8.2f}")


def main() -> int:
    sprat.enable()
    jax.config.update("jax_enable_x64", True)
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-fPIC", "-shared", f"-DSIZE={SIZE}", f"-DSTEPS={STEPS}"]
        command = ["cc", *flags, "-xc", "-", "-o", f"{folder}/loops.so", "-lm"]
        subprocess.run(command, input=C_SOURCE, text=True, check=True)
        library = ctypes.CDLL(f"{folder}/loops.so")
    rng = np.random.default_rng(0)
    print(f"{'':18}{'C, us':>8}{'Sprat, us':>11}{'ratio':>8}")
    compare(library, heap, np.sort(rng.random(SIZE)), rng.exponential(size=STEPS))
    compare(library, union_find, *rng.integers(STEPS, size=(2, STEPS), dtype=np.int32))
    compare(library, adaptive_solver, np.array([2.0, 0.0]), np.array(3.0))
    return 0


if __name__ == "__main__":
    sys.exit(main())
