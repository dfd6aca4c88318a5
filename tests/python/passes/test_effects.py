"""Side effects survive every simplification, and keep their order."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

IDLE_BODIES = {
    "empty": lambda note: None,
    "branch never taken": lambda note: lax.cond(jnp.int32(1) > 2, note, lambda: None),
    "loop of no trips": lambda note: lax.while_loop(lambda i: i < 0, lambda i: (note(), i)[1], 0),
}


@pytest.mark.parametrize("body", IDLE_BODIES.values(), ids=IDLE_BODIES)
def test_effects_in_the_test_of_an_unused_loop_happen(body):
    calls = []

    def note():
        jax.debug.callback(lambda: calls.append(1))

    def f(n):
        lax.while_loop(lambda s: (note(), s < n)[1], lambda s: (body(note), s + 1)[1], 0)
        return n

    jax.jit(f)(3).block_until_ready()
    assert len(calls) == 4


def test_unordered_effects_keep_the_order_of_the_program():
    seen = []

    def step(i, x):
        jax.debug.callback(lambda x: seen.append(int(x)), x[0])
        x = x.at[0].add(1)
        jax.debug.callback(lambda i: seen.append(100 + int(i)), i)
        return x

    jax.jit(lambda x, n: lax.fori_loop(0, n, step, x))(jnp.zeros(100, int), 2).block_until_ready()
    assert seen == [0, 100, 1, 101]


def test_a_refused_handler_does_not_lose_those_registered_after_it(fresh_python):
    script = """
        import ctypes, warnings
        idle = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(lambda out, operands: None)
        jax.ffi.register_ffi_target("bad", "no capsule", platform="cpu")
        jax.ffi.register_ffi_target("good", jax.ffi.pycapsule(idle), platform="cpu", api_version=0)
        with warnings.catch_warnings(record=True, action="always") as caught:
            jax.devices()
        result = jax.ShapeDtypeStruct((1,), np.float32)
        jax.ffi.ffi_call("good", result, custom_call_api_version=1)(1.0).block_until_ready()
        print(*(warning.message for warning in caught))
    """
    assert "Sprat cannot use 'bad'" in fresh_python(script, JAX_PLATFORMS="sprat")
