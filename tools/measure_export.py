"""Time the loop workloads as exported C beside stock XLA:CPU, and check that the results agree.

They are in bench/workloads.py, and bench/compare.py judges agreement. The exit status is 0 if all
agree and the geometric mean of the gains reaches the goal. $CC chooses the compiler.
"""

import argparse
import re
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import exported_c
import jax
import numpy as np

BENCH = Path(__file__).parents[1] / "bench"
FLAGS = ["-O3", "-march=native"]
MIN_RUNS = 5
RUN_SECONDS = 0.3


def median_time(run: Callable[[], object], clock: Callable[[], float]) -> float:
    times: list[float] = []
    while len(times) < MIN_RUNS or sum(times) < RUN_SECONDS:
        start = clock()
        run()
        times.append(clock() - start)
    return statistics.median(times)


def measure(
    workload: Any, check_agreement: Callable[..., None], clock: Callable[[], float]
) -> tuple[float, float, float]:
    """The seconds of a run on XLA, of one in C, and of the export and its build."""
    function, arguments = workload.build()
    on_device = jax.device_put(arguments)
    lowered = jax.jit(function).lower(*on_device)
    compiled = lowered.compile()
    theirs = [np.asarray(leaf) for leaf in jax.tree.leaves(compiled(*on_device))]

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        model = exported_c.build(lowered, Path(folder), FLAGS)
        building = time.perf_counter() - start
    call = exported_c.Call(model, jax.tree.leaves(on_device), theirs)
    call.run()
    check_agreement(call.results(), theirs, workload.rtol)
    on_xla = median_time(lambda: jax.block_until_ready(compiled(*on_device)), clock)
    return on_xla, median_time(call.run, clock), building


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="^loop/", help='the workloads whose "family/name" matches')
    parser.add_argument("--goal", type=float, default=2.0, help="the least mean gain")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "xla_cpu")
    clock = time.process_time if options.cpu_time else time.perf_counter
    check_agreement = runpy.run_path(str(BENCH / "compare.py"))["check_agreement"]

    gains, failed = [], 0
    print(f"{'':28}{'XLA ms':>10}{'C ms':>10}{'gain':>9}{'build s':>10}")
    for name, workload in runpy.run_path(str(BENCH / "workloads.py"))["WORKLOADS"].items():
        label = f"{workload.family}/{name}"
        if not re.search(options.k, label):
            continue
        try:
            with jax.enable_x64(workload.x64):
                on_xla, in_c, building = measure(workload, check_agreement, clock)
        except (OSError, RuntimeError, ValueError) as error:
            failed += 1
            print(f"{label:28}FAIL {error}", flush=True)
            continue
        gains.append(on_xla / in_c)
        times = f"{on_xla * 1e3:10.3f}{in_c * 1e3:10.3f}"
        print(f"{label:28}{times}{gains[-1]:8.2f}x{building:10.1f}", flush=True)
    mean = statistics.geometric_mean(gains) if gains else 0
    print(f"mean gain {mean:.2f}x, goal {options.goal:g}x, {len(gains)} agree, {failed} failed")
    return 0 if gains and mean >= options.goal and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
