"""Writes the artifacts that the C tests read. Run it with JAX_PLATFORMS=cpu."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax.experimental.layout import Format, Layout
from jax.sharding import Mesh, NamedSharding, PartitionSpec, SingleDeviceSharding
from jaxlib.mlir import ir

VERSION = "1.13.7"

# Compiled under a name of its own, so that its line numbers hold when this file changes.
MODEL = """\
def model(x):
    y = jnp.where(x > 0, x, 1)
    return y + 1
def spectrum(x):
    return jnp.fft.rfft2(x)
def factor(x):
    return jnp.linalg.cholesky(x)
"""


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def i32(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def loop(x, n):
    def step(i, y):
        return lax.cond(i > 2, lambda: y * x, lambda: -y)

    return lax.fori_loop(0, n, step, x)


def shapes(x, w, at):
    padded = lax.pad(x, 0.0, [(1, 2, 0), (0, -1, 3)])
    pooled = lax.reduce_window(
        x, -np.inf, lax.max, (2, 3), (1, 2), [(1, 0), (0, 2)], (3, 1), (1, 2)
    )
    return (
        lax.slice(padded, (1, 0), (6, 9), (2, 3)),
        pooled,
        lax.dot_general(x, w, (((1,), (0,)), ((0,), (2,)))),
        jax.vmap(lambda row, i: row[i])(x, at),
        x.at[at].add(1.0),
        lax.sort(x, 0),
        lax.bitcast_convert_type(x, jnp.int32),
        lax.bitcast_convert_type(x, jnp.uint8),
        lax.erf(x),
    )


def mixed(x, weights, rows):
    """Something for every kind of step: products, a band, a swapping loop, and own loops."""
    y = jax.nn.softmax(x.T @ weights)
    y = lax.fori_loop(
        0, rows[0], lambda _, y: jnp.roll(y, 1, 1) + jnp.pad(y[1:], ((0, 1), (0, 0))), y
    )
    y = lax.cond(rows[1] > 0, lambda: y.at[rows].add(1), lambda: jnp.cumsum(y, 1))
    return jnp.sort(y), lax.top_k(y, 3), y.argmax(0), jnp.stack([y[rows], -y[rows]], -1)


def symbolic(x, at):
    """Takes f32[2 * n, 3]. Its two calls to `halve` need one copy, and the third another."""
    halve = jax.jit(lambda v: v[: v.shape[0] // 2])
    n = x.shape[0] // 2
    return (
        halve(x) + halve(-x),
        halve(x.T),
        lax.dynamic_slice_in_dim(x, at, n),
        lax.top_k(x[:, 0], n)[1],
        lax.reduce_window(x, 0.0, lax.add, (n, 1), (1, 1), "VALID"),
        lax.fori_loop(0, n, lambda _, v: v * v, jnp.pad(x, ((0, n), (0, 0)))),
    )


def traced_modules():
    yield "mixed", jax.jit(mixed).lower(f32(70, 128), f32(70, 601), np.arange(5, dtype=np.int32))
    yield "loop", jax.jit(loop).lower(f32(3), i32())
    yield "shapes", jax.jit(shapes).lower(f32(4, 5), f32(5, 2, 4), i32(4))

    device = jax.devices()[0]
    column_major = Format(Layout((1, 0)), SingleDeviceSharding(device))
    host = SingleDeviceSharding(device, memory_kind="pinned_host")
    placed = jax.jit(
        lambda x, y: (x + 1, y * 2),
        in_shardings=(column_major, None),
        out_shardings=(None, host),
    )
    yield "placed", placed.lower(f32(2, 3), f32(4))

    sharding = NamedSharding(Mesh([device], ("i",)), PartitionSpec("i"))
    yield "sharded", jax.jit(lambda x: lax.with_sharding_constraint(-x, sharding)).lower(f32(4))

    scope = {"jnp": jnp}
    exec(compile(MODEL, "model.py", "exec"), scope)
    for name in "model", "spectrum", "factor":
        yield name, jax.jit(scope[name]).lower(f32(2, 2))


def nested(depth):
    opening = '"stablehlo.case"(%i) ({\n' * depth
    effect = "stablehlo.custom_call @dce_sink() {has_side_effect = true} : () -> ()"
    closing = "stablehlo.return }) : (tensor<i32>) -> ()\n" * depth
    return f"func.func @main(%i: tensor<i32>) {{ {opening} {effect} {closing} return }}"


# What JAX does not emit, or not on one device.
WRITTEN = {
    "constants": """
      func.func @main() -> (tensor<2x3xf32>, tensor<3xi1>, tensor<20xi1>, tensor<3xi1>,
          tensor<9xi1>, tensor<2xi4>, tensor<complex<f64>>, tensor<0x2xui16>) {
        %0 = stablehlo.constant dense<1.5> : tensor<2x3xf32>
        %1 = stablehlo.constant dense<[true, false, true]> : tensor<3xi1>
        %2 = stablehlo.constant dense<true> : tensor<20xi1>
        %3 = stablehlo.constant dense<false> : tensor<3xi1>
        %4 = stablehlo.constant dense<[false, true, false, false, false, false, false, false, true]>
          : tensor<9xi1>
        %5 = stablehlo.constant dense<[-8, 7]> : tensor<2xi4>
        %6 = stablehlo.constant dense<(1.0, -2.0)> : tensor<complex<f64>>
        %7 = stablehlo.constant dense<> : tensor<0x2xui16>
        return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<2x3xf32>, tensor<3xi1>, tensor<20xi1>,
          tensor<3xi1>, tensor<9xi1>, tensor<2xi4>, tensor<complex<f64>>, tensor<0x2xui16>
      }""",
    "rare": """
      sdy.mesh @mesh = <["i"=1]>
      func.func private @unreached(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
        %0 = stablehlo.cholesky %x : tensor<2x2xf32>
        return %0 : tensor<2x2xf32>
      }
      func.func @main(%p: tensor<i1>, %x: tensor<2x3xf16>, %zero: tensor<f16>)
          -> (tensor<f32>, tensor<i32>, tensor<ui32>, !stablehlo.token) {
        %t = stablehlo.tuple %p, %x : tuple<tensor<i1>, tensor<2x3xf16>>
        %e = stablehlo.get_tuple_element %t[1]
          : (tuple<tensor<i1>, tensor<2x3xf16>>) -> tensor<2x3xf16>
        %b = stablehlo.optimization_barrier %e : tensor<2x3xf16>
        %m = sdy.manual_computation(%b) in_shardings=[<@mesh, [{"i"}, {}]>]
            out_shardings=[<@mesh, [{"i"}, {}]>] manual_axes={"i"} (%a: tensor<2x3xf16>) {
          %n = stablehlo.abs %a : tensor<2x3xf16>
          sdy.return %n : tensor<2x3xf16>
        } : (tensor<2x3xf16>) -> tensor<2x3xf16>
        %s = "stablehlo.reduce"(%m, %zero) ({
          ^bb0(%l: tensor<f32>, %r: tensor<f32>):
            %sum = stablehlo.add %l, %r : tensor<f32>
            stablehlo.return %sum : tensor<f32>
        }) {dimensions = array<i64: 1, 0>} : (tensor<2x3xf16>, tensor<f16>) -> tensor<f32>
        %c = "stablehlo.if"(%p) ({
          %n = stablehlo.negate %s : tensor<f32>
          stablehlo.return %n : tensor<f32>
        }, {
          stablehlo.return %s : tensor<f32>
        }) : (tensor<i1>) -> tensor<f32>
        %d = stablehlo.get_dimension_size %x, dim = 1 : (tensor<2x3xf16>) -> tensor<i32>
        %id = stablehlo.partition_id : tensor<ui32>
        %k = stablehlo.create_token : !stablehlo.token
        stablehlo.custom_call @dce_sink(%d) {has_side_effect = true} : (tensor<i32>) -> ()
        return %c, %d, %id, %k : tensor<f32>, tensor<i32>, tensor<ui32>, !stablehlo.token
      }""",
    "composed": """
      func.func @main(%x: tensor<1x4x2xf32>, %w: tensor<3x2x2xf32>, %v: tensor<2xf32>,
                      %p: tensor<1x2xi64>, %s: tensor<3xi64>, %z: tensor<f32>, %k: tensor<2xui64>)
          -> (tensor<2x1x3xf32>, tensor<1x4x2xf32>, tensor<1x4x2xf32>, tensor<2x4xf32>,
              tensor<3x2x2xf32>, tensor<3x2xf32>, tensor<1x3x2xf32>, tensor<5xui8>,
              tensor<3x2x2xf32>) {
        %c = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0],
          window = {stride = [2], pad = [[1, 2]], reverse = [true]}
          {batch_group_count = 1, feature_group_count = 1}
          : (tensor<1x4x2xf32>, tensor<3x2x2xf32>) -> tensor<2x1x3xf32>
        %d = "stablehlo.dynamic_conv"(%x, %w, %p) {batch_group_count = 1, feature_group_count = 1,
          dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>}
          : (tensor<1x4x2xf32>, tensor<3x2x2xf32>, tensor<1x2xi64>) -> tensor<1x4x2xf32>
        %n:3 = "stablehlo.batch_norm_training"(%x, %v, %v) {epsilon = 0.5 : f32, feature_index = 2}
          : (tensor<1x4x2xf32>, tensor<2xf32>, tensor<2xf32>)
          -> (tensor<1x4x2xf32>, tensor<2xf32>, tensor<2xf32>)
        %e = stablehlo.einsum %x, %w, config = "abc,dce->eb"
          : (tensor<1x4x2xf32>, tensor<3x2x2xf32>) -> tensor<2x4xf32>
        %f = stablehlo.dynamic_pad %x, %z, %s, %s, %s
          : (tensor<1x4x2xf32>, tensor<f32>, tensor<3xi64>, tensor<3xi64>, tensor<3xi64>)
          -> tensor<3x2x2xf32>
        %two = stablehlo.constant dense<2> : tensor<1xi64>
        %g = "stablehlo.dynamic_gather"(%v, %s, %two) {dimension_numbers = #stablehlo.gather<
          offset_dims = [1], start_index_map = [0], index_vector_dim = 1>}
          : (tensor<2xf32>, tensor<3xi64>, tensor<1xi64>) -> tensor<3x2xf32>
        %t = stablehlo.custom_call @ApproxTopK(%x, %z) {called_computations = [@greater],
          mhlo.backend_config = {reduction_dim = 1, top_k = 3}}
          : (tensor<1x4x2xf32>, tensor<f32>) -> tensor<1x3x2xf32>
        %r:2 = stablehlo.rng_bit_generator %k, algorithm = PHILOX
          : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui8>)
        %in = stablehlo.tuple %w : tuple<tensor<3x2x2xf32>>
        %out = call @same(%in) : (tuple<tensor<3x2x2xf32>>) -> tuple<tensor<3x2x2xf32>>
        %a = stablehlo.get_tuple_element %out[0] : (tuple<tensor<3x2x2xf32>>) -> tensor<3x2x2xf32>
        %l = stablehlo.cholesky %a, lower = true : tensor<3x2x2xf32>
        return %c, %d, %n#0, %e, %f, %g, %t, %r#1, %l
            : tensor<2x1x3xf32>, tensor<1x4x2xf32>, tensor<1x4x2xf32>, tensor<2x4xf32>,
              tensor<3x2x2xf32>, tensor<3x2xf32>, tensor<1x3x2xf32>, tensor<5xui8>,
              tensor<3x2x2xf32>
      }
      func.func private @same(%t: tuple<tensor<3x2x2xf32>>) -> tuple<tensor<3x2x2xf32>> {
        return %t : tuple<tensor<3x2x2xf32>>
      }
      func.func private @greater(%a: tensor<f32>, %b: tensor<f32>) -> tensor<i1> {
        %c = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        return %c : tensor<i1>
      }""",
    "outfeed": """
      func.func @main(%t: !stablehlo.token) {
        %u = "stablehlo.outfeed"(%t) : (!stablehlo.token) -> !stablehlo.token
        return
      }""",
    "donors": """
      func.func @main(%a: tensor<4xi32> {jax.buffer_donor = true},
                      %b: tensor<4xf32> {tf.aliasing_output = 1 : i32},
                      %c: tensor<2xf64> {jax.buffer_donor = true},
                      %d: tensor<4xf32> {jax.buffer_donor = true},
                      %e: tensor<3xf32>)
          -> (tensor<3xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
        return %e, %b, %d, %d : tensor<3xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
      }""",
    "recursive": """
      func.func @main() { call @ping() : () -> ()  return }
      func.func private @ping() { call @pong() : () -> ()  return }
      func.func private @pong() { call @ping() : () -> ()  return }""",
    "dynamic": "func.func @main(%x: tensor<?xf32>) { return }",
    "partitioned": """
      module attributes {mhlo.num_partitions = 8 : i32} {
      sdy.mesh @mesh = <["x"=2, "one"=1, "y"=4], device_ids=[7, 6, 5, 4, 3, 2, 1, 0]>
      sdy.mesh @third = <[], device_ids=[3]>
      func.func @main(
          %a: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x", "one"}, {"y":(2)2, ?}],
                                                            replicated={"y":(1)2}>},
          %b: tensor<8xf32>)
          -> (tensor<8x8xf32>, tensor<8xf32> {sdy.sharding =
              #sdy.sharding<mesh<["z"=8]>, [{}], unreduced={"z"}>}) {
        sdy.sharding_group %b group_id=5 : tensor<8xf32>
        %n = stablehlo.negate %a
          {sdy.sharding = #sdy.sharding_per_value<[<@mesh, [{"y"}, {}]>]>} : tensor<8x8xf32>
        %m = sdy.manual_computation(%n) in_shardings=[<@mesh, [{"x", "y"}, {}]>]
            out_shardings=[<@mesh, [{}, {"x"}]>] manual_axes={"x"} (%p: tensor<4x8xf32>) {
          %o = sdy.manual_computation(%p) in_shardings=[<@mesh, [{"y"}, {}]>]
              out_shardings=[<@mesh, [{"y"}, {}]>] manual_axes={"y"} (%q: tensor<1x8xf32>) {
            %t = "stablehlo.all_to_all"(%q) {split_dimension = 1, concat_dimension = 0,
              split_count = 2, channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
              replica_groups = dense<[[0, 4], [1, 5], [2, 6], [3, 7]]> : tensor<4x2xi64>}
              : (tensor<1x8xf32>) -> tensor<2x4xf32>
            sdy.return %t : tensor<2x4xf32>
          } : (tensor<4x8xf32>) -> tensor<8x4xf32>
          sdy.return %o : tensor<8x4xf32>
        } : (tensor<8x8xf32>) -> tensor<8x8xf32>
        %f = stablehlo.custom_call @factor(%m) {sdy.sharding_rule =
          #sdy.op_sharding_rule<([i, j])->([i, k]) {i=8, j=8, k=8}, custom>}
          : (tensor<8x8xf32>) -> tensor<8x8xf32>
        stablehlo.custom_call @print(%b) {has_side_effect = true,
          sdy.sharding = #sdy.sharding_per_value<[<@third, []>]>} : (tensor<8xf32>) -> ()
        %c = func.call @inner(%b) : (tensor<8xf32>) -> tensor<8xf32>
        return %f, %c : tensor<8x8xf32>, tensor<8xf32>
      }
      func.func private @inner(%x: tensor<8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>})
          -> tensor<8xf32> {
        %0 = sdy.reshard %x <@mesh, [{"y"}]> : tensor<8xf32>
        return %0 : tensor<8xf32>
      }}""",
    "gspmd": """
      module attributes {mhlo.num_partitions = 6 : i32} {
      func.func @main(
          %a: tensor<6x6xf32>
            {mhlo.sharding = "{devices=[3,1,2]<=[2,3]T(1,0) last_tile_dim_replicate}"},
          %b: tensor<6x6xf32> {mhlo.sharding = "{devices=[2,3]<=[2,3]T(1,0)}"},
          %c: tensor<6xf32>
            {mhlo.sharding = "{devices=[2,3]5,4,3,2,1,0 last_tile_dims={unreduced}}"})
          -> (tensor<6x6xf32> {mhlo.sharding = "{replicated}"}) {
        %s = stablehlo.custom_call @Sharding(%a) {backend_config = "unspecified_dims=[1]",
          mhlo.sharding = "{devices=[2,1,3]<=[6] last_tile_dim_replicate}"}
          : (tensor<6x6xf32>) -> tensor<6x6xf32>
        %g = stablehlo.custom_call @Sharding(%s) {mhlo.sharding = "{unknown shard_as 7}"}
          : (tensor<6x6xf32>) -> tensor<6x6xf32>
        %r:2 = stablehlo.custom_call @callback(%g)
          {mhlo.sharding = "{{maximal device=4}, {maximal device=4}}"}
          : (tensor<6x6xf32>) -> (tensor<f32>, tensor<6x6xf32>)
        return %r#1 : tensor<6x6xf32>
      }}""",
    "rule_call": """
      module attributes {mhlo.num_partitions = 6 : i32} {
      func.func @main(%a: tensor<6x6xf32> {mhlo.sharding = "{devices=[3,2]0,3,1,4,2,5}"})
          -> (tensor<6x6xf32> {mhlo.sharding = "{devices=[3,2]<=[2,3]T(1,0)}"}) {
        %r = stablehlo.custom_call @CustomSPMDPartitioning(%a) {backend_config = "key"}
          : (tensor<6x6xf32>) -> tensor<6x6xf32>
        return %r : tensor<6x6xf32>
      }}""",
    "rule_answer": """
      module attributes {mhlo.num_partitions = 6 : i32} {
      func.func @main(%a: tensor<6x1xf32> {mhlo.sharding = "{devices=[1,6]<=[6]}"})
          -> (tensor<1x6xf32> {mhlo.sharding = "{devices=[6,1]<=[6]}"}) {
        %r = stablehlo.reshape %a : (tensor<6x1xf32>) -> tensor<1x6xf32>
        return %r : tensor<1x6xf32>
      }}""",
    "gspmd_manual": """
      module attributes {mhlo.num_partitions = 2 : i32} {
      func.func @main(%a: tensor<2xf32>) -> tensor<1xf32> {
        %s = stablehlo.custom_call @SPMDFullToShardShape(%a) {mhlo.sharding = "{manual}"}
          : (tensor<2xf32>) -> tensor<1xf32>
        return %s : tensor<1xf32>
      }}""",
    "replicated": """
      module attributes {mhlo.num_replicas = 4 : i32} {
      func.func @main(%x: tensor<4xf16>) -> (tensor<2xf32>, tensor<ui32>, tensor<ui32>) {
        %r:2 = "stablehlo.all_reduce"(%x, %x) ({
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %sum = stablehlo.add %a, %b : tensor<f32>
            stablehlo.return %sum : tensor<f32>
        }) {replica_groups = dense<> : tensor<0x0xi64>}
          : (tensor<4xf16>, tensor<4xf16>) -> (tensor<4xf32>, tensor<4xf32>)
        %u = "stablehlo.all_reduce"(%r#0) ({
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %least = stablehlo.minimum %a, %b : tensor<f32>
            stablehlo.return %least : tensor<f32>
        }) {replica_groups = dense<[[2, -1, -1], [0, 1, 3]]> : tensor<2x3xi64>}
          : (tensor<4xf32>) -> tensor<4xf32>
        %g = "stablehlo.all_gather"(%u) {all_gather_dim = 0,
          replica_groups = dense<[[0, 2], [3, 1]]> : tensor<2x2xi64>}
          : (tensor<4xf32>) -> tensor<8xf32>
        %p = "stablehlo.collective_permute"(%g)
          {source_target_pairs = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>}
          : (tensor<8xf32>) -> tensor<8xf32>
        %s = "stablehlo.reduce_scatter"(%p) ({
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %most = stablehlo.maximum %a, %b : tensor<f32>
            stablehlo.return %most : tensor<f32>
        }) {scatter_dimension = 0, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>}
          : (tensor<8xf32>) -> tensor<2xf32>
        %replica = stablehlo.replica_id : tensor<ui32>
        %partition = stablehlo.partition_id : tensor<ui32>
        return %s, %replica, %partition : tensor<2xf32>, tensor<ui32>, tensor<ui32>
      }}""",
    "too_deep": nested(257),
}


def save(name, module):
    artifact = _jax.mlir.serialize_portable_artifact(mlir.module_to_bytecode(module), VERSION, True)
    Path(__file__).with_name(f"{name}.mlirbc").write_bytes(artifact)


def save_symbolic():
    jax.config.update("jax_traceback_in_locations_limit", 0)
    shape = jax.export.symbolic_shape("2 * n, 3")
    exported = jax.export.export(jax.jit(symbolic))(f32(*shape), i32())
    Path(__file__).with_name("symbolic.mlirbc").write_bytes(exported.mlir_module_serialized)


def main():
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    for name, lowered in traced_modules():
        save(name, lowered.compiler_ir())
    save_symbolic()
    with mlir.make_ir_context():
        for name, text in WRITTEN.items():
            module = ir.Module.parse(text)
            module.operation.walk(forget_location)
            save(name, module)


def forget_location(op):
    op.location = ir.Location.unknown()
    return ir.WalkResult.ADVANCE


if __name__ == "__main__":
    main()
