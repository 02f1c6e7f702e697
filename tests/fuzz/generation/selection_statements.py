"""Statements that pick elements by mask or by index, draw arrays, or call BLAS and LAPACK."""

from case import SEEDING
from generation.array_statements import consume
from generation.draft import REAL, Draft, suite
from generation.expressions import array_expression, combine, condition, mask, reduction, scalar
from generation.statements import meddling, real_kind, sink, sometimes, tempts, update_sign, use
from generation.subscripts import view

REALS = "float64 float64 float32 int64 int32 uint8"


def _own_vector(draft: Draft, axis: str) -> str:
    """One that may be written whole, even inside `prange`."""
    if draft.parallel:
        return ""
    return draft.new_array(draft.dtype, axis, True).name


@tempts("mask-loop", in_loop=0.7, dtypes=REALS)
def masked_selection(draft: Draft) -> list[str]:
    axis, kind = draft.some_axis(), real_kind(draft)
    if draft.is_smooth or not (place := _own_vector(draft, axis)):
        return meddling(draft)
    draft.checks_shapes = False
    other, chosen = draft.new_array(draft.dtype, axis).name, draft.fresh()
    picked = [f"{name}[{chosen}]" for name in (place, other, other)]
    value = combine(draft, kind, draft.pick(0, 0, 1), lambda _: draft.pick(*picked), lambda _: "2")
    first = f"{chosen} = {mask(draft, axis, draft.pick(place, other))}"
    return [first, f"{picked[0]} {draft.pick('=', '=', '+=', '*=')} {value}"]


@tempts("mask-loop", in_loop=1, dtypes=REALS)
def over_positions(draft: Draft) -> list[str]:
    axis, chosen, j = draft.some_axis(), draft.fresh(), draft.fresh()
    if draft.is_smooth or not (place := _own_vector(draft, axis)):
        return meddling(draft)
    test = mask(draft, axis, draft.pick(place, ""))
    subject = draft.pick(chosen, test)
    source = draft.pick(f"np.where({subject})[0]", f"np.nonzero({subject})[0]")
    body = [f"{place}[{draft.pick(j, f'{j} - 1', '-1')}] += 1", *sink(draft, real_kind(draft), j)]
    body += draft.pick([], [], [f"{chosen}[-1] = True"], suite(f"if {j} > 1", ["break"]))
    after = [f"{place}[0] += {j}"] * draft.chance(0.1)
    return [f"{j} = 0", f"{chosen} = {test}", *suite(f"for {j} in {source}", body), *after]


@tempts("scatter-loop", in_loop=1, dtypes="float64 float64 float64 float32 int64")
def scatter(draft: Draft) -> list[str]:
    """The indices may repeat, and the values may be read from the same array."""
    if not (place := _own_vector(draft, "3")):
        return meddling(draft)
    rows, kind = draft.fresh(["rows"]), real_kind(draft)
    draft.prologue.append(f"{rows} = np.array({[draft.pick(0, 1, 2, -1) for _ in range(3)]})")
    value = draft.pick(scalar(draft, kind, 0), array_expression(draft, kind, "3"), place)
    return [f"{place}[{rows}] {draft.pick('=', update_sign(draft))} {value}"]


@tempts("member-loop", in_loop=1, dtypes=REALS)
def membership(draft: Draft) -> list[str]:
    axis, kind = draft.some_axis(), real_kind(draft)
    among = view(draft, draft.array(kind, axis), axis)
    test = f"{scalar(draft, kind, 0)} {draft.pick('in', 'in', 'not in')} {among}"
    if draft.chance(0.5):
        return sink(draft, kind, f"({test})")
    with draft.block():
        return suite(f"if {test}", meddling(draft))


