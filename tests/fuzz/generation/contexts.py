"""The ways in which a body comes to be compiled and called, besides under its own decorator."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from case import ENTRY, INNER, OTHER_DTYPES, TWIN, Parameter, signature
from generation.draft import COUNTERS, NAMES, Draft, suite


@dataclass(frozen=True)
class Body:
    lines: list[str]
    options: list[str]  # for the decorator, besides these two
    has_signature: bool
    is_parallel: bool


Context = Callable[[Draft, Body], list[str]]


def _options(draft: Draft, body: Body, *more: str) -> list[str]:
    declared = [repr(signature(draft.parameters))] * body.has_signature
    return [*declared, *["parallel=True"] * body.is_parallel, *body.options, *more]


def _names(draft: Draft) -> str:
    return ", ".join(parameter.name for parameter in draft.parameters)


def _kernel(draft: Draft, name: str, options: list[str], lines: list[str], *more: str) -> list[str]:
    decorator = "@cuda.jit" if draft.is_cuda else "@njit"
    names = ", ".join(filter(None, [_names(draft), *more]))
    first = f"{decorator}({', '.join(options)})" if options else decorator
    return [first, *suite(f"def {name}({names})", lines)]


def direct(draft: Draft, body: Body) -> list[str]:
    """With what the body expects to be passed, or to find in an enclosing function."""
    if not (draft.passed or draft.enclosed):
        return _kernel(draft, ENTRY, _options(draft, body), body.lines)
    own = _options(draft, replace(body, has_signature=body.has_signature and not draft.passed))
    defaults = [f"{name}=None" for name in draft.passed]
    lines = _kernel(draft, INNER, own, body.lines, *defaults)
    if draft.enclosed:
        lines = suite(f"def make({', '.join(draft.enclosed)})", [*lines, f"return {INNER}"])
        made = INNER if draft.passed else ENTRY
        lines.append(f"{made} = make({', '.join(draft.enclosed.values())})")
    if not draft.passed:
        return lines
    given = [value for value in draft.passed.values() if value != "None" or draft.chance(0.5)]
    call = f"return {INNER}({', '.join([_names(draft), *given])})"
    return [
        *lines,
        *_kernel(draft, ENTRY, _options(draft, Body([], [], body.has_signature, False)), [call]),
    ]


def _other_signature(draft: Draft) -> str:
    """One that the kernel is compiled for, but that says nothing of the calls that it gets."""

    def changed(parameter: Parameter) -> Parameter:
        is_free = parameter.dtype in OTHER_DTYPES and not (
            parameter.length_of or parameter.is_small
        )
        dtype = OTHER_DTYPES[parameter.dtype][0] if is_free else parameter.dtype
        return replace(parameter, dtype=dtype, layout="C")

    return repr(signature(list(map(changed, draft.parameters))))


def inlined(draft: Draft, body: Body) -> list[str]:
    """The caller's options apply, and the body's signature does not."""
    own = [_other_signature(draft)] * draft.chance(0.5) + ["inline='always'"]
    callers = ["error_model='numpy'"] * (not body.options and draft.chance(0.3))
    call = f"return {INNER}({_names(draft)})"
    return [
        *_kernel(draft, INNER, own, body.lines),
        *_kernel(draft, ENTRY, _options(draft, body, *callers), [call]),
    ]


def recompiled(draft: Draft, body: Body) -> list[str]:
    """The entry is a second compilation of the same function."""
    own = [_other_signature(draft)] * draft.chance(0.2 if body.is_parallel else 0.8)
    lines = _kernel(draft, INNER, own, body.lines)
    options = ", ".join(_options(draft, replace(body, has_signature=False)))
    again, plain = f"njit({options})", f"{INNER}.py_func"
    return draft.pick(
        [*lines, f"{ENTRY} = {again}({plain})"],
        [*lines, f"{ENTRY} = njit({plain}, {options})"],
        [*lines, f"plain = {plain}", f"{ENTRY} = {again}(plain)"],
        [*lines, f"{ENTRY} = {again}({INNER}.__wrapped__)"],
        [*lines, f"{ENTRY} = {again}(getattr({INNER}, 'py_func'))"],
        [*lines, f"def again(k): return {again}(k.py_func)", f"{ENTRY} = again({INNER})"],
        [*lines, f"{ENTRY}, = [{again}(k.py_func) for k in [{INNER}]]"],
        [*lines[1:], f"serial = njit({', '.join(own)})({INNER})", f"{ENTRY} = {again}({INNER})"],
    )


def typed_locals(draft: Draft, body: Body) -> list[str]:
    """`locals=` types some of the kernel's scalars, and names that it does not have."""
    spare = [name for name in NAMES.split() if name not in draft.taken and draft.chance(0.8)]
    kinds = {name: draft.pick("int8", "boolean", "float32") for name in spare}
    kinds |= {name: draft.pick("float32", "float64") for name in draft.reals if draft.chance(0.7)}
    table = draft.pick(
        f"{{{', '.join(f'{name!r}: types.{kind}' for name, kind in kinds.items())}}}",
        f"dict({', '.join(f'{name}=types.{kind}' for name, kind in kinds.items())})",
    )
    draft.helpers.append("from numba import types")
    if draft.chance(0.3):
        draft.helpers.append(f"LOCALS = {table}")
        table = "LOCALS"
    return _kernel(draft, ENTRY, _options(draft, body, f"locals={table}"), body.lines)


def called_in_prange(draft: Draft, body: Body) -> list[str]:
    """Each array gains a first axis, and each thread passes its own row to the body."""
    own = [*body.options, *["inline='always'"] * draft.chance(0.25)]
    lines, row = _kernel(draft, INNER, own, body.lines), draft.fresh(COUNTERS)
    rows = ", ".join(f"{p.name}[{row}]" if p.axes else p.name for p in draft.parameters)
    draft.parameters[:] = [replace(p, axes="2" + p.axes) if p.axes else p for p in draft.parameters]
    callee = INNER
    if draft.chance(0.2):
        callee = "between"
        lines += _kernel(draft, callee, [], [f"{INNER}({_names(draft)})"])
    loop = suite(f"for {row} in prange(2)", [f"{callee}({rows})"])
    return [*lines, *_kernel(draft, ENTRY, _options(draft, replace(body, is_parallel=True)), loop)]


def first_class(draft: Draft, body: Body) -> list[str]:
    """Numba passes a kernel around as a value only while it has one signature."""
    draft.parameters[:] = [replace(parameter, layout="A") for parameter in draft.parameters]
    own = [repr(f"void{signature(draft.parameters)}"), *body.options]
    lines = body.lines[:-1] if draft.results else body.lines
    pair, call = f"{INNER}, {TWIN}", f"stage({_names(draft)})"
    outside, calls = draft.pick(
        ([], suite(f"for stage in ({pair})", [call])),
        ([], suite(f"for stage in [{pair}]", [call])),
        ([], suite("for turn in range(2)", [f"stage = {INNER} if turn else {TWIN}", call])),
        ([f"STAGES = {pair}"], suite("for stage in STAGES", [call])),
    )
    return [
        *_kernel(draft, INNER, own, lines),
        *_kernel(draft, TWIN, own, lines),
        *outside,
        *_kernel(draft, ENTRY, [], calls),
    ]
