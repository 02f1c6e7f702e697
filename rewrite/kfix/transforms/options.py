"""A kernel's decorator with one more option."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.discover.options import Target
from kfix.rule import Refusal
from kfix.source.text import comments_in
from kfix.syntax.tree import variant


def has_option(function: ast.FunctionDef, name: str) -> bool:
    """As it is written now, which the kernel's `Options` do not follow."""
    keywords = (k for each in function.decorator_list for k in getattr(each, "keywords", ()))
    return any(keyword.arg == name for keyword in keywords)


def with_option(context: Context, name: str, value: ast.expr) -> list[ast.expr]:
    """Refuses unless the decorator alone says how the body is compiled."""
    facts = context.facts
    kernel, decorators = facts.kernel, facts.function.decorator_list
    options, contexts = kernel.options, facts.program.contexts(kernel)
    plain = "cuda.jit" if options.target is Target.CUDA else "njit"
    is_plain = options.decorator == plain and not (options.is_by_wrapper or kernel.twin_of)
    if not is_plain or len(decorators) != 1 or options.has_unknown_flags or kernel.runs_as_python:
        raise Refusal(f"its decorator is not a plain `{plain}`")
    if contexts.compilations or options.may_be_on("inline") or has_option(facts.function, name):
        raise Refusal(f"`{name}` is decided elsewhere")
    written = kernel.node.decorator_list[0]
    if comments_in(facts.program.module.source.lines[written.lineno - 1 : written.end_lineno]):
        raise Refusal("its decorator has a comment, which could be misplaced")
    keyword = ast.keyword(name, value)
    if isinstance(old := decorators[0], ast.Call):
        return [variant(old, keywords=[*old.keywords, keyword])]
    return [ast.Call(old, [], [keyword])]
