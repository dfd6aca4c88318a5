"""Simulate damped pendulums on Sprat and on XLA, in one process, and compare results and times."""

import time
import timeit
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import sprat

PENDULUMS, STEPS, STEP_SECONDS, DAMPING = 8, 20_000, 0.001, 0.1


def slope(state: jax.Array) -> jax.Array:
    angle, speed = state
    return jnp.stack([speed, -jnp.sin(angle) - DAMPING * speed])


def runge_kutta_step(_: jax.Array, state: jax.Array) -> jax.Array:
    k1 = slope(state)
    k2 = slope(state + STEP_SECONDS / 2 * k1)
    k3 = slope(state + STEP_SECONDS / 2 * k2)
    k4 = slope(state + STEP_SECONDS * k3)
    return state + STEP_SECONDS / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def simulate(state: jax.Array) -> Any:
    return jax.lax.fori_loop(0, STEPS, runge_kutta_step, state)


class Measurement(NamedTuple):
    result: np.ndarray
    compile_seconds: float
    run_seconds: float


def measure(backend: str) -> Measurement:
    device = jax.devices(backend)[0]
    at_rest = np.stack([np.linspace(0.1, 2.5, PENDULUMS), np.zeros(PENDULUMS)])
    state = jax.device_put(at_rest.astype(np.float32), device)
    jax.jit(jnp.negative)(state).block_until_ready()  # Start-up is not compile time.

    lowered = jax.jit(simulate).lower(state)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_seconds = time.perf_counter() - start
    runs = timeit.repeat(lambda: compiled(state).block_until_ready(), number=1, repeat=10)
    return Measurement(np.asarray(compiled(state)), compile_seconds, min(runs))


def main() -> None:
    sprat.enable()  # "cpu" is now Sprat, and stock XLA is "xla_cpu".
    theirs, ours = measure("xla_cpu"), measure("cpu")
    np.testing.assert_allclose(ours.result, theirs.result, atol=1e-3)

    print(f"{PENDULUMS} pendulums, {STEPS} Runge-Kutta steps: the results agree")
    print(f"{'':8}{'XLA':>12}{'Sprat':>12}{'gain':>9}")
    for stage, xla_time, sprat_time in [
        ("compile", theirs.compile_seconds, ours.compile_seconds),
        ("run", theirs.run_seconds, ours.run_seconds),
    ]:
        times = f"{xla_time * 1e3:9.2f} ms{sprat_time * 1e3:9.2f} ms"
        print(f"{stage:8}{times}{xla_time / sprat_time:8.1f}x")


if __name__ == "__main__":
    main()
