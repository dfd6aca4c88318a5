"""Builds the mocks of CUDA's driver and of NVRTC. As a script, it builds them in a given folder."""

import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().with_name("gpu")
PRODUCT = SOURCES.parents[3] / "src"
LIBRARIES = {"libcuda.so.1": "mock_cuda.c", "libnvrtc.so.13": "mock_nvrtc.c"}


def build(folder):
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{PRODUCT}", f'-DWORK="{folder}"']
    flags.append(f'-DBUILTINS="{SOURCES / "mock_builtins.h"}"')
    for name, source in LIBRARIES.items():
        output = [f"-Wl,-soname,{name}", "-o", folder / name]
        subprocess.run(["cc", *flags, SOURCES / source, *output], check=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    build(folder)
