"""Programs for several devices as JAX sees them, and for devices that are not there."""

import os
import pickle
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable, topologies
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import sprat

X = np.arange(24, dtype=np.float32).reshape(6, 4)
pytestmark = pytest.mark.filterwarnings("error")


def absent(name):
    return topologies.get_topology_desc(name, platform="sprat").devices


def rows_of(devices, **options):
    return NamedSharding(Mesh(devices, "rows"), P("rows"), **options)


def floats(shape, sharding):
    return jax.ShapeDtypeStruct(shape, np.float32, sharding=sharding)


def less_column_sums(devices, shape=X.shape, **options):
    rows = rows_of(devices)
    function = jax.jit(lambda x: x - x.sum(axis=0), out_shardings=rows, compiler_options=options)
    return function.lower(floats(shape, rows)).compile()


def reloaded(compiled, devices):
    saved = serialize_executable.serialize(compiled)
    return serialize_executable.deserialize_and_load(*saved, execution_devices=devices)


@pytest.mark.parametrize("ids", [(0, 1, 2), (2, 0, 1), (2, 1)])
def test_any_devices_in_any_order_run_and_are_saved(ids):
    devices = [jax.devices()[i] for i in ids]
    compiled = less_column_sums(devices)
    for function in (compiled, reloaded(compiled, devices)):
        result = function(jax.device_put(X, rows_of(devices)))
        shards = {shard.device: shard.data for shard in result.addressable_shards}
        for device, part in zip(devices, np.split(X - X.sum(axis=0), len(ids)), strict=True):
            assert shards[device].devices() == {device}
            assert_array_equal(shards[device], part)


def test_the_compiler_chooses_the_shardings_that_are_left_open():
    rows = rows_of(jax.devices())
    compiled = jax.jit(lambda x, y: (x + y, y.sum())).lower(floats(X.shape, rows), X).compile()
    assert compiled.input_shardings[0][1].is_equivalent_to(rows, 2)
    total, scalar = compiled(jax.device_put(X, rows), X)
    assert total.sharding.is_equivalent_to(rows, 2) and scalar.sharding.is_fully_replicated
    assert_array_equal(total, 2 * X)


def test_results_are_in_the_memory_that_was_asked_for():
    on_host = rows_of(jax.devices(), memory_kind="pinned_host")
    result = jax.jit(lambda x: x + 1, out_shardings=on_host)(X)
    assert {s.data.sharding.memory_kind for s in result.addressable_shards} == {"pinned_host"}


def test_an_argument_on_another_device_is_refused():
    first, second = jax.devices()[:2]
    executable = jax.jit(jnp.negative).lower(jax.device_put(X, first)).compile()
    with pytest.raises(jax.errors.JaxRuntimeError, match="is on cpu:1, but must be on cpu:0"):
        executable.runtime_executable().execute_sharded([jax.device_put(X, second)])


@pytest.mark.parametrize(
    "spec",
    [
        P(),
        P("b", ("c", "a")),
        P(None, "b"),
        P(unreduced={"a", "b", "c"}),
        P(unreduced={"b"}),
        P("c", unreduced={"a"}),
        P("a", "c", unreduced={"b"}),
    ],
)
def test_shardings_are_reported_as_jax_writes_them(spec):
    devices = np.reshape(absent("x86-64-v3:12"), (2, 3, 2))
    sharding = NamedSharding(Mesh(devices, tuple("abc"), (AxisType.Explicit,) * 3), spec)
    compiled = jax.jit(lambda x: x + x).lower(floats((12, 12), sharding)).compile()
    executable = compiled.runtime_executable()
    expected = sharding._to_xla_hlo_sharding(2)
    for reported in (*executable.get_parameter_shardings(), *executable.get_output_shardings()):
        assert type(expected).from_proto(reported) == expected


