"""Kernels that are handed another, or denied preconditions, get a fast path and refuse nothing."""

import numpy as np
import pytest
from numba import njit

from kfix.api import all_rules, rewrite_bytes
from kfix.measure.call_facts import CallFacts
from kfix.measure.child.record.parameters import Parameters
from kfix.settings import Settings
from kfix.tune.attempts import Effort
from kfix.tune.candidate import Candidates
from kfix.tune.plan import Plan
from kfix.tune.run import tune
from kit import bits, data, load, module_text, outcome
from tuned_kit import FakeTrials

REST_OF_FILE = "# The rest of the file.\n" * 50
RHS = """
@njit
def spring(y, p, law):
    x, v = y
    if law == "linear":
        force = -p[0] * x
    elif law == "cubic":
        force = -p[0] * x * x * x
    return np.array([v, force - p[1] * v])

"""
SOLVER = '''
@njit
def f(func, y0, p, law, dt=0.5):
    """Midpoint steps."""
    path = np.zeros((6, 2))
    path[0] = y0
    for i in range(5):
        k = func(path[i], p, law)  # the slope
        path[i + 1] = path[i] + dt * func(path[i] + 0.5 * dt * k, p, law)
    return path

'''
SHARED = """
@njit
def f(x, shift, out):
    for i in range(len(x)):
        out[i] = x[i] * 2.0 + shift

@njit
def never_run(a, b, c):
    f(a, b, c)
"""


def solver_call(module):
    return module["spring"], data(2), (2.0, 0.25), "linear", 0.125


def shared_call(_):
    return data(5, 3), data(3), data(5, 3)


def observed(source, *calls):
    module, every = load(source), []
    kernel, parameters = module["f"], Parameters(module["f"].py_func)
    for call in calls:
        names, values = parameters.with_parts(kernel, call(module))
        described = parameters.describe(kernel, values)
        every.append(CallFacts.of_call(names, described, [], parameters.strided(names, values)))
    return every[0].merged(every[-1]).seen(len(calls), 1.0)


def forked(code, *calls, rest=REST_OF_FILE):
    source, settings, keys = module_text(code) + rest, Settings(), frozenset({("f", 0)})
    candidates = Candidates(rewrite_bytes(source.encode()), settings, all_rules())
    candidates.seen = {("f", 0): observed(source, *calls)}
    built = candidates.build(Plan(tuned=frozenset(candidates.kernels), forked=keys))
    assert not built.errors
    assert not rewrite_bytes(built.data).changed
    return source, built.data.decode()


def tuned(source, call, gain):
    trials = FakeTrials({}, lambda text: gain if "_f_fast" in text else 1.0)
    plain = rewrite_bytes(source.encode(), name="k.py")
    trials.seen = {(0, [k.name for k in plain.kernels].index("f")): observed(source, call)}
    report = tune([(plain, Settings())], all_rules(), trials, 1.1, Effort(lambda effort: None))
    return report.kernels[0], report.files[0].rewritten.decode()


@njit
def decay(y, rate, steps):
    return -rate * steps * y


def test_a_solver_takes_the_twin_only_with_the_kernel_that_it_was_made_for():
    before, after = forked(SOLVER + RHS, solver_call)
    assert "def _spring(" in after and "raise" not in after
    assert SOLVER.partition('steps."""\n')[2] in after
    old, new = load(before), load(after)
    for kernel in (old["f"], new["f"], new["f"].py_func):  # `spring` cannot take these types
        assert bits(kernel(decay, 1.0, 0.5, 2)) == bits(old["f"](decay, 1.0, 0.5, 2))
    assert not new["_f_fast"].signatures
    assert bits(new["f"](*solver_call(new))) == bits(old["f"](*solver_call(old)))
    assert len(new["_f_fast"].signatures) == 1

    alike = njit(lambda y, p, law: y * p[0])
    assert bits(new["f"](alike, *solver_call(new)[1:])) == bits(
        old["f"].py_func(alike, *solver_call(old)[1:])
    )


def test_calls_with_other_types_lengths_or_overlap_run_the_kernel_s_own_body():
    before, after = forked(SHARED, shared_call)
    assert "_f_fast(*fitting)" in after and "raise" not in after
    old, new = load(before), load(after)
    for call in (
        lambda: shared_call(None),
        lambda: (data(5, 3), data(1), data(5, 3)),
        lambda: (data(5, 3), data(2), data(5, 3)),
        lambda: ((x := data(6, 3))[:-1], x[3], x[1:]),
    ):
        assert outcome(new["f"], call) == outcome(old["f"], call)
    caller = lambda: ((1, 2), 0.5, data(2))  # noqa: E731 - a tuple has no `shape`
    assert outcome(new["never_run"], caller) == outcome(old["never_run"], caller)
    assert len(new["_f_fast"].signatures) == 1


def test_every_layout_that_was_seen_takes_the_fast_path():
    _, after = forked(SHARED, shared_call, lambda _: (data(3, 5).T, data(3), data(5, 3)))
    assert "x in (types.float64[:, ::1], types.float64[:, :], types.float64[::1, :])" in after


