"""The kinds of run: looking for any fault, and counting the kernels until a known one shows."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from case import WRONG_TYPE, Case, Verdict
from generation.generator import generate
from generation.module_text import IMPORTS
from sabotage import CONDITIONS
from shrink import shrink
from tally import Tally
from worker import Worker

MOST_TRIES_PER_KERNEL = 20  # so that a run ends even if kfix changes nothing
WRONG_BEHAVIOUR = ("differs", "the rewrite crashes", "the rewrite hangs")


@dataclass(frozen=True)
class Campaign:
    seed: int
    kernels: int
    least: int  # kernels for each rule
    jobs: int
    is_optimised: bool
    shrink_attempts: int


def hunt(campaign: Campaign, tally: Tally) -> None:
    lock, stopping = threading.Lock(), threading.Event()
    shrunk: set[tuple[str, str, frozenset[str]]] = set()
    wanted = max(campaign.kernels, campaign.least * len(tally.rules))

    def next_case() -> Case | None:
        with lock:
            is_done = tally.checked + tally.faults.total() >= campaign.kernels
            is_done &= not tally.lagging(campaign.least)
            if is_done or stopping.is_set() or tally.generated >= MOST_TRIES_PER_KERNEL * wanted:
                return None
            return generate(tally.next_label(campaign.seed))

    def work() -> None:
        with Worker(campaign.is_optimised) as worker:
            while case := next_case():
                verdict = worker.check(case)
                with lock:
                    tally.add(case, verdict)
                    if verdict.compared and tally.checked % 100 == 0:
                        print(f"{tally.checked} kernels checked", file=sys.stderr, flush=True)
                if verdict.fault:
                    family = (verdict.fault.kind, case.trap, verdict.rules)
                    attempts = 0 if family in shrunk else campaign.shrink_attempts
                    shrunk.add(family)
                    print(report(*shrink(case, verdict, worker.check, attempts)), flush=True)

    with ThreadPoolExecutor(campaign.jobs) as pool:
        try:
            for job in [pool.submit(work) for _ in range(campaign.jobs)]:
                job.result()
        finally:
            stopping.set()


def expose(name: str, campaign: Campaign, worker: Worker) -> int | None:
    """How many kernels it takes until one misbehaves only because the condition is off."""
    for number in range(1, campaign.kernels + 1):
        case = generate(f"{campaign.seed}:{number}:{CONDITIONS[name].aim}")
        fault = worker.check(case, name).fault
        if fault and fault.kind in WRONG_BEHAVIOUR and not worker.check(case).fault:
            return number
    return None


def first_faults(trap: str, campaign: Campaign, worker: Worker) -> dict[str, int]:
    """How many kernels it takes until each kind of fault. Only a wrong type does not end it."""
    firsts: dict[str, int] = {}
    for number in range(1, campaign.kernels + 1):
        if fault := worker.check(generate(f"{campaign.seed}:{number}:{trap}")).fault:
            firsts.setdefault(fault.kind, number)
            if fault.kind != WRONG_TYPE:
                break
    return firsts


def report(case: Case, verdict: Verdict) -> str:
    settings = case.settings
    title = verdict.fault.kind if verdict.fault else verdict.skipped or "the same"
    parts = [
        f"## {case.label}: {title} ({', '.join(sorted(verdict.rules))})",
        f"facts: {case.facts}; measured: {settings.is_measured}; allow: {sorted(settings.allow)}; "
        f"ignore: {sorted(settings.ignore)}; index bits: {settings.index_bits}",
    ]
    for text in filter(None, (case.source, verdict.rewritten)):
        parts.append(f"```python\n{text.removeprefix(IMPORTS).strip()}\n```")
    if verdict.fault:
        parts.append(f"```\n{verdict.fault.detail.removeprefix(IMPORTS).strip()}\n```")
    return "\n".join(parts) + "\n"
