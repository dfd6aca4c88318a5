"""Builds the handler in running_sum.c and calls it from a jitted function.

Run it with `JAX_PLATFORMS=sprat python examples/running_sum.py`. It needs a C compiler.
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np


def build() -> ctypes.CDLL:
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "running_sum.so")
        flags = ["-O2", "-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
        subprocess.run(["cc", *flags, source, "-o", path], check=True)
        return ctypes.CDLL(str(path))


@jax.jit
def sums_of_squares(x: jax.Array) -> jax.Array:
    call = jax.ffi.ffi_call("running_sum", jax.ShapeDtypeStruct(x.shape, x.dtype))
    return call(x * x, start=np.float32(100))


if __name__ == "__main__":
    handler = jax.ffi.pycapsule(build().running_sum)
    jax.ffi.register_ffi_target("running_sum", handler, platform="cpu")
    print(sums_of_squares(jnp.arange(5.0)))