@tempts("draw-loop", in_loop=1, dtypes="float64 float64 float32")
def array_draws(draft: Draft) -> list[str]:
    axis = draft.some_axis()
    n = draft.length(axis)

    def source(_: int) -> str:
        calls = (f"randn({n})", f"rand({n})", f"random(size={n})", f"normal(1, 0.5, {n})")
        return "np.random." + draft.pick(*calls, f"uniform({scalar(draft, REAL, 0)}, 2.0, ({n},))")

    value = combine(draft, REAL, draft.pick(0, 1, 1), source, source)
    array = draft.declare(draft.dtype, axis)
    after = sink(draft, REAL, "np.random.random()")  # shows how many numbers were drawn
    between = sometimes(draft, 0.2, meddling)
    return [SEEDING, f"{array.name} = {value}", *between, *consume(draft, array), *after]


@tempts("shuffle-buffer", in_loop=1, dtypes="float64 int64 float32")
def shuffled_draws(draft: Draft) -> list[str]:
    """The sample may not fit."""
    axis = draft.some_axis()
    vector = draft.new_array(draft.dtype, axis).name
    source = draft.pick(draft.length(axis), vector, f"{vector}[{vector} > 0]", f"{vector}[::-1]")
    size = draft.pick("1", "2", draft.scalar_parameter("int64", is_small=True))
    drawn = draft.pick(f"permutation({source})", f"choice({source}, {size}, replace=False)")
    first = sink(draft, REAL, f"np.random.{drawn}[:1].sum()")
    return [SEEDING, *first, *sink(draft, REAL, "np.random.random()")]


@tempts("product-buffer", in_loop=1, dtypes="float64 float64 float32")
def product_by_blas(draft: Draft) -> list[str]:
    matrix, vector = (draft.new_array(draft.dtype, axes).name for axes in ("mm", "m"))
    value = draft.pick(
        f"{matrix} @ {vector}", f"np.dot({vector}, {matrix})", f"{matrix}.T.dot({vector})"
    )
    array = draft.declare(draft.dtype, "m")
    return [f"{array.name} = {value}", *sometimes(draft, 0.2, meddling), *consume(draft, array)]


@tempts("element-loop", in_loop=1, dtypes="float64 float32 int64")
def clip_between_arrays(draft: Draft) -> list[str]:
    axis = draft.some_axis()
    operands = ", ".join(draft.new_array(draft.dtype, axis).name for _ in range(3))
    array = draft.declare(draft.dtype, axis)
    return [f"{array.name} = np.clip({operands})", *consume(draft, array)]


@tempts("product-loop", in_loop=1, dtypes="float64 float64 float32", rounds=True)
def longer_product(draft: Draft) -> list[str]:
    matrix, other = (draft.new_array(draft.dtype, "mm").name for _ in range(2))
    vector = draft.new_array(draft.dtype, "m").name
    value = draft.pick(
        f"{matrix} @ {vector}",
        f"np.dot({vector}, {matrix}.T)",
        f"{matrix} @ {other} @ {vector}",
        f"{matrix} @ ({vector} + {vector}) + {vector}",
    )
    if not draft.parallel and draft.chance(0.3):
        return [f"{vector}[:] = {value}"]
    array = draft.declare(draft.dtype, "m")
    return [f"{array.name} = {value}", *consume(draft, array)]


@tempts("small-matrix", in_loop=1, dtypes="float64", rounds=True)
def small_system(draft: Draft) -> list[str]:
    """A heavy diagonal keeps it well conditioned."""
    side, name = draft.pick(*"23"), draft.fresh()
    given, vector = (draft.new_array(draft.dtype, axes).name for axes in (side * 2, side))
    value = f"{given} + np.eye({side}) * (1.0 + 2.0 * {given}.sum())"
    matrix = draft.pick(name, name, f"{name}.T", value)
    result = draft.pick(
        f"np.linalg.det({matrix})",
        f"np.linalg.inv({matrix})[{draft.pick(0, 1)}, {draft.pick(0, 1)}]",
        f"np.abs(np.linalg.solve({matrix}, {vector})).sum()",
    )
    return [f"{name} = {value}", *sink(draft, REAL, result)]


