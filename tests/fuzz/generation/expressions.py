"""Random scalar and array expressions, of at most a given kind."""

from collections.abc import Callable

from generation.draft import COMPLEX, REAL, WHOLE, Draft, kind_of, numpy_type
from generation.subscripts import element, view

Leaf = Callable[[int], str]
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
REDUCTIONS = ("sum", "sum", "sum", "prod", "min", "max", "argmin", "argmax", "mean")


def constant(draft: Draft, kind: int) -> str:
    if kind == WHOLE or draft.chance(0.3):
        is_rare = not draft.is_smooth and draft.chance(0.2)
        return str(draft.pick(0, -1, 100, 16777217) if is_rare else draft.pick(1, 2, 3))
    if not draft.is_smooth and draft.chance(0.15):
        return draft.pick("0.0", "-0.0", "1e300", "-1.5", "(10 ** -1)")
    return draft.pick("0.5", "0.1", "2.0", "1.0", "0.3")


def scalar_leaf(draft: Draft, kind: int) -> str:
    named = [v.name for v in draft.local if not v.axes and kind_of(v.dtype) <= kind]
    if named and draft.chance(0.4):
        return draft.pick(*named)
    if draft.chance(0.12):
        return draft.scalar_parameter(draft.some_dtype(kind))
    if draft.counters and not draft.is_smooth and draft.chance(0.15):
        return draft.pick(*draft.counters).name
    if not draft.counters:
        return draft.scalar_parameter(draft.some_dtype(kind))
    return element(draft, draft.array(kind, ""))


def scalar(draft: Draft, kind: int, depth: int = 1) -> str:
    return combine(draft, kind, depth, lambda k: scalar_leaf(draft, k))


def around(draft: Draft, kind: int, core: str, depth: int = 1) -> str:
    """A scalar expression that has `core` in it."""
    if depth == 0 or draft.chance(0.35):
        return core
    other = constant(draft, kind) if draft.chance(0.3) else scalar_leaf(draft, kind)
    return around(draft, kind, _binary(draft, kind, core, other), depth - 1)


def array_expression(
    draft: Draft, kind: int, axes: str, depth: int = 1, is_trimmed: bool = False
) -> str:
    def leaf(leaf_kind: int) -> str:
        array = draft.array(leaf_kind, axes)
        if not draft.is_smooth and draft.chance(0.1):
            if is_trimmed:
                return f"np.diff({view(draft, array, axes)})"
            if len(axes) == 1:
                return f"np.roll({view(draft, array, axes)}, {draft.pick(1, -1, 2, -11)})"
        return view(draft, array, axes, is_trimmed)

    def second(leaf_kind: int) -> str:
        if draft.chance(0.3):
            return scalar_leaf(draft, leaf_kind)
        if axes[1:] and not draft.parallel and draft.chance(0.15):  # broadcast along rows
            return view(draft, draft.array(leaf_kind, axes[1:]), axes[1:], is_trimmed)
        return leaf(leaf_kind)

    return combine(draft, kind, depth, leaf, second)


def combine(draft: Draft, kind: int, depth: int, leaf: Leaf, second: Leaf | None = None) -> str:
    """With `second`, `leaf` gives arrays and `second` gives what may be combined with them."""
    if depth <= 0:
        return leaf(kind)
    first = combine(draft, kind, depth - draft.pick(1, 1, 2), leaf, second)
    if draft.chance(0.2):
        return _unary(draft, kind, first, second is not None)
    other = constant(draft, kind) if draft.chance(0.3) else (second or leaf)(kind)
    if kind < COMPLEX and not draft.is_smooth and draft.chance(0.12):
        return _choice(draft, first, other, second is not None)
    return _binary(draft, kind, first, other)


def _binary(draft: Draft, kind: int, a: str, b: str) -> str:
    if draft.is_smooth:
        signs = ["+", "*"] + ["/"] * (kind > WHOLE)
    else:
        signs = ["+", "+", "-", "-", "*", "*"] + ["/"] * (kind > WHOLE)
        if kind < COMPLEX and not draft.is_cuda and draft.chance(0.4):
            signs += ["//", "%"]
        if kind == WHOLE and draft.dtype != "uint64":  # which turns into float64
            signs += [draft.pick("&", "|", "^")]
    a, b = (a, b) if draft.chance(0.7) else (b, a)
    return f"({a} {draft.pick(*signs)} {b})"


