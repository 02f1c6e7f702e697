"""Two verbs for testing rules: `assert_same` and `assert_left_alone`."""

import warnings
from textwrap import dedent

import numpy as np

from kfix.api import all_rules, rewrite_bytes
from kfix.measure.call_facts import CallFacts
from kfix.measure.child.record import instance_fields
from kfix.settings import Settings
from platforms.needs import skip_without_cuda

PRELUDE = "import math\n\nimport numpy as np\nfrom numba import cuda, njit, prange\n\n\n"


def module_text(code):
    return PRELUDE + dedent(code).strip() + "\n"


def rewrite(code, **settings):
    """Also holds kfix to what every run promises: no failure, and nothing left for a second."""
    result = rewrite_bytes(module_text(code).encode(), settings=Settings(**settings))
    assert not result.failed, result.findings
    assert not rewrite_bytes(result.rewritten, settings=Settings(**settings)).changed
    return result


def new_text(code, **settings):
    return rewrite(code, **settings).rewritten.decode().removeprefix(PRELUDE)


def messages(result, kind):
    return [f"{f.rule} {f.message}" for f in result.findings if f.kind == kind]


def load(source):
    namespace = {"__name__": "case"}
    source = source if isinstance(source, bytes) else source.encode()
    if b"cuda.jit" in source:
        skip_without_cuda()
    source = source.replace(b"cache=True", b"cache=False")  # there is no file to cache beside
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(compile(source, "<case>", "exec"), namespace)
    return namespace


def bits(value):
    """Comparable by `==`: structure, dtype, shape and bytes, with all NaNs alike."""
    if isinstance(value, (list, tuple)):
        return type(value).__name__, [bits(item) for item in value]
    if value is None or isinstance(value, str):
        return value
    array = np.array(value)
    if array.dtype.kind in "fc":
        array[np.isnan(array)] = np.nan
    return str(array.dtype), array.shape, array.tobytes()


def outcome(function, make_arguments):
    arguments = make_arguments()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function(*arguments)
    except (ArithmeticError, AssertionError, IndexError, StopIteration, ValueError) as error:
        result = type(error).__name__
    return bits([result, arguments])


# Settings under which a change is made however little it is thought to save.
TIMED = {"is_measured": True, "ignore": frozenset(r.name for r in all_rules() if r.may_lose)}


def assert_same(code, *calls, rules, **settings):
    """`f` is rewritten by exactly `rules`, and gives the same bits, compiled and as Python."""
    doubtful = {rule.name for rule in all_rules() if rule.may_lose}
    if doubtful & set(rules.split()) and not settings.keys() & {"select", "is_measured"}:
        settings |= {"is_measured": True, "ignore": frozenset(doubtful - set(rules.split()))}
    result = rewrite(code, **settings)
    assert {f.rule for f in result.findings if f.kind == "fix"} == set(rules.split())
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    assert calls
    for call in calls:
        expected = outcome(before, call)
        assert outcome(after, call) == expected, result.rewritten.decode()
        if outcome(before.py_func, call) == expected:
            assert outcome(after.py_func, call) == expected, result.rewritten.decode()
    return result.rewritten.decode()


def assert_left_alone(code, reason="", **settings):
    result = rewrite(code, **settings)
    assert result.kernels
    assert not result.changed, result.rewritten.decode()
    assert reason in " ".join(messages(result, "refusal") + messages(result, "hint"))


def data(*shape, dtype=np.float64, seed=0):
    values = np.random.default_rng(seed).normal(size=shape) * 100
    return (values.astype(np.int64) if np.dtype(dtype).kind in "iu" else values).astype(dtype)


def seen(names, *calls):
    """What `tune` would observe of these calls, given that no arguments overlap."""

    def described(value):
        if isinstance(value, tuple):
            return "tuple", (), None
        if instance := instance_fields.described(value, None):
            return instance
        if isinstance(value, np.ndarray) and not value.ndim:
            return "0-d", (), None
        array = np.asarray(value)
        return array.dtype.name, array.shape, value if isinstance(value, int) else None

    facts, *others = (CallFacts.of_call(names.split(), list(map(described, c)), []) for c in calls)
    for other in others:
        facts = facts.merged(other)
    return facts.seen(len(calls), 1.0)
