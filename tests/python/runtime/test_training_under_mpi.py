"""Training and failing on several processes, which `mpirun` starts on this machine."""

import os
import socket
import subprocess
import sys

from standalone import ROOT

EXAMPLE = str(ROOT / "examples" / "sharded_training.py")
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader"

FAILING = """
import jax, numpy as np
jax.distributed.initialize()
def check(x):
    if jax.process_index() == 1:
        raise ValueError("the cause")
    return x
x = np.ones(1, np.float32)
try:
    jax.pmap(lambda x: jax.lax.psum(jax.pure_callback(check, x, x), "i"), "i")(x)
except Exception as error:
    print("told %s %s" % ("the cause" in str(error), "process 1 failed" in str(error)), flush=True)
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
assert total(x)[0] == 2
if jax.process_index() == 0:
    try:
        total(x)
    except Exception as error:
        print(error, flush=True)
else:
    raise RuntimeError("outside any run")
"""


def python(*arguments, processes=0, **variables):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    launcher = f"{MPIRUN} --mca oob_tcp_if_include lo -n {processes}".split() if processes else []
    return subprocess.run(
        [*launcher, sys.executable, *arguments],
        env=os.environ | {"JAX_PLATFORMS": "sprat"} | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_four_processes_give_the_loss_of_one_to_the_last_bit():
    alone, apart = python(EXAMPLE, JAX_NUM_CPU_DEVICES="4"), python(EXAMPLE, processes=4)
    assert (alone.returncode, apart.returncode) == (0, 0), alone.stderr + apart.stderr
    assert alone.stdout.startswith("devices: 4, loss: 0.0")
    assert apart.stdout == alone.stdout


def test_a_failure_or_an_exit_in_one_process_reaches_the_other():
    done = python("-c", FAILING, processes=2)
    assert done.returncode == 1 and "outside any run" in done.stderr, done.stderr
    for line in "told True True", "told True False", "process 1 has exited":
        assert line in done.stdout, done.stderr
