"""A generated module, and what is needed to rewrite and call it."""

from dataclasses import dataclass
from typing import Literal

from kfix.settings import Settings

ENTRY = "f"
SEEDING = "np.random.seed(5)"
Facts = Literal["signature", "precondition", "observed", "none"]


@dataclass(frozen=True)
class Parameter:
    """An axis is a letter, whose length each call chooses, or a digit."""

    name: str
    dtype: str
    axes: str = ""
    layout: str = "C"
    length_of: str = ""  # a scalar that is the length of this axis
    is_small: bool = False  # a scalar that serves as an offset or a bound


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
