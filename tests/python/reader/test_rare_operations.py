"""Selections, maps, collectives on one device, and the operations that JAX seldom emits."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from programs import array, check_op, normal, run_op, run_text

SCALARS = "^bb0(%a: tensor<f32>, %b: tensor<f32>):"
AT_LEAST = f"""{SCALARS}
    %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>"""

# Both are 2 a - b, in which order matters. The second is not elementwise.
TWICE_LESS = [
    f"""{SCALARS}
    %c = stablehlo.add %a, %a : tensor<f32>
    %d = stablehlo.subtract %c, %b : tensor<f32>
    stablehlo.return %d : tensor<f32>""",
    f"""{SCALARS}
    %c = stablehlo.broadcast_in_dim %a, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %d = stablehlo.negate %b : tensor<f32>
    %e = stablehlo.reduce(%c init: %d) applies stablehlo.add across dimensions = [0]
        : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
    stablehlo.return %e : tensor<f32>""",
]


@pytest.mark.parametrize("region", TWICE_LESS)
@pytest.mark.parametrize("shape", [(), (2, 3), (5, 20)])
def test_map(shape, region):
    a, b = np.round(8 * normal((2, *shape)))
    check_op("map", [a, b], [2 * a - b], f"dimensions = {array(*range(len(shape)))}", [region])


@pytest.mark.parametrize("seed", range(40))
def test_select_and_scatter(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    x = rng.integers(0, 4, rng.integers(3, 12, rank)).astype(np.float32)
    sizes, strides = rng.integers(1, 4, (2, rank))
    padding = rng.integers(0, 3, (rank, 2))
    counts = (x.shape + padding.sum(1) - sizes) // strides + 1
    source = rng.integers(-9, 9, counts).astype(np.float32)
    want = np.ones_like(x)
    for at in np.ndindex(*counts):
        first = at * strides - padding[:, 0]
        window = map(range, np.maximum(first, 0), np.minimum(first + sizes, x.shape))
        if places := list(itertools.product(*window)):
            best = max(places, key=x.__getitem__)
            want[best] = 2 * want[best] - source[at]
    attributes = f"""window_dimensions = {array(*sizes)}, window_strides = {array(*strides)},
        padding = dense<{padding.tolist()}> : tensor<{rank}x2xi64>"""
    regions = [AT_LEAST, TWICE_LESS[seed % 4 == 0]]
    check_op("select_and_scatter", [x, source, np.float32(1)], [want], attributes, regions)


def test_select_and_scatter_in_a_wider_type():
    adds = """^bb0(%a: tensor<f64>, %b: tensor<f64>):
        %c = stablehlo.add %a, %b : tensor<f64>
        stablehlo.return %c : tensor<f64>"""
    arguments = [np.float32([0, 5, 0]), np.float32([2**30, 1]), np.float32(0)]
    want, attributes = np.float64([0, 2**30 + 1, 0]), f"window_dimensions = {array(2)}"
    check_op("select_and_scatter", arguments, [want], attributes, [AT_LEAST, adds])


def test_gradient_of_pooling():
    def pooled(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID").sum()

    x = normal((4, 16, 16, 24))
    windows = x.reshape(4, 8, 2, 8, 2, 24)
    want = windows == windows.max((2, 4), keepdims=True)
    np.testing.assert_array_equal(jax.jit(jax.grad(pooled))(x), want.reshape(x.shape))


@pytest.mark.parametrize("aggregate", [True, False])
@pytest.mark.parametrize("axis", [0, 1])
def test_approximate_top_k_is_exact(axis, aggregate):
    x = normal((600, 700))
    for search, sign in (lax.approx_max_k, -1), (lax.approx_min_k, 1):
        values, indices = search(x, 5, axis, aggregate_to_topk=aggregate)
        assert (values.shape[axis] == 5) == aggregate
        want = np.argsort(sign * x, axis, stable=True).take(range(values.shape[axis]), axis)
        np.testing.assert_array_equal(indices, want)
        np.testing.assert_array_equal(values, np.take_along_axis(x, want, axis))


def test_shapes_as_operands():
    x = normal((5, 4))
    check_op("dynamic_reshape", [x, np.array([2, 10])], [x.reshape(2, 10)])
    counted = np.tile(np.arange(3, dtype=np.int32), (2, 1))
    check_op("dynamic_iota", [np.array([2, 3])], [counted], "iota_dimension = 1")
    spread, dims = np.broadcast_to(x[:, None], (5, 2, 4)), f"broadcast_dimensions = {array(0, 2)}"
    check_op("dynamic_broadcast_in_dim", [x, np.array([5, 2, 4])], [spread], dims)
    check_op("real_dynamic_slice", [x, *np.array([[1, 0], [5, 3], [3, 1]])], [x[1::3, :3]])

    padded = np.full((11, 3), 7, np.float32)
    padded[2::2, :2] = x[:, 2:]
    check_op("dynamic_pad", [x, np.float32(7), *np.array([[2, -2], [0, 1], [1, 0]])], [padded])
    numbers = """dimension_numbers = #stablehlo.gather<offset_dims = [1],
        collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>"""
    check_op("dynamic_gather", [x, np.array([3, 0]), np.array([1, 3])], [x[[3, 0], :3]], numbers)


def test_shape_assertions():
    text = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {{
        %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<3xf32>) -> tensor<i32>
        %least = stablehlo.constant dense<{}> : tensor<i32>
        %holds = stablehlo.compare GE, %size, %least : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.custom_call @shape_assertion(%holds)
            {{error_message = "too short", has_side_effect = true}} : (tensor<i1>) -> ()
        return %x : tensor<3xf32>
    }}"""
    x = normal((3,))
    np.testing.assert_array_equal(run_text(text.format(3), x), [x])
    with pytest.raises(jax.errors.JaxRuntimeError, match="shape_assertion: too short"):
        run_text(text.format(4), x)


