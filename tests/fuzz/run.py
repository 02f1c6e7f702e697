"""Generates kernels, rewrites them, and compares the compiled versions. See docs/testing.md."""

import argparse
import os
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

from campaign import Campaign, expose, first_faults, hunt, report
from generation.generator import generate, rules_that_rewrite
from generation.traps import TRAPS
from sabotage import CONDITIONS
from shrink import shrink
from tally import Tally
from worker import Worker

CORPUS = Path(__file__).parents[2] / "corpus"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kernels", type=int, default=5000, help="changed kernels to check")
    add("--least", type=int, help="kernels for each rule; by default one in 100")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=1)
    add("--rule", action="append", choices=rules_that_rewrite(), help="aim only at these")
    add("--cuda", action="store_true", help="aim only at the CUDA rules")
    add("--trap", nargs="*", choices=TRAPS, metavar="TRAP", help="aim only at these, or at all")
    add("--first", nargs="*", choices=TRAPS, metavar="TRAP", help="count kernels until a fault")
    add("--types", nargs="*", type=Path, metavar="FILE", help="by default, the whole corpus")
    add("--optimised", action="store_true", help="compile as Numba does for users; slower")
    add("--shrink", type=int, default=60, metavar="ATTEMPTS", help="for each new kind of fault")
    add("--replay", action="append", metavar="LABEL", help="check one case again, and show it")
    add("--sabotage", nargs="*", choices=CONDITIONS, metavar="CONDITION", help="by default, all")
    return parser.parse_args()


def replay(labels: list[str], campaign: Campaign) -> bool:
    is_clean = True
    with Worker(campaign.is_optimised) as worker:
        for case in map(generate, labels):
            verdict = worker.check(case)
            if verdict.fault:
                case, verdict = shrink(case, verdict, worker.check, campaign.shrink_attempts)
                is_clean = False
            print(report(case, verdict), flush=True)
    return is_clean


def sabotage(names: list[str], campaign: Campaign) -> bool:
    print("| Condition switched off | Kernels until a wrong result |\n|---|--:|")
    counts = []
    with Worker(campaign.is_optimised) as worker:
        for name in names:
            counts.append(expose(name, campaign, worker))
            print(f"| {name} | {counts[-1] or 'not noticed'} |", flush=True)
    return all(counts)


def until_faults(traps: list[str], campaign: Campaign) -> bool:
    print("| Trap | Kernels until a fault |\n|---|---|")
    is_clean = True
    with Worker(campaign.is_optimised) as worker:
        for trap in traps:
            firsts = first_faults(trap, campaign, worker)
            is_clean &= not firsts
            found = "; ".join(f"{number}: {kind}" for kind, number in firsts.items())
            print(f"| {trap} | {found or f'none in {campaign.kernels}'} |", flush=True)
    return is_clean


def check_types(paths: list[Path]) -> bool:
    os.environ["NUMBA_OPT"] = "0"  # Numba reads it on import
    from cheap_numba import skip_optimising_and_linking
    from oracle.sample_types import check_sample

    skip_optimising_and_linking()
    warnings.simplefilter("ignore")
    counts = Counter({"Files": len(paths), "Files with a wrong type": 0})
    for path in paths:
        findings = check_sample(path)
        counts.update(findings.counts)
        counts["Files with a wrong type"] += bool(findings.wrong)
        for wrong in findings.wrong:
            print(f"{path}: {wrong}", flush=True)
    print("| | Count |\n|---|--:|")
    print(*(f"| {name} | {count} |" for name, count in sorted(counts.items())), sep="\n")
    return not counts["Files with a wrong type"]


def search(rules: list[str], traps: list[str], campaign: Campaign) -> bool:
    tally, began = Tally(rules, traps), time.monotonic()
    try:
        hunt(campaign, tally)
    finally:
        print(*tally.tables(), sep="\n")
        print(f"\nSeed {campaign.seed}, {campaign.jobs} jobs, {time.monotonic() - began:.0f} s.")
    if lagging := tally.lagging(campaign.least):
        print(f"Fewer than {campaign.least} kernels for: {', '.join(lagging)}")
    return tally.checked >= campaign.kernels and not lagging and not tally.faults


def main() -> int:
    given = parse_arguments()
    least = given.kernels // 100 if given.least is None else given.least
    campaign = Campaign(given.seed, given.kernels, least, given.jobs, given.optimised, given.shrink)
    if given.replay:
        return not replay(given.replay, campaign)
    if given.sabotage is not None:
        return not sabotage(given.sabotage or list(CONDITIONS), campaign)
    if given.first is not None:
        return not until_faults(given.first or list(TRAPS), campaign)
    if given.types is not None:
        return not check_types(given.types or sorted(CORPUS.rglob("*.py")))
    if given.cuda:
        return not search([r for r in rules_that_rewrite() if r.startswith("cuda-")], [], campaign)
    if given.rule or given.trap is not None:
        traps = [] if given.trap is None else given.trap or list(TRAPS)
        return not search(given.rule or [], traps, campaign)
    return not search(rules_that_rewrite(), list(TRAPS), campaign)


if __name__ == "__main__":
    sys.exit(main())
