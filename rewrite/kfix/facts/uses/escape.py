"""Whether a use of an array variable can leave another reference to its memory behind."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import ANY_MEMORY
from kfix.facts.domain.values import Array, Callee, Scalar
from kfix.facts.functions import placeholders
from kfix.facts.functions.array_functions import FUNCTIONS
from kfix.facts.functions.array_library import REDUCTIONS
from kfix.facts.functions.generated import MATMUL
from kfix.facts.infer.kernel_facts import KernelFacts

# With the number of arguments that they take before an output.
_TAKE_VALUES = {
    **dict.fromkeys(("copy", "linalg.norm", "amin", "amax", "trace"), 1),
    **dict.fromkeys((*REDUCTIONS, "dot", "cross", "outer", "astype"), 2),
    "where": 3,
    **FUNCTIONS,
}


def is_read_as_value(facts: KernelFacts, read: ast.expr) -> bool:
    """Whether only the elements matter here, so that nothing keeps or changes the array itself."""
    match facts.parents[read]:
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            return True
        case ast.AugAssign(value=value):
            return value is read
        case ast.Assign(targets=[ast.Subscript(value=base)], value=value):
            return value is read and isinstance(facts.value(base), Array)  # a list would keep it
        case ast.Attribute(attr="T") as transposed:
            return is_read_as_value(facts, transposed)
        case ast.Attribute() as method:
            return (facts.library(method) or "").removeprefix("method.") in _TAKE_VALUES
        case ast.Subscript(slice=index, value=base):
            return index is read and isinstance(facts.value(base), Array)
        case ast.Call(func=function, args=arguments, keywords=keywords):
            name = (facts.library(function) or "").removeprefix("numpy.")
            if name in _TAKE_VALUES:
                return len(arguments) <= _TAKE_VALUES[name] and all(
                    k.arg == "axis" for k in keywords
                )
            return name == placeholders.STORED or (
                not keywords and dtypes.UFUNCS.get(name) == len(arguments)
            )
    return False


def is_only_borrowed(facts: KernelFacts, use: ast.expr) -> bool:
    """Whether the use is over when its statement is: elements may be read or written."""
    if is_read_as_value(facts, use):
        return True
    match parent := facts.parents[use]:
        case ast.AugAssign() | ast.Attribute(attr="shape" | "size" | "ndim" | "dtype"):
            return True
        case ast.Attribute(attr="T"):
            return is_only_borrowed(facts, parent)
        case ast.Subscript(value=base, ctx=context) if base is use:
            item = facts.value(parent)
            is_element = isinstance(item, Scalar) and item.dtype.options != dtypes.ALL  # no record
            return isinstance(context, ast.Store) or is_element or is_only_borrowed(facts, parent)
        case ast.Call(func=function) if isinstance(facts.value(function), Callee):
            result, effects = facts.value(parent), facts.effects(parent)
            array = facts.value(use)
            is_apart = (
                isinstance(result, Array)
                and isinstance(array, Array)
                and not facts.state(facts.statement_of(use)).may_overlap(
                    result.memory, array.memory
                )
            )
            is_dropped = isinstance(result, Scalar) or isinstance(facts.parents[parent], ast.Expr)
            return ANY_MEMORY not in effects.writes and (is_dropped or is_apart)
        case ast.Call(func=function):
            return facts.library(function) in ("builtins.len", MATMUL.path)
    return False
