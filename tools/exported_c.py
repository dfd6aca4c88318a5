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

    def __call__(self, arguments: Sequence[Any], like: Sequence[Any]) -> list[Array]:
        """Runs once, with the least alignment that C allows. The results are `like` those given."""
        call = Call(self, arguments, like, is_skewed=True)
        call.run()
        if [each.tobytes() for each in call.arguments] != [
            np.asarray(a).tobytes() for a in arguments
        ]:
            raise RuntimeError("the run changed an argument")
        return call.results()


class Call:
    """Memory for a run. It starts as junk, and the scratch at an odd address."""

    def __init__(
        self, model: Model, arguments: Sequence[Any], like: Sequence[Any], is_skewed: bool = False
    ) -> None:
        self.function = model.library.model_run
        self.is_skewed = is_skewed
        self.margins: list[Array] = []
        self.arguments = [self.room_for(np.asarray(each)) for each in arguments]
        for room, argument in zip(self.arguments, arguments, strict=True):
            room[...] = argument
        self.outputs = [self.room_for(np.asarray(each)) for each in like]
        self.scratch = self.junk(1, model.scratch_bytes)
        arrays = [*self.arguments, *self.outputs, self.scratch]
        self.pointers = [ctypes.c_void_p(each.ctypes.data) for each in arrays]

    def junk(self, skew: int, size: int) -> Array:
        block = np.full(skew + size + MARGIN, JUNK, np.uint8)
        self.margins += [block[:skew], block[skew + size :]]
        return block[skew : skew + size]

    def room_for(self, array: Array) -> Array:
        skew = array.dtype.alignment if self.is_skewed else 0
        return self.junk(skew, array.nbytes).view(array.dtype).reshape(array.shape)

    def run(self) -> None:
        if status := self.function(*self.pointers):
            raise RuntimeError(f"the run ended with status {status}")

    def results(self) -> list[Array]:
        if any((margin != JUNK).any() for margin in self.margins):
            raise RuntimeError("the run wrote outside an array")
        return self.outputs
