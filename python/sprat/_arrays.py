"""Turns what users pass into the dense NumPy arrays that the library reads."""

import functools
import reprlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sprat._errors import ArgumentError

Array = NDArray[Any]
DType = np.dtype[Any]

# A Python number has no width, so it fits any type of its own kind or of a wider kind.
_WEAK_TYPES = (bool, int, float, complex, list, tuple, range)
_DEFAULT_TYPES = [np.dtype(name) for name in ("bool", "int32", "float32", "complex64")]
_INTEGER = 1
_KINDS = {"bool": 0, "int": 1, "uint": 1, "float": 2, "bfloat": 2, "complex": 3}


def type_text(dtype: DType, shape: tuple[int, ...]) -> str:
    return f"{dtype.name}[{','.join(map(str, shape))}]"


def label(role: str, index: int, name: str = "") -> str:
    return f"{role} {index} ({name})" if name else f"{role} {index}"


def fit(value: Any, dtype: DType | None, shape: tuple[int, ...], what: str) -> Array | None:
    """`value` as a dense array of just this type and shape. A token has no type, and is None."""
    if dtype is None:
        if value is not None:
            raise ArgumentError(f"{what} is a token, so it must be None")
        return None
    array = dense(value, dtype, what)
    if array.dtype != dtype or array.shape != shape:
        given = type_text(array.dtype, array.shape)
        raise ArgumentError(f"{what} must be {type_text(dtype, shape)}, but is {given}")
    return array


def dense(value: Any, weak_type: DType | None, what: str) -> Array:
    """`value` in row-major and this machine's byte order. It is copied only if need be.

    Python's numbers take `weak_type` if they fit, or JAX's default type if that is None.
    """
    array = value if type(value) is np.ndarray else _convert(value, weak_type, what)
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def stand_in(example: Any, weak_type: DType | None, what: str) -> Array | None:
    """An array that takes no memory, with the shape and type of an array or of its description."""
    if example is None:
        return None
    if not isinstance(getattr(example, "dtype", None), np.dtype):
        example = _key_data(example) if _is_key(example) else dense(example, weak_type, what)
    if not all(hasattr(size, "__index__") for size in example.shape):
        raise ArgumentError(f"{what} needs sizes that are numbers, not {example.shape}")
    return np.broadcast_to(np.zeros((), example.dtype.newbyteorder("=")), example.shape)


def _is_key(value: Any) -> bool:
    jax = sys.modules.get("jax")
    if jax is None or not hasattr(value, "dtype") or isinstance(value.dtype, np.dtype):
        return False
    return isinstance(value, jax.Array | jax.ShapeDtypeStruct)


def _key_data(key: Any) -> Any:
    import jax

    if isinstance(key, jax.Array):
        return jax.random.key_data(key)
    return jax.eval_shape(jax.random.key_data, key)


def _convert(value: Any, weak_type: DType | None, what: str) -> Array:
    try:
        array = np.asarray(_key_data(value) if _is_key(value) else value)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{what} is not an array: {error}") from None
    kind = _kind(array.dtype)
    if kind is None:
        raise ArgumentError(f"{what} must be an array of numbers, but is {reprlib.repr(value)}")
    if isinstance(value, np.generic) or not isinstance(value, _WEAK_TYPES):
        return array
    dtype = _DEFAULT_TYPES[kind] if weak_type is None else weak_type
    if array.size and (_kind(dtype) or 0) < kind:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    if _kind(dtype) == _INTEGER:
        fits = converted.tolist() == array.tolist()
    else:
        fits = np.array_equal(np.isfinite(converted), np.isfinite(array))
    if not fits:
        raise ArgumentError(f"{what} is {reprlib.repr(value)}, which does not fit in {dtype.name}")
    return converted


@functools.cache
def _kind(dtype: DType) -> int | None:
    """NumPy's `kind` says nothing of the types of ml_dtypes, but their names do."""
    return next((kind for start, kind in _KINDS.items() if dtype.name.startswith(start)), None)
