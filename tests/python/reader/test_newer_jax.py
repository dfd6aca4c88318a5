"""Forms of StableHLO that only the newer versions of JAX emit."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import topologies


def needs(name):
    return pytest.mark.skipif(not hasattr(lax, name), reason=f"this JAX has no lax.{name}")


@needs("fma")
@pytest.mark.parametrize("size", [1, 40])
def test_fma_rounds_once(size):
    x = np.full(size, 1 + 2**-12, np.float32)
    np.testing.assert_array_equal(lax.fma(x, x, np.float32(-1)), 8193 * 2**-24)


@needs("fma")
def test_fma_refuses_narrow_floats():
    x = np.float16(1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="fma: only f32 and f64"):
        lax.fma(x, x, x)


@needs("log2")
def test_exp2_and_log2_are_exact_at_powers_of_two():
    exponents = np.arange(-126, 128, dtype=np.float32)
    np.testing.assert_array_equal(lax.exp2(exponents), 2**exponents)
    np.testing.assert_array_equal(lax.log2(2**exponents), exponents)


def test_complex_exp2_and_log2():
    z = np.complex64([1 + 2j, -3 + 0.5j, 0.25 - 7j, -4])
    np.testing.assert_allclose(jnp.exp2(z), np.exp2(z), rtol=1e-6)
    np.testing.assert_allclose(jnp.log2(z), np.log2(z), rtol=1e-6)


def test_a_topology_gets_only_operations_that_jaxlib_can_send():
    device = topologies.get_topology_desc(platform="sprat").devices[0]
    sharding = jax.NamedSharding(jax.sharding.Mesh([device], "i"), jax.P())
    x = jax.ShapeDtypeStruct((4,), np.float32, sharding=sharding)
    assert jax.jit(lax.erf_inv).lower(x).compile().cost_analysis()["flops"] > 0


def test_groups_follow_the_order_of_their_axes(fresh_python):
    orders = [*itertools.permutations("abc", 2), "b", "cab"]
    script = f"""
        mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 3, 2)), ("a", "b", "c"))
        spec = jax.P(("a", "b", "c"))
        def gather(x):
            return [jax.lax.all_gather(x[0], tuple(axes))[None] for axes in {orders}]
        mapped = jax.shard_map(gather, mesh=mesh, in_specs=spec, out_specs=spec)
        print([each.tolist() for each in jax.jit(mapped)(np.arange(12))])
    """
    ids = np.arange(12).reshape(2, 3, 2)
    expected = []
    for axes in orders:
        last = range(3 - len(axes), 3)
        groups = np.moveaxis(ids, ["abc".index(axis) for axis in axes], last)
        rows = groups.reshape(-1, np.prod(groups.shape[last[0] :])).tolist()
        expected.append([next(row for row in rows if id in row) for id in range(12)])
    assert fresh_python(script, JAX_PLATFORMS="sprat", JAX_NUM_CPU_DEVICES="12") == str(expected)
