"""Programs for several devices of a platform, and the table of their collectives."""

import jax
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import sprat

X = np.arange(3 * 3 * 700, dtype=np.int32).reshape(9, 700)


@pytest.fixture(autouse=True)
def on_target(target):
    with sprat.settings(target=target):
        yield


@pytest.fixture(scope="module")
def mesh():
    return Mesh(np.array(jax.devices()), ("i",))


def test_each_collective(mesh):
    def f(x):
        x = x + lax.axis_index("i")
        return (
            lax.psum(x, "i"),
            lax.all_gather(x, "i", tiled=True),
            lax.psum_scatter(x, "i", tiled=True),
            lax.all_to_all(x, "i", 0, 0, tiled=True),
            lax.ppermute(x, "i", [(0, 1), (1, 2)]),
        )

    got = jax.jit(jax.shard_map(f, mesh=mesh, in_specs=P("i"), out_specs=P("i")))(X)
    shards = X.reshape(3, 3, -1) + np.arange(3)[:, None, None]
    total, moved = shards.sum(axis=0), [0 * shards[0], *shards[:2]]
    expected = [total] * 3, [shards] * 3, total, shards.swapaxes(0, 1), moved
    for ours, theirs in zip(got, expected, strict=True):
        assert_array_equal(ours, np.reshape(theirs, (-1, 700)))


def test_a_sharded_loop_with_a_callback_on_each_device(mesh):
    seen = []
    report = jax.shard_map(
        lambda x: jax.debug.callback(lambda x: seen.append(int(x)), x[0, 0]),
        mesh=mesh,
        in_specs=P("i"),
        out_specs=None,
    )

    def f(x):
        x = lax.fori_loop(0, 4, lambda _, x: x.max(axis=0) - x, x)
        report(x)
        return x

    expected = X - X.min(axis=0)
    assert_array_equal(jax.jit(f)(jax.device_put(X, NamedSharding(mesh, P("i")))), expected)
    assert sorted(seen) == expected[::3, 0].tolist()


def test_arrays_move_between_devices(target_variables, fresh_python):
    script = """
        first, second = jax.devices()
        x = jax.jit(lambda x: x + 1)(jax.device_put(np.arange(3), second))
        y = jax.device_put(x, first)
        print(y * 2, x * 3, y.device == first)
    """
    output = fresh_python(script, JAX_NUM_CPU_DEVICES="2", **target_variables)
    assert output == "[2 4 6] [3 6 9] True"


def test_the_generator_measures_and_checks_each_collective(target):
    kinds = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all"]
    config = sprat.collectives.Config(
        collective_types=kinds,
        replica_groups_list=["[1,2]<=[2]"],
        tensor_size_bytes_spec=sprat.collectives.StepSpec(4096, 4096),
        repeats=2,
    )
    table = sprat.collectives.generate(config, progress=False)
    assert [(row.device, row.size_bytes) for row in table] == [(target, 4096)] * len(kinds)
    assert all(row.seconds > 0 for row in table)
