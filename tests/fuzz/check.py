"""The verdict on one case."""

import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np

from calls import CALLS, ORDINARY_CALLS, Call, calls_for
from case import OTHER_DTYPES, WRONG_TYPE, Case, Fault, Verdict
from dry_run import bounds_checker
from oracle.type_oracle import compare_types
from oracle.typemaps import Recorder, Typemap
from outcomes import TOLERANCE, Outcome, difference
from rewriting import Rewrite, rewrite, textual_fault
from runners import FILENAME, Runner, cpu_runner, cuda_runner
from threads import in_each_order, is_steady

Announce = Callable[[str], None]  # says what runs next, so that a crash can be put down to it
ORIGINAL = "the original"
RECHECKS = 8  # of a threaded original, before a difference counts
Typemaps = dict[str, list[Typemap]]  # by the source that was compiled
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
    typemaps: Typemaps = {}
    verdict = _by_rewriting(case, announce, typemaps)
    announce("the type oracle")
    counts, fault = Counter[str](), verdict.fault
    for source, recorded in typemaps.items():
        findings = compare_types(source.encode(), recorded)
        counts += findings.counts
        if findings.wrong and not fault:
            where = "the original" if source == case.source else "the rewrite"
            fault = Fault(WRONG_TYPE, "\n".join([f"in {where}:", *findings.wrong[:4]]))
    return replace(verdict, fault=fault, types=counts)


def _recorder(source: str, typemaps: Typemaps) -> Recorder:
    return Recorder(FILENAME, typemaps.setdefault(source, []))


def _runner(case: Case, source: str) -> Runner:
    return (cuda_runner if case.is_cuda else cpu_runner)(case, source)


def _only_typed(case: Case, announce: Announce, typemaps: Typemaps) -> Verdict:
    announce(ORIGINAL)
    recorder = _recorder(case.source, typemaps)
    try:
        with recorder.recording(case.is_cuda), recorder.without_lowering(case.compiled_name):
            _runner(case, case.source)
    except Exception:
        return Verdict("the original does not compile")
    return Verdict("unchanged")


def _by_rewriting(case: Case, announce: Announce, typemaps: Typemaps) -> Verdict:
    announce("kfix")
    try:
        new = rewrite_of(case)
        if new.errors:
            return Verdict(fault=Fault("kfix fails", "\n".join(new.errors)))
        if new.text == case.source:
            return _only_typed(case, announce, typemaps)
        textual = textual_fault(case, new)
    except Exception:
        return Verdict(fault=Fault("kfix fails", traceback.format_exc()))
    verdict = _by_running(case, new, announce, typemaps, observed_count(case))
    fault = verdict.fault or (None if verdict.skipped else textual)
    if not fault and verdict.compared and (other := _with_other_dtype(case)):
        stranger = _by_running(other, new, announce, typemaps, observed=0)
        fault, verdict = (
            stranger.fault,
            replace(verdict, rejected=verdict.rejected + stranger.rejected),
        )
    return replace(verdict, rewritten=new.text, fault=fault)


def _with_other_dtype(case: Case) -> Case | None:
    """For some kernels with no signature, a type that kfix was not told about."""
    random = Random(f"dtype {case.label}")
    if case.facts not in ("observed", "none") or case.may_round or random.random() > 0.25:
        return None
    free = [
        p for p in case.parameters if p.dtype in OTHER_DTYPES and not (p.length_of or p.is_small)
    ]
    if not free:
        return None
    chosen = random.choice(free)
    other = replace(chosen, dtype=random.choice(OTHER_DTYPES[chosen.dtype]))
    return replace(case, parameters=tuple(other if p is chosen else p for p in case.parameters))


def _by_running(
    case: Case, new: Rewrite, announce: Announce, typemaps: Typemaps, observed: int
) -> Verdict:
    """The first `observed` calls are those that no precondition may turn away."""
    announce(ORIGINAL)
    try:
        with _recorder(case.source, typemaps).recording(case.is_cuda):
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
        with _recorder(new.text, typemaps).recording(case.is_cuda):
            rewritten = _runner(case, new.text)
    except Exception as error:
        if case.facts == "observed" and not observed:
            return Verdict("its types are outside the preconditions", rejected=len(defined))
        return Verdict(rules=new.rules, fault=Fault("does not compile", str(error)[:1500]))
    compared = rejected = 0
    for number, call, old in defined:
        for now in in_each_order(rewritten, call) if case.is_parallel else [rewritten(call)]:
            if problem := difference(old, now, TOLERANCE * case.may_round):
                break
        if problem and case.is_parallel:
            if not all(is_steady(original, call, old) for _ in range(RECHECKS)):
                continue
        if problem and case.facts == "observed" and _is_turned_away(case, call, now):
            if number >= observed:
                rejected += 1
                continue
            return _faulty(new, "rejects an observed call", now.message, case, call)
        if problem and case.may_round and _is_ill_conditioned(original, call, old):
            continue
        if problem:
            return _faulty(new, "differs", problem, case, call)
        compared += 1
    if not compared:
        return Verdict("no call could be compared", rejected=rejected)
    undefined = len(calls) - compared - rejected
    return Verdict(rules=new.rules, compared=compared, rejected=rejected, undefined=undefined)


def _faulty(new: Rewrite, kind: str, problem: str, case: Case, call: Call) -> Verdict:
    return Verdict(rules=new.rules, fault=Fault(kind, f"{problem}\n{call.shown(case)}"))


def _original(case: Case) -> tuple[Runner, Callable[[Call], bool]]:
    if case.is_cuda:
        return cuda_runner(case, case.source), bounds_checker(case.source)
    checked = cpu_runner(case, case.source, is_checked=True)
    if not case.is_parallel:
        return checked, lambda call: True
    threaded = cpu_runner(case, case.source)  # where an exception may be lost
    return (
        threaded,
        lambda call: not checked(call).error and is_steady(threaded, call, threaded(call)),
    )


def _if_defined(original: Runner, is_defined: Callable[[Call], bool], call: Call) -> Outcome | None:
    if not is_defined(call):
        return None
    outcome = original(call)
    # TypeError: an array with one row is contiguous both ways, and may miss a Fortran signature.
    return None if outcome.error in ("IndexError", "SystemError", "TypeError") else outcome


def _is_turned_away(case: Case, call: Call, outcome: Outcome) -> bool:
    """Loudly, and before anything was written."""
    is_loud = outcome.error.endswith("prints") if case.is_cuda else outcome.error == "ValueError"
    is_own = case.is_cuda or outcome.message.partition(" ")[2].startswith("needs ")
    untouched = Outcome((), call.make()[1], outcome.error)
    return is_loud and is_own and difference(untouched, outcome) is None


def _is_ill_conditioned(original: Runner, call: Call, old: Outcome) -> bool:
    floats = (output for output in old.outputs() if output.dtype.kind == "f")
    if not all(np.all(np.abs(output) < LARGEST_ROUNDED) for output in floats):
        return True
    return difference(old, original(call.nudged(NUDGE)), TOLERANCE) is not None
