"""Sprat's own jit, which compiles a program once for each signature and each set of settings."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from sprat import _arrays, _handlers, _native
from sprat._callbacks import Callback, Callbacks
from sprat._errors import Error
from sprat._programs import as_program
from sprat._settings import catch_up, get_setting, settings

_this_thread = threading.local()


class Counters(NamedTuple):
    hits: int
    misses: int  # The calls that compiled.
    size: int  # The executables in the cache.


class Jit:
    """What `sprat.jit` returns. It is called as a `LoadedExecutable` is."""

    def __init__(self, program: Any, callbacks: Iterable[Callback] | None) -> None:
        self._program = program = as_program(program)
        self._callbacks = Callbacks(callbacks, program.callbacks)
        artifact = program.located() if program.located else program.artifact
        # Which handlers it needs is known only once it is compiled, but their names are in it.
        _handlers.adopt_from_jax(lambda name: name.encode() in artifact)
        self._handle = _native.create_jit(artifact, self._callbacks.entries)

    def __call__(self, *arguments: Any) -> list[Any]:
        catch_up()
        dtype_of = self._program.dtype_of
        arrays = [
            None if value is None else _arrays.dense(value, dtype_of(index), f"argument {index}")
            for index, value in enumerate(arguments)
        ]
        if self._program.settings:
            with settings(**self._program.settings):
                results = self._run(arrays)
        else:
            results = self._run(arrays)
        hook = get_setting("post_hook")
        if hook is not None and not getattr(_this_thread, "is_in_hook", False):
            _this_thread.is_in_hook = True
            try:
                hook(self, arguments, results)
            finally:
                _this_thread.is_in_hook = False
        return results

    def _run(self, arrays: list[Any]) -> list[Any]:
        try:
            return _native.call_jit(self._handle, arrays)
        except Error as error:
            failure = self._callbacks.cause_of(error)
        raise failure

    @property
    def counters(self) -> Counters:
        return Counters(*_native.jit_counters(self._handle))

    def clear(self) -> None:
        """Drop the executables and zero the counters."""
        _native.clear_jit(self._handle)


def jit(program: Any, callbacks: Iterable[Callback] | None = None) -> Jit:
    """A function that compiles `program` for the arguments it is called with, and caches that.

    The arguments are those of `Client.compile_and_load`. Symbolic shapes take each call's sizes.
    """
    return Jit(program, callbacks)
