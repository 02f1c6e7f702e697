"""A project's own decorators: read as Numba would see them, or else pointed out."""

from textwrap import dedent

import pytest

from kfix.api import rewrite_bytes
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.discover.options import UNKNOWN, UNSET, Target
from kfix.facts.infer.program import Program
from kfix.facts.infer.signatures import signatures
from kfix.settings import Settings
from kfix.source.text import SourceText
from kit import bits, load, messages

HEAD = """\
import functools, inspect, os
import numpy as np
from functools import partial, wraps
from numba import cuda, float64, jit, njit
"""
RAMP = """
def ramp(n):
    x = np.zeros((n, 3))
    for i in range(n):
        x[i] += np.ones(3)
    return x
"""
THIN = 'def fast(*args, **options):\n    return jit(*args, **{"nopython": True, **options})'
EITHER_WAY = """
    def fast(f=None, *, parallel=True, **options):
        if f is None:
            return partial(fast, parallel=parallel, **options)
        return njit(parallel=parallel, **options)(f)
"""
BY_ARGUMENTS = """
    def fast(*args, **kwargs):
        '''With or without brackets.'''
        kwargs.setdefault("fastmath", True)
        def decorate(f):
            compiled = njit(*args, **kwargs)(f)
            compiled.__doc__ = f.__doc__
            return compiled
        if len(args) == 1 and callable(args[0]) and not isinstance(args[0], str):
            f, args = args[0], args[1:]
            return decorate(f)
        return decorate
"""
DEFAULTS = 'DEFAULTS = {"fastmath": True, "parallel": True}\n'


def module_with(wrapper, use="fast"):
    return f"{HEAD}{dedent(wrapper)}\n@{use}{RAMP}"


def kernels(text, path=None):
    return Kernels(Module(SourceText(text.encode(), "m.py"), path), {})


def hints(result):
    return [message for message in messages(result, "hint") if "`wrappers`" in message]


def test_thin_wrapper_is_rewritten_with_the_same_result():
    result = rewrite_bytes(module_with(THIN).encode())
    before, after = (load(source)["ramp"] for source in (result.original, result.rewritten))
    assert (result.changed, hints(result)) == (True, [])
    assert bits(before(4)) == bits(after(4))


@pytest.mark.parametrize(
    ("wrapper", "use"),
    [
        (THIN, "fast"),
        (THIN, "fast(parallel=True, error_model='numpy')"),
        (THIN, "partial(fast, fastmath=True)"),
        (f"{THIN}\nOPTIONS = dict(fastmath=True)", "fast(**OPTIONS)"),
        (EITHER_WAY, "fast"),
        (EITHER_WAY, "fast(parallel=False, fastmath=True)"),
        (BY_ARGUMENTS, "fast"),
        (BY_ARGUMENTS, "fast(fastmath=False)"),
        ("def fast(f):\n return njit(f, fastmath=True)", "fast"),
        ("fast = lambda f: wraps(f)(njit(parallel=True)(f))", "fast"),
        ("def fast(safe=True):\n return njit(fastmath=not safe)", "fast()"),
        ("def fast(safe=True):\n return njit(fastmath=not safe)", "fast(False)"),
        ("def fast(f):\n import numba\n return numba.njit(parallel=True)(f)", "fast"),
        ("def make(**k):\n return lambda f: njit(**k)(f)\nfast = make(parallel=True)", "fast"),
        (f"{THIN}\ndef faster(f):\n return fast(fastmath=True)(f)", "faster"),
        (
            "@wraps(njit)\ndef fast(**k):\n k['parallel'] = True\n return njit(**k)",
            "fast(parallel=0)",
        ),
        ("def fast(**k):\n return njit(fastmath=k.pop('loose', False), **k)", "fast(loose=True)"),
        (DEFAULTS + "def fast(**k):\n return njit(**DEFAULTS | k)", "fast(parallel=False)"),
        (DEFAULTS + "def fast(**k):\n return njit(**{**k, **DEFAULTS})", "fast(parallel=False)"),
        (DEFAULTS + "def fast(**k):\n return njit(**dict(DEFAULTS, **k))", "fast(fastmath=False)"),
        (
            DEFAULTS + "def fast(**k):\n o = DEFAULTS.copy()\n o.update(k)\n return njit(**o)",
            "fast(fastmath=False)",
        ),
        (
            DEFAULTS + "def fast(**k):\n for n, v in DEFAULTS.items():\n"
            "  if n not in k: k[n] = v\n return njit(**k)",
            "fast(fastmath=False)",
        ),
    ],
)
def test_options_are_those_that_numba_gets(wrapper, use):
    text = module_with(wrapper, use)
    (kernel,) = kernels(text).found
    real = load(text)["ramp"].targetoptions
    for flag in ("parallel", "fastmath", "error_model"):
        assert kernel.options.flag(flag) == real.get(flag, UNSET)
    assert (kernel.runs_as_python, kernel.options.signatures) == (False, UNSET)


