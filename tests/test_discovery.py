"""Which functions are kernels, and with which options."""

from textwrap import dedent

import pytest

from kfix.api import rewrite_bytes
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.discover.options import UNKNOWN, UNSET
from kfix.source.text import SourceText


def kernels(text, path=None, **wrappers):
    return Kernels(Module(SourceText(dedent(text).encode(), "m.py"), path), wrappers)


def targets(text, **rest):
    return [(kernel.name, kernel.options.target.value) for kernel in kernels(text, **rest).found]


@pytest.mark.parametrize(
    ("head", "decorator", "target"),
    [
        ("import numba", "numba.jit", "cpu"),
        ("import numba as nb", "nb.njit(cache=True)", "cpu"),
        ("from numba import njit as fast", "fast", "cpu"),
        ("from numba import *", "njit", "cpu"),
        ("import numba.cuda", "numba.cuda.jit", "cuda"),
        ("from numba.cuda import jit", "jit(device=True)", "cuda"),
        ("from numba_cuda_mlir import cuda", "cuda.jit", "cuda"),
        ("from numba import vectorize", "vectorize(['f8(f8)'], target='cuda')", "cuda"),
        ("from numba import guvectorize", "guvectorize(['void(f8[:])'], '(n)')", "cpu"),
        ("from numba.extending import register_jitable", "register_jitable", "cpu"),
        ("import numba\nfast = numba.njit(fastmath=True)", "fast", "cpu"),
        (
            "import numba, functools\nfast = functools.partial(numba.njit, cache=True)",
            "fast()",
            "cpu",
        ),
        (
            "try:\n from numba import njit\nexcept ImportError:\n def njit(f): return f",
            "njit",
            "cpu",
        ),
        ("from numba import cuda, njit\nif GPU: go = cuda.jit\nelse: go = njit", "go", "unknown"),
        ("from jax import jit", "jit", None),
        ("import numpy as np", "np.vectorize", None),
        ("from numba import jit\nfrom jax import jit", "jit", None),
        ("from numba import jit", "jit(forceobj=True)", None),
        ("from numba import jit", "jit(nopython=False)", None),
        ("def njit(f): return f", "njit", None),
        ("from numba import njit", "njit\n@wrapped", None),
    ],
)
def test_decorators(head, decorator, target):
    assert targets(f"{head}\n@{decorator}\ndef f(x): return x\n") == [("f", target)] * bool(target)


def test_calls_factories_and_classes():
    found = targets(
        """
        from numba import cuda, njit
        from numba.experimental import jitclass

        def plain(x): return x
        def both(x): return x
        def untouched(x): return x
        fast = njit(cache=True)(plain)
        on_cpu, on_gpu = njit(both), cuda.jit(both, device=True)

        def factory(n):
            @njit
            def inner(x): return x + n
            return inner

        def shadowed(njit):
            @njit
            def other(x): return x

        @jitclass([])
        class Body:
            def move(self): pass
        """
    )
    names = ["plain", "both", "factory.<locals>.inner", "Body.move"]
    assert found == [(name, "unknown" if name == "both" else "cpu") for name in names]


def test_aliases_from_elsewhere_in_the_package(tmp_path):
    package = tmp_path / "pkg"
    (package / "sub").mkdir(parents=True)
    (package / "__init__.py").write_text("from .tools import *\n")
    (package / "sub" / "__init__.py").touch()
    (package / "tools.py").write_text(
        "import numba\n"
        "if THREADS: fast = numba.njit(parallel=True, cache=True)\n"
        "else: fast = numba.njit(cache=True)\n"
        "def shape(x): return x\n"
    )
    text = """
        from ..tools import fast, shape
        import pkg
        shape = fast(shape)
        @fast
        def f(x): return x
        @pkg.fast
        def g(x): return x
    """
    found = kernels(text, package / "sub" / "m.py")
    assert [kernel.name for kernel in found.found] == ["f", "g"]
    assert found.found[0].options.flag("parallel") is UNKNOWN
    assert found.found[0].options.flag("cache") is True
    assert [borrowed.name for borrowed in found.borrowed] == ["shape"]


def test_wrappers_from_the_settings():
    text = "from lib.gpu import compile_gpu as go\n@go\ndef f(x): return x\n"
    assert targets(text) == []
    assert targets(text, compile_gpu="cuda.jit") == [("f", "cuda")]


@pytest.mark.parametrize(
    ("head", "options", "expected"),
    [
        ("", "", UNSET),
        ("", "fastmath=True", True),
        ("FAST = False", "fastmath=FAST", False),
        ("FAST = False\nFAST = True", "fastmath=FAST", UNKNOWN),
        ("import os", "fastmath=bool(os.getenv('F'))", UNKNOWN),
        ("OPTIONS = dict(fastmath=True)", "**OPTIONS", True),
        ("OPTIONS = {}\nOPTIONS['fastmath'] = True", "**OPTIONS", UNKNOWN),
    ],
)
def test_options(head, options, expected):
    (kernel,) = kernels(f"from numba import njit\n{head}\n@njit({options})\ndef f(): pass\n").found
    assert kernel.options.flag("fastmath") is expected


@pytest.mark.parametrize(
    ("imports", "call"),
    [("from .shapes import corner", "corner"), ("from . import shapes", "shapes.corner")],
)
def test_callee_in_another_module_gives_facts_but_no_code(tmp_path, imports, call):
    head = "import numpy as np\nfrom numba import njit\n"
    (tmp_path / "__init__.py").touch()
    callee = f"{head}SIZE = 3\n@njit\ndef corner(i):\n    return np.full({{}}, np.sqrt(i))\n"
    caller = (
        f"{head}{imports}\n@njit\ndef f(n):\n    out = np.zeros((n, 3))\n"
        f"    for i in range(n):\n        out[i] = {call}(i) * 2.0\n    return out\n"
    )

    def rewritten(size):
        (tmp_path / "shapes.py").write_text(callee.format(size))
        return rewrite_bytes(caller.encode(), tmp_path / "main.py").rewritten.decode()

    assert "out[i, k] =" in rewritten("3")
    assert "np.full" not in rewritten("3")
    assert rewritten("SIZE") == caller  # whoever imports `shapes` may set it
