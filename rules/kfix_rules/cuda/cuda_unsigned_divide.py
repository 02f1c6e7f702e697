from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.loop_gain import is_unrolled
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, integer_of, items_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import ignores_integer_type
from kfix.facts.loops.wraparound import may_overflow
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import parameters, same_code, walk, walk_statements
from kfix.transforms.sites import Operation, cast, operations, replaced
from kfix.transforms.size_check import SizeCheck, check_of_sizes


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    if context.index_bits.value != 32:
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
        if constant is not None and _is_unrolled_counter(facts, found.left):
            continue  # the compiler works it out
        is_narrow = constant is not None or _is_narrow(facts, found.right)
        if not (is_narrow and _is_narrow(facts, found.left)):
            yield found


def _is_unrolled_counter(facts: KernelFacts, node: ast.expr) -> bool:
    seen = facts.flow.definitions_seen(node) if isinstance(node, ast.Name) else ()
    loops = [facts.parents.get(definition) for definition in seen]
    return bool(loops) and all(isinstance(s, ast.For) and is_unrolled(facts, s) for s in loops)


def _is_narrow(facts: KernelFacts, node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and (facts.library(node.func) or "").endswith(".int64"):
        node = node.args[0]
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.within(("uint8", "uint16", "uint32"))


def _proof(context: Context, statement: ast.stmt, division: Operation) -> SizeCheck:
    facts, state, sizes = context.facts, context.facts.state(statement), []
    for side in (division.left, division.right):
        value, text = facts.value(side), ast.unparse(side)
        if _is_narrow(facts, side):
            continue
        number = integer_of(value)
        if number is None or not state.is_nonnegative(number) or may_overflow(facts, side):
            if side is division.right and _is_first_by_argument(facts, division):
                need = f"given 0 <= {text} < 2**32"
                raise Advice(f"`kfix tune` could compute {division.shown} in 32 bits, {need}")
            raise Refusal(f"`{text}` is not known to be an integer that is not negative")
        if not (isinstance(value, Scalar) and value.dtype.only == "int32"):
            sizes.append(number + 1)
    if _dtype(facts, division) is None:
        raise Refusal(f"{division.shown} may or may not be unsigned")
    if (check := check_of_sizes(context, statement, sizes)) is None:
        raise Refusal(f"the operands of {division.shown} are not known to fit in 32 bits")
    return check


def _dtype(facts: KernelFacts, division: Operation) -> str | None:
    parts = items_of(facts.value(division.node)) or ()
    if not all(map(integer_of, parts)):
        return None  # `divmod` of an unsigned and a signed integer gives floats
    values = (facts.value(division.left), facts.value(division.right))
    types = (value.dtype if isinstance(value, Scalar) else dtypes.ANY for value in values)
    return dtypes.lifted(dtypes.scalar_result, "//", *types).only


def _is_first_by_argument(facts: KernelFacts, division: Operation) -> bool:
    """One hint serves each argument."""
    every = (d for s in walk_statements(facts.function.body) for d in _wide_divisions(facts, s))
    is_argument = getattr(division.right, "id", None) in parameters(facts.function)
    is_whole = getattr(facts.value(division.right), "dtype", dtypes.ANY).options & dtypes.INTEGERS
    alike = (other for other in every if same_code(other.right, division.right))
    return is_argument and bool(is_whole) and next(alike) == division


def _feeds_later_division(context: Context, statement: ast.stmt) -> bool:
    """That one goes first: once it casts the result, this one need not."""
    facts = context.facts
    targets = (node for target in getattr(statement, "targets", ()) for node in walk(target))
    readers = {facts.statement_of(read) for t in targets for read in facts.flow.reads_of(t)}
    every = list(walk_statements(facts.function.body))
    for later in readers.intersection(every[every.index(statement) + 1 :]):
        if facts.is_reached(later) and not context.has_suppressions(later):
            for division in _wide_divisions(facts, later):
                with suppress(Refusal):
                    return bool(_proof(context, later, division))
    return False


def _narrowed(context: Context, statement: ast.stmt, division: Operation) -> ast.stmt:
    facts, node = context.facts, division.node
    left, right = cast(context, "uint32", division.left), division.right
    if not isinstance(right, ast.Constant):
        right = cast(context, "uint32", right)
    new = division.with_operands(left, right)
    if _dtype(facts, division) == "int64" and not ignores_integer_type(facts, node):
        int64 = context.library("numba.int64", "numpy.int64")
        # A pair cannot be cast, but the compiler sees through a widened operand as well.
        widened = division.with_operands(build.call(int64, left), right)
        new = widened if division.function else build.call(int64, new)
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
