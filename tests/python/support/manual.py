"""Runs the code blocks of one page of the manual, in order, in the current folder.

usage: python manual.py PAGE

Python blocks share a namespace, and have Sprat as their backend; those with `>>>` are doctests. A C
block is compiled with the folder's headers, and run if it has a `main`. A block that names no
language is output, or a picture.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import sprat.sysconfig

ROOT = Path(__file__).parents[3]
LIBRARIES = sprat.sysconfig.get_lib()

# Each pattern in a shell block, and what runs in its place.
STAND_INS = {
    " && ": "\n",  # Or the shell would overlook a failure on the left.
    # These do less, or stay in the folder.
    r"SPRAT_PROFILE_DIR=/tmp": "SPRAT_PROFILE_DIR=.",
    r"(?<=measure_accuracy\.py)": " --samples 300",
    r"(?<=sprat collectives)(?! --merge)": " --tensor_size_bytes_spec=start=1024,stop=1024",
    r"(?<=measure_mpi\.py)": " 1",
    r"mpirun -n 4": "mpirun -n 2 --allow-run-as-root --oversubscribe --mca btl self,vader",
    r"cmake --install build": f"cmake --install {LIBRARIES}",
    r"/usr/local": '"$PWD/local"',
    # These build Sprat again, take minutes, or need files from outside the project.
    r"(?m)^make ": f"make --dry-run -C {ROOT} >/dev/null ",
    r"(?m)^(?=pip install|cmake -S|cmake --build|qemu-aarch64|.* FOLDER)": "# ",
    r"(?m)^(?=.*derive_coefficients|build/fuzz/|python examples/gpt2)": "# ",
    r"(?m)^(?=.*(bench/|measure_export))": "# ",
    # These need what `make test` does not install.
    r"perf record |perf report": "",
    r"(?m)^(?=.*SPRAT_TARGET=(opencl|sycl))": "# ",
    r"(?m)^(?=arm-none-eabi-gcc)": "! command -v arm-none-eabi-gcc || ",
}
SHELL_VARIABLES = os.environ | {
    "PATH": os.pathsep.join([LIBRARIES, str(Path(sys.executable).parent), os.environ["PATH"]]),
    "PKG_CONFIG_PATH": "local/lib/pkgconfig",
}


class Block(NamedTuple):
    language: str
    text: str
    line: int  # How many come before it.


def read_blocks(page):
    text = page.read_text()
    return [
        Block(found[1], found[2], text.count("\n", 0, found.start(2)))
        for found in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S)
        if found[1]
    ]


def run_python(page, block, namespace):
    if not block.text.startswith(">>>"):
        exec(compile("\n" * block.line + block.text, page, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(block.text, namespace, "", str(page), block.line)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed


def run_shell(page, block, namespace):
    text = block.text
    for pattern, stand_in in STAND_INS.items():
        text = re.sub(pattern, stand_in, text)
    subprocess.run(["bash", "-euxo", "pipefail", "-c", text], env=SHELL_VARIABLES, check=True)


def run_c(page, block, namespace):
    Path("block.c").write_text(f'#line {block.line + 1} "{page}"\n{block.text}')
    command = ["cc", "-Wall", "-Werror", f"-I{sprat.sysconfig.get_include()}", "block.c"]
    command += [f"-include{header}" for header in Path().glob("*.h")]
    if "int main(" in block.text:
        subprocess.run(
            [*command, f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lsprat"], check=True
        )
        subprocess.run("./a.out", check=True)
    else:
        subprocess.run([*command, "-c"], check=True)


RUNNERS = {"python": run_python, "sh": run_shell, "c": run_c}

if __name__ == "__main__":
    sys.path[0] = ""
    os.environ.update(JAX_PLATFORMS="sprat", JAX_NUM_CPU_DEVICES="16")
    page, namespace = Path(sys.argv[1]), {"__name__": "__main__"}
    for block in read_blocks(page):
        RUNNERS[block.language](page, block, namespace)
