"""Statements for one CUDA thread.

They may race: the host runs the threads one after another, in the same order for both versions.
"""

from case import STATES
from generation.draft import COUNTERS, REAL, WHOLE, Counter, Draft, suite
from generation.expressions import around, scalar
from generation.statements import (
    Writer,
    early_exit,
    loop,
    loop_body,
    main_kind,
    plain_statement,
    real_kind,
    sometimes,
    tempts,
    update_sign,
    use,
    with_aftermath,
)
from generation.subscripts import element, target_view
from kfix.facts.functions.device_helpers import DECORATOR, DIVMOD
from kfix.facts.functions.generated import OVERLAP

_GRID = ("cuda.grid(1)", "cuda.grid(1)", "cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x")
_STRIDES = (
    ("cuda.grid(1)", "cuda.gridsize(1)"),
    ("cuda.grid(1)", "cuda.gridDim.x * cuda.blockDim.x"),
    ("cuda.threadIdx.x", "cuda.blockDim.x"),
)


def per_thread(draft: Draft, write: Writer, has_loop: bool) -> list[str]:
    """Share the first axis among the threads."""
    i, n = draft.fresh(COUNTERS), draft.length("n")
    with draft.block(Counter(i, "n")):
        body = loop_body(draft, write) if has_loop else write(draft)
    if has_loop:
        start, step = draft.pick(*_STRIDES)
        return with_aftermath(draft, suite(f"for {i} in range({start}, {n}, {step})", body), i)
    first = f"{i} = {draft.pick(*_GRID)}"
    if draft.chance(0.5):
        return [first, *suite(f"if {i} < {n}", body)]
    return [first, *suite(f"if {i} >= {n}", ["return"]), *body]


@tempts("cuda-while-loop cuda-marginal-loop", on="cuda")
def counted_loop(draft: Draft) -> list[str]:
    """The variable is used as a number, where its type shows."""
    name, n = draft.fresh(COUNTERS), draft.length(draft.some_axis())

    def bound() -> str:
        outer = draft.pick(*draft.counters).name if draft.counters else "1"
        dtype = draft.pick("int64", "int64", "int32", "uint32")
        if draft.chance(0.3):
            return draft.scalar_parameter(dtype, is_small=True)
        return draft.pick(n, n, f"{n} - 2", outer, f"{outer} + 1", "0", "-2", "11")

    bounds = [bound() for _ in range(draft.pick(1, 2, 2))]
    bounds += [draft.pick("2", "-1", "3", "cuda.blockDim.x")] * (
        bounds[1:] != [] and draft.chance(0.4)
    )

    def body(draft: Draft) -> list[str]:
        other = draft.pick(name, "3", *(counter.name for counter in draft.counters))
        core = draft.pick(f"({name} - {other})", f"(-{name})", f"min({name}, {other})", name)
        lines = use(draft, real_kind(draft), core)
        changed = draft.pick(name, *(b for b in bounds if b.isidentifier() and b not in walked))
        return [*lines, *sometimes(draft, 0.15, lambda _: [f"{changed} += 1"])]

    walked = {counter.name for counter in draft.counters}
    with draft.block():
        lines = suite(f"for {name} in range({', '.join(bounds)})", loop_body(draft, body))
    return with_aftermath(draft, lines, name)


@tempts("cuda-while-loop", on="cuda")
def inner_loop(draft: Draft) -> list[str]:
    return loop(draft, plain_statement)


@tempts("cuda-row-fill", on="cuda")
def fill_row(draft: Draft) -> list[str]:
    axes = draft.pick("m", "m", "3", "m2")
    array = draft.new_array(draft.dtype, "n" + axes, True)
    value = scalar(draft, main_kind(draft), 0)
    value = around(draft, main_kind(draft), element(draft, array)) if draft.chance(0.5) else value
    return [f"{target_view(draft, array, axes)} = {value}"]


