"""What `Nest` says of loops whose answer is known."""

import pytest

from kfix.facts.loops.dependence import Direction, dependences_if_fused
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.reorderings import Fission, Interchange, Parallel
from kfix.facts.loops.scalars import Role
from nest_kit import loops_of, nest_of

SAME, LATER = Direction.SAME, Direction.LATER


def nested(*lines):
    """A line that ends in a colon holds all those after it."""
    depths = [sum(line.endswith(":") for line in lines[:n]) for n in range(len(lines))]
    return "\n".join("    " * depth + line for depth, line in zip(depths, lines, strict=True))


def carried(nest):
    return {found.directions for found in nest.dependences() if LATER in found.directions}


def reasons(nest, order):
    return " / ".join(obstacle.reason for obstacle in nest.obstacles(order))


ROWS, COLUMNS = "for i in range(n):", "for j in range(k):"


@pytest.mark.parametrize(
    "lines",
    [
        (ROWS, COLUMNS, "a[i * k + j] += 1"),
        (ROWS, "row = i * k", COLUMNS, "a[row + j] += 1"),
        (ROWS, "for j in range(k + 1):", "a[(k + 1) * i + j] += 1"),
        ("for j in range(k):", ROWS, "a[i * k + j] += 1"),
        (ROWS, COLUMNS, "for p in range(n):", "a[(i * k + j) * n + p] += 1"),
        (ROWS, "a[i] = a[i + n]"),
        (ROWS, "a[2 * i] = a[2 * i + 1]"),
        (ROWS, "a[2 * i : 2 * i + 2] += 1"),
        (ROWS, "pair = a[2 * i : 2 * i + 2]", "pair[:] = 0"),
        (ROWS, "if k > 0:", "a[i * k : (i + 1) * k] = 0"),
        (ROWS, "for j in range(i):", "m[i, j] = m[j, i]"),
        (ROWS, "for j in range(i + 1, n):", "m[i, j] = m[j, i]"),
        (ROWS, COLUMNS, "if j < i:", "m[i, j] = m[j, i]"),
        ("for i in range(0, n, 2):", "a[i] = a[i + 1]"),
        ("for i in range(0, n, 4):", "for j in range(i, min(i + 4, n)):", "a[j] += 1"),
        ("for i in range(n, 0, -1):", "a[i] += 1"),
        (ROWS, "a[-1 - i] += 1"),
        (ROWS, "clear(a, i)"),
    ],
    ids=" ".join,
)
def test_independent_iterations(lines):
    assert not carried(nest_of(nested(*lines)))


@pytest.mark.parametrize(
    "lines",
    [
        (ROWS, "for j in range(k + 1):", "a[i * k + j] += 1"),
        (ROWS, "a[i * k] += 1"),
        (ROWS, "a[i] = a[i + n - 1]"),
        (ROWS, "a[2 * i : 2 * i + 3] += 1"),
        (ROWS, "a[2 * i : 2 * i + 2] = a[2 * i :].sum()"),
        (ROWS, "for j in range(n):", "m[i, j] = m[j, i]"),
        (ROWS, "a[i] = m[i, 0]"),  # arguments may overlap
        (ROWS, "a[int(a[i])] = 0"),
        (ROWS, "a = a[1:]", "a[n - i] = 0"),
        (ROWS, "if a[:1]:", "a[i] = 0"),
        ("while n > 0:", "n -= 1", "a[n // 2] = 0"),
        ("for x in a:", "a[1] = x"),
        # Negative indices wrap.
        ("for i in range(-n, n):", "a[i] += 1"),
        ("for i in range(k, n):", "a[i] += 1"),
        (ROWS, "a[i] = a[i - n]"),
        (ROWS, "m[0, i] = m[-1, i + 1]"),
    ],
    ids=" ".join,
)
def test_dependent_iterations(lines):
    assert (LATER,) in carried(nest_of(nested(*lines)))


def test_a_dependence_names_its_statements_and_the_loop_that_carries_it():
    nest = nest_of(nested(ROWS, "for j in range(1, k):", "x = m[i, j - 1]", "m[i, j] = x"))
    (found,) = nest.dependences()
    _, inner = nest.loops
    assert [found.sink.statement, found.source.statement] == inner.body
    assert found.source.is_write and found.directions == (SAME, LATER)


