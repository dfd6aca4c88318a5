"""Where this package keeps the C interface, for building programs against it."""

from pathlib import Path

__all__ = ["get_include", "get_lib"]


def get_lib() -> str:
    """The folder of the libraries. In a wheel it also holds `pkgconfig/` and `cmake/`."""
    return str(Path(__file__).with_name("libsprat.so").resolve().parent)


def get_include() -> str:
    """The folder of `sprat.h`."""
    return str(Path(get_lib(), "include"))
