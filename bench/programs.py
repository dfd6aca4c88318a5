"""The programs of `make bench`. Each builder returns a function and its NumPy arguments."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]


def normal(seed: int, *shape: int, scale: float = 1.0) -> np.ndarray:
    return scale * np.random.default_rng(seed).standard_normal(shape, np.float32)


def stiff_solver() -> Program:
    """2,000 linearly implicit steps of Robertson's reaction, each with a Jacobian and a solve."""

    def rate(y: Array) -> Array:
        first, second = -0.04 * y[0] + 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return jnp.stack([first, -first - second, second])

    def step(y: Array, dt: Array) -> tuple[Array, None]:
        matrix = jnp.eye(3) - dt * jax.jacfwd(rate)(y)
        return y + dt * jnp.linalg.solve(matrix, rate(y)), None

    steps = np.geomspace(1e-6, 0.1, 2000, dtype=np.float32)
    return lambda y, steps: lax.scan(step, y, steps)[0], (np.array([1, 0, 0], np.float32), steps)


def langevin_sampler() -> Program:
    """5,000 Langevin steps on a five-dimensional quartic well."""
    slope = jax.grad(lambda x: (x**4).sum() / 4 + (x[1:] * x[:-1]).sum() / 10)

    def step(x: Array, key: Array) -> tuple[Array, Array]:
        x = x - 0.02 * slope(x) + 0.2 * jax.random.normal(key, x.shape)
        return x, x

    def sample(seed: Array, x: Array) -> Array:
        return lax.scan(step, x, jax.random.split(jax.random.key(seed), 5000))[1]

    return sample, (np.uint32(1), normal(1, 5))


def scalar_chain() -> Program:
    """The gradient of a 500-step scan whose state is 60 separate scalars."""

    def step(state: list[Array], push: Array) -> tuple[list[Array], None]:
        neighbours = [push, *state[:-1]]
        return [
            0.9 * x + 0.05 * y * (1 - x * x) for x, y in zip(state, neighbours, strict=True)
        ], None

    def total(state: list[Array], pushes: Array) -> Any:
        return sum(lax.scan(step, state, pushes)[0])

    return jax.grad(total, 1), (list(normal(2, 60, scale=0.3)), normal(3, 500))


def joint_chain() -> Program:
    """The Jacobian of the tip of a chain of 35 joints, each a 4 x 4 product."""

    def tip(angles: Array, links: Array) -> Array:
        frame = jnp.eye(4)
        for angle, link in zip(angles, links, strict=True):
            cos, sin = jnp.cos(angle), jnp.sin(angle)
            turn = jnp.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
            frame = frame @ link @ turn
        return frame[:3, 3]

    links = np.eye(4, dtype=np.float32) + normal(5, 35, 4, 4, scale=0.1)
    return jax.jacrev(tip), (normal(4, 35), links)


def wave_lattice() -> Program:
    """20 leapfrog steps of a wave on a periodic 512 x 512 lattice."""

    def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        now, before = state
        around = sum(jnp.roll(now, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        return 2 * now - before + 0.2 * (around - 4 * now), now

    return lambda u: lax.fori_loop(0, 20, step, (u, u))[0], (normal(6, 512, 512),)


def particle_forces() -> Program:
    """The forces on 768 particles, as the gradient of a pair potential."""

    def energy(position: Array) -> Array:
        squared = ((position[:, None] - position) ** 2).sum(-1) + 0.5
        return (squared**-6 - squared**-3).sum()

    return jax.grad(energy), (normal(7, 768, 3, scale=3),)


def batched_solves() -> Program:
    """20,000 positive definite 4 x 4 systems."""
    factors = normal(8, 20_000, 4, 4)
    matrices = factors @ factors.mT + 4 * np.eye(4, dtype=np.float32)
    return jnp.linalg.solve, (matrices, normal(9, 20_000, 4, 1))


def depthwise_gradient() -> Program:
    """The gradients of a 3 x 3 depthwise convolution of eight 56 x 56 x 32 images."""

    def loss(images: Array, kernel: Array) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        features = lax.conv_general_dilated(
            images, kernel, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=32
        )
        return (features**2).mean()

    return jax.grad(loss, (0, 1)), (normal(10, 8, 56, 56, 32), normal(11, 3, 3, 1, 32))


def attention() -> Program:
    """Softmax attention with eight heads of width 64, over 512 positions."""

    def attend(queries: Array, keys: Array, values: Array) -> Array:
        return jax.nn.softmax(queries @ keys.mT / 8) @ values

    return attend, tuple(normal(12, 3, 8, 512, 64))


def matrix_product() -> Program:
    """The product of two 1,024 x 1,024 matrices."""
    return jnp.matmul, tuple(normal(13, 2, 1024, 1024))


PROGRAMS = (
    stiff_solver,
    langevin_sampler,
    scalar_chain,
    joint_chain,
    wave_lattice,
    particle_forces,
    batched_solves,
    depthwise_gradient,
    attention,
    matrix_product,
)
