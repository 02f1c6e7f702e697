"""Rewriting a copy of a callee, with what one call is known to pass."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain.values import Scalar
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import Twin
from kfix.facts.uses.bare_numbers import shows_bare_number
from kfix.facts.uses.escape import takes_tuple
from kfix.lowering.tuples import as_element, tuple_length
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import (
    apply_edits,
    clone,
    names_in,
    parameters,
    substitute,
    variant,
    walk,
    walk_statements,
)
from kfix_rules.arrays.twin_call.buffers import buffers_of, take_as_parameters
from kfix_rules.arrays.twin_call.site import Site

Swaps = dict[ast.AST, ast.AST]


def twin_for(context: Context, site: Site) -> str:
    """The name that it goes by. The engine asks again after every step, so answers are kept."""
    twins, settings = context.facts.program.twins, context.settings
    form = (
        site.returns_vector,
        site.vector_items,
        site.handed,
        site.lends,
        site.is_hot,
        *site.kernels.items(),
    )
    key = site.function, site.known.key, site.tuples, form, settings.allow, settings.ignore
    if key not in twins.attempts:
        twins.attempts[key] = Refusal("it is recursive")
        try:
            twins.attempts[key] = context.facts.program.add_twin(_built(context, site))
        except Refusal as refusal:
            twins.attempts[key] = Refusal(refusal.reason)
    if isinstance(answer := twins.attempts[key], Exception):
        raise answer
    return answer


def _built(context: Context, site: Site) -> Twin:
    kernel = context.facts.program.twin_kernel(site.callee, site.is_hot)
    if site.lends:
        context.facts.program.twins.borrowing.add(kernel)
    done = context.specialise(kernel, _start(context, site), site.known.assumed, context.settings)
    function, buffers = done.context.facts.function, buffers_of(done.context.facts)
    swaps, accepting = Swaps(), set[str]()
    for name in parameters(function):
        own = _for_tuple(done.context, name)
        if own is not None and (name in site.tuples or not own):
            swaps, accepting = swaps | own, accepting | {name}
    function = substitute(function, swaps.get)
    take_as_parameters(function, buffers)
    if any(map(placeholders.is_placeholder, walk(function))):
        raise Refusal("kfix cannot write its result as a tuple")
    return Twin(kernel, function, frozenset(accepting), tuple(buffers), done.allocations, done.risk)


def _start(context: Context, site: Site) -> ast.FunctionDef:
    def by_own_name(node: ast.AST) -> ast.AST | None:
        name = site.kernels.get(node.id) if isinstance(node, ast.Name) else None
        return build.name(name) if name else None

    function = substitute(site.function, by_own_name) if site.kernels else clone(site.function)
    for listed in (function.args.posonlyargs, function.args.args):
        listed[:] = [parameter for parameter in listed if parameter.arg not in site.kernels]
    ends = [s for s in walk_statements(function.body) if isinstance(s, ast.Return)]
    nodes = list(walk(function))
    if len(ends) < sum(isinstance(node, ast.Return) for node in nodes) or (
        site.kernels and any(isinstance(node, ast.Lambda) for node in nodes)
    ):
        raise Refusal("it holds a closure, or returns from a `try` or a `with`")
    for end in ends:
        if site.returns_vector and end.value:
            end.value = placeholders.lasting(placeholders.TUPLE, end.value)
        for position in site.vector_items:
            assert isinstance(end.value, ast.Tuple)
            end.value.elts[position] = placeholders.lasting(
                placeholders.TUPLE, end.value.elts[position]
            )
    if site.handed:
        apply_edits(function.body, {ends[0]: _handing(context, function, ends[0], site)})
    return function


def _handing(
    context: Context, function: ast.FunctionDef, end: ast.Return, site: Site
) -> list[ast.stmt]:
    """Each result gets a name, under which it may become a buffer."""
    taken = names_in(function) | set(parameters(function))
    pool = NamePool(lambda name: name in taken or context.is_global(name))
    items = list(getattr(end.value, "elts", ()) if site.is_unpacked else filter(None, [end.value]))
    ahead: list[ast.stmt] = []
    for position, item in enumerate(items[: max(site.handed) + 1]):
        if not isinstance(item, (ast.Name, ast.Constant)):
            items[position] = build.name(name := pool.fresh("out", "result"))
            ahead.append(build.assign(name, item))
        if position in site.handed:
            items[position] = placeholders.lasting(placeholders.HANDED, items[position])
    return [*ahead, variant(end, value=build.index(items))]


def _for_tuple(context: Context, parameter: str) -> Swaps | None:
    """What lets the finished code take a tuple as well as a vector; None if nothing does."""
    facts, swaps = context.facts, Swaps()
    if not (tuple_length(facts.entry.get(parameter)) and facts.is_plain_local(parameter)):
        return None
    for read in facts.flow.mentions.get(parameter, ()):
        seen = facts.flow.definitions_seen(read)
        if facts.function not in seen:
            continue
        if len(seen) > 1 or not isinstance(read.ctx, ast.Load):
            return None
        match parent := facts.parents[read]:
            case ast.Subscript(ctx=ast.Load()) if _is_item(facts, parent, read):
                if (item := as_element(context, parent, parent)) is not parent:
                    swaps[parent] = item
            case ast.Attribute(attr="size") if length := context.builtin("len"):
                swaps[parent] = build.call(length, read)
            case ast.Attribute(attr="shape") if length := context.builtin("len"):
                if not isinstance(facts.value(whole := facts.parents[parent]), Scalar):
                    return None
                if not isinstance(getattr(whole, "slice", None), ast.Constant):
                    return None
                swaps[whole] = build.call(length, read)
            case _ if not _takes_either(facts, read):
                return None
    return swaps


def _is_item(facts: KernelFacts, node: ast.Subscript, vector: ast.Name) -> bool:
    index = facts.value(node.slice)
    is_whole = isinstance(index, Scalar) and index.integer is not None
    is_plain = not any(isinstance(part, ast.Subscript) for part in walk(node.slice))
    position = getattr(index, "constant", None) or 0
    length = tuple_length(facts.value(vector)) or 0
    return node.value is vector and is_whole and is_plain and -length <= position < length


def _takes_either(facts: KernelFacts, read: ast.expr) -> bool:
    match parent := facts.parents[read]:
        case ast.Assign(targets=[ast.Tuple(elts=targets)]):
            fits = len(targets) == tuple_length(facts.value(read))
            are_names = all(isinstance(target, ast.Name) for target in targets)
            return fits and are_names and not shows_bare_number(facts, read)
        case ast.Call(func=function) if facts.library(function) == "builtins.len":
            return True
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper, step=None), ctx=ast.Load()):
            bounds = (b.operand if isinstance(b, ast.UnaryOp) else b for b in (lower, upper) if b)
            is_constant = all(isinstance(bound, ast.Constant) for bound in bounds)
            return is_constant and takes_tuple(facts, parent)
    return takes_tuple(facts, read)
