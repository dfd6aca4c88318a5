"""The tests run on Sprat with three devices. Stock XLA is `jax.devices("xla_cpu")`."""

import os
import subprocess
import sys
import textwrap

import jax
import pytest

import sprat

jax.config.update("jax_num_cpu_devices", 3)
sprat.enable()


@pytest.fixture
def fresh_python(tmp_path):
    """Runs a script in a new interpreter, with `jax` and `np` imported, and returns its output.

    The keywords are its only JAX, XLA and Sprat variables. With `fails`, the script must fail, and
    its errors are returned.
    """

    def run(script, *, fails=False, **variables):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("JAX_", "XLA_", "SPRAT_"))
        }
        done = subprocess.run(
            [sys.executable, "-c", "import jax, numpy as np\n" + textwrap.dedent(script)],
            env=inherited | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == (1 if fails else 0), done.stderr
        return (done.stderr if fails else done.stdout).strip()

    return run
