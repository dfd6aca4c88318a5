"""Python callbacks, the registration of FFI handlers, and arrays shared without copies."""

import concurrent.futures
import ctypes
import gc
import sys
import threading
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from host_arrays import DTYPES, counting
from jax import lax
from jax._src import callback as jax_callback
from jax._src.interpreters import mlir
from jax.experimental import checkify, io_callback
from jax.experimental.buffer_callback import ExecutionStage, buffer_callback
from jax.extend.core import Primitive
from numpy.testing import assert_allclose, assert_array_equal

INT = jax.ShapeDtypeStruct((), jnp.int32)
RUN_TIME_ERROR = (jax.errors.JaxRuntimeError, ValueError)  # JAX's two dispatch paths differ.


def on_host(function, x, like=None):
    return jax.pure_callback(lambda x: function(np.asarray(x)), x if like is None else like, x)


def unwrapped(function, x):
    """Calls `function` with none of JAX's conversions and checks around it."""
    primitive = Primitive("unwrapped")
    primitive.def_abstract_eval(lambda x: x)

    def lower(context, x):
        results, _, _ = jax_callback.emit_python_callback(
            context, None, None, [x], context.avals_in, context.avals_out, has_side_effect=False
        )
        context.module_context.host_callbacks[-1] = function
        return results

    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(x)


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize("name", DTYPES.split())
def test_every_type_goes_there_and_back(name, x64):
    host = np.random.default_rng(0).integers(1, 9, (3, 7)).astype(getattr(jnp, name))
    seen = []

    def flip(x):
        seen.append(x)
        return x.T[::-1]

    flipped = np.asarray(jax.jit(lambda x: on_host(flip, x, host.T))(host))
    assert (seen[0].dtype, seen[0].tobytes()) == (host.dtype, host.tobytes())
    assert (flipped.dtype, flipped.tobytes()) == (host.dtype, host.T[::-1].tobytes())


@pytest.mark.parametrize(
    "answer",
    [
        counting(4, 3).T,
        counting(6, 8)[::-2, 1::2],
        np.broadcast_to(counting(4), (3, 4)),
        counting(3, 4, misaligned_by=1),
        counting(0, 4),
        np.float32(7),
    ],
)
def test_a_result_may_have_any_strides(answer):
    assert_array_equal(jax.jit(lambda: jax.pure_callback(lambda: answer, answer) + 1)(), answer + 1)


def test_arguments_are_read_only_and_ready_for_jax_to_use_in_place():
    seen = []
    unwrapped(lambda x: seen.append(x) or (x,), counting(5, 3))
    assert not seen[0].flags.writeable
    assert jax.device_put(seen[0]).unsafe_buffer_pointer() == seen[0].ctypes.data


@pytest.mark.parametrize("size", [1, 50_000])
def test_kept_arguments_stay_as_they_were(size):
    kept = []

    def step(_, state):
        io_callback(kept.append, None, state, ordered=True)
        return state + 1

    loop = jax.jit(lambda x: lax.fori_loop(0, 4, step, x).sum())
    for start in (0, 4):
        loop(jnp.full(size, start))
    assert_array_equal(np.stack(kept), np.arange(8)[:, None].repeat(size, 1))


def test_nothing_is_kept_that_the_callback_let_go():
    alive = []

    def watch(x):
        result = x + 1
        alive.extend([weakref.ref(x), weakref.ref(result)])
        return (result,)

    assert_array_equal(unwrapped(watch, counting(3)), [1, 2, 3])
    assert [reference() for reference in alive] == [None, None]


def test_ordered_effects_follow_the_program(capsys):
    def step(i, total):
        jax.debug.print("{} {}", i, total, ordered=True)
        lax.cond(i == 1, lambda: jax.debug.print("one", ordered=True), lambda: None)
        return total + io_callback(lambda i: np.int32(10 * int(i)), INT, i, ordered=True)

    assert jax.jit(lambda: lax.fori_loop(0, 3, step, 0))() == 30
    assert capsys.readouterr().out == "0 0\n1 0\none\n2 10\n"


def test_checkify_throws_from_inside_a_program():
    @jax.jit
    def root(x):
        checkify.debug_check(x >= 0, "{x} is negative", x=x)
        return jnp.sqrt(x)

    error, _ = checkify.checkify(root)(-4.0)
    with pytest.raises(checkify.JaxRuntimeError, match=r"-4\.0 is negative"):
        error.throw()


