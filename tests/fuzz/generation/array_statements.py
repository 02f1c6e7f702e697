"""Statements on whole arrays, rows and short temporaries."""

from case import SEEDING
from generation.draft import COMPLEX, REAL, WHOLE, Draft, Variable, kind_of, numpy_type, suite
from generation.expressions import (
    array_expression,
    combine,
    condition,
    constant,
    mask,
    reduction,
    scalar,
)
from generation.statements import (
    inside_loop,
    loop,
    main_kind,
    meddling,
    real_kind,
    sink,
    sometimes,
    tempts,
    update_sign,
    use,
)
from generation.subscripts import element, index, target_view, view
from kfix.facts.functions.generated import MATMUL


def some_axes(draft: Draft) -> str:
    axis = draft.some_axis()
    return axis + draft.pick(*"mp3") if len(draft.counters) < 2 and draft.chance(0.15) else axis


def _place(draft: Draft, kind: int, axes: str, is_trimmed: bool = False) -> str:
    """A view that can hold values of this kind."""
    array = draft.array(kind, axes, to_write=True)
    if kind_of(array.dtype) < kind:
        owner = draft.parallel.axis if draft.parallel else ""
        array = draft.new_array(draft.dtype, owner + axes, True)
    return target_view(draft, array, axes, is_trimmed)


def _with(draft: Draft, kind: int, axes: str, core: str) -> str:
    """An array expression that has `core` in it."""

    def other(leaf_kind: int) -> str:
        return core if draft.chance(0.3) else array_expression(draft, leaf_kind, axes, 0)

    return combine(draft, kind, draft.pick(0, 1, 1), lambda _: core, other)


def consume(draft: Draft, array: Variable) -> list[str]:
    kind, axes = main_kind(draft), array.axes
    way = draft.pick("store", "store", "reduce", "pick" if axes.isdigit() else "store")
    if way == "pick":
        return use(draft, kind, f"({element(draft, array)} + {element(draft, array)})")
    value = _with(draft, kind, axes, array.name)
    if way == "reduce":
        return use(draft, kind, f"np.{draft.pick('sum', 'sum', 'prod')}({value})")
    return [f"{_place(draft, kind, axes)} {draft.pick('=', update_sign(draft))} {value}"]


@tempts("element-loop contiguous-signature", in_loop=0.9)
def store(draft: Draft) -> list[str]:
    kind, axes, is_trimmed = main_kind(draft), some_axes(draft), draft.chance(0.25)
    value = array_expression(draft, kind, axes, draft.pick(0, 1, 1, 2), is_trimmed)
    sign = draft.pick("=", update_sign(draft))
    return [f"{_place(draft, kind, axes, is_trimmed)} {sign} {value}"]


@tempts("element-loop", in_loop=0.9)
def store_onto_itself(draft: Draft) -> list[str]:
    kind, axis, is_trimmed = main_kind(draft), draft.some_axis(), draft.chance(0.6)
    array = draft.array(kind, axis, to_write=True)
    kind = kind_of(array.dtype)

    def part(_: int) -> str:
        return view(draft, array, axis, is_trimmed)

    def other(_: int) -> str:
        return element(draft, array) if draft.chance(0.4) else part(kind)

    value = combine(draft, kind, draft.pick(0, 1, 1), part, other)
    sign = draft.pick("=", update_sign(draft))
    sign = "%=" if kind < COMPLEX and not draft.is_smooth and draft.chance(0.15) else sign
    return [f"{target_view(draft, array, axis, is_trimmed)} {sign} {value}"]


@tempts("row-view slice-update", in_loop=1)
def update_row(draft: Draft) -> list[str]:
    kind, axis = main_kind(draft), draft.some_axis()
    value = scalar(draft, kind, 0) if draft.chance(0.3) else array_expression(draft, kind, axis, 0)
    owner = draft.parallel or (draft.counters[-1] if draft.counters else None)
    array = draft.new_array(draft.dtype, (owner.axis if owner else "2") + axis, True)
    return [f"{target_view(draft, array, axis)} {update_sign(draft)} {value}"]