@pytest.mark.parametrize(
    "code",
    [
        RHS + SOLVER.replace("    path[0] = y0", "    path[0] = y0\n    func = func"),
        RHS + SOLVER.replace("path", "spring"),
        RHS + SOLVER.replace("    return path", "    yield path"),
        RHS + SOLVER.replace("    return path", "    return path, k"),  # `k` may be unbound
        RHS + SOLVER.replace("@njit", "@njit(inline='always')"),
        RHS + SOLVER + "@njit(fastmath=True)\ndef g(h, y):\n    return f(h, y, y, 'cubic')",
        RHS.replace("@njit", "@njit(inline='always', fastmath=True)") + SOLVER,
        SOLVER + "def early():\n    return f\n\nearly()\n" + RHS,
        RHS + SOLVER + "_f_fast = 1",
    ],
    ids=[
        "rebound",
        "shadowed",
        "generator",
        "unbound",
        "inlined",
        "inherits",
        "callee-inlined",
        "late",
        "taken",
    ],
)
def test_no_twin_names_a_kernel_where_that_could_mean_something_else(code):
    assert "typeof(" not in forked(code, solver_call)[1]


@pytest.mark.parametrize(
    ("test", "is_safe"),
    [
        ("x.dtype.kind == 'f'", False),
        ("copy == 1", False),
        ("(1, 'a')[0] == 1", False),
        ("x.ndim == 2 and not copy", False),
        ("mode == 1 and x.ndim == 2", True),
        ("x.size > 3 or mode", True),
    ],
)
def test_no_isinstance_goes_where_it_would_let_numba_prune_the_author_s_branch(test, is_safe):
    head = f"out, mode):\n    copy = mode\n    out[0, 0] = 1 if {test} else 0.5"
    code = SHARED.replace("out):", head).replace("b, c)", "b, c, d)")
    _, after = forked(code, lambda _: (*shared_call(None), 1))
    assert ("_f_fast" in after) == is_safe


@pytest.mark.parametrize(("last", "passed"), [("base=8.0", "d"), ("base", "8.0")])
def test_a_constant_that_the_compiler_may_act_on_rules_out_a_fast_path(last, passed):
    code = SHARED.replace("out):", f"out, {last}):").replace("b, c)", "b, c, d)")
    code = code.replace("f(a, b, c, d)", f"f(a, b, c, {passed})")
    code = code.replace("x[i] * 2.0", "x[i] * base**i")
    assert "_f_fast" not in forked(code, lambda _: (*shared_call(None), 2.0))[1]


def test_a_parameter_that_was_two_kernels_is_neither():
    code = RHS + RHS.replace("spring", "other") + SOLVER
    _, after = forked(code, solver_call, lambda m: (m["other"], *solver_call(m)[1:]))
    assert "typeof(" not in after


def test_a_fast_path_must_not_grow_the_file_too_much():
    assert "_f_fast" not in forked(RHS + SOLVER, solver_call, rest="")[1]


@pytest.mark.parametrize(("code", "call"), [(RHS + SOLVER, solver_call), (SHARED, shared_call)])
def test_a_fast_path_must_gain_half_and_a_second_run_leaves_it(code, call):
    source = module_text(code) + REST_OF_FILE
    kernel, text = tuned(source, call, 1.4)
    assert text == source and "gained 1.40x, too little" in kernel.note
    kernel, text = tuned(source, call, 1.6)
    assert "_f_fast" in text and not kernel.preconditions and "refuses nothing" in kernel.note
    assert tuned(text, call, 1.6)[1] == text


def test_a_kernel_that_can_have_preconditions_gets_no_fast_path():
    source = module_text(SHARED.partition("@njit\ndef never_run")[0]) + REST_OF_FILE
    assert "_f_fast" not in tuned(source, shared_call, 9.0)[1]


def test_a_kernel_under_another_name_is_not_recorded_as_the_module_s():
    module = load(module_text(RHS + SOLVER))
    again = njit(fastmath=True)(module["spring"].py_func)
    values = [module["spring"], again, decay, np.sin]
    described = Parameters(module["f"].py_func).describe(module["f"], values)
    assert described == [("kernel spring", (), None), None, None, None]


def test_a_fast_path_that_is_too_long_is_tried_without_the_rules_that_can_lose():
    code = """
        @njit
        def f(points, sources):
            out = np.zeros(len(points))
            for i in range(len(points)):
                for j in range(len(sources)):
                    out[i] += 1.0 / np.sum((points[i] - sources[j]) ** 2)
            return out
            # The end.

        @njit
        def never_run(a, b):
            return f(a, b)
    """

    def call(_):
        return data(9, 7), data(8, 7)

    source, with_every_rule = forked(code, call, rest="# The rest of the file.\n" * 9)
    assert "_f_fast" not in with_every_rule
    _, text = tuned(source, call, 2.0)
    assert "_f_fast" in text and "    return out\n    # The end.\n" in text
    assert len(text.splitlines()) <= 2.2 * len(source.splitlines())


@pytest.mark.parametrize(
    ("imports", "types", "typeof"),
    [
        ("import numba as nb\nfrom numba import njit", "nb.types", "nb.typeof"),
        ("from numba import njit, types", "types", "typeof"),
    ],
)
def test_the_gate_names_numba_s_types_as_the_module_does(monkeypatch, imports, types, typeof):
    monkeypatch.setattr("kit.PRELUDE", f"import numpy as np\n{imports}\n\nDT = 0.5\n")
    before, after = forked(RHS + SOLVER.replace("dt=0.5", "dt=-DT"), solver_call)
    assert f"== {typeof}(spring)" in after and f" {types}.float64[::1]" in after
    old, new = load(before), load(after)
    assert bits(new["f"](*solver_call(new))) == bits(old["f"].py_func(*solver_call(old)))
    assert new["_f_fast"].signatures