def test_an_exception_comes_with_its_traceback_and_stops_the_loop():
    seen = []

    def refuse_three(i):
        seen.append(int(i))
        if i == 3:
            raise OSError("bad \udc80 \0 \N{DEGREE SIGN} %s name")
        return i + 1

    count = jax.jit(
        lambda i: lax.while_loop(lambda i: i < 6, lambda i: on_host(refuse_three, i), i)
    )
    for _ in range(2):
        with pytest.raises(RUN_TIME_ERROR) as caught:
            count(2)
        assert "in refuse_three" in str(caught.value)
        assert "OSError: bad \\udc80 \\x00 \N{DEGREE SIGN} %s name" in str(caught.value)
        assert count(5) == 6
    assert seen == [2, 3, 5] * 2


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ((counting(4),), r"result 0 has the shape \(4,\), but must have \(3,\)"),
        ((counting(3, 1),), r"result 0 has the shape \(3, 1\), but must have \(3,\)"),
        ((np.zeros(3, np.int32),), "result 0 has the type int32, but must have float32"),
        ((np.zeros(3, ">f4"),), "result 0 has the type >f4"),
        ((None,), "result 0 has the type object"),
        ((), "a tuple of 1 results"),
        (counting(1, 3), "a tuple of 1 results"),
    ],
)
def test_a_wrong_result_is_named(answer, complaint):
    with pytest.raises(RUN_TIME_ERROR, match=complaint):
        unwrapped(lambda x: answer, counting(3))


def test_callbacks_nest_and_run_on_several_threads_at_once():
    together = threading.Barrier(1)
    square = jax.jit(lambda x: x @ x)

    def innermost(x):
        together.wait()
        return np.asarray(square(x))

    inner = jax.jit(lambda x: on_host(innermost, x + 1))
    outer = jax.jit(lambda x: on_host(lambda x: np.asarray(inner(x)), x + 1))
    outer(counting(200, 200))  # JAX makes other threads wait for a function's first call.
    together = threading.Barrier(4, timeout=60)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: outer(np.full((200, 200), n, np.float32)), range(8))
        assert [np.unique(result).item() for result in results] == [
            200 * (n + 2) ** 2 for n in range(8)
        ]


def test_a_callback_computes_with_denormals():
    tiny = np.float32(1e-38)
    quotient = jax.jit(lambda x: on_host(lambda x: x / np.float32(16), x))(tiny)
    assert 0 < np.asarray(quotient) == tiny / np.float32(16)


LARGE = 100_000  # A buffer of this many floats may be lent.


def test_a_buffer_callback_that_keeps_nothing_works_on_the_programs_own_memory():
    addresses = []

    def bump(context, out, x):
        assert context.stage == ExecutionStage.EXECUTE
        assert (x.shape, x.ndim, x.dtype) == ((LARGE,), 1, np.float32)
        assert out.writeable and not x.writeable and not np.asarray(x).flags.writeable
        addresses.extend([np.asarray(x).ctypes.data, np.from_dlpack(out).ctypes.data])
        np.asarray(out)[0] += 5

    x = jnp.ones(LARGE)
    address = x.unsafe_buffer_pointer()
    step = jax.jit(buffer_callback(bump, x, input_output_aliases={0: 0}), donate_argnums=0)
    y = step(step(step(x)))
    assert addresses[0] == addresses[1] and addresses[2:] == [address] * 4
    assert y[:2].tolist() == [16, 1]


def counting_up(advance, size):
    def body(_, x):
        return buffer_callback(advance, x)(x)

    return jax.jit(lambda: lax.fori_loop(0, 4, body, jnp.zeros(size)))


@pytest.mark.parametrize("size", [5, LARGE])
@pytest.mark.parametrize(
    "view",
    [
        np.asarray,
        np.from_dlpack,
        jnp.from_dlpack,
        lambda x: np.asarray(x)[1:].view(np.float32).T,
        lambda x: memoryview(np.asarray(x)),
    ],
)
def test_a_view_that_a_buffer_callback_keeps_has_its_values(view, size):
    kept = []

    def advance(_, out, x):
        np.add(x, 1, out=np.asarray(out))
        kept.extend([view(x), view(out)])

    program = counting_up(advance, size)
    assert program()[0] == program()[0] == 4
    assert [np.unique(each).item() for each in kept] == [0, 1, 1, 2, 2, 3, 3, 4] * 2


def test_keeping_a_view_of_lent_memory_is_an_error_and_ends_the_lending():
    kept = []

    def advance(_, out, x):
        np.add(x, 1, out=np.asarray(out))
        if np.asarray(x)[0] == 2:
            kept.append(np.asarray(x)[:3])

    program = counting_up(advance, LARGE)
    with pytest.raises(RUN_TIME_ERROR, match=r"kept a view.*np\.array\(buffer\)"):
        program()
    kept.clear()
    assert program()[0] == 4 and kept[0].tolist() == [2] * 3


def test_a_view_that_is_only_garbage_is_no_error():
    def advance(_, out, x):
        np.add(x, 1, out=np.asarray(out))
        if np.asarray(x)[0] == 2:
            cycle = [np.asarray(x), jnp.from_dlpack(x)]
            cycle.append(cycle)

    assert counting_up(advance, LARGE)()[0] == 4


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float8_e5m2])
def test_buffers_are_exported_through_dlpack(dtype):
    def copy(context, out, x):
        np.asarray(out)[...] = jnp.from_dlpack(x)

    host = np.arange(6).reshape(2, 3).astype(dtype)
    assert_array_equal(buffer_callback(copy, host)(host), host)


def test_buffer_callback_updates_narrow_elements_in_place():
    def negate_last(context, out, x):
        np.asarray(out)[-1] = -np.asarray(x)[-1]

    host = np.array([1, -2, 3], jnp.int4)
    result = buffer_callback(negate_last, host, input_output_aliases={0: 0})(host)
    assert result.tolist() == [1, -2, -3]


