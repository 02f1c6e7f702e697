"""What a loop runs over, and the rest of Numba's own functions."""

from __future__ import annotations

from functools import partial

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import RAISES
from kfix.facts.domain.values import (
    Unknown,
    Value,
)
from kfix.facts.functions.arithmetic import is_nonzero
from kfix.facts.functions.binding import Call
from kfix.facts.functions.python_builtins import builtin
from kfix.facts.functions.row import (
    Contraction,
    Cost,
    Function,
    Layout,
    Sizes,
)


def _iterator(machine: Machine, call: Call[Value]) -> Value:
    machine.read(*(value for value in call.arguments if isinstance(value, Unknown)))
    return machine.state.unknown()


def _range(machine: Machine, call: Call[Value]) -> Value:
    if call.arguments[2:] and not is_nonzero(machine.state, call.arguments[2]):
        machine.note(RAISES)
    return _iterator(machine, call)


_numba = partial(Function, cost=Cost.CHEAP)

ROWS = (
    builtin(
        "builtins.range",
        "*, **",
        _range,
        "n",
        reads="",
        contraction=Contraction.NO_PRODUCT,
        sizes=Sizes.ALL,
    ),
    builtin("builtins.enumerate builtins.zip", "*, **", _iterator, "v", reads=""),
    _numba(
        "numba.prange",
        "*, **",
        _iterator,
        "n",
        reads="",
        layout=Layout.BLIND,
        sizes=Sizes.ALL,
        is_parallel_range=True,
    ),
    _numba("numba.pndindex", sizes=Sizes.ALL, is_parallel_range=True),
    Function("numpy.ndindex", "/, *", _iterator, "n, 2", effects=RAISES, sizes=Sizes.ALL),
    Function("numpy.ndenumerate", "arr, /", _iterator, "m", effects=RAISES),
    _numba("numba.literally numba.literal_unroll", may_be_folded=True),
    _numba("numba.*"),
)
