"""Chains of helpers that pass vectors, and vectors that are rebound round a loop."""

from generation.array_statements import consume
from generation.draft import REAL, Draft, suite
from generation.expressions import array_expression, combine, condition, scalar
from generation.statements import inside_loop, meddling, sink, sometimes, tempts
from generation.subscripts import view


def _vector(draft: Draft, *names: str) -> str:
    return combine(
        draft,
        REAL,
        draft.pick(1, 1, 2),
        lambda _: draft.pick(*names),
        lambda _: draft.pick(*names, "t", "0.5"),
    )


def _helper(draft: Draft, axis: str, depth: int, result: str) -> str:
    """It takes two vectors and a number, and gives a `vector`, a `scalar` or a `pair` of both."""
    name, vectors, steps = draft.fresh(["helper", "inner_helper", "last_helper"]), ["a", "b"], []
    for local in draft.random.sample(["w", "u", "a"], draft.pick(0, 1, 1, 2)):
        value = _vector(draft, *vectors)
        if depth and draft.chance(0.6):
            value = f"{_helper(draft, axis, depth - 1, 'vector')}({value}, {vectors[-1]}, t)"
        steps.append(f"{local} = {value}")
        vectors.append(local)
    if axis.isdigit() and draft.chance(0.3):
        subject = draft.pick(*vectors)
        update = draft.pick(f"{subject}[0] = t", f"{subject} *= 0.5", f"{subject}[1:] = t")
        steps += [update] * (subject not in "ab" or not draft.parallel)
    if draft.chance(0.25):
        steps += suite("if t > 1", [f"{vectors[-1]} = {draft.pick(_vector(draft, *vectors), 'b')}"])
    number = draft.pick(f"np.sum({_vector(draft, *vectors)})", f"{draft.pick(*vectors)}.sum() * t")
    vector = draft.pick(_vector(draft, *vectors), vectors[-1], vectors[-1])
    if result == "vector" and draft.chance(0.25):
        steps += suite("if t < 0", [f"return {draft.pick('a', 'a.copy()', 'a * 2.0')}"])
    value = {"vector": vector, "scalar": number, "pair": f"{vector}, {number}"}[result]
    flags = draft.pick(*[""] * 6, '(error_model="numpy")', "(nogil=True)")
    header = f"def {name}(a, b, t{draft.pick('', '', '=2.0')})"
    draft.helpers.append("\n".join([f"@njit{flags}", *suite(header, [*steps, f"return {value}"])]))
    return name


def _argument(draft: Draft, axis: str) -> str:
    if draft.chance(0.5):
        return view(draft, draft.array(REAL, axis), axis)
    return array_expression(draft, REAL, axis)


@tempts("twin-call", in_loop=1, dtypes="float64")
def call_chain(draft: Draft) -> list[str]:
    axis = draft.pick(*"2333", draft.some_axis())
    result = draft.pick("vector", "vector", "scalar", "pair")
    name = _helper(draft, axis, draft.pick(0, 1, 2), result)
    given = f"{_argument(draft, axis)}, {_argument(draft, axis)}"
    call = f"{name}({given}, {draft.pick('', '', 't=')}{scalar(draft, REAL, 0)})"
    if result == "scalar":
        return sink(draft, REAL, call)
    array, number = draft.declare(draft.dtype, axis), draft.fresh()
    first = f"{array.name}{f', {number}' * (result == 'pair')} = {call}"
    rest = sink(draft, REAL, number) if result == "pair" else []
    return [first, *sometimes(draft, 0.25, meddling), *consume(draft, array), *rest]


@tempts("twin-call", in_loop=1, dtypes="float64")
@tempts("tuple-temporary scratch-buffer", in_loop=1, dtypes="float64")
def rebound_vector(draft: Draft) -> list[str]:
    """It starts as an argument, a view or a copy, and another name may keep an earlier value."""
    if draft.parallel:
        return call_chain(draft)
    axis = draft.pick(*"23333", "m")
    given, state, kept = draft.new_array(draft.dtype, axis).name, draft.fresh(), draft.fresh()
    start = draft.pick(given, given, f"{given}[:]", f"{given}.copy()")
    draft.prologue += [f"{state} = {start}", f"{kept} = {given}.copy()"]
    draft.results += [name for name in (state, kept) if draft.chance(0.3)]

    def body(draft: Draft) -> list[str]:
        value = f"0.5 * {state} + {array_expression(draft, REAL, axis, 0)}"
        if draft.chance(0.4):
            value = f"{_helper(draft, axis, 1, 'vector')}({state}, {kept}, 1.5)"
        trial = draft.fresh()
        moves = draft.pick(
            [f"{state} = {value}"],
            [f"{kept} = {state}", f"{state} = {value}"],
            [f"{trial} = {value}", *suite(f"if {condition(draft)}", [f"{state} = {trial}"])],
        )
        reads = sink(draft, REAL, f"({state}[0] + {kept}[-1])")
        change = [f"{draft.pick(state, kept, given)}[0] += 1"] * draft.chance(0.2)
        return [*moves, *change, *reads]

    return inside_loop(draft, body)


