"""Sprat's settings as JAX sees them: in its caches, and as `compiler_options`."""

import concurrent.futures
import contextlib
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sprat

TINY, SMALL = np.float32(1e-30), np.float32(1e-10)  # Their product is subnormal.


def flushes(multiply):
    return np.asarray(multiply(TINY, SMALL)).view(np.uint32) == 0


def fresh_multiply(**options):
    return jax.jit(lambda x, y: x * y, compiler_options=options)


@pytest.fixture
def compiles():
    """Gains an entry for each compile."""
    events = []

    def listen(event, _seconds, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@contextlib.contextmanager
def configured(**fields):
    sprat.configure(**fields)
    try:
        yield
    finally:
        sprat.configure(**dict.fromkeys(fields))


@pytest.mark.parametrize("change", [sprat.settings, configured])
def test_a_change_recompiles_and_changing_back_does_not(change, compiles):
    multiply = fresh_multiply()
    for _ in range(2):
        assert flushes(multiply)
        with change(flush_denormals=False):
            assert not flushes(multiply)
        with change(flush_denormals=True):  # This is the default, said aloud.
            assert flushes(multiply)
    assert len(compiles) == 2


def test_eager_operations_follow_the_settings():
    assert flushes(jnp.multiply) and flushes(jax.lax.mul)
    with sprat.settings(flush_denormals=False):
        assert not flushes(jnp.multiply) and not flushes(jax.lax.mul)
    assert flushes(jnp.multiply) and flushes(jax.lax.mul)


def test_an_override_hides_a_later_global_change():
    multiply = fresh_multiply()
    with contextlib.ExitStack() as stack:
        with sprat.settings(flush_denormals=True):
            stack.enter_context(configured(flush_denormals=False))
            assert flushes(multiply)
        assert not flushes(multiply)


def test_other_threads_are_unaffected():
    multiply = fresh_multiply()
    with concurrent.futures.ThreadPoolExecutor(1) as pool, sprat.settings(flush_denormals=False):
        assert not flushes(multiply)
        assert pool.submit(flushes, multiply).result()
        assert not flushes(multiply)


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_a_block_that_ends_out_of_order_leaves_jaxs_keys(is_elsewhere):
    multiply, exact = fresh_multiply(), sprat.settings(flush_denormals=False)
    exact.__enter__()
    with sprat.settings(flush_denormals=False):
        assert not flushes(multiply)
        if not is_elsewhere:
            exact.__exit__(None, None, None)
        assert not flushes(multiply)
    if is_elsewhere:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(exact.__exit__, None, None, None).result()
    assert flushes(multiply)
    with sprat.settings(flush_denormals=False):
        assert not flushes(multiply)


def test_a_callback_on_a_devices_thread_follows_its_callers_settings():
    multiply, rows = fresh_multiply(), jax.P("rows")

    def ask(x):
        return jax.pure_callback(lambda _: flushes(multiply)[None], x, x)

    mesh = jax.sharding.Mesh(jax.devices(), "rows")
    answers = jax.jit(jax.shard_map(ask, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False))
    for flush in (False, None, False, None):
        with sprat.settings(flush_denormals=flush):
            assert answers(np.ones(3, bool)).tolist() == [flush is None] * 3


def test_a_run_setting_recompiles_nothing(compiles):
    multiply = fresh_multiply()
    multiply(TINY, SMALL)
    with sprat.settings(threads=1), configured(jit_cache_size=3):
        multiply(TINY, SMALL)
    assert len(compiles) == 1


def test_a_threads_dump_dir_reaches_the_compile(tmp_path):
    with sprat.settings(dump_dir=tmp_path):
        fresh_multiply()(TINY, SMALL)
    assert any(tmp_path.iterdir())


def test_stock_xla_gets_no_settings():
    x = jax.device_put(np.float32(3), jax.devices("xla_cpu")[0])
    with sprat.settings(vectorize=False):
        assert fresh_multiply()(x, x) == 9


@pytest.mark.parametrize("off", [False, 0, "off"])
def test_an_option_sets_one_function(off):
    assert not flushes(fresh_multiply(sprat_flush_denormals=off))
    assert flushes(fresh_multiply())


def test_an_option_wins_over_the_settings():
    with sprat.settings(flush_denormals=False):
        assert flushes(fresh_multiply(sprat_flush_denormals=True))


def test_xlas_way_to_ask_for_subnormals_is_followed(monkeypatch):
    assert not flushes(fresh_multiply(xla_cpu_ftz=False))
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_ftz=false")
    assert not flushes(fresh_multiply())
    assert flushes(fresh_multiply(xla_cpu_ftz=True))
    assert flushes(fresh_multiply(sprat_flush_denormals=True))


def test_other_xla_options_are_ignored():
    assert flushes(
        fresh_multiply(xla_cpu_use_xnnpack=False, xla_dump_max_hlo_modules=3, xla_any=0.5)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fast": True}, "No such compile option: 'fast'"),
        ({"sprat_fast": True}, "No such compile option: 'sprat_fast'.*flush_denormals"),
        ({"sprat_vectorize": "maybe"}, 'sprat_vectorize.*not "maybe"'),
        ({"sprat_vectorize": 0.5}, "sprat_vectorize.*must be"),
        ({"sprat_target": "z80"}, "sprat_target.*x86-64-v3"),
        ({"sprat_threads": 2}, "threads applies to runs"),
        ({"sprat_extra_context": "a\0b"}, "has a NUL"),
        ({"xla_cpu_enable_fast_math": "maybe"}, "'maybe' is not a valid bool value"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        fresh_multiply(**options)(TINY, SMALL)


def test_settings_made_before_jax_starts_apply(fresh_python):
    script = """
        import concurrent.futures, sprat
        multiply = jax.jit(lambda x, y: x * y)
        def flushes():
            return np.asarray(multiply(np.float32(1e-30), np.float32(1e-10))).view("u4") == 0

        sprat.configure(flush_denormals=False)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            with sprat.settings(flush_denormals=True):
                pool.submit(jax.devices).result()  # Another thread starts JAX.
                print(flushes(), pool.submit(flushes).result(), flushes())
            print(flushes())
    """
    assert fresh_python(script, JAX_PLATFORMS="sprat").split() == ["True", "False"] * 2


def test_the_persistent_cache_is_keyed_by_the_settings(fresh_python, tmp_path):
    script = """
        import json, os, sprat
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
        def attempt(**fields):
            jax.clear_caches()
            events.clear()
            with sprat.settings(**fields):
                product = jax.jit(lambda x, y: x * y)(np.float32(1e-30), np.float32(1e-10))
            hit = "/jax/compilation_cache/cache_hits" in events
            return hit, bool(np.asarray(product).view("u4") == 0)

        print(json.dumps([attempt(**fields) for fields in json.loads(os.environ["ATTEMPTS"])]))
    """

    def attempts(*fields, **variables):
        output = fresh_python(
            script,
            ATTEMPTS=json.dumps(fields),
            JAX_PLATFORMS="sprat",
            JAX_COMPILATION_CACHE_DIR=str(tmp_path / "cache"),
            JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
            JAX_RAISE_PERSISTENT_CACHE_ERRORS="1",
            **variables,
        )
        hits, flushed = zip(*json.loads(output), strict=True)
        return list(hits), list(flushed)

    exact = {"flush_denormals": False}
    assert attempts(exact, {}, exact, {"threads": 1}, {"extra_context": "a"}) == (
        [False, False, True, True, False],
        [False, True, False, True, True],
    )
    assert attempts({}, {"flush_denormals": True}, SPRAT_FLUSH_DENORMALS="0") == (
        [True, True],
        [False, True],
    )


def test_the_call_that_starts_jax_is_traced_once_and_settings_still_count(fresh_python):
    script = """
        @jax.jit
        def multiply(x, y):
            print("traced")
            return x * y

        def show():
            print(np.asarray(multiply(np.float32(1e-30), np.float32(1e-10))).view(np.uint32) == 0)

        show(), show()
        import sprat
        with sprat.settings(flush_denormals=True):
            show()
        show()
        sprat.configure(flush_denormals=True)
        show()
    """
    output = fresh_python(script, JAX_PLATFORMS="sprat", SPRAT_FLUSH_DENORMALS="0").split()
    assert output[:4] == ["traced", "False", "False", "traced"]
    assert [word for word in output[4:] if word != "traced"] == ["True", "False", "True"]