@tempts("cuda-register-sum", on="cuda")
def sum_in_place(draft: Draft) -> list[str]:
    kind = main_kind(draft)
    array = draft.new_array(draft.dtype, draft.pick("n", "n", "n2"), True)
    place = element(draft, array)
    is_alone = draft.chance(0.4)  # then no other array can overlap it

    def body(draft: Draft) -> list[str]:
        counted = f"({draft.counters[-1].name} + {draft.pick('1', '100') + '.1' * bool(kind)})"
        term = counted if is_alone else scalar(draft, kind, draft.pick(0, 1))
        return [draft.pick(f"{place} {update_sign(draft)} {term}", f"{place} = {place} + {term}")]

    return [*sometimes(draft, 0.5, lambda _: [f"{place} = 0"]), *loop(draft, body)]


@tempts("cuda-atomic-sum", on="cuda", dtypes="int64 int32 int32 uint32 uint64 float32")
def atomic_sum(draft: Draft) -> list[str]:
    array = draft.new_array(draft.dtype, draft.pick("2", "n"), True)
    at = element(draft, array).removeprefix(array.name)[1:-1]

    def body(draft: Draft) -> list[str]:
        amount = draft.one_of(
            lambda: "1", lambda: draft.counters[-1].name, lambda: scalar(draft, WHOLE, 0)
        )
        function = "sub" if draft.dtype.startswith("int") and draft.chance(0.2) else "add"
        update = f"cuda.atomic.{function}({array.name}, {at}, {amount})"
        return [update, *sometimes(draft, 0.3, early_exit)]

    return loop(draft, body)


@tempts("cuda-unsigned-divide", on="cuda")
def split_index(draft: Draft) -> list[str]:
    i = draft.counters[-1].name if draft.counters else "cuda.grid(1)"
    draft.new_array(draft.dtype, "n")  # its extent bounds the thread's index
    top = draft.pick(i, i, i, i, f"({i} + 5)", f"({i} - 2)", f"({i} * 7)")
    bottom = draft.one_of(
        lambda: draft.pick("3", "7"),
        lambda: f"{draft.new_array(draft.dtype, 'm').name}.shape[0]",
        lambda: draft.scalar_parameter(draft.pick("int64", "int32"), is_small=True),
    )
    with draft.block():
        a, b = (draft.declare("int64").name for _ in range(2))
        lines = draft.pick(
            *[[f"{a} = {top} // {bottom}", f"{b} = {top} % {bottom}"]] * 3,
            [f"{a}, {b} = divmod({top}, {bottom})"],
        )
        lines += use(draft, real_kind(draft), draft.pick(f"({a} - {b})", f"(-{a})", b))
    return lines if bottom.isdigit() else suite(f"if {bottom} {draft.pick('>', '!=')} 0", lines)


@tempts("cuda-unsigned-index", on="cuda")
def window(draft: Draft) -> list[str]:
    kind, array = main_kind(draft), draft.new_array(draft.dtype, "9")
    i = draft.counters[-1].name if draft.counters else "0"
    k, start = draft.fresh(COUNTERS), draft.pick(0, 0, 0, 1, -2)
    at = draft.pick(f"{i} + {k}", f"{i} + {k}", f"{k} + {i} - 1", f"{i} - {k}", f"2 * {k}")
    with draft.block():
        lines = []
        if draft.chance(0.3):
            name = draft.declare("int64").name
            at, lines = name, [f"{name} = {at}"]
        lines += use(draft, kind, f"{array.name}[{at}]")
    stop = draft.pick("3", draft.length("m"))
    if draft.chance(0.4):
        return suite(f"for {k} in range({start}, {stop})", lines)
    return [f"{k} = {start}", *suite(f"while {k} < {stop}", [*lines, f"{k} += 1"])]


@tempts("cuda-swap-threads", on="cuda")
def walk_down_rows(draft: Draft) -> list[str]:
    """Blocks are one row high here, so the threads keep their order and may race."""
    i = draft.counters[-1].name if draft.counters else "0"
    j, array = draft.fresh(COUNTERS), draft.new_parameter(draft.dtype, "nm").name
    column = draft.pick("cuda.threadIdx.y", "cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y")
    own = draft.pick("cuda.threadIdx.x", f"(cuda.threadIdx.x - {j})", f"(-{j})", f"min({j}, {i})")
    with draft.block():
        body = [f"{array}[{i}, {j}] = {own} > 0", *use(draft, real_kind(draft), own)]
    return [f"{j} = {column}", *suite(f"if {j} < {array}.shape[1]", body)]


