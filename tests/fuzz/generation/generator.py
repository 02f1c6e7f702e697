"""One case from a label: a statement that tempts a rule, among other statements and loops."""

from random import Random

from case import Case, Facts
from generation import (
    array_statements,
    chain_statements,
    cuda_statements,
    library_calls,
    loop_statements,
    nest_statements,
    respellings,
    selection_statements,
    trap_statements,
    whole_array_statements,
)
from generation.contexts import called_in_prange
from generation.draft import DTYPES, Draft
from generation.module_text import module_text
from generation.pruned_branches import with_pruned_branch
from generation.statements import (
    MOST_LOOPS,
    PRODUCTIONS,
    Production,
    loop,
    plain_statement,
    unused_code,
)
from generation.traps import NO_TRAP, TRAPS, Loop
from kfix.api import all_rules
from kfix.settings import Settings

# Importing them lists their statements in PRODUCTIONS.
STATEMENT_MODULES = (
    array_statements,
    chain_statements,
    selection_statements,
    cuda_statements,
    library_calls,
    loop_statements,
    nest_statements,
    respellings,
    trap_statements,
    whole_array_statements,
)
# These fire where a better rule cannot, so they are best tempted with little known.
FALLBACKS = ("row-view", "slice-update", "uniform-update")
THREADED = {"slice-update": 1, "unsigned-prange": 1, "parallel-loop": 0}  # shares of originals


def rules_that_rewrite() -> list[str]:
    return [rule.name for rule in all_rules() if rule.after]


def generate(label: str) -> Case:
    """The label is `seed:number:aim`, and the aim is a rule or a trap."""
    random, aim = Random(label), label.rpartition(":")[2]
    trap_name, trap = (aim, TRAPS[aim]) if aim in TRAPS else ("", NO_TRAP)
    production, aim = _production(random, aim)
    target = random.choice(production.targets[:1] * 2 + production.targets)
    target = "cpu" if trap_name and not production.trap else target
    may_round = production.rounds or (not trap_name and random.random() < 0.02)
    dtype = random.choices(list(DTYPES), list(DTYPES.values()))[0]
    dtype = random.choice(production.dtypes or (("float64", "float32") if may_round else (dtype,)))
    may_round = may_round and dtype.startswith("float")
    draft = Draft(random, dtype, target == "cuda", may_round, random.random() < 0.4 + may_round / 2)
    draft.is_result_seen = not (draft.is_cuda or trap.is_unseen)
    is_parallel = target == "cpu" and draft.chance(THREADED.get(aim, trap.threaded))
    threaded = draft.pick(*trap.loops) if is_parallel else None
    if aim == "prange-elements":  # it works outside the author's parallel loops
        is_parallel, threaded = True, None
    body = _body(draft, production, target, threaded)
    is_parallel |= draft.has_own_prange
    if trap_name == "pruned-branch":
        body = with_pruned_branch(draft, body)
    facts = draft.pick(*trap.facts) if trap_name else _facts(draft, aim)
    source = module_text(draft, body, facts, is_parallel, trap.context)
    is_parallel |= trap.context is called_in_prange or aim == "parallel-loop"
    return Case(
        label,
        source,
        tuple(draft.parameters),
        _settings(draft, aim, facts),
        facts,
        draft.is_cuda,
        is_parallel,
        draft.has_array_code,
        draft.checks_shapes and not (draft.is_cuda or is_parallel),
        trap_name,
        trap.is_unseen,
    )


def _production(random: Random, aim: str) -> tuple[Production, str]:
    """And the rule that it is to tempt. One that nothing is written for gets any statement."""
    if aim in TRAPS:
        own, rules = [p for p in PRODUCTIONS if p.trap == aim], TRAPS[aim].rules.split()
        if own and (not rules or random.random() < 0.5):
            production = random.choice(own)
            return production, production.rules[0]
        aim = random.choice(rules)
    usual = [p for p in PRODUCTIONS if not p.trap]
    return random.choice([p for p in usual if aim in p.rules] or usual), aim


def _body(draft: Draft, production: Production, target: str, threaded: Loop | None) -> list[str]:
    def company(draft: Draft) -> list[str]:
        others = [p for p in PRODUCTIONS if target in p.targets and not (p.rounds or p.trap)]
        others = [p for p in others if not p.dtypes or draft.dtype in p.dtypes]
        others = [p for p in others if draft.counters or p.in_loop < 1]
        is_deep = len(draft.counters) >= MOST_LOOPS - 1
        return (plain_statement if is_deep else draft.pick(*others).write)(draft)

    def statements(draft: Draft) -> list[str]:
        writers = [production.write, *[company] * draft.chance(0.15)]
        writers += [unused_code] * (not draft.is_cuda and draft.chance(0.06))
        draft.random.shuffle(writers)
        return [line for write in writers for line in write(draft)]

    if draft.is_cuda:
        return cuda_statements.per_thread(draft, statements, draft.chance(0.3))
    if threaded:
        return threaded(draft, statements)
    if draft.chance(production.in_loop):
        return loop(draft, statements, "n")
    return statements(draft)


def _facts(draft: Draft, aim: str) -> Facts:
    if aim == "contiguous-signature":
        return "signature"
    if aim in FALLBACKS and draft.chance(0.7):
        return "none"
    ways: list[Facts] = ["signature", "precondition", "observed", "none"]
    return draft.random.choices(ways, [10, 5, 4, 1])[0]


def _settings(draft: Draft, aim: str, facts: Facts) -> Settings:
    may_lose = any(rule.may_lose for rule in all_rules() if rule.name == aim)
    may_lose |= aim == "scratch-buffer" and draft.chance(0.5)  # it does more when measured
    others = [name for name in rules_that_rewrite() if name != aim]
    ignored = {name for name in others if draft.chance(0.02)}
    if aim != "contiguous-signature" and draft.chance(0.9):
        ignored.add("contiguous-signature")  # it fits most kernels, and doubles their compile time
    if aim in FALLBACKS and draft.chance(0.5):
        ignored.add("element-loop")
    allow = ["rounding"] * draft.is_smooth + ["threads"] * (aim == "parallel-loop")
    if aim == "parallel-loop":
        ignored |= {"lockstep-loop", "loop-order"}  # `tune` applies them after it
    return Settings(
        ignore=frozenset(ignored),
        allow=frozenset(allow),
        index_bits=64 if draft.is_cuda and draft.chance(0.15) else 32,
        is_measured=facts != "observed" and (may_lose or draft.chance(0.2)),
    )
