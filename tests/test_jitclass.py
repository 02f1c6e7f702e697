"""Fields and methods of a jitclass."""

from textwrap import dedent

import pytest

from kit import bits, data, load, new_text, rewrite
from tuned_kit import tuned

IMPORTS = "from numba import float32, float64\nfrom numba.experimental import jitclass\n"
METHODS = """
    def __init__(self, rows):
        self.rows = rows

    def energy(self):
        total = 0.0
        for i in range(self.rows.shape[0]):
            total += np.sum(self.rows[i] * 2.0)
        return total
"""
PAIRS = '[("rows", float64[:, ::1])]'
WALKER = IMPORTS + dedent("""
    @jitclass([("place", float64[::1]), ("drift", float64[::1]), ("pace", float64)])
    class Walker:
        def __init__(self, n):
            self.place = np.zeros(n)
            self.drift = np.ones_like(self.place)
            self.pace = 0.1

        def stride(self, angle):
            return np.array([self.pace * angle, self.pace])

        def advance(self, angle):
            move = self.stride(angle)
            for k in range(2):
                self.place[k] += move[k]
            self.place += self.drift * self.pace

    @njit
    def f(angles):
        walker = Walker(angles.shape[0])
        for i in range(angles.shape[0]):
            walker.advance(angles[i])
        return walker.place
""")


@pytest.mark.parametrize(
    ("head", "is_read"),
    [
        (f"@jitclass({PAIRS})\nclass A:", True),
        ('@jitclass(spec={"rows": float64[:, :]})\nclass A:', True),
        ("@jitclass(dict(rows=float32[:, :]))\nclass A:", True),
        (f"spec = []\nspec = {PAIRS}\n@jitclass(spec)\nclass A:", True),
        ("@jitclass\nclass A:\n    rows: float64[:, ::1]", True),
        (f"spec = {PAIRS}\nspec.append(other)\n@jitclass(spec)\nclass A:", False),
        (f"spec = same = {PAIRS}\n@jitclass(spec)\nclass A:", False),
        ("@jitclass(made())\nclass A:\n    rows: float64[:, ::1]", False),
        (f"def again(c): return c.class_type\n@jitclass({PAIRS})\nclass A:", False),
    ],
)
def test_spec_types_the_fields(head, is_read):
    assert rewrite(IMPORTS + head + METHODS).changed == is_read


def test_method_in_a_loop_is_inlined_and_stays():
    code = WALKER.replace("self.stride(angle)", "self.stride(float(angle))")
    text = new_text(code)
    assert "self.stride(" not in text
    assert "return np.array([self.pace * angle, self.pace])" in text


def test_tune_guards_a_method_by_what_its_constructor_makes():
    before, after = tuned(WALKER, [data(5)])
    assert "self.stride(" not in after
    assert "_overlap(self.place, self.drift)" in after
    assert bits(load(after)["f"](data(5))) == bits(load(before)["f"](data(5)))


@pytest.mark.parametrize(
    "python",
    [
        "def reset(walker):\n    walker.drift = walker.place\n",
        "def nudge(walker):\n    walker.advance(np.ones(1))\n",
    ],
)
def test_no_guard_that_python_code_could_break(python):
    assert "_overlap" not in tuned(WALKER + python, [data(5)])[1]
