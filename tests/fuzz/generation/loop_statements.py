"""Loops over scalars, and the expressions in them that rules look for."""

from generation.draft import COUNTERS, REAL, WHOLE, Counter, Draft, kind_of, suite
from generation.expressions import around, array_expression, constant, reduction, scalar
from generation.statements import (
    counting,
    inside_loop,
    loop,
    loop_body,
    main_kind,
    plain_statement,
    real_kind,
    sink,
    tempts,
    update_sign,
    use,
    with_aftermath,
)
from generation.subscripts import element, neighbour, view, wrapped

FLOATS = "float64 float64 float32"
REALS = "float64 float64 float32 int64 int32 uint8 int8 uint64"


@tempts("contiguous-signature", on="cpu cuda", in_loop=0)
def scalar_loop(draft: Draft) -> list[str]:
    return loop(draft, plain_statement)


@tempts("list-extreme", in_loop=1, dtypes=REALS)
def extreme_of_list(draft: Draft) -> list[str]:
    kind = real_kind(draft)
    array = draft.array(kind, "")
    items = [element(draft, array) for _ in range(draft.pick(1, 2, 2))]
    items.append(scalar(draft, kind, 0) if draft.chance(0.4) else element(draft, array))
    listed, function = f"[{', '.join(items)}]", draft.pick("min", "max")
    if draft.chance(0.3):
        name = draft.fresh()
        return [f"{name} = {listed}", *use(draft, kind, f"{function}({name})")]
    return use(draft, kind, f"{function}({listed})")


@tempts("cuda-membership", on="cuda", in_loop=1, dtypes=REALS)
def membership(draft: Draft) -> list[str]:
    kind = real_kind(draft)
    items = [str(draft.random.randrange(-1, 4)) + ".0" * kind for _ in range(draft.pick(1, 2, 3))]
    container = f"({', '.join(items)},)"
    subject = scalar(draft, WHOLE if draft.is_smooth else kind, draft.pick(0, 0, 1))
    test = f"{subject} {draft.pick('in', 'in', 'not in')} {container}"
    if draft.chance(0.4):
        return use(draft, kind, f"({test})")
    with draft.block():
        return suite(f"if {test}", plain_statement(draft))


@tempts("power-of-two", on="cpu cuda", in_loop=1, dtypes="int64 int64 float64 uint8 int32")
def power_of_two(draft: Draft) -> list[str]:
    def body(draft: Draft) -> list[str]:
        i = draft.counters[-1].name
        small = draft.pick("int64", "int32", "uint8")
        exponent = draft.one_of(
            lambda: i,
            lambda: f"({i} {draft.pick('- 2', '+ 61', '* 21', '+ 30')})",
            lambda: draft.scalar_parameter(small, is_small=True),
        )
        return use(draft, real_kind(draft), f"({draft.pick(2, 2, 2, 4, 8)} ** {exponent})")

    return inside_loop(draft, body)


@tempts("float-power", on="cpu cuda", in_loop=1, dtypes=FLOATS, rounds=True)
def float_power(draft: Draft) -> list[str]:
    base = scalar(draft, REAL, draft.pick(0, 0, 1))
    exponent = draft.pick("3.0", "4.0", "1.5", "0.5", "-0.5", "-2.0", "0.25", "2.5", "-1.5", "2.0")
    forms = [f"({base} ** {exponent})"] * 2 + [f"math.pow({base}, {exponent})"]
    forms += [] if draft.is_cuda else [f"np.power({base}, {exponent})"]
    return use(draft, REAL, draft.pick(*forms))


@tempts("float32-constant", on="cpu cuda", in_loop=1, dtypes="float32", rounds=True)
def scaled(draft: Draft) -> list[str]:
    core = f"({scalar(draft, REAL, 0)} {draft.pick('*', '+', '/')} {draft.pick('0.1', '0.3', '3')})"
    return use(draft, REAL, core)


