"""The text, the cost and the memory of a compiled function."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import serialize_executable


def compiled(function, *shapes, **options):
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return jax.jit(function, **options).lower(*specs).compile()


def test_text_has_the_program_even_with_large_constants_and_after_loading():
    tables = np.arange(3000, dtype=np.float32), np.arange(3000, dtype=np.float32) ** 2
    original = compiled(lambda x: jnp.tanh(x * tables[0]) + tables[1], (3000,))
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(original), execution_devices=jax.devices()[:1]
    )
    assert "tanh" in original.as_text() and "f32[3000]" in original.as_text()
    assert loaded.as_text() == original.as_text()


def test_keeping_the_text_does_not_store_a_constant_twice():
    table = np.random.default_rng(0).random(100_000, np.float32)
    payload, *_ = serialize_executable.serialize(compiled(lambda x: x + table, table.shape))
    assert table.nbytes < len(payload) < 1.1 * table.nbytes


def test_cost_counts_products_functions_and_traffic():
    cost = compiled(lambda a, b: jnp.exp(a @ b), (32, 64), (64, 16)).cost_analysis()
    assert (cost["flops"], cost["transcendentals"]) == (2 * 32 * 64 * 16, 32 * 16)
    assert cost["bytes accessed"] == 4 * (32 * 64 + 64 * 16 + 32 * 16)


def test_cost_counts_every_trip_of_a_constant_loop():
    cost = compiled(lambda x: lax.fori_loop(0, 100, lambda _, x: jnp.sin(x), x), (64,))
    assert cost.cost_analysis()["transcendentals"] == 6400


def test_a_lowered_function_has_a_cost_too():
    x = np.ones((8, 16), np.float32)
    lowered = jax.jit(lambda x: x @ x.T).lower(x)
    assert lowered.cost_analysis()["flops"] == 2 * 8 * 8 * 16
    assert lowered.cost_analysis() == lowered.compile().cost_analysis()
    assert jax.jit(lambda x: x).lower(x).cost_analysis()["flops"] == 0
    on_xla = jax.device_put(x, jax.devices("xla_cpu")[0])
    assert jax.jit(lambda x: x + x).lower(on_xla).cost_analysis()["flops"] == x.size
    assert jax.jit(jax.ffi.ffi_call("absent", x)).lower(x).cost_analysis() is None


def test_memory_shows_donation_and_scratch():
    size = 4 * 100_000
    memory = compiled(lambda x, y: x * y + 1, (100_000,), (100_000,), donate_argnums=0)
    memory = memory.memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (2 * size, size)
    assert (memory.alias_size_in_bytes, memory.temp_size_in_bytes) == (size, 0)

    shifted = compiled(lambda x: (y := jnp.sin(x)) + y[::-1], (100_000,)).memory_analysis()
    assert shifted.temp_size_in_bytes == size


def test_the_text_is_dumped_where_xla_would_put_it(tmp_path):
    options = {"xla_dump_to": str(tmp_path / "new"), "xla_dump_hlo_as_proto": True}
    compiled = jax.jit(jnp.cos, compiler_options=options).lower(1.0).compile()
    proto, text = sorted((tmp_path / "new").glob("jit_cos-*.after_optimizations.*"))
    assert text.read_text() == compiled.as_text()
    assert proto.suffix == ".pb" and b"cosine" in proto.read_bytes()


def test_xla_flags_may_ask_for_the_dump(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", f"--xla_dump_to={tmp_path} --xla_dump_hlo_as_proto")
    compiled(lambda x: x + 1, (3,))
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".pb", ".txt"]
