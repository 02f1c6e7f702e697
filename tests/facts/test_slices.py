"""The bounds of slices, against Python's."""

from itertools import product

from kfix.facts.domain.affine import Symbols, fixed
from kfix.facts.domain.dtypes import FLOAT64
from kfix.facts.domain.indexing import Cut, select
from kfix.facts.domain.memory import ANY_MEMORY
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array


def evaluate(affine, values):
    def of(symbol):
        if symbol in values:
            return values[symbol]
        return {"min": min, "max": max}[symbol.kind](evaluate(p, values) for p in symbol.operands)

    return affine.offset + sum(factor * of(symbol) for symbol, factor in affine.terms)


def test_slices_clamp_as_python_does():
    state = State(Symbols())
    extent = state.extent(state.symbols.fresh(), 0)
    array = Array(FLOAT64, (extent,), ANY_MEMORY)
    bounds = [None, -3, -1, 0, 1, 3]
    slices = list(product(bounds, bounds, (1, -1)))
    for cuts in product(slices, repeat=2):
        view = array
        for cut in cuts:
            view = select(state, view, [Cut(*(b if b is None else fixed(b) for b in cut))]).view
        for n in range(8):
            expected, values = range(n)[slice(*cuts[0])][slice(*cuts[1])], {extent.symbol: n}
            assert evaluate(view.shape[0], values) == len(expected)
            assert not expected or evaluate(view.memory.window[0].start, values) == expected[0]
