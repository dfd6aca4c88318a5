"""JAX's entry point into Sprat. It uses only public interfaces, so it loads under any version."""

import functools
from typing import NoReturn

from sprat import _jax_versions, _platforms


def initialize() -> None:
    """Runs in every JAX process, asked for or not."""
    try:
        with _jax_versions.explaining_misfits():
            from sprat import _jax_backend

            _jax_backend.initialize()
    except Exception as error:  # JAX would log it, and then call the backend unknown.
        if _platforms.asks_for_sprat(_platforms.requested()):
            _refuse_to_start(error)


def _refuse_to_start(error: Exception) -> None:
    from jax.extend.backend import register_backend_factory

    for name in ("sprat", "cpu"):  # Sprat may have got as far as taking the second name.
        register_backend_factory(name, functools.partial(_raise, error), fail_quietly=False)


def _raise(error: Exception) -> NoReturn:
    raise error