@tempts("float32-accumulator", on="cpu cuda", in_loop=0.8, dtypes="float32", rounds=True)
@tempts("loop-order", in_loop=1)
def accumulate(draft: Draft) -> list[str]:
    kind, name, axis = main_kind(draft), draft.fresh(), draft.some_axis()
    outer = draft.counters[-1].axis if draft.counters else ""
    array = draft.new_array(draft.dtype, axis + outer)

    def body(draft: Draft) -> list[str]:
        term = around(draft, kind, element(draft, array))
        decayed = f"{name} = {name} * {constant(draft, kind)} + {term}"
        return [draft.pick(f"{name} += {term}", f"{name} += {term}", decayed)]

    start = draft.pick("0", "0.0", "0.0", "1.0") if kind else "0"
    return [f"{name} = {start}", *loop(draft, body, axis), *use(draft, kind, name)]


def _two_axes(draft: Draft) -> str:
    first = draft.some_axis()
    return first + draft.pick(*(axis for axis in "nmp3" if axis != first))


@tempts("loop-order", in_loop=0)
def column_walk(draft: Draft) -> list[str]:
    axes = _two_axes(draft)
    rows, columns = axes[0], axes[1]
    kind = main_kind(draft)
    if draft.parallel:
        return accumulate(draft)
    source = draft.new_array(draft.dtype, axes)
    target = source if draft.chance(0.4) else draft.new_array(draft.dtype, axes, True)

    def body(draft: Draft) -> list[str]:
        i, j = (counter.name for counter in draft.counters[:-3:-1])
        shifted = {
            rows: draft.pick(i, i, f"{i} - 1"),
            columns: draft.pick(j, j, f"{j} - 1", f"{j} + 1" if is_short else j),
        }
        read = element(draft, draft.pick(source, target), shifted)
        value = around(draft, kind, f"({read} + {element(draft, source)})")
        place = element(draft, target, {rows: i, columns: j})
        return [f"{place} {draft.pick('=', update_sign(draft))} {value}"]

    with counting(draft, columns) as (header, _):
        is_short = header.endswith("- 1)")
        return suite(header, loop(draft, body, rows))


@tempts("loop-order", in_loop=0, dtypes="float64 float32 int64")
def threaded_column_walk(draft: Draft) -> list[str]:
    if draft.parallel or draft.counters:
        return accumulate(draft)
    draft.has_own_prange = True
    axes = _two_axes(draft)
    n, m, grid = draft.length(axes[0]), draft.length(axes[1]), draft.fresh(["grid"])
    source, i, j = draft.new_array(draft.dtype, axes), draft.fresh(COUNTERS), draft.fresh(COUNTERS)
    outer, inner = draft.pick(("prange", "prange"), ("prange", "range"), ("range", "prange"))
    draft.prologue.append(f"{grid} = np.zeros(({n} + 1, {m} + 1))")
    draft.results.append(grid)
    terms = [i, f"({i} - {j})", f"{i} * {j}", f"({j} - 1)", f"{i} / 3", f"{grid}[{i}, {j}]"]
    terms += [f"{grid}[{i} + 1, {j}]"] * 2 * (inner == "range")
    terms += [f"{grid}[{i}, {j} + 1]"] * 2 * (outer == "range")
    store = f"{grid}[{i}][{j}] = {source.name}[{i}][{j}] + {draft.pick(*terms)}"
    start = draft.pick("", "1, ")
    lines = suite(
        f"for {j} in {outer}({start}{m})", suite(f"for {i} in {inner}({start}{n})", [store])
    )
    edges = [f"{grid}[:, 0] = {grid}[:, -1]", f"{grid}[-1, :] = {grid}[0, :]"]
    return lines + edges * draft.chance(0.4)


@tempts("flat-loop", in_loop=0.05)
def flat_loop(draft: Draft) -> list[str]:
    axes = _two_axes(draft) + (draft.pick(*"2p") if draft.chance(0.15) else "")
    lengths = [draft.length(axis) for axis in axes]
    cell, names = draft.fresh(), [draft.fresh(COUNTERS) for _ in axes]
    n, m = lengths[:2]
    if axes[2:]:
        p = lengths[2]
        picks = [f"{cell} // ({m} * {p})", f"{cell} // {p} % {m}", f"{cell} % {p}"]
    else:
        picks = [f"{cell} // {m}", draft.pick(f"{cell} % {m}", f"{cell} - {names[0]} * {m}")]
    lines = [f"{name} = {pick}" for name, pick in zip(names, picks, strict=True)]
    if not axes[2:] and draft.chance(0.3):
        lines = [f"{', '.join(names)} = divmod({cell}, {m})"]
    stop = " * ".join(lengths) + draft.pick(*[""] * 8, " - 1", f" - {n}")
    with draft.block(*map(Counter, names, axes)):
        lines += loop_body(draft, plain_statement)
        lines += sink(draft, real_kind(draft), cell) if draft.chance(0.2) else []
    whole = suite(f"for {cell} in range({stop})", lines)
    return with_aftermath(draft, whole, draft.pick(cell, *names))