def test_a_kept_buffer_stays_as_it_was():
    kept = []

    def advance(context, out, x):
        kept.append(x)
        np.add(x, 1, out=np.asarray(out))

    x = jnp.zeros(50_000)
    jax.jit(lambda x: lax.fori_loop(0, 4, lambda _, x: buffer_callback(advance, x)(x), x))(x)
    assert [np.unique(buffer).item() for buffer in kept] == [0, 1, 2, 3]


def test_an_array_is_exported_through_the_buffer_protocol_without_a_copy():
    x = jax.jit(lambda x: x + 1)(counting(300, 200))
    view = memoryview(x)
    assert (view.format, view.shape, view.readonly) == ("=f", (300, 200), True)
    assert np.asarray(view).ctypes.data == x.unsafe_buffer_pointer()
    x.delete()
    jax.jit(lambda x: x * 0)(counting(300, 200))
    assert_array_equal(view, counting(300, 200) + 1)


def test_memory_from_the_buffer_protocol_is_used_in_place():
    host = counting(1000)
    x = jax.device_put(np.asarray(memoryview(host)))
    assert x.unsafe_buffer_pointer() == host.ctypes.data


def test_dlpack_goes_round_without_a_copy_and_lets_the_memory_go():
    host = counting(1000, misaligned_by=4)
    x, alive = jnp.from_dlpack(jnp.from_dlpack(host)), weakref.ref(host)
    assert np.from_dlpack(x).ctypes.data == host.ctypes.data
    del host
    gc.collect()
    assert_array_equal(x + 1, counting(1000) + 1)
    del x
    jax.device_put(0)  # jaxlib drops its references to Python objects at its next call.
    gc.collect()
    assert alive() is None


REGISTER_COPIES = """
    from jaxlib.cpu import _lapack

    def register(name):
        jax.ffi.register_ffi_target(name, {"execute": _lapack.registrations()["lapack_sgetrf_ffi"]})

    def factor(name, device):
        _lapack.initialize()
        x = jax.device_put(np.full((1, 1), 4, np.float32), device)
        shapes = (x, jax.ShapeDtypeStruct((1,), np.int32), jax.ShapeDtypeStruct((), np.int32))
        return [result.item() for result in jax.ffi.ffi_call(name, shapes)(x)]

    register("early")
    devices = [jax.devices()[0], jax.devices("xla_cpu")[0]]
    register("late")
    for name in ["early", "late"]:
        print(*(factor(name, device) for device in devices))
"""


def test_handlers_reach_both_backends_whenever_they_are_registered(fresh_python):
    output = fresh_python(REGISTER_COPIES, JAX_PLATFORMS="sprat,xla_cpu")
    assert output.splitlines() == ["[4.0, 1, 0] [4.0, 1, 0]"] * 2


def test_a_registered_type_gets_an_id():
    ids = [ctypes.c_int64(0), ctypes.c_int64(0)]
    for name, id_ in zip(["first type", "second type"], ids, strict=True):
        jax.ffi.register_ffi_type(name, {"type_id": jax.ffi.pycapsule(ctypes.pointer(id_))})
    assert len({0, ids[0].value, ids[1].value}) == 3


def test_something_that_is_no_handler_is_refused():
    jax.devices()
    with pytest.raises(jax.errors.JaxRuntimeError, match="Unsupported custom call target"):
        jax.ffi.register_ffi_target("plain function", sys.exit)


def test_enabling_after_stock_took_the_handlers_is_an_error(fresh_python):
    script = "import jax.extend, sprat; jax.devices(); jax.extend.backend.clear_backends()"
    assert "already started without Sprat" in fresh_python(f"{script}; sprat.enable()", fails=True)


def test_lapack_and_sparse_handlers_arrive():
    from jax.experimental import sparse

    matrix = np.float32([[4, 0, 1], [0, 3, 0], [1, 0, 2]])
    assert_allclose(np.sort(jnp.linalg.eigvals(matrix)), np.linalg.eigvalsh(matrix), rtol=1e-6)
    assert_array_equal(sparse.BCSR.fromdense(matrix) @ matrix, matrix @ matrix)


def test_scipy_is_imported_only_when_a_stored_program_needs_lapack(fresh_python):
    save = """
        import pickle
        from jax.experimental.serialize_executable import serialize
        compiled = jax.jit(jax.numpy.linalg.eigvals).lower(np.eye(2, dtype=np.float32)).compile()
        pickle.dump(serialize(compiled), open("stored", "wb"))
    """
    load = """
        import pickle, sys
        from jax.experimental.serialize_executable import deserialize_and_load
        x = jax.numpy.eye(2) * 9
        print("scipy.linalg" in sys.modules)
        print(deserialize_and_load(*pickle.load(open("stored", "rb")))(x).tolist())
    """
    fresh_python(save, JAX_PLATFORMS="sprat")
    assert fresh_python(load, JAX_PLATFORMS="sprat") == "False\n[(9+0j), (9+0j)]"
