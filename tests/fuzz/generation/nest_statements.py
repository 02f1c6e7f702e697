"""Nests whose iterations could run in step or on threads, or repeat each other's work."""

from generation.draft import COUNTERS, REAL, WHOLE, Counter, Draft, numpy_type, suite
from generation.expressions import around, condition, constant, scalar
from generation.statements import (
    counting,
    early_exit,
    loop,
    loop_body,
    main_kind,
    meddling,
    plain_statement,
    sink,
    sometimes,
    tempts,
    use,
)
from generation.subscripts import element

MOSTLY_FLOATS = "float64 float64 float64 float32 float32 int32 uint8"


def _step(draft: Draft, names: list[str]) -> list[str]:
    name, term = draft.pick(*names), around(draft, REAL, scalar(draft, REAL, 0))
    other = draft.pick(*names)
    return draft.pick(
        [f"{name} += {term}"],
        [f"{name} = {name} * {constant(draft, REAL)} + {term}"],
        [f"{name} = max({name}, {term})"],
        [f"{name} += {other} / ({term})"],
        suite(f"if {term} > {name}", [f"{name} = {term}", f"{other} -= 1"]),
        [f"{name}, {other} = {other} + {term}, {name} * 0.5"],
    )


def _chain(draft: Draft, names: list[str], depth: int) -> list[str]:
    """A loop that carries the variables, with work for all lanes or for one around its steps."""
    clock = draft.fresh(["t"]) if draft.chance(0.2) else ""

    def body(draft: Draft) -> list[str]:
        lines = sometimes(draft, 0.25, _definition)
        lines += _chain(draft, names, depth - 1) if depth else _step(draft, names)
        lines += sometimes(draft, 0.1, early_exit) + sometimes(
            draft, 0.4, lambda d: _step(d, names)
        )
        lines += [f"{names[0]} += {clock}", f"{clock} += 0.5"] * bool(clock)
        return lines + sometimes(draft, 0.15, lambda d: sink(d, REAL, names[0]))

    if clock and draft.chance(0.5):
        with draft.block():
            steps = [*_step(draft, names), f"{clock} += 0.5"]
            return [f"{clock} = 0.0", *suite(f"while {clock} < 2", steps)]
    if draft.chance(0.1):
        test = condition(draft)
        with draft.block():
            return [f"{clock} = 0.0"] * bool(clock) + suite(f"if {test}", loop(draft, body))
    return [f"{clock} = 0.0"] * bool(clock) + loop(draft, body)


def _definition(draft: Draft) -> list[str]:
    value = scalar(draft, REAL, draft.pick(0, 0, 1))
    return [f"{draft.declare('float64').name} = {value}"]


@tempts("lockstep-loop", in_loop=1, dtypes=MOSTLY_FLOATS)
def chains(draft: Draft) -> list[str]:
    lines = sometimes(draft, 0.4, _definition)
    names = [draft.fresh() for _ in range(draft.pick(1, 1, 2, 3))]
    lines += [
        f"{n} = {draft.pick('0', '0.0', '0.0', '0.5', scalar(draft, REAL, 0))}" for n in names
    ]
    if draft.chance(0.15) and not draft.parallel:
        return lines + _chain_in_helper(draft, names)
    lines += _chain(draft, names, draft.chance(0.2))
    lines += sometimes(draft, 0.15, lambda d: _chain(d, names, 0))
    for name in names:
        lines += sink(draft, REAL, name) if draft.chance(0.6) else use(draft, REAL, name)
    return lines


def _chain_in_helper(draft: Draft, names: list[str]) -> list[str]:
    helper, axis = draft.fresh(["settle"]), draft.some_axis()
    row = draft.new_array(draft.dtype, axis)
    step = draft.pick("s += v[k] * s", "s = 0.5 * s + v[k]", "s += 1.0 / (v[k] + s)")
    body = ["s = first * 1.0", *suite("for k in range(len(v))", [step]), "return s"]
    draft.helpers.append("\n".join(["@njit", *suite(f"def {helper}(first, v)", body)]))
    return use(draft, REAL, f"{helper}({names[0]}, {row.name})")


