"""What compiling and loading need of JAX that it offers through no public interface."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxlib import _jax, lapack, xla_client

from sprat import _handlers, _native
from sprat._errors import Error


class LoweredParts(NamedTuple):
    constants: list[Any]  # The first arguments of the module, if JAX hoists constants.
    names: list[str]  # Of all the function's arguments; it may be empty.
    kept: list[int]  # The function's arguments that the module has.
    callbacks: list[Callable[..., Any]]
    options: dict[str, Any]


def lowered_parts(lowered: Any) -> LoweredParts:
    lowering = lowered._lowering
    hoisted = len(lowering.const_args)
    names = lowering.compile_args["all_args_info"].debug_info.arg_names or ()
    return LoweredParts(
        list(lowering.const_args),
        list(names[hoisted:]),
        sorted(i - hoisted for i in lowering.compile_args["kept_var_idx"] if i >= hoisted),
        list(lowering.compile_args["host_callbacks"]),
        dict(lowering._compiler_options_kvs),
    )


def share_handlers(is_needed: Callable[[str], bool]) -> None:
    """Unless Sprat is JAX's backend, its handlers are with stock XLA or wait for a backend."""
    known: dict[str, tuple[Any, ...]] = {
        name: (handler, int(isinstance(handler, dict)), 0)
        for name, handler in xla_client.custom_call_targets("Host").items()
    }
    with xla_client._custom_callback_lock:
        for name, *registration in xla_client._custom_callback.get("Host", []):
            known[name.decode() if isinstance(name, bytes) else name] = tuple(registration)
    for name in filter(is_needed, known):
        _share_waiting_types()
        handler, api_version, traits = known[name]
        if name.startswith("lapack_") and api_version == 1:
            # These need SciPy's routines, which JAX looks up only if it lowers the program itself.
            handler = dict(handler) if isinstance(handler, dict) else {"execute": handler}
            handler.setdefault("instantiate", _native.set_up_stage(lapack._lapack.initialize))
        # A handler that Sprat has already stays. One that it cannot use is reported by the load.
        with contextlib.suppress(Error):
            _handlers.register_handler(name, handler, api_version=api_version, traits=int(traits))


def _share_waiting_types() -> None:
    with xla_client._custom_type_id_lock:
        waiting = list(xla_client._custom_type_id.get("Host", []))
    for name, capsules in waiting:
        _jax.register_custom_type(name, capsules)  # This chooses the id, which Sprat then shares.
        _handlers.register_type(name, capsules["type_id"], capsules.get("type_info"))
