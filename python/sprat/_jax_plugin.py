"""Registers Sprat with JAX. Every use of JAX's private modules is in this file.

JAX finds lowering rules and callbacks by the name "cpu", so Sprat takes that name over, and stock
XLA:CPU moves to "xla_cpu".
"""

import atexit
import ctypes
import functools
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from jax._src import compiler, config, distributed, xla_bridge
from jax._src.interpreters import pxla
from jax._src.lib import _jax, _profiler, lapack, xla_client

_NAME = "sprat"
_STOCK = "xla_cpu"
_LIBRARY = str(Path(__file__).with_name("libsprat.so"))
_STAGES = ("instantiate", "prepare", "initialize", "execute")


def initialize() -> None:
    """The `jax_plugins` entry point. It runs in every JAX process, asked for or not."""
    xla_bridge._topology_factories[_NAME] = _make_topology
    platforms = _requested_platforms()
    if _NAME in platforms:
        _take_over(platforms)


def enable() -> None:
    if not xla_bridge.backends_are_initialized() and not _stock_took_the_handlers():
        platforms = _requested_platforms()
        if _is_registered():  # Then "cpu" already stands for Sprat.
            platforms = [name for name in platforms if name != "cpu"]
        _take_over([_NAME, *platforms, _STOCK])
    elif not _is_sprat(jax.devices()[0]):
        raise RuntimeError(
            "JAX has already started without Sprat: call sprat.enable() before the first use of "
            "JAX, or set JAX_PLATFORMS=sprat"
        )


def _stock_took_the_handlers() -> bool:
    """JAX hands them out once, to the first CPU client. Clearing the backends does not undo it."""
    return xla_client._custom_callback_handler.get("Host") is _jax.register_custom_call_target


def _is_sprat(device: Any) -> bool:
    return _is_sprat_client(device.client)


def _is_sprat_client(client: Any) -> bool:
    return _NAME in client.platform_version


def _requested_platforms() -> list[str]:
    return [name for name in (config.jax_platforms.value or "").split(",") if name]


def _take_over(platforms: list[str]) -> None:
    if not _is_registered():
        _register()
    if platforms == _requested_platforms() and "cpu" not in platforms:
        return  # The alias is enough, and JAX's configuration stays as the user set it.
    renamed = {_NAME: "cpu", "cpu": _STOCK}
    unique = dict.fromkeys(renamed.get(name, name) for name in platforms)
    jax.config.update("jax_platforms", ",".join(unique))


def _is_registered() -> bool:
    return _NAME in xla_bridge._alias_to_platforms


@functools.cache
def _load_plugin() -> Any:
    """All that compiling needs. Stock XLA may still be the backend."""
    api = xla_client.load_pjrt_plugin_dynamically(_NAME, _LIBRARY)
    _send_settings_with_compiles(_SettingsInKeys())
    _mend_compile_only_clients()
    return api


def _make_topology(name: str = "", **options: Any) -> Any:
    return xla_client.make_c_api_device_topology(_load_plugin(), name, **options)


def _register() -> None:
    api = _load_plugin()
    _profiler.register_plugin_profiler(api)
    xla_bridge.register_backend_factory(_STOCK, xla_bridge.make_cpu_client, priority=-1)
    xla_bridge.register_backend_factory(
        "cpu",
        functools.partial(xla_bridge.make_pjrt_c_api_client, _NAME, _client_options),
        fail_quietly=False,
        make_topology=_make_topology,
        c_api=api,
    )
    xla_bridge._alias_to_platforms[_NAME] = ["cpu"]
    _leave_before_shutdown()
    _mend_dlpack_copies()
    _refuse_packed_exports()
    _connect_native_module()


def _connect_native_module() -> None:
    from sprat import _buffer_callback, _native  # These load the library.

    _native.register_callbacks(_buffer_callback.call_in_place)
    _native.accept_interrupts()
    os.register_at_fork(after_in_child=_native.accept_interrupts)
    atexit.register(_native.hold_back_threads)
    # Each hook gets what was registered before, and everything later. Types come first, because a
    # handler names the type of its state when it is registered.
    _install_hook(xla_client.register_custom_type_handler, _register_type)
    _install_hook(xla_client.register_custom_call_handler, _register_handler)


def _install_hook(install: Callable[..., None], register: Callable[..., None]) -> None:
    """A refusal among the earlier registrations is only a warning, or the rest would be lost."""
    catching_up = True

    def hook(*arguments: Any) -> None:
        try:
            register(*arguments)
        except (RuntimeError, TypeError) as error:
            if not catching_up:
                raise
            warnings.warn(f"Sprat cannot use {arguments[0]!r}: {error}", stacklevel=1)

    install("cpu", hook)
    catching_up = False


def _register_type(name: str, capsules: dict[str, object]) -> None:
    from sprat import _native

    _jax.register_custom_type(name, capsules)  # This chooses the id, which Sprat then shares.
    _native.register_type(name, capsules["type_id"], capsules.get("type_info"))


def _register_handler(
    name: str | bytes, handler: Any, platform: str, api_version: int = 0, traits: int = 0
) -> None:
    from sprat import _native

    name = name.decode() if isinstance(name, bytes) else name
    _jax.register_custom_call_target(name, handler, platform, api_version, traits)
    stages = dict(handler) if isinstance(handler, dict) else {"execute": handler}
    if name.startswith("lapack_") and api_version == 1:
        # These need SciPy's routines, which JAX looks up only if it lowers the program itself.
        stages.setdefault("instantiate", _native.set_up_stage(lapack._lapack.initialize))
    _native.register_handler(name, platform, api_version, traits, *map(stages.get, _STAGES))


