"""The Python functions that a loaded program calls, and the way back for their exceptions."""

import atexit
import collections
import functools
import importlib
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sprat import _arrays, _buffer_callback, _native
from sprat._errors import ArgumentError, Error

Callback = Callable[..., Any]

# As python/native/callbacks.c words it, with the address of the exception.
_FAILURE = re.compile(r"(.*?)(?:: )?a Python callback raised (0x[0-9a-f]+)\.", re.DOTALL)
# Several devices may fail at once. One exception is raised, and the others are dropped in time.
_FAILURES_KEPT = 256


class Entry(NamedTuple):
    """What the extension module knows of a callback."""

    function: Callback
    is_jaxs: bool  # It takes tokens, and lent buffers, as JAX's lowering wrapped it to.
    failures: collections.deque[BaseException]


class Callbacks:
    """Keeps alive what the library borrows: the `given` functions, or else the program's `own`."""

    def __init__(self, given: Iterable[Callback] | None, own: Iterable[Callback] = ()) -> None:
        connect_process()
        self._failures: collections.deque[BaseException] = collections.deque(maxlen=_FAILURES_KEPT)
        if callable(given):
            raise ArgumentError("callbacks must be a list of functions, even if there is only one")
        functions = own if given is None else [_adapt(*pair) for pair in enumerate(given)]
        self.entries = tuple(Entry(each, given is None, self._failures) for each in functions)

    def cause_of(self, error: Error) -> BaseException:
        """The exception of the callback that ended a run with `error`, or else `error`."""
        match = _FAILURE.match(str(error))
        for exception in tuple(self._failures):
            if match and id(exception) == int(match[2], 16):
                self._failures.remove(exception)
                exception.add_note(f"In a callback: {match[1]}")
                return exception
        return error


@functools.cache
def connect_process() -> None:
    """Prepare for runs: callbacks, Ctrl-C, fork and exit."""
    _native.register_callbacks(_buffer_callback.call_in_place, _buffer_callback.gives_back)
    _watch_signal_handlers()
    _native.accept_interrupts()
    os.register_at_fork(after_in_child=_native.accept_interrupts)
    atexit.register(_native.hold_back_threads)


def _watch_signal_handlers() -> None:
    """Put Sprat's C handler back after each `signal.signal`, however that was imported."""
    module: Any = importlib.import_module("_signal")
    install = module.signal

    @functools.wraps(install)
    def install_and_wrap(number: int, handler: object, /) -> object:
        previous = install(number, handler)
        _native.wrap_handler(number)
        return previous

    module.signal = install_and_wrap


def raise_instead(exception: BaseException) -> None:
    """Make the call of jaxlib that is in progress, and about to fail, raise this exception.

    jaxlib can raise only its own errors, but what a trace function raises takes their place. Python
    then drops that function and stops tracing, so a debugger's is put back at that moment.
    """
    tracer = functools.partial(_raise_on_error, exception)
    weakref.finalize(tracer, sys.settrace, sys.gettrace())
    sys._getframe(1).f_trace = tracer
    sys.settrace(lambda *_: None)


def _raise_on_error(exception: BaseException, _frame: object, event: str, _value: object) -> None:
    try:
        if event == "exception":
            raise exception
    finally:
        del exception  # Or a cycle through its traceback would keep the caller's arrays.


def _adapt(index: int, function: Callback) -> Callback:
    if not callable(function):
        raise ArgumentError(f"callback {index} must be a function, not {function!r}")
    return functools.partial(_call_plain, f"callback {index}", function)


def _call_plain(
    name: str, function: Callback, types: tuple[Any, ...], operands: tuple[Any, ...]
) -> tuple[Any, ...]:
    """A plain function sees no tokens, and need not put a single result in a tuple."""
    count = sum(dtype is not None for _, dtype in types)
    returned = function(*(operand for operand in operands if operand is not None))
    if returned is None:
        returned = ()
    elif not isinstance(returned, tuple | list) or (count == 1 and _is_nested_list(returned)):
        returned = (returned,)
    if len(returned) != count:
        raise ArgumentError(f"{name} must return {count} arrays, but returned {len(returned)}")
    values = enumerate(returned)
    results: list[Any] = []
    for shape, dtype in types:
        index, value = (0, None) if dtype is None else next(values)
        results.append(_arrays.fit(value, dtype, shape, f"result {index} of {name}"))
    return tuple(results)


def _is_nested_list(returned: Any) -> bool:
    """Whether a list is the elements of one array, and not a list with one array in it."""
    return isinstance(returned, list) and not (len(returned) == 1 and hasattr(returned[0], "shape"))