@tempts("tabulate-nest", in_loop=1, dtypes=MOSTLY_FLOATS)
def repeated_work(draft: Draft) -> list[str]:
    """The loop around it, which is written first, has no part in the work."""
    rows, columns = list(draft.pick("mp", "mp", "pm", "mm", "m3"))
    first, second = (draft.new_array(draft.dtype, axes) for axes in (rows + columns, columns))
    name = draft.fresh()

    def term(draft: Draft) -> str:
        picks = {counter.axis: counter.name for counter in draft.counters[1:]}
        sign = draft.pick(*"*+-/")
        return f"({element(draft, first, picks)} {sign} {element(draft, second, picks)})"

    def call(draft: Draft) -> list[str]:
        function = draft.pick("np.sin", "np.exp", "math.cos", "math.log")
        return use(draft, REAL, f"{function}({term(draft)})")

    def row(draft: Draft) -> list[str]:
        if draft.chance(0.5):
            return loop(draft, call, columns)
        with counting(draft, columns) as (header, _):
            total = suite(header, [f"{name} {draft.pick('+=', '*=')} {term(draft)}"])
        lines = [f"{name} = {draft.pick('0', '1.0')}", *total, *use(draft, REAL, name)]
        return lines + sometimes(draft, 0.1, meddling)

    return loop(draft, row, rows)


@tempts("integer-bound", in_loop=0.2, dtypes="float64 float32")
def float_bound(draft: Draft) -> list[str]:
    counter, whole = draft.fresh(["k"]), draft.scalar_parameter("int64", is_small=True)
    limit = draft.fresh(["limit"])
    value = draft.pick(f"{whole} * 1.5", f"{whole} + 0.25", f"np.sqrt({whole})", f"1.0 * {whole}")
    step = draft.pick(f"{counter} += 1", f"{counter} = {counter} + 2", f"{counter} += 3")
    with draft.block():
        body = [*use(draft, REAL, counter), step]
    header = f"while {counter} {draft.pick('<', '<=')} {limit}"
    lines = [f"{limit} = {value}", f"{counter} = {draft.pick(0, 0, 1, 2)}", *suite(header, body)]
    return lines + sink(draft, WHOLE, counter)


@tempts("reassociate-sum", in_loop=0.3, dtypes="float64 float32", rounds=True)
def long_sum(draft: Draft) -> list[str]:
    name = draft.fresh()
    summing = loop(draft, lambda d: [f"{name} += {scalar(d, REAL, 0)} ** 2"])
    return [f"{name} = 0.0", *summing, *use(draft, REAL, name)]


@tempts("parallel-loop", in_loop=1)
def rows_apart(draft: Draft) -> list[str]:
    return loop(draft, plain_statement)


@tempts("transposed-copy", in_loop=1)
def column_again(draft: Draft) -> list[str]:
    source = draft.new_array(draft.dtype, "pm")

    def column(draft: Draft) -> list[str]:
        return loop(draft, lambda d: use(d, main_kind(d), element(d, source)), "p")

    return loop(draft, column, "m")


@tempts("tabulate-index", in_loop=0.2, dtypes="float64 float64 float32")
def by_distance(draft: Draft) -> list[str]:
    axis, j = draft.some_axis(), draft.fresh(COUNTERS)
    rate = draft.scalar_parameter(draft.dtype)
    with counting(draft, axis) as (header, i), draft.block(Counter(j, axis)):
        key = draft.pick(f"({i} - {j})", f"({i} - {j})", j, f"({i} + {j})", f"({j} - {i})")
        call = draft.pick(f"np.exp({rate} * {key})", f"({rate} ** {key})", f"math.cos({key} / 7)")
        body = loop_body(draft, lambda d: use(d, REAL, call))
        return suite(header, suite(f"for {j} in range({i}{draft.pick('', ' + 1')})", body))


@tempts("fuse-loops", in_loop=0.2)
def two_passes(draft: Draft) -> list[str]:
    axis, name = draft.some_axis(), draft.fresh()
    source, kind = draft.new_array(draft.dtype, axis), main_kind(draft)
    lines = [f"{name} = np.zeros({draft.length(axis)}, {numpy_type(draft.dtype)})"]
    with counting(draft, axis, is_plain=True) as (header, i):
        value = around(draft, kind, element(draft, source), draft.pick(0, 0, 1))
        lines += suite(header, [f"{name}[{i}] = {value}", *sometimes(draft, 0.2, meddling)])
    with counting(draft, axis, is_plain=True) as (header, j):
        index = draft.pick(j, j, j, j, f"{j} - 1")
        return lines + suite(header, loop_body(draft, lambda d: use(d, kind, f"{name}[{index}]")))


