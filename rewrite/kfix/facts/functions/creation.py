"""Functions that make a new array from sizes, scalars or a copy."""

from __future__ import annotations

from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, Affine, fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES, Effects
from kfix.facts.domain.type_names import PYTHON_TYPES, TYPE_PATHS
from kfix.facts.domain.values import (
    Array,
    Items,
    Library,
    Nothing,
    Scalar,
    ShapeOf,
    Tail,
    TypeOf,
    Unknown,
    Value,
    items_of,
    list_of,
    size,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    Fill,
    Generate,
    Map,
)
from kfix.facts.functions.results import (
    common_dtype,
    untyped,
)
from kfix.facts.functions.row import (
    Function,
    Layout,
    Sizes,
    Sweep,
    Use,
)

_MOST_AXES = 4  # of an array that is made of lists in lists


def dtype_named(value: Value | None, default: DType) -> DType | None:
    """None if it may not be a number's dtype."""
    if isinstance(value, Library):
        name = TYPE_PATHS.get(value.path) or PYTHON_TYPES.get(value.path)
        return dtypes.exactly(name) if name else None
    return default if value is None else value.dtype if isinstance(value, TypeOf) else None


def shape_given(machine: Machine, value: Value) -> tuple[tuple[Affine, ...], Tail | None]:
    if isinstance(value, ShapeOf):
        return value.array.shape, value.array.tail
    value = machine.must_hold(value, dtypes.INTEGERS)
    if isinstance(value, Unknown):
        machine.note(RAISES)
        return (), Tail(machine.state.symbols.fresh(), 0, value)
    shape = []
    for item in value.values if isinstance(value, Items) else [value]:
        scalar = machine.must_be_scalar(item, dtypes.INTEGERS)
        extent = (isinstance(scalar, Scalar) and scalar.number) or machine.some_extent()
        if not machine.state.is_nonnegative(extent) or extent is not getattr(
            scalar, "number", None
        ):
            machine.note(RAISES)
            machine.expect(extent)
            machine.state = machine.state.assuming(extent)
        shape.append(extent)
    return tuple(shape), None


def _new(machine: Machine, call: Call[Value]) -> Value:
    shape, tail = shape_given(machine, call["shape"])
    dtype = dtype_named(call.get("dtype"), dtypes.FLOAT64)
    return machine.allocate(dtype or dtypes.ANY, shape, tail)


def _full(machine: Machine, call: Call[Value]) -> Value:
    shape, tail = shape_given(machine, call["shape"])
    fill = call.get("fill_value")
    dtype = dtype_named(call.get("dtype"), fill.dtype if isinstance(fill, Scalar) else dtypes.ANY)
    return machine.allocate(dtype or dtypes.ANY, shape, tail)


def _new_like(machine: Machine, call: Call[Value]) -> Value:
    given = call["a"]
    model = machine.state.as_array(given) if isinstance(given, Unknown) else given
    if not isinstance(model, Array):
        return machine.state.unknown()
    dtype = dtype_named(call.get("dtype"), model.dtype)
    return machine.allocate(dtype or dtypes.ANY, model.shape, model.tail, like=[given])


def nested_items(value: Value) -> tuple[tuple[int, ...], list[Value]] | None:
    """The shape of nested lists or tuples, and their items in order."""
    if not isinstance(value, Items):
        return (), [value]
    rows = [row for row in map(nested_items, value.values) if row]
    if not rows or len(rows) < len(value.values) or len({shape for shape, _ in rows}) > 1:
        return None
    return (len(rows), *rows[0][0]), [item for _, items in rows for item in items]


def _literal(machine: Machine, call: Call[Value]) -> Value:
    if isinstance(source := call["object"], Array) and source.rank == 1 and call.sole_argument:
        return machine.allocate(source.dtype, source.shape)
    return made_of(machine, call, source)


def made_of(machine: Machine, call: Call[Value], source: Value) -> Value:
    """The new array that `np.array` makes of a list or a tuple."""
    if list_of(source) or isinstance(source, ShapeOf):
        return _of_sequence(machine, call, source)
    shape, items = nested_items(source) or ((), [])
    vague = next((item for item in items if not isinstance(item, Scalar)), None)
    if not shape or vague:
        machine.note(RAISES)
        tail = Tail(machine.state.symbols.fresh(), 0, vague)
        return machine.allocate(dtypes.ANY, tuple(map(fixed, shape)), tail)
    common = common_dtype([item.dtype for item in items if isinstance(item, Scalar)])
    dtype = dtype_named(call.get("dtype"), common)
    return machine.allocate(dtype or dtypes.ANY, tuple(map(fixed, shape)))


def _of_sequence(machine: Machine, call: Call[Value], item: Value) -> Value:
    """Of a list with a name, of a comprehension, or of a shape."""
    machine.note(RAISES | COSTLY)
    outer: list[Affine] = []
    while (rows := list_of(item)) and len(outer) < _MOST_AXES:
        outer.append(rows.length or machine.some_extent())
        item = machine.lists.item(machine.state, rows)
    lengths = items_of(item) if isinstance(item, ShapeOf) else None
    inner, parts = nested_items(Items(lengths) if lengths else item) or ((), [item])
    types = [part.dtype for part in parts if isinstance(part, Scalar)]
    if len(types) < len(parts):
        return machine.allocate(dtypes.ANY, (), Tail(machine.state.symbols.fresh(), 0))
    dtype = dtype_named(call.get("dtype"), common_dtype(types))
    return machine.allocate(dtype or dtypes.ANY, (*outer, *map(fixed, inner)))


