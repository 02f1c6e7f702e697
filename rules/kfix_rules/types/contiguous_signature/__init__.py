from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.scopes import Written
from kfix.facts.infer.signatures import signatures
from kfix.facts.structure.pruning import preamble_length
from kfix.rule import Change, Refusal, Rule
from kfix.source.text import comments_in
from kfix.syntax.tree import LOOPS, origin, same_code, substitute, variant, walk
from kfix_rules.types.contiguous_signature.layout_use import returned_array, use_of_layout


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    function, options = facts.function, facts.kernel.options
    if [statement] != function.body[preamble_length(function.body) :][:1]:
        return
    if not isinstance(options.signatures, Written) or options.may_be_on("device"):
        return
    decorator = _decorator_with(function, options.signatures.node)
    if (
        decorator is None
        or options.is_by_wrapper
        or options.decorator not in ("njit", "cuda.jit")
        or not signatures(options)
    ):
        return
    written = decorator.args[0]
    old = written.elts if isinstance(written, ast.List) else [written]
    loose = [[_is_any_layout(kind) for kind in _parameters(_parsed(each))] for each in old]
    if not any(loose[0]) or any(each != loose[0] for each in loose):
        return  # the author has chosen where layouts matter
    if options.decorator == "njit" and not any(isinstance(n, LOOPS) for n in walk(function)):
        return
    if facts.program.contexts(facts.kernel).is_first_class:
        raise Refusal("it is used as a value, and a first-class function has one signature")
    if options.decorator == "cuda.jit" and not isinstance(written, ast.List):
        raise Refusal("given a list of signatures, `forall` would compile for other types")
    if facts.program.contexts(facts.kernel).has_signatures_read:
        raise Refusal("other code reads the list of its signatures")
    callees = facts.program.callees(facts.kernel)
    if any(facts.kernel in facts.program.reached_from(callee) for callee in callees):
        raise Refusal("it is recursive, and would call itself before all its signatures exist")
    is_result_open = not all(isinstance(_parsed(each), ast.Call) for each in old)
    if use := use_of_layout(facts) or (returned_array(facts) if is_result_open else None):
        raise Refusal(f"`{ast.unparse(use)[:48]}` may depend on the layout that is declared")
    was = origin(decorator)
    if comments_in(facts.program.module.source.lines[was.lineno - 1 : was.end_lineno]):
        raise Refusal("its decorator has a comment, which could be misplaced")
    both = ast.List([*map(_contiguous, old), *old], ast.Load())
    new = variant(decorator, args=[both, *decorator.args[1:]])
    decorators = [new if each is decorator else each for each in function.decorator_list]
    yield Change("add a signature for contiguous arrays", {}, decorators=decorators)


def _decorator_with(function: ast.FunctionDef, signature: ast.AST) -> ast.Call | None:
    """The only one, as long as its signatures are those that the facts were read from."""
    match function.decorator_list:
        case [ast.Call(args=[first, *_]) as only] if origin(first) is signature:
            return only if same_code(first, signature) else None
    return None


def _parsed(signature: ast.expr) -> ast.expr:
    if isinstance(signature, ast.Constant) and isinstance(signature.value, str):
        return ast.parse(signature.value.strip(), mode="eval").body
    return signature


def _parameters(signature: ast.expr) -> list[ast.expr]:
    return getattr(signature, "args", None) or getattr(signature, "elts", [])


def _is_any_layout(kind: ast.expr) -> bool:
    if not isinstance(kind, ast.Subscript):
        return False
    return all(isinstance(axis, ast.Slice) and not axis.step for axis in _axes(kind))


def _axes(kind: ast.Subscript) -> list[ast.expr]:
    return kind.slice.elts if isinstance(kind.slice, ast.Tuple) else [kind.slice]


def _contiguous(signature: ast.expr) -> ast.expr:
    parsed = _parsed(signature)
    kinds = [k for k in _parameters(parsed) if isinstance(k, ast.Subscript) and _is_any_layout(k)]
    last = [_axes(kind)[-1] for kind in kinds]
    if parsed is signature:
        return substitute(
            signature, lambda n: ast.Slice(step=ast.Constant(1)) if n in last else None
        )
    assert isinstance(signature, ast.Constant)
    text = str(signature.value).strip()
    if not text.isascii() or "\n" in text:
        return ast.Constant(ast.unparse(_contiguous(parsed)))
    for axis in reversed(last):
        text = f"{text[: axis.col_offset]}::1{text[axis.end_col_offset :]}"
    return ast.Constant(text)


RULE = Rule(
    name="contiguous-signature",
    target=None,
    propose=propose,
    may_lose=True,
    is_habit=True,
    summary="Give a `[:]` signature a contiguous one beside it.",
    why="""
        `float64[:]` makes Numba multiply every index by a stride that it reads at run time, even
        if the array is contiguous, and that defeats vectorising. The price is a second compilation.
    """,
    safety="""
        The old signature stays, for other layouts. Neither the kernel nor its callees may use
        anything whose result depends on the declared layout, such as `ravel`, `.T` or `@`. A CUDA
        kernel must have a list of signatures already: one signature converts every launch's
        arguments, but with a list, `forall` and `specialize` compile for the arguments' own types.
    """,
    before="""
        @njit("void(float64[:], float64)")
        def scale(x, a):
            for i in range(x.shape[0]):
                x[i] *= a
    """,
    after="""
        @njit(["void(float64[::1], float64)", "void(float64[:], float64)"])
        def scale(x, a):
            for i in range(x.shape[0]):
                x[i] *= a
    """,
)
