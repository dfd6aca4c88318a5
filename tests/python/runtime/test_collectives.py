"""Runs on several devices through JAX: callbacks, failures, Ctrl-C and donation."""

import signal
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

X = np.arange(3, dtype=np.float32)


def on_each(body, **options):
    mesh = jax.sharding.Mesh(jax.devices(), "i")
    spec = jax.P("i")
    mapped = jax.shard_map(body, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    return jax.jit(mapped, **options)


def total(x):
    return lax.psum(x, "i")


def test_sums_are_in_member_order_in_every_run():
    x = np.repeat(np.float32([1e8, -1e8, 1]), 20000)
    for values in x, x[::20000]:
        function = on_each(total)
        for _ in range(3):
            np.testing.assert_array_equal(function(values), 1)


def test_callbacks_run_at_once_and_may_use_the_same_devices():
    barrier, inner = threading.Barrier(3, timeout=60), on_each(total)

    def callback(x):
        barrier.wait()
        return np.asarray(inner(X))[:1] + np.asarray(x)

    result = on_each(lambda x: total(jax.pure_callback(callback, x, x)))(X)
    np.testing.assert_array_equal(result, 12)


def test_a_failed_callback_ends_the_run_on_all():
    def callback(x):
        if np.asarray(x)[0] == 2:
            raise ValueError("only the last")
        return x

    with pytest.raises(jax.errors.JaxRuntimeError, match="only the last"):
        on_each(lambda x: total(jax.pure_callback(callback, x, x)))(X)
    np.testing.assert_array_equal(on_each(total)(X), 3)


def test_a_collective_that_one_device_skips_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="device 0 has finished"):
        on_each(lambda x: lax.cond(x[0] > 0, total, jnp.negative, x))(X)


def test_ctrl_c_ends_a_loop_of_collectives():
    loop = on_each(lambda x: lax.while_loop(lambda x: x[0] >= 0, lambda x: total(x) / 3, x))
    for _ in range(2):
        loop(-1 - X)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        loop(X).block_until_ready()


def test_each_device_reuses_its_donated_memory():
    x = on_each(total)(X)
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    y = on_each(lambda x: x + total(x), donate_argnums=0)(x)
    assert x.is_deleted()
    assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == addresses
    np.testing.assert_array_equal(y, 12)
