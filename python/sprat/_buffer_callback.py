"""What the function of a `buffer_callback` receives. jaxlib's own classes cannot be constructed."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sprat import _native

# The types that DLPack has a code for and NumPy cannot export.
_DLPACK_CODES = {
    "bfloat16": 4,
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}

# For each function that has had a large buffer: whether it has never kept a view of one.
gives_back: weakref.WeakKeyDictionary[Callable[..., object], bool] = weakref.WeakKeyDictionary()


class ExecutionContext:
    """Stands in for `jax.experimental.buffer_callback.ExecutionContext`."""

    @property
    def stage(self) -> Any:
        from jax.experimental.buffer_callback import ExecutionStage

        return ExecutionStage.EXECUTE

    @property
    def stream(self) -> int:
        from jax.errors import JaxRuntimeError

        raise JaxRuntimeError("XLA FFI GPU context is not available: the CPU has no stream")


class Buffer:
    """Stands in for `jax.experimental.buffer_callback.Buffer`."""

    def __init__(self, array: NDArray[Any], writeable: bool) -> None:
        self._array = array
        self.writeable = writeable
        self.dtype, self.shape, self.ndim = array.dtype, array.shape, array.ndim

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._view(self.writeable), dtype, copy=copy)

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **options: Any) -> object:
        # Before version 1, DLPack cannot say that memory is read-only.
        view = self._view(self.writeable or max_version is None or max_version[0] < 1)
        code = _DLPACK_CODES.get(self.dtype.name)
        if code is None:
            return view.__dlpack__(max_version=max_version, **options)
        capsule = view.view(f"u{view.itemsize}").__dlpack__(max_version=max_version, **options)
        _native.retype_dlpack(capsule, code)
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def _view(self, writeable: bool) -> NDArray[Any]:
        view = self._array.view()
        view.flags.writeable = writeable
        return view


def call_in_place(
    function: Callable[..., object],
    operands: Sequence[NDArray[Any]],
    results: Sequence[NDArray[Any]],
) -> None:
    """The arrays may be the program's memory, so a `Buffer` that is kept is left with a copy."""
    buffers = [Buffer(array, writeable=False) for array in operands]
    buffers += [Buffer(array, writeable=True) for array in results]
    lent = list(map(weakref.ref, buffers))
    try:
        function(ExecutionContext(), *buffers)
    finally:
        del buffers
        for reference in lent:
            if kept := reference():
                kept._array = kept._array.copy()
