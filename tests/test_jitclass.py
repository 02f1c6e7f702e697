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
    assert "isscalar(angle)" in after
    assert bits(load(after)["f"](data(5))) == bits(load(before)["f"](data(5)))


@pytest.mark.parametrize(
    ("python", "guard"),
    [
        ("def reset(walker):\n    walker.drift = walker.place\n", "_overlap"),
        ("def nudge(walker):\n    walker.advance(np.ones(1))\n", "isscalar(angle)"),
    ],
)
def test_no_guard_that_python_code_could_break(python, guard):
    assert guard not in tuned(WALKER + python, [data(5)])[1]


MODEL = IMPORTS + dedent("""
    @jitclass([("rows", float64[:, ::1]), ("sums", float64[::1])])
    class Model:
        def __init__(self, rows, sums):
            self.rows = rows
            self.sums = sums

        def add(self):
            for i in range(self.rows.shape[0]):
                self.sums += self.rows[i] * 2.0

    @njit
    def f(model, v):
        total = 0.0
        for i in range(model.rows.shape[0]):
            total += np.sum(model.rows[i] * v)
        return total
""")


def made(module):
    return module["Model"](data(12).reshape(4, 3), data(3))


@pytest.fixture(scope="module")
def model():
    """Only its fields and the name of its class are observed, so any module may have made it."""
    return made(load(IMPORTS + "import numpy as np\nfrom numba import njit\n" + MODEL))


def test_tune_tests_the_class_of_an_argument(model):
    before, after = tuned(MODEL, [model, data(3)])
    assert "not isinstance(model, Model)" in after
    assert "np.sum" not in after
    old, new = load(before), load(after)
    theirs, ours = made(old), made(new)
    assert bits(new["f"](ours, data(3))) == bits(old["f"](theirs, data(3)))
    assert new["f"].py_func(ours, data(3)) == pytest.approx(new["f"](ours, data(3)))
    for kernel in (new["f"], new["f"].py_func):
        with pytest.raises(ValueError, match="f needs"):
            kernel(theirs, data(3))  # of another class, with the same name and fields


def test_a_signature_gives_the_class(model):
    code = MODEL.replace("@njit", "@njit(float64(Model.class_type.instance_type, float64[:]))")
    after = tuned(code, [model, data(3)])[1]
    assert "np.sum" not in after
    assert "isinstance(model" not in after


@pytest.mark.parametrize(
    "code",
    [
        MODEL.replace("@njit", "@njit(parallel=True)"),
        MODEL + "def other():\n    class Model:\n        pass\n",
        MODEL + f"@jitclass({PAIRS})\nclass Other:" + METHODS,
        MODEL + "def reshape(model):\n    model.rows = np.ones((2, 1))\n",
    ],
)
def test_no_guard_on_fields_in_doubt(model, code):
    assert "model.rows.shape[1] !=" not in tuned(code, [model, data(3)])[1]


@pytest.mark.parametrize(
    ("python", "is_guarded"),
    [
        ("", True),
        ("def make(a):\n    return Model(a[:2], a[0])\n", False),
        ("def make():\n    return Model(np.ones((5, 1)), np.ones(3))\n", False),
    ],
)
def test_tune_guards_a_method_by_the_fields_it_was_called_with(model, python, is_guarded):
    after = tuned(MODEL + python, [model], "Model.add", ignore=frozenset({"staged-store"}))[1]
    assert ("self.sums += self.rows[i] * 2.0" not in after) == is_guarded


def test_a_callee_that_tests_the_class_tells_its_caller_nothing():
    code = MODEL + dedent("""
        @njit
        def rows_of(model):
            if not isinstance(model, Model):
                raise ValueError
            return model.rows

        @njit
        def g(model, others):
            total = 0.0
            for i in range(len(others)):
                a = rows_of(model)
                model.rows = others[i]
                total += np.sum(a * rows_of(model))
            return total
    """)
    assert not rewrite(code).changed
