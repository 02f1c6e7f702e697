"""Branches that Numba removes before typing, whose code would not compile for these arguments."""

from case import Parameter
from generation.draft import Draft, suite

Test = tuple[str, str]  # one that is false at compile time, and its opposite


def with_pruned_branch(draft: Draft, body: list[str]) -> list[str]:
    arrays = [parameter for parameter in draft.parameters if parameter.axes]
    if not arrays:
        return body
    subject = draft.pick(*arrays) if draft.chance(0.8) else draft.pick(*draft.parameters)
    never, always = _test(draft, subject if subject.axes else draft.pick(*arrays))
    name, value = draft.fresh(), _misleading_value(draft, subject)
    misleading = [f"{name} = {value}"]
    if subject.axes and draft.chance(0.4):
        others = [draft.fresh() for _ in subject.axes]
        misleading = [f"{name}, {', '.join(others)} = {subject.name}.shape"]
    if draft.chance(0.3):
        ending = f"return {', '.join(draft.results)}"
        return draft.pick(
            [*body, *suite(f"if {always}", [ending]), *misleading],
            [*body, *suite(f"if {never}", [*misleading, ending])],
            [*suite(f"if {always}", [*body, ending]), *misleading, *body],
        )
    draft.results.append(name)
    branch = draft.pick(
        [f"{name} = 0", *suite(f"if {never}", misleading)],
        [*suite(f"if {never}", misleading), *suite("else", [f"{name} = 0"])],
        [*suite(f"if {always}", [f"{name} = 0"]), *suite("else", misleading)],
        [f"{name} = 0", *suite(f"while {never}", [*misleading, "break"])],
        [f"{name} = {value} if {never} else 0"],
        [f"{name} = 0 if {always} else {value}"],
        [f"{name} = 1 if {never} and {value} > 0 else 0"],
    )
    return [*branch, *body] if draft.chance(0.7) else [*body, *branch]


def _misleading_value(draft: Draft, subject: Parameter) -> str:
    name, rank = subject.name, len(subject.axes)

    def indexed(count: int) -> str:
        return f"{name}[{', '.join('0' * count)}]" if count else name

    if not rank:
        return draft.pick(f"{name}.shape[0]", f"{name}[0, 0]", f"{name}.ndim", f"({name} & 1)")
    higher = (indexed(rank + 1), f"len({indexed(rank)})", f"{indexed(rank)}.shape[0]")
    return draft.pick(*higher, f"math.sqrt({indexed(rank - 1)})", f"({indexed(rank)} << 1)")


def _test(draft: Draft, array: Parameter) -> Test:
    never, always = draft.pick(_of_number, _of_number, _of_number, _of_none, _of_flag)(draft, array)
    if draft.chance(0.2):
        flag = _named(draft, never)
        return flag, f"not {flag}"
    return never, always


def _of_number(draft: Draft, array: Parameter) -> Test:
    rank = len(array.axes)
    computed = (f"len({'a' * rank!r})", f"int('{rank}')", f"np.ones({(1,) * rank}).ndim")
    number = draft.one_of(
        lambda: f"{array.name}.ndim",
        lambda: _named(draft, f"{array.name}.ndim"),
        lambda: _named(draft, _named(draft, f"{array.name}.ndim")),
        lambda: _named(draft, f"len({_passed(draft, repr((1,) * rank))})"),
        lambda: _from_outside(draft, draft.pick(*computed)),
        lambda: _named(draft, _from_outside(draft, draft.pick(*computed))),
    )
    return draft.pick(
        (f"{number} == {rank + 1}", f"{number} != {rank + 1}"),
        (f"{number} != {rank}", f"{number} == {rank}"),
        (f"{number} > {rank}", f"{number} <= {rank}"),
        (f"{rank + 1} <= {number}", f"{number} < {rank + 1}"),
    )


def _of_none(draft: Draft, _: Parameter) -> Test:
    none = draft.one_of(
        lambda: _passed(draft, "None"),
        lambda: _named(draft, _passed(draft, "None")),
        lambda: _from_outside(draft, "{}.get('mode')"),
    )
    return draft.pick(
        (f"{none} is not None", f"{none} is None"), (f"{none} != None", f"{none} == None")
    )


def _of_flag(draft: Draft, _: Parameter) -> Test:
    flag = _from_outside(draft, draft.pick("bool('')", "'a' in 'b'", "int('0')", "len([]) > 0"))
    return flag, f"not {flag}"


def _named(draft: Draft, value: str) -> str:
    draft.prologue.append(f"{(name := draft.fresh())} = {value}")
    return name


def _passed(draft: Draft, value: str) -> str:
    draft.passed[name := draft.fresh(["option"])] = value
    return name


def _from_outside(draft: Draft, value: str) -> str:
    """A global, or a variable of the function that makes the kernel."""
    name = draft.fresh(["MODE"])
    if draft.chance(0.5):
        draft.enclosed[name] = value
    else:
        draft.helpers.append(f"{name} = {value}")
    return name
