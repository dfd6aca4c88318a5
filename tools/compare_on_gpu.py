"""Runs a script that times Sprat beside XLA:CPU, with another backend of XLA in place of that.

usage: SPRAT_TARGET=cuda compare_on_gpu.py XLA_PLATFORM COMPARE.py [its options]
"""

import importlib
import os
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    _, xla_platform, script, *options = sys.argv
    sys.path.insert(0, str(Path(script).parent))
    compare: Any = importlib.import_module(Path(script).stem)
    measure = compare.measure_apart
    compare.measure_apart = lambda platform, *rest: measure(
        xla_platform if platform == "cpu" else platform, *rest
    )
    # On a GPU, XLA would round the factors of a product to 10 bits. Sprat never does.
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
    sys.argv = [script, *options]
    sys.exit(compare.main())


if __name__ == "__main__":
    main()
