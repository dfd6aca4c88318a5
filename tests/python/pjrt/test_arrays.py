"""Arrays on Sprat's devices: transfers, memories, layouts, DLPack and donation."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from host_arrays import DTYPES, counting
from jax.experimental.layout import Format, Layout
from jax.sharding import SingleDeviceSharding
from numpy.testing import assert_array_equal


def on_first_device(major_to_minor):
    return Format(Layout(major_to_minor), SingleDeviceSharding(jax.devices()[0]))


@pytest.mark.parametrize("name", DTYPES.split())
def test_every_type_crosses_both_ways_with_any_strides(name):
    host = np.random.default_rng(0).integers(0, 5, (3, 40, 37)).astype(getattr(jnp, name))
    repeated = np.broadcast_to(host[0, 0], (4, 37))
    with jax.enable_x64():
        for view in [host, host.T, host[::-1, 1::3], host[:, :0], host[1, 2, 3, ...], repeated]:
            back = np.asarray(jax.device_put(jax.device_put(view), jax.devices()[1]))
            assert (back.shape, back.dtype) == (view.shape, view.dtype)
            assert back.tobytes() == view.tobytes()


def test_an_aligned_array_is_used_in_place_and_then_let_go():
    host = counting(1000)
    x, alive = jax.device_put(host), weakref.ref(host)
    assert x.unsafe_buffer_pointer() == host.ctypes.data
    del host
    gc.collect()
    assert_array_equal(x, counting(1000))
    del x
    jax.device_put(0)  # jaxlib drops its references to Python objects at its next call.
    gc.collect()
    assert alive() is None


def test_other_arrays_are_copied():
    host = counting(1000, misaligned_by=16)
    x = jax.device_put(host)
    host[:] = 0
    assert_array_equal(x, counting(1000))


@pytest.mark.parametrize("view_of", [np.asarray, np.from_dlpack])
def test_a_view_outlives_its_deleted_array(view_of):
    x = jax.device_put(counting(50_000, misaligned_by=4))
    view = view_of(x)
    assert view.ctypes.data == x.unsafe_buffer_pointer()
    x.delete()
    others = [jax.device_put(-counting(50_000)[::-1]) for _ in range(5)]
    assert_array_equal(view, counting(50_000))
    del view
    assert_array_equal(others[0], -counting(50_000)[::-1])


def test_arrays_move_between_devices_memories_and_backends():
    host = counting(4, 5)
    x = jax.device_put(host)
    for device in jax.devices():
        for kind in ["pinned_host", "unpinned_host", "device"]:
            x = jax.device_put(x, SingleDeviceSharding(device, memory_kind=kind))
            assert (x.devices(), x.sharding.memory_kind) == ({device}, kind)
            assert_array_equal(x, host)
    there = jax.device_put(x, jax.devices("xla_cpu")[0])
    assert "sprat" not in there.device.client.platform_version
    assert_array_equal(jax.device_put(there + 1, jax.devices()[0]), host + 1)


def test_programs_run_where_their_arguments_are():
    for device in jax.devices():
        y = jax.jit(lambda x: x + 1)(jax.device_put(counting(3), device))
        assert (y.devices(), y.tolist()) == ({device}, [1, 2, 3])


def test_a_result_can_ask_for_host_memory():
    pinned = SingleDeviceSharding(jax.devices()[1], memory_kind="pinned_host")
    y = jax.jit(lambda x: x + 1, out_shardings=pinned)(counting(3))
    assert (y.sharding, y.tolist()) == (pinned, [1, 2, 3])


def test_an_array_may_span_several_devices():
    sharding = jax.NamedSharding(jax.make_mesh((3,), ("i",)), jax.P("i"))
    x = jax.device_put(counting(6), sharding)
    assert_array_equal(x, counting(6))
    assert_array_equal(x + x, 2 * counting(6))


def test_arguments_and_results_can_have_any_layout():
    host = counting(3, 4, 5)
    wanted = on_first_device((2, 0, 1))
    y = jax.jit(lambda x: x + 1, out_shardings=wanted)(host)
    assert y.format.layout.major_to_minor == (2, 0, 1)
    assert np.from_dlpack(y).strides == (16, 4, 48)
    assert_array_equal(y, host + 1)
    assert_array_equal(jax.device_put(y, jax.devices()[2]), host + 1)

    compiled = jax.jit(lambda x: x * 2, in_shardings=wanted).lower(y).compile()
    assert compiled.input_formats[0][0].layout.major_to_minor == (2, 0, 1)
    assert compiled.output_formats.layout.major_to_minor == (0, 1, 2)
    assert_array_equal(compiled(y), (host + 1) * 2)


@pytest.mark.parametrize("misaligned_by", [0, 4, 1])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_dlpack_imports_in_place_unless_elements_are_misaligned(order, misaligned_by):
    host = counting(6, 7, misaligned_by=misaligned_by).transpose(order)
    x = jnp.from_dlpack(host)
    assert (x.unsafe_buffer_pointer() == host.ctypes.data) == (misaligned_by % 4 == 0)
    assert_array_equal(x, host)
    assert_array_equal(x + 1, host + 1)


def test_dlpack_can_be_asked_to_copy():
    host = counting(6, 7)
    x = jnp.from_dlpack(host, copy=True)
    host[:] = 0
    assert_array_equal(x, counting(6, 7))


add_in_place = jax.jit(lambda state, step: state + step, donate_argnums=0)


def test_donation_moves_the_memory_to_the_result():
    old = jax.device_put(counting(100, misaligned_by=4))
    address = old.unsafe_buffer_pointer()
    new = add_in_place(old, 1)
    assert old.is_deleted() and new.unsafe_buffer_pointer() == address
    assert_array_equal(new, counting(100) + 1)
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        add_in_place(old, 1)


def test_donation_writes_into_nothing_that_numpy_sees():
    host = counting(100)
    assert_array_equal(add_in_place(jax.device_put(host), 1), counting(100) + 1)
    assert_array_equal(host, counting(100))

    viewed = jax.device_put(counting(100, misaligned_by=4))
    view = np.asarray(viewed)
    assert_array_equal(add_in_place(viewed, 1), counting(100) + 1)
    assert_array_equal(view, counting(100))
    assert not viewed.is_deleted()


def test_a_donated_array_cannot_be_passed_twice():
    x = jax.device_put(counting(100))
    with pytest.raises(jax.errors.JaxRuntimeError, match="same buffer"):
        add_in_place(x, x)
    assert_array_equal(x, counting(100))


def test_dlpack_refuses_elements_that_it_would_pack():
    with pytest.raises(BufferError, match="float4_e2m1fn"):
        jnp.zeros(8, jnp.float4_e2m1fn).__dlpack__()
