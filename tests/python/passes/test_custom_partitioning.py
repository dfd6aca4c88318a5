"""The rules of `custom_partitioning`: what they are shown, and that what they give is what runs."""

import functools
import gc
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import serialize_executable, topologies
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding
from numpy.testing import assert_allclose, assert_array_equal

import sprat

X = np.arange(144, dtype=np.float32).reshape(24, 6) ** 2 % 11
FAILURE = jax.errors.JaxRuntimeError
# The newest JAX always uses Shardy, and has dropped the rules that propagate without it.
HAS_GSPMD = jax.__version_info__ < (0, 12)


@pytest.fixture(params=[True, False][: 1 + HAS_GSPMD], ids=lambda on: f"shardy={on}")
def shardy(request):
    jax.config.update("jax_use_shardy_partitioner", request.param)
    yield request.param
    jax.config.update("jax_use_shardy_partitioner", True)


def on(*spec, backend="cpu"):
    return NamedSharding(Mesh(jax.devices(backend), "i"), P(*spec))


def rows(x=X):
    return jax.device_put(x, on("i"))


def shardings(arrays):
    return jax.tree.map(lambda each: each.sharding, arrays)


def as_first(mesh, operands, result):
    return operands[0].sharding or NamedSharding(mesh, P())


def with_rules(partition, body=lambda x: x, rule="... -> ...", infer=as_first, **others):
    function = custom_partitioning(body)
    function.def_partition(partition, infer, sharding_rule=rule, **others)
    return function


def on_shards(function, **rules):
    """Its body is the identity, so only the rule can give the right answer."""
    return with_rules(lambda mesh, xs, y: (mesh, function, y.sharding, shardings(xs)), **rules)


def pass_on(x):
    return lax.ppermute(x, "i", [(0, 1), (1, 2), (2, 0)])


def collectives(function, *arguments):
    text = jax.jit(function).lower(*arguments).compile().as_text()
    return re.findall(r" (all-\w+(?:-all)?|reduce-scatter|collective-\w+)\(", text)


def test_each_device_runs_the_function_that_the_rule_gives(shardy):
    shift = on_shards(pass_on)
    for spec, moved in [(("i",), np.roll(X, 8, 0)), ((None, "i"), np.roll(X, 2, 1))]:
        x = jax.device_put(X, on(*spec))
        result = jax.jit(shift)(x)
        assert_array_equal(result, moved)
        assert result.sharding.is_equivalent_to(x.sharding, 2)
        assert collectives(shift, x) == ["collective-permute"]


def test_the_body_runs_where_there_are_no_shards():
    shift = on_shards(lambda x: pytest.fail("called"), body=lambda x: x + 1)
    assert_array_equal(jax.jit(shift)(X), X + 1)
    manual = jax.shard_map(shift, mesh=on().mesh, in_specs=P("i"), out_specs=P("i"))
    assert_array_equal(jax.jit(manual)(rows()), X + 1)


def test_arrays_move_to_the_shardings_that_the_rule_asks_for(shardy):
    shift = with_rules(lambda mesh, *_: (mesh, pass_on, on(None, "i"), (on(None, "i"),)))
    result = jax.jit(shift)(rows())
    assert_array_equal(result, np.roll(X, 2, 1))
    assert result.sharding.is_equivalent_to(on("i"), 2)


def test_trees_of_arrays_and_static_arguments(shardy):
    @functools.partial(custom_partitioning, static_argnums=(1,))
    def mix(pair, scale, w):
        return {"product": pair[0] @ w, "scaled": pair[1] * scale, "total": w.sum()}

    def partition(scale, mesh, operands, results):
        def on_shard(pair, w):
            total = lax.psum(w.sum(), "i")
            return {
                "product": lax.psum(pair[0] @ w, "i"),
                "scaled": pair[1] * -scale,
                "total": total,
            }

        wanted = (on(None, "i"), operands[0][1].sharding), on("i")
        return mesh, on_shard, infer(scale, mesh, operands, results), wanted

    def infer(scale, mesh, operands, results):
        return {"product": on(), "scaled": operands[0][1].sharding, "total": on()}

    mix.def_partition(partition, infer, sharding_rule="i j, n, j k -> i k, n, ")
    counts = np.arange(6, dtype=np.int8)
    got = jax.jit(lambda x, n, w: mix((x, n), 3, w))(rows(), rows(counts), X.T)
    assert_array_equal(got["product"], X @ X.T)
    assert_array_equal(got["scaled"], counts * -3, strict=True)
    assert got["total"] == X.sum() and got["scaled"].sharding.is_equivalent_to(on("i"), 1)