def test_the_loops_around_a_nest_stand_still():
    outer = nest_of(nested(ROWS, COLUMNS, "a[i + j] += 1"))
    assert carried(outer) == {(LATER,)}
    assert not carried(Nest(outer.facts, outer.loop.body[0]))


def test_the_roles_of_scalars():
    nest = nest_of("""
        total = count = seen = state = last = 0
        for i in range(n):
            x = a[i]
            total += x
            count = count - 1
            seen += 1
            state = state * x + seen
            last = x
        return total, count, last
    """)
    assert {name: nest.role(name) for name in nest.assigned} == {
        **dict.fromkeys(["i", "x"], Role.PRIVATE),
        **dict.fromkeys(["total", "count"], Role.REDUCTION),
        **dict.fromkeys(["seen", "state", "last"], Role.CARRIED),
    }
    assert nest_of("while n > 0:\n    n -= 1").role("n") is Role.CARRIED


@pytest.mark.parametrize(
    ("line", "in_parallel", "interchanged"),
    [
        ("m[i, j] += 1", "", ""),
        ("m[i + 1, j + 1] = m[i, j]", "depend", ""),
        ("m[i + 1, j] = m[i, j + 1]", "depend", "depend"),
        ("m[i, j] = np.random.random()", "random", "random"),
        ("if m[i, j] > 0: break", "", "early"),
        ("if m[i, j] > 0: continue", "", ""),
        ("if m[i, j] > 0: return 0, 0.0", "early", "early"),
        ("m[i, j] = 1 / m[i, j]", "lost", "other elements written"),
        ("count += int(m[i, j] * (1 / (j - 2.0)))", "lost", "plain Python"),
        ("count += j", "", ""),
        ("total += m[i, j]", "another order", "another order"),
        ("total = total * m[i, j]", "carries", "carries"),
    ],
)
def test_obstacles(line, in_parallel, interchanged):
    body = nested("count, total = 0, 0.0", ROWS, COLUMNS, line) + "\nreturn count, total"
    nest = nest_of(body)
    for order, reason in ((Parallel(), in_parallel), (Interchange(*nest.loops), interchanged)):
        assert reason in reasons(nest, order) if reason else not reasons(nest, order)


def test_a_division_may_fail_at_another_time_if_nobody_can_tell():
    body = "out = np.empty(a.shape[0])\nfor i in range({}):\n    out[i] = 1 / a[i]\n"
    order = Fission(lambda access: access.is_write)
    assert not reasons(nest_of(body.format("a.shape[0]")), order)
    (obstacle,) = nest_of(body.format("n")).obstacles(order)
    assert obstacle.margins


@pytest.mark.parametrize(
    ("lines", "is_legal"),
    [
        (["a[i] = 1 / a[i]"], True),
        (["a[i] = 1 / a[i + 1]"], True),
        (["a[i + 1] = 1 / a[i]"], False),
        (["a[i] = 2.0", "x = 1 / a[i]"], False),
        (["x = clear(a, i) + 1 / a[i]"], False),
    ],
)
def test_loads_go_ahead_only_of_stores_that_they_do_not_see(lines, is_legal):
    nest = nest_of(nested(ROWS, *lines))
    loads = [access for access in nest.accesses if not access.is_write]
    assert any(nest.dependences(Fission.hoisting(loads))) != is_legal


@pytest.mark.parametrize(("index", "is_harmful"), [("i", False), ("i + 1", True), ("i + n", False)])
def test_fusion(index, is_harmful):
    facts, loops = loops_of(f"{ROWS}\n    a[i] = 0\n{ROWS}\n    x = a[{index}]")
    assert any(dependences_if_fused(facts, *loops)) == is_harmful


def test_what_touches_an_invariant_element():
    nest = nest_of(nested("for j in range(n):", "m[0, n] += m[0, j]", "x = m[0, j + 1]"))
    (store,) = (access for access in nest.accesses if access.is_write)
    others = [a for a in nest.touching(store.memory) if a.memory != store.memory]
    assert [access.statement for access in others] == nest.loop.body[1:]
