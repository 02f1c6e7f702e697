"""What `kfix tune` would write for a kernel `f` before it measures anything."""

from cuda_kit import launched
from kfix.api import all_rules, rewrite_bytes
from kfix.measure.child.record.parameters import Parameters
from kfix.settings import Settings
from kfix.tune.candidate import Candidates, Plan
from kit import load, module_text, seen

ROUNDING = frozenset({"rounding"})


def tuned(code, arguments, **options):
    """The module before and after, given these arguments, none of which overlap."""
    source, settings = module_text(code).encode(), Settings(**options)
    candidates = Candidates(rewrite_bytes(source, settings=settings), settings, all_rules())
    kernel = load(source)["f"]
    names, arguments = Parameters(kernel.py_func).with_parts(kernel, arguments)
    candidates.seen = {("f", 0): seen(" ".join(names), arguments)}
    candidate = candidates.build(Plan(tuned=frozenset(candidates.kernels)))
    assert not candidate.errors
    assert not rewrite_bytes(candidate.data, settings=settings).changed
    return source.decode(), candidate.data.decode()


def assert_same_tuned_launch(code, call, launch=(2, 4), **options):
    before, after = tuned(code, call(), **options)
    assert launched(load(after)["f"], launch, call()) == launched(load(before)["f"], launch, call())
    return after