@tempts("cuda-random-state", on="cuda", dtypes="float64 float32")
def draw_in_loop(draft: Draft) -> list[str]:
    i = draft.counters[0].name if draft.counters else "0"
    states, sums = (draft.new_parameter(dtype, "n").name for dtype in (STATES, draft.dtype))

    def body(draft: Draft) -> list[str]:
        def draw(_: Draft) -> list[str]:
            at = draft.pick(*[i] * 8, "0")
            return [f"{sums}[{i}] -= cuda.random.xoroshiro128p_uniform_float32({states}, {at})"]

        exits = sometimes(draft, 0.15, early_exit), sometimes(draft, 0.2, early_exit)
        return [*exits[0], *draw(draft), *exits[1], *sometimes(draft, 0.3, draw)]

    return suite(f"if not {OVERLAP.name}({states}, {sums})", loop(draft, body))


@tempts("cuda-shared-atomics", on="cuda", dtypes="int64 int32 uint32 uint64")
def histogram(draft: Draft) -> list[str]:
    i = draft.counters[-1].name if draft.counters else "cuda.grid(1)"
    bins = draft.new_parameter(draft.dtype, "5").name
    at = draft.pick(f"np.uint8({i} % 5)", f"np.uint8({i} * 3 % 4)", f"{i} % 5", f"{i} % 3 - 2")
    amount = draft.one_of(
        lambda: "1", lambda: i, lambda: f"{i} - 2", lambda: scalar(draft, WHOLE, 0)
    )
    reading = sometimes(draft, 0.1, lambda _: use(draft, WHOLE, f"{bins}[0]"))
    return [f"cuda.atomic.add({bins}, {at}, {amount})", *reading]


@tempts("cuda-reciprocal", on="cuda", rounds=True)
def divide_twice(draft: Draft) -> list[str]:
    values = [element(draft, draft.new_array(draft.dtype, "n")) for _ in range(2)]
    with draft.block():
        r = draft.declare(draft.dtype).name
        first = use(draft, REAL, f"({values[0]} / {r})")
        change = [f"{r} = {r} + {values[0]}"] * draft.chance(0.2)
        second = use(draft, REAL, f"({values[1]} / {draft.pick(r, f'{r} ** 2')})")
    return [f"{r} = {values[1]}", *first, *change, *second]


@tempts("cuda-twin-call", on="cuda")
def call_device_function(draft: Draft) -> list[str]:
    """Its loop and its division gain only where the types and signs of its arguments are known."""
    i = draft.counters[-1].name if draft.counters else "cuda.grid(1)"
    name, array = f"helper{len(draft.helpers)}", draft.new_array(draft.dtype, "m").name
    found = draft.pick("k", "k - n", "-k", "k % 3")
    search = suite("for k in range(n)", suite("if row[k] > row[0]", [f"return {found}"]))
    scaled = ["return row[0] * 0.1 + 1.5 if n > 0 else 2.5"]
    body = scaled if draft.is_smooth else [*search, f"return {draft.pick('-1', 'n', 'n // 3')}"]
    draft.helpers.append("\n".join(["@cuda.jit(device=True)", *suite(f"def {name}(row, n)", body)]))
    count = f"{draft.pick('np.int64', 'np.int64', 'np.int32', 'np.uint32')}(len({array}))"
    count = draft.pick(count, f"len({array})", f"len({array}) - {i}")
    return use(draft, real_kind(draft), f"{name}({array}, {count})")


