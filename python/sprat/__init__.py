"""Sprat: a small compiler and runtime that JAX can use in place of XLA.

Set `JAX_PLATFORMS=sprat`, or call `sprat.enable()` before JAX's first use.
"""

__all__ = ["enable"]


def enable() -> None:
    """Make Sprat JAX's default backend, with stock XLA:CPU left reachable as "xla_cpu".

    Does nothing if Sprat is already running.

    Raises:
        RuntimeError: JAX has already started without Sprat.
    """
    from sprat import _jax_plugin  # Importing sprat must not import JAX.

    _jax_plugin.enable()
