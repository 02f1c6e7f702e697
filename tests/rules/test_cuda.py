"""cuda-while-loop and cuda-row-fill."""

import numpy as np
import pytest

from cuda_kit import assert_same_launch, launch_on_host
from kit import assert_left_alone, data, load, new_text, rewrite

LOOP = """
    @cuda.jit
    def f(x, n, out):
        t = cuda.grid(1)
        j = -1
        for j in range({}):
            {}
        {}
"""
READ = "out[t] = out[t] * 0.5 + x[j]"
STRIDED = "t, x.shape[0], cuda.gridsize(1)"
MARGINAL = frozenset({"cuda-marginal-loop"})


def arguments():
    return [lambda m=m: (data(m), np.int32(m - 2), np.ones(8)) for m in (0, 1, 13)]


@pytest.mark.parametrize(
    ("bounds", "body", "after", "expected"),
    [
        ("x.shape[0]", READ, "pass", "j = np.uint32(j + 1)"),
        ("t, len(x), cuda.gridsize(1)", READ, "pass", "len(x) + cuda.gridsize(1) > 2**32"),
        ("cuda.threadIdx.x, x.size, cuda.blockDim.x", READ, "pass", "np.uint32"),
        ("t + 1, x.shape[0]", READ, "pass", "cuda.gridsize(1) >= 2**32"),
        ("x.shape[0] - 1", READ, "pass", "j += 1"),
        ("x.shape[0] - 1, -1, -1", READ, "pass", "j -= 1"),
        ("n", READ, "pass", "while j < np.int64(n)"),
        ("x.shape[0]", READ, "out[t] += j", "j = np.int64(j_next)"),
        ("x.shape[0]", "out[t] += x[j] * (j - t)", "pass", "j = np.int64(j_next)"),
        ("x.shape[0]", "if x[j] > 9: break", "else: out[t] = 5", "else: out[t] = 5"),
        ("40", "out[t] += j", "pass", "def f(x, n, out):\n    t = "),
    ],
)
def test_forms(bounds, body, after, expected):
    code = LOOP.format(bounds, body, after)
    assert expected in assert_same_launch(code, *arguments(), is_measured=True)


def test_plain_kfix_adds_a_size_check_only_for_a_step_that_varies():
    assert "print" not in new_text(LOOP.format("x.shape[0]", READ, "pass"))
    assert "print" in new_text(LOOP.format(STRIDED, READ, "pass"))


def test_an_unread_counter_gets_a_name():
    code = "@cuda.jit\ndef f(x):\n    for _ in range(99):\n        x[0] = math.sqrt(x[0])"
    assert "while turn < 99:" in new_text(code, is_measured=True, select=MARGINAL)


def test_continue_is_restructured_without_flipping_a_float_comparison():
    def with_nan():
        return np.array([1.0, np.nan, -1.0, 4.0]), np.zeros(8)

    text = assert_same_launch(
        """
        @cuda.jit
        def f(x, out):
            t = cuda.grid(1)
            for j in range(x.shape[0]):
                if j == t:
                    continue
                if x[j] < 0.0:
                    continue
                if x[j] > 3.0:
                    continue  # too large
                out[t] += 1
        """,
        with_nan,
    )
    assert "continue" not in text
    assert "if j != t:" in text
    assert "if not (x[j] < 0.0):" in text
    assert "pass  # too large" in text


@pytest.mark.parametrize(("statements", "is_kept"), [(24, False), (25, True)])
def test_continue_does_not_indent_a_long_body(statements, is_kept):
    body = "\n            ".join(["if j == t: continue", *[READ] * statements])
    text = assert_same_launch(LOOP.format(STRIDED, body, "pass"), arguments()[2])
    assert ("continue" in text) == is_kept


def test_size_check_refuses_loudly():
    kernel = load(rewrite(LOOP.format(STRIDED, READ, "pass")).rewritten)["f"]
    huge = np.lib.stride_tricks.as_strided(np.ones(1), (2**32,), (0,))
    out = np.ones(8)
    assert launch_on_host(kernel, (1, 8), (huge, 0, out)).prints == 8
    assert (out == 1).all()


def test_index_bits_64_adds_no_check():
    code = LOOP.format("t, x.shape[0], cuda.gridsize(1)", READ, "pass")
    text = assert_same_launch(code, *arguments(), index_bits=64)
    assert "uint32" not in text
    assert "print" not in text


def test_a_later_loop_joins_the_existing_check():
    once = new_text(LOOP.format("x.shape[0]", READ, "pass"), is_measured=True)
    more = "    for k in range(out.shape[0]):\n        x[0] += out[k]\n"
    twice = new_text(once + more, is_measured=True)
    assert twice.count("print(") == 1
    assert "if x.shape[0] >= 2**32 or out.shape[0] >= 2**32:" in twice


def test_sizes_of_a_branch_that_may_be_pruned_stay_out_of_the_check():
    text = assert_same_launch(
        """
        @cuda.jit
        def f(x, out):
            t = cuda.grid(1)
            if x.ndim == 2:
                for j in range(x.shape[1]):
                    out[t] += x[0, j]
        """,
        lambda: (data(3), np.zeros(8)),
        lambda: (data(2, 3), np.zeros(8)),
        is_measured=True,
    )
    assert "uint32" not in text


def test_counter_in_the_index_of_an_atomic():
    text = assert_same_launch(
        """
        @cuda.jit
        def f(x, out):
            for j in range(x.shape[0]):
                cuda.atomic.add(out, (cuda.grid(1) % 2, j), x[j])
        """,
        lambda: (data(5), np.zeros((2, 5))),
        is_measured=True,
    )
    assert "j = np.uint32(j + 1)" in text


def test_row_fill():
    text = assert_same_launch(
        """
        @cuda.jit
        def f(x):
            i = cuda.grid(1)
            x[i] = x[i, 1] + 1
        """,
        lambda: (data(8, 3),),
    )
    assert "x[i, :] = x[i, 1] + 1" in text


@pytest.mark.parametrize(
    ("bounds", "body", "reason"),
    [
        ("32", READ, ""),
        ("len(x)", "out[t] += j", "indexes no array"),
        ("len(x)", "out[t] += math.exp(x[j] / n) / math.sin(n / t)", "too small a part"),
        (STRIDED, "print(x[j])", "too small a part"),
        ("0, 20, n", READ, "sign of the step"),
        ("n", "out[t] = cuda.clz(j)", "type"),
    ],
)
def test_refusals(bounds, body, reason):
    assert_left_alone(LOOP.format(bounds, body, "pass"), reason)


@pytest.mark.parametrize("inner", ["axes", "a, axes", "a + 1"])
def test_a_bound_from_a_closure_is_unrolled_anyway(inner):
    assert_left_alone(f"""
        def build(axes):
            @cuda.jit
            def f(x):
                for a in range(axes):
                    for b in range({inner}):
                        x[cuda.grid(1), a, b] = 0
            return f
    """)


def test_a_short_loop_beside_a_far_longer_one_is_left():
    heavy = "out[t] += math.exp(math.sin(out[t] / n)) / j"
    code = LOOP.format("len(x)", heavy, "for k in range(len(x)): out[t] += x[k]")
    assert_left_alone(code, "too small a part")


@pytest.mark.parametrize(
    "loop", ["for k in range(9): x[k // 3, k % 3] = 0", "for k in range(100): near[k] = k"]
)
def test_indices_that_the_compiler_works_out_are_left(loop):
    assert_left_alone(f"@cuda.jit\ndef f(x):\n    near = cuda.shared.array(100, 'f4')\n    {loop}")
