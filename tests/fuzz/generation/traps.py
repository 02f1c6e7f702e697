"""The kinds of kernel on which kfix has given wrong results, and how each is put together."""

from collections.abc import Callable
from dataclasses import dataclass

from case import Facts
from generation import contexts, parallel_loops
from generation.contexts import Context
from generation.draft import Draft
from generation.statements import Writer

Loop = Callable[[Draft, Writer], list[str]]
ANY_FACTS: tuple[Facts, ...] = ("signature", "signature", "precondition", "observed", "none")
FEW_FACTS: tuple[Facts, ...] = ("none", "none", "observed")
ARRAY_RULES = "element-loop fuse-temporary fuse-reduction scalar-temporary scratch-buffer"


@dataclass(frozen=True)
class Trap:
    rules: str = ""  # whose statements suit it, besides those that are written for it
    facts: tuple[Facts, ...] = ANY_FACTS
    threaded: float = 0  # how often the body is compiled with `parallel=True`
    loops: tuple[Loop, ...] = (parallel_loops.usual_loop,)  # and then has one of these
    context: Context = contexts.direct
    is_unseen: bool = False  # `tune` sees the body called directly, and never its caller


NO_TRAP = Trap(threaded=0.3)  # kfix leaves many alone; a fifth of those that it changes
TRAPS = {
    "pruned-branch": Trap(f"row-view {ARRAY_RULES}", (*FEW_FACTS, *FEW_FACTS, "signature")),
    "inlined-body": Trap(f"{ARRAY_RULES} zero-check", threaded=0.4, context=contexts.inlined),
    "compiled-again": Trap(
        f"{ARRAY_RULES} scratch-buffer row-view",
        ("precondition", "observed", "none"),
        threaded=0.7,
        context=contexts.recompiled,
    ),
    "typed-locals": Trap(f"{ARRAY_RULES} loop-order inline-call", context=contexts.typed_locals),
    "caller-in-prange": Trap(
        ARRAY_RULES,
        ("observed", "observed", "precondition"),
        context=contexts.called_in_prange,
        is_unseen=True,
    ),
    "first-class-kernel": Trap(
        "contiguous-signature", ("observed",), context=contexts.first_class, is_unseen=True
    ),
    "disguised-prange": Trap(
        f"{ARRAY_RULES} fuse-reduction",
        (*ANY_FACTS, "signature", "signature"),
        threaded=1,
        loops=(parallel_loops.disguised_loop, parallel_loops.serial_loop),
    ),
    "neighbouring-loops": Trap(
        "inline-call scalar-temporary element-loop fuse-reduction",
        threaded=1,
        loops=(parallel_loops.neighbouring_loops,),
    ),
    "parallel-index": Trap(threaded=1),
    "odd-element": Trap(facts=FEW_FACTS),
    "wrapping-integer": Trap(),
    "empty-input": Trap(),
    "changed-global": Trap(),
    "derived-view": Trap(facts=("signature", "signature", "observed")),
    "library-call": Trap(facts=("signature", "precondition", "none")),
}
