"""The verdict on one case."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np

from calls import CALLS, ORDINARY_CALLS, Call, calls_for
from case import ENTRY, Case, Fault, Verdict
from dry_run import bounds_checker
from outcomes import TOLERANCE, Outcome, difference
from rewriting import Rewrite, rewrite, textual_fault
from runners import Runner, cpu_runner, cuda_runner

Announce = Callable[[str], None]  # says what runs next, so that a crash can be put down to it
ORIGINAL = "the original"
NUDGE = 2e-6  # some float32 roundings
LARGEST_ROUNDED = 1e30  # float32 overflows soon after


def observed_count(case: Case) -> int:
    """How many of the calls `tune` gets to see. The others may break its preconditions."""
    return Random(case.label).choice((1, ORDINARY_CALLS, ORDINARY_CALLS, ORDINARY_CALLS + 2, CALLS))


def rewrite_of(case: Case) -> Rewrite:
    return rewrite(
        case, calls_for(case)[: observed_count(case)] if case.facts == "observed" else []
    )


def check(case: Case, announce: Announce) -> Verdict:
    announce("kfix")
    try:
        new = rewrite_of(case)
        if new.errors:
            return Verdict(fault=Fault("kfix fails", "\n".join(new.errors)))
        if new.text == case.source:
            return Verdict("unchanged")
        textual = textual_fault(case, new)
    except Exception:
        return Verdict(fault=Fault("kfix fails", traceback.format_exc()))
    verdict = _by_running(case, new, announce)
    fault = verdict.fault or (None if verdict.skipped else textual)
    return replace(verdict, rewritten=new.text, fault=fault)


def _by_running(case: Case, new: Rewrite, announce: Announce) -> Verdict:
    announce(ORIGINAL)
    try:
        original, is_defined = _original(case)
    except Exception:  # Numba has no one type for these
        return Verdict("the original does not compile")
    calls = list(enumerate(calls_for(case)))
    defined = [
        (n, call, old) for n, call in calls if (old := _if_defined(original, is_defined, call))
    ]
    if all(old.error for _, _, old in defined):
        return Verdict("no call of the original is defined and ends well")
    announce("the rewrite")
    try:
        rewritten = (cuda_runner if case.is_cuda else cpu_runner)(case, new.text)
    except Exception as error:
        return Verdict(rules=new.rules, fault=Fault("does not compile", str(error)[:1500]))
    compared = rejected = 0
    for number, call, old in defined:
        now = rewritten(call)
        problem = difference(old, now, TOLERANCE * case.may_round)
        if problem and case.facts == "observed" and _is_turned_away(case, call, now):
            if number >= observed_count(case):
                rejected += 1
                continue
            return _faulty(new, "rejects an observed call", now.message, case, call)
        if problem and case.may_round and _is_ill_conditioned(original, call, old):
            continue
        if problem:
            return _faulty(new, "differs", problem, case, call)
        compared += 1
    if not compared:
        return Verdict("no call could be compared")
    undefined = len(calls) - compared - rejected
    return Verdict(rules=new.rules, compared=compared, rejected=rejected, undefined=undefined)


def _faulty(new: Rewrite, kind: str, problem: str, case: Case, call: Call) -> Verdict:
    return Verdict(rules=new.rules, fault=Fault(kind, f"{problem}\n{call.shown(case)}"))


def _original(case: Case) -> tuple[Runner, Callable[[Call], bool]]:
    if case.is_cuda:
        return cuda_runner(case, case.source), bounds_checker(case.source)
    checked = cpu_runner(case, case.source, is_checked=True)
    if case.is_parallel:  # where an exception may be lost
        return cpu_runner(case, case.source), lambda call: not checked(call).error
    return checked, lambda call: True


def _if_defined(original: Runner, is_defined: Callable[[Call], bool], call: Call) -> Outcome | None:
    if not is_defined(call):
        return None
    outcome = original(call)
    # TypeError: an array with one row is contiguous both ways, and may miss a Fortran signature.
    return None if outcome.error in ("IndexError", "SystemError", "TypeError") else outcome


def _is_turned_away(case: Case, call: Call, outcome: Outcome) -> bool:
    """Loudly, and before anything was written."""
    is_loud = outcome.error.endswith("prints") if case.is_cuda else outcome.error == "ValueError"
    is_own = case.is_cuda or outcome.message.startswith(f"{ENTRY} needs")
    untouched = Outcome((), call.make()[1], outcome.error)
    return is_loud and is_own and difference(untouched, outcome) is None


def _is_ill_conditioned(original: Runner, call: Call, old: Outcome) -> bool:
    floats = (output for output in old.outputs() if output.dtype.kind == "f")
    if not all(np.all(np.abs(output) < LARGEST_ROUNDED) for output in floats):
        return True
    return difference(old, original(call.nudged(NUDGE)), TOLERANCE) is not None