@tempts("ndindex-loop", in_loop=0.05)
def ndindex_loop(draft: Draft) -> list[str]:
    axes = _two_axes(draft) + (draft.pick(*"2p") if draft.chance(0.15) else "")
    names = [draft.fresh(COUNTERS) for _ in axes]
    if draft.chance(0.6):
        shape = f"{draft.new_array(draft.dtype, axes).name}.shape"
    else:
        shape = ", ".join(draft.length(axis) + draft.pick("", "", "", " - 1") for axis in axes)
    with draft.block(*map(Counter, names, axes)):
        body = loop_body(draft, plain_statement)
    whole = suite(f"for {', '.join(names)} in np.ndindex({shape})", body)
    return with_aftermath(draft, whole, draft.pick(*names))


@tempts("arange-loop")
def walk_over_arange(draft: Draft) -> list[str]:
    axis = draft.some_axis()
    n, counter = draft.length(axis), Counter(draft.fresh(COUNTERS), axis)
    bounds = draft.pick(n, f"np.int32({n})", f"1, {n}", f"0, {n}, 3", f"{n} - 1, -1, -2")
    with draft.block(counter):
        body = loop_body(draft, plain_statement)
        body += sink(draft, real_kind(draft), counter.name) if draft.chance(0.3) else []
    return suite(f"for {counter.name} in np.arange({bounds})", body)


@tempts("index-loop")
def iterate(draft: Draft) -> list[str]:
    kind, axis = main_kind(draft), draft.some_axis()
    axes = [axis, draft.pick(axis, draft.some_axis())][: draft.pick(1, 1, 2)]
    arrays = [draft.array(kind, each) for each in axes]
    sources = ", ".join(view(draft, a, each) for a, each in zip(arrays, axes, strict=True))
    counters = [Counter(draft.fresh(COUNTERS), axis)] if draft.chance(0.5) else []
    with draft.block(*counters):
        items = [draft.declare(array.dtype).name for array in arrays]
        body = loop_body(draft, lambda d: use(d, kind, f"({' * '.join(items)})"))
    target, source = ", ".join(items), f"zip({sources})" if items[1:] else sources
    if counters:
        target = f"{counters[0].name}, " + (f"({target})" if items[1:] else target)
        source = f"enumerate({source}{draft.pick('', '', '', '', ', -1')})"
    return suite(f"for {target} in {source}", body)


def _costly(draft: Draft, operand: str) -> str:
    function = draft.pick("sin", "cos", "exp", "log", "tanh")
    if draft.is_smooth:
        function = "tanh"
    if not draft.chance(0.2):
        return f"{draft.pick('np', 'math')}.{function}({operand})"
    name = draft.fresh(["shape_of", "profile"])
    value = draft.pick(f"math.{function}(t)", f"math.{function}(t) / t")  # which may raise
    draft.helpers.append(f"@njit\ndef {name}(t):\n    return {value}")
    return f"{name}({operand})"


@tempts("tabulate-call", in_loop=1, dtypes=FLOATS)
def repeated_call(draft: Draft) -> list[str]:
    axis = draft.some_axis()
    array = draft.new_array(draft.some_dtype(REAL), axis)

    def body(draft: Draft) -> list[str]:
        counted = f"{draft.counters[-1].name} * 0.1"
        operand = draft.pick(element(draft, array), element(draft, array), counted)
        lines = use(draft, REAL, _costly(draft, operand))
        is_changed = array.is_writable and draft.chance(0.15)
        return [*lines, f"{element(draft, array)} += 1"] if is_changed else lines

    return loop(draft, body, axis)


