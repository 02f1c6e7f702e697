"""Rewrites that depend on how a CUDA kernel is launched, or on which compiler takes it."""

import pytest
from numba import cuda
from numba.cuda import dispatcher

from cuda_kit import launched
from kfix.api import rewrite_bytes
from kit import assert_left_alone, data, load, module_text, new_text

SCALE = """
    @cuda.jit({})
    def f(x, a, out):
        i = cuda.grid(1)
        if i < out.shape[0]:
            out[i] = x[i] * a
"""
TUNING = {"is_measured": True, "select": frozenset({"contiguous-signature"})}


def forall_types(source, monkeypatch):
    """The types of the kernel that `forall` launches."""
    kernels = []
    monkeypatch.setattr(dispatcher.CUDADispatcher, "call", lambda self, *_: kernels.append(self))
    load(source)["f"].forall(8)(data(8, dtype="f4"), 0.1, data(8, dtype="f4"))
    return kernels[0].signatures


@pytest.mark.parametrize(
    "signature", ['"void(f4[:], f4, f4[:])"', "void(f4[:], f4, f4[:])", "(f4[:], f4, f4[:])"]
)
def test_a_single_signature_does_not_become_a_list(signature):
    assert_left_alone(
        "\n    from numba import f4, void\n" + SCALE.format(signature), "forall", **TUNING
    )


@pytest.mark.filterwarnings("ignore:Grid size")
def test_forall_converts_for_a_single_signature_only(monkeypatch):
    single, listed = '"void(f4[:], f4, f4[:])"', '["void(f4[:], f4, f4[:])"]'
    ((_, converted, _),) = forall_types(module_text(SCALE.format(single)), monkeypatch)
    before = forall_types(module_text(SCALE.format(listed)), monkeypatch)
    assert (converted, before[0][1]) == (cuda.types.float32, cuda.types.float64)

    text = new_text(SCALE.format(listed), **TUNING)
    assert "f4[::1]" in text
    assert forall_types(module_text(text), monkeypatch) == before


LOOP = """
@cuda.jit
def f(x):
    for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
        x[i] = x[i] + x[i % 3]
"""
EITHER = """
try:
    from numba_cuda_mlir import cuda
except ImportError:
    from numba import cuda
"""


@pytest.mark.parametrize(
    "files",
    [
        {"kernels.py": "from numba_cuda_mlir import cuda"},
        {"kernels.py": "import numba_cuda_mlir.cuda as cuda"},
        {"kernels.py": EITHER},
        {"kernels.py": "from gpu import cuda", "gpu.py": "from base import *", "base.py": EITHER},
        {"kernels.py": "from .compat import cuda", "__init__.py": "", "compat.py": EITHER},
    ],
)
def test_no_uint32_is_a_subscript_under_mlir(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n" + LOOP * (name == "kernels.py"))
    path = tmp_path / "kernels.py"
    text = rewrite_bytes(path.read_bytes(), path).rewritten.decode()
    assert "int64(i_next)" in text

    old, new = (load(module_text(code[code.index("@cuda") :]))["f"] for code in (LOOP, text))
    assert launched(new, (2, 4), (data(20),)) == launched(old, (2, 4), (data(20),))


def test_an_unrelated_script_that_uses_mlir_changes_nothing(tmp_path):
    (tmp_path / "other.py").write_text(EITHER)
    text = rewrite_bytes(module_text(LOOP).encode(), tmp_path / "kernels.py").rewritten
    assert b"i = np.uint32(cuda.grid(1))" in text


def test_no_size_check_for_a_product_that_a_launch_may_skip():
    code = """
        @cuda.jit
        def f(x, out):
            n = x.shape[0]
            if n <= 64:
                for p in range(cuda.grid(1), n * n, cuda.gridsize(1)):
                    out[p] += x[p // n]
    """
    assert "too large" not in new_text(code)