def _unary(draft: Draft, kind: int, a: str, is_array: bool) -> str:
    library = "math" if draft.is_cuda or (not is_array and draft.chance(0.5)) else "np"
    options = [f"({a} ** 2)"]
    if not draft.is_smooth:
        options += [f"(-{a})", f"np.abs({a})" if is_array else f"abs({a})"]
    if is_array and kind < COMPLEX and not draft.is_smooth:
        bounds = f"{constant(draft, kind)}, {draft.pick(constant, scalar_leaf)(draft, kind)}"
        options += [f"np.clip({a}, {bounds})", f"np.round({a})", f"np.power({a}, 2)"]
        if kind == WHOLE:  # a float that does not fit has no defined integer
            options += [f"({a}).astype(np.{draft.pick('int8', 'int32', 'int64')})"]
    if kind == REAL:
        options += [f"{library}.sqrt({a})"]
        if not draft.is_smooth:
            options += [f"{library}.{draft.pick('sin', 'exp', 'tanh')}({a})"]
        if not is_array:
            options += [f"{numpy_type(draft.pick('float32', 'float64'))}({a})"]
    return draft.pick(*options)


def _choice(draft: Draft, a: str, b: str, is_array: bool) -> str:
    test = f"{a} {draft.pick(*COMPARISONS)} {b}"
    if is_array:
        other = draft.pick("fmin", "fmax", "add", "subtract", "multiply", "mod", "fmod")
        both = f"np.logical_{draft.pick('and', 'or', 'xor')}({test}, {a})"
        ufuncs = (f"np.{name}({a}, {b})" for name in ("maximum", "minimum", other))
        return draft.pick(*ufuncs, f"np.where({draft.pick(test, test, both)}, {a}, {b})")
    return draft.pick(f"max({a}, {b})", f"min({a}, {b})", f"({a} if {test} else {b})", f"({test})")


def condition(draft: Draft) -> str:
    sign = draft.pick(*COMPARISONS)
    if draft.counters and (draft.is_smooth or draft.chance(0.5)):
        counter = draft.pick(*draft.counters)
        edge = draft.pick("0", "1", f"{draft.length(counter.axis)} - 1")
        return f"{counter.name} {sign} {edge}"
    if draft.is_smooth:
        return f"{draft.scalar_parameter('int64', is_small=True)} {sign} 1"
    return f"{scalar(draft, REAL, 0)} {sign} {constant(draft, REAL)}"


def mask(draft: Draft, axes: str, subject: str = "") -> str:
    subject = subject or array_expression(draft, REAL, axes, draft.pick(0, 0, 1))
    other = draft.one_of(
        lambda: constant(draft, REAL),
        lambda: scalar_leaf(draft, REAL),
        lambda: array_expression(draft, REAL, axes, 0),
    )
    test = f"({subject} {draft.pick(*COMPARISONS)} {other})"
    return f"({test} {draft.pick('&', '|')} {mask(draft, axes)})" if draft.chance(0.12) else test


def reduction(draft: Draft, kind: int, axes: str, depth: int = 1) -> str:
    if draft.is_smooth and len(axes) == 1 and draft.is_pure and draft.chance(0.7):
        a, b = (array_expression(draft, kind, axes, 0) for _ in range(2))
        return draft.pick(f"np.dot({a}, {b})", f"({a} @ {b})", f"np.linalg.norm({a} + {b})")
    if not draft.is_smooth and draft.chance(0.2):
        return f"np.{draft.pick('any', 'all', 'count_nonzero', 'sum')}({mask(draft, axes)})"
    names = REDUCTIONS[:4] if draft.is_smooth or kind == COMPLEX else REDUCTIONS
    name = draft.pick(*(n for n in names if n != "mean" or kind > WHOLE))
    operand = array_expression(draft, kind, axes, depth)
    if len(axes) == 1 and not draft.is_smooth and draft.chance(0.2):
        operand = f"{array_expression(draft, kind, axes, depth - 1)}[{mask(draft, axes)}]"
    return draft.pick(f"np.{name}({operand})", f"{operand}.{name}()")