def test_tuples_pass_through_functions():
    inner = "tuple<tensor<2xf32>, tuple<>>"
    outer = f"tuple<{inner}, tensor<i32>>"
    text = f"""
        func.func @main(%x: tensor<2xf32>, %n: tensor<i32>) -> (tensor<2xf32>, tensor<i32>) {{
          %none = "stablehlo.tuple"() : () -> tuple<>
          %inner = stablehlo.tuple %x, %none : {inner}
          %outer = stablehlo.tuple %inner, %n : {outer}
          %result = call @negate_last(%outer) : ({outer}) -> {outer}
          %first = stablehlo.get_tuple_element %result[0] : ({outer}) -> {inner}
          %y = stablehlo.get_tuple_element %first[0] : ({inner}) -> tensor<2xf32>
          %m = stablehlo.get_tuple_element %result[1] : ({outer}) -> tensor<i32>
          return %y, %m : tensor<2xf32>, tensor<i32>
        }}
        func.func private @negate_last(%t: {outer}) -> {outer} {{
          %first = stablehlo.get_tuple_element %t[0] : ({outer}) -> {inner}
          %last = stablehlo.get_tuple_element %t[1] : ({outer}) -> tensor<i32>
          %negated = stablehlo.negate %last : tensor<i32>
          %result = stablehlo.tuple %first, %negated : {outer}
          return %result : {outer}
        }}"""
    x, n = run_text(text, np.float32([1, 2]), np.int32(3))
    assert (x.tolist(), n) == ([1, 2], -3)


