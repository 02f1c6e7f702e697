"""The diff reads as the author would have written it."""

import pytest

from kfix.api import rewrite_bytes
from kfix.settings import Settings
from kit import assert_left_alone, module_text, new_text

STORE = """
    @njit("void(float64[:, :], float64)")
    def f(x, s):
        for i in range(1, x.shape[0]):
            {}
"""
CUDA_LOOP = "@cuda.jit\ndef f(x):\n    for i in range(100):\n        x[i] = 0\n"


def test_spacing_and_number_spelling_are_the_authors():
    assert "x[i, k] = 1e-3*x[i-1, k] + .5*s" in new_text(STORE.format("x[i] = 1e-3*x[i-1] + .5*s"))


def test_parentheses_are_added_where_a_substitution_needs_them():
    text = new_text(STORE.format("t = x[i] - s; x[i] = -t * 2.0"))
    assert "x[i, k] = -(x[i, k] - s) * 2.0" in text


def test_line_breaks_and_inner_comments_survive():
    statement = "x[i] = (\n                x[i - 1]  # above\n                + s\n            )"
    assert "            x[i, k] = (\n                x[i - 1, k]  # above\n" in new_text(
        STORE.format(statement)
    )


def test_long_lines_are_wrapped():
    text = new_text(STORE.format("x[i] = " + " + ".join(["0.125 * x[i - 1]"] * 4)), line_length=60)
    assert max(map(len, text.splitlines())) <= 60


def test_mixed_line_ends_stay_on_untouched_lines():
    source = module_text(STORE.format("x[i] += s")).replace("s):\n", "s):\r\n").encode()
    rewritten = rewrite_bytes(source).rewritten
    assert b"def f(x, s):\r\n    for i in range(1, x.shape[0]):\n" in rewritten


def test_kernel_in_a_factory_keeps_its_indentation():
    text = new_text(
        """
        def make():
          @njit("void(f8[:, :])")
          def f(x):
            for i in range(x.shape[0]):
              x[i] *= 2.0
          return f
        """
    )
    assert "      for k in range(x.shape[1]):\n        x[i, k] *= 2.0\n  return f" in text


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("from numba import cuda\n", "from numba import cuda, uint32\n"),
        ("from numba import (\n    cuda,\n)\n", "from numba import (\n    cuda,\n    uint32,\n)\n"),
        (
            "from numba_cuda_mlir import cuda\n",
            "import numpy as np\nfrom numba_cuda_mlir import cuda\n",
        ),
        (
            "import numba as nb\nfrom numba import cuda\n",
            "import numba as nb\nfrom numba import cuda\n",
        ),
        (
            "from numba import cuda\nuint32 = 1\n",
            "import numpy as np\nfrom numba import cuda\nuint32",
        ),
    ],
)
def test_imports(head, expected):
    result = rewrite_bytes((head + CUDA_LOOP).encode())
    assert result.changed
    assert result.rewritten.decode().startswith(expected)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("", "import math\n\n"),
        ("import cmath\n\n", "import cmath\nimport math\n\n"),
        ("import cmath\nimport sys\n\n", "import cmath\nimport math\nimport sys\n\n"),
        ("from os import path\n\n", "import math\nfrom os import path\n\n"),
    ],
)
def test_the_standard_library_is_imported_first(head, expected):
    rest = 'from numba import cuda\n@cuda.jit("void(f4[::1])")\ndef f(x):\n    x[0] = x[1] ** 0.5\n'
    result = rewrite_bytes((head + rest).encode(), settings=Settings(allow=frozenset({"rounding"})))
    assert result.rewritten.decode().startswith(expected + "from numba import cuda")


def test_kernel_that_libcst_would_reformat_is_left_alone():
    assert_left_alone(
        STORE.format("x[i] += s\n        try: pass\n        except Exception : pass"), "spacing"
    )


def test_very_long_expression_is_left_alone():
    assert_left_alone(STORE.format("x[i] += " + " + ".join(["s"] * 900)), "nested too deeply")
