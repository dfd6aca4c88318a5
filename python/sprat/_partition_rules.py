"""Answers the compiler's questions to the rules of `custom_partitioning`, as sprat.h describes."""

from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.mlir import ir
from jax.interpreters import mlir

from sprat import _jax_internals, _jax_programs


def answer(
    rule: int, key: bytes, device_count: int, operand_count: int, ports: Sequence[Any]
) -> bytes | None:
    """`ports` has a name, a shape with its type, and a sharding, for each operand and result."""
    arrays = [jax.ShapeDtypeStruct(*each) for _, each, _ in ports]
    shardings = [sharding for _, _, sharding in ports]
    given = _jax_internals.call_partition_rule(rule, key, arrays, shardings, operand_count)
    if given is None:
        return None
    code, shardings = given
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(code or _stand_in(arrays, operand_count))
        return _jax_programs.with_shardings(module, device_count, shardings)


def _stand_in(arrays: Sequence[Any], operand_count: int) -> str:
    """A program that is only there for its ports."""
    types = [
        str(ir.RankedTensorType.get(each.shape, mlir.dtype_to_ir_type(each.dtype)))
        for each in arrays
    ]
    arguments = ", ".join(f"%x{i}: {each}" for i, each in enumerate(types[:operand_count]))
    results = ", ".join(types[operand_count:])
    count = len(arrays) - operand_count
    return f"""func.func @main({arguments}) -> ({results}) {{
        %y:{count} = stablehlo.custom_call @unused() : () -> ({results})
        return {", ".join(f"%y#{i}" for i in range(count))} : {results} }}"""
