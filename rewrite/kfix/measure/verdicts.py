"""A kernel's two verdicts and its count of allocations, from those of its calls."""

from collections.abc import Sequence

from .results import Allocations, CallResult, Check, Pace


def overall_check(calls: Sequence[CallResult], omissions: Sequence[str]) -> Check:
    """The worst verdict of any call."""
    checks = [call.check for call in calls]
    error = max((check.error for check in checks if check.error is not None), default=None)
    for verdict in ("differs", "not checked"):
        for check in checks:
            if check.verdict == verdict:
                return Check(check.verdict, check.reason, error)
    limits = [*(check.reason for check in checks if check.reason), *omissions]
    return Check("same", "; ".join(dict.fromkeys(limits)) or None, error)


def overall_pace(calls: Sequence[CallResult]) -> Pace:
    """A loss at any size; otherwise the verdict of the call that takes longest."""
    timed = [(call.pace.timing, call.pace) for call in calls if call.pace.timing]
    if not timed:
        return next((c.pace for c in reversed(calls) if c.pace.reason), Pace("not timed"))
    losses = [(timing, pace) for timing, pace in timed if pace.verdict == "slower"]
    return max(losses or timed, key=lambda pair: pair[0].seconds_before)[1]


def overall_allocations(calls: Sequence[CallResult]) -> Allocations | None:
    """Of the call whose timing stands for the kernel; with none, of the largest that has them."""
    pace = overall_pace(calls)
    if pace.timing:
        return next(call.allocations for call in calls if call.pace is pace)
    return next((call.allocations for call in reversed(calls) if call.allocations), None)
