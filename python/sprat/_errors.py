"""The exceptions. Each is an `Error`, and also the built-in exception that fits its cause."""


class Error(RuntimeError):
    """A failure that Sprat reports."""

    __module__ = "sprat"


class ArgumentError(Error, ValueError, TypeError):
    """A wrong name, value, type or shape. Python itself uses either base for these."""


class DamagedError(Error, ValueError):
    """Bytes that are not what was written."""


class NotFoundError(Error, LookupError):
    """A handler, a file or a measurement that is not there."""


class UnsupportedError(Error, NotImplementedError):
    """Valid input that Sprat cannot handle."""


class OutOfMemoryError(Error, MemoryError):
    """Memory, or another resource, ran out."""


_BY_STATUS_CODE: dict[int, type[Error]] = {
    3: ArgumentError,
    5: NotFoundError,
    8: OutOfMemoryError,
    11: ArgumentError,
    12: UnsupportedError,
    15: DamagedError,
}


def from_status(code: int, message: bytes) -> Error:
    """The extension module calls this for each error of the library."""
    return _BY_STATUS_CODE.get(code, Error)(message.decode(errors="backslashreplace"))
