"""A change that may fuse other products with their sums is one of rounding."""

from textwrap import dedent, indent

import numpy as np
import pytest

from cuda_kit import machine_code
from kfix.facts.functions.generated import OVERLAP
from kfix.measure.child.cuda.fusion import fusion_difference
from kfix.measure.results import CodeComparison
from kit import assert_left_alone, load, messages, rewrite

ROUNDING = frozenset({"rounding"})
OPEN, FIXED = "range(a.shape[0])", "range(48)"
STRIDED = "range(i, a.shape[0], cuda.gridsize(1))"
HELPERS = """
@cuda.jit(device=True)
def scaled(x, y):
    return x * y

@cuda.jit(device=True)
def plus(x, y):
    return x + y
"""


def kernel(body, turns=OPEN, before="pass", after="pass"):
    lines = [
        "i = cuda.grid(1)",
        "s, x, y = out[i], a[i], b[i]",
        before,
        f"for j in {turns}:",
        indent(body.replace("; ", "\n"), "    "),
        after,
        "out[i] = s",
    ]
    return HELPERS + "\n@cuda.jit\ndef f(a, b, g, out):\n" + indent("\n".join(lines), "    ")


def fusion_change(result):
    arguments = (*np.zeros((2, 4), "f4"), np.float32(1), np.zeros(4, "f4"))
    sides = (load(source)["f"] for source in (result.original, result.rewritten))
    return fusion_difference(CodeComparison(90, *(machine_code(f, arguments) for f in sides)))