@tempts("twin-call", in_loop=0, dtypes="float64")
def pass_kernel(draft: Draft) -> list[str]:
    axis, march = draft.pick(*"23m"), draft.fresh(["march"])
    slope = _helper(draft, axis, 0, "vector")
    steps = suite("for _ in range(3)", ["y = y + 0.25 * slope(y, y0, t)"])
    lines = suite(f"def {march}(slope, y0, t)", ["y = y0.copy()", *steps, "return y"])
    draft.helpers.append("\n".join(["@njit", *lines]))
    call = f"{march}({slope}, {_argument(draft, axis)}, {scalar(draft, REAL, 0)})"
    return sink(draft, REAL, f"{call}.sum()")


@tempts("split-call", in_loop=0, dtypes="float64 float64 float32")
def sweep_of_helper(draft: Draft) -> list[str]:
    """Part of the helper depends on `a` alone, unless something writes to that or to its result."""
    name, fixed = draft.fresh(["shaped"]), draft.new_array(draft.dtype, "m").name
    filled = ["w = np.empty(len(a))", *suite("for k in range(len(a))", ["w[k] = 1.0 / a[k]"])]
    steady = draft.pick(["w = np.cumsum(a)"], ["w = np.sort(a) * 2.0"], filled)
    other = draft.pick([], [], ["u = 1.0 / t"], ["w[:1] += t"], ["a[:1] += 1"], ["w = w * t"])
    lines = [*other, *steady] if other[:1] == ["u = 1.0 / t"] else [*steady, *other]
    result = draft.pick("(w * t).sum()", "(np.cumsum(a) * t).sum() + w.sum()")
    draft.helpers.append(
        "\n".join(["@njit", *suite(f"def {name}(a, t)", [*lines, f"return {result}"])])
    )

    def body(draft: Draft) -> list[str]:
        return sink(draft, REAL, f"{name}({fixed}, {draft.counters[-1].name} * 0.5 + 1.0)")

    return meddling(draft) if draft.parallel else inside_loop(draft, body)


@tempts("split-call", in_loop=0, dtypes="float64 float64 float32")
def sweep_of_scalar_helper(draft: Draft) -> list[str]:
    """Its slow call depends on `a` and a counter, and may raise or follow what does."""
    name, fixed = draft.fresh(["weighed"]), draft.new_array(draft.dtype, "m").name
    first = draft.pick([], [], ["u = 1.0 / t"], ["if t > 2:", "    return t"])
    work = f"total += np.sin({draft.pick('a[k]', 'a[k]', '1.0 / a[k]', 'a[k] + total')}) * t"
    last = draft.pick([], [], [], ["a[0] += 1"], ["if total > 1:", "    break"])
    lines = [*first, "total = 0.0", *suite("for k in range(len(a))", [work, *last])]
    draft.helpers.append(
        "\n".join(["@njit", *suite(f"def {name}(a, t)", [*lines, "return total"])])
    )

    def body(draft: Draft) -> list[str]:
        return sink(draft, REAL, f"{name}({fixed}, {draft.counters[-1].name} * 0.5 + 1.0)")

    return meddling(draft) if draft.parallel else inside_loop(draft, body)


@tempts("unsigned-prange", in_loop=1, dtypes="float64")
def index_in_helper(draft: Draft) -> list[str]:
    """Under `prange` the helper's number is a float, and may grow until it is rounded."""
    name = draft.fresh(["orbit"])
    step = draft.pick("value = value * 999 + 1", "value //= 2", "value -= 3", "value = value % 5")
    header = draft.pick("while turns < 9", "for _ in range(9)")
    loop = suite(header, [step, "total += value % 7", "turns += 1"])
    lines = ["turns = 0", "total = 0", *loop, f"return {draft.pick('total', 'value', 'turns')}"]
    draft.helpers.append("\n".join(["@njit", *suite(f"def {name}(value)", lines)]))
    counter = draft.parallel or next(iter(draft.counters), None)
    return sink(draft, REAL, f"{name}({counter.name if counter else 7})")


@tempts("inline-call", in_loop=1)
def branch_on_rows(draft: Draft) -> list[str]:
    name, own, last = draft.fresh(["gap"]), draft.fresh(["own"]), draft.fresh(["LAST"])
    first, second = (view(draft, draft.array(REAL, "3"), "3") for _ in range(2))
    test, value = f"a[{last}] < b[0]", f"b[{last}] - 0.1 * a[1]"
    lines = draft.pick(
        [f"if {test}:", f"    return {value}", "return 0.0"], [f"return {value} if {test} else 0.0"]
    )
    header = [f"{last} = {draft.pick(2, -1)}", "@njit"]
    draft.helpers.append("\n".join([*header, *suite(f"def {name}(a, b)", lines)]))
    return [f"{own} = {second}", *sink(draft, REAL, f"{name}({first}, {own})")]
