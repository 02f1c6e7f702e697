"""`Function`: all that kfix knows of one library function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import NO_EFFECTS, Effects
from kfix.facts.domain.values import Value
from kfix.facts.functions.binding import Call, Parameters
from kfix.facts.functions.forms import Form

# It may note further effects that depend on the arguments. None: the call may do anything.
Result = Callable[[Machine, Call[Value]], Value | None]


class Use(Enum):
    """What becomes of an array that is passed."""

    MAY_KEEP = auto()  # or return a view of it
    BORROWS = auto()  # it keeps no reference, but needs the array itself
    ELEMENTS = auto()  # it only reads them
    ELEMENTS_IF_ALONE = auto()  # known only where there is no second positional argument


class Layout(Enum):
    """Whether it matters which memory order Numba types an argument with."""

    BLIND = auto()
    MAY_MATTER = auto()
    ASKS = auto()  # it copies or not, by that order


class Cost(IntEnum):
    CHEAP = auto()
    INSTRUCTION = auto()  # slow, but a loop with it still vectorises
    INTRINSIC = auto()  # a call that LLVM knows, and can move
    CALL = auto()


class Domain(Enum):
    """The first arguments for which plain Python raises no error that compiled code lacks."""

    ALL = auto()
    NONNEGATIVE = auto()
    CONSTANTS = auto()  # it raises on an infinity
    INTEGERS = auto()  # it raises on an infinity or NaN, which no integer is
    UNKNOWN = auto()


class Sweep(Enum):
    """What Numba's removal of dead code does to a call whose result is not used."""

    KEEPS = auto()
    DROPS = auto()
    DROPS_DRAW = auto()  # and so shifts the later random numbers


class Precision(Enum):
    """The arguments that make the result float32, if they all are."""

    NONE = auto()  # or their last digit can move the whole result, as in `floor`
    ALL = auto()
    BASE = auto()  # the first if the second is an integer, or else both
    CANDIDATES = auto()  # all, of two or more, since one of them is the result


class Contraction(Enum):
    """Whether, on CUDA, the result may be a product that fuses with a later sum."""

    MAY_MULTIPLY = auto()  # such as `exp`, which is inlined and may end in one
    PASSES_ON = auto()
    NO_PRODUCT = auto()


class Sizes(Enum):
    """The arguments that are lengths or indices."""

    NONE = auto()
    FIRST = auto()
    ALL = auto()


@dataclass(frozen=True, eq=False)
class Function:
    """Without a `result`, a call may do anything, and the other columns only refine that."""

    names: str  # full paths; `method.sum` is an array's, and `math.*` any that has no row
    signature: str = "*, **"  # see `Parameters`; a call that does not fit may do anything
    result: Result | None = None
    example: str | None = None  # arguments, which tests/facts/test_functions.py gives to Numba
    reads: str = "*"  # parameters whose elements it reads, besides what `result` notes
    effects: Effects = NO_EFFECTS  # of every call
    form: Form | None = None
    use: Use = Use.MAY_KEEP
    layout: Layout = Layout.MAY_MATTER
    cost: Cost = Cost.CALL
    python_domain: Domain = Domain.ALL
    sweep: Sweep = Sweep.KEEPS
    precision: Precision = Precision.NONE
    contraction: Contraction = Contraction.MAY_MULTIPLY
    sizes: Sizes = Sizes.NONE
    on_constant: Callable[[float], float] | None = None  # about what it gives for one
    is_arithmetic: bool = False  # from numbers to a number, and it raises nothing itself
    is_nonnegative: bool = False
    is_power: bool = False
    is_python_float: bool = False  # in a module's constant, given a Python number
    is_index_cast: bool = False  # a size stays a size through it
    is_fused: bool = False  # a ufunc, which Numba fuses with the array expression around it
    is_in_line: bool = False  # Numba lowers it without ending the basic block
    is_worth_fusing: bool = False  # it makes an array that Numba fuses with nothing around it
    is_parallel_range: bool = False
    is_type_test: bool = False
    may_be_folded: bool = False  # Numba may work it out from types, and prune a branch

    @cached_property
    def paths(self) -> list[str]:
        return self.names.split()

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters.parse(self.signature)

    def evaluate(self, machine: Machine, call: Call[Value]) -> Value:
        value = self.result(machine, call) if self.result and call.fits else None
        if value is None:
            return machine.anything()
        machine.note(self.effects)
        if self.reads == "*":
            machine.read(*call.arguments, *call.keywords.values())
        elif self.reads:
            machine.read(*filter(None, map(call.get, self.reads.split())))
        return value
