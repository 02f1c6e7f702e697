"""Statements that tempt a rule where a usual assumption about values does not hold."""

from case import RECORD, STRING
from generation.draft import REAL, WHOLE, Draft, numpy_type, suite
from generation.expressions import array_expression, constant, scalar
from generation.statements import inside_loop, loop, main_kind, sink, tempts, update_sign, use
from generation.subscripts import element

FLOATS = "float64 float64 float32"


@tempts("row-view", trap="pruned-branch", in_loop=1)
def update_element(draft: Draft) -> list[str]:
    """It would be the update of a row, if the array had another axis."""
    array = draft.new_parameter(draft.dtype, "n")
    value = scalar(draft, main_kind(draft), 0)
    return [f"{array.name}[{draft.counters[0].name}] {update_sign(draft)} {value}"]


@tempts("scalar-temporary", trap="disguised-prange", in_loop=1, dtypes="float64")
@tempts("scalar-temporary", trap="compiled-again", in_loop=1, dtypes="float64")
def reduce_rows(draft: Draft) -> list[str]:
    """In a parallel loop this is a reduction, and the same update of each element is a race."""
    total, axis = draft.fresh(["total"]), draft.pick(*"23m")
    draft.prologue.append(f"{total} = np.zeros({draft.length(axis)})")
    draft.results.append(total)
    if axis.isdigit():
        items = ", ".join(f"float({scalar(draft, REAL, 0)})" for _ in range(int(axis) - 1))
        return [f"{total} += np.array([{constant(draft, REAL)} * 1.0, {items}])"]
    return [f"{total} += {array_expression(draft, REAL, axis)}"]


@tempts("fuse-reduction", trap="disguised-prange", in_loop=1, dtypes=FLOATS)
def sum_row(draft: Draft) -> list[str]:
    """If the loop is serial after all, each thread adds up a part, which rounds otherwise."""
    row = f"{draft.new_parameter(draft.dtype, 'nm').name}[{draft.counters[0].name}]"
    terms = draft.pick(f"{row} * {row}", f"{row} * 0.3", f"{row} + {scalar(draft, REAL, 0)}")
    total = draft.pick(f"np.sum({terms})", f"({terms}).sum()", f"np.prod({terms})")
    return sink(draft, REAL, total)


def _helper(draft: Draft, parameter: str, lines: list[str]) -> str:
    name = draft.fresh(["helper"])
    draft.helpers.append("\n".join(["@njit", *suite(f"def {name}({parameter})", lines)]))
    return name


@tempts("inline-call", trap="neighbouring-loops", in_loop=1, dtypes="float64")
def call_with_array(draft: Draft) -> list[str]:
    """The call may be all that keeps Numba from fusing this loop with the next."""
    items = draft.pick("0.5 * r[0], 0.5 * r[1]", "r[0] + r[1], r[0] - r[1]", "r[0], r[1]")
    name = _helper(draft, "r", [f"return np.array([{items}])"])
    rows, pair = draft.new_array(draft.dtype, "n2"), draft.fresh()
    call = f"{pair} = {name}({rows.name}[{draft.counters[-1].name}])"
    return [call, *sink(draft, REAL, f"({pair}[0] + {pair}[1])")]


@tempts("inline-call", trap="parallel-index", in_loop=1, dtypes="float64 float64 int64")
def pass_index(draft: Draft) -> list[str]:
    """Numba takes a copy of the parallel index for the index itself, which may not be assigned."""
    copy = draft.pick("low", "low", "j")
    start = draft.pick(["low = j"], ["first = j", "low = first"], ["low, high = j, j"])
    change = draft.pick(
        suite(f"if {copy} > 0", [f"{copy} = {copy} - 1"]),
        suite(f"if {copy} > 1", [f"{copy} -= 1"]),
        suite(f"if {copy} > 2", [f"{copy} = j // 2"]),
        suite(f"while {copy} > 2", [f"{copy} //= 2"]),
        suite("for _ in range(2)", [f"{copy} += 1"]),
        [f"{copy} = -{copy}"],
        [f"{copy} += 1"],
    )
    steps = [*(start if copy == "low" else ()), *change]
    name = _helper(draft, "j", [*steps, f"return np.array([{copy} * 1.0, j * 1.0])"])
    index, lines = draft.counters[0].name, []
    if draft.chance(0.25):
        lines = [f"{(alias := draft.fresh())} = {index}"]
        index = alias
    out = draft.new_array("float64", "n2", True)
    return [*lines, f"{out.name}[{out.row}] = {name}({index}) * {scalar(draft, REAL, 0)}"]


