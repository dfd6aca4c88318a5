"""Writes the artifacts that the tests of the jit and the clients read.

Run it with JAX_PLATFORMS=cpu.
"""

from pathlib import Path

import jax
from jax import export, lax
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from make_artifacts import f32, i32, save

TWO_DEVICES = "module attributes {mhlo.num_replicas = 2 : i32} { func.func @main() { return } }"


def save_symbolic(name, function, shape):
    exported = export.export(jax.jit(function))(f32(*export.symbolic_shape(shape)))
    Path(__file__).with_name(f"{name}.mlirbc").write_bytes(exported.mlir_module_serialized)


def collatz(start):
    def step(state):
        n, count = state
        return lax.select(n % 2 == 0, n // 2, 3 * n + 1), count + 1

    start = jax.pure_callback(abs, start, start)
    return lax.while_loop(lambda state: state[0] != 1, step, (start, 0))[1]


def main():
    jax.config.update("jax_traceback_in_locations_limit", 0)
    save_symbolic("jit_scale", lambda x: x * x.shape[0], "n")
    save_symbolic("jit_pairs", lambda x: x.reshape(-1, 2).sum(1), "2*n")
    static = {
        "jit_callback": lambda x: jax.pure_callback(abs, x, x) + 1,
        "jit_ordinal": lambda x: jax.ffi.ffi_call("tell_ordinal", x)(x),
    }
    for name, function in static.items():
        save(name, jax.jit(function).lower(f32(1)).compiler_ir())
    save("collatz", jax.jit(collatz).lower(i32()).compiler_ir())
    with mlir.make_ir_context():
        save("two_devices", ir.Module.parse(TWO_DEVICES))


if __name__ == "__main__":
    main()
