"""Calls are followed to any depth by summaries, which are made once and go with their code."""

import ast
from collections import Counter
from dataclasses import fields

import pytest

from kfix import limits
from kfix.api import rewrite_bytes
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.memory import ANY_MEMORY, ARGUMENTS, Memory
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Scalar, Tail, Unknown
from kfix.facts.infer import calls
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.source.text import SourceText
from kfix.syntax.tree import working_copy
from kit import assert_same, messages, module_text


def kernel(head, *lines):
    return f"@njit\ndef {head}:\n" + "".join(f"    {line}\n" for line in lines) + "\n\n"


def chain(depth, last, step="return {}(x)"):
    """`g1` calls `g2`, and so on."""
    links = [kernel(f"g{n}(x)", step.format(f"g{n + 1}")) for n in range(1, depth)]
    return kernel(f"g{depth}(x)", *last) + "".join(reversed(links))


class Analysis:
    def __init__(self, code, path=None):
        module = Module(SourceText(module_text(code).encode(), "case.py"), path)
        kernels = Kernels(module, {})
        self.program = Program(module, kernels)
        self.kernels = {found.name: found for found in kernels.found}

    def facts(self, name="f"):
        found = self.kernels[name]
        return KernelFacts(self.program, found, self.program.current(found))

    def returned(self, name="f"):
        """The value and the effects of the kernel's last statement."""
        facts = self.facts(name)
        last = facts.function.body[-1]
        return facts.value(last.value), facts.effects(last)

    def steps(self, name="f"):
        with limits.work_allowance(limits.WORK) as allowance:
            self.facts(name)
        return limits.WORK - allowance.left

    def rewrite(self, name, code):
        self.program.rewritten[self.kernels[name]] = working_copy(ast.parse(code).body[0])


@pytest.fixture
def interpreted(monkeypatch):
    """How often each callee's body has been interpreted."""
    counts, summarise = Counter(), calls._summarise

    def counted(program, callee, *rest):
        counts[callee.name] += 1
        return summarise(program, callee, *rest)

    monkeypatch.setattr(calls, "_summarise", counted)
    return counts


CALLER = kernel("f(x)", "return g1(x)")


def test_result_comes_from_six_calls_deep():
    code = chain(6, ["return np.zeros((x.shape[0], 3), np.int32)"]) + CALLER
    facts = Analysis(code).facts()
    value = facts.value(facts.function.body[-1].value)
    assert (value.dtype.only, value.rank, value.shape[1].constant) == ("int32", 2, 3)
    assert value.shape[0] == facts.entry.get("x").shape[0]
    assert facts.parameter_types["x"].is_array


def test_write_six_calls_deep_is_to_the_argument_alone():
    code = chain(6, ["x[0] = 1.0"]) + kernel("f(x)", "y = np.zeros(3)", "return g1(y[1:])")
    facts = Analysis(code).facts()
    made, call = facts.function.body
    [written] = facts.effects(call).writes
    assert written.owner is facts.value(made.value).memory.owner
    assert [point.index.constant for point in written.window] == [1]
    assert ARGUMENTS not in written.roots and not facts.effects(call).ordered


def test_rewrite_that_rests_on_a_callee_six_deep_keeps_the_result():
    caller = kernel(
        "f(n)",
        "out = g1(n)",
        "for i in range(n):",
        "    out[i] = np.full(3, i + 0.5)",
        "return out",
    )
    text = assert_same(
        chain(6, ["return np.zeros((x, 3))"]) + caller,
        lambda: (4,),
        lambda: (0,),
        rules="element-loop",
    )
    assert "np.full" not in text


def test_what_a_callee_asserts_holds_after_the_call_and_not_before():
    code = kernel("g(a, b)", "assert a.shape[0] == b.shape[0] and a.shape[0] > 2")
    facts = Analysis(code + kernel("f(x, y)", "g(x, y)", "return 0")).facts()
    before, after = map(facts.state, facts.function.body)
    x, y = (before.get(name).shape[0] for name in "xy")
    assert after.are_equal(x, y) and after.is_positive(y - 2)
    assert not before.are_equal(x, y) and not before.is_positive(y)


