"""Records a call's callbacks and replays them, so that the script's own run only once."""

import collections
import functools
import itertools
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sprat._compare.differences import difference
from sprat._compare.report import Difference

_MOST_BYTES = 256 << 20
_BYTES_OF_AN_ENTRY = 500
# Backends may order independent calls differently, so a replay looks this far for its operands.
_LOOKAHEAD = 16

_thread = threading.local()


class ReplayError(Exception):
    pass


class _Entry(NamedTuple):
    operands: tuple[Any, ...]
    results: tuple[Any, ...]


def is_in_callback() -> bool:
    return getattr(_thread, "depth", 0) > 0


class Tape:
    """Both executables get `callbacks`, which call the real ones unless a replay is on."""

    def __init__(self, callbacks: list[Callable[..., Any]], is_sharded: bool) -> None:
        self.callbacks = [functools.partial(self._call, *pair) for pair in enumerate(callbacks)]
        self._is_sharded = is_sharded
        self._entries: list[list[_Entry]] | None = None
        self._queues: list[collections.deque[_Entry]] | None = None
        self._bytes = 0
        self.seconds = 0.0  # That the latest replay spent in Python.
        self.difference = Difference()  # Of its operands from the recorded ones.

    def record(self) -> None:
        self._entries, self._bytes = [[] for _ in self.callbacks], 0

    def replay(self) -> None:
        entries = self._entries or []
        if self._bytes > _MOST_BYTES:
            raise ReplayError("its callbacks pass too much data to record")
        results = (x for each in entries for entry in each for x in entry.results)
        if self._is_sharded and any(x is not None for x in results):
            raise ReplayError("its callbacks return arrays on several devices")
        self._queues = [collections.deque(each) for each in entries]
        self.seconds, self.difference = 0.0, Difference()

    def check_finished(self) -> None:
        if not self._is_sharded and any(self._queues or []):
            raise ReplayError("a callback was called less often than in the script's own call")

    def clear(self) -> None:
        self._entries = self._queues = None

    def _call(self, index: int, callback: Callable[..., Any], *operands: Any) -> Any:
        if self._queues is not None:
            return self._answer(self._queues[index], operands)
        _thread.depth = getattr(_thread, "depth", 0) + 1
        try:
            results = callback(*operands)
        finally:
            _thread.depth -= 1
        if self._entries is not None and self._bytes <= _MOST_BYTES:
            entry = _Entry(_copies(operands), _copies(results))
            self._entries[index].append(entry)
            self._bytes += _BYTES_OF_AN_ENTRY
            self._bytes += sum(x.nbytes for x in entry.operands + entry.results if x is not None)
        return results

    def _answer(self, queue: collections.deque[_Entry], operands: tuple[Any, ...]) -> Any:
        if not queue:
            raise ReplayError("a callback was called more often than in the script's own call")
        if self._is_sharded:  # Calls come in any order, and have nothing to return.
            return queue[0].results
        start = time.perf_counter()
        nearest, place = difference(queue[0].operands, operands), 0
        for i, entry in enumerate(itertools.islice(queue, 1, _LOOKAHEAD if any(nearest) else 1), 1):
            nearest, place = min((nearest, place), (difference(entry.operands, operands), i))
        results = queue[place].results
        del queue[place]
        self.difference |= nearest
        self.seconds += time.perf_counter() - start
        return results


def _copies(arrays: Any) -> tuple[Any, ...]:
    return tuple(None if x is None else np.array(x) for x in arrays)
