"""How a function's elements come about, as data. Lowering dispatches on these, never on a name."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class Ufunc:
    """Numba fuses it with the operators around it. `dtypes` knows its loops by `name`."""

    name: str


class Map(Enum):
    """Each element comes from those at the same position."""

    COPY = auto()
    STORED = auto()  # a copy that stands for a removed temporary
    CONVERT = auto()
    ROUND = auto()
    CLIP = auto()
    SELECT = auto()


class Reindex(Enum):
    """Each element comes from those at other positions."""

    ROLL = auto()
    DIFFERENCE = auto()
    JOIN = auto()


class Search(Enum):
    """The positions of the elements that are not zero."""

    POSITIONS = auto()  # a tuple, with a vector for each axis
    FLAT_POSITIONS = auto()


class Product(Enum):
    """Of two vectors. The inner product is a `Reduce`."""

    OUTER = auto()
    CROSS = auto()
    SLIDING = auto()  # a convolution
    LAGGED = auto()  # a correlation
    BY_LOOPS = auto()  # a matrix product, whatever its size


class Solve(Enum):
    """Of a square matrix."""

    DETERMINANT = auto()
    INVERSE = auto()
    SYSTEM = auto()


class Shuffle(Enum):
    """The elements are those of a shuffled copy, or of a shuffled range."""

    WHOLE = auto()
    SAMPLE = auto()  # the first few, given `replace=False`


class Generate(Enum):
    """The elements come from no array."""

    UNSET = auto()
    IDENTITY = auto()
    NESTED_LISTS = auto()
    ARGUMENTS = auto()  # those after the shape
    ITEMS = auto()  # of a tuple
    COUNT = auto()


@dataclass(frozen=True)
class Fill:
    value: int | None = None  # if None, the argument `fill_value`


class Fold(Enum):
    ADD = auto()
    MULTIPLY = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    OR = auto()
    AND = auto()


class Item(Enum):
    """What a reduction takes from each position."""

    ELEMENT = auto()
    IS_NONZERO = auto()
    SQUARE = auto()
    PRODUCT = auto()  # of the elements of two operands


class Finish(Enum):
    """What a reduction makes of the folded items."""

    NOTHING = auto()
    MEAN = auto()
    ROOT = auto()
    POSITION = auto()


@dataclass(frozen=True)
class Reduce:
    label: str  # for messages
    fold: Fold
    item: Item = Item.ELEMENT
    finish: Finish = Finish.NOTHING
    accumulator: str = "total"  # a name for it
    by_blas: bool = False  # so no loop adds in the same order
    is_alias: bool = False  # omission: fuse-temporary does not count its loop as one

    @property
    def operands(self) -> int:
        return 2 if self.item is Item.PRODUCT else 1

    @property
    def is_plain_sum(self) -> bool:
        return (self.fold, self.item, self.finish) == (Fold.ADD, Item.ELEMENT, Finish.NOTHING)

    @property
    def is_logical(self) -> bool:
        return self.fold in (Fold.OR, Fold.AND)

    @property
    def is_extreme(self) -> bool:
        return self.fold in (Fold.MINIMUM, Fold.MAXIMUM)


DOT = Reduce("dot", Fold.ADD, Item.PRODUCT, by_blas=True)  # also of matrices, and `@`


class Spread(Enum):
    """Two passes: the mean, and then the mean of the squared distances from it."""

    VARIANCE = "var"
    DEVIATION = "std"


@dataclass(frozen=True)
class Scan:
    """Each element folds those up to its position."""

    label: str
    fold: Fold


@dataclass(frozen=True)
class Cast:
    dtype: str


@dataclass(frozen=True)
class Draw:
    """It gives one float for so many parameters, and a vector of them if a size follows."""

    parameters: int


@dataclass(frozen=True)
class Atomic:
    """It updates one element, given the array, the index and a value."""

    fold: Fold


Form = (
    Ufunc
    | Map
    | Reindex
    | Search
    | Solve
    | Product
    | Generate
    | Fill
    | Reduce
    | Shuffle
    | Spread
    | Scan
    | Cast
    | Draw
    | Atomic
)
