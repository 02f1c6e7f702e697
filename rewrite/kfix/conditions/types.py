"""Conditions on the type of one argument."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kfix.conditions.condition import Condition, Spelling, Stage
from kfix.facts.domain import dtypes
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.paths import Path
from kfix.facts.domain.state import State

if TYPE_CHECKING:
    from kfix.conditions.observed import Observed

FLOAT_OR_INTEGER = "fiu"
COUNTS = frozenset({"int32", "int64"})
FAMILIES = {  # Numba gives "i" for unsigned integers too, where NumPy gives "u"
    FLOAT_OR_INTEGER: ("real", dtypes.FLOATS | dtypes.INTEGERS),
    "f": ("float", dtypes.FLOATS),
    "iu": ("integer", dtypes.INTEGERS),
}


@dataclass(frozen=True)
class TypeCondition(Condition):
    path: Path

    @property
    @abstractmethod
    def adjective(self) -> str: ...

    @property
    @abstractmethod
    def required(self) -> ArgumentType:
        """The widest type that passes."""

    @property
    def subjects(self) -> frozenset[Path]:
        return frozenset({self.path})

    def words(self) -> str:
        return f"{self.adjective} {self.path}"

    def assumed(self, entry: State) -> State:
        return entry.learning(entry.identity_of(self.path), self.required)

    def holds(self, observed: Observed) -> bool:
        return observed.type_at(self.path).is_within(self.required)


@dataclass(frozen=True)
class WholeCondition(TypeCondition):
    """The tests of an argument's parts rest on it."""


@dataclass(frozen=True)
class IsInstance(WholeCondition):
    """Of a jitclass, which can have no subclass."""

    class_name: str
    stage = Stage.TUPLE

    @property
    def adjective(self) -> str:
        return f"{'an' if self.class_name[0] in 'AEIOaeio' else 'a'} {self.class_name} for"

    @property
    def required(self) -> ArgumentType:
        return ArgumentType(class_name=self.class_name)

    def requirement(self, numpy: Spelling) -> str:
        return f"isinstance({self.path}, {self.class_name})"


@dataclass(frozen=True)
class IsTuple(WholeCondition):
    """A named tuple passes too, by way of the slice."""

    stage = Stage.TUPLE
    adjective = "a tuple"
    required = ArgumentType(is_tuple=True)

    avoids_isinstance: bool = field(default=False, compare=False)

    def requirement(self, numpy: Spelling) -> str:
        if self.avoids_isinstance:
            return f"{self.path}[:0] == ()"
        return f"isinstance({self.path}[:], tuple)"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path}[:0] != ()" if self.avoids_isinstance else super().rejection(numpy)


@dataclass(frozen=True)
class IsScalar(TypeCondition):
    stage = Stage.RANK
    adjective = "scalar"
    required = ArgumentType(is_scalar=True)

    def requirement(self, numpy: Spelling) -> str:
        return f"{numpy('isscalar')}({self.path})"


@dataclass(frozen=True)
class HasNoAxes(TypeCondition):
    """A 0-d array, or a number in its place, which has no `ndim`."""

    stage = Stage.RANK
    adjective = "0-D"
    required = ArgumentType(has_no_axes=True)

    def requirement(self, numpy: Spelling) -> str:
        return f"{numpy('shape')}({self.path}) == ()"

    def rejection(self, numpy: Spelling) -> str:
        return f"{numpy('shape')}({self.path}) != ()"


@dataclass(frozen=True)
class IsReal(TypeCondition):
    stage = Stage.FAMILY
    adjective = "real"
    required = ArgumentType(options=dtypes.REAL)

    def requirement(self, numpy: Spelling) -> str:
        return f"{numpy('isrealobj')}({self.path})"

    def rejection(self, numpy: Spelling) -> str:
        return f"{numpy('iscomplexobj')}({self.path})"


@dataclass(frozen=True)
class IsInteger(TypeCondition):
    """Of a real scalar. It names the other types: Numba's `isinstance` takes no `np.integer`."""

    stage = Stage.DTYPE
    adjective = "integer"
    required = ArgumentType(options=dtypes.INTEGERS | dtypes.COMPLEX)

    def requirement(self, numpy: Spelling) -> str:
        return f"not {self.rejection(numpy)}"

    def rejection(self, numpy: Spelling) -> str:
        return f"isinstance({self.path}, (float, {numpy('float32')}, {numpy('bool_')}))"


@dataclass(frozen=True)
class IsSignedInteger(IsInteger):
    """Of a width that counts have. Uncompiled, an `np.int64` is no `int`."""

    adjective = "int32 or int64"
    required = ArgumentType(is_scalar=True, options=COUNTS)

    def requirement(self, numpy: Spelling) -> str:
        return f"isinstance({self.path}, (int, {numpy('int32')}, {numpy('int64')}))"

    def rejection(self, numpy: Spelling) -> str:
        return f"not {self.requirement(numpy)}"


@dataclass(frozen=True)
class Rank(TypeCondition):
    rank: int
    stage = Stage.RANK

    @property
    def adjective(self) -> str:
        return f"{self.rank}-D"

    @property
    def required(self) -> ArgumentType:
        return ArgumentType.of(self.rank, dtypes.ALL)

    def requirement(self, numpy: Spelling) -> str:
        return f"{self.path}.ndim == {self.rank}"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path}.ndim != {self.rank}"


@dataclass(frozen=True)
class DTypeFamily(TypeCondition):
    letter: str  # NumPy's `dtype.kind`, or several
    stage = Stage.FAMILY

    @property
    def adjective(self) -> str:
        return FAMILIES[self.letter][0]

    @property
    def required(self) -> ArgumentType:
        return ArgumentType(options=FAMILIES[self.letter][1])

    def requirement(self, numpy: Spelling) -> str:
        return f"{self.path}.dtype.kind {'in' if self.letter[1:] else '=='} {self.letter!r}"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path}.dtype.kind {'not in' if self.letter[1:] else '!='} {self.letter!r}"


@dataclass(frozen=True)
class IsSigned(TypeCondition):
    """Of an array of floats or signed integers, which Numba's `dtype.kind` cannot tell."""

    stage = Stage.FAMILY
    adjective = "signed"
    required = ArgumentType(options=dtypes.FLOATS | dtypes.SIGNED)

    def requirement(self, numpy: Spelling) -> str:
        return f"{self.path}.dtype.type(-1) < 0"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path}.dtype.type(-1) >= 0"


@dataclass(frozen=True)
class HasDType(TypeCondition):
    dtype: str
    stage = Stage.DTYPE

    @property
    def adjective(self) -> str:
        return self.dtype

    @property
    def required(self) -> ArgumentType:
        return ArgumentType(options=frozenset({self.dtype}))

    def requirement(self, numpy: Spelling) -> str:
        return f"{self.path}.dtype.type is {self._type(numpy)}"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path}.dtype.type is not {self._type(numpy)}"

    def _type(self, numpy: Spelling) -> str:
        return numpy("bool_" if self.dtype == "bool" else self.dtype)


@dataclass(frozen=True)
class CContiguous(TypeCondition):
    stage = Stage.ORDER
    adjective = "C-contiguous"
    required = ArgumentType(is_array=True, is_row_major=True)

    def requirement(self, numpy: Spelling) -> str:
        return f"{self.path}.flags.c_contiguous"