@tempts("hoist-call", trap="odd-element", in_loop=1, dtypes="float64")
def update_record(draft: Draft) -> list[str]:
    """A record that is taken from an array is a reference into it."""
    i, record = draft.counters[0].name, draft.fresh(["p"])
    if draft.chance(0.5):
        records = draft.new_parameter(RECORD, "n").name
    else:
        records, dtype = draft.fresh(["parts"]), draft.fresh(["PARTICLE"])
        draft.helpers.append(f"{dtype} = np.dtype({RECORD!r})")
        draft.prologue.append(f"{records} = np.zeros({draft.length('n')}, {dtype})")
        draft.prologue.append(f"{records}.f0[:] = 0.7")
        draft.results.append(records)
    read = draft.pick(f"{record}.f0", f"{record}.f0", f"{record}['f0']", f"{records}[{i}].f0")
    written = draft.pick(read, f"{record}.f0", f"{records}[{i}]['f0']", f"{records}.f0[{i}]")
    if draft.chance(0.15):
        read = f"{_helper(draft, 'r', ['return r.f0'])}({record})"
    step = f"{draft.pick('math', 'np')}.{draft.pick('tanh', 'sin', 'cos')}({read})"

    def body(draft: Draft) -> list[str]:
        change = draft.pick(f"{written} += 0.5", f"{records}[{i}] = {records}[0]")
        return (
            [f"{written} += 0.1 * {step}"]
            if draft.chance(0.5)
            else [*use(draft, REAL, step), change]
        )

    turns = loop(draft, body, draft.pick(*"m3"))
    return draft.pick(
        [f"{record} = {records}[{i}]", *turns],
        [f"{record} = {records}[{i}]", *turns],
        [f"{record} = ({records}[{i}], {records}[0])[0]", *turns],
        suite(f"for {record} in {records}", turns),
        suite(f"for _, {record} in enumerate({records})", turns),
    )


@tempts("row-view", trap="odd-element", in_loop=1, dtypes="int64")
def update_string(draft: Draft) -> list[str]:
    """A string has a length and items, and is no row."""
    word = f"{draft.new_parameter(STRING, 'n').name}[{draft.counters[0].name}]"
    name = draft.fresh()
    length = draft.pick(f"len({word})", f"len({word})", f"len({name})")
    update = draft.pick(
        f"{word} += '!'", f"{word} += '!'", f"{word} += {word}", f"{word} = {word} + 's'"
    )
    first = [f"{name} = {word}"] * (length == f"len({name})")
    if draft.chance(0.5):
        return [*first, *suite(f"if {length} < 3", [update])]
    return [*first, *sink(draft, WHOLE, length), update]


@tempts("peel-edges", trap="wrapping-integer", on="cpu cuda", dtypes="int64 uint8 uint8 uint32")
def hash_elements(draft: Draft) -> list[str]:
    """Sums and products of numbers that are not negative, which wrap and so become negative."""
    name, axis = draft.fresh(["h"]), draft.some_axis()
    data = draft.new_array(draft.dtype, axis)
    large = draft.pick(6364136223846793005, 1099511628211, 2**62 + 1)

    def body(draft: Draft) -> list[str]:
        i = draft.counters[-1].name
        item = draft.pick(f"np.int64({element(draft, data)})", i, "1")
        value = draft.pick(
            f"{name} * {large} + {item}",
            f"{name} * {large} + {item}",
            f"{name} * {name} * {name} + {large}",
            f"({name} << 31) + {name} + {item}",
            f"{name} + {2**62} + {item}",
            f"({item} + 2) * {large} * 3",
            f"abs({name} * {2**62})",
        )
        n = draft.length(axis)
        core = draft.pick(
            f"(-{name} if {name} < 0 else {name})",
            f"(1 if {name} >= 0 else 2)",
            f"max({name}, 0)",
            f"({name} {draft.pick('//', '%')} {draft.pick('3', '8', n)})",
            element(draft, data, {axis: f"{name} % {n}"}),
        )
        lines = [f"{name} = {value}"]
        lines += suite(f"if {name} < 0", [f"{name} = -{name}"]) * draft.chance(0.3)
        edge = draft.pick(f"{i} == 0", f"{i} == {n} - 1")
        return [*lines, *sink(draft, WHOLE, f"(0 if {edge} else {core})")]

    return [f"{name} = {draft.pick(5381, 1, 7)}", *loop(draft, body, axis)]


_MAY_RAISE = "std std var var min max argmin argmax mean"  # as methods too
_MAY_RAISE_TOO = "ptp nanmin nanmax nanstd nanvar nanmean average median amax"
_ALSO_FAIL_WHEN_EMPTY = (
    "max({0})",
    "np.abs({0}).max()",
    "math.sqrt({0}.var())",
    "math.exp({0}.sum() / {0}.size)",
    "math.exp({0}[0])",
    "math.exp(len({0}) ** -1)",
    "math.exp(divmod(7, len({0}))[0])",
    "np.linalg.norm({0} * 1.0, np.inf)",
    "np.interp(0.5, {0}, {0})",
)


