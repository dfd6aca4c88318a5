"""Gives each executable a twin on the other backend, and tries both on copies of real inputs."""

import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from sprat import _jax_backend, _jax_internals
from sprat._compare import jax_internals, tape
from sprat._compare.differences import difference
from sprat._compare.jax_internals import Compilation
from sprat._compare.report import Difference, Record, Seconds

_LIBRARY_FOLDERS = tuple(
    os.path.dirname(each.__file__ or "") + os.sep for each in (jax, _jax_backend)
)
_HARMLESS_TARGETS = {
    "xla_ffi_python_cpu_callback",
    "xla_ffi_partitioned_python_cpu_callback",
    "dce_sink",
    "shape_assertion",
}
_IN_PLACE_CALLBACK = "xla_buffer_python_cpu_callback"

# A backend runs a call up to this many times, while that takes less than so many seconds.
_REPEATS, _REPEAT_SECONDS = 3, 0.2
# The gap between compared calls is a tenth of the calls so far; after this long, all of them.
_PATIENT_SECONDS = 2.0


class _Trial(NamedTuple):
    seconds: float
    results: list[Any]
    callback_difference: Difference


class _Pair:
    """An executable of the script's, its twin, and their record."""

    def __init__(self, record: Record, callbacks: tape.Tape, every_call: bool) -> None:
        self.record, self._tape, self._every_call = record, callbacks, every_call
        self.executables: dict[str, Any] = {}  # By backend; empty if they cannot be compared.
        self._lock = threading.Lock()
        self._next_compared = 1
        self._seconds_spent = 0.0

    def call(self, run: Callable[[list[Any] | None], Any]) -> Any:
        """`run` makes the script's call, and puts copies of its inputs in the list, if given."""
        self.record.calls += 1
        # In a callback, XLA may be unable to run more until the call around it has ended.
        if not self.executables or tape.is_in_callback():
            return run(None)
        is_due = self._every_call or self.record.calls >= self._next_compared
        if not is_due and not self._tape.callbacks:
            return run(None)
        with self._lock:
            inputs: list[Any] = []
            try:
                if is_due:
                    self._tape.record()
                results = run(inputs if is_due else None)
                if _succeeds(results) and is_due:
                    self._compare(inputs)
                return results
            finally:
                self._tape.clear()

    def _compare(self, inputs: list[Any]) -> None:
        record, start = self.record, time.perf_counter()
        trials = {}
        for name in sorted(self.executables, reverse=len(record.runs) % 2 == 1):
            try:
                trials[name] = self._try(self.executables[name], inputs)
            except tape.ReplayError as error:
                record.note(f"a call was not compared: {error}")
            except Exception as error:  # The script must go on, whatever a repeat meets.
                record.note(f"a call failed when it was repeated on {name}: {_gist(error)}")
        if len(trials) == len(self.executables):
            xla, sprat = trials["XLA"], trials["Sprat"]
            record.runs.append(Seconds(xla.seconds, sprat.seconds))
            record.difference |= difference(xla.results, sprat.results) | sprat.callback_difference
            if math.isinf(record.difference.absolute):
                record.note("one backend has a NaN or an infinity where the other does not")
        self._seconds_spent += time.perf_counter() - start
        gap = record.calls // 10 if self._seconds_spent < _PATIENT_SECONDS else record.calls
        self._next_compared = record.calls + max(gap, 1)

    def _try(self, executable: Any, inputs: list[Any]) -> _Trial:
        """The best of a few runs, so that neither backend pays for cold caches or threads."""
        times: list[float] = []
        while len(times) < _REPEATS and sum(times) < _REPEAT_SECONDS:
            arguments = jax_internals.place_arguments(executable, inputs)
            self._tape.replay()
            start = time.perf_counter()
            outcome = jax_internals.run_to_end(executable, arguments)
            seconds = time.perf_counter() - start
            self._tape.check_finished()
            # Callbacks that ran at once may have taken more than the whole.
            times.append(seconds - self._tape.seconds if seconds > self._tape.seconds else seconds)
        results = jax_internals.whole_results(executable, outcome)
        return _Trial(min(times), results, self._tape.difference)


class Watcher:
    """Adds a record for each of JAX's compiles for the CPU."""

    def __init__(self, records: list[Record], every_call: bool) -> None:
        self._records, self._every_call = records, every_call
        self._others: dict[Any, Any] = {}  # For each of the script's clients.
        self._uncalled: dict[int, tuple[Any, _Pair]] = {}  # By the id of the executable.
        self._lock = threading.Lock()

    def start(self) -> None:
        # Otherwise XLA's times would include waking a thread, which a script may never wait for.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax_internals.watch_executables(self._compile, self._connect)

    def _other_client(self, job: Compilation) -> Any:
        with self._lock:
            if job.client not in self._others:
                if _jax_internals.is_sprat(job.client):  # The script turned it on.
                    other = jax_internals.stock_client()
                else:
                    other = _jax_backend.private_client(job.client.device_count())
                for client in (job.client, other):
                    jax_internals.warm_up_compiler(client)
                self._others[job.client] = other
            return self._others[job.client]

    def _compile(self, job: Compilation) -> Any:
        other = self._other_client(job)
        targets = job.custom_calls()
        _jax_internals.share_handlers(targets.__contains__)
        record = Record(job.name)
        callbacks = tape.Tape(job.callbacks, is_sharded=len(job.devices) > 1)
        pair = _Pair(record, callbacks, self._every_call)
        names = ("Sprat", "XLA") if _jax_internals.is_sprat(job.client) else ("XLA", "Sprat")

        own, own_seconds = _timed(lambda: job.compile_for(job.client, callbacks.callbacks))
        self._uncalled[id(own)] = own, pair
        self._records.append(record)
        try:
            twin, seconds = _timed(lambda: job.compile_for(other, callbacks.callbacks))
        except Exception as error:
            record.note(f"{names[1]} refused it: {_gist(error)}")
            return own
        times = dict(zip(names, (own_seconds, seconds), strict=True))
        record.compile = Seconds(times["XLA"], times["Sprat"])
        unsafe = [
            target
            for target, has_effects in targets.items()
            if target == _IN_PLACE_CALLBACK or (has_effects and target not in _HARMLESS_TARGETS)
        ]
        if unsafe:
            record.note(
                f"its calls were not compared, as that would repeat the call to {unsafe[0]}"
            )
        else:
            pair.executables = dict(zip(names, (own, twin), strict=True))
        return own

    def _connect(self, executable: Any, origin: jax_internals.Origin) -> Callable[..., Any] | None:
        if id(executable) not in self._uncalled:
            return None
        _, pair = self._uncalled.pop(id(executable))
        record = pair.record
        is_users = origin.place and not origin.place.startswith(_LIBRARY_FOLDERS)
        record.place = origin.place if is_users else _callers_place()
        record.signature, record.is_jaxs = origin.signature, origin.is_operation
        return pair.call


def _callers_place() -> str:
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(_LIBRARY_FOLDERS):
            return f"{frame.f_code.co_filename}:{line}"
    return ""


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def _succeeds(results: Any) -> bool:
    """Waits for the call. If it fails, the script meets the error where it would have anyway."""
    try:
        jax.block_until_ready(results)
        jax.effects_barrier()
    except Exception:
        return False
    return True


def _gist(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0] if len(lines) == 1 else f"{lines[0]} ... {lines[-1]}"
