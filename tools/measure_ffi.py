"""Print the time of a call to an empty C handler in a compiled loop, on Sprat and on XLA."""

import ctypes
import subprocess
import tempfile
import timeit
from pathlib import Path

import jax
import numpy as np

import sprat

CALLS = 100_000
SOURCE = """
#include "xla/ffi/api/c_api.h"
XLA_FFI_Error *empty(XLA_FFI_CallFrame *frame)
{
    XLA_FFI_Metadata_Extension *extension = (void *)frame->extension_start;
    if (extension)
        extension->metadata->api_version = frame->api->api_version;
    return NULL;
}
"""


def register_empty_handler() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "empty.so")
        flags = ["-O2", "-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
        subprocess.run(["cc", *flags, "-xc", "-", "-o", path], input=SOURCE.encode(), check=True)
        jax.ffi.register_ffi_target("empty", jax.ffi.pycapsule(ctypes.CDLL(str(path)).empty))


def nanoseconds(backend: str, operands: int) -> float:
    def step(_: jax.Array, x: jax.Array) -> jax.Array:
        result = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return jax.ffi.ffi_call("empty", result, input_output_aliases={0: 0})(x, *others)

    x, *others = jax.device_put([np.ones(16, np.float32)] * operands, jax.devices(backend)[0])
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, CALLS, step, x))
    seconds = min(timeit.repeat(lambda: loop(x).block_until_ready(), number=1, repeat=50))
    return seconds / CALLS * 1e9


if __name__ == "__main__":
    sprat.enable()
    register_empty_handler()
    print("| Operands | Sprat | XLA |\n|---|---|---|")
    for count in (1, 4, 16):
        times = (f"{nanoseconds(backend, count):.0f} ns" for backend in ("cpu", "xla_cpu"))
        print(f"| {count} | {' | '.join(times)} |")
