"""Each kind of condition says the same thing in all its forms."""

import inspect

import numpy as np
import pytest

from kfix.conditions.abbreviations import Chain, RealScalars, with_intervals, with_whole_shapes
from kfix.conditions.condition import AllOf, Condition
from kfix.conditions.guards import in_words
from kfix.conditions.memory import Aligned, Apart
from kfix.conditions.observed import Observed
from kfix.conditions.sizes import (
    Bound,
    CodeBound,
    EqualLengths,
    Fits32Bits,
    Pin,
    SameShape,
    Shape,
    Sum,
    at_least,
    differ_by,
    exactly,
)
from kfix.conditions.types import (
    CContiguous,
    DTypeFamily,
    HasDType,
    HasNoAxes,
    IsInstance,
    IsInteger,
    IsReal,
    IsScalar,
    IsSigned,
    IsSignedInteger,
    IsTuple,
    Rank,
)
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.functions.generated import MEMORY_TESTS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.measure.call_facts import CallFacts
from kfix.measure.child.record.parameters import Parameters, describe_value
from kfix.source.text import SourceText
from kit import new_text

X, Y, N = map(Path, "xyn")
ROWS, COLUMNS, COUNT = Quantity(X, 0), Quantity(X, 1), Quantity(N)
GRID = np.ones((3, 4))
GOOD = {"x": GRID, "y": GRID.copy(), "n": 2}
# Each with the arguments that break it.
CASES = [
    (IsScalar(N), {"n": GRID}),
    (HasNoAxes(N), {"n": GRID}),
    (IsReal(N), {"n": 1j}),
    (IsInteger(N), {"n": 2.0}),
    (IsSignedInteger(N), {"n": np.uint64(2)}),
    (Rank(X, 2), {"x": np.ones(3)}),
    (DTypeFamily(X, "f"), {"x": GRID.astype(int)}),
    (DTypeFamily(X, "fiu"), {"x": GRID.astype(complex)}),
    (IsSigned(X), {"x": GRID.astype(bool)}),
    (HasDType(X, "float64"), {"x": GRID.astype(np.float32)}),
    (CContiguous(X), {"x": GRID.T}),
    (Bound.on_sum({ROWS: 1, COUNT: -2}, 1, is_exact=False), {"n": 3}),
    (differ_by(COLUMNS, ROWS, 1), {"x": np.ones((4, 4))}),
    (Pin(Sum.of(ROWS), Sum(offset=3), is_exact=True), {"x": GRID[1:]}),
    (CodeBound("len(x)", ">=", "3", frozenset({"x"}), at_least(ROWS, 3)), {"x": GRID[1:]}),
    (Fits32Bits(N), {"n": 2**32}),
    (Fits32Bits(N, low=1), {"n": 0}),
    (Shape(X, (3, 4)), {"x": GRID.T}),
    (SameShape(X, Y, 2), {"y": np.ones((3, 5))}),
    (EqualLengths((ROWS, Quantity(Y, 0))), {"y": GRID[1:]}),
    (Aligned(X, Y), {"y": GRID[::-1]}),
    (Apart(X, Y), {"y": GRID}),
    (AllOf((at_least(COUNT, 1), at_least(ROWS, 3))), {"x": GRID[1:]}),
    (Chain((Rank(X, 2), Rank(Y, 2))), {"x": np.ones(3)}),
    (Chain((HasDType(X, "float64"), HasDType(Y, "float64"))), {"x": GRID.astype(np.float32)}),
    (Chain((DTypeFamily(X, "f"), DTypeFamily(Y, "f"))), {"y": GRID.astype(int)}),
]
HELPERS = "".join(test.text() for test in MEMORY_TESTS)
each_case = pytest.mark.parametrize(("condition", "bad"), CASES, ids=[c.words() for c, _ in CASES])


def numpy(member):
    return f"np.{member}"


def observed(arguments):
    parameters, values = Parameters(lambda x, y, n: None), list(arguments.values())
    described = list(map(describe_value, values))
    memory = (
        parameters.overlapping(parameters.names, values),
        parameters.strided(parameters.names, values),
    )
    return Observed.of(CallFacts.of_call(parameters.names, described, *memory).seen(1, 1.0))


def facts_after(statement, supposing=None):
    earlier = "assert x.ndim >= 1 and y.ndim >= 1 and np.isscalar(n)"
    text = f"import numpy as np\nfrom numba import njit\n{HELPERS}@njit\ndef f(x, y, n):\n"
    module = Module(
        SourceText(f"{text}    {earlier}\n    {statement}\n    return".encode(), "f.py"), None
    )
    program = Program(module, Kernels(module, {}))
    kernel = program.kernels.found[-1]
    return KernelFacts(program, kernel, kernel.node, supposing=supposing)


