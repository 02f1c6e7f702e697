"""unsigned-prange, as `tune` applies it."""

import pytest

from kit import assert_left_alone, assert_same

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


@pytest.mark.parametrize(
    ("code", "reason"),
    [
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