def _uniform(draft: Draft, length: str) -> str:
    value = scalar(draft, main_kind(draft), 0)
    if draft.counters and draft.chance(0.7):
        i = draft.counters[-1].name
        value = f"({i} * {constant(draft, main_kind(draft))})"
    dtype = "" if draft.dtype == "float64" else f", {numpy_type(draft.dtype)}"
    return draft.pick(
        f"np.full({length}, {value})",
        f"(np.zeros({length}{dtype}) + {value})",
        f"(np.ones({length}{dtype}) * {value})",
    )


@tempts("uniform-update", in_loop=1)
def update_uniformly(draft: Draft) -> list[str]:
    axis = draft.pick(*"233")
    owner = draft.parallel or (draft.counters[-1] if draft.counters else None)
    array = draft.new_array(draft.dtype, (owner.axis if owner else "2") + axis, True)
    return [f"{target_view(draft, array, axis)} {update_sign(draft)} {_uniform(draft, axis)}"]


def _literal(draft: Draft, items: list[str]) -> str:
    """Numba needs items that it can unify."""
    cast = [f"{numpy_type(draft.dtype)}({item})" for item in items]
    if draft.chance(0.25):
        return f"np.array(({', '.join(cast)}))"
    return f"np.array([{', '.join(items if draft.chance(0.7) else cast)}])"


@tempts("scalar-temporary", in_loop=1)
def short_temporary(draft: Draft) -> list[str]:
    kind, axis = main_kind(draft), draft.pick(*"233")
    value = draft.one_of(
        lambda: _literal(draft, [scalar(draft, kind, draft.pick(0, 1)) for _ in range(int(axis))]),
        lambda: _uniform(draft, axis),
        lambda: draft.allocation(draft.dtype, axis),
        lambda: array_expression(draft, kind, axis),
    )
    array = draft.declare(draft.dtype, axis)
    lines = [f"{array.name} = {value}"]
    if draft.chance(0.5):
        change = f"{draft.pick('=', update_sign(draft))} {scalar(draft, kind, 0)}"
        lines.append(f"{element(draft, array)} {change}")
    return [*lines, *sometimes(draft, 0.15, meddling), *consume(draft, array)]


@tempts("spell-out", in_loop=1, dtypes="float64 float64 float32")
def short_items(draft: Draft) -> list[str]:
    axis = draft.pick(*"233")
    if draft.chance(0.25):
        names = [draft.fresh() for _ in range(int(axis))]
        vector = f"{array_expression(draft, REAL, axis)} - {array_expression(draft, REAL, axis, 0)}"
        return [f"{', '.join(names)} = {vector}", *sink(draft, REAL, f"({' - '.join(names)})")]

    def source(_: int) -> str:
        items = ", ".join(scalar(draft, REAL, 0) for _ in range(int(axis)))
        draws = ("randn(", "random(", "normal(1, 0.5, ", f"uniform({scalar(draft, REAL, 0)}, 2.0, ")
        return draft.pick(f"np.asarray([{items}])", *(f"np.random.{d}{axis})" for d in draws))

    value = combine(draft, REAL, draft.pick(0, 1, 2), source, source)
    array = draft.declare(draft.dtype, axis)
    after = sink(draft, REAL, "np.random.random()")  # shows how many numbers were drawn
    return [SEEDING, f"{array.name} = {value}", *consume(draft, array), *after]


def _temporary(draft: Draft, axes: str) -> tuple[Variable, list[str]]:
    value = array_expression(draft, main_kind(draft), axes, draft.pick(1, 1, 2))
    array = draft.declare(draft.dtype, axes)
    return array, [f"{array.name} = {value}", *sometimes(draft, 0.2, meddling)]


