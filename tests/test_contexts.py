"""A body is rewritten only in ways that hold wherever the package compiles or calls it."""

from textwrap import dedent

import pytest

from kfix.api import rewrite_bytes
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.infer.program import Program
from kfix.source.text import SourceText
from kit import PRELUDE, assert_left_alone, assert_same, data, new_text

HELPER = """
@njit
def f(x):
    return x + 1
"""
SQUARES = """
@njit("f8(f8[:])"{flags})
def f(a):
    return np.sum(a * a)
"""


def contexts(folder, own, other=None, is_package=True):
    """Those of `f` in lib.py, beside user.py."""
    texts = {"lib.py": own} | ({"user.py": other} if other else {})
    for name, text in texts.items():
        (folder / name).write_text("import numba\n" + PRELUDE + dedent(text))
    if is_package:
        (folder / "__init__.py").write_text("from .lib import f as exported\n")
    path = folder / "lib.py"
    module = Module(SourceText(path.read_bytes(), path.name), path)
    program = Program(module, Kernels(module, {}))
    return program.contexts(next(k for k in program.kernels.found if k.name == "f"))


@pytest.mark.parametrize(
    "use",
    [
        "g = njit(parallel=True)(f.py_func)",
        "g = njit(f.__wrapped__, parallel=True)",
        "source = f.py_func\ng = njit(parallel=True)(source)",
        "g = njit(parallel=True)(getattr(f, 'py_func', f))",
        "def threaded(k):\n    return njit(parallel=True)(k.py_func)\ng = threaded(f)",
        "def threaded(k):\n    return njit(parallel=True)(k)\ng = threaded(f.py_func)",
        "both = [njit(parallel=p)(k.py_func) for k in (f,) for p in (False, True)]",
    ],
)
@pytest.mark.parametrize("imported", [None, "from .lib import f", "from . import exported as f"])
def test_a_second_compilation_is_found(tmp_path, use, imported):
    texts = (HELPER, f"{imported}\n{use}") if imported else (HELPER + use,)
    found = contexts(tmp_path, *texts)
    assert found.is_recompiled
    assert found.options.may_be_on("parallel")


def test_a_script_is_compiled_again_by_its_neighbour(tmp_path):
    user = "import lib\ng = njit(parallel=True)(lib.f.py_func)"
    assert contexts(tmp_path, HELPER, user, is_package=False).options.may_be_on("parallel")


def test_running_the_python_function_compiles_nothing(tmp_path):
    found = contexts(tmp_path, HELPER + "assert f.py_func(1) == f(1)\nprint(f.signatures)")
    assert not (found.is_recompiled or found.is_first_class)
    assert [site.caller for site in found.calls] == [None, None]


@pytest.mark.parametrize(
    ("flags", "loop", "is_threaded"),
    [
        ("parallel=True", "prange(9)", True),
        ("parallel=True", "numba.pndindex(9)", True),
        ("parallel=True", "unknown(9)", True),
        ("parallel=True", "range(9)", False),
        ("cache=True", "prange(9)", False),
    ],
)
def test_callers_inside_prange_count_at_any_depth(tmp_path, flags, loop, is_threaded):
    user = f"""
        from . import lib
        @njit
        def middle(x):
            return lib.f(x)
        @njit({flags})
        def outer(x):
            for i in {loop}:
                x[i] = middle(x[i])
    """
    assert bool(contexts(tmp_path, HELPER, user).prange_caller) == is_threaded


def test_a_kernel_that_is_passed_on_may_be_any_unknown_callee(tmp_path):
    user = """
        from .lib import f
        def build(step):
            @cuda.jit
            def launched(x):
                x[0] = step(x[0])
            return launched
        kernel = build(f)
    """
    found = contexts(tmp_path, HELPER, user)
    assert found.is_first_class
    assert found.cuda_caller.node.name == "launched"


def test_a_helper_of_cuda_code_in_another_module_is_left_alone(tmp_path):
    path = tmp_path / "lib.py"
    path.write_text(PRELUDE + SQUARES.format(flags=""))
    assert rewrite_bytes(path.read_bytes(), path).changed
    caller = "from lib import f\n@cuda.jit\ndef g(x):\n    x[0] = f(x)\n"
    (tmp_path / "device.py").write_text(PRELUDE + caller)
    result = rewrite_bytes(path.read_bytes(), path)
    assert not result.changed
    assert "also compiled for CUDA" in result.findings[0].message


@pytest.mark.parametrize(
    ("flags", "use"),
    [
        (", inline='always'", ""),
        (", inline=lambda *a: True", ""),
        ("", "g = njit(f.py_func)"),
        ("", "f.disable_compile(False)"),
    ],
)
def test_a_signature_that_is_not_enforced_gives_no_fact(flags, use):
    assert "range(" in new_text(SQUARES.format(flags=", inline='never'"))
    assert_left_alone(SQUARES.format(flags=flags) + use)


def test_a_body_that_is_inlined_into_a_parallel_kernel_is_left_alone():
    code = """
        @njit(inline="always")
        def add(total, v):
            assert total.shape == (3,) and isinstance(v, float)
            for _ in range(2):
                total += np.array([1.0, v, v * v])

        @njit(parallel=True)
        def f(x):
            total = np.zeros(3)
            for i in prange(x.shape[0]):
                add(total, x[i])
            return total
    """
    assert_left_alone(code, "Numba inlines it into `f`")


def test_an_inlined_body_takes_the_error_model_of_its_caller():
    code = """
        @njit(inline="always", error_model="numpy")
        def scale(x, s):
            assert x.ndim == 2 and x.dtype.type is np.float64 and isinstance(s, float)
            for i in range(x.shape[0]):
                x[i] = x[i] / s

        @njit
        def f(x, s):
            scale(x, s)
    """
    assert_same(code, lambda: (data(2, 3), 0.0), rules="element-loop")