def _diagonal(machine: Machine, call: Call[Value], rows: Value, columns: Value | None) -> Value:
    columns = None if isinstance(columns, Nothing) else columns
    if columns and not isinstance(columns, Scalar):  # it may be None
        return untyped(machine, call)
    sides, _ = shape_given(machine, Items((rows, columns) if columns else (rows,)))
    dtype = dtype_named(call.get("dtype"), dtypes.FLOAT64)
    return machine.allocate(dtype or dtypes.ANY, (sides[0], sides[-1]))


def _identity(machine: Machine, call: Call[Value]) -> Value:
    return _diagonal(machine, call, call["n"], None)


def _eye(machine: Machine, call: Call[Value]) -> Value:
    if call.get("k"):
        machine.note(RAISES)
    return _diagonal(machine, call, call["N"], call.get("M"))


def _counted(machine: Machine, call: Call[Value]) -> Value:
    bounds = [bound for bound in call.arguments if isinstance(bound, Scalar)]
    if call.keywords or len(bounds) < len(call.arguments):
        return untyped(machine, call)
    if not all(bound.dtype.within(dtypes.REAL) for bound in bounds):
        return untyped(machine, call)
    dtype = dtypes.lifted(_count_dtype, None, *(bound.dtype for bound in bounds))
    numbers = [number for bound in bounds if (number := bound.integer)]
    if len(numbers) == len(bounds) == 1 or (len(numbers) == len(bounds) == 2 and dtype.only):
        count = numbers[-1] - (numbers[0] if numbers[1:] else ZERO)
        return machine.allocate(dtype, (machine.state.larger(ZERO, count),))
    machine.note(RAISES)
    return machine.allocate(dtype, (machine.some_extent(),))


def _count_dtype(*bounds: str) -> str | None:
    if dtypes.FLOATS.intersection(bounds):
        return "float64"
    return None if {"uint64", "bool"}.intersection(bounds) else "int64"


def _spaced(machine: Machine, call: Call[Value]) -> Value:
    ends = [call.get("start"), call.get("stop")]
    are_real = all(isinstance(end, Scalar) and end.dtype.within(dtypes.REAL) for end in ends)
    if not are_real or call.keywords.keys() - {"num"}:
        return untyped(machine, call)
    shape, _ = shape_given(machine, Items((call.get("num") or size(fixed(50)),)))
    return machine.allocate(dtypes.FLOAT64, shape)


def _filled_in_place(machine: Machine, call: Call[Value]) -> Value | None:
    if not (isinstance(array := call["a"], Array) and isinstance(call["value"], Scalar)):
        return None
    machine.write(array)
    machine.note(Effects(raises=True, costly=True, array_steps=1))
    return Nothing()


def _copy(machine: Machine, call: Call[Value], keeps_order: bool = True) -> Value:
    if not isinstance(source := call["a"], Array):
        return machine.state.unknown(source)
    return machine.allocate(source.dtype, source.shape, source.tail, [source] * keeps_order)


_fresh = partial(Function, reads="", layout=Layout.BLIND)
_sized = partial(_fresh, signature="shape, dtype=", result=_new, example="(n, 2)", sizes=Sizes.ALL)
_square = partial(Function, example="n", reads="", form=Generate.IDENTITY, sizes=Sizes.ALL)
_like = partial(_fresh, signature="a, dtype=", result=_new_like, example="m")

ROWS = (
    _sized("numpy.empty", form=Generate.UNSET, sweep=Sweep.DROPS),
    _sized("numpy.zeros", form=Fill(0)),
    _sized("numpy.ones", form=Fill(1)),
    _fresh(
        "numpy.full", "shape, fill_value, dtype=", _full, "n, x", form=Fill(), sizes=Sizes.FIRST
    ),
    _like("numpy.empty_like", form=Generate.UNSET),
    _like("numpy.zeros_like", form=Fill(0)),
    _like("numpy.ones_like", form=Fill(1)),
    _like("numpy.full_like", signature="a, fill_value, dtype=", example="m, n", form=Fill()),
    _fresh(
        "numpy.array",
        "object, dtype=",
        _literal,
        "[x, n]",
        reads="object",
        form=Generate.NESTED_LISTS,
    ),
    # Omission: these two and `linspace` are blind to layout.
    _square("numpy.identity", "n, dtype=", _identity),
    _square("numpy.eye", "N, M=, k=, dtype=", _eye),
    Function("numpy.linspace", "start, stop=, num=, **", _spaced, "0.0, 1.0, n", effects=COSTLY),
    Function(
        "numpy.arange",
        "start, stop=, step=, **",
        _counted,
        "n",
        effects=COSTLY,
        form=Generate.COUNT,
        layout=Layout.BLIND,
        sizes=Sizes.ALL,
    ),
    Function("numpy.copy", "a", _copy, "m.T", use=Use.ELEMENTS, layout=Layout.BLIND),
    Function(
        "method.copy",
        "a",
        partial(_copy, keeps_order=False),
        "m.T",
        form=Map.COPY,
        use=Use.ELEMENTS,
        layout=Layout.BLIND,
    ),
    Function(
        "method.fill", "a, value, /", _filled_in_place, "out, x", reads="", layout=Layout.BLIND
    ),
)
