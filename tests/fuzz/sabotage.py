"""Safety conditions of kfix that can be switched off, to show that the harness then fails."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any
from unittest.mock import patch

from case import Case, Verdict
from kfix.api import all_rules


@dataclass(frozen=True)
class Condition:
    """While it is off, the function or property at `place` always gives `answer`."""

    place: str
    answer: object
    aim: str  # the rule or trap whose kernels show it


CONDITIONS = {
    "arrays may overlap": Condition(
        "kfix.facts.domain.state:State.may_overlap", False, "element-loop"
    ),
    "views move in lockstep": Condition(
        "kfix.facts.uses.overlap:is_lockstep", True, "element-loop"
    ),
    "elements round alike": Condition(
        "kfix.lowering.exactness:ensure_exact", None, "fuse-temporary"
    ),
    "a temporary's operands stay": Condition(
        "kfix.facts.uses.order:can_be_delayed", True, "fuse-temporary"
    ),
    "a buffer does not escape": Condition(
        "kfix.facts.uses.escape:is_only_borrowed", True, "scratch-buffer"
    ),
    "loops can be interchanged": Condition(
        "kfix.facts.loops.dependence:DependenceTest.may_meet", False, "loop-order"
    ),
    "writes before an error are unseen": Condition(
        "kfix.facts.loops.hazards:writes_own_arrays_only", True, "zero-check"
    ),
    "a call is invariant": Condition("kfix.facts.loops.nest:Nest.is_invariant", True, "hoist-call"),
    "a loop has no early exit": Condition(
        "kfix.facts.loops.nest:Nest.leaves_by", False, "flat-loop"
    ),
    "unused code cannot show": Condition(
        "kfix.facts.quirks.dead_code:telling_dead_code", None, "inline-call"
    ),
    "parallel code rounds its temporaries": Condition(
        "kfix.facts.quirks.forwarding:unrounded_value", None, "fuse-temporary"
    ),
    "a new name is free": Condition("kfix.syntax.names:NamePool.is_free", True, "inline-call"),
    "a number is not negative": Condition(
        "kfix.facts.domain.state:State.is_nonnegative", True, "cuda-unsigned-divide"
    ),
    "a thread outlives its loop": Condition(
        "kfix.facts.device.thread_end:may_end_thread", False, "cuda-atomic-sum"
    ),
    "a loop is serial": Condition(
        "kfix.facts.infer.threads:Threads.loops_around", (), "disguised-prange"
    ),
    "an integer cannot wrap": Condition(
        "kfix.facts.infer.wrapping:may_wrap", False, "wrapping-integer"
    ),
}


@contextmanager
def switched_off(name: str) -> Iterator[None]:
    all_rules()  # each module that imports the function by name has its own reference
    condition = CONDITIONS[name]
    module, _, path = condition.place.partition(":")
    *classes, attribute = path.split(".")
    owner = reduce(getattr, classes, importlib.import_module(module))
    real = getattr(owner, attribute)
    modules = [m for key, m in list(sys.modules.items()) if key.startswith("kfix")]
    holders = [owner] if classes else [m for m in modules if vars(m).get(attribute) is real]

    def stand_in(*_: Any, **__: Any) -> object:
        return condition.answer

    with ExitStack() as stack:
        for holder in holders:
            stack.enter_context(patch.object(holder, attribute, stand_in))
        yield


def check_sabotaged(case: Case, name: str, announce: Callable[[str], None]) -> Verdict:
    """Compiles only if the condition made a difference to the text."""
    from check import check, rewrite_of

    announce("kfix")
    try:
        intact = rewrite_of(case)
        with switched_off(name):
            if rewrite_of(case).text == intact.text:
                return Verdict("the condition does not matter here")
    except Exception:  # later code may rely on the condition
        return Verdict("kfix fails")
    with switched_off(name):
        return check(case, announce)