@pytest.mark.parametrize(
    "body",
    [
        "return njit(parallel=bool(os.getenv('P')))(f)",
        "return njit(parallel=True)(f) if os.getenv('P') else njit(f)",
        "k = {}\n if f.__name__.endswith('p'): k['parallel'] = True\n return njit(**k)(f)",
        "try: return njit(parallel=True)(f)\n except Exception: return njit(f)",
        "return njit(parallel=threads())(f)\ndef threads():\n while True: return os.cpu_count()",
        "return njit(parallel=P)(f)\nP = False\nP = True",
        "k = {'parallel': False}\n same = k\n same['parallel'] = os.P\n return njit(**k)(f)",
    ],
)
def test_option_that_is_computed_is_not_known(body):
    (kernel,) = kernels(module_with(f"def fast(f):\n {body}")).found
    assert (kernel.options.flag("parallel"), kernel.options.flag("fastmath")) == (UNKNOWN, UNSET)


@pytest.mark.parametrize(
    "wrapper",
    [
        "def fast(f):\n return njit(**os.options())(f)",
        "def fast(f):\n return njit(**{'parallel': False, **os.options})(f)",
        "def fast(f):\n k = {}\n os.fill(k)\n return njit(**k)(f)",
        "def fast(f):\n k = {}\n [k.update(a) for a in os.all]\n return njit(**k)(f)",
        "K = {}\nK['parallel'] = True\ndef fast(f):\n return njit(**K)(f)",
        "K = {}\ndef fast(f, k=K):\n return njit(**k)(f)",
        "def fast(f, k={}):\n k.update(parallel='n' in k, n=1)\n return njit(**k)(f)",
        "def make(**k):\n return lambda f: njit(parallel=k.pop('p', 0))(f)\nfast = make(p=1)",
        "def fast(f):\n return njit(logged(f))",
        "def fast(f):\n return njit(lambda n: f(n) + 1)",
        "def fast(f):\n g = njit(f)\n return wraps(f)(lambda n: g(n + 1))",
        "def fast(f):\n ALL.append(f)\n return njit(f)",
        "def fast(f):\n ALL[f.__name__] = g = njit(f)\n return g",
        "def fast(f):\n f.__globals__['np'] = os\n return njit(f)",
        "def fast(f):\n g = njit(f)\n g.targetoptions['parallel'] = True\n return g",
        "def fast(f):\n return jit(f, forceobj=True) if os.slow else njit(f)",
        "def fast(f):\n return fast(f) if os.again else njit(f)",
        "class fast:\n def __init__(self, f): self.kernel = cuda.jit(f)",
        "from elsewhere import fast_njit as fast",
    ],
)
def test_what_cannot_be_known_is_left_alone_with_a_hint(wrapper):
    text = f"{module_with(wrapper)}@fast{RAMP.replace('ramp', 'other')}".encode()
    result = rewrite_bytes(text)
    (hint,) = hints(result)
    assert (result.changed, "how `fast` compiles `ramp`" in hint) == (False, True)
    told = rewrite_bytes(text, settings=Settings(wrappers={"fast": "njit"}))
    assert (told.changed, hints(told)) == (True, [])