@tempts("hoist-call", trap="empty-input", dtypes=FLOATS + " int64")
def reduce_in_empty_loop(draft: Draft) -> list[str]:
    """The loop has no iteration when the array has no element, so the original never asks."""
    part, i = draft.fresh(["head"]), draft.fresh(["i"])
    cut = draft.scalar_parameter("int64", is_small=True)
    whole = draft.new_array(draft.dtype, "m").name
    value = draft.pick(f"{whole}[:{cut}]", f"{whole}[{cut}:]", whole, f"{whole}[{whole} > {cut}]")
    name = draft.pick(*_MAY_RAISE.split())
    other = draft.pick(*_MAY_RAISE_TOO.split())
    spelled = draft.pick(*_ALSO_FAIL_WHEN_EMPTY).format(part)
    call = draft.pick(f"{part}.{name}()", f"np.{name}({part})", f"np.{other}({part})", spelled)
    header, item = draft.pick(
        (f"for {i} in range({part}.shape[0])", f"{part}[{i}]"),
        (f"for {i} in range({part}.size)", f"{part}[{i}]"),
        (f"for {i} in {part}", i),
    )
    with draft.block():
        return [f"{part} = {value}", *suite(header, use(draft, REAL, f"({item} * {call})"))]


@tempts("fuse-reduction", trap="changed-global", dtypes="float64")
def read_table(draft: Draft) -> list[str]:
    """The module binds the name once, but changes the array's shape or dtype."""
    table, alias = draft.fresh(["TAPS"]), draft.fresh(["ALIAS"])
    change = draft.pick(
        "{}.resize(6, refcheck=False)",
        "{}.resize(2, refcheck=False)",
        "{}.resize((2, 2))",
        "np.ndarray.resize({}, 6, refcheck=False)",
        "{}.shape = (2, 2)",
        "setattr({}, 'shape', (4, 1))",
        "{}.dtype = np.float32",
        "{}.dtype = np.int64",
        "{}[1:] *= 3",
    )
    lines = draft.pick(
        [change.format(table)],
        [f"{alias} = {table}", change.format(alias)],
        [*suite(f"def {alias}(a)", [change.format("a")]), f"{alias}({table})"],
        [*suite(f"def {alias}()", [change.format(table)]), f"{alias}()"],
        suite(f"for {alias} in [{table}]", [change.format(alias)]),
    )
    dtype = draft.pick("", f", {numpy_type(draft.dtype)}")
    draft.helpers.append("\n".join([f"{table} = np.array([1.0, 2.5, 3.0, 4.0]{dtype})", *lines]))

    def body(draft: Draft) -> list[str]:
        value = f"{table} * {scalar(draft, REAL, 0)} + {constant(draft, REAL)}"
        if draft.chance(0.6):
            return use(draft, REAL, f"np.{draft.pick('sum', 'sum', 'max')}({value})")
        name = draft.fresh()
        return [f"{name} = {value}", *use(draft, REAL, f"{name}.sum()")]

    return inside_loop(draft, body)


@tempts("element-loop", trap="derived-view", in_loop=0, dtypes="float64")
def derived_views(draft: Draft) -> list[str]:
    """No index tells where in their sources they lie, so neither may stand for the other."""
    flat, other, a, b = (draft.fresh([name]) for name in ("flat", "other", "first", "second"))
    start = scalar(draft, REAL, 0)
    draft.prologue += [f"{flat} = np.arange(10.0)", f"{other} = np.arange(10.0) * 3"]
    draft.results += [flat, other]
    form = draft.pick("{}.reshape(3, 3)", "np.ascontiguousarray({}.reshape(3, 3))", "{}.ravel()")

    def pair(source: str) -> list[str]:
        second = draft.pick(source, source, other)
        return [f"{a} = {form.format(source + '[1:]')}", f"{b} = {form.format(second + '[:-1]')}"]

    lines = [f"{flat}[0] = {start}", *pair(flat)]
    if draft.chance(0.5):
        lines += suite(f"if {flat}[0] > 1", pair(other))
    whole, part = (":", "1:") if "ravel" in form else (":, :", "1:, 1:")
    block = draft.fresh(["block"])
    uses = draft.pick(
        [f"{a}[{whole}] = {b} * 2"],
        [f"{block} = {b}[{part}]", f"{a}[{part}] = {block} * {block}"],
        [f"{block} = {b}[{part}]", f"{flat}[0] += np.sum({block} * {block}) + {a}.size"],
    )
    return [*lines, *uses]
