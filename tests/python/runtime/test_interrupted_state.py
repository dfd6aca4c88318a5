"""A signal during `state = step(state)` leaves the old state or the new, though it is donated."""

import textwrap

import pytest

# The state is two arrays that count the steps. `ring` signals once the main thread has spent some
# CPU time, nearly all of which is in compiled code.
PROLOGUE = """
import _thread, os, signal, sys, threading, time
import jax.numpy as jnp
from jax import lax
from jax.experimental import io_callback

signal.signal(signal.SIGINT, signal.default_int_handler)
jax.devices()

def advance(x, trips=300):
    x = lax.fori_loop(0, trips, lambda _, x: x @ np.eye(128, dtype=np.float32), x)
    return x + 1

def fresh(place=None):
    return [jax.device_put(jnp.zeros((128, 128)), place) for _ in range(2)]

def jit(function):
    return jax.jit(function, donate_argnums=0)

step = jit(lambda state, trips=300: [advance(x, trips) for x in state])
half = jit(advance)

def ring(times=1, send=lambda: os.kill(os.getpid(), signal.SIGINT), seconds=0.1, clock=None):
    clock = clock or time.pthread_getcpuclockid(threading.main_thread().ident)

    def wait_and_send():
        for _ in range(times):
            start = time.clock_gettime(clock)
            while time.clock_gettime(clock) < start + seconds:
                time.sleep(0.001)
            send()

    threading.Thread(target=wait_and_send).start()

def steps_in(state):
    [count] = np.unique(np.array(state))
    return int(count)

def train(update, state, **options):
    state = update(state)
    try:
        ring(**options)
        while True:
            state = update(state)
    except KeyboardInterrupt as exception:
        assert exception.__context__ is None
    return steps_in(state)
"""


@pytest.fixture
def run(fresh_python):
    def run(script, **options):
        return fresh_python(PROLOGUE + textwrap.dedent(script), JAX_PLATFORMS="sprat", **options)

    return run


def test_the_state_survives_any_way_to_call_the_step(run):
    script = """
        def logged(state):
            state = step(state)
            float(state[0].sum())
            return state

        history = []
        for update in [
            step,
            step.lower(fresh()).compile(),
            logged,
            lambda state: jax.block_until_ready(step(state)),
            lambda state: step(step(step(state))),
            lambda state: [half(x) * 1 for x in state],
            lambda state: history.append(state) or step(state),
            jit(lambda state: [x @ np.eye(128, dtype=np.float32) + 1 for x in state]),
        ]:
            for _ in range(3):
                assert train(update, fresh(), seconds=0.03) > 0
        assert train(lambda state: step(state, 3000), fresh(), send=_thread.interrupt_main) > 0
    """
    run(script)


def test_a_step_may_make_several_long_calls(run):
    script = """
        def call(action):
            return jit(lambda state: jax.debug.callback(action) or [x + 1 for x in state])

        first = call(lambda: signal.raise_signal(signal.SIGINT))
        slow, last = call(lambda: time.sleep(0.7)), call(lambda: None)
        state = last(slow(fresh()))
        try:
            while True:
                state = last(slow(first(state)))
        except KeyboardInterrupt:
            print(steps_in(state))
    """
    assert run(script) == "5"


def test_no_moment_in_a_short_step_loses_the_state(run):
    script = """
        short = jit(lambda state: [x + 1 for x in state])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for trial in range(300):
            state = short([jnp.zeros(4), jnp.zeros(4)])
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + trial * 1e-6)
                while True:
                    state = short(state)
            except KeyboardInterrupt:
                steps_in(state)
    """
    run(script)


def test_mutable_references_and_several_devices_keep_their_state(run):
    script = """
        references = [jax.new_ref(x) for x in fresh()]

        @jax.jit
        def mutate():
            for each in references:
                each[...] = advance(each[...])

        try:
            mutate(), ring()
            while True:
                mutate()
        except KeyboardInterrupt:
            assert steps_in([each[...] for each in references]) > 0

        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        for _ in range(3):
            assert train(step, fresh(rows), clock=time.CLOCK_PROCESS_CPUTIME_ID) > 0
    """
    run(script, JAX_NUM_CPU_DEVICES="2")


