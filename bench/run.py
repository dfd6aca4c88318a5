"""Time bench/programs.py on Sprat beside XLA in one process, and check that the results agree."""

import argparse
import math
import os
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from programs import PROGRAMS, Program

import sprat

RUN_SECONDS = 0.5
TOLERANCE = 1e-3  # of the largest element of a result


class Timing(NamedTuple):
    compile: float
    run: float
    results: list[Any]


class Row(NamedTuple):
    name: str
    xla: Timing
    ours: Timing
    stages: dict[str, float]


def measure(program: Program, backend: str) -> Timing:
    function, arguments = program
    arguments = jax.device_put(arguments, jax.devices(backend)[0])
    lowered = jax.jit(function).lower(*arguments)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_seconds = time.perf_counter() - start
    runs: list[float] = []
    while len(runs) < 5 or sum(runs) < RUN_SECONDS:
        start = time.perf_counter()
        results = jax.block_until_ready(compiled(*arguments))
        runs.append(time.perf_counter() - start)
    return Timing(compile_seconds, statistics.median(runs), jax.tree.leaves(results))


def last_stages(folder: Path) -> dict[str, float]:
    line = next(folder.glob("compile-times-*.txt")).read_text().splitlines()[-1]
    return {stage: int(micros) / 1e6 for stage, micros in re.findall(r"(\w+)=(\d+)", line)}


def compare(name: str, program: Program, folder: Path) -> Row:
    row = Row(name, measure(program, "xla_cpu"), measure(program, "cpu"), last_stages(folder))
    for ours, theirs in zip(row.ours.results, row.xla.results, strict=True):
        limit = TOLERANCE * np.abs(np.asarray(theirs)).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=limit, err_msg=name)
    return row


def print_row(row: Row) -> None:
    def times(theirs: float, ours: float) -> str:
        return f"{theirs * 1e3:.4g} | {ours * 1e3:.3g} | {theirs / ours:.1f}x"

    compiles, runs = times(row.xla.compile, row.ours.compile), times(row.xla.run, row.ours.run)
    own = sum(row.stages.values()) * 1e3
    print(f"| `{row.name}` | {compiles} | {own:.2g} | {runs} |", flush=True)


def print_stages(rows: list[Row]) -> None:
    totals: Counter[str] = Counter()
    for row in rows:
        totals.update(row.stages)
    shares = (f"{stage} {seconds / totals.total():.0%}" for stage, seconds in totals.items())
    print("\nSprat's own compile time, by stage:", ", ".join(shares))


def draw_chart(rows: list[Row]) -> str:
    """Two bars for each program, on a logarithmic scale that starts from a tie."""
    left, decade, top, pitch = 200, 150, 50, 34
    height = top + pitch * len(rows) + 25
    kinds = (("compile", "#e69f00"), ("run", "#0072b2"))
    shapes = [f'<rect width="720" height="{height}" fill="white"/>']
    shapes.append('<text x="10" y="22" font-weight="bold">Times faster than XLA:CPU</text>')
    for power in range(4):
        x = left + power * decade
        shapes.append(f'<path d="M{x} {top - 8}V{height - 25}" stroke="#ccc"/>')
        shapes.append(f'<text x="{x}" y="{height - 8}" text-anchor="middle">{10**power}x</text>')
    for place, (kind, colour) in enumerate(kinds):
        shapes.append(f'<text x="{500 + 90 * place}" y="22" fill="{colour}">■ {kind}</text>')
    for number, row in enumerate(rows):
        y = top + pitch * number
        shapes.append(f'<text x="10" y="{y + 17}">{row.name}</text>')
        for place, (kind, colour) in enumerate(kinds):
            gain = getattr(row.xla, kind) / getattr(row.ours, kind)
            end, bar = left + round(decade * math.log10(gain)), y + 13 * place
            shapes.append(
                f'<path d="M{left} {bar + 6}H{end}" stroke="{colour}" stroke-width="12"/>'
            )
            label = f'x="{max(end, left) + 4}" y="{bar + 10}" font-size="11"'
            shapes.append(f"<text {label}>{gain:.1f}</text>")
    size = f'width="720" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="run only the programs that match")
    parser.add_argument("--chart", type=Path, help="write an SVG chart there")
    options = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPRAT_PROFILE_DIR"] = folder
        sprat.enable()
        for backend in ("xla_cpu", "cpu"):  # Start-up is not compile time.
            measure((jax.numpy.linalg.inv, (np.eye(20, dtype=np.float32),)), backend)
        print("| Program (ms) | XLA compile | Sprat | Gain | Own part | XLA run | Sprat | Gain |")
        print("|---" * 8 + "|")
        for build in PROGRAMS:
            if re.search(options.k, build.__name__):
                rows.append(compare(build.__name__, build(), Path(folder)))
                print_row(rows[-1])
    print_stages(rows)
    if options.chart:
        options.chart.write_text(draw_chart(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
