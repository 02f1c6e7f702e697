"""Working copies of `ast` trees, whose nodes remember where they came from."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)
Edits = Mapping[ast.stmt, Sequence[ast.stmt]]

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (*FUNCTIONS, *COMPREHENSIONS, ast.ClassDef)
LOOPS = (ast.For, ast.While)
_SHARED = (ast.expr_context, ast.operator, ast.unaryop, ast.cmpop, ast.boolop)
_LEAVES = frozenset({ast.Name, ast.Constant})
_NODES = frozenset(
    kind
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST) and not issubclass(kind, _SHARED)
)
# The children of the commonest nodes, last first. Walking is the hottest code in kfix.
_BACKWARDS: dict[type[ast.AST], Callable[[Any], Sequence[ast.AST]]] = {
    ast.BinOp: attrgetter("right", "left"),
    ast.Subscript: attrgetter("slice", "value"),
    ast.AugAssign: attrgetter("value", "target"),
    ast.Attribute: lambda node: (node.value,),
    ast.UnaryOp: lambda node: (node.operand,),
    ast.Tuple: lambda node: node.elts[::-1],
    ast.Assign: lambda node: (node.value, *node.targets[::-1]),
    ast.Compare: lambda node: (*node.comparators[::-1], node.left),
    ast.Call: lambda node: (*node.keywords[::-1], *node.args[::-1], node.func),
    ast.keyword: lambda node: (node.value,),
    ast.Expr: lambda node: (node.value,),
    ast.If: lambda node: (*node.orelse[::-1], *node.body[::-1], node.test),
    ast.For: lambda node: (*node.orelse[::-1], *node.body[::-1], node.iter, node.target),
}
_NEVER_BIND = frozenset({ast.Constant, *_BACKWARDS})


def origin(node: ast.AST) -> Any:
    """The node of the parsed file that `node` is a copy or a variant of, or None."""
    return node.__dict__.get("origin")


def anchor(statement: ast.stmt) -> ast.stmt | None:
    """The statement of the parsed file whose place `statement` takes."""
    return statement.__dict__.get("anchor")


def tags(node: ast.AST) -> frozenset[Hashable]:
    """The steps that answer for this node. Replacements of a statement inherit its tags."""
    found: frozenset[Hashable] = node.__dict__.get("tags", frozenset())
    return found


def tag(node: ast.AST, step: Hashable) -> None:
    node.__dict__["tags"] = tags(node) | {step}


def mark_element_loop(loop: ast.For) -> None:
    loop.__dict__["is_element_loop"] = True


def is_element_loop(statement: ast.stmt) -> bool:
    """Whether kfix wrote this loop in place of array code."""
    return "is_element_loop" in statement.__dict__


def passed_as(argument: ast.expr, parameter: str) -> ast.expr:
    """A copy that remembers what its callee called it, in case it needs a name again."""
    copy = variant(argument)
    copy.__dict__["parameter"] = parameter
    return copy


def parameter_of(node: ast.expr) -> str | None:
    return node.__dict__.get("parameter")


def with_remark(statement: Node, comment: str) -> Node:
    """The printer puts it above the first statement of a kernel that has it."""
    statement.__dict__["remark"] = comment
    return statement


def remark_of(statement: ast.stmt) -> str | None:
    return statement.__dict__.get("remark")


def working_copy(parsed: Node) -> Node:
    def remember(old: ast.AST, new: ast.AST) -> None:
        new.__dict__["origin"] = old
        if isinstance(old, ast.stmt):
            new.__dict__["anchor"] = old

    return _copy(parsed, None, remember)


def clone(node: Node) -> Node:
    return _copy(node, None, None)


def substitute(node: Node, replacement: Callable[[ast.AST], ast.AST | None]) -> Node:
    """A copy of `node` in which each part that `replacement` answers for is swapped, top down."""
    return _copy(node, replacement, None)


def substitute_own(
    statement: ast.stmt, replacement: Callable[[ast.AST], ast.AST | None]
) -> ast.stmt:
    """Like `substitute`, but its blocks are shared, so that edits inside them still apply."""
    if not blocks(statement):
        return substitute(statement, replacement)
    header = {n: f for n, f in ast.iter_fields(statement) if isinstance(f, ast.expr)}
    return variant(statement, **{n: substitute(f, replacement) for n, f in header.items()})


def with_part(statement: ast.stmt, old: ast.AST, new: ast.expr) -> ast.stmt:
    return substitute_own(statement, lambda part: new if part is old else None)


def variant(node: Node, **fields: object) -> Node:
    """A shallow copy with other fields, printed in the original's layout where it still fits."""
    new = type(node).__new__(type(node))
    new.__dict__ = node.__dict__ | fields
    return new


def in_place_of(old: ast.stmt, new: Node) -> Node:
    """Let `new`, a statement of another kind, keep the comments of `old`."""
    new.__dict__["origin"] = origin(old)
    if isinstance(new, ast.Pass):
        new.__dict__["anchor"] = anchor(old)
    return new