@tempts("cuda-signed-divide", on="cuda")
def divide_by_element(draft: Draft) -> list[str]:
    if (helper := DIVMOD.text(DECORATOR).rstrip()) not in draft.helpers:
        draft.helpers.append(helper)
    i = draft.counters[-1].name if draft.counters else "cuda.grid(1)"
    top = draft.pick(i, i, "cuda.threadIdx.x", f"({i} * 7)", f"({i} - 2)")
    given = element(draft, draft.new_array(draft.pick("int64", "int64", "int32", "uint32"), "n"))
    bottom = draft.pick(given, given, f"({given} % 5 - 2)", f"({given} * 2**31)")
    with draft.block():
        a, b = (draft.declare("int64").name for _ in range(2))
        lines = draft.pick(
            [f"{a} = {top} // {bottom}", f"{b} = {top} % {bottom}"],
            [f"{a} = {top}", f"{a} //= {bottom}", f"{b} = {a} % {bottom}"],
            [f"{a}, {b} = divmod({top}, {bottom})"],
        )
        return [*lines, *use(draft, real_kind(draft), draft.pick(f"({a} - {b})", a, b))]


@tempts("cuda-narrow-counter cuda-narrow-compare", on="cuda")
def halve_or_double(draft: Draft) -> list[str]:
    """The loop of a tree reduction, whose counter may also leave the range of a uint32."""
    s, me, size = draft.fresh(COUNTERS), "cuda.threadIdx.x", "cuda.blockDim.x"
    halved = draft.pick(f"{s} //= 2", f"{s} >>= 1", f"{s} = int({s} / 2)", f"{s} -= 3")
    doubled = draft.pick(f"{s} *= 2", f"{s} = {s} << 1", f"{s} += {s}")
    first, test, step = draft.pick(
        *[(draft.pick(f"{size} // 2", f"{size} + {me}", f"{size} - 3"), f"{s} > 0", halved)] * 2,
        (draft.pick("1", f"{me} + 1"), f"{s} < {draft.pick(size, size, '9', '2**33')}", doubled),
    )
    array = draft.new_array(draft.dtype, "9").name
    at = draft.pick(f"{s} % 9", f"({me} + {s}) % 9", f"{s} % 9 - {me} % 9")
    number = draft.pick(f"{array}[{at}]", f"{array}[{at}]", f"({me} - {s})", f"(-{s})")
    taken = draft.pick(f"{me} < {s}", f"{me} - 1 < {s}", f"{me} % (2 * {s}) == 0", f"{s} != {me}")
    with draft.block():
        kind = main_kind(draft) if number.startswith(array) else real_kind(draft)
        body = suite(f"if {taken}", use(draft, kind, number))
    return [f"{s} = {first}", *suite(f"while {test}", [*body, step])]


@tempts("cuda-hoist-load cuda-fixed-index", on="cuda", dtypes="float64 float32 int64")
def read_own_element(draft: Draft) -> list[str]:
    i = draft.counters[-1].name if draft.counters else "0"
    own, others = (draft.new_array(draft.dtype, axes).name for axes in ("n", "nm"))
    out, j = draft.new_array(draft.dtype, "n", True).name, draft.fresh(COUNTERS)
    row, at = draft.fresh(COUNTERS), draft.pick(i, i, i, f"{i} - 1")
    with draft.block():
        total = draft.declare(draft.dtype).name
    update = draft.pick(*[[]] * 5, [f"{own}[{row}] += 1"], [f"{row} = 0"])
    test = draft.pick(f"{j} != 1", f"{j} > 9", f"{j} != {row}", f"{others}[{row}, {j}] > 0")
    body = suite(f"if {test}", [f"{total} += {others}[{row}, {j}] - {own}[{row}]", *update])
    lines = suite(f"for {j} in range({others}.shape[1])", body)
    last = draft.pick(total, *[f"{total} + {own}[{row}]"] * 2, f"{total} + (-{row} < 0)")
    return [f"{row} = {at}", f"{total} = {out}[{i}]", *lines, f"{out}[{i}] = {last}"]


@tempts("cuda-fast-divide", on="cuda", dtypes="float32", rounds=True)
def divide_by_root(draft: Draft) -> list[str]:
    a, b = (element(draft, draft.new_array(draft.dtype, "n")) for _ in range(2))
    quotient = draft.pick(f"{a} / math.sqrt({b} * {b} + np.float32(1))", f"{a} / np.float32(3)")
    return [f"{element(draft, draft.new_array(draft.dtype, 'n', True))} = {quotient}"]