@tempts("fuse-temporary", in_loop=0.9)
def temporary(draft: Draft) -> list[str]:
    array, lines = _temporary(draft, some_axes(draft))
    return [*lines, *consume(draft, array)]


@tempts("fuse-temporary", in_loop=1, dtypes="int8 uint8 int32 uint32 uint64 float32 float32 bool")
def widen(draft: Draft) -> list[str]:
    """What a narrow array wrapped or rounded shows only once it reaches a wider one."""
    axis = draft.some_axis()
    array, lines = _temporary(draft, axis)
    owner = draft.parallel.axis if draft.parallel else ""
    wide = draft.new_array("float64", owner + axis, True)
    value = _with(draft, REAL, axis, array.name)
    return [*lines, f"{target_view(draft, wide, axis)} {draft.pick('=', '+=')} {value}"]


@tempts("array-loop", in_loop=0)
def chain(draft: Draft) -> list[str]:
    is_outermost = not draft.counters
    array, lines = _temporary(draft, some_axes(draft))
    if not is_outermost:
        return [*lines, *consume(draft, array)]
    value = _with(draft, main_kind(draft), array.axes, f"({array.name} * {array.name})")
    draft.results.append(draft.fresh())
    return [*lines, f"{draft.results[-1]} = {value}"]


@tempts("fuse-reduction", in_loop=0.7)
def reduce(draft: Draft) -> list[str]:
    kind = main_kind(draft)
    return use(draft, kind, reduction(draft, kind, some_axes(draft), draft.pick(1, 1, 2)))


@tempts("fuse-reduction", in_loop=1, dtypes="float64 float32", rounds=True)
def reduce_short(draft: Draft) -> list[str]:
    return use(draft, REAL, reduction(draft, REAL, draft.pick(*"23")))


@tempts("product-call", in_loop=1, dtypes="float64 float32", rounds=True)
def multiply_matrices(draft: Draft) -> list[str]:
    """Without `_matmul` in the module, the products are written out."""
    if draft.chance(0.8):
        draft.helpers.append(MATMUL.text().rstrip())
    side = draft.pick(*"23")
    square, axes = side * 2, draft.pick(side, side * 2)
    lengths = ", ".join(axes)

    def given(axes: str) -> str:
        return draft.new_array(draft.dtype, axes).name

    matrix, carried = given(square), draft.fresh()
    start = draft.pick(f"{given(axes)}.copy()", f"np.ones(({lengths},), {numpy_type(draft.dtype)})")
    lines = [f"{carried} = {start}"]
    if not draft.parallel and draft.chance(0.7):
        draft.prologue.append(lines.pop())
        draft.results.append(carried)
    for _ in range(draft.pick(1, 2)):
        left = draft.pick(matrix, f"{matrix}.T", f"({matrix} @ {matrix})", f"({matrix} + {matrix})")
        product = draft.pick(f"{left} @ {carried}", f"np.dot({left}, {carried})")
        value = draft.pick(product, f"{product} + {carried}", f"{product} + {given(axes)}")
        if draft.chance(0.3):
            kept = draft.fresh()  # the earlier value must survive the product
            update = [f"{kept} = {carried}{draft.pick('', '.T', '[:]')}", f"{carried} = {value}"]
            lines += [*update, *sink(draft, REAL, f"{kept}.sum()")]
        elif draft.chance(0.5):
            name = draft.fresh()
            lines += [f"{name} = {value}", f"{carried} = {matrix} @ {name}"]
        else:
            lines.append(f"{carried} {draft.pick('=', '=', '+=')} {value}")
    return [*lines, *sink(draft, REAL, f"{carried}.sum()")]