def test_call_that_may_be_pruned_tells_no_parameter_type():
    code = kernel("g(a)", "return a.shape[1]")
    code += kernel("sure(x)", "return g(x)")
    code += kernel("f(x)", "if x is not None:", "    g(x)", "return 0")
    analysis = Analysis(code)
    assert analysis.facts("sure").parameter_types["x"].min_rank == 2
    assert "x" not in analysis.facts().parameter_types


@pytest.mark.parametrize(
    ("first", "second"),
    [("1", "1.0"), ("1", "True"), ("0.0", "-0.0"), ("1", "2")],
)
def test_constants_that_compare_equal_do_not_share_a_summary(first, second):
    code = kernel("g(a)", "return a") + kernel("f()", f"return g({first}), g({second})")
    value, _ = Analysis(code).returned()
    assert [repr(item.constant) for item in value.values] == [first, second]


def test_what_holds_at_one_call_is_not_assumed_at_the_next():
    code = kernel("g(n)", "return 6 // n")
    code += kernel("f(x)", "n = x.shape[0]", "if n > 0:", "    g(n)", "g(n)")
    facts = Analysis(code).facts()
    _, branch, unguarded = facts.function.body
    assert not facts.effects(branch.body[0]).raises
    assert facts.effects(unguarded).raises


def test_like_calls_give_numbers_and_arrays_of_their_own():
    code = kernel("g(a)", "return a[0], np.zeros(2), np.zeros(2), a")
    code += kernel("f()", "x = np.ones(3, np.int64)", "return g(x), g(x), x")
    analysis = Analysis(code)
    (one, other, x), state = analysis.returned()[0].values, analysis.facts().entry
    assert one.values[0].number != other.values[0].number
    new = [array.memory for call in (one, other) for array in call.values[1:3]]
    assert [sum(state.may_overlap(a, b) for b in [*new, x.memory]) for a in new] == [1] * 4
    assert one.values[3].memory == other.values[3].memory == x.memory


def test_result_that_may_be_either_argument_overlaps_both():
    code = kernel("g(a, b, c)", "return a if c[0] > 0 else b")
    code += kernel(
        "f()", "x, y, z = np.ones(3), np.ones(3), np.ones(3)", "return g(x, y, z), x, y, z"
    )
    analysis = Analysis(code)
    (either, *given), state = analysis.returned()[0].values, analysis.facts().entry
    assert [state.may_overlap(either.memory, a.memory) for a in given] == [True, True, False]


def test_body_is_interpreted_once_for_many_like_calls(interpreted):
    code = kernel("g(a)", "return a.sum()")
    for name in "fh":
        code += kernel(f"{name}(n)", *["g(np.zeros(4))"] * 30)
    analysis = Analysis(code)
    for name in "fhf":
        analysis.facts(name)
    assert interpreted == {"g": 1}


def test_rewriting_a_callee_drops_the_summaries_above_it_and_no_other(interpreted):
    code = chain(4, ["return 1"]) + kernel("h()", "return 5")
    analysis = Analysis(code + kernel("f()", "return g1(0) + h()"))
    assert analysis.returned()[0].constant == 6
    analysis.rewrite("g3", "def g3(x): return g4(x) + 1")
    assert analysis.returned()[0].constant == 7
    assert interpreted == {"g1": 2, "g2": 2, "g3": 2, "g4": 1, "h": 1}
    analysis.program.rewritten.clear()
    assert analysis.returned()[0].constant == 6


def test_summary_is_dropped_when_a_global_that_it_reads_gets_a_meaning():
    analysis = Analysis(chain(2, ["return _new(3)"]) + CALLER)
    assert isinstance(analysis.returned()[0], Unknown)
    analysis.program.supposed["_new"] = "numpy.zeros"
    assert analysis.returned()[0].rank == 1
    analysis.program.supposed.clear()
    assert isinstance(analysis.returned()[0], Unknown)


def test_callee_in_another_module_is_summarised_once(tmp_path, interpreted):
    (tmp_path / "inner.py").write_text(module_text(chain(5, ["return np.zeros((x, 3))"])))
    (tmp_path / "outer.py").write_text(
        module_text("from inner import g1\n" + kernel("g(x)", "return g1(x)"))
    )
    code = "import outer\n" + "".join(kernel(f"{name}()", "return outer.g(2)") for name in "fh")
    analysis = Analysis(code, tmp_path / "case.py")
    for name in "fh":
        assert [extent.constant for extent in analysis.returned(name)[0].shape] == [2, 3]
    assert interpreted == dict.fromkeys(["g", "g1", "g2", "g3", "g4", "g5"], 1)


