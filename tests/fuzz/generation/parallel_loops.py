"""The loops of a kernel that is compiled with `parallel=True`."""

from generation.draft import COUNTERS, REAL, Counter, Draft, suite
from generation.expressions import scalar
from generation.statements import Writer, loop, loop_body
from generation.subscripts import element


def parallel_loop(draft: Draft, write: Writer, header: str = "for {i} in prange({n})") -> list[str]:
    draft.parallel = Counter(draft.fresh(COUNTERS), "n")
    with draft.block(draft.parallel):
        first = header.format(i=draft.parallel.name, n=draft.length("n"))
        return suite(first, loop_body(draft, write))


def usual_loop(draft: Draft, write: Writer) -> list[str]:
    if draft.chance(0.6):  # Numba fuses loops only in a kernel that has two parallel ones
        draft.results.append(name := draft.fresh(["ones"]))
        draft.prologue.append(f"{name} = np.ones(2)")
    return parallel_loop(draft, write)


def disguised_loop(draft: Draft, write: Writer) -> list[str]:
    """It is parallel, but does not say `prange`."""
    name, other = draft.fresh(["spread"]), draft.fresh(["_"])
    plain = f"for {{i}} in {name}({{n}})"
    definition, header = draft.pick(
        ("from numba import pndindex", f"for {{i}}, {other} in pndindex({{n}}, 1)"),
        ("import numba", f"for {{i}}, {other} in numba.pndindex(({{n}}, 1))"),
        (f"from numba import pndindex as {name}", f"for {other}, {{i}} in {name}((1, {{n}}))"),
        (f"from numba import prange as {name}", plain),
        (f"{name} = prange", plain),
        (f"{name} = prange if len('a') else range", plain),
        (f"{name} = {{'threads': prange}}['threads']", plain),
        (f"import numba\n{name} = getattr(numba, 'prange')", plain),
        ("", plain),
    )
    if definition:
        draft.helpers.append(definition)
    else:
        draft.prologue.append(f"{name} = prange")
    return parallel_loop(draft, write, header)


def serial_loop(draft: Draft, write: Writer) -> list[str]:
    """It is no parallel loop, so Numba spreads the array code inside it over the threads."""
    if draft.chance(0.2):
        return loop(draft, write, "n")

    def with_exit(draft: Draft) -> list[str]:
        test = f"{draft.counters[-1].name} > {draft.pick(3, 99)}"
        leaving = draft.pick(
            suite(f"if {test}", ["break"]),
            suite(f"if {test}", ["raise ValueError('far')"]),
            [f"assert not {test}"],
        )
        return [*leaving, *write(draft)] if draft.chance(0.7) else [*write(draft), *leaving]

    return parallel_loop(draft, with_exit)


def neighbouring_loops(draft: Draft, write: Writer) -> list[str]:
    """The second reads what the first wrote in other iterations, so they must not be fused."""
    n, level, seen = draft.length("n"), draft.fresh(["level"]), draft.fresh(["ahead"])
    if draft.chance(0.25):  # in some calls they overlap
        level, seen = (draft.new_parameter(draft.dtype, "n").name for _ in range(2))
    else:
        view = draft.pick("[1:]", "[1:]", "[::-1]", f"[1:{n} + 1]", ".reshape(-1)[1:]")
        draft.prologue += [f"{level} = np.zeros({n} + 1)", f"{seen} = {level}{view}"]
    in_first = draft.chance(0.6)

    def first(draft: Draft) -> list[str]:
        store = f"{level}[{draft.counters[-1].name}] = {scalar(draft, REAL, 0)}"
        return [*(write(draft) if in_first else ()), store]

    def second(draft: Draft) -> list[str]:
        i, out = draft.counters[-1].name, draft.new_array("float64", "n", True)
        store = f"{element(draft, out)} = {seen}[{i}] - {level}[{i}]"
        return [*(() if in_first else write(draft)), store]

    lines = parallel_loop(draft, first)
    draft.lasting[:] = [array for array in draft.lasting if not array.row]
    return [*lines, *parallel_loop(draft, second)]
