"""Generates kernels, rewrites them, and compares the compiled versions. See docs/testing.md."""

import argparse
import sys
import time

from campaign import Campaign, expose, hunt, report
from generator import generate, rules_that_rewrite
from sabotage import CONDITIONS
from shrink import shrink
from tally import Tally
from worker import Worker


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kernels", type=int, default=5000, help="changed kernels to check")
    add("--least", type=int, help="kernels for each rule; by default one in 100")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=1)
    add("--rule", action="append", choices=rules_that_rewrite(), help="aim only at these")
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


def search(rules: list[str], campaign: Campaign) -> bool:
    tally, began = Tally(rules), time.monotonic()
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
    return not search(given.rule or rules_that_rewrite(), campaign)


if __name__ == "__main__":
    sys.exit(main())
