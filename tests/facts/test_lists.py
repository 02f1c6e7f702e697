"""What a list's items may be, and what code on lists may touch."""

from textwrap import dedent, indent

import pytest

from facts_kit import facts_of
from kfix.facts.domain.memory import ANYWHERE, ARGUMENTS
from kfix.facts.domain.values import Array, Scalar, Unknown
from kfix.tune.seen import seen_by_callee

PROGRAM = """
import numpy as np
from numba import njit
from elsewhere import opaque

@njit
def push(items, item):
    items.append(item)

@njit(inline="always")
def push_here(items, item):
    items.append(item)

@njit
def same(items):
    return items

@njit
def count_above(x, level):
    found = []
    for value in x:
        if value > level:
            found.append(value)
    return len(found)

@njit("(f8[::1], i8)")
def f(x, n):
{}
"""


def facts_about(body):
    return facts_of(PROGRAM.format(indent(dedent(body).replace("; ", "\n"), "    ")))


def result_of(facts):
    return facts.value(facts.function.body[-1].value)


@pytest.mark.parametrize(
    "change",
    [
        "rows.append(x)",
        "rows[0] = x[1:]",
        "rows[:] = [x]",
        "rows += [x]",
        "rows.extend((x, x))",
        "other = rows; other.insert(0, x)",
        "other = rows if n else [x * 2]; other[0] = x",
        "other, _ = rows, 1; other.append(x)",
        "nested = [rows]; nested[0].append(x)",
        "nested = [rows for _ in range(n)]; nested[0][0] = x",
        "for other in (rows, [x * 2]): other.append(x)",
        "[rows.append(x) for _ in range(n)]",
        "add = rows.append; add(x)",
        "add = lambda: rows.append(x); add()",
        "push(rows, x)",
        "same(rows).append(x)",
        "opaque(rows, x)",
        "table = {0: rows}; table[0].append(x)",
    ],
)
def test_an_item_may_be_whatever_is_put_in_later(change):
    body = (
        f"for _ in range(n):\n    item = rows[0]\n{indent(change.replace('; ', chr(10)), '    ')}"
    )
    facts = facts_about(f"rows = [np.zeros(3)]; item = rows[0]; {body}; return item")
    item = result_of(facts)
    assert isinstance(item, Unknown) or item.memory.roots & {ARGUMENTS, ANYWHERE}
    assert isinstance(item, Unknown) or item.shape[0].constant is None


@pytest.mark.parametrize(
    "change", ["a.append(0.5)", "push_here(a, 0.5)", "b = a if n else opaque(); b.append(0.5)"]
)
def test_a_later_item_widens_the_earlier_ones(change):
    first = result_of(facts_about(f"a = [1]; first = a[0]; {change}; return first"))
    assert isinstance(first, Unknown) or "float64" in first.dtype.options


def test_code_that_cannot_reach_a_list_leaves_it_known():
    item = result_of(facts_about("rows = [np.zeros(3)]; np.unlisted(x, n); return rows[n]"))
    assert isinstance(item, Array) and item.shape[0].constant == 3
    assert ARGUMENTS not in item.memory.roots


def test_a_test_of_memory_order_leaves_lists_known():
    facts = facts_about("assert x.flags.c_contiguous; a = [x[0]]; return a[n]")
    assert result_of(facts).dtype.only == "float64"


def test_lengths_that_vary_are_not_kept():
    facts = facts_about("rows = [np.zeros((n, k)) for k in range(n)]; return rows[0], rows[1]")
    first, second = result_of(facts).values
    assert first.shape[0] == second.shape[0] and first.shape[1] != second.shape[1]


def test_a_callees_own_list_is_no_effect():
    facts = facts_about("return count_above(x, 0.5)")
    effects = facts.effects(facts.function.body[-1])
    assert not (effects.writes or effects.ordered)


def test_a_comprehension_has_the_effects_of_its_parts():
    facts = facts_about("a = [x[i] for i in range(n)]; b = [np.random.rand() for _ in x]")
    loads, draws = map(facts.effects, facts.function.body)
    assert [(memory.roots, memory.frame) for memory in loads.reads] == [({ARGUMENTS}, None)]
    assert not (loads.writes or loads.ordered) and draws.ordered


def test_a_closure_does_not_see_the_variable_of_a_comprehension():
    facts = facts_about("k = 0.5; get = lambda: k; return [get() for k in range(n)][0]")
    assert not isinstance(result_of(facts), Scalar)


def test_a_call_in_a_comprehension_tells_what_it_passes():
    facts = facts_about("return [count_above(x, level) for level in x]")
    callee = next(k for k in facts.program.kernels.found if k.name == "count_above")
    assert [known.rank for known in seen_by_callee(facts, callee).types.values()] == [1, 0]
