"""Signals, fork and exit. Each case needs a process of its own."""

import os
import textwrap

import pytest

# `ring` signals once the main thread has spent some CPU time, so that it is surely in the loop.
PROLOGUE = """
import os, signal, sys, threading, time
from jax import lax
from jax.experimental import io_callback

def forever(x, step=lambda x: x):
    return lax.while_loop(lambda x: x != 0, lambda x: step(x) * 3, x)

jax.devices()  # Else the first call starts Sprat, and the second compiles again.
one = np.uint32(1)
endless = jax.jit(forever)
endless(np.uint32(0))
signal.signal(signal.SIGINT, signal.default_int_handler)

def ring(times=1, send=lambda: os.kill(os.getpid(), signal.SIGINT)):
    clock = time.pthread_getcpuclockid(threading.main_thread().ident)

    def wait_and_send():
        for _ in range(times):
            start = time.clock_gettime(clock)
            while time.clock_gettime(clock) < start + 0.1:
                time.sleep(0.01)
            send()

    threading.Thread(target=wait_and_send).start()

def interrupted(function, *arguments):
    try:
        function(*arguments)
    except KeyboardInterrupt as exception:
        return exception.__context__ is None
    return False
"""


@pytest.fixture
def run(fresh_python):
    def run(script, prologue=PROLOGUE, **options):
        return fresh_python(prologue + textwrap.dedent(script), JAX_PLATFORMS="sprat", **options)

    return run


def test_ctrl_c_stops_a_loop_and_nothing_else(run):
    script = """
        counted = jax.jit(lambda x, n: lax.fori_loop(0, n, lambda _, x: jax.numpy.sin(x @ x), x))
        matrix = np.ones((300, 300), np.float32)
        counted(matrix, 1)
        for call in [(endless, one), (endless.lower(one).compile(), one), (counted, matrix, 2**30)]:
            ring()
            print(interrupted(*call), endless(np.uint32(0)))
            signal.signal(signal.SIGINT, signal.default_int_handler)

        ring(send=lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT))
        print(interrupted(endless, one), endless(np.uint32(0)))
        print(interrupted(signal.raise_signal, signal.SIGINT), endless(np.uint32(0)))
    """
    assert run(script).splitlines() == ["True 0"] * 5


def test_ctrl_c_stops_a_batch_whose_endless_member_is_on_another_thread(run):
    script = """
        step = lambda x: jax.numpy.where(x == 1, x, x - 2)
        batch = jax.jit(jax.vmap(lambda x: lax.while_loop(lambda x: x > 0, step, x)))
        starts = np.full(4096, 20000, np.int32)
        batch(starts)
        starts[-1] = 1
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        print(interrupted(batch, starts))
    """
    assert run(script, SPRAT_THREADS="2") == "True"


def test_a_users_handler_runs_during_the_loop_and_stops_it_only_by_raising(run):
    script = """
        calls = []

        def handler(number, frame):
            calls.append(int(jax.numpy.add(len(calls), 1)))
            signal.signal(signal.SIGINT, handler)
            if len(calls) == 3:
                raise TimeoutError("enough")

        jax.numpy.add(0, 1)
        signal.signal(signal.SIGINT, handler)
        ring(3)
        try:
            endless(one)
        except TimeoutError as exception:
            print(calls, exception)
    """
    assert run(script) == "[1, 2, 3] enough"


def test_a_loop_that_is_signalled_again_and_again_gives_the_same_result(run):
    script = """
        def step(_, state):
            return [jax.numpy.sin(a) + 0.5 * b for a, b in zip(state, state[1:] + state[:1])]

        loop = jax.jit(lambda state, n: lax.fori_loop(0, n, step, state))
        state = [np.arange(8, dtype=np.float32) + i for i in range(6)]
        expected = loop(state, 300_000)
        calls = []
        signal.signal(signal.SIGINT, lambda *_: calls.append(np.float32(1e-38) / np.float32(16)))
        done = threading.Event()

        def pester():
            while not done.wait(0.001):
                os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=pester).start()
        while len(calls) < 100:
            assert np.array_equal(loop(state, 300_000), expected)
        done.set()
        print(min(calls) > 0)
    """
    assert run(script) == "True"


def test_an_interrupt_passes_out_of_callbacks(run):
    script = """
        def through(function):
            return jax.jit(lambda x: forever(x, lambda x: io_callback(function, x, x)))

        def interrupt(x):
            raise KeyboardInterrupt

        print(interrupted(through(interrupt), one))
        print(interrupted(jax.jit(lambda: jax.debug.callback(interrupt, 1, ordered=True))))
        for function in [lambda x: x, lambda x: np.asarray(endless(x))]:
            compiled = through(function).lower(one).compile()
            ring()
            print(interrupted(compiled, one))
        jax.debug.print("{}", True, ordered=True)
        jax.effects_barrier()
    """
    assert run(script).split() == ["True"] * 5


def test_a_callback_may_catch_the_interrupt(run):
    script = """
        def count_down(x):
            assert interrupted(signal.raise_signal, signal.SIGINT)
            return np.asarray(x) - 1

        step = lambda x: io_callback(count_down, x, x)
        print(jax.jit(lambda x: lax.while_loop(lambda x: x > 0, step, x))(3))
    """
    assert run(script) == "0"