def test_under_transformations(shardy):
    forth = on_shards(pass_on)
    back = on_shards(lambda x: pass_on(pass_on(x)))
    shift = jax.custom_vjp(lambda x: forth(x))
    shift.defvjp(lambda x: (forth(x), None), lambda _, change: (back(change),))
    slope = jax.jit(jax.grad(lambda x, w: (shift(x) * w).sum()))(rows(), rows(X + 1))
    assert_array_equal(slope, np.roll(X + 1, -8, 0))

    batched = jax.custom_batching.custom_vmap(lambda x: forth(x))
    batched.def_vmap(lambda size, is_batched, xs: (forth(xs), True))
    assert_array_equal(jax.jit(jax.vmap(batched, 1, 1))(rows()), np.roll(X, 8, 0))

    def twice(x):
        return lax.scan(lambda x, _: (jax.jit(forth)(x) + 1, None), x, length=2)[0]

    chosen = jax.jit(lambda x: lax.cond(x[0, 1] > 0, twice, jnp.zeros_like, x), donate_argnums=0)
    assert_array_equal(chosen(rows()), np.roll(X, 16, 0) + 2)


def test_the_function_may_use_any_operation(shardy):
    def on_shard(x):
        x = lax.with_sharding_constraint(x, on())
        greatest = lax.top_k(lax.erf(x / 9), 6)[0] + lax.axis_index("i")
        return lax.fori_loop(0, 2, lambda _, x: jax.jit(pass_on)(x), greatest)

    expected = -np.sort(-lax.erf(X / 9)) + np.arange(24)[:, None] // 8
    assert_allclose(jax.jit(on_shards(on_shard))(rows()), np.roll(expected, 16, 0), rtol=1e-6)