@tempts("mask-loop", in_loop=0.3, dtypes="float64 float64 float32 int64 int32 uint8")
def masked_store(draft: Draft) -> list[str]:
    if draft.is_smooth:
        return store(draft)
    draft.checks_shapes = False  # Numba never compares a mask's length with the array's
    axis = draft.some_axis()
    array = draft.array(real_kind(draft), axis, to_write=True)
    place, lines = view(draft, array, axis), []
    subject = draft.pick(place, place, view(draft, array, axis), "")
    chosen = mask(draft, axis, subject)
    if draft.chance(0.2):
        name = draft.fresh()
        chosen, lines = name, [f"{name} = {chosen}", *sometimes(draft, 0.3, meddling)]
    kind = kind_of(array.dtype)
    value = draft.pick(constant(draft, kind), constant(draft, kind), element(draft, array))
    return [*lines, f"{place}[{chosen}] {draft.pick('=', '=', '=', '+=')} {value}"]


@tempts("scratch-buffer", in_loop=1)
def scratch(draft: Draft) -> list[str]:
    def body(draft: Draft) -> list[str]:
        axis = draft.pick(draft.some_axis(), draft.some_axis(), "9")
        value = draft.allocation(draft.dtype, axis)
        array = draft.declare(draft.dtype, axis)
        kind = main_kind(draft)

        def fill(draft: Draft) -> list[str]:
            place = f"{array.name}[{index(draft, axis, 0.4)}]"
            return [f"{place} {draft.pick('=', '+=')} {scalar(draft, kind, 0)}"]

        lines = [f"{array.name} = {value}", *loop(draft, fill, axis)]
        if draft.parallel or not draft.chance(0.25):
            return [*lines, *use(draft, kind, f"{array.name}.sum()")]
        kept = draft.fresh()  # outlives the iteration
        draft.prologue.append(f"{kept} = {value}")
        read = use(draft, kind, f"{kept}.sum()")
        return [*lines, *read, f"{kept} = {array.name}{draft.pick('', '[:]')}"]

    return inside_loop(draft, body)


@tempts("scratch-buffer mask-loop", in_loop=1, dtypes="float64 float64 float32 int64")
def changing_length(draft: Draft) -> list[str]:
    """A selection or a tail, which may be changed, or kept for the next iteration."""

    def body(draft: Draft) -> list[str]:
        kind, axis = main_kind(draft), draft.some_axis()
        source, name = draft.new_array(draft.dtype, axis).name, draft.fresh()
        tail = f"{source}[{draft.counters[-1].name}{draft.pick(':', ' + 1 :')}]"
        value = draft.pick(
            f"{source}[{mask(draft, axis, source)}]",
            f"{tail} * {scalar(draft, kind, 0)}",
            f"{source} * 2 if {draft.counters[-1].name} else {source} + {source}",
        )
        lines = [f"{name} = {value}", *[f"{name}[:] += 1"] * draft.chance(0.3)]
        lines += use(draft, kind, f"({name}.sum() + len({name}))")
        if draft.parallel or not draft.chance(0.25):
            return lines
        kept = draft.fresh()
        draft.prologue.append(f"{kept} = {source}.copy()")
        return [*lines, *use(draft, kind, f"{kept}.sum()"), f"{kept} = {name}[:]"]

    return inside_loop(draft, body)


@tempts("scan-loop", in_loop=1, dtypes="float64 float64 float64 float32")
def running_total(draft: Draft) -> list[str]:
    def body(draft: Draft) -> list[str]:
        operand = array_expression(draft, REAL, draft.some_axis(), draft.pick(0, 1))
        scan = draft.pick(
            f"np.cumsum({operand})", f"({operand}).cumsum()", f"np.cumprod({operand})"
        )
        if draft.chance(0.5):
            return use(draft, REAL, f"{scan}.sum()")
        name = draft.fresh()
        return [f"{name} = {scan}", *use(draft, REAL, f"({name} * {name}).sum()")]

    return inside_loop(draft, body)


