"""Print the CPU time and the peak memory of `sprat compile`, for each operation of a program.

Each shape of program stresses one thing, and is made at several sizes. It exits with 1 if an
operation of the largest size costs over three times as much as one of the size before, or if the
program is refused, which shows as nan.
"""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

ALLOWED_GROWTH = 3
SCALAR, ARRAY, INDEX, FLAG = "tensor<f32>", "tensor<256xf32>", "tensor<i32>", "tensor<i1>"
ARITHMETIC = ("add", "multiply", "subtract", "maximum")

Lines = Iterator[str]


def listed(pattern: str, numbers: Iterable[int]) -> str:
    return ", ".join(pattern.format(i) for i in numbers)


def function(name: str, kind: str, body: Iterable[str], result: str) -> Lines:
    """The body starts from %v0, and may use %x and %n."""
    visibility = "" if name == "main" else "private"
    yield f"func.func {visibility} @{name}(%v0: {kind}, %x: {kind}, %n: {INDEX}) -> {kind} {{"
    yield from body
    yield f"return {result} : {kind} }}"


def steps(kind: str, step: Callable[[int, str], str], size: int, count: int) -> Lines:
    """Step i has `size` operations, and makes %v{i + 1} from %v{i}."""
    count //= size
    return function("main", kind, (step(i, kind) for i in range(count)), f"%v{count}")


def arithmetic(i: int, kind: str) -> str:
    other = f"%v{i - 2}" if i > 1 else "%x"
    return f"%v{i + 1} = stablehlo.{ARITHMETIC[i % 4]} %v{i}, {other} : {kind}"


def constant(i: int, kind: str) -> str:
    return f"""%c{i} = stablehlo.constant dense<{i}.5> : {kind}
        %v{i + 1} = stablehlo.{ARITHMETIC[i % 2]} %v{i}, %c{i} : {kind}"""


def reduction(i: int, kind: str) -> str:
    return f"""%z{i} = stablehlo.constant dense<0.0> : {SCALAR}
        %s{i} = stablehlo.reduce(%v{i} init: %z{i}) applies stablehlo.add across dimensions = [0]
            : ({kind}, {SCALAR}) -> {SCALAR}
        %b{i} = stablehlo.broadcast_in_dim %s{i}, dims = [] : ({SCALAR}) -> {kind}
        %v{i + 1} = stablehlo.divide %v{i}, %b{i} : {kind}"""


def update(i: int, kind: str) -> str:
    return f"""%c{i} = stablehlo.constant dense<{i}> : {INDEX}
        %i{i} = stablehlo.xor %n, %c{i} : {INDEX}
        %s{i} = stablehlo.dynamic_slice %v{i}, %i{i}, sizes = [1]
            : ({kind}, {INDEX}) -> tensor<1xf32>
        %v{i + 1} = stablehlo.dynamic_update_slice %v{i}, %s{i}, %n
            : ({kind}, tensor<1xf32>, {INDEX}) -> {kind}"""


def loop(i: int, kind: str) -> str:
    return f"""%z{i} = stablehlo.constant dense<0> : {INDEX}
        %k{i}, %v{i + 1} = stablehlo.while(%i = %z{i}, %a = %v{i}) : {INDEX}, {kind}
        cond {{
            %go = stablehlo.compare LT, %i, %n : ({INDEX}, {INDEX}) -> {FLAG}
            stablehlo.return %go : {FLAG}
        }} do {{
            %one = stablehlo.constant dense<1> : {INDEX}
            %j = stablehlo.add %i, %one : {INDEX}
            %b = stablehlo.multiply %a, %x : {kind}
            stablehlo.return %j, %b : {INDEX}, {kind}
        }}"""


def branch(i: int, kind: str) -> str:
    arms = (
        f"{{ %a = stablehlo.{op} %v{i}, %x : {kind}\n stablehlo.return %a : {kind} }}"
        for op in ARITHMETIC[:2]
    )
    return f'%v{i + 1} = "stablehlo.case"(%n) ({", ".join(arms)}) : ({INDEX}) -> {kind}'


def handler(i: int, kind: str) -> str:
    return f"""%v{i + 1} = stablehlo.custom_call @handler(%v{i}) {{has_side_effect = true,
        api_version = 4 : i32, backend_config = {{step = {i} : i32}}}} : ({kind}) -> {kind}"""


def calls(size: int, times: int, count: int) -> Lines:
    """Each function has `size` operations, and is called that many `times`."""
    functions = count // (size + times)

    def call(i: int, kind: str) -> str:
        signature = f"({kind}, {kind}, {INDEX}) -> {kind}"
        return f"%v{i + 1} = call @f{i % functions}(%v{i}, %x, %n) : {signature}"

    for number in range(functions):
        body = [constant(0, ARRAY).replace("<0.5>", f"<{number}.5>")]
        body += (arithmetic(i, ARRAY) for i in range(1, size - 2))
        yield from function(f"f{number}", ARRAY, body, f"%v{size - 2}")
    yield from steps(ARRAY, call, 1, functions * times)


