"""Whether a use of an array variable can leave another reference to its memory behind."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import ANY_MEMORY
from kfix.facts.domain.values import Array, Callee, Items, Scalar, Value, may_be_record
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import DOT
from kfix.facts.functions.row import Use
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.vectorized import is_vectorized
from kfix.syntax.tree import parameters, walk


def is_read_as_value(facts: KernelFacts, read: ast.expr) -> bool:
    """Whether only the elements matter here, so that nothing keeps or changes the array itself."""
    match facts.parents[read]:
        case ast.BinOp() | ast.UnaryOp():
            return True
        case ast.Compare(ops=ops):
            return not any(isinstance(op, (ast.Is, ast.IsNot)) for op in ops)
        case ast.AugAssign(value=value):
            return value is read
        case ast.Assign(targets=[ast.Subscript(value=base)], value=value):
            return value is read and isinstance(facts.value(base), Array)  # a list would keep it
        case ast.Attribute(attr="T") as transposed:
            return is_read_as_value(facts, transposed)
        case ast.Attribute() as method:
            return facts.library_function(method).use is Use.ELEMENTS
        case ast.Subscript(slice=index, value=base):
            return index is read and isinstance(facts.value(base), Array)
        case ast.Call() as call if _takes_elements(facts.library_call(call)):
            return True
        case ast.Call(func=function) as call if is_vectorized(facts.value(function)):
            return isinstance(facts.value(call), Array)  # one with an output array is not typed
    return takes_tuple(facts, read)


def takes_tuple(facts: KernelFacts, argument: ast.expr) -> bool:
    """Whether it is passed to a twin that only reads its items, so that a tuple would do."""
    call = facts.parents.get(argument)
    keyword = call.arg if isinstance(call, ast.keyword) else None
    call = facts.parents[call] if call and keyword else call
    if not (isinstance(call, ast.Call) and (twin := facts.program.twins.called_by(call))):
        return False
    by_position = dict(zip(call.args, parameters(twin.function), strict=False))
    return (keyword or by_position.get(argument)) in twin.tuple_parameters


def _takes_elements(call: Call[ast.expr]) -> bool:
    """As `np.sum(x, axis=0)` does. An argument that the row does not list may be an output."""
    use = call.function.use
    is_alone = use is Use.ELEMENTS_IF_ALONE and len(call.arguments) == 1
    if call.is_method:
        return call.function.form is DOT and call.fits
    return (use is Use.ELEMENTS or is_alone) and call.fits and call.keywords.keys() <= {"axis"}


def is_only_borrowed(facts: KernelFacts, use: ast.expr) -> bool:
    """Whether the use is over when its statement is: elements may be read or written."""
    if is_read_as_value(facts, use):
        return True
    match parent := facts.parents[use]:
        case ast.AugAssign() | ast.Attribute(attr="shape" | "size" | "ndim" | "dtype"):
            return True
        case ast.Attribute(attr="T"):
            return is_only_borrowed(facts, parent)
        case ast.Attribute():
            return facts.library_function(parent).use is Use.BORROWS
        case ast.Subscript(value=base, ctx=context) if base is use:
            item = facts.value(parent)
            is_element = isinstance(item, Scalar) and item.dtype.options != dtypes.ALL  # no record
            is_element |= isinstance(item, Array) and _is_apart(facts, item, use)  # a gather
            return isinstance(context, ast.Store) or is_element or is_only_borrowed(facts, parent)
        case ast.keyword(arg=str()) if isinstance(call := facts.parents[parent], ast.Call):
            return isinstance(facts.value(call.func), Callee) and _is_lent(facts, call, use)
        case ast.Call(func=function) if isinstance(facts.value(function), Callee):
            return _is_lent(facts, parent, use)
        case ast.Call(func=function):
            return facts.library_function(function).use is Use.BORROWS
    return False


def is_passing_view(facts: KernelFacts, target: ast.Name) -> bool:
    """Whether `name = ...` is only borrowed, and only by later statements of its own block.

    Then nothing sees the array once that block starts again.
    """
    statement, web = facts.statement_of(target), facts.flow.web(target)
    own = [name for name in web.definitions if not isinstance(facts.parents[name], ast.AugAssign)]
    if own != [target] or web.includes_parameter or not facts.is_plain_local(target.id):
        return False
    block = facts.block_of(statement)
    later = {node for each in block[block.index(statement) + 1 :] for node in walk(each)}
    return all(read in later and is_only_borrowed(facts, read) for read in web.reads)


def is_borrowed_through_view(facts: KernelFacts, use: ast.Name, made: ast.stmt) -> bool:
    """As `a` is in `row = a[i]`, if `made` allocates it earlier in the block and `row` passes."""
    view = facts.parents[use]
    match facts.parents.get(view):
        case ast.Assign(targets=[ast.Name() as target], value=value) as statement if value is view:
            block = facts.block_of(made)
            if isinstance(view, ast.Subscript) and view.value is use and facts.selection(view):
                is_later = statement in block[block.index(made) + 1 :]
                is_array = isinstance(facts.value(view), Array)
                return is_later and is_array and is_passing_view(facts, target)
    return False


def _is_lent(facts: KernelFacts, call: ast.Call, use: ast.expr) -> bool:
    is_dropped = isinstance(facts.parents[call], ast.Expr)
    is_apart = is_dropped or _is_apart(facts, facts.value(call), use)
    return is_apart and ANY_MEMORY not in facts.effects(call).writes


def _is_apart(facts: KernelFacts, result: Value, argument: ast.expr) -> bool:
    array = facts.value(argument)
    if isinstance(result, Items):
        return all(_is_apart(facts, item, argument) for item in result.values)
    if isinstance(result, Array) and isinstance(array, Array):
        return not facts.state(facts.statement_of(argument)).may_overlap(
            result.memory, array.memory
        )
    has_records = getattr(array, "dtype", dtypes.ANY).options == dtypes.ALL
    return isinstance(result, Scalar) and not (has_records and may_be_record(result))
