"""A generated module, and what is needed to rewrite and call it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from kfix.settings import Settings

ENTRY = "f"
INNER = "inner"  # has the body, where the entry only calls it or compiles it again
TWIN = "twin"  # has the same body, where the entry chooses between two kernels
SEEDING = "np.random.seed(5)"
WRONG_TYPE = "infers a wrong type"
Facts = Literal["signature", "precondition", "observed", "none"]
RECORD, STRING = "f8,f8", "U6"
STATES = "u8,u8"  # xoroshiro's, whose fields are `s0` and `s1`
_FIELDS = [f"('f{n}', dict(type=float64, offset={8 * n}))" for n in range(2)]
_STATE_FIELDS = [f"('s{n}', dict(type=uint64, offset={8 * n}))" for n in range(2)]
_NUMBA_TYPES = {
    "bool": "boolean",
    RECORD: f"Record([{', '.join(_FIELDS)}], 16, False)",
    STATES: f"Record([{', '.join(_STATE_FIELDS)}], 16, True)",
    STRING: "UnicodeCharSeq(6)",
}
# Of the same kind, so that no float comes to be stored in an integer array.
OTHER_DTYPES = {
    "float64": ("float32",),
    "float32": ("float64",),
    "int64": ("int8", "int32"),
    "int32": ("int8", "int64"),
    "uint8": ("int64",),
}


@dataclass(frozen=True)
class Parameter:
    """An axis is a letter, whose length each call chooses, or a digit."""

    name: str
    dtype: str
    axes: str = ""
    layout: str = "C"
    length_of: str = ""  # a scalar that is the length of this axis
    is_small: bool = False  # a scalar that serves as an offset or a bound


def signature(parameters: Sequence[Parameter]) -> str:
    def spelled(parameter: Parameter) -> str:
        dtype = _NUMBA_TYPES.get(parameter.dtype, parameter.dtype)
        axes = [":"] * len(parameter.axes)
        if axes and parameter.layout != "A":
            axes[-1 if parameter.layout == "C" else 0] = "::1"
        return f"{dtype}[{', '.join(axes)}]" if axes else dtype

    return f"({', '.join(map(spelled, parameters))}{',' * (len(parameters) == 1)})"


@dataclass(frozen=True)
class Case:
    label: str  # enough to generate it again
    source: str
    parameters: tuple[Parameter, ...]
    settings: Settings
    facts: Facts
    is_cuda: bool = False
    is_parallel: bool = False
    has_array_code: bool = True
    checks_shapes: bool = True  # whether arrays that do not fit give an error, and no stray access
    trap: str = ""
    is_entry_unseen: bool = False  # `tune` sees only `inner`, called directly

    @property
    def compiled_name(self) -> str:
        """The name of the function that the entry is compiled from."""
        return ENTRY if f"def {ENTRY}(" in self.source else INNER

    @property
    def may_round(self) -> bool:
        return "rounding" in self.settings.allow

    @property
    def mode(self) -> str:
        if self.may_round:
            return "rounding"
        return "measured" if self.settings.is_measured or self.facts == "observed" else "plain"


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str


@dataclass(frozen=True)
class Verdict:
    """Only a case with `rules` counts: it was changed, and compared on at least one call."""

    skipped: str = ""
    rules: frozenset[str] = frozenset()
    fault: Fault | None = None
    rewritten: str = ""
    compared: int = 0
    rejected: int = 0  # calls that a new precondition turned away
    undefined: int = 0
    types: Counter[str] = field(default_factory=Counter)  # what the type oracle compared
