"""The uses of JAX's private modules that only `compare` has. The others are in `_jax_internals`."""

import contextlib
import copy
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import numpy as np

from sprat import _jax_versions
from sprat._jax_internals import OpaqueCall, copy_to_host, devices_on, is_sprat
from sprat._platforms import NAME

with _jax_versions.explaining_misfits():
    from jax._src import compiler, sharding_impls, xla_bridge
    from jax._src.interpreters import mlir, pxla
    from jax._src.lib import _jax, xla_client
    from jax._src.lib.mlir import ir


def stock_client() -> Any:
    return xla_bridge.make_cpu_client()


class Compilation(NamedTuple):
    client: Any
    module: Any
    devices: Any
    options: Any
    callbacks: list[Callable[..., Any]]

    @property
    def name(self) -> str:
        return str(self.module.operation.attributes["sym_name"].value).removeprefix("jit_")

    def custom_calls(self) -> dict[str, bool]:
        """Each target, and whether a call to it has side effects."""
        targets: dict[str, bool] = {}

        def visit(op: Any) -> Any:
            if op.name == "stablehlo.custom_call":
                found = op.attributes
                has_effects = "has_side_effect" in found and found["has_side_effect"].value
                target = found["call_target_name"].value
                targets[target] = targets.get(target, False) or has_effects
            return ir.WalkResult.ADVANCE

        self.module.operation.walk(visit)
        return targets

    def compile_for(self, client: Any, callbacks: Sequence[Callable[..., Any]]) -> Any:
        """On the devices of `client` that have the same numbers, and with no cache."""
        devices = xla_client.DeviceList(tuple(devices_on(client, self.devices)))
        overrides = self.options.env_option_overrides
        if not is_sprat(client):  # XLA refuses options that it does not know.
            self.options.env_option_overrides = [o for o in overrides if not o[0].startswith(NAME)]
        try:
            return compiler.backend_compile_and_load(
                client, self.module, devices, self.options, callbacks
            )
        finally:
            self.options.env_option_overrides = overrides


def warm_up_compiler(client: Any) -> None:
    """A process's first compile also pays for setting up the compiler."""
    text = """module @warm_up { func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
        %y = stablehlo.tanh %x : tensor<8xf32>
        return %y : tensor<8xf32> } }"""
    module = ir.Module.parse(text, context=mlir.make_ir_context())
    options = compiler.get_compile_options(num_replicas=1, num_partitions=1)
    Compilation(client, module, client.devices()[:1], options, []).compile_for(client, [])


class Origin(NamedTuple):
    place: str  # Of the function, as "file:line"; it may be empty.
    signature: tuple[str, ...]
    is_operation: bool  # It is of JAX's library, and no wrapper of a function of the user's.


_OPERATIONS = re.compile(r"/jax/_src/(array|dispatch|image|lax|nn|numpy|ops|prng|random|scipy)\b")


# It gets a function that makes the call, and that puts copies of the inputs in a list if given one.
CallHook = Callable[[Callable[[list[Any] | None], Any]], Any]


def watch_executables(
    compile_hook: Callable[[Compilation], Any], connect: Callable[[Any, Origin], CallHook | None]
) -> None:
    """Hands over this process's compiles for the CPU, and then each call of their executables."""
    compile_plainly = compiler.compile_or_get_cached
    build_call = pxla.UnloadedMeshExecutable.build_unsafe_call

    def compile_watched(*arguments: Any, **keywords: Any) -> Any:
        given = inspect.signature(compile_plainly).bind(*arguments, **keywords).arguments
        names = "backend", "computation", "executable_devices", "compile_options", "host_callbacks"
        job = Compilation(*(given[name] for name in names))
        is_local = job.client.platform == "cpu" and job.devices.is_fully_addressable
        if is_local and not isinstance(job.client, _jax.CompileOnlyPyClient):
            return compile_hook(job)
        return compile_plainly(*arguments, **keywords)

    def build(unloaded: Any) -> Any:
        call = build_call(unloaded)
        info = unloaded.all_args_info and unloaded.all_args_info.debug_info
        place = f"{info.func_filename}:{info.func_lineno}" if info and info.func_filename else ""
        types = tuple(each.str_short(short_dtypes=True) for each in unloaded.input_avals)
        hook = connect(
            unloaded.xla_executable, Origin(place, types, bool(_OPERATIONS.search(place)))
        )
        return _WatchedCall(call, hook) if hook else call

    compiler.compile_or_get_cached = compile_watched
    pxla.UnloadedMeshExecutable.build_unsafe_call = build  # type: ignore[method-assign]


class _WatchedCall(OpaqueCall):
    """Gives each call of an executable to a hook."""

    def __init__(self, call: Any, hook: CallHook) -> None:
        super().__init__(call)
        self._hook = hook

    def __call__(self, *arguments: Any) -> Any:
        return self._hook(functools.partial(self._run, arguments))

    def _run(self, arguments: tuple[Any, ...], copies: list[Any] | None) -> Any:
        if copies is None:
            return self._call(*arguments)

        def execute(inputs: list[Any], **keywords: Any) -> Any:
            # Before donation can take them. An input that holds an error is the script's to meet.
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                copies.extend(map(copy_to_host, inputs))
            return self._call.xla_executable.execute_sharded(inputs, **keywords)

        call = copy.copy(self._call)
        call.xla_executable = SimpleNamespace(
            execute_sharded=execute, local_devices=self._call.xla_executable.local_devices
        )
        return call(*arguments)


def _shardings(executable: Any, chosen: list[Any] | None, count: int) -> list[Any]:
    devices = executable.local_devices()
    if chosen and len(devices) > 1:
        return [sharding_impls.GSPMDSharding(devices, each) for each in chosen]
    return [sharding_impls.GSPMDSharding.get_replicated(devices)] * count


def place_arguments(executable: Any, inputs: list[Any]) -> list[Any]:
    """Whole NumPy arrays as new device arrays, sharded as the executable expects."""
    devices, arguments = executable.local_devices(), []
    shardings = _shardings(executable, executable.get_parameter_shardings(), len(inputs))
    for x, sharding in zip(inputs, shardings, strict=True):
        sharding = sharding if x.size else sharding.get_replicated(devices)
        shards = [x[(*index, ...)] for index in sharding.devices_indices_map(x.shape).values()]
        aval = jax.core.ShapedArray(x.shape, x.dtype)
        arguments.append(_jax.batched_device_put(aval, sharding, shards, devices, force_copy=True))
    return list(jax.block_until_ready(arguments))


def run_to_end(executable: Any, arguments: list[Any]) -> Any:
    outcome = executable.execute_sharded(arguments, with_tokens=True)
    outcome.consume_token().block_until_ready()
    return outcome


def whole_results(executable: Any, outcome: Any) -> list[Any]:
    """As NumPy arrays: the backends may shard them differently."""
    lists, results = outcome.disassemble_into_single_device_arrays(), []
    shardings = _shardings(executable, executable.get_output_shardings(), len(lists))
    for shards, sharding in zip(lists, shardings, strict=True):
        whole = copy_to_host(shards[0])
        if whole.size and not sharding.is_fully_replicated:
            tiles = sharding._to_xla_hlo_sharding(whole.ndim).tile_assignment_dimensions()
            whole = np.empty(np.multiply(whole.shape, tiles[: whole.ndim]), whole.dtype)
            places = sharding.devices_indices_map(whole.shape).values()
            for shard, index in zip(shards, places, strict=True):
                whole[index] = shard
        results.append(whole)
    return results
