"""Fit an epidemic model to a real outbreak, on Sprat and on XLA, and compare answers and times.

The model is SIR, solved with Runge-Kutta steps. Hamiltonian Monte Carlo samples its two rates,
through the gradient of that solver, with several chains under `vmap`.

The data are the boys confined to bed on each day of an influenza outbreak at an English boarding
school, from "Influenza in a boarding school", British Medical Journal, 4 March 1978, p. 587.
"""

import time
import timeit
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

import sprat

BOYS = 763
IN_BED = np.array([3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4], np.float32)
STEPS_PER_DAY, DISPERSION = 4, 10.0
CHAINS, WARMUP, DRAWS, LEAPS, LEAP_SIZE = 16, 100, 400, 8, 0.02


def infected_by_day(log_rates: Array) -> Array:
    infection, recovery = jnp.exp(log_rates) / STEPS_PER_DAY

    def slope(state: Array) -> Array:
        new_cases = infection * state[0] * state[1] / BOYS
        return jnp.stack([-new_cases, new_cases - recovery * state[1]])

    def step(state: Array, _: None) -> tuple[Array, Array]:
        k1 = slope(state)
        k2 = slope(state + k1 / 2)
        k3 = slope(state + k2 / 2)
        state = state + (k1 + 2 * k2 + 2 * k3 + slope(state + k3)) / 6
        return state, state[1]

    _, infected = lax.scan(step, jnp.array([BOYS - 1.0, 1.0]), length=STEPS_PER_DAY * len(IN_BED))
    return infected[STEPS_PER_DAY - 1 :: STEPS_PER_DAY]


def energy(log_rates: Array) -> Array:
    """The negative log posterior: negative binomial counts, and a normal prior on the log rates."""
    mean = infected_by_day(log_rates)
    counts = IN_BED * jnp.log(mean) - (IN_BED + DISPERSION) * jnp.log(mean + DISPERSION)
    return jnp.sum(log_rates**2) / 2 - jnp.sum(counts)


def leap(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
    place, momentum = state
    place += LEAP_SIZE / 2 * momentum
    momentum -= LEAP_SIZE * jax.grad(energy)(place)
    return place + LEAP_SIZE / 2 * momentum, momentum


def draw(place: Array, key: Array) -> tuple[Array, Array]:
    push, decide = random.split(key)
    momentum = random.normal(push, place.shape)
    new_place, new_momentum = lax.fori_loop(0, LEAPS, leap, (place, momentum))
    gain = energy(place) - energy(new_place) + jnp.sum(momentum**2 - new_momentum**2) / 2
    place = jnp.where(jnp.log(random.uniform(decide)) < gain, new_place, place)
    return place, jnp.exp(place)


def chain(seed: Array) -> Array:
    keys = random.split(random.key(seed), WARMUP + DRAWS)
    _, rates = lax.scan(draw, jnp.log(jnp.array([1.5, 0.5])), keys)
    return jnp.asarray(rates[WARMUP:])


class Measurement(NamedTuple):
    reproduction_number: float
    days_infectious: float
    compile_seconds: float
    run_seconds: float


def measure(backend: str) -> Measurement:
    seeds = jax.device_put(np.arange(CHAINS, dtype=np.uint32), jax.devices(backend)[0])
    jax.jit(jnp.square)(seeds).block_until_ready()  # Start-up is not compile time.

    lowered = jax.jit(jax.vmap(chain)).lower(seeds)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_seconds = time.perf_counter() - start
    runs = timeit.repeat(lambda: compiled(seeds).block_until_ready(), number=1, repeat=5)
    infection, recovery = np.asarray(compiled(seeds)).T
    return Measurement(
        np.mean(infection / recovery), np.mean(1 / recovery), compile_seconds, min(runs)
    )


def main() -> None:
    sprat.enable()  # "cpu" is now Sprat, and stock XLA is "xla_cpu".
    xla, ours = measure("xla_cpu"), measure("cpu")
    np.testing.assert_allclose(ours[:2], xla[:2], rtol=0.02)

    print(f"Influenza in a school of {BOYS} boys: {CHAINS} chains of {DRAWS} draws")
    print(f"{'':20}{'XLA':>10}{'Sprat':>10}{'gain':>9}")
    for name, theirs, mine in zip(["R0", "days infectious"], xla[:2], ours[:2], strict=True):
        print(f"{name:20}{theirs:10.2f}{mine:10.2f}")
    for name, theirs, mine in zip(["compile, ms", "run, ms"], xla[2:], ours[2:], strict=True):
        print(f"{name:20}{theirs * 1e3:10.1f}{mine * 1e3:10.1f}{theirs / mine:8.1f}x")


if __name__ == "__main__":
    main()