def test_every_kind_has_a_case():
    def kinds(base):
        return {base}.union(*map(kinds, base.__subclasses__()))

    # IsTuple is tested in test_tuple_arguments.py, and RealScalars in test_ordinary_calls.py.
    # IsInstance is tested in test_jitclass.py.
    concrete = {k for k in kinds(Condition) if not inspect.isabstract(k)}
    assert concrete == {
        IsInstance,
        IsTuple,
        RealScalars,
        *(type(condition) for condition, _ in CASES),
    }


@each_case
def test_printed_tests_agree_with_the_check_against_observations(condition, bad):
    names = {"np": np, "njit": lambda function: function}
    exec(HELPERS, names)
    for arguments, passes in ((GOOD, True), (GOOD | bad, False)):
        assert eval(condition.requirement(numpy), names, arguments) == passes
        assert eval(condition.rejection(numpy), names, arguments) != passes
        assert condition.holds(observed(arguments)) == passes


@each_case
def test_inference_reads_both_printed_tests_back(condition, bad):
    def proves(statement):
        """Whether the state after it has nothing to learn from assuming the condition."""
        given = AllOf((Rank(X, 2), Rank(Y, 2), IsReal(N), IsInteger(N)))
        needs_types = not (hasattr(condition, "required") or isinstance(condition, Chain))
        facts = facts_after(statement, given.assumed if needs_types else None)
        before = facts.state(facts.function.body[-1])
        after = condition.assumed(before)
        is_bounded = all(map(before.is_nonnegative, after.assumed)) and after.equal == before.equal
        return is_bounded and (after.traits, after.apart) == (before.traits, before.apart)

    assert proves(f"assert {condition.requirement(numpy)}")
    assert proves(f"if {condition.rejection(numpy)}: raise ValueError")
    assert not proves("pass") or condition in (IsScalar(N), HasNoAxes(N))


def test_conditions_may_be_about_parts_of_an_argument():
    part, other = Path("p", ("pos", 0)), Path("p", ("pos", 1))
    shape = Shape(part, (3, 4))
    assert shape.rejection(numpy) == "p.pos[0].shape != (3, 4)"
    lengths = {Quantity(part, 0): (3, 3), Quantity(part, 1): (4, 4)}
    seen = Observed({part: Rank(part, 2).required, other: Rank(other, 1).required}, lengths)
    assert shape.holds(seen)
    assert not Shape(other, (3, 4)).holds(seen)
    assert [seen.state.type_of(seen.state.identity_of(p)).rank for p in (part, other)] == [2, 1]


def test_tests_of_single_axes_are_abbreviated():
    axes = [exactly(ROWS, 3), exactly(COLUMNS, 4), differ_by(Quantity(Y, 0), ROWS)]
    shorter = with_whole_shapes([Rank(X, 2), HasDType(X, "int8"), *axes], {X: 2, Y: 1})
    assert in_words(shorter) == "3x4 int8 x; y.shape[0] == 3"
    axes = [differ_by(Quantity(Y, axis), Quantity(X, axis)) for axis in range(2)]
    assert with_whole_shapes(axes, {X: 2, Y: 2}) == [SameShape(Y, X, 2)]
    ends = [at_least(COUNT, 0), at_least(COUNT, 1), Fits32Bits(N)]
    assert in_words(with_intervals(ends)) == "0 < n < 2**32"


GUARDED = """
@cuda.jit
def f(x, n):
    if {test}:
        print({message!r})
        return
    for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
        x[i] = n
"""


@pytest.mark.parametrize(
    ("test", "messages"),
    [
        ("x.shape[0] > 2**32", ["reworded"]),
        ("not 0 <= n < 2**32", ["reworded; 32-bit sizes"]),
        ("not 0 <= n < 2**32 or x.shape[0] > 2**32", ["reworded"]),
        ("n < 0", ["reworded", "f: too large for 32-bit indices"]),
    ],
)
def test_size_check_knows_a_guard_by_its_tests_and_not_its_message(test, messages):
    after = new_text(GUARDED.format(test=test, message="reworded"))
    printed = [line.strip()[7:-2] for line in after.splitlines() if "print(" in line]
    assert printed == messages
    assert "cuda.gridsize(1) > 2**32" in after