def quotient(i: int, kind: str) -> str:
    return f"%v{i + 1} = stablehlo.divide %v{i}, %x : {kind}"


def fan(kind: str, step: Callable[[int, str], str], size: int, count: int) -> Lines:
    """One value has many users, whose results are all alive until they are summed backwards."""
    half = count // (size + 1)
    body = [step(i, kind) for i in range(half)]
    body += (
        f"%v{half + i + 1} = stablehlo.add %v{half + i}, %v{half - i - 1} : {kind}"
        for i in range(half)
    )
    return function("main", kind, body, f"%v{2 * half}")


def concatenation(count: int) -> Lines:
    piece, whole = "tensor<3xf32>", f"tensor<{3 * count}xf32>"
    yield f"func.func @main(%v0: {piece}, %x: {piece}) -> {whole} {{"
    yield from (arithmetic(i, piece) for i in range(count))
    yield f"%all = stablehlo.concatenate {listed('%v{}', range(1, count + 1))}, dim = 0"
    yield f": ({listed(piece, range(count))}) -> {whole} return %all : {whole} }}"


def ports(count: int) -> Lines:
    """Each result is made by ten operations from two arguments."""
    each = range(count // 10)
    kinds = listed(ARRAY, each)
    yield f"func.func @main({listed('%a{}_0: ' + ARRAY, each)}) -> ({kinds}) {{"
    for i in each:
        for j in range(10):
            operands = f"%a{i}_{j}, %a{(i + 1) % len(each)}_0"
            yield f"%a{i}_{j + 1} = stablehlo.{ARITHMETIC[j % 4]} {operands} : {ARRAY}"
    yield f"return {listed('%a{}_10', each)} : {kinds} }}"


def carries(kind: str, count: int) -> Lines:
    """One loop, in which each carry takes five operations and depends on the next."""
    each = range(count // 5)
    kinds = f"{INDEX}, {listed(kind, each)}"
    body = [
        f"%r:{len(each) + 1} = stablehlo.while(%i = %n, {listed('%a{}_0 = %v0', each)}) : {kinds}",
        f"cond {{ %go = stablehlo.convert %i : ({INDEX}) -> {FLAG}",
        f"stablehlo.return %go : {FLAG} }} do {{",
        f"%j = stablehlo.add %i, %n : {INDEX}",
    ]
    for i in each:
        following = f"%a{i + 1}_0" if i + 1 < len(each) else "%x"
        body += (
            f"%a{i}_{j + 1} = stablehlo.{ARITHMETIC[j % 4]} %a{i}_{j}, {following} : {kind}"
            for j in range(5)
        )
    body.append(f"stablehlo.return %j, {listed('%a{}_5', each)} : {kinds} }}")
    return function("main", kind, body, "%r#1")


def call_chain(count: int) -> Lines:
    """Each function calls the next."""
    last, signature = count // 3, f"({ARRAY}, {ARRAY}, {INDEX}) -> {ARRAY}"
    for i in range(last):
        body = [arithmetic(0, ARRAY), f"%v2 = call @f{i + 1}(%v1, %x, %n) : {signature}"]
        yield from function(f"f{i}" if i else "main", ARRAY, body, "%v2")
    yield from function(f"f{last}", ARRAY, [], "%v0")


def switch(count: int) -> Lines:
    """One case with very many branches."""
    arms = (
        f"{{ {constant(i, SCALAR).replace(f'%v{i},', '%v0,')}\n"
        f"stablehlo.return %v{i + 1} : {SCALAR} }}"
        for i in range(count // 3)
    )
    body = [f'%r = "stablehlo.case"(%n) ({", ".join(arms)}) : ({INDEX}) -> {SCALAR}']
    return function("main", SCALAR, body, "%r")


def long_region(count: int) -> Lines:
    """One reduction, whose combiner is the whole program."""
    pair = f"({ARRAY}, {SCALAR})"
    yield f"func.func @main(%all: {ARRAY}, %start: {SCALAR}) -> {SCALAR} {{"
    yield f'%r = "stablehlo.reduce"(%all, %start) ({{ ^bb0(%v0: {SCALAR}, %x: {SCALAR}):'
    yield from (arithmetic(i, SCALAR) for i in range(count))
    yield f"stablehlo.return %v{count} : {SCALAR} }}) {{dimensions = array<i64: 0>}}"
    yield f": {pair} -> {SCALAR} return %r : {SCALAR} }}"


def table(i: int, kind: str) -> str:
    return constant(i, kind).replace(f"<{i}.5>", f"<{[1.0] * 19 + [i + 0.5]}>")


def element(i: int, kind: str) -> str:
    return f"""%c{i} = stablehlo.constant dense<{i * 7 % 256}> : {INDEX}
        %s{i} = stablehlo.slice %v{i} [{i % 256}:{i % 256 + 1}] : ({kind}) -> tensor<1xf32>
        %e{i} = stablehlo.negate %s{i} : tensor<1xf32>
        %v{i + 1} = stablehlo.dynamic_update_slice %v{i}, %e{i}, %c{i}
            : ({kind}, tensor<1xf32>, {INDEX}) -> {kind}"""


def rotation(i: int, kind: str) -> str:
    return f"""%h{i} = stablehlo.slice %v{i} [0:1] : ({kind}) -> tensor<1xf32>
        %t{i} = stablehlo.slice %v{i} [1:256] : ({kind}) -> tensor<255xf32>
        %v{i + 1} = stablehlo.concatenate %t{i}, %h{i}, dim = 0
            : (tensor<255xf32>, tensor<1xf32>) -> {kind}"""


def integer(i: int, kind: str) -> str:
    return f"""%c{i} = stablehlo.constant dense<{i}> : {kind}
        %v{i + 1} = stablehlo.add %v{i}, %c{i} : {kind}"""


def sharded(shape: str, count: int) -> Lines:
    """The first argument is cut over four devices, and the compiler shards the rest."""
    first = f"@main(%v0: {ARRAY}"
    cut = first + ' {mhlo.sharding = "{devices=[4]<=[4]}"}'
    yield "module attributes {mhlo.num_partitions = 4 : i32} {"
    yield from (line.replace(first, cut) for line in SHAPES[shape](count))
    yield "}"


SHAPES: dict[str, Callable[[int], Lines]] = {
    "scalar_chain": partial(steps, SCALAR, arithmetic, 1),
    "array_chain": partial(steps, ARRAY, arithmetic, 1),
    "constants": partial(steps, SCALAR, constant, 2),
    "reductions": partial(steps, ARRAY, reduction, 6),
    "updates": partial(steps, ARRAY, update, 4),
    "loops": partial(steps, SCALAR, loop, 8),
    "branches": partial(steps, ARRAY, branch, 5),
    "handlers": partial(steps, ARRAY, handler, 1),
    "calls": partial(calls, 8, 2),
    "kept_calls": partial(calls, 50, 50),
    "scalar_fan": partial(fan, SCALAR, quotient, 1),
    "array_fan": partial(fan, ARRAY, quotient, 1),
    "loop_fan": partial(fan, SCALAR, loop, 8),
    "branch_fan": partial(fan, SCALAR, branch, 5),
    "array_loop_fan": partial(fan, ARRAY, loop, 8),
    "handler_fan": partial(fan, SCALAR, handler, 1),
    "call_chain": call_chain,
    "switch": switch,
    "long_region": long_region,
    "tables": partial(steps, "tensor<20xf32>", table, 2),
    "elements": partial(steps, ARRAY, element, 4),
    "rotations": partial(steps, ARRAY, rotation, 3),
    "integers": partial(steps, INDEX, integer, 2),
    "large_fan": partial(fan, "tensor<512x512xf32>", quotient, 1),
    "large_reductions": partial(steps, "tensor<262144xf32>", reduction, 6),
    "concatenation": concatenation,
    "ports": ports,
    "scalar_carries": partial(carries, SCALAR),
    "array_carries": partial(carries, ARRAY),
}
SHAPES |= {
    f"sharded_{shape}": partial(sharded, shape)
    for shape in (
        "array_chain",
        "reductions",
        "rotations",
        "calls",
        "array_loop_fan",
        "array_carries",
    )
}


def artifact_of(shape: str, count: int) -> bytes:
    from jaxlib.mlir.dialects import stablehlo

    text = "\n".join(SHAPES[shape](count))
    return bytes(stablehlo.serialize_portable_artifact_str(text, "1.13.7"))


def write_artifact(shape: str, count: int, path: Path) -> None:
    path.with_suffix(".part").write_bytes(artifact_of(shape, count))
    path.with_suffix(".part").rename(path)


class Cost(NamedTuple):
    microseconds: float
    kilobytes: float


def measure(shape: str, count: int, folder: Path) -> Cost:
    path = folder / f"{shape}-{count}.mlirbc"
    if not path.exists():
        # A child's peak memory starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as helper:
            helper.submit(write_artifact, shape, count, path).result()
    with tempfile.TemporaryDirectory() as scratch:
        command = ["sprat", "compile", str(path), "-o", f"{scratch}/out", "--target", "x86-64-v3"]
        _, status, usage = os.wait4(os.posix_spawnp("sprat", command, os.environ), 0)
    if status:
        return Cost(math.nan, math.nan)
    return Cost((usage.ru_utime + usage.ru_stime) * 1e6 / count, usage.ru_maxrss / count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[10**4, 10**5, 10**6])
    parser.add_argument("--folder", type=Path, default=Path("build/scaling"), help="for artifacts")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    headings = [f"{unit}, {size:,}" for unit in ("µs", "KiB") for size in options.sizes]
    print("| Shape |", " | ".join(headings), "|\n" + "|---" * (len(headings) + 1) + "|")
    is_linear = True
    for shape in options.shapes:
        costs = [measure(shape, size, options.folder) for size in options.sizes]
        columns = list(zip(*costs, strict=True))
        figures = (f"{figure:.1f}" for column in columns for figure in column)
        print(f"| `{shape}` |", " | ".join(figures), "|", flush=True)
        is_linear &= all(column[-1] <= ALLOWED_GROWTH * column[-2:][0] for column in columns)
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
