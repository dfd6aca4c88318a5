"""Registers FFI handlers and their types, without JAX or from it."""

import ctypes
import sys
from collections.abc import Callable, Mapping
from typing import Any

from sprat import _native
from sprat._errors import ArgumentError

_STAGES = ("instantiate", "prepare", "initialize", "execute")
_registered: list[object] = []  # A ctypes object owns what it points at, and may be called forever.


def register_handler(
    name: str, handler: Any, *, platform: str = "cpu", api_version: int = 1, traits: int = 0
) -> None:
    """Make `handler` what programs loaded from now on call for the custom call `name`.

    It is a capsule or a ctypes function, or a dict of them with the keys "instantiate", "prepare",
    "initialize" and "execute". The other arguments are as for `jax.ffi.register_ffi_target`.
    """
    stages = dict(handler) if isinstance(handler, Mapping) else {"execute": handler}
    for stage in stages.keys() - {*_STAGES, "record"}:  # That one is for command buffers.
        raise ArgumentError(f"there is no stage {stage!r}; the stages are {', '.join(_STAGES)}")
    pointers = [_pointer(stages.get(stage)) for stage in _STAGES]
    _native.register_handler(name, platform, api_version, traits, *pointers)


def register_type(name: str, type_id: Any, type_info: Any = None) -> None:
    """Register the type of a handler's state, before that handler.

    The arguments point to an `XLA_FFI_TypeId` and an `XLA_FFI_TypeInfo`, as capsules or by ctypes.
    """
    _native.register_type(name, _pointer(type_id), _pointer(type_info))


def adopt_from_jax(is_needed: Callable[[str], bool]) -> None:
    """If JAX is in use, take over those of its handlers whose names are needed."""
    if sys.modules.get("jax") is not None:
        from sprat import _jax_internals

        _jax_internals.share_handlers(is_needed)


def _pointer(value: Any) -> object:
    if value is None or type(value).__name__ == "PyCapsule":
        return value
    if isinstance(value, ctypes._CFuncPtr | ctypes._Pointer | ctypes.c_void_p):  # type: ignore[attr-defined]
        _registered.append(value)
        return ctypes.cast(value, ctypes.c_void_p).value
    raise ArgumentError(f"expected a capsule, or a function or pointer of ctypes, not {value!r}")