def test_the_interrupt_surfaces_in_the_next_wait_or_step_or_else_soon(run):
    script = """
        def signal_once(*_):
            if pending:
                signal.raise_signal(pending.pop())

        pending = []
        signalling = jit(lambda state: jax.debug.callback(signal_once) or [x + 1 for x in state])
        for then in [jax.block_until_ready, np.array, signalling, lambda _: time.sleep(100)]:
            state, pending = fresh(), [signal.SIGINT]
            try:
                state = signalling(state)  # The first of these is the function's first call.
                while True:
                    then(state)
            except KeyboardInterrupt:
                print(steps_in(state))

        old, pending = fresh(), [signal.SIGINT]
        try:
            new = signalling(old)
            time.sleep(100)
        except KeyboardInterrupt:
            print(steps_in(new))
    """
    assert run(script).split() == ["1"] * 5


def test_a_step_that_an_interrupt_prevents_raises_it_and_leaves_a_tracer_in_place(run):
    script = """
        def tracer(*_):
            return None

        state = step(step(fresh(), 3000), 3000)
        for trace in [None, tracer]:
            sys.settrace(trace)
            ring()
            while True:
                try:
                    state = step(state, 3000)
                except KeyboardInterrupt:
                    break
            print(steps_in(state) > 2, sys.gettrace() is trace)
    """
    assert run(script).split() == ["True"] * 4


def test_a_handler_sees_a_whole_state(run):
    script = """
        def save_and_leave(*_):
            sys.exit(steps_in(state))

        state = step(fresh())
        for number in [signal.SIGTERM, signal.SIGINT]:
            signal.signal(number, save_and_leave)
            try:
                ring(send=lambda: os.kill(os.getpid(), number))
                while True:
                    state = step(state)
            except SystemExit as leaving:
                assert leaving.code == steps_in(state)
    """
    run(script)


def test_callbacks_lose_no_state(run):
    script = """
        def with_callback(function, like):
            def update(state):
                io_callback(function, like, ordered=True)
                return [x + 1 for x in state]

            return jit(update)

        def spin():
            sum(range(100_000))
            return np.int32(0)

        def interrupt_once():
            calls.append(0)
            if len(calls) == 5:
                raise KeyboardInterrupt

        for _ in range(3):
            assert train(with_callback(spin, np.int32(0)), fresh(), seconds=0.03) > 0
        calls = []
        assert train(with_callback(interrupt_once, None), fresh(), times=0) == 5
    """
    run(script)


def test_a_callback_still_hears_of_a_signal_through_its_handler(run):
    script = """
        def goes_on(_):
            return io_callback(lambda: not stops, np.bool_(True))

        def until_stopped(state):
            return lax.while_loop(goes_on, lambda state: [x + 1 for x in state], state)

        stops, compiled = [], jit(until_stopped).lower(fresh()).compile()
        signal.signal(signal.SIGINT, lambda *_: stops.append(0))
        ring()
        assert steps_in(compiled(fresh())) > 0
    """
    run(script)


def test_a_second_interrupt_stops_an_endless_loop_and_the_user_is_told(run):
    script = """
        def forever(body):
            return jit(lambda x: lax.while_loop(lambda x: x != 0, body, x))

        def noisy(x):
            return io_callback(lambda x: x, x, x)

        def interrupt():
            raise KeyboardInterrupt

        reader, writer = os.pipe()
        os.dup2(writer, 2)

        def press_until_told():
            os.kill(os.getpid(), signal.SIGINT)
            assert b"press Ctrl-C again" in os.read(reader, 1000)
            os.kill(os.getpid(), signal.SIGINT)

        for body, presses in [
            (lambda x: x * 3, 1),
            (noisy, 1),
            (lambda x: jax.debug.callback(interrupt) or x, 0),
        ]:
            endless = forever(body).lower(np.uint32(1)).compile()
            try:
                ring(presses, press_until_told)
                endless(jax.device_put(np.uint32(1)))
            except KeyboardInterrupt:
                print(steps_in(step(fresh())))
    """
    assert run(script).split() == ["1"] * 3