@tempts("rolling-rows", in_loop=0.1, dtypes=MOSTLY_FLOATS)
def row_by_row(draft: Draft) -> list[str]:
    table, edge, j = draft.fresh(), draft.fresh(COUNTERS), draft.fresh(COUNTERS)
    n, m, ahead = draft.length("n"), draft.length("m"), draft.pick(1, 1, 2)
    shape = f"({n} + {ahead}, {m} + 1)"
    lines = [f"{table} = {draft.pick(f'np.zeros({shape})', f'np.full({shape}, 1.5)')}"]
    rows = draft.pick(f"{n} + {ahead}", f"1, {n} + {ahead}", n)
    starts = [
        suite(f"for {edge} in range({rows})", [f"{table}[{edge}, 0] = {edge} * 2"]),
        suite(f"for {edge} in range({m} + 1)", [f"{table}[0, {edge}] = -{edge}"]),
        [f"{table}[{draft.pick(0, 0, -1)}, 0] = 7"],
    ]
    lines += [
        line for start in draft.random.sample(starts, draft.pick(0, 1, 2, 3)) for line in start
    ]
    with counting(draft, "n", is_plain=True) as (header, i), draft.block(Counter(j, "m")):
        order = range(ahead + 1)
        if is_falling := draft.chance(0.3):
            header, order = f"for {i} in range({n} - 1, -1, -1)", order[::-1]
        cells = (f"{table}[{i} + {r}, {j} + {c}]" for r in order for c in (0, 1))
        *older, new = cells
        step = f"{new} = max({draft.pick(*older)}, {draft.pick(*older)}) + {scalar(draft, REAL, 0)}"
        lines += suite(header, suite(f"for {j} in range({m})", loop_body(draft, lambda _: [step])))
    last = draft.pick(*["0" if is_falling else "-1"] * 2, n, f"{n} + {ahead - 1}", "0")
    return lines + sink(draft, REAL, f"{table}[{last}, {draft.pick(m, '-1', '0')}]")


@tempts("lockstep-loop", in_loop=1, dtypes="float64 float64 float32")
def through_scratch(draft: Draft) -> list[str]:
    name, m = draft.fresh(), draft.length("m")
    draft.prologue.append(f"{name} = np.zeros({m} + 1)")
    lines = [f"{name}[0] = {scalar(draft, REAL, 0)}"] * draft.chance(0.85)
    with counting(draft, "m", draft.chance(0.8)) as (header, k):
        step = f"{name}[{k} + 1] = {name}[{k}] * 0.5 + {scalar(draft, REAL, 0)}"
        lines += suite(header, loop_body(draft, lambda _: [step]))
    return lines + sink(draft, REAL, f"{name}[{draft.pick(m, '-1', '0')}]")


@tempts("memoise-call", in_loop=1, dtypes="float64 float64 float32")
def guarded_call(draft: Draft) -> list[str]:
    """A branch keeps it out of a table that is filled beforehand."""
    axis, table = draft.pick(*"mp"), draft.fresh()
    draft.prologue.append(f"{table} = {draft.new_array(draft.dtype, axis).name} * 0.5")

    def call(draft: Draft) -> list[str]:
        function = draft.pick("np.sin", "np.exp", "math.cos", "math.log")
        operand = f"{table}[{draft.counters[-1].name}]"
        test, change = condition(draft), [f"{operand} += 1"] * draft.chance(0.1)
        with draft.block():
            value = f"{function}({draft.pick(operand, f'1.0 / {operand}')})"
            return suite(f"if {test}", [*use(draft, REAL, value), *change * (not draft.parallel)])

    return loop(draft, call, axis)


@tempts("memoise-call", in_loop=1, dtypes="float64 float64 float32")
def call_by_other_index(draft: Draft) -> list[str]:
    """The index is loaded, or counts backwards, from below zero or up to another counter."""
    names = ("level", "kinds", "kind", "step")
    table, kinds, kind, step = (draft.fresh([name]) for name in names)
    draft.prologue.append(f"{table} = np.arange(4) * 0.75")
    draft.prologue.append(f"{kinds} = np.arange(7) % 5 - 2")
    outer, function = draft.counters[-1].name, draft.pick("np.sin", "np.exp", "math.cos")
    loaded = f"{kinds}[({step} + np.int64({outer})) % 7]"
    header, first, operand = draft.pick(
        (f"{step} in range(7)", [f"{kind} = {loaded}"], f"{table}[{kind}]"),
        (f"{step} in range(7)", [f"{kind} = {loaded}"], f"{table}[{kind}] + {kind}"),
        (f"{step} in range(7)", [], f"{table}[{loaded}] * {kinds}[{loaded}]"),
        (f"{step} in range(3, -1, -1)", [], f"{table}[{step}]"),
        (f"{step} in range(-np.int64({outer}), np.int64({outer}) + 1)", [], f"0.5 * {step}"),
        (f"{step} in {table}", [], step),
    )
    change = [f"{table}[1] += 1"] * (draft.chance(0.15) and not draft.parallel)
    with draft.block():
        return suite(
            f"for {header}", [*first, *use(draft, REAL, f"{function}({operand})"), *change]
        )


