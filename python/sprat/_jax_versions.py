"""Which versions of JAX Sprat fits, and what it says about the others."""

import contextlib
import re
import warnings
from collections.abc import Iterator

import jax
import jaxlib

OLDEST = "0.10.2"
NEWEST_SERIES = "0.12"
_ADVICE = f"Upgrade Sprat, or use jax {OLDEST} to {NEWEST_SERIES}.x, with which it is tested"


def _numbers(version: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", version)[:3]]


def _is_untried() -> bool:
    return _numbers(jax.__version__)[:2] > _numbers(NEWEST_SERIES)


@contextlib.contextmanager
def explaining_misfits() -> Iterator[None]:
    """Refuse a JAX that is too old, and name one that is too new if its private parts differ."""
    for package in (jax, jaxlib):
        if _numbers(package.__version__) < _numbers(OLDEST):
            raise RuntimeError(
                f"Sprat needs {package.__name__} {OLDEST} or later, but this is "
                f"{package.__version__}: run `pip install --upgrade jax jaxlib`"
            )
    try:
        yield
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        if not _is_untried():
            raise
        raise RuntimeError(
            f"Sprat does not fit jax {jax.__version__} ({error!r}). {_ADVICE}"
        ) from error


def warn_if_untried() -> None:
    if _is_untried():
        warnings.warn(f"Sprat may not fit jax {jax.__version__}. {_ADVICE}", stacklevel=1)
