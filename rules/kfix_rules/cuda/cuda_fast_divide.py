from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.fast_math import FastMath
from kfix.facts.device.thread_identity import is_launched_only
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import anchor, walk
from kfix.transforms.options import has_option, with_option

_RISK = (
    "float32 quotients and roots move by two units in the last place; numbers under 1e-38 count "
    "as zero, and so do quotients by more than 8e37"
)


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, options = context.facts, context.facts.kernel.options
    if "rounding" not in context.settings.allow or statement is not _place(facts):
        return
    if has_option(facts.function, "fastmath") or not is_launched_only(facts):
        return
    if options.may_be_on("debug") or not _has_float32(facts):
        return
    effect = FastMath(facts)
    if effect.obstacle:
        raise Refusal(effect.obstacle)
    if not effect.approximated:
        return
    if facts.program.contexts(facts.kernel).may_use_mlir:
        raise Refusal("under numba-cuda-mlir, `fastmath` may do more than approximate")
    yield Change(
        "add `fastmath=True`, so that float32 divisions and roots take one instruction",
        {},
        decorators=with_option(context, "fastmath", ast.Constant(True)),
        risk=_RISK,
    )


def _place(facts: KernelFacts) -> ast.stmt | None:
    """The change is to the whole kernel, so one statement of the author's stands for it."""
    return next(filter(anchor, reversed(facts.function.body)), None)


def _has_float32(facts: KernelFacts) -> bool:
    values = map(facts.value, walk(facts.function))
    return any(isinstance(v, (Array, Scalar)) and v.dtype.only == "float32" for v in values)


_EXAMPLE = """
        def direction(v):
            i = np.uint64(cuda.grid(1))
            v[i, 2] = v[i, 0] / math.sqrt(v[i, 0] ** 2 + v[i, 1] ** 2)
    """
RULE = Rule(
    name="cuda-fast-divide",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    sets_options=True,
    summary="On CUDA, under `--allow rounding`, approximate float32 divisions and roots.",
    why="""
        An exact float32 division or root is a dozen instructions and a branch to a slow path. The
        approximate ones take one or two, so `1 / math.sqrt(x)` is as short as `libdevice.rsqrtf`,
        which Numba's simulator lacks.
    """,
    safety="""
        The option covers the kernel and its device functions, so none may have anything else that
        it changes, such as a float32 `sin`, `exp`, `floor` or `%`. Quotients and roots may reach
        nothing but float arrays and casts to floats, though a root may be compared with 0.
        Subnormal float32 numbers count as zero everywhere. Without a GPU, `tune` compares results
        with exact divisions and roots, so it does not see these errors.
    """,
    before=f"""
        @cuda.jit("void(f4[:, ::1])"){_EXAMPLE}""",
    after=f"""
        @cuda.jit("void(f4[:, ::1])", fastmath=True){_EXAMPLE}""",
)