def _client_options() -> dict[str, Any]:
    """The number of devices, from where XLA:CPU takes it."""
    count = xla_bridge.num_cpu_devices.value
    if count < 0:
        flags = os.environ.get("XLA_FLAGS", "")
        counts = re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)
        count = int(counts[-1]) if counts else 1
    return {"device_count": count}


class _SettingsInKeys:
    """Copies of the compile settings, in the keys of JAX's tracing, compile and dispatch caches."""

    def __init__(self) -> None:
        from sprat import _settings

        self._defaults = {
            name: _settings._as_text(_settings._FIELDS[name].default)
            for name in _settings.compile_snapshot()
        }
        self._copies = {name: self._new_key(name, text) for name, text in self._defaults.items()}
        self._epoch = self._new_key("epoch", 0)
        _settings.watch(self._copy)

    @staticmethod
    def _new_key(name: str, value: object) -> Any:
        return config.config_ext.Config(
            f"{_NAME}_{name}", value, include_in_jit_key=True, include_in_trace_context=True
        )

    def _copy(self, name: str, for_thread: bool, text: str | None) -> None:
        if for_thread:
            self._copies[name].set_local(config.config_ext.unset if text is None else text)
        else:
            self._copies[name].set_global(self._defaults[name] if text is None else text)

    def snapshot(self) -> dict[str, str]:
        """This thread's compile settings, for a compile that is about to enter JAX's caches."""
        from sprat import _settings

        snapshot = _settings.compile_snapshot()
        for name, text in snapshot.items():
            if text != self._copies[name].value and (
                _settings.describe_settings()[name].origin == "thread"
            ):
                # This thread entered `sprat.settings` before another started JAX, so the entry's
                # key lacks the override. A new epoch keeps everyone from finding that entry.
                self._epoch.set_global(self._epoch.get_global() + 1)
                self._copy(name, True, text)
        return snapshot


def _send_settings_with_compiles(settings: _SettingsInKeys) -> None:
    """JAX compiles on a worker thread. The options reach it, and the persistent cache's key."""
    original = compiler.get_compile_options

    @functools.wraps(original)
    def get_compile_options(*arguments: Any, **keywords: Any) -> Any:
        options = original(*arguments, **keywords)
        backend = keywords.get("backend")
        if backend is not None and _is_sprat_client(backend):
            ambient = {f"{_NAME}_{name}": text for name, text in settings.snapshot().items()}
            options.env_option_overrides = [*(ambient | dict(options.env_option_overrides)).items()]
        return options

    compiler.get_compile_options = get_compile_options


def _mend_compile_only_clients() -> None:
    """They can fill the persistent cache but load nothing from it, and their code cannot run."""
    read_cache = compiler._cache_read
    build_call = pxla.UnloadedMeshExecutable.build_unsafe_call

    def compiles_only(client: Any) -> bool:
        return isinstance(client, _jax.CompileOnlyPyClient) and _is_sprat_client(client)

    def read(name: str, key: str, options: Any, client: Any, devices: Any) -> Any:
        if compiles_only(client):
            return None, None
        return read_cache(name, key, options, client, devices)

    def build(executable: Any) -> Any:
        if compiles_only(executable.backend):
            raise RuntimeError(
                f"{executable.name} was compiled for a topology, so it cannot run: serialize it, "
                "and load it where the devices are"
            )
        return build_call(executable)

    compiler._cache_read = read  # type: ignore[assignment]
    pxla.UnloadedMeshExecutable.build_unsafe_call = build  # type: ignore[method-assign]


def _leave_before_shutdown() -> None:
    """JAX's shutdown, at exit too, waits for the other processes, which may wait for this one."""
    state = distributed.global_state
    original = state.shutdown

    def shutdown() -> None:
        ctypes.CDLL(_LIBRARY).sprat_pjrt_leave()
        original()

    state.shutdown = shutdown  # type: ignore[method-assign]


def _mend_dlpack_copies() -> None:
    """jaxlib cannot pass `from_dlpack(x, copy=True)` to a plugin, so import a view and copy it."""
    original = _jax.dlpack_managed_tensor_to_buffer

    def to_buffer(tensor: Any, device: Any, stream: Any, copy: Any = None, *rest: Any) -> Any:
        if copy and _is_sprat(device):
            return jax.numpy.copy(original(tensor, device, stream, None, *rest))
        return original(tensor, device, stream, copy, *rest)

    _jax.dlpack_managed_tensor_to_buffer = to_buffer


def _refuse_packed_exports() -> None:
    """DLPack packs 4-bit floats, but Sprat gives each a byte."""
    original = _jax.buffer_to_dlpack_managed_tensor

    def to_tensor(buffer: Any, *rest: Any, **keywords: Any) -> Any:
        if buffer.dtype == jax.numpy.float4_e2m1fn and any(map(_is_sprat, buffer.devices())):
            raise BufferError("Sprat cannot export float4_e2m1fn through DLPack")
        return original(buffer, *rest, **keywords)

    _jax.buffer_to_dlpack_managed_tensor = to_tensor