@tempts("convolve-loop", in_loop=0.3, dtypes="float64", rounds=True)
def convolution(draft: Draft) -> list[str]:
    first, second = (array_expression(draft, REAL, axis, draft.pick(0, 0, 1)) for axis in "m3")
    operands = draft.pick(f"{first}, {second}", f"{second}, {first}")
    mode = draft.pick("", "", ", 'full'", ", mode='same'", ", 'valid'")
    call = f"np.{draft.pick('convolve', 'correlate')}({operands}{mode})"
    return use(draft, REAL, call + draft.pick(".sum()", "[0]", "[-1]"))


@tempts("abs-squared", in_loop=1, dtypes="float64", rounds=True)
def squared_modulus(draft: Draft) -> list[str]:
    z = draft.new_parameter(draft.pick("complex128", "complex128", "complex64"), "3").name
    modulus = draft.pick(
        f"abs({z}[1]) ** 2",
        f"np.abs({z}[-1]) * np.abs({z}[-1])",
        f"np.sum(np.abs({z}) ** 2)",
        f"np.square(np.abs({z})).sum()",
        f"({z} * {z}.conj()).real.sum()",
    )
    return use(draft, REAL, f"({modulus})")


@tempts("open-branch", in_loop=1, dtypes=REALS)
def array_in_condition(draft: Draft) -> list[str]:
    axis, kind = draft.some_axis(), real_kind(draft)
    if draft.is_smooth:
        return meddling(draft)
    test = f"np.{draft.pick('any', 'all')}({mask(draft, axis)})"
    both = draft.random.sample([test, condition(draft)], 2)
    clauses = f" {draft.pick('and', 'or')} ".join(both)
    if draft.chance(0.25):
        sides = [reduction(draft, kind, axis), draft.pick("0.5", "1", reduction(draft, kind, axis))]
        name = draft.fresh()
        return [
            f"{name} = {sides[0]} if {condition(draft)} else {sides[1]}",
            *sink(draft, REAL, name),
        ]
    with draft.block():
        body = meddling(draft)
    if draft.chance(0.4):
        turns = draft.fresh()
        return [f"{turns} = 0", *suite(f"while {test} and {turns} < 3", [*body, f"{turns} += 1"])]
    return suite(f"if {clauses}", body) + suite("else", ["pass"]) * draft.chance(0.3)


@tempts("axis-sum", in_loop=1, dtypes="float64 float64 float32")
def sum_down_columns(draft: Draft) -> list[str]:
    axes = draft.pick("mp", "pm", "m3", "mm")
    operand = array_expression(draft, REAL, axes, draft.pick(0, 1, 1))
    value = draft.pick(f"np.sum({operand}, axis=0)", f"{operand}.sum(0)", f"{operand}.sum(axis=-2)")
    array = draft.declare(draft.dtype, axes[1:])
    return [f"{array.name} = {value}", *consume(draft, array)]


@tempts("comprehension-loop", in_loop=1, dtypes=REALS)
def comprehension(draft: Draft) -> list[str]:
    """Its variable may have the name of one that the kernel goes on to use."""
    axis, kind = draft.some_axis(), real_kind(draft)
    row = draft.new_array(draft.dtype, axis).name
    own = draft.counters[-1].name if draft.counters and draft.chance(0.3) else draft.fresh()
    item = draft.pick(f"{row}[{own}] * 2", f"np.sum({row} * {row}[{own}])", f"1 / {row}[{own}]")
    loop = f"{item} for {own} in range({draft.length(axis)})"
    loop = draft.pick(loop, loop, f"{own} + 1 for {own} in {row}", f"{loop} if {row}[{own}] > 0")
    return use(
        draft, kind, draft.pick("sum([{}])", "max([{}])", "np.array([{}]).sum()").format(loop)
    )
