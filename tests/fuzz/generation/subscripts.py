"""Indices, elements and views. Nearly all are within bounds."""

from generation.draft import Draft, Variable


def index(draft: Draft, axis: str, oddness: float = 0.15) -> str:
    counters = [counter for counter in draft.counters if counter.axis == axis]
    if not counters:
        return str(draft.random.randrange(-1, int(axis) if axis.isdigit() else 1))
    counter = counters[-1] if draft.chance(0.8) else draft.pick(*counters)
    i, n = counter.name, draft.length(axis)
    if counter.is_interior and draft.chance(0.5):
        return draft.pick(f"{i} - 1", f"{i} + 1")
    if not draft.chance(oddness):
        return i
    return draft.pick(f"{i} - 1", f"{i} - 1", f"{n} - 1 - {i}", "0", "-1", neighbour(draft, i, n))


def neighbour(draft: Draft, i: str, n: str) -> str:
    step = draft.pick(1, 1, 1, 2, 3)
    return draft.pick(
        wrapped(draft, i, n),
        f"min({i} + {step}, {n} - 1)",
        f"max({i} - {step}, 0)",
        f"{i} + {step} if {i} < {n} - {step} else 0",
        f"{i} - 1 if {i} > 0 else {n} - 1",
    )


def wrapped(draft: Draft, i: str, n: str) -> str:
    step = draft.pick("1", "1", "1", "1", "2", "3")
    if draft.chance(0.1):
        step = draft.scalar_parameter("int64", is_small=True)
    return draft.pick(f"({i} + {step}) % {n}", f"({i} - {step}) % {n}", f"({i} - 1 + {n}) % {n}")


def element(draft: Draft, array: Variable, given: dict[str, str] | None = None) -> str:
    """`given` has the indices for some axes."""
    picks = [(given or {}).get(axis) or index(draft, axis) for axis in array.free_axes]
    picks = [array.row, *picks] if array.row else picks
    is_chained = not draft.is_cuda and draft.chance(0.04)
    return f"{array.name}[{('][' if is_chained else ', ').join(picks)}]"


def view(draft: Draft, array: Variable, axes: str, is_trimmed: bool = False) -> str:
    """A trimmed view lacks the first or the last element of its last axis."""
    draft.has_array_code = True
    picks, wanted = list[str](), list(axes)
    for axis in reversed(array.free_axes):
        if not wanted or axis != wanted[-1]:
            picks.insert(0, index(draft, axis))
            continue
        if is_trimmed and len(wanted) == len(axes):
            picks.insert(0, draft.pick("1:", "1:", ":-1", ":-1", "-1:0:-1"))
        else:
            picks.insert(0, "::-1" if not draft.parallel and draft.chance(0.05) else ":")
        wanted.pop()
    picks = [array.row, *picks] if array.row else picks
    while picks and picks[-1] == ":" and draft.chance(0.85):
        picks.pop()
    return f"{array.name}[{', '.join(picks)}]" if picks else array.name


def target_view(draft: Draft, array: Variable, axes: str, is_trimmed: bool = False) -> str:
    text = view(draft, array, axes, is_trimmed)
    return text if text != array.name else f"{text}[:]"
