"""`x[()]` is the element of an array with no axes, and the whole of any other."""

import numpy as np
import pytest

from kit import assert_same, rewrite


@pytest.mark.parametrize(
    "statement",
    [
        "out[()] = values[0]",
        "out[()] += values[cuda.grid(1)]",
        "values[cuda.grid(1)] = out[()]",
        "for i in range(9): out[()] += values[i][()] * values[()][i]",
        "for i in range(9): cuda.atomic.add(out, (), values[out[()]])",
        "out[...] = values[0]",
    ],
)
def test_cuda_kernel_is_no_internal_error(statement):
    result = rewrite(f"@cuda.jit\ndef first(values, out):\n    {statement}")
    assert [kernel.name for kernel in result.kernels] == ["first"]
    assert "error" not in {finding.kind for finding in result.findings}


def test_rewrite_beside_an_array_with_no_axes():
    code = """
        @njit
        def f(out):
            x = np.ones((4, 3))
            for i in range(1, 4):
                x[i] += x[i - 1]
                out[()] += x[()][i, 0]
            return x
    """
    assert_same(code, lambda: [np.array(0.5)], rules="element-loop")