CARRIED, BRANCH, HOISTED = "another turn, or", "a branch", "once for several turns"
SHARED = "shared with another turn"
SEEN_TO_CHANGE = {
    "trapezoid": (kernel("s += x; x = a[j] * b[j]", before="x *= g"), CARRIED),
    "leapfrog": (kernel("s += x; x = a[j] * s"), CARRIED),
    "damped": (kernel("s += a[j]; s *= g"), CARRIED),
    "division": (kernel("s += a[j] * b[j] + b[j % b.shape[0]]"), BRANCH),
    "unrolled away": (kernel("out[j] = a[j] + x * y", FIXED), HOISTED),
    "neighbours": (kernel("s += g * a[j + 1] - g * a[j]"), SHARED),
}
DOUBTFUL = {
    **SEEN_TO_CHANGE,
    "repeated load": (kernel("p = a[j] * b[j]; s += p * b[i + j] + g * b[j]", STRIDED), "order of"),
    "exp": (kernel("s += x; x = math.exp(a[j])"), CARRIED),
    "square": (kernel("s -= x; x = -(a[j] ** 2)"), CARRIED),
    "halved": (kernel("s = np.float32((s + a[j]) / 2)"), CARRIED),
    "tuple": (kernel("s, x = s + x, a[j] * g"), CARRIED),
    "calls": (kernel("s = plus(s, x); x = scaled(a[j], g)"), CARRIED),
    "element": (kernel("b[i] += a[j]; b[i] *= g"), CARRIED),
    "last element": (kernel("b[j] = (b[j - 1] + a[j]) * g"), CARRIED),
    "first turn": (kernel("s += a[j]", FIXED, before="s *= g"), CARRIED),
    "last turn": (kernel("s *= a[j]", FIXED, after="s += g"), CARRIED),
    "continue": (kernel("s += x; x = a[j] * g; if x > y:;     continue; x = y"), CARRIED),
    "peeled": (kernel("p = a[j]; if j > 0:;     p *= g; s += p"), BRANCH),
    "membership": (kernel("p = a[j] * g; y = b[j] in (1.0, 2.0); s += p"), BRANCH),
    "from before": (kernel("out[j] = a[j] + w", FIXED, before="w = x * y"), HOISTED),
    "folded": (kernel("s += a[j] + j * 0.1", FIXED), HOISTED),
    "loaded": (kernel("s += a[j] + b[i] * b[0]"), HOISTED),
    "delayed": (kernel("y = a[j]; s += g * y - g * x; x = y"), SHARED),
    "recurrence": (kernel("p = g * x; x = x + a[j]; s += g * x - p"), SHARED),
}
SETTLED = {
    "sum of squares": kernel("u = x - a[j]; v = y - b[j]; s += u * u + v * v"),
    "two products": kernel("s = s * g + a[j] * b[j]", FIXED),
    "fixed variables": kernel("s += x * y; out[j] = s * a[j] + x * g", STRIDED),
    "guarded": kernel("p = a[j] * b[j]; if a[j] > g:;     continue; s += p"),
}
UNTOUCHED = {
    "calls": kernel("s = plus(s, scaled(a[j], g))"),
    "own element": kernel("b[j] = (b[j] + a[j]) * g", STRIDED),
    "strided stencil": kernel("out[j] = g * a[j + 1] - g * a[j]", STRIDED),
    "filter": kernel("s += g * a[j] + x * a[j + 1]"),
    "stepping": kernel("x += y * g; y += a[j] * g; s += x"),
    "index": kernel("k = row + j; s += a[k]; row = j * g", before="row = i * g"),
    "only scaled": kernel("s *= a[j]"),
    "short loop": kernel("p = a[j]; for k in range(4):;     s += p;     p *= b[j]"),
    "local array": kernel(
        "for k in range(2):;     d[k] = a[j + k] - x; s += d[0] * d[0] + d[1] * d[1]",
        before="d = cuda.local.array(2, np.float32)",
    ),
    "elsewhere": kernel("s += a[j]", after="x = s * g\nif y > 0:\n    x = y\ns += x"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful_forms_need_rounding(name):
    code, reason = DOUBTFUL[name]
    assert_left_alone(code, reason)
    fixes = messages(rewrite(code, allow=ROUNDING), "fix")
    assert any("`while` loop (rounding: other products may fuse" in fix for fix in fixes)


@pytest.mark.parametrize("name", SEEN_TO_CHANGE)
def test_the_compiler_does_fuse_them_otherwise(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "FFMA" in fusion_change(
        rewrite(SEEN_TO_CHANGE[name][0], allow=ROUNDING, is_measured=True)
    )


@pytest.mark.parametrize("name", SETTLED)
def test_settled_forms_are_rewritten_and_fuse_alike(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = rewrite(SETTLED[name])
    assert b"while" in result.rewritten
    assert fusion_change(result) is None


@pytest.mark.parametrize("name", UNTOUCHED)
def test_other_forms_need_no_flag(name):
    assert b"while" in rewrite(UNTOUCHED[name]).rewritten


def test_fastmath_allows_it():
    code = DOUBTFUL["damped"][0].replace("@cuda.jit\n", "@cuda.jit(fastmath=True)\n")
    assert b"while" in rewrite(code).rewritten


REGISTER = """
    @cuda.jit("void(f4[::1], f4[::1], f4[::1])")
    def f(m, v, out):
        if _overlap(m, out) or _overlap(v, out):
            return
        i = cuda.grid(1)
        for j in range(m.shape[0]):
            {}
"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("out[i] += m[i] * v[i]", HOISTED),
        ("out[i] = m[j] * v[j] + out[i] * v[0]", "the order of the loads"),
        ("out[i] *= m[j]; out[i] += v[j]", "read back"),
        ("out[i] += m[i] * v[j]", None),
        ("out[i] += (m[j] - m[i]) ** 2 + (v[j] - v[i]) ** 2", None),
    ],
)
def test_a_register_lets_loads_leave_the_loop(body, reason):
    code = OVERLAP.text() + dedent(REGISTER.format(body))
    only = frozenset({"cuda-register-sum"})
    if reason:
        assert_left_alone(code, reason, select=only)
    assert rewrite(code, select=only, allow=ROUNDING if reason else frozenset()).changed


CALLED = """
    @cuda.jit(device=True)
    def total(a, start, n):
        for j in range(n):
            start += a[j]
        return start

    @cuda.jit
    def f(a, g, out):
        out[0] = total(a, {}, a.shape[0])
"""


def test_a_device_function_is_judged_in_its_callers():
    assert b"while" in rewrite(CALLED.format("g")).rewritten
    assert_left_alone(CALLED.format("g * g"), "`g * g`")
    assert_left_alone(CALLED.partition("    @cuda.jit\n")[0], "`start`")


def test_a_barrier_ends_a_stored_product():
    code = """
        @cuda.jit
        def f(a, g, out):
            tile = cuda.shared.array(16, np.float32)
            s = 0.0
            for start in range(0, a.shape[0], 16):
                tile[cuda.threadIdx.x] = a[start + cuda.threadIdx.x] * g
                cuda.syncthreads()
                for k in range(16):
                    s += tile[k] + tile[k] * g
                cuda.syncthreads()
            out[cuda.grid(1)] = s
    """
    assert rewrite(code, is_measured=True).rewritten.count(b"while ") == 1


def test_a_deep_nest_stays_within_the_limit_of_work():
    loops = (f"{'    ' * k}for i{k} in range(a.shape[{k}]):" for k in range(7))
    indices = ", ".join(f"i{k}" for k in range(7))
    body = ["s = 0.0", *loops, f"{'    ' * 7}s += a[{indices}] * 2.0", "out[0] = s"]
    code = "@cuda.jit\ndef f(a, out):\n" + indent("\n".join(body), "    ")
    assert rewrite(code).rewritten.count(b"while ") == 7
