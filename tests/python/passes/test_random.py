"""The random generators. Their bits are XLA's."""

import jax
import numpy as np
import pytest
import scipy.stats
from programs import run_op, run_text, tensor

NEAR_A_CARRY = np.array([0x0123456789ABCDEF, 2**64 - 3, 0xFEDCBA9876543210], np.uint64)


def check_bits(algorithm, words, shape, dtype):
    state = NEAR_A_CARRY[:words]
    op = "rng_bit_generator", [state], [state, np.zeros(shape, dtype)]
    attribute = f"rng_algorithm = #stablehlo<rng_algorithm {algorithm}>"
    want = run_op(*op, attribute, backend="xla_cpu")
    for ours, theirs in zip(run_op(*op, attribute), want, strict=True):
        assert ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize(("algorithm", "words"), [("THREE_FRY", 2), ("PHILOX", 3), ("DEFAULT", 2)])
@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (3, 4, 6), (3, 5, 5), (1001,)])
def test_bits_and_next_state(algorithm, words, shape, dtype):
    check_bits(algorithm, words, shape, dtype)


@pytest.mark.parametrize("algorithm", ["THREE_FRY", "PHILOX"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float32])
def test_bits_of_other_types(algorithm, dtype):
    check_bits(algorithm, 2, (5, 6), dtype)


@pytest.mark.parametrize("implementation", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_jax_keys(implementation):
    def draw(seed):
        key = jax.random.split(jax.random.key(seed, impl=implementation))[1]
        return jax.random.uniform(key, (33, 5))

    with jax.default_device(jax.devices("xla_cpu")[0]):
        want = jax.jit(draw)(7)
    np.testing.assert_array_equal(jax.jit(draw)(7), want)


def draw_twice(distribution, a, b):
    scalar, result = tensor(a), tensor(np.zeros(20_000, a.dtype))
    op = f"""stablehlo.rng %a, %b, %shape, distribution = {distribution}
        : ({scalar}, {scalar}, tensor<1xi64>) -> {result}"""
    text = f"""func.func @main(%a: {scalar}, %b: {scalar}) -> ({result}, {result}) {{
        %shape = stablehlo.constant dense<20000> : tensor<1xi64>
        %first = {op}
        %second = {op}
        return %first, %second : {result}, {result}
    }}"""
    first, second = run_text(text, a, b)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
    return first


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform_floats(dtype):
    x = draw_twice("UNIFORM", dtype(-2), dtype(3))
    assert x.min() >= -2
    assert x.max() < 3
    assert scipy.stats.kstest(x.astype(float), "uniform", (-2, 5)).statistic < 0.02


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_uniform_integers(dtype):
    x = draw_twice("UNIFORM", dtype(-100), dtype(100))
    np.testing.assert_array_equal(np.unique(x), np.arange(-100, 100))


def test_normal_floats():
    x = draw_twice("NORMAL", np.float32(1), np.float32(3))
    assert scipy.stats.kstest(x, "norm", (1, 3)).statistic < 0.02


def draw(low=0.0):
    return jax.lax.rng_uniform(low, low + 1, (6,))


def assert_rows_differ(rows):
    assert len(np.unique(rows, axis=0)) == len(rows)


def test_each_call_and_trip_draws_new_numbers():
    trips = jax.jit(lambda: jax.lax.scan(lambda c, _: (c, draw()), 0, length=50)[1])
    assert_rows_differ(np.concatenate([trips(), trips()]))


def test_devices_draw_their_own_numbers_but_agree_on_a_replicated_array():
    mesh = jax.sharding.Mesh(jax.devices(), "d")
    each = jax.shard_map(
        lambda x: draw(x[0])[None], mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d")
    )
    assert_rows_differ(jax.jit(each)(np.zeros(3, np.float32)))
    shared = jax.jit(draw, out_shardings=jax.NamedSharding(mesh, jax.P()))
    copies = [shard.data for shard in shared().addressable_shards]
    assert len(np.unique(copies, axis=0)) == 1
    assert_rows_differ([copies[0], shared()])