@pytest.mark.parametrize(
    ("name", "processes"),
    [("", [0]), ("x86-64-v4", [0]), (":3", [0, 0, 0]), ("x86-64-v3:2,1", [0, 0, 1])],
)
@pytest.mark.parametrize("platform", ["sprat", "cpu"])
def test_a_topology_lists_its_devices(name, processes, platform):
    devices = topologies.get_topology_desc(name, platform=platform).devices
    assert [(d.id, d.process_index, d.platform) for d in devices] == [
        (i, process, "cpu") for i, process in enumerate(processes)
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("z80:2", "z80.*x86-64-v3"),
        ("x86-64-v3:", "TARGET:DEVICES"),
        ("x86-64-v3:2x2", "TARGET:DEVICES"),
        ("x86-64-v3:-1", "TARGET:DEVICES"),
        ("x86-64-v3:0", "from 1 to 65536, not 0"),
        ("x86-64-v3:65536,1", "from 1 to 65536, not 65537"),
        ("x86-64-v3:" + "9" * 30, "from 1 to 65536"),
    ],
)
def test_a_bad_topology_is_refused(name, message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        absent(name)


def test_a_topology_takes_no_keywords():
    with pytest.raises(jax.errors.JaxRuntimeError, match='no option "chips"'):
        topologies.get_topology_desc("x86-64-v3", platform="sprat", chips=4)


def test_absent_devices_hold_and_run_nothing():
    devices = absent(":3")
    with pytest.raises(jax.errors.JaxRuntimeError, match="UNIMPLEMENTED"):
        jax.device_put(X, devices[0])
    with pytest.raises(RuntimeError, match="compiled for a topology, so it cannot run"):
        less_column_sums(devices[:1])(X)


def test_compiling_without_the_devices_gives_the_same_program():
    there, here = less_column_sums(absent(":3")), less_column_sums(jax.devices())
    assert there.as_text() == here.as_text()
    assert there.cost_analysis() == here.cost_analysis()
    assert there.memory_analysis().argument_size_in_bytes == X.nbytes // 3
    result = reloaded(there, jax.devices())(jax.device_put(X, rows_of(jax.devices())))
    assert_array_equal(result, X - X.sum(axis=0))


def test_a_named_target_is_compiled_for_whatever_the_machine_and_the_settings():
    def payload(name):
        return serialize_executable.serialize(less_column_sums(absent(name), (64, 64)))[0]

    with sprat.settings(target="x86-64-v3"):
        assert b"x86-64-v4" in payload("x86-64-v4:2")
    assert b"x86-64-v4" not in payload("x86-64-v3:2")


def test_loading_needs_the_features():
    compiled = less_column_sums(absent("x86-64-v4:3"))
    with open("/proc/cpuinfo") as file:
        has_features = "avx512vl" in file.read()
    if has_features:
        x = jax.device_put(X, rows_of(jax.devices()))
        assert_array_equal(reloaded(compiled, jax.devices())(x), X - X.sum(axis=0))
    else:
        with pytest.raises(jax.errors.JaxRuntimeError, match="AVX-512"):
            reloaded(compiled, jax.devices())


def test_loading_needs_the_devices():
    with pytest.raises(jax.errors.JaxRuntimeError, match="needs 6 devices, but there are only 3"):
        reloaded(less_column_sums(absent(":6")), jax.devices())


def test_stock_xla_may_be_the_backend_while_sprat_compiles(fresh_python, tmp_path):
    script = """
        import pickle
        from jax.experimental import serialize_executable, topologies
        assert jax.numpy.add(1, 2) == 3 and "sprat" not in jax.devices()[0].client.platform_version
        devices = topologies.get_topology_desc("x86-64-v3:3", platform="sprat").devices
        rows = jax.NamedSharding(jax.sharding.Mesh(devices, "rows"), jax.P("rows"))
        for _ in range(2):  # The second time, the persistent cache has the program.
            jax.clear_caches()
            x = jax.ShapeDtypeStruct((6, 4), "f4", sharding=rows)
            saved = serialize_executable.serialize(jax.jit(jax.numpy.sum).lower(x).compile())
        with open("saved", "wb") as file:
            pickle.dump(saved, file)
    """
    fresh_python(
        script,
        JAX_COMPILATION_CACHE_DIR=os.fspath(tmp_path / "cache"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
        JAX_RAISE_PERSISTENT_CACHE_ERRORS="1",
    )
    total = serialize_executable.deserialize_and_load(
        *pickle.loads((tmp_path / "saved").read_bytes())
    )
    assert total(jax.device_put(X, rows_of(jax.devices()))) == X.sum()


def collectives_in(compiled):
    return re.findall(
        r"= (\w+\[[\d,]*\])\S* ((?:all|reduce|collective)-[a-z-]+)\(", compiled.as_text()
    )


def test_the_text_shows_shards_and_the_collectives_that_were_added():
    compiled = less_column_sums(absent(":3"))
    assert "f32[2,4]" in compiled.as_text() and "f32[6,4]" not in compiled.as_text()
    assert collectives_in(compiled) == [("f32[4]", "all-reduce")]
    assert "replica_groups={{0,1,2}}" in compiled.as_text()


@pytest.mark.parametrize("dtype", [jnp.uint8, jnp.bfloat16, jnp.float8_e4m3fn, jnp.complex64])
def test_the_text_shows_every_kind_of_collective(dtype):
    def exchange(x):
        x = lax.ppermute(x, "rows", [(0, 1), (1, 0)])
        x = lax.all_to_all(x, "rows", 1, 1, tiled=True)
        return lax.psum_scatter(lax.all_gather(x, "rows"), "rows", scatter_dimension=2, tiled=True)

    rows = rows_of(absent(":2"))
    function = jax.shard_map(exchange, mesh=rows.mesh, in_specs=P("rows"), out_specs=P("rows"))
    compiled = jax.jit(function).lower(jax.ShapeDtypeStruct((6, 4), dtype, sharding=rows)).compile()
    kinds = [kind for _, kind in collectives_in(compiled)]
    assert kinds == ["collective-permute", "all-to-all", "all-gather", "reduce-scatter"]


def test_one_device_with_a_constraint_has_a_text():
    rows = rows_of(jax.devices()[:1])
    function = jax.jit(lambda x: lax.with_sharding_constraint(x * 2, rows) + 1)
    assert "f32[6,4]" in function.lower(floats(X.shape, rows)).compile().as_text()


def write_table(path, bytes_per_second):
    """One row: an all-reduce of 1,024 bytes on 16 devices."""
    path.write_text(f"""
        entries {{ key: "cpu" value {{ entries {{
          instruction {{
            opcode: "all-reduce"
            shape {{ element_type: F32 dimensions: 256 }}
            iota_collective_device_list {{
              num_replica_groups: 1 num_devices_per_group: 16
              iota_reshape_dims: 16 iota_transpose_perm: 0
            }}
          }}
          network_throughput_bytes_per_sec: {bytes_per_second}
        }} }} }}""")
    return path


def test_a_table_predicts_the_communication_of_absent_devices(tmp_path):
    def seconds(compiled):
        return compiled.cost_analysis().get("communication seconds")

    slow, fast = (write_table(tmp_path / f"{rate}.pbtxt", rate) for rate in (1024, 4096))
    plain = less_column_sums(absent(":16"), (32, 256))
    given = less_column_sums(absent(":16"), (32, 256), sprat_collective_table=str(fast))
    assert (seconds(plain), seconds(given)) == (None, pytest.approx(0.25))
    with sprat.settings(collective_table=slow):
        assert (seconds(plain), seconds(given)) == pytest.approx((1, 0.25))
        assert seconds(less_column_sums(absent(""))) == 0
    with (
        sprat.settings(collective_table=tmp_path / "missing.pbtxt"),
        pytest.raises(jax.errors.JaxRuntimeError, match=r"collective_table.*missing\.pbtxt"),
    ):
        seconds(plain)
