"""float32-constant, float32-accumulator, float-power and power-of-two."""

import math

import numpy as np
import pytest
from numba import types
from numba.core.registry import cpu_target

from corpus_files import CORPUS
from cuda_kit import launch_on_host, machine_code
from kfix.facts.functions.row import Precision
from kfix.facts.functions.table import BY_PATH
from kit import assert_left_alone, assert_same, bits, load, messages, rewrite
from platforms.needs import needs_cuda
from tuned_kit import ROUNDING

SINGLE = """
    @njit("(f4[::1], f4[::1], f8)")
    def f(x, out, dt):
        {}
        for i in range(len(x)):
            {}
"""


def assert_close(result, call):
    """The same dtypes and the same special values, and finite ones within float32's error."""
    outcomes = []
    for source in (result.original, result.rewritten):
        arguments = call()
        outcomes.append([load(source)["f"](*arguments), *arguments])
    for old, new in zip(*outcomes, strict=True):
        if old is not None:
            assert np.asarray(new).dtype == np.asarray(old).dtype
            np.testing.assert_allclose(new, old, rtol=1e-5)
    return result.rewritten.decode()


def singles():
    return np.array([0.3, 1.7, 25, np.nan], np.float32), np.ones(4, np.float32), 0.01


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("g = 2 * math.pi", "out[i] = math.exp(-x[i] / g)", "-x[i] / np.float32(g)"),
        ("c = 0.3 * x[0]", "out[i] = max(c + x[i], 1)", "max(c + x[i], np.float32(1))"),
        ("pass", "y = 0.5; y += x[i]; out[i] *= y * y", "y = np.float32(0.5)"),
        ("pass", "out[i] = math.pow(x[i], 3) + x[i] ** 1.7", "x[i] ** 3 + x[i] ** np.float32(1.7)"),
    ],
)
def test_constants(before, body, expected):
    rules = {"float32-constant", "float-power"}
    result = rewrite(SINGLE.format(before, body), allow=ROUNDING, select=rules, is_measured=True)
    assert expected in assert_close(result, singles)


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("s = 0", "s += x[i]; out[i] = s", "s = np.float32(0)"),
        ("s = x[0]", "s = 0.9 * s + x[i]; out[i] = s", "np.float32(0.9) * s"),
        ("a = b = 0.0", "a, b = b + x[i], a; out[i] = a", "a = b = np.float32(0.0)"),
        ("pass", "out[i] += dt * x[i] * i", "np.float32(dt) * x[i] * np.float32(i)"),
    ],
)
def test_accumulators_and_arguments_wait_for_tune(before, body, expected):
    code = SINGLE.format(before, body)
    assert_left_alone(code, allow=ROUNDING)
    assert expected in assert_close(rewrite(code, allow=ROUNDING, is_measured=True), singles)


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = x[i] * 0.5",  # the compiler narrows it
        "out[i] = (x[i] * 0.1 + 1) % 1",
        "out[i] = x[i] * 0.1 + 1 == 1.1",
        "print(x[i] * 0.1 + 1)",
    ],
)
def test_float64_that_stays(body):
    code = SINGLE.format("pass", body)
    assert_left_alone(code, allow=ROUNDING, is_measured=True)
    assert not messages(rewrite(code), "hint")


def test_one_hint_without_the_flag_even_under_fastmath():
    code = SINGLE.format("pass", "out[i] = 0.1 * x[i]\n            out[i] *= 0.3")
    result = rewrite(code.replace(')")', ')", fastmath=True)'))
    assert not result.changed
    assert [f.line for f in result.findings if f.kind == "hint"] == [11]


@pytest.mark.parametrize(
    "name",
    ["float32_constant_escapes", "float32_accumulator_escapes", "power_of_zero_and_integers"],
)
def test_traps_keep_their_bits_even_with_the_flag(name):
    code = (CORPUS / "traps" / f"{name}.py").read_text()
    result = rewrite(code, allow=ROUNDING, is_measured=True)
    assert result.changed == name.startswith("power")
    if result.changed:
        assert bits(load(result.rewritten)["run"]()) == bits(load(result.original)["run"]())


def test_integer_maximum_keeps_its_nan_on_cuda():
    code = (CORPUS / "cuda-traps" / "float32_maximum_of_nan.py").read_text()
    assert_left_alone(code, allow=ROUNDING)


