"""Paths, and the two ways to combine argument types."""

from itertools import product

import pytest

from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.paths import Path
from kfix.syntax import build

DTYPES = [frozenset({"int8"}), frozenset({"float64"}), frozenset({"int8", "float64"})]
TYPES = [ANY_TYPE, *(ArgumentType.of(*each) for each in product(range(3), DTYPES, (False, True)))]


@pytest.mark.parametrize("text", ["p", "p[0]", "p.pos", "self.parts[2].mass"])
def test_a_path_prints_as_it_was_written(text):
    assert str(Path.parse(build.expression(text))) == text


@pytest.mark.parametrize("text", ["p[i]", "p[-1]", "p[0, 1]", "p[True]", "p['a']", "f(p).pos"])
def test_other_expressions_are_not_paths(text):
    assert Path.parse(build.expression(text)) is None


def test_a_merged_type_admits_both_and_no_more_than_it_must():
    for a, b in product(TYPES, repeat=2):
        merged = a | b
        assert merged == b | a
        assert a.is_within(merged)
        assert a.is_within(b) == (merged == b)
        assert all(merged.is_within(c) for c in TYPES if a.is_within(c) and b.is_within(c))


def test_arrays_of_two_ranks_keep_the_axes_that_they_share():
    merged = ArgumentType.of(2, DTYPES[0]) | ArgumentType.of(3, DTYPES[1])
    assert (merged.min_rank, merged.rank, merged.options) == (2, None, DTYPES[2])
    assert (merged & ArgumentType.of(3, DTYPES[1])) == ArgumentType.of(3, DTYPES[1])
    assert merged | ArgumentType.of(0, DTYPES[0]) == ANY_TYPE