@tempts("filter-pass", in_loop=1, dtypes="float64 float64 float32")
def pairs_in_range(draft: Draft) -> list[str]:
    """The work may move what a later pair tests, or raise; so may the test."""
    axis, outer = draft.pick(*"mp"), draft.counters[-1].name
    x, n = draft.new_array(draft.dtype, axis).name, draft.length(axis)
    j, d, r2 = (draft.fresh([name]) for name in ("other", "gap", "r2"))
    start = draft.pick("0", "1", f"np.int64({outer}) + 1", f"np.int64({outer}) - 1")
    box = draft.scalar_parameter("float64")
    nearest = draft.pick(
        [f"{d} -= np.rint({d})"],
        [f"{d} -= {box} * np.round({d} / {box})"],
        [f"{d} = {box} / {d}"],
        suite(f"if {d} > {box}", [f"{d} -= 2 * {box}"]),
    )
    test = [f"{d} = {x}[{j}] - {scalar(draft, REAL, 0)}", *nearest, f"{r2} = {d} * {d} + {d} * 0.5"]
    test = suite(f"if {j} == {outer}", ["continue"]) * draft.chance(0.3) + test
    with draft.block():
        work = use(draft, REAL, draft.pick(f"1.0 / {r2}", f"np.exp(-{r2}) * {j}", f"{r2} * {d}"))
        work += [f"{x}[{draft.pick(j, '-1')}] += 1"] * (draft.chance(0.2) and not draft.parallel)
        work += sometimes(draft, 0.15, meddling)
    limit = draft.pick("0.1", "2.0", box)
    guarded = draft.pick(
        suite(f"if {r2} < {limit}", work), [*suite(f"if {r2} >= {limit}", ["continue"]), *work]
    )
    return suite(f"for {j} in range({start}, {n})", test + guarded)


@tempts("window-table", in_loop=0.1, dtypes="float64 float64 float64 int32")
def sliding_statistics(draft: Draft) -> list[str]:
    """Its windows may be empty, clamped, cut off, or start from the array's end."""
    axis = draft.some_axis()
    source, n = draft.new_array(draft.dtype, axis).name, draft.length(axis)
    w = draft.pick("2", "3", draft.scalar_parameter(draft.pick("int64", "int32"), is_small=True))
    with counting(draft, axis) as (header, i):
        cut = draft.pick(
            f"{i} - {w}:{i}",
            f"{i}:{i} + {w}",
            f"max(0, {i} - {w} + 1):{i} + 1",
            f"max({i} - {w}, 0):min({n}, {i} + {w} + 1)",
        )
        window, lines = f"{source}[{cut}]", list[str]()
        if draft.chance(0.4):
            name = draft.fresh(["chunk"])
            window, lines = name, [f"{name} = {window}"]
        for _ in range(draft.pick(1, 1, 2)):
            function = draft.pick("sum", "mean", "mean", "var", "std", "min", "max")
            lines += use(
                draft, REAL, draft.pick(f"{window}.{function}()", f"np.{function}({window})")
            )
        return suite(header, lines + sometimes(draft, 0.15, meddling))


@tempts("trim-range", in_loop=0.5)
def guarded_body(draft: Draft) -> list[str]:
    axis = draft.some_axis()
    others = [counter.name for counter in draft.counters]
    limit = draft.scalar_parameter(draft.pick("int64", "int64", "int32", "uint8"), is_small=True)

    def body(draft: Draft) -> list[str]:
        i, n, shift = draft.counters[-1].name, draft.length(axis), draft.pick("1", "2", *others)
        tests = (
            f"{i} {draft.pick('<', '<=', '>', '>=')} {draft.pick(limit, shift)}",
            f"0 <= {i} - {shift} < {n} - 1",
            f"{shift} + {i} < {n}",
        )
        test = draft.pick(*tests)
        if draft.chance(0.4):
            clauses = draft.random.sample([test, draft.pick(*tests), condition(draft)], 2)
            test = draft.pick(" and ", " and ", " or ").join(clauses)
        lines = sometimes(draft, 0.3, _definition) + sometimes(draft, 0.1, plain_statement)
        if draft.chance(0.3):
            return [*lines, *suite(f"if {test}", ["continue"]), *plain_statement(draft)]
        with draft.block():
            return lines + suite(f"if {test}", loop_body(draft, plain_statement))

    return loop(draft, body, axis)
