"""A controller that balances a pole on a cart, written in JAX and exported for cartpole.c.

Run it with `python examples/cartpole.py FOLDER`. It writes controller.c, and plant.c, a model of
the cart that stands in for the real one.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp

import sprat

CART_MASS, POLE_MASS, LENGTH, GRAVITY = 1.0, 0.2, 0.5, 9.81
DT, HORIZON, MAX_FORCE = 0.02, 60, 20.0


def plant(state: jax.Array, force: jax.Array) -> jax.Array:
    """The position, the angle and their rates, one tick later."""
    sin, cos = jnp.sin(state[1]), jnp.cos(state[1])
    push = force + POLE_MASS * sin * (LENGTH * state[3] ** 2 - GRAVITY * cos)
    cart = push / (CART_MASS + POLE_MASS * sin**2)
    rates = state[2:] + DT * jnp.stack([cart, (GRAVITY * sin - cart * cos) / LENGTH])
    return jnp.concatenate([state[:2] + DT * rates, rates])


def controller(state: jax.Array, goal: jax.Array) -> dict[str, jax.Array]:
    """Linearises the plant where it is now, and solves for the best force over the horizon."""
    slopes: tuple[jax.Array, jax.Array] = jax.jacfwd(plant, (0, 1))(state, jnp.float32(0))
    a, b = slopes
    weights = jnp.diag(jnp.array([10.0, 30.0, 1.0, 1.0]))

    def gain(cost: jax.Array) -> jax.Array:
        return b @ cost @ a / (0.1 + b @ cost @ b)

    def step_back(_: jax.Array, cost: jax.Array) -> jax.Array:
        return weights + a.T @ cost @ (a - jnp.outer(b, gain(cost)))

    cost = jax.lax.fori_loop(0, HORIZON, step_back, weights)
    return {"force": jnp.clip(-gain(cost) @ state.at[0].add(-goal), -MAX_FORCE, MAX_FORCE)}


def main(folder: Path) -> None:
    state, scalar = jax.ShapeDtypeStruct((4,), "float32"), jax.ShapeDtypeStruct((), "float32")
    folder.mkdir(parents=True, exist_ok=True)
    sprat.export_c(jax.jit(controller).lower(state, scalar), folder / "controller.c")
    # A donated argument may be updated in place.
    sprat.export_c(jax.jit(plant, donate_argnums=0).lower(state, scalar), folder / "plant.c")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
