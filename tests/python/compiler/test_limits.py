"""A program at each limit of docs/limits.md compiles, and one just past it is refused."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sprat
from sprat._programs import as_program

INDEX = "tensor<i32>"


def negation(kind, attributes=""):
    return f"""module attributes {{{attributes}}} {{ func.func @main(%x: {kind}) -> {kind} {{
        %y = stablehlo.negate %x : {kind}
        return %y : {kind} }} }}"""


def of_rank(rank):
    return negation(f"tensor<{'1x' * rank}i32>")


def of_elements(count):
    return negation(f"tensor<{count}xi8>")


def of_devices(count):
    return negation(INDEX, f"mhlo.num_replicas = {count} : i32")


def of_nesting(depth):
    opening = "".join(f'%r{i} = "stablehlo.case"(%x) ({{' for i in range(depth))
    closing = "".join(
        f"stablehlo.return %r{i + 1} : {INDEX} }}, {{ stablehlo.return %x : {INDEX} }})"
        f": ({INDEX}) -> {INDEX}\n"
        for i in reversed(range(depth))
    )
    return f"""func.func @main(%x: {INDEX}) -> {INDEX} {{ {opening}
        %r{depth} = stablehlo.not %x : {INDEX} {closing} return %r0 : {INDEX} }}"""


def of_tuple(count):
    kind = f"tuple<{', '.join([INDEX] * count)}>"
    return f"""func.func @main(%x: {INDEX}) -> {kind} {{
        %t = stablehlo.tuple {", ".join(["%x"] * count)} : {kind}
        return %t : {kind} }}"""


@pytest.mark.parametrize(
    ("program", "limit", "message"),
    [
        (of_rank, 64, "65 dimensions; the limit is 64"),
        (of_elements, 2**56, f"more than {2**56} elements"),
        (of_devices, 65536, "65536"),
        (of_nesting, 256, "regions nest more than 256 deep"),
        (of_tuple, 1024, "a tuple holds more than 1024 values"),
    ],
)
def test_the_limit_is_exact(program, limit, message):
    client = sprat.CompileOnlyClient(sprat.Topology("x86-64-v3", 65536))
    client.compile(program(limit))
    with pytest.raises(sprat.Error, match=message):
        client.compile(program(limit + 1))


def test_the_deepest_nesting_runs():
    loaded = sprat.Client().compile_and_load(of_nesting(256))
    assert_array_equal([loaded(np.int32(x)) for x in (0, 5)], [[-1], [5]])


def test_the_deepest_programs_compile_on_a_small_stack(tmp_path):
    steps = "".join(f"%x{i + 1} = stablehlo.negate %x{i} : tensor<64xi32>\n" for i in range(2000))
    chain = f"""func.func @main(%x0: tensor<64xi32>) -> tensor<64xi32> {{
        {steps} return %x2000 : tensor<64xi32> }}"""
    artifacts = [as_program(text).artifact for text in (of_nesting(256), chain)]

    def work(artifact):
        sprat.export_c(artifact, tmp_path / "f.c")
        return sprat.Client().compile(artifact).text

    before = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            nested, chained = pool.map(work, artifacts)
    finally:
        threading.stack_size(before)
    assert (nested.count("case"), chained.count("negate")) == (256, 2000)
