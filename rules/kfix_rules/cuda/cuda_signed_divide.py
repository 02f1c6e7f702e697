from __future__ import annotations

import ast
from collections.abc import Iterator
from textwrap import indent

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.ceilings import Ceilings
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, integer_of, items_of
from kfix.facts.functions.device_helpers import DECORATOR, DIVMOD
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.transforms.sites import Operation, loaded, operations, replaced
from kfix.transforms.size_check import check_of_operand


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if context.index_bits.value != 32 or not context.can_call(DIVMOD):
        return
    if facts.kernel.options.may_be_on("debug") or facts.program.contexts(facts.kernel).may_use_mlir:
        return  # a division by zero raises; or the helper is not known to pay
    for division in operations(facts, statement, (ast.FloorDiv, ast.Mod), ("builtins.divmod",)):
        top, bottom = facts.value(division.left), facts.value(division.right)
        if not (integer_of(top) and isinstance(bottom, Scalar) and bottom.constant is None):
            continue
        if Ceilings(facts).of(division.right) is not None:
            continue  # it needs no test
        if not (bottom.dtype.within(dtypes.SIGNED) and _gives_int64(facts, division)):
            yield Refusal(f"{division.shown} is not known to be a division of signed integers")
        elif check := check_of_operand(context, statement, division.left):
            new = replaced(statement, {division.node: _by_helper(division)})
            message = f"compute {division.shown} in 32 bits, whatever the divisor"
            edits = {statement: [new], **check.edits}
            yield Change(message, edits, check.preamble, precondition=check.precondition)
        else:
            yield Refusal(f"`{ast.unparse(division.left)}` is not known to be from 0 to 2**32")


def _gives_int64(facts: KernelFacts, division: Operation) -> bool:
    """`//` and `%` by a signed integer always do."""
    parts = items_of(facts.value(division.node)) or [None] if division.function else []
    return all(isinstance(part, Scalar) and part.dtype.only == "int64" for part in parts)


def _by_helper(division: Operation) -> ast.expr:
    pair = build.call(build.name(DIVMOD.name), loaded(division.left), division.right)
    if isinstance(division.node, ast.Call):
        return pair
    return build.subscript(pair, [ast.Constant(int(isinstance(division.node.op, ast.Mod)))])


_EXAMPLE = f"""
{indent(DIVMOD.text(DECORATOR), " " * 8)}

        @cuda.jit("void(i8[::1], i8[::1])")
        def places(extent, out):
            me = cuda.threadIdx.x
"""
RULE = Rule(
    name="cuda-signed-divide",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    summary="On CUDA, divide an index in 32 bits where only the run can tell the divisor's size.",
    why="""
        Nothing is known of a divisor that comes from an array, so each `//` and `%` brings a 64-bit
        subroutine and the rounding of negative quotients. `kfix tune` adds the function below,
        which tests the divisor and needs neither.
    """,
    safety="""
        The dividend must be known to be from 0 to 2**32, if need be by the kernel's size check. The
        divisor may be any signed integer: negative, huge or zero. The result stays an int64.
    """,
    before=f"""{_EXAMPLE}\
            out[np.uint64(me)] = me // extent[1]
    """,
    after=f"""{_EXAMPLE}\
            out[np.uint64(me)] = _divmod32(me, extent[1])[0]
    """,
)