def test_ctrl_c_spares_the_runs_of_other_threads(run):
    script = """
        stop = threading.Event()
        step = lambda x: io_callback(lambda: np.uint32(not stop.wait(0.01)), x)
        other = threading.Thread(target=lambda: print(jax.jit(lambda x: forever(x, step))(one)))
        other.start()
        ring()
        print(interrupted(endless, one), other.is_alive())
        stop.set()
    """
    assert run(script) == "True True\n0"


def test_ctrl_c_works_if_another_thread_started_the_backend(run):
    prologue = "import threading; t = threading.Thread(target=jax.devices); t.start(); t.join()"
    assert run("ring(); print(interrupted(endless, one))", prologue + PROLOGUE) == "True"


def test_a_forked_child_has_threads_callbacks_and_ctrl_c(run):
    script = """
        square = jax.jit(lambda x: jax.pure_callback(lambda x: x, x, x @ x))
        x = np.ones((400, 400), np.float32)

        def fork():
            assert (np.asarray(square(x)) == 400).all()
            if child := os.fork():
                print(os.waitpid(child, 0)[1])
                return
            signal.alarm(60)
            assert (np.asarray(square(x)) == 400).all()
            ring()
            os._exit(0 if interrupted(endless, one) else 1)

        fork()
        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
    """
    assert run(script) == "0\n0"


def test_a_forked_child_compiles_programs_for_the_arrays_that_it_inherits(run, tmp_path):
    script = """
        import jax.numpy as jnp
        from jax.experimental import serialize_executable

        def many(x):  # With several functions, MLIR's verifier uses threads too.
            return jnp.sort(jnp.cumsum(jnp.tril(x), 1), 0)

        host = np.arange(16, dtype=np.float32).reshape(4, 4)
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        x, sharded, double = jnp.array(host), jax.device_put(host, rows), jax.jit(lambda x: x * 2)
        wanted, lowered = np.asarray(many(double(x))), jax.jit(lambda x: many(x * 2)).lower(x)

        def work(k):
            assert (jax.jit(lambda x: many(x + x))(x) == wanted).all()
            assert (lowered.compile()(x) == wanted).all()
            state, step = jnp.zeros(3, jnp.int4), jax.jit(lambda s: s + k, donate_argnums=0)
            assert step(step(step(state))).tolist() == [3 * k] * 3 and state.is_deleted()
            assert double(x - k).devices() == x.devices()
            y = jax.jit(lambda x: x - x.sum() * k)(sharded)
            assert y.sharding == rows and (np.asarray(y + sharded) == 2 * host - 120 * k).all()

            seen, total = [], jax.new_ref(jnp.zeros(()))
            @jax.jit
            def effects(x):
                total[...] += jax.pure_callback(np.sum, x[0, 0], x)
                jax.debug.callback(seen.append, k, ordered=True)
            effects(x), effects(x)
            assert seen == [k, k] and total[...] == 240
            gradient = jax.jit(jax.grad(lambda n, x: (n * x).sum() + k, allow_int=True))
            assert gradient(sharded.astype(int), sharded).dtype == jax.dtypes.float0
            assert jax.random.split(jax.random.key(k), 2 + k).shape == (2 + k,)
            saved = serialize_executable.serialize(jax.jit(lambda x: x.T + k).lower(x).compile())
            loaded = serialize_executable.deserialize_and_load(*saved, execution_devices=[x.device])
            assert (loaded(x) == host.T + k).all()

        for generation in (1, 2):
            time.sleep(0.2)  # The threads of jaxlib go to sleep.
            if child := os.fork():
                print(os.waitpid(child, 0)[1], flush=True)
                break
            signal.alarm(60)
            work(generation)
    """
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    assert run(script, JAX_NUM_CPU_DEVICES="2", **cache) == "0\n0"


def test_a_pinned_thread_does_not_pin_the_process(run):
    script = """
        from pathlib import Path

        cpus, square = os.sched_getaffinity(0), jax.jit(lambda x: x @ x)

        def pinned():
            os.sched_setaffinity(0, {min(cpus)})
            square(np.ones((400, 400), np.float32))

        def workers():
            tasks = Path("/proc/self/task").iterdir()
            return [int(t.name) for t in tasks if (t / "comm").read_text() == "sprat-worker\\n"]

        pinned()
        assert not workers()
        os.sched_setaffinity(0, cpus)
        thread = threading.Thread(target=pinned)
        thread.start()
        thread.join()
        assert workers() and all(os.sched_getaffinity(each) == cpus for each in workers())
    """
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("it needs two CPUs")
    run(script, prologue="import os, threading\n")


def test_exit_from_a_callback_keeps_its_status(run):
    script = "jax.jit(lambda: jax.debug.callback(lambda: sys.exit('left early')))()"
    assert run(script, fails=True).endswith("\nleft early")


def test_exit_leaves_running_daemon_threads_behind(run):
    script = """
        started = threading.Semaphore(0)

        def spin(x):
            jax.debug.callback(started.release)
            return lax.while_loop(lambda x: x[0, 0] != 0, lambda x: x @ x, x)

        def chatter(x):
            jax.debug.callback(started.release)
            return forever(x, lambda x: io_callback(lambda x: x, x, x))

        for function, x in [(spin, np.eye(300, dtype=np.float32)), (chatter, one)]:
            threading.Thread(target=jax.jit(function), args=(x,), daemon=True).start()
            started.acquire()
        sys.exit("main is done")
    """
    assert run(script, fails=True) == "main is done"