@tempts("append-buffer", in_loop=0)
def append(draft: Draft) -> list[str]:
    if draft.parallel:
        return store(draft)
    name, kind = draft.fresh(), main_kind(draft)
    start = f"np.{draft.pick('empty(0', 'zeros(0', 'ones(2')}, {numpy_type(draft.dtype)})"
    draft.prologue.append(f"{name} = {start}")
    draft.results.append(name)

    def body(draft: Draft) -> list[str]:
        item = scalar(draft, kind, draft.pick(0, 0, 1))
        item = f"{numpy_type(draft.dtype)}({item})" if draft.chance(0.5) else item
        forms = ["np.append({}, {})"] * 3 + ["np.concatenate(({}, np.array([{}])))"]
        lines = [f"{name} = {draft.pick(*forms).format(name, item)}"] * draft.pick(1, 1, 2)
        lines = suite(f"if {condition(draft)}", lines) if draft.chance(0.4) else lines
        return [*lines, *sometimes(draft, 0.15, lambda d: sink(d, WHOLE, f"{name}.size"))]

    return loop(draft, body)


@tempts("inline-call", in_loop=1)
def call_helper(draft: Draft) -> list[str]:
    kind, axis, name = main_kind(draft), draft.pick(*"23"), draft.fresh(["helper", "weights"])
    is_closure = draft.chance(0.5)
    # The helper's own names may be the caller's too.
    own = draft.random.sample(sorted({*draft.taken, "t", "s", "w"} - {name}), 3)
    parameters = own[: draft.pick(1, 2)]
    free = [draft.scalar_parameter(draft.dtype)] if is_closure and draft.chance(0.4) else []

    def term(*names: str) -> str:
        return combine(draft, kind, draft.pick(0, 1), lambda _: draft.pick(*names, *free))

    steps = []
    if draft.chance(0.4):
        variable = draft.pick(parameters[0], own[2] if own[2] not in free else parameters[0])
        steps = [f"{variable} = {term(*parameters)}"]
        known = [*parameters, variable]
    else:
        known = parameters
    value = _literal(draft, [term(*known) for _ in range(int(axis))])
    definition = suite(f"def {name}({', '.join(parameters)})", [*steps, f"return {value}"])
    if not is_closure:
        flags = draft.pick("", "", "", "", '(error_model="numpy")', '(inline="always")')
        draft.helpers.append("\n".join([f"@njit{flags}", *definition]))
    elif steps or draft.chance(0.3):
        draft.prologue += definition
    else:
        draft.prologue.append(f"{name} = lambda {', '.join(parameters)}: {value}")
    arguments = ", ".join(scalar(draft, kind, draft.pick(0, 0, 1)) for _ in parameters)
    items = [draft.fresh(["item", "part"]) for _ in range(int(axis) * draft.chance(0.2))]
    array = draft.declare(draft.dtype, axis)
    if items:
        unpacked = f"{', '.join(items)} = {name}({arguments})"
        return [unpacked, f"{array.name} = {_literal(draft, items)}", *consume(draft, array)]
    return [f"{array.name} = {name}({arguments})", *consume(draft, array)]


@tempts("inline-call", in_loop=1)
def call_row_helper(draft: Draft) -> list[str]:
    kind, axis, name = main_kind(draft), draft.some_axis(), draft.fresh(["helper", "blend"])
    a, b = draft.random.sample(sorted({*draft.taken, "t", "s"} - {name}), 2)
    value = combine(draft, kind, draft.pick(1, 2), lambda _: a, lambda _: draft.pick(a, b))
    steps = [f"{a}[0] += 1"] if not draft.parallel and draft.chance(0.15) else []
    definition = suite(f"def {name}({a}, {b})", [*steps, f"return {value}"])
    draft.helpers.append("\n".join(["@njit", *definition]))
    first = array_expression(draft, kind, axis, 0)
    second = scalar(draft, kind, 0) if draft.chance(0.5) else array_expression(draft, kind, axis, 0)
    sign = draft.pick("=", update_sign(draft))
    return [f"{_place(draft, kind, axis)} {sign} {name}({first}, {second})"]
