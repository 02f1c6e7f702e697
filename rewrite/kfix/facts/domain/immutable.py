"""Value classes that are quick to make, since an analysis makes millions."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

Instance = TypeVar("Instance")


@dataclass_transform(frozen_default=True)
def immutable(kind: type[Instance]) -> type[Instance]:
    """Frozen to mypy only: `frozen=True` makes each constructor several times slower."""
    return dataclass(slots=True, unsafe_hash=True)(kind)
