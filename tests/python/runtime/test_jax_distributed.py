"""JAX on several processes, which `mpirun` starts on this machine."""

import os
import socket
import subprocess
import sys
import textwrap

import pytest

PROLOGUE = """
import os
import jax, numpy as np
rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
address = "127.0.0.1:" + os.environ["PORT"]
"""


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def mpirun(count, script, **variables):
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(count)]
    return subprocess.run(
        [*command, sys.executable, "-c", PROLOGUE + textwrap.dedent(script)],
        env=os.environ | {"JAX_PLATFORMS": "sprat"} | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_processes_with_unequal_devices_and_ids_unlike_their_ranks(port):
    script = """
        from jax.experimental import multihost_utils
        index = 1 - rank
        jax.config.update("jax_num_cpu_devices", 1 + index)
        jax.distributed.initialize(address, 2, index, coordinator_bind_address=address)
        assert [(d.id, d.process_index) for d in jax.devices()] == [(0, 0), (1, 1), (2, 1)]
        assert (jax.process_index(), jax.local_device_count()) == (index, 1 + index)

        x = np.arange(12, dtype=np.float32).reshape(6, 2)
        for ids in [0, 1, 2], [2, 0, 1], [1, 0]:
            mesh = jax.sharding.Mesh([jax.devices()[i] for i in ids], "rows")
            rows = jax.NamedSharding(mesh, jax.P("rows"))
            spread = jax.make_array_from_callback(x.shape, rows, x.__getitem__)
            result = jax.jit(lambda x: x[::-1] - x.sum(axis=0), out_shardings=rows)(spread)
            for shard in result.addressable_shards:
                assert (shard.data == (x[::-1] - x.sum(axis=0))[shard.index]).all()
        assert jax.numpy.arange(3).devices() == {jax.local_devices()[0]}
        print("done")
    """
    done = mpirun(2, script, PORT=port)
    assert (done.returncode, done.stdout.count("done")) == (0, 2), done.stderr


def test_each_process_calls_the_rule_of_custom_partitioning(port):
    script = """
        from jax.experimental.custom_partitioning import custom_partitioning
        jax.distributed.initialize(address, coordinator_bind_address=address)
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        trade = lambda x: jax.lax.ppermute(x, "rows", [(0, 1), (1, 0)])
        swap = custom_partitioning(lambda x: x)
        swap.def_partition(lambda mesh, *_: (mesh, trade, rows, (rows,)), sharding_rule="i -> i")
        x = jax.make_array_from_process_local_data(rows, np.int32([rank, 7]))
        assert jax.jit(swap)(x).addressable_data(0).tolist() == [1 - rank, 7]
        print("done")
    """
    done = mpirun(2, script, PORT=port)
    assert (done.returncode, done.stdout.count("done")) == (0, 2), done.stderr


def test_multihost_utilities(port):
    script = """
        from jax.experimental import multihost_utils
        jax.config.update("jax_num_cpu_devices", 2)
        jax.distributed.initialize(address, coordinator_bind_address=address)
        multihost_utils.sync_global_devices("start")
        assert multihost_utils.process_allgather(np.int32([rank, 7])).tolist() == [[0, 7], [1, 7]]
        assert multihost_utils.broadcast_one_to_all(np.float32(rank + 5)) == 5

        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        x = jax.make_array_from_process_local_data(rows, np.arange(4) + 4 * rank)
        assert x.shape == (8,) and x.sum() == 28
        assert multihost_utils.process_allgather(x * 2, tiled=True).tolist() == [*range(0, 16, 2)]
        print("done")
    """
    done = mpirun(2, script, PORT=port)
    assert (done.returncode, done.stdout.count("done")) == (0, 2), done.stderr


def test_an_exception_in_one_process_ends_the_others(port):
    script = """
        from jax.experimental import multihost_utils
        import sprat
        sprat.enable()
        jax.distributed.initialize(address, coordinator_bind_address=address)
        multihost_utils.sync_global_devices("start")
        assert rank == 0, "the first fault"
        try:
            multihost_utils.sync_global_devices("in vain")
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            print("told:", error, flush=True)
    """
    done = mpirun(2, script, PORT=port, JAX_PLATFORMS="")
    assert done.returncode and "the first fault" in done.stderr
    assert "told:" in done.stdout


CREATE_CLIENT = """
    from jax._src import xla_bridge
    jax.devices()
    xla_bridge.make_pjrt_c_api_client("sprat", {"num_nodes": 3, "node_id": 0})
"""


def test_processes_must_come_from_mpirun(fresh_python):
    errors = fresh_python(CREATE_CLIENT, fails=True, JAX_PLATFORMS="sprat")
    assert "was not started by mpirun" in errors


def test_jax_and_mpirun_must_agree_on_the_number():
    done = mpirun(1, CREATE_CLIENT, PORT="0")
    assert done.returncode and "JAX has 3 processes, but mpirun started 1" in done.stderr