@tempts("hoist-call", dtypes=FLOATS)
def invariant_call(draft: Draft) -> list[str]:
    if draft.chance(0.6):
        core = reduction(draft, REAL, draft.some_axis(), 0)
    else:
        core = _costly(draft, element(draft, draft.array(REAL, "")))
    return loop(draft, lambda d: use(d, REAL, core))


@tempts("hoist-array", dtypes="float64 float64 float64 float32 int32")
def invariant_array(draft: Draft) -> list[str]:
    """It is named or part of an expression, and the loop may change it or its operands."""
    axis = draft.some_axis()
    operand = array_expression(draft, REAL, axis, draft.pick(0, 0, 1))
    made = f"np.{draft.pick('sin', 'tanh', 'cos', 'cumsum', 'sort')}({operand})"

    def body(draft: Draft) -> list[str]:
        before = plain_statement(draft) * draft.chance(0.4)
        if draft.chance(0.5):
            other = array_expression(draft, REAL, axis, 0)
            return [*before, *use(draft, REAL, f"({made} * {other}).sum()")]
        name = draft.fresh()
        change = [draft.pick(f"{name}[:] += 1", f"{name} *= 2")] * draft.chance(0.2)
        return [*before, f"{name} = {made}", *change, *use(draft, REAL, f"{name}.sum()")]

    return loop(draft, body)


def _stencil(draft: Draft, is_periodic: bool) -> list[str]:
    kind, axis = main_kind(draft), draft.some_axis()

    def body(draft: Draft) -> list[str]:
        i, n = draft.counters[-1].name, draft.length(axis)
        at, lines = (wrapped if is_periodic else neighbour)(draft, i, n), []
        if draft.chance(0.3):
            name = draft.declare("int64").name
            at, lines = name, [f"{name} = {at}"]
        lines += use(draft, kind, element(draft, draft.array(kind, axis), {axis: at}))
        if is_periodic or not draft.chance(0.3):
            return lines
        edge = draft.pick(f"{i} == 0", f"{i} == {n} - 1", f"{i} < 2", f"{i} == 0 or {i} > {n} - 3")
        with draft.block():
            return [*lines, *suite(f"if {edge}", plain_statement(draft))]

    return loop(draft, body, axis)


@tempts("peel-edges")
def clamped_stencil(draft: Draft) -> list[str]:
    return _stencil(draft, False)


@tempts("periodic-index")
def periodic_stencil(draft: Draft) -> list[str]:
    return _stencil(draft, True)


@tempts("zero-check", dtypes=FLOATS + " int64")
def divide(draft: Draft) -> list[str]:
    kind, axis = real_kind(draft), draft.some_axis()
    source = draft.new_array(draft.dtype, axis)

    def body(draft: Draft) -> list[str]:
        at = {axis: draft.counters[-1].name}
        top, bottom = scalar(draft, kind, 0), around(draft, kind, element(draft, source, at))
        if draft.parallel or draft.chance(0.25):
            return use(draft, REAL, f"({top} / {bottom})")
        target = draft.new_array(draft.dtype if kind == REAL else "float64", axis, True)
        quotient = f"{top} / {bottom}"
        if draft.chance(0.2):
            helper = draft.fresh(["ratio"])
            draft.helpers.append(f"@njit\ndef {helper}(a, b):\n    return a / b")
            quotient = f"{helper}({top}, {bottom})"
        return [f"{element(draft, target, at)} {draft.pick('=', '+=')} {quotient}"]

    return loop(draft, body, axis)


@tempts("unsigned-index")
def offset_access(draft: Draft) -> list[str]:
    start = draft.scalar_parameter(draft.pick("int64", "int64", "int32"), is_small=True)
    array = draft.new_array(draft.dtype, "9")

    def body(draft: Draft) -> list[str]:
        i = draft.counters[-1].name
        at = draft.pick(f"{start} + {i}", f"{i} + {start}", f"{i} - {start}", f"{start} - {i}")
        if array.is_writable and draft.chance(0.5):
            return [f"{array.name}[{at}] += {scalar(draft, kind_of(array.dtype), 0)}"]
        return use(draft, main_kind(draft), f"{array.name}[{at}]")

    return loop(draft, body)
