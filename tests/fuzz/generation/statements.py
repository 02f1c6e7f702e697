"""What all statements are built from, and the list of those that tempt each rule."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from generation.draft import COMPLEX, COUNTERS, REAL, Counter, Draft, kind_of, suite
from generation.expressions import around, condition, scalar
from generation.subscripts import element

Writer = Callable[[Draft], list[str]]
MOST_LOOPS = 3


@dataclass(frozen=True)
class Production:
    write: Writer
    rules: tuple[str, ...]
    targets: tuple[str, ...]
    in_loop: float  # how often it should stand inside a loop
    dtypes: tuple[str, ...]  # the main dtypes that suit it; empty for all
    rounds: bool
    trap: str  # the only kind of kernel that has it, if any


PRODUCTIONS: list[Production] = []


def tempts(
    rules: str,
    *,
    on: str = "cpu",
    in_loop: float = 0.2,
    dtypes: str = "",
    rounds: bool = False,
    trap: str = "",
) -> Callable[[Writer], Writer]:
    def register(write: Writer) -> Writer:
        names, targets, types = (tuple(words.split()) for words in (rules, on, dtypes))
        PRODUCTIONS.append(Production(write, names, targets, in_loop, types, rounds, trap))
        return write

    return register


def main_kind(draft: Draft) -> int:
    return kind_of(draft.dtype)


def real_kind(draft: Draft) -> int:
    return min(main_kind(draft), REAL)


def update_sign(draft: Draft) -> str:
    return draft.pick("+=", "+=", "*=") if draft.is_smooth else draft.pick("+=", "+=", "-=", "*=")


def sink(draft: Draft, kind: int, value: str) -> list[str]:
    """Put a scalar where the caller sees it. A float never goes into an integer array."""
    if draft.is_result_seen and not (draft.parallel or draft.is_smooth) and draft.chance(0.3):
        return [f"{draft.accumulator(kind)} += {value}"]
    array = draft.array(max(kind, main_kind(draft)), "", to_write=True)
    if kind_of(array.dtype) < kind:
        axes = array.axes if array.row or not draft.parallel else draft.parallel.axis
        array = draft.new_array("complex128" if kind == COMPLEX else "float64", axes, True)
    return [f"{element(draft, array)} {draft.pick('=', update_sign(draft))} {value}"]


def use(draft: Draft, kind: int, core: str) -> list[str]:
    """Statements whose outcome depends on `core`."""
    value = around(draft, kind, core, draft.pick(1, 1, 2))
    if not draft.chance(0.2):
        return sink(draft, kind, value)
    name = draft.declare(("int64", "float64", "complex128")[kind]).name
    return [f"{name} = {value}", *sink(draft, kind, around(draft, kind, name))]


def plain_statement(draft: Draft) -> list[str]:
    kind = main_kind(draft)
    return use(draft, kind, scalar(draft, kind, draft.pick(0, 1)))


def meddling(draft: Draft) -> list[str]:
    """A change to something in scope, which a rule must notice before it moves code past it."""
    arrays = [v for v in (*draft.lasting, *draft.local) if v.axes and v.is_writable]
    numbers = [v for v in draft.local if not v.axes]
    if numbers and draft.chance(0.4):
        return [f"{draft.pick(*numbers).name} += 1"]
    if arrays:
        return [f"{element(draft, draft.pick(*arrays))} {draft.pick('= 3', '+= 1')}"]
    return plain_statement(draft)


def unused_code(draft: Draft) -> list[str]:
    """It may raise, unless the call of a closure makes Numba drop it."""
    top, bottom = (scalar(draft, real_kind(draft), 0) for _ in range(2))
    lines = [f"{draft.fresh(['unused'])} = {top} / {bottom}"] if draft.chance(0.7) else []
    if not lines or draft.chance(0.4):
        name = draft.fresh(["same"])
        draft.prologue += [f"{name} = lambda v: v", f"{name}(0)"]
    return lines


def sometimes(draft: Draft, probability: float, write: Writer) -> list[str]:
    return write(draft) if draft.chance(probability) else []


def early_exit(draft: Draft) -> list[str]:
    is_parallel_loop = draft.counters[-1:] == [draft.parallel]
    ways = ["continue"] + ["break"] * (not is_parallel_loop) + ["return"] * draft.is_cuda
    return suite(f"if {condition(draft)}", [draft.pick(*ways)])


def loop_body(draft: Draft, write: Writer) -> list[str]:
    """What `write` gives, now and then with the things that make a rewrite unsafe."""
    before = sometimes(draft, 0.07, early_exit)
    if draft.chance(0.08):
        test = condition(draft)
        with draft.block():
            core = suite(f"if {test}", write(draft))
        core += sometimes(draft, 0.3, lambda d: suite("else", _scoped(d, plain_statement)))
    else:
        core = write(draft)
    return [*before, *core, *sometimes(draft, 0.12, meddling)]


def _scoped(draft: Draft, write: Writer) -> list[str]:
    with draft.block():
        return write(draft)


@contextmanager
def counting(draft: Draft, axis: str, is_plain: bool = False) -> Iterator[tuple[str, str]]:
    """The header of a loop over the axis, and its variable."""
    n, name = draft.length(axis), draft.fresh(COUNTERS)
    odd = (f"1, {n}", f"{n} - 1", f"1, {n} - 1", f"{n} - 1, -1, -1", f"0, {n}, 2")
    bounds = n if is_plain or draft.chance(0.7) else draft.pick(*odd)
    with draft.block(Counter(name, axis, bounds == odd[2])):
        yield f"for {name} in range({bounds})", name


def loop(draft: Draft, write: Writer, axis: str = "", is_plain: bool = False) -> list[str]:
    with counting(draft, axis or draft.some_axis(), is_plain) as (header, name):
        lines = suite(header, loop_body(draft, write))
    return with_aftermath(draft, lines, name)


def with_aftermath(draft: Draft, lines: list[str], counter: str) -> list[str]:
    """Now and then the loop has an `else`, or its variable is read afterwards."""
    if draft.chance(0.03):
        lines = [*lines, *suite("else", _scoped(draft, plain_statement))]
    if draft.chance(0.08):
        lines = [f"{counter} = 7", *lines, *sink(draft, real_kind(draft), counter)]
    return lines


def inside_loop(draft: Draft, write: Writer) -> list[str]:
    return write(draft) if draft.counters else loop(draft, write)
