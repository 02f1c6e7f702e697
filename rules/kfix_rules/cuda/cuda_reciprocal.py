from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.first_iteration import always_reaches
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import constant_value, stays_float
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import bound_names, own_nodes, substitute, substitute_own, variant, walk
from kfix.transforms.sites import cast

_RISK = "the last digits, and quotients by a number whose reciprocal overflows"
_HIGHEST_POWER = 4


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, options = context.facts, context.facts.kernel.options
    if options.may_be_on("fastmath") or options.may_be_on("debug"):
        return  # the compiler does it itself; or a division by zero raises
    if isinstance(statement, ast.While):
        return  # its test runs again after the body
    for first, divisor in _divisions(facts, own_nodes(statement)):
        group = _sharing(facts, statement, divisor)
        if len(group) < 2 or not always_reaches(facts, [statement], [first]):
            continue
        if not all(stays_float(facts, division) for division in group):
            raise Refusal(f"a quotient by `{divisor.id}` may decide an integer or a comparison")
        message = f"divide by `{divisor.id}` once, and multiply by the reciprocal"
        if "rounding" not in context.settings.allow:
            raise Advice(f"`--allow rounding` could {message}", habit="repeated divisions")
        yield _change(context, statement, divisor, group, message)


def _divisions(
    facts: KernelFacts, nodes: Iterator[ast.AST]
) -> Iterator[tuple[ast.BinOp, ast.Name]]:
    """By a variable or a small power of it, in that variable's own precision."""
    for node in nodes:
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)):
            continue
        match node.right:
            case ast.BinOp(left=ast.Name() as name, op=ast.Pow(), right=ast.Constant(int(power))):
                if not 1 < power <= _HIGHEST_POWER:
                    continue
            case ast.Name() as name:
                pass
            case _:
                continue
        dtype = _float_dtype(facts, name)
        if dtype and dtype == _float_dtype(facts, node) and constant_value(facts, name) is None:
            yield node, name


def _float_dtype(facts: KernelFacts, node: ast.AST) -> str | None:
    value = facts.value(node)
    dtype = value.dtype.only if isinstance(value, Scalar) else None
    return dtype if dtype in dtypes.FLOATS else None


def _sharing(facts: KernelFacts, first: ast.stmt, divisor: ast.Name) -> list[ast.BinOp]:
    """The divisions by it from this statement on, for as long as it keeps its value."""
    block, group = facts.block_of(first), list[ast.BinOp]()
    if not facts.is_plain_local(divisor.id) or divisor.id not in facts.frame.local_names:
        return group
    for statement in block[block.index(first) :]:
        if divisor.id in bound_names(statement):
            break
        found = _divisions(facts, walk(statement, into_scopes=False))
        group += [division for division, name in found if name.id == divisor.id]
    return group


def _change(
    context: Context, first: ast.stmt, divisor: ast.Name, group: list[ast.BinOp], message: str
) -> Change:
    facts, name = context.facts, context.names().fresh(f"inv_{divisor.id}")

    def product(node: ast.AST) -> ast.AST | None:
        if not isinstance(node, ast.BinOp) or node not in group:
            return None
        factor: ast.expr = build.name(name)
        if isinstance(node.right, ast.BinOp):
            factor = variant(node.right, left=factor)
        return ast.BinOp(substitute(node.left, product), ast.Mult(), factor)

    is_single = _float_dtype(facts, divisor) == "float32"
    one = cast(context, "float32", ast.Constant(1)) if is_single else ast.Constant(1.0)
    edits = {s: [substitute_own(s, product)] for s in map(facts.statement_of, group)}
    edits[first].insert(0, build.assign(name, ast.BinOp(one, ast.Div(), build.name(divisor.id))))
    return Change(message, edits, risk=_RISK)


RULE = Rule(
    name="cuda-reciprocal",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, under `--allow rounding`, share one reciprocal among several divisions.",
    why="""
        An exact float division is a dozen instructions and a branch to a slow path, and a product
        is one. In float32, cuda-fast-divide then shortens the division that is left.
    """,
    safety="""
        The divisor must be a float variable, and each quotient of its dtype. The quotients may
        reach nothing but float arrays and casts to floats, so no index changes. The last digits
        move, and the reciprocal of a subnormal number overflows.
    """,
    before="""
        @cuda.jit("void(f4[:, ::1])")
        def normalise(v):
            i = cuda.grid(1)
            size = math.sqrt(v[i, 0] ** 2 + v[i, 1] ** 2)
            v[i, 0] = v[i, 0] / size
            v[i, 1] = v[i, 1] / size
    """,
    after="""
        @cuda.jit("void(f4[:, ::1])")
        def normalise(v):
            i = cuda.grid(1)
            size = math.sqrt(v[i, 0] ** 2 + v[i, 1] ** 2)
            inv_size = np.float32(1) / size
            v[i, 0] = v[i, 0] * inv_size
            v[i, 1] = v[i, 1] * inv_size
    """,
)
