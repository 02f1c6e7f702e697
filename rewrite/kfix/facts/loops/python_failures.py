"""Code that raises as plain Python (`.py_func`) though not compiled, as `math.log(0.0)` does."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, Unknown, integer_of
from kfix.facts.functions.row import Domain
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.scalars import exposed_names
from kfix.facts.uses.float_flow import assigned
from kfix.syntax.tree import bound_names, names_in, parameters, same_code, walk


def may_raise_in_python(facts: KernelFacts, code: Iterable[ast.AST]) -> bool:
    return any(_is_partial(facts, node) for part in code for node in walk(part))


def _is_partial(facts: KernelFacts, node: ast.AST) -> bool:
    match node:
        case ast.Call(func=function, args=[first, *_]):
            return not _is_within(facts, first, facts.library_function(function).python_domain)
        case ast.BinOp(op=ast.Pow(), left=base, right=exponent):
            is_bare = not any(
                getattr(facts.value(n), "from_numpy", False) for n in (base, exponent)
            )
            whole = integer_of(facts.value(exponent))
            if whole and facts.state(facts.statement_of(node)).is_nonnegative(whole):
                return False
            power = getattr(facts.value(exponent), "constant", None)
            return is_bare and not (isinstance(power, (int, float)) and power >= 0)
    return False


def _is_within(facts: KernelFacts, argument: ast.expr, domain: Domain) -> bool:
    match domain:
        case Domain.NONNEGATIVE:
            return _is_never_negative(facts, argument)
        case Domain.INTEGERS:
            return integer_of(facts.value(argument)) is not None
        case Domain.CONSTANTS:
            return getattr(facts.value(argument), "constant", None) is not None
    return domain is Domain.ALL


def _is_never_negative(facts: KernelFacts, node: ast.AST, seen: Collection[ast.AST] = ()) -> bool:
    """Such as a sum of squares of floats, followed through variables."""
    value = facts.value(node)
    if isinstance(constant := getattr(value, "constant", None), (int, float)):
        return constant >= 0
    if number := integer_of(value):
        return facts.state(facts.statement_of(node)).is_nonnegative(number)
    match node:
        case ast.BinOp(a, ast.Mult(), b) if same_code(a, b) and not facts.effects(a).ordered:
            return True
        case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=2)):
            return True
        case ast.BinOp(a, op, b) | ast.AugAssign(a, op, b):
            keeps_sign = isinstance(op, (ast.Add, ast.Mult, ast.Div))
            return keeps_sign and all(_is_never_negative(facts, side, seen) for side in (a, b))
        case ast.Call(func=function):
            return facts.library_function(function).is_nonnegative
        case ast.Name() if definitions := facts.flow.definitions_seen(node):
            sources = (assigned(facts, each) for each in definitions if each not in seen)
            visited = {*seen, *definitions}
            return all(source and _is_never_negative(facts, source, visited) for source in sources)
    return False


def may_be_unbound(facts: KernelFacts, code: Iterable[ast.AST], before: ast.stmt) -> bool:
    """Whether a variable in `code` may have no value yet. Compiled, it would read as zero."""
    bound = set(parameters(facts.function))
    for statement in (before, *facts.ancestors(before)):
        if isinstance(statement, ast.stmt) and statement is not facts.function:
            block = facts.block_of(statement)
            bound = exposed_names(block[: block.index(statement)], bound)[1]
            if isinstance(statement, ast.For) and statement is not before:
                bound |= bound_names(statement.target)
    return bool(names_in(*code) & facts.frame.local_names - bound)


def has_arithmetic_on_booleans(facts: KernelFacts) -> bool:
    """As in `(q > 0) + (q > 1)`, which is an `or` once `q` is a NumPy scalar; or `is True`."""

    def is_boolean(node: ast.expr) -> bool:
        value = facts.value(node)
        return isinstance(value, Scalar) and value.dtype.options == dtypes.BOOL.options

    for node in facts.parents:
        match node:
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()]) if is_boolean(left):
                return True
            case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand) if is_boolean(operand):
                return True
            case ast.BinOp(a, op, b) | ast.AugAssign(a, op, b) if is_boolean(a) and is_boolean(b):
                if not isinstance(op, (ast.BitAnd, ast.BitOr, ast.BitXor)):
                    return True
    return False


def minds_numpy_integers(facts: KernelFacts, loop: ast.stmt) -> bool:
    """Beside a uint64, or as an exponent of a float32, `np.int64` is not as a bare integer."""
    for node in walk(loop):
        match node:
            case ast.BinOp(a, op, b) | ast.AugAssign(a, op, b):
                narrow = {"uint64", "float32"} if isinstance(op, ast.Pow) else {"uint64"}
                for value in map(facts.value, (a, b)):
                    if isinstance(value, Unknown):
                        return True
                    if isinstance(value, Scalar) and value.from_numpy:
                        if not narrow.isdisjoint(value.dtype.options):
                            return True
    return False
