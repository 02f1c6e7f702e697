"""The two provers on integers, against enumeration of small values."""

from collections import Counter
from itertools import product
from operator import mul

from hypothesis import given
from hypothesis import strategies as st

from kfix.facts.domain.affine import ZERO, Symbols, fixed
from kfix.facts.domain.state import State
from kfix.facts.loops.constraints import System
from property_kit import examples

POINTS = list(product(range(-3, 4), repeat=3))
FORMS = st.tuples(*[st.integers(-2, 2)] * 3, st.integers(-3, 3))  # three factors and an offset


def affine(form, unknowns):
    return sum(map(mul, unknowns, form), fixed(form[-1]))


def at(point, form):
    return sum(map(mul, point, form)) + form[-1]


def test_what_a_state_proves_is_true():
    counts = Counter()

    @examples(400)
    @given(
        st.lists(FORMS, min_size=2, max_size=4),
        st.lists(FORMS, max_size=1),
        st.tuples(FORMS, FORMS),
        st.sampled_from([min, max]),
        st.booleans(),
    )
    def check(facts, zeros, goals, extreme, is_bounded):
        state = State(Symbols())
        x, y = state.symbols.fresh().value, state.symbols.fresh().value
        unknowns = (
            x,
            y,
            (state.symbols.fresh(ZERO, x) if is_bounded else state.symbols.fresh()).value,
        )
        for form in facts:
            state = state.assuming(affine(form, unknowns))
        for form in zeros:
            state = state.equating(affine(form, unknowns), ZERO)
        a, b = (affine(form, unknowns) for form in goals)
        goal = (state.smaller if extreme is min else state.larger)(a, b)
        pairs = [
            tuple(at(point, form) for form in goals)
            for point in POINTS
            if (0 <= point[2] <= point[0] or not is_bounded)
            and all(at(point, form) >= 0 for form in facts)
            and not any(at(point, form) for form in zeros)
        ]
        for is_proved, holds in (
            (state.is_nonnegative(goal), lambda pair: extreme(pair) >= 0),
            (state.is_negative(goal), lambda pair: extreme(pair) < 0),
            (state.at_most(a, b), lambda pair: pair[0] <= pair[1]),
            (state.are_equal(goal, a), lambda pair: extreme(pair) == pair[0]),
        ):
            is_true = all(map(holds, pairs))
            assert is_true or not is_proved
            counts[is_true, is_proved] += bool(pairs)

    check()
    assert counts[True, True] > max(150, counts[True, False]) and counts[False, False] > 150, counts


def test_a_system_with_a_solution_is_never_refuted():
    counts = Counter()

    @examples(400)
    @given(st.lists(FORMS, max_size=3), st.tuples(FORMS, FORMS, FORMS), st.booleans())
    def check(facts, parts, is_flattened):
        """The equation is `row * stride + rest == 0`, or only `rest == 0`."""
        system = System()
        unknowns = [system.unknown() for _ in range(3)]
        row, stride, rest = (affine(form, unknowns) for form in parts)
        system.nonnegative += [affine(form, unknowns) for form in facts]
        system.nonnegative += [each * sign + 3 for each in unknowns for sign in (1, -1)]
        system.zeros.append(system.product(row, stride) * is_flattened + rest)
        system.strides += [stride] if stride.terms else []
        has_solution = any(
            at(point, parts[0]) * at(point, parts[1]) * is_flattened + at(point, parts[2]) == 0
            and all(at(point, form) >= 0 for form in facts)
            for point in POINTS
        )
        is_refuted = not system.may_be_satisfied()
        assert not (has_solution and is_refuted)
        counts[has_solution, is_refuted] += 1

    check()
    assert counts[False, True] > max(30, counts[False, False]) and counts[True, False] > 100, counts