def moved(statements: Iterable[ast.stmt]) -> None:
    """Mark statements as brought in from elsewhere, so that they take the place of an edit."""
    for statement in walk_statements(statements):
        statement.__dict__.pop("anchor", None)


def _copy(
    node: Node,
    replacement: Callable[[ast.AST], ast.AST | None] | None,
    on_copy: Callable[[ast.AST, ast.AST], None] | None,
) -> Node:
    def copy(value: Any) -> Any:
        if type(value) not in _NODES:
            return list(map(copy, value)) if isinstance(value, list) else value
        if replacement and (swapped := replacement(value)) is not None:
            return clone(swapped)
        new = ast.AST.__new__(type(value))
        fields = new.__dict__ = value.__dict__.copy()
        if type(value) not in _LEAVES:
            for name in value._fields:
                if name in fields:
                    fields[name] = copy(fields[name])
        if on_copy:
            on_copy(value, new)
        return new

    copied: Node = copy(node)
    return copied


def children(node: ast.AST) -> list[ast.AST]:
    if (kind := type(node)) in _LEAVES:
        return []
    if kind in _BACKWARDS:
        return [*_BACKWARDS[kind](node)[::-1]]
    found: list[ast.AST] = []
    fields = node.__dict__
    for name in node._fields:
        value: Any = fields.get(name)
        if type(value) in _NODES:
            found.append(value)
        elif type(value) is list:
            found += [item for item in value if type(item) in _NODES]
    return found


def walk(node: ast.AST, into_scopes: bool = True) -> Iterator[ast.AST]:
    """`node` and all below it, parents first."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        if (kind := type(current)) in _LEAVES:
            continue
        if kind in _BACKWARDS:
            stack += _BACKWARDS[kind](current)
        elif into_scopes or current is node or not isinstance(current, SCOPES):
            stack += reversed(children(current))


def blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The blocks that rules may edit: those of `if` and of loops."""
    return [statement.body, statement.orelse] if isinstance(statement, (ast.If, *LOOPS)) else []


def walk_statements(block: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        for inner in blocks(statement):
            yield from walk_statements(inner)


def own_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """The nodes of a statement, less those of the blocks that `walk_statements` visits."""
    match statement:
        case ast.If() | ast.While():
            return walk(statement.test)
        case ast.For():
            return chain(walk(statement.target), walk(statement.iter))
    return walk(statement)


def names_in(*nodes: ast.AST) -> set[str]:
    return {n.id for node in nodes for n in walk(node) if isinstance(n, ast.Name)}


def bound_names(*nodes: ast.AST) -> set[str]:
    """The names that running `nodes` may bind in their own scope."""
    found: set[str] = set()
    for node in nodes:
        for part in [node] if isinstance(node, SCOPES) else walk(node, into_scopes=False):
            if type(part) is ast.Name:
                if type(part.ctx) is not ast.Load:
                    found.add(part.id)
            elif type(part) not in _NEVER_BIND:
                found.update(_bound_by(part))
    return found


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.alias(name=name, asname=alias):
            return [alias or name.partition(".")[0]]
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.ExceptHandler(name=str(name)) | ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            return [name]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return [n.target.id for n in walk(node) if isinstance(n, ast.NamedExpr)]
    return []


def defaults(function: ast.FunctionDef) -> dict[str, ast.expr]:
    given = function.args
    positional = zip(reversed(given.posonlyargs + given.args), given.defaults[::-1], strict=False)
    pairs = (*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True))
    return {parameter.arg: default for parameter, default in pairs if default}


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[str]:
    given = function.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [parameter.arg for parameter in every if parameter]


def is_docstring(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False


def index_items(subscript: ast.Subscript) -> list[ast.expr]:
    index = subscript.slice
    return list(index.elts) if isinstance(index, ast.Tuple) else [index]


def same_code(a: Any, b: Any) -> bool:
    """Equal as code, whatever the positions, origins and load or store contexts."""
    if type(a) is not type(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(same_code, a, b))
    if not isinstance(a, ast.AST):
        return bool(a == b)
    fields = (name for name in a._fields if name != "ctx")
    return all(same_code(getattr(a, name, None), getattr(b, name, None)) for name in fields)


def apply_edits(block: list[ast.stmt], edits: Edits) -> None:
    """Replace statements in place. New statements take the anchor and tags of the old."""
    result: list[ast.stmt] = []
    for statement in block:
        for inner in blocks(statement):
            apply_edits(inner, edits)
        if statement not in edits:
            result.append(statement)
            continue
        replacements = [clone(new) for new in edits[statement]]
        for new in walk_statements(replacements):
            new.__dict__.setdefault("anchor", anchor(statement))
            new.__dict__["tags"] = tags(new) | tags(statement)
        result += replacements
    block[:] = result or ([ast.Pass()] if block else [])
