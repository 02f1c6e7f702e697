"""The dependences of generated nests, against those that enumerating their iterations finds."""

from collections import Counter
from itertools import takewhile

from hypothesis import given
from hypothesis import strategies as st

from kfix.facts.loops.dependence import Direction, dependences_if_fused
from kfix.facts.loops.reorderings import Fission, Interchange
from nest_kit import conflicts, loops_of, nest_of
from property_kit import examples

RANGES = ["n", "n", "k", "3", "1, n", "k, n", "-n, n", "0, n, 2", "n, 0, -1", "n, -2, -2"]
RANGES += ["0, n, k"]
INNER_RANGES = ["{0}", "{0} + 1, n", "{0}, {0} + 2", "{0}, min({0} + k, n)", "{0}, -1, -1"]
TERMS = ["{0}", "{0}", "{0}", "2 * {0}", "-{0}", "{0} * k", "({0} + 1) * k", "{0} * n", "{0} // 2"]
OFFSETS = ["0", "0", "0", "1", "-1", "2", "n", "k", "-n"]


def pick(draw, options):
    return draw(st.sampled_from(options))


def index(draw, counters):
    used = draw(st.lists(st.sampled_from(counters), max_size=2, unique=True)) or counters[-1:]
    return " + ".join([*(pick(draw, TERMS).format(name) for name in used), pick(draw, OFFSETS)])


def element(draw, array, counters):
    """Mostly one counter to an axis, since few other nests have independent iterations."""
    axes = [counters] if array == "a" else [counters[:-1] or counters, counters[-1:]]
    items = [index(draw, pick(draw, [own, own, own, counters])) for own in axes]
    if tail := pick(draw, ["", "", "", "", "", ":{} + 2", ":{} + k", ":", "::2", "::-1"]):
        items[-1] += tail.format(items[-1])
    return f"{array}[{', '.join(items)}]"


def statement(draw, array, counters):
    target, source = (element(draw, array, counters) for _ in range(2))
    source += ".sum()" * (":" in source)
    line = pick(draw, [f"{target} = {source}", f"{target} += 1", f"x = {source}"])
    if sign := pick(draw, ["", "", "", "<", ">=", "=="]):
        return [f"if {pick(draw, counters)} {sign} {index(draw, counters)}:", f"    {line}"]
    return [line]


def loop(draw, array, counters, depth):
    inner = [each.format(counters[-1]) for each in INNER_RANGES] if counters else []
    counters = [*counters, "ijp"[len(counters)]]
    counts = [1, 1, 2] if depth == 1 else [0, 0, 0, 1, 2]
    blocks = [statement(draw, array, counters) for _ in range(pick(draw, counts))]
    if depth > 1:
        blocks.insert(draw(st.integers(0, len(blocks))), loop(draw, array, counters, depth - 1))
    header = f"for {counters[-1]} in range({pick(draw, RANGES + inner)}):"
    return [header, *(f"    {line}" for block in blocks for line in block)]


@st.composite
def kernels(draw, depths, loops=1):
    array = pick(draw, "am")
    return "\n".join(
        line for _ in range(loops) for line in loop(draw, array, [], pick(draw, depths))
    )


@st.composite
def two_statements(draw):
    array = pick(draw, "am")
    lines = [line for _ in range(2) for line in statement(draw, array, ["i"])]
    return "\n    ".join([f"for i in range({pick(draw, RANGES)}):", *lines])


def ends(dependence):
    return tuple((a.statement.lineno, a.is_write) for a in (dependence.source, dependence.sink))


def ends_of(a, b):
    return (a.line, a.is_write), (b.line, b.is_write)


def directions(a, b):
    shared = list(takewhile(b.loops.__contains__, a.loops))
    same = len(list(takewhile(lambda n: a.counters[n] == b.counters[n], range(len(shared)))))
    return (Direction.SAME,) * same + (Direction.LATER,) * (same < len(shared))


def tally(counts, claimed, real):
    assert real <= claimed
    counts["dependent"] += bool(real)
    counts["independent"] += not claimed


def assert_not_vacuous(counts, least):
    assert min(counts["dependent"], counts["independent"]) >= least, counts


def test_no_dependence_is_missed():
    counts = Counter()

    @examples(150)
    @given(kernels([1, 1, 2, 2, 3]))
    def check(body):
        nest = nest_of(body)
        claimed = {(ends(found), found.directions) for found in nest.dependences()}
        real = {(ends_of(a, b), directions(a, b)) for a, b in conflicts(nest.facts)}
        for level in range(len(nest.loops) if nest.effects.writes else 0):
            carried = (*[Direction.SAME] * level, Direction.LATER)
            tally(counts, *({e for e, d in each if d == carried} for each in (claimed, real)))
        assert real <= claimed

    check()
    assert_not_vacuous(counts, 15)


def check_reordering(bodies, reordering):
    """`reordering` gives the order for kfix, and the time at which each event then happens."""
    counts = Counter()

    @examples(80)
    @given(bodies)
    def check(body):
        nest = nest_of(body)
        order, time = reordering(nest)
        real = {ends_of(a, b) for a, b in conflicts(nest.facts) if time(b) < time(a)}
        if nest.effects.writes:
            tally(counts, set(map(ends, nest.dependences(order))), real)

    check()
    assert_not_vacuous(counts, 8)


def test_a_fission_that_is_allowed_swaps_no_conflict():
    def reordering(nest):
        last = nest.loop.body[-1].lineno
        order = Fission(lambda access: access.statement.lineno >= last)
        return order, lambda event: event.line >= last

    check_reordering(two_statements(), reordering)


def test_an_interchange_that_is_allowed_swaps_no_conflict():
    def reordering(nest):
        outer, inner = nest.loops
        step = nest.loops[inner].step.constant

        def time(event):
            if inner in event.loops:
                return 1, event.counters[1] * (step or 0)
            return (0 if event.line < inner.lineno else 2), 0

        return Interchange(outer, inner), time

    check_reordering(kernels([2]), reordering)


def test_no_dependence_between_fused_loops_is_missed():
    counts = Counter()

    @examples(80)
    @given(kernels([1], loops=2))
    def check(body):
        facts, loops = loops_of(body)
        real = {
            (a.is_write, b.is_write)
            for a, b in conflicts(facts)
            if a.loops != b.loops and a.counters != b.counters
        }
        if any(facts.effects(each).writes for each in loops):
            found = dependences_if_fused(facts, *loops)
            tally(counts, {(d.source.is_write, d.sink.is_write) for d in found}, real)

    check()
    assert_not_vacuous(counts, 5)
