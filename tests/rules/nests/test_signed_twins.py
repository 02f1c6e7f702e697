"""unsigned-prange, as `tune` applies it."""

import pytest

from kit import assert_left_alone, assert_same, rewrite

ONLY = {"is_measured": True, "select": frozenset({"unsigned-prange"})}
CALLER = """
    @njit
    def g(value):
        {body}

    @njit(parallel=True)
    def f(n):
        out = np.zeros(n)
        for i in prange(n):
            out[i] = g(i)
        return out
"""


def helper(*lines):
    return CALLER.format(body=f"\n{' ' * 8}".join(lines))


def repeated(step, result="total"):
    loop = ("while count < 12:", f"    {step}", "    total += value % 7", "    count += 1")
    return helper("count = 0", "total = 0", *loop, f"return {result}")


def test_a_number_that_outgrows_a_float_is_rounded_as_before():
    text = assert_same(
        repeated("value = value * 37 + 1"), lambda: (40,), rules="unsigned-prange", **ONLY
    )
    assert "if value > 2**47:" in text


def test_global_constants_in_a_for_loop():
    steps = ("    value = (FACTOR * value + 1) % MODULUS", "    if value % 5 == 0:")
    code = helper("for step in range(20):", *steps, "        return step", "return 20")
    code = "\n    FACTOR = 16807\n    MODULUS = 2**61 - 1\n" + code
    assert_left_alone(code, "too large", **ONLY)
    text = assert_same(code.replace("61", "45"), lambda: (40,), rules="unsigned-prange", **ONLY)
    assert "if value > 2**38:" in text


def test_a_sum_that_starts_at_zero_is_never_minus_zero():
    code = repeated(
        "value = value // 2 if value % 2 == 0 else value * 99 + 1; total += (value - 9) * 0"
    )
    assert_same(code, lambda: (40,), rules="unsigned-prange", **ONLY)


def test_a_variable_that_is_a_float_anyway_gets_no_hint():
    assert not rewrite(repeated("value = value * 0.5 + 1"), **ONLY).findings


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (repeated("value -= 3; value *= 0; total = value + value", "value - 0"), "-0.0"),
        (
            helper(
                "first = value",
                "while value > 9:",
                "    value //= 2",
                "return first if value > 1 else first",
            ),
            "unsigned index",
        ),
        (helper("for value in range(value):", "    value //= 2", "return 1"), "header"),
        (repeated("value //= 2; total += value / 3"), "other than in"),
        (repeated("value -= 3; value *= 0", "value"), "-0.0"),
        (repeated("value //= 2; total += total - value"), "other than in"),
        (repeated("value //= 2; print(count)"), "could not start again"),
        (
            helper("first = value", "while value > 9:", "    value //= 2", "return first"),
            "unsigned",
        ),
    ],
)
def test_other_uses_get_only_the_hint(code, reason):
    assert_left_alone(code, reason, **ONLY)
