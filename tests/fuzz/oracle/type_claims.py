"""Whether what kfix says of one value's type includes the type that Numba gave it."""

from typing import Any, Literal

from numba import typeof, types

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Items, Nothing, Scalar, ShapeOf, Unknown, Value

Precision = Literal["known exactly", "known in part", "unknown"]
_ODD_ELEMENTS = (types.Record, types.UnicodeCharSeq, types.CharSeq)


def precision(value: Value) -> Precision | None:
    """None for a module, a function or a dtype, which are no data."""
    match value:
        case Unknown():
            return "known in part" if value.view else "unknown"
        case Scalar():
            return "known exactly" if value.dtype.only else "known in part"
        case Array():
            is_exact = value.dtype.only and value.rank is not None
            return "known exactly" if is_exact else "known in part"
        case ShapeOf():
            return "known in part" if value.array.tail else "known exactly"
        case Items():
            is_exact = all(precision(item) in ("known exactly", None) for item in value.values)
            return "known exactly" if is_exact else "known in part"
        case Nothing():
            return "known exactly"
    return None


def plain(kind: Any) -> Any:
    """Using the None of an optional value raises, so only its other type counts."""
    if isinstance(kind, types.Omitted):
        kind = typeof(kind.value)
    return types.unliteral(kind.type if isinstance(kind, types.Optional) else kind)


def dtype_of(kind: Any) -> str | None:
    """Of a number, or of an array of numbers."""
    name = str(kind.dtype if isinstance(kind, types.Array) else kind)
    return name if name in dtypes.ALL else None


def includes(value: Value, kind: Any) -> bool:
    kind = plain(kind)
    is_array = isinstance(kind, types.Array)
    match value:
        case Scalar() if isinstance(kind, _ODD_ELEMENTS):
            return value.dtype.options >= dtypes.ALL  # to kfix, that is an element of any array
        case Scalar():
            return not is_array and dtype_of(kind) in value.dtype.options
        case Array():
            return is_array and _includes_array(value, kind)
        case Unknown(view=Array() as view):
            return _includes_array(view, kind) if is_array else _includes_dtype(view, kind)
        case ShapeOf(array=array):
            return isinstance(kind, types.BaseTuple) and _includes_rank(array, len(kind))
        case Items(is_list=True):
            return isinstance(kind, (types.List, types.BaseTuple))  # its items are converted
        case Items(values=items):
            is_alike = isinstance(kind, types.BaseTuple) and len(kind) == len(items)
            return is_alike and all(map(includes, items, kind))
        case Nothing():
            return bool(kind == types.none)
    return True


def _includes_array(array: Array, kind: Any) -> bool:
    is_misordered = array.is_row_major and kind.layout == "F" and kind.ndim > 1
    return _includes_dtype(array, kind) and _includes_rank(array, kind.ndim) and not is_misordered


def _includes_dtype(array: Array, kind: Any) -> bool:
    return array.dtype.options >= dtypes.ALL or dtype_of(kind) in array.dtype.options


def _includes_rank(array: Array, rank: int) -> bool:
    return rank >= len(array.shape) if array.tail else rank == len(array.shape)


def described(value: Value) -> str:
    match value:
        case Scalar():
            return f"a scalar of {_options(value)}"
        case Array():
            axes = f"{len(value.shape)}{' or more' * bool(value.tail)} axes"
            return f"an array of {_options(value)} with {axes}{', not F' * value.is_row_major}"
        case Unknown(view=Array() as view):
            return f"{described(view)}, or its element"
        case ShapeOf():
            return f"the shape of {described(value.array)}"
        case Items():
            return f"({', '.join(map(described, value.values))})"
    return type(value).__name__.lower()


def _options(value: Scalar | Array) -> str:
    options = value.dtype.options
    return "any dtype" if options >= dtypes.ALL else " or ".join(sorted(options))
