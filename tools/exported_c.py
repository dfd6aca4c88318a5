"""Exports a program as C, builds it with every warning an error, and calls it from Python."""

import ctypes
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import sprat

Array = np.ndarray[Any, Any]
STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
JUNK = 0xA5
MARGIN = 64


def build(program: Any, folder: Path, flags: Sequence[str], compiler: str = "") -> "Model":
    """`compiler` is by default $CC, or else gcc. The flags may name more source files."""
    source, library = folder / "model.c", folder / "model.so"
    sprat.export_c(program, source)
    command = [compiler or os.environ.get("CC", "gcc"), *STRICT, *flags, "-pipe", "-fPIC"]
    done = subprocess.run(
        [*command, "-shared", source, "-o", library, "-lm"], capture_output=True, text=True
    )
    if done.returncode or done.stderr:
        raise RuntimeError(done.stderr)
    header = source.with_suffix(".h").read_text()
    (scratch_bytes,) = re.findall(r"#define MODEL_SCRATCH_BYTES (\d+)", header)
    return Model(ctypes.CDLL(str(library)), int(scratch_bytes))


class Model:
    def __init__(self, library: ctypes.CDLL, scratch_bytes: int) -> None:
        self.library = library
        self.scratch_bytes = scratch_bytes

    def bind(self, arguments: Sequence[Any], result_sizes: Sequence[int]) -> "Call":
        return Call(self, arguments, result_sizes)


class Call:
    """Memory for a run. It starts as junk, and the scratch at an odd address."""

    def __init__(self, model: Model, arguments: Sequence[Any], result_sizes: Sequence[int]) -> None:
        self.function = model.library.model_run
        self.arguments = [np.ascontiguousarray(argument) for argument in arguments]
        self.blocks = [np.full(size + MARGIN, JUNK, np.uint8) for size in result_sizes]
        self.blocks.append(np.full(1 + model.scratch_bytes + MARGIN, JUNK, np.uint8)[1:])
        self.pointers = [ctypes.c_void_p(each.ctypes.data) for each in self.arguments + self.blocks]

    def run(self) -> None:
        if status := self.function(*self.pointers):
            raise RuntimeError(f"the run ended with status {status}")

    def results(self) -> list[bytes]:
        if any((block[-MARGIN:] != JUNK).any() for block in self.blocks):
            raise RuntimeError("the run wrote past the end of an array")
        return [block[:-MARGIN].tobytes() for block in self.blocks[:-1]]
