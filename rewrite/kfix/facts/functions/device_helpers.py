"""The device functions that `tune` adds to a module. They rely on its `np` and its `cuda`."""

from __future__ import annotations

from kfix.facts.domain import dtypes
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Items, Value, integer_of
from kfix.facts.functions.binding import Call
from kfix.facts.functions.generated import Generated
from kfix.facts.functions.row import Contraction, Function, Layout

DECORATOR = "cuda.jit"
DIVMOD = Generated(
    "_divmod32",
    '''\
def _divmod32(a, b):
    """`divmod` for 0 <= a < 2**32 and any signed b, with no 64-bit division."""
    a, b = np.int64(a), np.int64(b)
    size, down = abs(b), np.int64(b < 0 < a)
    q = np.int64(np.uint32(a - down) // np.uint32(size)) if 0 < size < 2**32 else 0
    q ^= -down  # -q - 1, for a quotient that is negative
    return q, a - q * b if b else 0
''',
    "(device=True)",
)
DEVICE_HELPERS = (DIVMOD,)


def _divmod(machine: Machine, call: Call[Value]) -> Value | None:
    if not all(map(integer_of, call.arguments)):
        return None
    wide = dtypes.exactly("int64")
    return Items(tuple(machine.state.scalar(wide, from_numpy=True) for _ in range(2)))


ROWS = (
    Function(
        DIVMOD.path,
        "a, b, /",
        _divmod,
        "len(v), 2",
        reads="",
        layout=Layout.BLIND,
        contraction=Contraction.NO_PRODUCT,
    ),
)