@pytest.mark.parametrize(
    ("wrapper", "use"),
    [
        (THIN, "fast(nopython=False)"),
        ("", "jit(forceobj=True)"),
        ("def fast(f):\n return wraps(f)(lambda n: f(n))", "fast"),
        ("import jax\ndef fast(f):\n return jax.jit(f)", "fast"),
        ("import jax", "jax.jit"),
        ("import pytest", "pytest.mark.parametrize('n', [njit])"),
        ("def fast(f):\n return njit(logged(f))", "fast  # kfix: ignore"),
    ],
)
def test_no_kernel_and_no_hint(wrapper, use):
    result = rewrite_bytes(module_with(wrapper, use).encode())
    assert (result.kernels, result.findings) == ((), ())


@pytest.mark.parametrize(
    "wrapper",
    [
        "def fast(f):\n return njit(f) if os.getenv('JIT') else f",
        "def fast(f):\n try: import numba\n except ImportError: return f\n return numba.njit(f)",
        "if os.getenv('JIT'): fast = njit\nelse:\n def fast(f): return f",
    ],
)
def test_function_that_may_stay_uncompiled(wrapper):
    (kernel,) = kernels(module_with(wrapper)).found
    assert kernel.runs_as_python


@pytest.mark.parametrize(
    ("use", "target"),
    [("fast(True)", Target.CUDA), ("fast(False)", Target.CPU), ("fast(os.gpu)", Target.UNKNOWN)],
)
def test_target(use, target):
    (kernel,) = kernels(module_with("def fast(gpu):\n return cuda.jit if gpu else njit", use)).found
    assert kernel.options.target is target


@pytest.mark.parametrize("signature", ["'f8[:, :](f8[:])'", "[float64[:, :](float64[:])]"])
def test_signature_is_read_but_never_edited(signature):
    text = module_with(THIN, f"fast({signature})").replace("range(n)", "range(len(n))")
    (kernel,) = kernels(text).found
    assert [each.parameters[0].rank for each in signatures(kernel.options)] == [1]
    result = rewrite_bytes(text.encode(), settings=Settings(is_measured=True))
    assert f"@fast({signature})\n" in result.rewritten.decode()


def test_signatures_that_the_wrapper_adds_to_are_not_known():
    wrapper = "def fast(types):\n types.append('f4(f4)')\n return njit(types)"
    (kernel,) = kernels(module_with(wrapper, "fast(['f8(f8)'])")).found
    assert kernel.options.signatures is UNKNOWN


def test_wrapper_that_is_called():
    found = kernels(f"{HEAD}{dedent(EITHER_WAY)}{RAMP}quick = fast(ramp, fastmath=True)\n").found
    assert [(k.name, k.runs_as_python, k.options.flag("fastmath")) for k in found] == [
        ("ramp", True, True)
    ]
    unread = f"{HEAD}def fast(f): return njit(logged(f)){RAMP}quick = fast(ramp)\n"
    assert len(hints(rewrite_bytes(unread.encode()))) == 1


def test_wrapper_that_compiles_a_kernel_again():
    wrapper = "def threaded():\n return njit(parallel=True)"
    found = kernels(module_with(wrapper, "njit") + "again = threaded()(ramp.py_func)\n")
    (kernel,) = found.found
    assert Program(kernel.scope.module, found).contexts(kernel).options.may_be_on("parallel")


@pytest.mark.parametrize("place", ["m.py", "parts/m.py"])
def test_wrapper_in_another_module_whose_globals_may_be_set(tmp_path, place):
    wrapper = "P = False\ndef fast(f):\n return njit(f, parallel=P, fastmath=True)"
    (tmp_path / "tools.py").write_text(HEAD + wrapper)
    (kernel,) = kernels(f"from tools import *\n@fast{RAMP}", tmp_path / place).found
    assert (kernel.options.flag("parallel"), kernel.options.flag("fastmath")) == (UNKNOWN, True)
