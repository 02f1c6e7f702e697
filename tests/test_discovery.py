"""Which functions are kernels, and with which options."""

from textwrap import dedent

import pytest

from kfix.api import rewrite_bytes
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.discover.options import UNKNOWN, UNSET
from kfix.discover.scopes import Imported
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


RAMP = """
@njit
def ramp(n):
    x = np.zeros((n, 3))
    for i in range(n):
        x[i] += np.ones(3)
    return x
"""
CONFIG = "from numba import njit\nimport numpy as np\n"


def write(folder, files):
    for name, text in {"pyproject.toml": "", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("head", "files"),
    [
        ("from config import *", {"config.py": CONFIG}),
        ("from config import njit, np", {"config.py": CONFIG}),
        ("from config import *", {"config.py": CONFIG, "parts/__init__.py": ""}),
        ("from lib.config import *", {"lib/config.py": CONFIG}),
        ("from pathlib import *\nfrom base import *", {"parts/base.py": CONFIG}),
        ("from base import *\nfrom unknown import *", {"parts/base.py": CONFIG}),
        ("from unknown import *\nfrom numba import *\nimport numpy as np", {}),
        ("from a import *", {"a.py": "from os import *\nfrom b import *", "b.py": CONFIG}),
        ("from a import *", {"parts/a.py": f"from work import *\nfrom a import *\n{CONFIG}"}),
        ("from a import *", {"parts/a.py": f"{CONFIG}__all__ = ['np']\n__all__.append('njit')"}),
        (
            "from a import *\nfrom b import *",
            {"parts/a.py": CONFIG, "parts/b.py": "from x import *"},
        ),
    ],
)
def test_kernel_behind_star_imports_is_rewritten(tmp_path, head, files):
    write(tmp_path, {**files, "parts/work.py": head + RAMP})
    result = rewrite_bytes((head + RAMP).encode(), tmp_path / "parts/work.py")
    assert [(kernel.name, kernel.changed) for kernel in result.kernels] == [("ramp", True)]


def test_jitclass_beside_two_star_imports(tmp_path):
    write(tmp_path, {"base.py": CONFIG, "mid.py": "from pathlib import *\nfrom base import *"})
    text = """
        from mid import *
        from base import *
        import numba
        if numba.__version__ < "0.49":
            from numba import jitclass
        else:
            from numba.experimental import jitclass

        @jitclass([])
        class Box:
            def __init__(self): pass
    """
    assert targets(text, path=tmp_path / "a.py") == [("Box.__init__", "cpu")]


@pytest.mark.parametrize(
    "files",
    [
        {"a/config.py": CONFIG, "config.py": "from jax import jit as njit"},
        {"a/b/config.py": "", "config.py": CONFIG},
        {"a/setup.py": "", "config.py": CONFIG},
        {"config.py": f"{CONFIG}__all__ = ['np']"},
    ],
    ids=["two candidates", "the neighbour wins", "another project", "not exported"],
)
def test_star_import_that_may_not_bring_numba(tmp_path, files):
    write(tmp_path, files)
    assert targets(f"from config import *{RAMP}", path=tmp_path / "a/b/work.py") == []


@pytest.mark.parametrize(
    ("files", "is_builtin"),
    [
        ({"parts/a.py": "from b import *", "parts/b.py": "from math import *"}, True),
        ({"parts/a.py": "from b import *", "parts/b.py": "from unknown import *"}, False),
        ({"a.py": ""}, False),
    ],
)
def test_builtin_is_trusted_only_past_star_imports_that_are_read(tmp_path, files, is_builtin):
    write(tmp_path, files)
    module = Module(SourceText(b"from a import *", "m.py"), tmp_path / "parts/m.py")
    assert (module.meanings_of("max", module.scope) == (Imported("builtins.max"),)) == is_builtin


def test_callee_in_a_guessed_module_gives_no_facts(tmp_path):
    write(tmp_path, {"shapes.py": f"{CONFIG}@njit\ndef corner():\n    return np.ones(3)\n"})
    text = ("from shapes import *" + RAMP.replace("np.ones(3)", "corner() * 2.0")).encode()
    assert b"x[i, k]" in rewrite_bytes(text, tmp_path / "m.py").rewritten
    below = rewrite_bytes(text, tmp_path / "parts/m.py")
    assert (len(below.kernels), b"x[i, k]" in below.rewritten) == (1, False)