def test_batch_normalization():
    x, gradient = normal((2, 6, 3, 5))
    scale, offset = normal((2, 3), seed=1)
    mean, variance = x.mean((0, 2)), x.var((0, 2))

    def normalize(x, scale, offset):
        centered = x - x.mean((0, 2), keepdims=True)
        return centered / jnp.sqrt(x.var((0, 2), keepdims=True) + 0.25) * scale.T + offset.T

    y, pull_back = jax.vjp(normalize, x, scale[None], offset[None])
    of_x, (of_scale,), (of_offset,) = map(np.asarray, pull_back(gradient))
    rest = "epsilon = 0.25 : f32, feature_index = 1", (), 1e-5
    check_op("batch_norm_training", [x, scale, offset], [y, mean, variance], *rest)
    check_op("batch_norm_inference", [x, scale, offset, mean, variance], [y], *rest)
    arguments = [x, scale, mean, variance, gradient]
    check_op("batch_norm_grad", arguments, [of_x, of_scale, of_offset], *rest)


def test_older_products_and_indexing():
    a, b = np.arange(24).reshape(2, 3, 4), np.arange(40).reshape(4, 2, 5)
    for left, right in itertools.product([a[0], a[0, 0]], [b[:, 0], b[:, 0, 0]]):
        check_op("dot", [left, right], [left @ right])
    for config in "bij,jbk->kbi", "bij,jbk->k", "bij,xyz->zb":
        check_op("einsum", [a, b], [np.einsum(config, a, b)], f'einsum_config = "{config}"')
    check_op("unary_einsum", [a], [a.sum(1).T], 'einsum_config = "abc->ca"')
    check_op("broadcast", [a], [np.stack([a] * 3)], f"broadcast_sizes = {array(3)}")
    index = np.array([[3, 0], [1, 1]])
    check_op("torch_index_select", [a, index], [a[:, :, index]], "dim = 2, batch_dims = 0")
    batched = np.take_along_axis(a, index[:, None], 2)
    check_op("torch_index_select", [a, index], [batched], "dim = 2, batch_dims = 1")


@pytest.mark.parametrize("algorithm", ["BF16_BF16_F32", "BF16_BF16_F32_X3", "F32_F32_F32"])
def test_a_dot_algorithm_never_lowers_the_precision(algorithm):
    a, b = normal((2, 40, 40))
    got = jnp.dot(a, b, precision=algorithm)
    np.testing.assert_allclose(got, a.astype(np.float64) @ b, atol=2e-5)


def test_collectives_on_one_device():
    def exchange(x):
        return (
            lax.psum(x, "i") + lax.axis_index("i"),
            lax.pmax(x, "i"),
            lax.all_gather(x, "i", tiled=True),
            lax.psum_scatter(x, "i", tiled=True),
            lax.all_to_all(x, "i", 0, 1, tiled=True),
            lax.ppermute(x, "i", [(0, 0)]),
            x + lax.ppermute(x, "i", []),
        )

    x, device, spec = normal((4, 3)), jax.devices()[:1], PartitionSpec("i")
    mapped = jax.shard_map(exchange, mesh=Mesh(device, "i"), in_specs=spec, out_specs=spec)
    np.testing.assert_array_equal(jax.jit(mapped)(x), [x] * 7)
    np.testing.assert_array_equal(jax.pmap(exchange, "i", devices=device)(x[None]), [[x]] * 7)


def test_collectives_that_jax_folds_away():
    x = normal((4, 2))
    groups = "replica_groups = dense<0> : tensor<1x1xi64>"
    check_op("collective_broadcast", [x], [x], groups)
    check_op("all_reduce", [x, -x], [x, -x], groups, TWICE_LESS[:1])
    check_op("reduce_scatter", [x], [x], f"{groups}, scatter_dimension = 0", TWICE_LESS[:1])
    check_op("all_gather", [x], [x], f"{groups}, all_gather_dim = 1")
    split = "split_dimension = 0, concat_dimension = 1, split_count = 1"
    check_op("all_to_all", [x], [x], f"{groups}, {split}")
    pairs = "source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>"
    with pytest.raises(jax.errors.JaxRuntimeError, match="names device 1"):
        run_op("collective_permute", [x], [x], pairs)
