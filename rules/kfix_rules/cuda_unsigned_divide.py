from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts import dtypes
from kfix.facts.counters import ignores_integer_type
from kfix.facts.kernel_facts import KernelFacts
from kfix.facts.values import Scalar, integer_of
from kfix.lowering.sites import Operation, cast, operations, replaced
from kfix.lowering.size_check import SizeCheck, check_of_sizes
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import parameters, walk_statements

_NARROW = ("uint8", "uint16", "uint32")


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    if context.settings.index_bits != 32:
        return
    for division in _wide_divisions(context.facts, statement):
        try:
            check = _proof(context, statement, division)
        except Refusal as refusal:
            yield refusal
            continue
        if not _feeds_later_division(context, statement):
            edits = {statement: [_narrowed(context, statement, division)], **check.edits}
            message = f"compute {division.shown} in 32 bits"
            yield Change(message, edits, check.preamble, precondition=check.precondition)


def _wide_divisions(facts: KernelFacts, statement: ast.stmt) -> Iterator[Operation]:
    for found in operations(facts, statement, (ast.FloorDiv, ast.Mod), ("builtins.divmod",)):
        top, bottom = facts.value(found.left), facts.value(found.right)
        if not isinstance(top, Scalar) or not top.integer or top.constant is not None:
            continue
        constant = getattr(bottom, "constant", None)
        if isinstance(constant, int) and constant.bit_count() <= 1:
            continue  # a shift or a mask already
        is_narrow = isinstance(bottom, Scalar) and bottom.dtype.within(_NARROW)
        if not (top.dtype.within(_NARROW) and (is_narrow or constant is not None)):
            yield found


def _proof(context: Context, statement: ast.stmt, division: Operation) -> SizeCheck:
    facts, state, sizes = context.facts, context.facts.state(statement), []
    for side in (division.left, division.right):
        value, text = facts.value(side), ast.unparse(side)
        number = integer_of(value)
        if isinstance(value, Scalar) and value.dtype.within(_NARROW):
            continue
        if number is None or not state.is_nonnegative(number):
            is_open = not isinstance(value, Scalar) or value.dtype.options & dtypes.INTEGERS
            if side is division.right and is_open and text in parameters(facts.function):
                raise Advice(
                    f"{division.shown} divides in 64 bits; `kfix tune` could use 32, "
                    f"given 0 <= {text} < 2**32"
                )
            raise Refusal(f"`{text}` is not known to be an integer that is not negative")
        if not (isinstance(value, Scalar) and value.dtype.only == "int32"):
            sizes.append(number + 1)
    if (check := check_of_sizes(context, statement, sizes)) is None:
        raise Refusal(f"the operands of {division.shown} are not known to fit in 32 bits")
    return check


def _feeds_later_division(context: Context, statement: ast.stmt) -> bool:
    """That one goes first: once it casts the result, this one need not."""
    facts = context.facts
    reads = (r for t in getattr(statement, "targets", ()) for r in facts.flow.reads_of(t))
    readers = set(map(facts.statement_of, reads))
    every = list(walk_statements(facts.function.body)) if readers else [statement]
    for later in filter(readers.__contains__, every[every.index(statement) + 1 :]):
        if facts.is_reached(later) and not context.has_suppressions(later):
            if any(isinstance(p, Change) for p in propose(later, context)):
                return True
    return False


def _narrowed(context: Context, statement: ast.stmt, division: Operation) -> ast.stmt:
    facts, node = context.facts, division.node
    top, bottom = facts.value(division.left), facts.value(division.right)
    assert isinstance(top, Scalar) and isinstance(bottom, Scalar)
    was = dtypes.lifted(dtypes.scalar_result, "//", top.dtype, bottom.dtype).only
    is_free = isinstance(node, ast.expr) and ignores_integer_type(facts, node)
    if was is None and not is_free:
        raise Refusal(f"{division.shown} may or may not be unsigned")
    left, right = cast(context, "uint32", division.left), division.right
    if bottom.constant is None or bottom.dtype.only != "int64":
        right = cast(context, "uint32", right)
    if is_free or was == "uint64":
        return replaced(statement, {node: division.with_operands(left, right)})
    int64 = context.library("numba.int64", "numpy.int64")
    if division.function:  # a tuple cannot be cast; the compiler sees through this as well
        new = division.with_operands(build.call(int64, left), right)
    else:
        new = build.call(int64, division.with_operands(left, right))
    return replaced(statement, {node: new})


RULE = Rule(
    name="cuda-unsigned-divide",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, compute `//`, `%` and `divmod` of indices in unsigned 32 bits.",
    why="""
        A GPU has no integer divider. A 64-bit division is a long subroutine, and Python's rounding
        of negative quotients comes on top of it.
    """,
    safety="""
        Both sides must be known not to be negative, and to fit in 32 bits. Extents and launch
        indices do under the kernel's size check, which `--index-bits 64` rules out; a scalar
        argument needs a precondition. The result is an int64 again wherever its type could matter.
    """,
    before="""
        @cuda.jit
        def flatten(image, flat):
            i = cuda.grid(1)
            if i < flat.shape[0]:
                row = i // image.shape[1]
                flat[i] = image[row, 0]
    """,
    after="""
        @cuda.jit
        def flatten(image, flat):
            if flat.shape[0] > 2**32 or image.shape[1] >= 2**32:
                print("flatten: too large for 32-bit indices")
                return
            i = cuda.grid(1)
            if i < flat.shape[0]:
                row = np.uint32(i) // np.uint32(image.shape[1])
                flat[i] = image[row, 0]
    """,
)