PROGRAMS = {
    "chain": lambda f, x: f(f(x, x).T + 1, x.T),
    "constants": lambda f, x: f(x, jnp.ones_like(x)) + f(x, X),
    "roll": lambda f, x: f(jnp.roll(x, 1, 0), jnp.pad(x[1:-1], ((1, 1), (0, 0)))),
    "small slice": lambda f, x: f(x[:3], x[3:6]),
    "random": lambda f, x: f(x, jax.random.bits(jax.random.key(0), x.shape).astype(x.dtype)),
    "carry": lambda f, x: lax.fori_loop(0, 2, lambda _, y: f(x, y), jnp.zeros_like(x)),
    "shared constant": lambda f, x: (f(x[:6], mask := jnp.tri(6)), f(x[:6].T, mask)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_rule_is_shown_what_xla_shows_it(shardy, name):
    if name == "shared constant" and not shardy:
        pytest.skip("only Shardy gives each user a constant of its own")

    def run(backend):
        seen = []

        def partition(mesh, operands, result):
            seen.append(str([each.sharding.spec for each in (*operands, result)]))
            return mesh, lambda x, y: x + pass_on(y), result.sharding, shardings(operands)

        f = with_rules(
            partition, lambda x, y: x + y, "i j, i j -> i j", need_replication_factors=("i",)
        )
        x = jax.device_put(X, on("i", backend=backend))
        return jax.device_get(jax.jit(lambda x: PROGRAMS[name](f, x))(x)), sorted(seen)

    np.testing.assert_equal(run("cpu"), run("xla_cpu"))


def test_a_factor_may_have_several_sizes():
    def partition(mesh, operands, result):
        return mesh, lambda x: x[1:-1], result.sharding, shardings(operands)

    trim = with_rules(partition, lambda x: x[3:-3], "i j -> i j")
    assert_array_equal(jax.jit(trim)(rows()), X.reshape(3, 8, 6)[:, 1:-1].reshape(18, 6))


@pytest.mark.skipif(not HAS_GSPMD, reason="this JAX always uses Shardy")
@pytest.mark.parametrize("shardy", [False], indirect=True)
def test_without_shardy_operands_and_then_users_are_asked_about(shardy):
    def spec_shown(inferred, from_user=None):
        seen = []

        def partition(mesh, operands, result):
            seen.append(result.sharding.spec)
            return mesh, lambda x: x, on(), (on(),)

        f = with_rules(partition, infer=lambda *_: inferred, propagate_user_sharding=from_user)
        assert_array_equal(jax.jit(lambda x: f(x) + x)(rows()), 2 * X)
        return seen

    assert spec_shown(on(None, "i")) == [P(None, "i")]
    assert spec_shown(on()) == [P("i", None)]
    assert spec_shown(on(), lambda mesh, user: on()) == [P(None, None)]
    assert spec_shown(on(), lambda mesh, user: on(*user.sharding.spec[::-1])) == [P(None, "i")]
    with pytest.raises(FAILURE, match="ZeroDivisionError"):
        spec_shown(on(), lambda *_: 1 / 0)
    with pytest.raises(FAILURE, match="must return Sharding"):
        spec_shown("rows")


def test_each_call_of_a_large_function_has_its_own_shards():
    shift = on_shards(pass_on)

    @jax.jit
    def large(x):
        for _ in range(1500):
            x = lax.neg(x)
        return shift(x)

    def many(x, y):
        for _ in range(25):
            x, y = large(x), large(y)
        return x, y

    x, y = jax.jit(many)(rows(), jax.device_put(X, on(None, "i")))
    assert_array_equal(x, np.roll(X, 8, 0))
    assert_array_equal(y, np.roll(X, 2, 1))


def echo(x):
    return jax.pure_callback(lambda x: x, x, x)


def inspected(x):
    jax.debug.inspect_array_sharding(x, callback=print)
    return x


@pytest.mark.parametrize(
    ("partition", "message"),
    [
        (lambda *_: 1 / 0, r"(?s)test_custom_partitioning.py:\d+: .*ZeroDivisionError"),
        (lambda mesh, *_: (mesh, lambda x: x, on(), (on("i"),)), "Mismatch in result shapes"),
        (lambda mesh, *_: (mesh, lambda x: x, P(), (P(),)), "must return Sharding"),
        (lambda mesh, *_: (mesh, echo, on(), (on(),)), "cannot call back to Python"),
        (lambda mesh, *_: (mesh, inspected, on(), (on(),)), "cannot call back to Python"),
        (
            lambda mesh, *_: (mesh, lambda x: x, on(None, "i"), (on(None, "i"),)),
            r"operand 0, f32\[24,4\], a sharding that does not cut it into equal parts",
        ),
    ],
)
def test_what_a_rule_cannot_do_is_an_error(partition, message):
    with pytest.raises(FAILURE, match=message):
        jax.jit(with_rules(partition))(rows(X[:, :4]))


def test_a_mask_hides_a_nan_in_the_function_of_a_rule():
    result = jax.jit(on_shards(lambda x: jnp.sqrt(x - 5) * (x >= 5)))(rows())
    assert_allclose(result, np.sqrt(np.maximum(X - 5, 0)), rtol=1e-6)


def test_a_nan_is_found_in_the_function_of_a_rule():
    with sprat.settings(check_nans=True), pytest.raises(FAILURE, match="sqrt made a NaN"):
        jax.jit(on_shards(lambda x: jnp.sqrt(x - 5)))(rows()).block_until_ready()


def test_sprats_own_clients_reach_the_rules_of_a_lowered_function():
    lowered = jax.jit(on_shards(pass_on)).lower(rows())
    with jax.set_mesh(on().mesh):
        saved = sprat.CompileOnlyClient(sprat.Client().topology).compile(lowered).serialize()
    lazy = sprat.jit(lowered)
    text = lowered.as_text()
    del lowered
    jax.clear_caches(), gc.collect()
    for function in [sprat.Client().load(sprat.Executable.deserialize(saved)), lazy]:
        assert_array_equal(function(X)[0], np.roll(X, 8, 0))

    del function, lazy
    gc.collect()
    others = [jax.jit(on_shards(jnp.negative)).lower(rows()) for _ in range(9)]
    with pytest.raises(sprat.Error, match="the rules of a saved program are gone"):
        sprat.Client().compile(text)
    assert len({each.as_text() for each in others}) == 9


def test_a_topology_calls_rules_and_inspections():
    seen = []

    absent = topologies.get_topology_desc(f"{sprat.Client().topology.target}:3", "sprat").devices
    x = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=NamedSharding(Mesh(absent, "i"), P("i")))
    saved = serialize_executable.serialize(jax.jit(on_shards(pass_on)).lower(x).compile())
    loaded = serialize_executable.deserialize_and_load(*saved, execution_devices=jax.devices())
    assert_array_equal(loaded(rows()), np.roll(X, 8, 0))
    jax.jit(lambda x: jax.debug.inspect_array_sharding(x, callback=seen.append)).lower(x).compile()
    assert [each.spec for each in seen] == [P("i")]


def test_a_compile_that_holds_pythons_lock_refuses():
    module = jax.jit(on_shards(pass_on)).lower(rows()).compiler_ir()
    client, devices = jax.devices()[0].client, on()._internal_device_list
    options = jax.extend.backend.get_compile_options(1, 3, np.array([[0, 1, 2]]))
    with pytest.raises(FAILURE, match="its rules are Python functions"):
        client.compile(module, devices, options)


ON_TWELVE = """
    import itertools, jax.numpy as jnp
    from jax import P, lax
    from jax.experimental.custom_partitioning import custom_partitioning

    whole = np.arange(144).reshape(12, 12) ** 2 % 17

    def rule_for(partition, **options):
        f = custom_partitioning(lambda x: x)
        as_operand = lambda mesh, operands, result: operands[0].sharding
        f.def_partition(partition, as_operand, sharding_rule="... -> ...", **options)
        return f

    def flip_shard(mesh, operands, result):
        return mesh, jnp.flip, result.sharding, (operands[0].sharding,)

    def flipped(sharding):
        result = whole.copy()
        for index in sharding.devices_indices_map(whole.shape).values():
            result[index] = np.flip(whole[index])
        return result
"""


def test_meshes_of_several_axes(fresh_python, shardy):
    script = """
    specs = [P("x", "y"), P("y", "x"), P(None, "y"), P(("y", "x")), P(None, ("x", "y")), P()]
    for shape, (held, asked) in zip(itertools.cycle([(3, 4), (2, 6), (4, 3), (6, 2), (1, 12)]),
                                    itertools.combinations_with_replacement(specs, 2)):
        mesh = jax.sharding.Mesh(np.roll(jax.devices(), 5).reshape(shape), ("x", "y"))
        held, asked = jax.NamedSharding(mesh, held), jax.NamedSharding(mesh, asked)
        x = jax.device_put(whole, held)
        compiled = jax.jit(rule_for(flip_shard, decode_shardings=shape[0] < 4)).lower(x).compile()
        np.testing.assert_array_equal(compiled(x), flipped(held))
        assert "collective" not in compiled.as_text() and " all-" not in compiled.as_text()

        def total(x):
            return jnp.flip(x) + lax.psum(lax.axis_index("y"), ("x", "y"))

        got = jax.jit(rule_for(lambda *_: (mesh, total, asked, (asked,))))(x)
        np.testing.assert_array_equal(got, flipped(asked) + shape[0] * sum(range(shape[1])))
        assert got.sharding.is_equivalent_to(held, 2)
    """
    variables = {"JAX_NUM_CPU_DEVICES": "12", "JAX_USE_SHARDY_PARTITIONER": str(shardy)}
    fresh_python(ON_TWELVE + script, JAX_PLATFORMS="sprat", **variables)


def test_explicit_axes_and_partly_manual_regions(fresh_python):
    script = """
    with jax.set_mesh(jax.make_mesh((4, 3), ("x", "y"))):
        x = jax.device_put(whole, P("y", "x"))
        np.testing.assert_array_equal(jax.jit(rule_for(flip_shard))(x), flipped(x.sharding))

    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (3, 2, 2)), ("x", "y", "z"))
    x = jax.device_put(whole, jax.NamedSharding(mesh, P("y", ("z", "x"))))

    def within(partition):
        manual = jax.shard_map(rule_for(partition), mesh=mesh, in_specs=P("y"), out_specs=P("y"),
                               axis_names={"y"})
        return jax.jit(manual)(x)

    np.testing.assert_array_equal(within(flip_shard), flipped(x.sharding))
    columns = jax.NamedSharding(mesh, P(None, "z"))
    swap = lambda x: lax.ppermute(x, "z", [(0, 1), (1, 0)])
    got = within(lambda *_: (mesh, swap, columns, (columns,)))
    np.testing.assert_array_equal(got, np.roll(whole, 6, 1))
    taken = jax.NamedSharding(mesh, P("y"))
    within(lambda *_: (mesh, swap, taken, (taken,)))
    """
    variables = {"JAX_PLATFORMS": "sprat", "JAX_NUM_CPU_DEVICES": "12"}
    errors = fresh_python(ON_TWELVE + script, fails=True, **variables)
    assert "operand 0, i32[6,12], a sharding that uses an axis that is manual already" in errors
