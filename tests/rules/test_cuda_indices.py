"""cuda-unsigned-divide, cuda-unsigned-index, cuda-membership, cuda-uncoalesced, and guards."""

import numpy as np
import pytest

from cuda_kit import assert_same_launch, launch_on_host, machine_code
from kit import assert_left_alone, data, load, messages, rewrite
from tuned_kit import assert_same_tuned_launch

THREAD = """
    @cuda.jit
    def f(x, n, out):
        i = cuda.grid(1)
        if i < out.shape[0]:
            {}
"""


def arguments():
    return data(3, 5), 3, np.zeros(8)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("out[i] = x[0, i % x.shape[1]]", "x[0, np.uint32(i) % np.uint32(x.shape[1])]"),
        ("out[i] = i // x.shape[1] - 1", "np.int64(np.uint32(i) // np.uint32(x.shape[1])) - 1"),
        ("r, c = divmod(i, x.shape[1]); out[i] = x[r, c]", "divmod(np.uint32(i), np.uint32("),
        ("r, c = divmod(i, 3); out[i] = r - c", "divmod(np.int64(np.uint32(i)), 3)"),
        ("j = i; j //= 3; out[i] = -j", "j = np.int64(np.uint32(j) // 3)"),
        (
            "q = i // x.shape[1]; out[i] = x[q % x.shape[0], 0]",
            "q = np.uint32(i) // np.uint32(x.shape[1])",
        ),
    ],
)
def test_division_forms(body, expected):
    assert expected in assert_same_launch(THREAD.format(body), arguments)


@pytest.mark.parametrize(
    ("body", "reason", "settings"),
    [
        ("out[i] = (i - 1) // 3", "not negative", {}),
        ("out[i] = i // n", "given 0 <= n < 2**32", {}),
        ("out[i] = i * i // 3", "not negative", {}),
        ("out[i] = i * 4096 // 3", "fit in 32 bits", {}),
        ("out[i] = i % 2 + i // 32", "", {}),
        ("out[i] = i // 3", "", {"index_bits": 64}),
    ],
)
def test_division_refusals(body, reason, settings):
    assert_left_alone(THREAD.format(body), reason, **settings)


def test_scalar_divisor_shares_one_loud_guard_with_the_sizes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = THREAD.format("out[i] = x[i // n, i % n]")
    text = assert_same_tuned_launch(code, arguments)
    assert text.count("print(") == 1
    kernel = load(text)["f"]
    for width in (-3, 2**32 + 3, np.int32(-3)):
        out = np.zeros(8)
        assert launch_on_host(kernel, (1, 8), (data(3, 5), width, out)).prints == 8
        assert not out.any()
    before = machine_code(load(rewrite(code).original)["f"], arguments()).instructions
    assert machine_code(kernel, arguments()).instructions < before / 3


def test_scalar_bound_that_a_guard_limits_counts_in_32_bits():
    code = """
        @cuda.jit
        def f(x, n, out):
            for i in range(cuda.grid(1), n, cuda.gridsize(1)):
                out[i] = x[0, i]
    """
    text = assert_same_tuned_launch(code, arguments)
    assert text.index("0 <= n < 2**32") < text.index("np.int64(n) + cuda.gridsize(1) > 2**32")
    assert "i = np.uint32(i + cuda.gridsize(1))" in text


def test_indices_that_change_in_the_innermost_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = """
        @cuda.jit
        def f(x, w, out):
            i = cuda.grid(1)
            total = 0.0
            for k in range(w.shape[0]):
                at = i + k
                total += x[at] * w[w.shape[0] - 1 - k] + x[k - i] * x[at]
            out[i] = total
    """

    def call():
        return data(20), data(12), np.zeros(8)

    text = assert_same_launch(code, call)
    assert "at = np.uint64(i + k)" in text
    assert "w[np.uint64(w.shape[0] - 1 - k)] + x[k - i]" in text
    assert "out[i] = total" in text
    without = rewrite(code, ignore=frozenset({"cuda-unsigned-index"})).rewritten
    old, new = (machine_code(load(t)["f"], call()).loops[0].per_iteration for t in (without, text))
    assert new < 0.75 * old


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("out[i] += x[0, 0] * out[i]", "i = np.uint64(i)"),
        ("out[i] = -i", "out[np.uint64(i)] = -i"),
    ],
)
def test_indices_outside_loops_wait_for_tune(body, expected):
    assert_left_alone(THREAD.format(body))
    assert expected in assert_same_launch(THREAD.format(body), arguments, is_measured=True)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("out[i] = 1 if i not in (2, 5) else 7", "i != 2 and i != 5"),
        ("out[i] = 1 + (i + 1 in (2, 5))", "bool(i + 1 == 2 or i + 1 == 5)"),
        ("pair = (2, 6); out[i] = i in pair", "i == pair[0] or i == pair[1]"),
    ],
)
def test_membership(body, expected):
    assert expected in assert_same_launch(THREAD.format(body), arguments)


def test_membership_keeps_a_single_evaluation():
    body = "out[i] = 1 + (cuda.atomic.add(out, 0, 1) in (2.0, 5.0))"
    assert_left_alone(THREAD.format(body), "more than once")


@pytest.mark.parametrize(
    ("signature", "body", "cure"),
    [
        ("", "a[x, y] = b[x, y]", "x axis walk the last"),
        ("", "a[x * n + y] = 0", "x axis walk the last"),
        ("", "a[y, x] = b[x, y]", "shared memory"),
        ("", "for k in range(a.shape[1]): a[x, k] = 0", "store it transposed"),
        ("", "for k in range(x * n, x * n + n): a[k] = 0", "grid-stride"),
        ("", "a[y, x] = b[y, x + 1]", None),
        ("", "a[y * n + x] = b[2 * x]", None),
        ("", "for k in range(3): a[x, k] = b[x, 0]", None),
        ("", "for k in range(x, a.shape[1], 32): a[y, k] = 0", None),
        ('("void(f4[::1, :], f4[::1, :], i8)")', "a[x, y] = b[x, y]", None),
    ],
)
def test_uncoalesced(signature, body, cure):
    result = rewrite(f"@cuda.jit{signature}\ndef f(a, b, n):\n    x, y = cuda.grid(2)\n    {body}")
    hints = [hint for hint in messages(result, "hint") if hint.startswith("cuda-uncoalesced")]
    assert [cure in hint for hint in hints] == [True] * bool(cure)


def test_order_of_the_grids_axes_is_hinted_once_a_file_and_allows_for_narrow_blocks():
    kernel = "@cuda.jit\ndef {}(a):\n    x, y = cuda.grid(2)\n    a[x, y] = 0\n"
    swap, hint = messages(rewrite(kernel.format("f") + kernel.format("g")), "hint")
    assert "could renumber the threads" in swap
    assert "unless blocks are 1 wide in x" in hint
