"""Runs a script as Python would, with JAX under watch from the moment that the script imports it.

This file imports neither JAX nor NumPy: a script may set their variables before it does.
"""

import atexit
import importlib.abc
import importlib.machinery
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from types import ModuleType

from sprat._compare import report


def compare(path: str, arguments: list[str], *, every_call: bool, list_eager: bool) -> int:
    """Returns the script's exit status."""
    records: list[report.Record] = []

    def watch() -> None:
        from sprat._compare import twins

        twins.Watcher(records, every_call).start()

    # On XLA, the script goes on past a function that Sprat refuses.
    platforms = os.environ.get("JAX_PLATFORMS", "").split(",")
    if "sprat" in platforms and "xla_cpu" not in platforms:
        os.environ["JAX_PLATFORMS"] = "xla_cpu"
    if "jax" in sys.modules:
        watch()
    else:
        sys.meta_path.insert(0, _AfterImport("jax", watch))
    process, status = os.getpid(), 0

    @atexit.register  # That is after the script's threads, and its own functions for the exit.
    def show() -> None:
        if os.getpid() == process:  # The script may have forked.
            print(f"\n{report.render(records, status, list_eager)}", file=sys.__stdout__)

    status = _run(os.path.abspath(path), arguments)
    return status


def _run(path: str, arguments: list[str]) -> int:
    sys.argv = [path, *arguments]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


class _AfterImport(importlib.abc.MetaPathFinder):
    """Calls a function as soon as a package has been imported."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self._name, self._then = name, then

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self._name:
            return None
        others = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec = next(filter(None, others), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then(module: ModuleType) -> None:
                execute(module)
                sys.meta_path.remove(self)
                self._then()

            spec.loader.exec_module = execute_then  # type: ignore[method-assign]
        return spec
