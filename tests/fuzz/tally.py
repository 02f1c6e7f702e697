"""Counts what a run has covered, and steers it to the rules that lag."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from case import Case, Verdict

TRAP_SHARE = 0.25


@dataclass
class Tally:
    rules: Sequence[str]
    traps: Sequence[str]
    generated: int = 0
    checked: int = 0
    fired: Counter[str] = field(default_factory=Counter)
    alone: Counter[str] = field(default_factory=Counter)
    aimed: Counter[str] = field(default_factory=Counter)
    trapped: Counter[tuple[str, str]] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)

    def next_label(self, seed: int) -> str:
        """Rules that lag get most turns, but one that never fires cannot take them all."""
        self.generated += 1
        random = Random(f"{seed}:{self.generated}")
        if self.traps and (not self.rules or random.random() < TRAP_SHARE):
            aim = min(self.traps, key=self.aimed.__getitem__)
        elif random.random() < 0.3:
            aim = random.choice(self.rules)
        else:
            aim = min(self.rules, key=lambda rule: self.fired[rule] + self.aimed[rule] / 8)
        self.aimed[aim] += 1
        return f"{seed}:{self.generated}:{aim}"

    def add(self, case: Case, verdict: Verdict) -> None:
        self.notes.update(verdict.types)
        self.trapped[case.trap, "fault" if verdict.fault else verdict.skipped] += 1
        if verdict.fault:
            self.faults[verdict.fault.kind] += 1
        elif verdict.skipped:
            self.notes[f"Skipped: {verdict.skipped}"] += 1
        else:
            self.checked += 1
            self.fired.update(verdict.rules)
            self.alone.update(verdict.rules if len(verdict.rules) == 1 else ())
            target = "CUDA" if case.is_cuda else "CPU, on threads" if case.is_parallel else "CPU"
            self.notes.update([f"Target: {target}", f"Mode: {case.mode}", f"Facts: {case.facts}"])
            self.notes["Calls: compared"] += verdict.compared
            self.notes["Calls: turned away by a new precondition"] += verdict.rejected
            self.notes["Calls: not well defined"] += verdict.undefined

    def lagging(self, least: int) -> list[str]:
        return [rule for rule in self.rules if self.fired[rule] < least]

    def tables(self) -> Iterator[str]:
        yield from ("| | Count |", "|---|--:|")
        yield f"| Kernels generated | {self.generated} |"
        yield f"| Changed, compared and the same | {self.checked} |"
        yield f"| Faults | {self.faults.total()} |"
        yield from (f"| Fault: {kind} | {count} |" for kind, count in sorted(self.faults.items()))
        yield from (f"| {note} | {count} |" for note, count in sorted(self.notes.items()))
        yield from ("", "| Trap | Kernels | Unchanged | Changed and the same | Faults |")
        yield "|---|--:|--:|--:|--:|"
        for trap in self.traps:
            counts = (self.trapped[trap, outcome] for outcome in ("unchanged", "", "fault"))
            yield f"| {trap} | {self.aimed[trap]} | {' | '.join(map(str, counts))} |"
        yield from ("", "| Rule | Kernels | As the only rule |", "|---|--:|--:|")
        yield from (f"| {rule} | {self.fired[rule]} | {self.alone[rule]} |" for rule in self.rules)
