"""Runs of whole-array statements, with calls of `@vectorize` kernels among them."""

from generation.array_statements import consume
from generation.draft import REAL, Draft, suite
from generation.expressions import array_expression, scalar
from generation.statements import meddling, sometimes, tempts


def _ufunc(draft: Draft) -> str:
    name = draft.fresh(["blend", "other_blend"])
    loops = draft.pick("", "", '(["f8(f8, f8)"])', '(["f4(f4, f4)", "f8(f8, f8)"])')
    result = draft.pick("a / 3 + b", "a * 0.5 if a > b else b * 1.0", "math.tanh(a) - b")
    lines = suite(f"def {name}(a, b)", [f"return {result}"])
    draft.helpers.append("\n".join(["from numba import vectorize", f"@vectorize{loops}", *lines]))
    return name


@tempts("prange-elements", in_loop=0.2, dtypes="float64 float64 float64 float32")
@tempts("fuse-temporary element-loop", in_loop=0.9, dtypes="float64 float32")
def vectorized_run(draft: Draft) -> list[str]:
    axis, ufunc = draft.some_axis(), _ufunc(draft)
    value, lines = array_expression(draft, REAL, axis, draft.pick(0, 1)), []
    for _ in range(draft.pick(1, 2, 2, 3)):
        other = draft.pick(array_expression(draft, REAL, axis, 0), scalar(draft, REAL, 0))
        array = draft.declare("float64", axis)
        lines += [f"{array.name} = {ufunc}({value}, {other})", *sometimes(draft, 0.1, meddling)]
        name = array.name
        value = draft.pick(
            name, f"{name} * {name}", f"np.where({name} > 0, {name}, {name} * {name})"
        )
    return [*lines, *consume(draft, array)]