def test_cuda_kernel_loses_all_its_float64(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = """
        @cuda.jit("void(f4[::1], f4[::1])")
        def f(x, out):
            i = cuda.grid(1)
            out[i] = 0.7 * (math.pow(x[i], 2) + 1) ** 0.5 + x[i] ** -2.0
    """
    result, outputs = rewrite(code, allow=ROUNDING), []
    for source in (result.original, result.rewritten):
        kernel, arguments = load(source)["f"], (np.arange(8, dtype="f4"), np.zeros(8, "f4"))
        launch_on_host(kernel, (1, 8), arguments)
        outputs.append(arguments[1])
    np.testing.assert_allclose(*outputs, rtol=1e-6)
    assert machine_code(kernel, arguments).fp64 == 0


@pytest.mark.parametrize("kind", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_math_functions_keep_float32(kind):
    target, single = cpu_target, types.float32
    if kind == "cuda":
        from numba.cuda import descriptor
        from numba.cuda import types as cuda_types

        target, single = descriptor.cuda_target, cuda_types.float32
    target.target_context.refresh()
    context = target.typing_context
    for path, row in BY_PATH.items():
        module, _, name = path.partition(".")
        if module != "math" or row.precision is Precision.NONE:
            continue
        arguments = (single,) * row.parameters.required
        function = context.resolve_value_type(getattr(math, name))
        assert context.resolve_function_type(function, arguments, {}).return_type == single, name


def test_powers():
    code = """
        @njit("(f8[::1], i8[::1])")
        def f(x, n):
            out = np.zeros((len(x), 5))
            for i in range(len(x)):
                v = x[i]
                out[i, 0] = v**6.0 + v**1.5
                out[i, 1] = pow(v, -3 / 2)
                out[i, 2] = np.power(v, 3) + math.pow(v, 0.25)
                out[i, 3] = n[i] ** 5.0 + np.power(n[i], 3)
                v **= 2.5
                out[i, 4] = v
            return out
    """
    result = rewrite(code, allow=ROUNDING)
    text = assert_close(result, lambda: (np.array([0, 0.3, 7, -2]), np.array([0, 3, -7, 2**20])))
    for form in ("6 + v * np.sqrt(v)", "np.divide(1.0, v * np.sqrt(v))", "np.power(n[i], 3)"):
        assert form in text
    assert "pow(" not in text
    assert_left_alone(code, "`--allow rounding`")


@pytest.mark.parametrize("power", ["x[i] ** 0.5", "x[i] ** 3", "x[i] ** 1.7", "x[i] ** GAMMA"])
def test_powers_that_stay(power):
    code = f"""
        GAMMA = 3.0

        @njit("(f8[:],)")
        def f(x):
            for i in range(len(x)):
                x[i] = {power}
    """
    assert_left_alone(code, allow=ROUNDING)


@pytest.mark.parametrize(
    ("power", "expected"),
    [
        ("2**b", "1 << b if b < 64 else 0"),
        ("pow(2, b % 60)", "= 1 << b % 60\n"),
        ("-(4 ** (b - 5))", "1 << 2 * (b - 5) if 0 <= b - 5 < 32 else 4 ** (b - 5)"),
    ],
)
def test_shifts(power, expected):
    code = f"@njit\ndef f(out):\n    for b in range(len(out)):\n        out[b] = {power}"
    calls = [lambda n=n: (np.zeros(n),) for n in (5, 30, 130)]
    assert expected in assert_same(code, *calls, rules="power-of-two")


def test_math_pow_with_a_negative_integer_still_raises_at_zero():
    code = """
        @njit("float64(float64[::1])")
        def f(x):
            total = 0.0
            for i in range(len(x)):
                total += math.pow(x[i], -3)
            return total
    """
    assert_left_alone(code, allow=frozenset({"rounding"}))


def test_a_float32_dot_stays_where_threads_would_widen_it():
    code = """
        @njit("void(float32[:, ::1], float64[::1])", parallel=True)
        def f(x, out):
            assert x.shape[1] == 2
            for i in prange(len(x)):
                out[i] = np.dot(x[i], x[i])
    """
    assert_left_alone(code, "as float64", allow=frozenset({"rounding"}))


DAMPED = """
    RATE = 0.3

    @njit
    def gain(v):
        return 0.1 + RATE * v

    @njit
    def damping(v):
        return v * gain(v)

    @njit("(f4[::1], f4[::1], f8)")
    def f(x, out, dt):
        for i in range(len(x)):
            v = 0.9 * x[i]
            out[i] = 1.1 - damping(v)
"""


def test_tune_narrows_the_numbers_of_helpers_where_they_are_called():
    text = assert_close(rewrite(DAMPED, allow=ROUNDING, is_measured=True), singles)
    assert "np.float32(0.1) + np.float32(RATE) * v" in text
    assert "return 0.1 + RATE * v" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f4[::1], f8", "f8[::1], f8"),
        ("1.1 - damping(v)", "x[int(damping(v))]"),
        ("@njit\n    def damping", '@njit("f8(f8)")\n    def damping'),
    ],
)
def test_a_helper_whose_float64_shows_is_still_called(old, new):
    result = rewrite(DAMPED.replace(old, new), allow=ROUNDING, is_measured=True)
    assert result.rewritten.count(b"damping(v)") == 2
    assert b"np.float32(RATE)" not in result.rewritten


@pytest.mark.parametrize("order", [4.0, 4.5, -4.0])
def test_tune_multiplies_for_a_named_count(order):
    code = f"""
        ORDER = {order}

        @njit("(f4[:],)")
        def f(x):
            out = np.zeros(len(x))
            for i in range(len(x)):
                out[i] = x[i] ** ORDER
            return out
    """
    result = rewrite(code, allow=ROUNDING, is_measured=True, select={"float-power"})
    assert result.changed == (order == 4.0)
    if result.changed:
        assert "** int(ORDER)" in assert_close(result, lambda: singles()[:1])
