"""Running, saving and loading compiled programs."""

import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from numpy.testing import assert_array_equal

TABLE = np.arange(1000, 1064, dtype=np.int32)


def compile_on(device):
    x = jax.device_put(np.arange(64, dtype=np.int32), device)
    return jax.jit(lambda x: {"sum": (x * TABLE).sum(), "twice": x * 2}).lower(x).compile(), x


def test_a_saved_program_loads_on_its_device():
    device = jax.devices()[2]
    compiled, x = compile_on(device)
    saved = serialize_executable.serialize(compiled)
    result = serialize_executable.deserialize_and_load(*saved, execution_devices=[device])(x)
    assert result["sum"] == np.arange(64) @ TABLE
    assert result["twice"].devices() == {device}
    assert_array_equal(result["twice"], np.arange(64) * 2)


def test_a_damaged_program_is_refused():
    device = jax.devices()[0]
    payload, *trees = serialize_executable.serialize(compile_on(device)[0])
    damaged = bytearray(payload)
    damaged[payload.index(b"SPRATEXE") + 200] ^= 1
    with pytest.raises(jax.errors.JaxRuntimeError, match="checksum"):
        serialize_executable.deserialize_and_load(
            bytes(damaged), *trees, execution_devices=[device]
        )


def test_compiling_twice_gives_the_same_executable():
    first, second = (compile_on(jax.devices()[0])[0].runtime_executable() for _ in range(2))
    assert first is not second and first.fingerprint == second.fingerprint


def test_a_program_can_have_many_arguments_and_results():
    arrays = [np.full(3, i, np.int32) for i in range(300)]
    assert_array_equal(jax.jit(lambda xs: [x + 1 for x in xs])(arrays), np.add(arrays, 1))


def test_threads_share_a_program_and_its_temporaries_stay_apart():
    x = np.random.default_rng(0).integers(0, 3, (200, 200)).astype(np.float32)
    program = jax.jit(lambda x, k: ((x + k) @ x) @ jnp.ones(200))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: program(x, k), range(40)))
    for k, result in enumerate(results):
        assert_array_equal(result, ((x + k) @ x).sum(1))


def test_a_result_too_large_for_memory_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jax.jit(lambda x: jnp.broadcast_to(x, (2**44, 1024)) + 1)(np.ones(1024, np.float32))


def test_denormals_flush_inside_a_program_only():
    tiny = np.float32(1e-30)
    assert jax.jit(jnp.multiply)(tiny, np.float32(1e-10)) == 0
    assert (tiny * np.float32(1e-10)).view(np.uint32) != 0
