"""Library functions and constructs on operands of any dtypes, for the type oracle.

In a form, `$s` is a real scalar, `$z` any scalar and `$w` a whole one. `$v` is a vector, `$m` a
matrix, `$k` a vector of integers and `$b` one of truth values. `$T` is a NumPy type.
"""

import re

from case import Parameter
from generation.draft import COMPLEX, DTYPES, REAL, WHOLE, Draft, kind_of, numpy_type
from generation.statements import tempts
from kfix.facts.domain.dtypes import INTEGERS
from kfix.facts.functions.forms import Ufunc
from kfix.facts.functions.row import Precision
from kfix.facts.functions.table import BY_PATH, FUNCTIONS

_UFUNCS = dict(
    sorted((f.form.name, f.parameters.required) for f in FUNCTIONS if isinstance(f.form, Ufunc))
)
_SMOOTH = sorted(
    p.removeprefix("math.")
    for p, f in BY_PATH.items()
    if p.startswith("math.") and f.precision is Precision.ALL
)
_OF_TWO = ("atan2", "copysign", "hypot", "pow")
_MATH = [
    f"math.{name}($s, $s)" if name in _OF_TWO else f"math.{name}($s)"
    for name in (*_SMOOTH, *_OF_TWO * 3, *("floor", "ceil", "trunc") * 2, "isnan")
]
_SCALARS = """
    abs($z); int($s); float($s); $T($s); pow($z, $s); divmod($w, $w); divmod($s, $s); round($s);
    min($s, $s); max($s, $s); min($s, $s, $s); max(($s, $s)); $z.real; $z.imag; -$z; +$z; ~$w;
    not $z; $z ** $s; $s ** 2; $s ** -1; $s // $s; $s % $s; $z / $z; $z * $z; $w << $w; $w & $w;
    $z if $s else $z; $s and $s; $s or $s or $s; $s < $s < $s; ($s, $z)[1]; ($s, $s)[$w];
    $z * 10 ** -3; $w & (1 << 64) - 1; $w + 2 ** 63
"""
_ARRAYS = """
    np.array([$z, $z]); np.array([$s, $s, $s]); np.array(($s, $s)); np.array([[$s], [$s]]);
    np.array([$s], $T); np.array($s); np.full(3, $z); np.full((2, 3), $s, $T); np.full_like($m, $s);
    np.zeros_like($m); np.ones_like($m.T); np.zeros_like($v, $T); np.zeros($m.shape, $v.dtype);
    np.zeros((), $T); np.eye(2); np.identity(2, dtype=$T); $m.copy(); $m.T.copy(); np.copy($m.T);
    $m.astype($T); $m.T.astype($T); $m.T + $m; $m.T * $z; -$m.T; $m + $v; $v ** $s; $s ** $v;
    $v // $v; $v / $v; $k << $w; ~$k; $v < $s; abs($v); np.dot($v, $v); $m @ $v; $m.T @ $m.T;
    np.outer($v, $v); np.cross($v, $v); np.trace($m); np.linalg.norm($v); np.linalg.norm($m, 1);
    np.where($b, $v, $v); np.where($b, $v, $z); np.where($b, $s, $s); np.where($m.T > 0, $m.T, $s);
    np.append($v, $z); np.append($m, $v); np.round($v); np.round($m.T); np.round($s); np.diff($v);
    np.clip($v, $s, $s); np.clip($m.T, 0, 1); np.diff($m.T); np.roll($v, $w); $m.sum(axis=0);
    np.sum($m.T, axis=1); np.sum($m, -1); np.count_nonzero($m, axis=0); np.sum($z); np.max($s);
    np.mean($s); np.prod($s); min($v); len($m); $m.size; $m.shape[::-1]; $m[$w]; $m[:, $w]; $m[$k];
    $m[$b]; $m[$w, $k]; $m[$k, $w]; $m.T[$k]; $m[None]; $m[..., 0]; $m.T[:, 1:]; $m.T[:, :];
    $m[(0, 1)]; $m[$m > 0]; $m.T.T; $v.T; [$s, $s][0]; max([$s, $s])
"""
_REDUCTIONS = "sum prod mean min max argmin argmax any all std var"
# These leave their value in `$r`.
_BRANCHES = (
    "$r = $z\n$r += $z",
    "$r = $s\nif $s > 0:\n    $r = $s",
    "$r = $s\nif $s > 0:\n    $r = $s\nelif $s > 1:\n    $r = $s",
    "$r = $s\nfor _ in range(3):\n    $r = $r * $s",
    "$r = $w\nwhile $r > 1:\n    $r //= 2",
    "$r = 0\nfor $r in range($w):\n    pass",
    "for $r in range($w, $w):\n    abs($r)",
    "for $r in range($w, $w, $w):\n    abs($r)",
)
_WITH_ARRAYS = (
    "$r = $v.copy()\n$r += $s",
    "$r = $z\n$r += $v",
    "$r = $m\nif $s > 0:\n    $r = $r.T",
    "for $r in $m:\n    abs($r[0])",
    "for $r in enumerate($v):\n    abs($r[1])",
    "for $r in zip($v, $m):\n    abs($r[0])",
)


def _forms(text: str) -> list[str]:
    return [form.strip() for form in text.split(";")]


def _form(draft: Draft) -> str:
    def ufunc() -> str:
        name = draft.pick(*_UFUNCS)
        operands = (draft.pick("$z", "$v", "$m.T") for _ in range(_UFUNCS[name]))
        return f"np.{name}({', '.join(operands)})"

    ways = [
        lambda: draft.pick(*_MATH),
        lambda: draft.pick(*_forms(_SCALARS)),
        lambda: draft.pick(*_BRANCHES),
    ]
    if not draft.is_cuda:
        ways += [lambda: draft.pick(*_forms(_ARRAYS), *_WITH_ARRAYS)] * 5
        ways += [ufunc, lambda: f"np.{draft.pick(*_REDUCTIONS.split())}($m)"]
    return draft.one_of(*ways)


def _operand(draft: Draft, letter: str) -> str:
    kind = {"s": REAL, "w": WHOLE, "k": WHOLE}.get(letter, COMPLEX)
    options = [dtype for dtype in DTYPES if kind_of(dtype) <= kind]
    options = [dtype for dtype in options if letter != "k" or dtype in INTEGERS]
    dtype = draft.dtype if draft.dtype in options and draft.chance(0.4) else draft.pick(*options)
    if letter == "T":
        return numpy_type(dtype)
    if letter in "szw" and draft.chance(0.15):
        return draft.pick(*("(2)", "True", "(0.5)", "(1j)")[: kind + 2])
    axes = {"v": "3", "k": "3", "b": "3", "m": "33"}.get(letter, "")
    layout = draft.pick(*"CCAF") if axes[1:] else "C"
    name = draft.fresh()
    dtype = "bool" if letter == "b" else dtype
    is_small = letter == "w" and dtype != "bool"
    draft.parameters.append(Parameter(name, dtype, axes, layout, is_small=is_small))
    return name


def filled(draft: Draft, form: str) -> list[str]:
    result = draft.fresh()
    text = (form if "$r" in form else f"$r = {form}").replace("$r", result)
    return re.sub(r"\$(\w)", lambda mark: _operand(draft, mark[1]), text).splitlines()


@tempts("element-loop", trap="library-call", on="cpu cuda", in_loop=0)
def call_library(draft: Draft) -> list[str]:
    return [line for _ in range(2) for line in filled(draft, _form(draft))]