RECURSIVE = (
    kernel("even(x, n)", "if n == 0:", "    return 1", "return odd(x, n - 1)")
    + kernel("odd(x, n)", "if n == 0:", "    return 0", "even(x, n - 1)", "return 0")
    + kernel("f(x)", "return even(x, 7)")
    + kernel("h(x)", "return odd(x, 6)")
)


def test_recursive_call_may_do_anything():
    code = kernel("g1(x)", "if x <= 0:", "    return 1", "return x * g1(x - 1)") + CALLER
    value, effects = Analysis(code).returned()
    assert isinstance(value, Unknown) and ANY_MEMORY in effects.writes
    value, effects = Analysis(RECURSIVE).returned()
    assert value.dtype.only == "int64" and ANY_MEMORY in effects.writes


@pytest.mark.parametrize(
    "code",
    [RECURSIVE, chain(9, ["return x"]) + CALLER + kernel("h(x)", "return g4(x)")],
    ids=["recursive", "chain"],
)
def test_steps_do_not_depend_on_what_was_analysed_before(code):
    cold = {name: Analysis(code).steps(name) for name in "fh"}
    for order in ("fhfh", "hfhf"):
        analysis = Analysis(code)
        assert [analysis.steps(name) for name in order] == [cold[name] for name in order]


def test_chain_longer_than_the_stack_is_followed():
    analysis = Analysis(chain(300, ["return 7"]) + CALLER)
    assert analysis.returned()[0].constant == 7


def test_callees_come_first_in_a_chain_that_is_written_from_the_top():
    code = "".join(kernel(f"g{n}(x)", f"return g{n + 1}(x)") for n in range(1100))
    program = Analysis(code).program
    assert program.callees_first() == program.kernels.found[::-1]


def test_chain_past_the_limit_is_unknown_code_whatever_is_cached(monkeypatch):
    monkeypatch.setattr(limits, "CALL_WORK", 1000)
    code = chain(40, ["return 7"]) + CALLER
    cold, warm = Analysis(code), Analysis(code)
    assert warm.returned("g30")[0].constant == 7
    assert cold.steps() == warm.steps() < 1100
    for analysis in (cold, warm):
        assert ANY_MEMORY in analysis.returned()[1].writes
        assert analysis.returned("g30")[0].constant == 7


def test_calls_that_branch_alike_cost_by_depth(interpreted):
    last = ["for i in range(x.shape[0]):", "    x[i] = 0.0"]
    code = chain(25, last, step="{0}(x); {0}(x)") + kernel("f()", "return g1(np.ones(4))")
    _, effects = Analysis(code).returned()
    assert max(interpreted.values()) == 1
    assert effects.writes and ANY_MEMORY not in effects.writes


def test_calls_that_all_differ_leave_the_caller_its_rewrites(monkeypatch):
    monkeypatch.setattr(limits, "CALL_WORK", 1000)
    monkeypatch.setattr(limits, "CALLS_WORK", 2500)
    monkeypatch.setattr(limits, "WORK", 8000)
    code = chain(30, ["return x"], step="return {0}(2 * x) + {0}(2 * x + 1)")
    code += kernel(
        "f(n)",
        *(f"g{number}({number})" for number in range(1, 20)),
        "out = np.zeros((n, 3))",
        "for i in range(n):",
        "    out[i] = np.full(3, 0.5)",
        "return out",
    )
    result = rewrite_bytes(module_text(code).encode())
    assert not any("limit" in message for message in messages(result, "refusal"))
    assert b"np.full" not in result.rewritten


def test_argument_too_large_to_describe_makes_the_call_unknown_code():
    code = kernel("g(a)", "return 1") + kernel("f()", "t = 1", *["t = t, t"] * 11, "return g(t)")
    assert ANY_MEMORY in Analysis(code).returned()[1].writes


def test_descriptions_know_every_field():
    """These are described field by field in `description.py`, so a new field needs a line there."""
    sizes = {DType: 2, Scalar: 4, Memory: 4, Tail: 3, Unknown: 8, State: 6}
    assert {kind: len(fields(kind)) for kind in sizes} == sizes
