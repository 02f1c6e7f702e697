"""cuda-register-sum, cuda-atomic-sum and cuda-reciprocal."""

import numpy as np
import pytest

from corpus_files import CORPUS
from cuda_kit import assert_same_launch, launch_on_host
from kit import assert_left_alone, data, load, messages, rewrite
from tuned_kit import ROUNDING, assert_same_tuned_launch, tuned

LOOP = """
    @cuda.jit
    def f(x, out):
        i = cuda.grid(1)
        {}
        for k in range({}):
            {}
"""


def arguments(dtype):
    return lambda: (data(12, dtype=np.float32), np.ones(8, dtype))


@pytest.mark.parametrize(
    ("before", "bounds", "body", "expected"),
    [
        ("pass", "i, len(x)", "out[i] += x[k]", "if i < len(x):\n        out_i = out[i]"),
        ("pass", "12", "out[i] -= x[k] * 0.1", "out_i = np.float32(out_i - x[k] * 0.1)"),
        ("pass", "i, 0, -1", "out[i] = max(out[i], x[k])", "if i > 0:"),
        ("out[i] = 2", "len(x)", "if x[k] > 0: out[i] *= x[k]", "out[i] = out_i"),
    ],
)
def test_register(before, bounds, body, expected):
    code = LOOP.format(before, bounds, body)
    assert "could keep `out[i]` in a register" in " ".join(messages(rewrite(code), "hint"))
    assert expected in assert_same_tuned_launch(code, arguments(np.float32))


def test_register_is_not_loaded_under_a_bound_that_may_be_a_fraction():
    code = """
        @cuda.jit
        def f(x, out, n):
            i = cuda.grid(1)
            for k in range(n):
                out[i] += x[k]
    """
    _, after = tuned(code, (*arguments(np.float32)(), 5))
    assert "if k < np.uint32(n):\n        out_i = out[i]" in after


def test_no_hint_for_a_register_that_tune_would_refuse_too():
    code = "@cuda.jit\ndef f(z):\n    i = cuda.grid(1)\n    while z[i] >= 1:\n        z[i] -= 1"
    assert not messages(rewrite(code), "hint")
    assert "header reads" in " ".join(messages(rewrite(code), "refusal"))


def test_register_spans_a_nest_and_refuses_overlap_loudly():
    code = """
        @cuda.jit
        def f(x, out):
            i = cuda.grid(1)
            for a in range(3):
                for b in range(4):
                    out[i] += x[4 * a + b]
    """
    text = assert_same_tuned_launch(code, arguments(np.float32))
    assert text.index("out_i = out[i]") < text.index("for a in")
    x = data(12, dtype=np.float32)
    assert launch_on_host(load(text)["f"], (1, 8), (x, x[4:])).prints == 8


def test_integer_atomics_are_summed_per_thread():
    body = "cuda.atomic.add(out, 0, k - 3); cuda.atomic.sub(out, i // 4, x[k] > 0)"
    text = assert_same_tuned_launch(
        LOOP.format("pass", "len(x)", body),
        arguments(np.int32),
        ignore=frozenset({"cuda-shared-atomics"}),
    )
    assert "cuda.atomic.add(out, 0, out_0)" in text
    assert "if subtotal != 0:" in text


def test_atomics_on_shared_memory_need_no_precondition():
    text = assert_same_launch(
        """
        @cuda.jit
        def f(x, out):
            hits = cuda.shared.array(1, np.int32)
            hits[0] = 0
            cuda.syncthreads()
            for k in range(cuda.threadIdx.x, x.size, cuda.blockDim.x):
                if x[k] > 0:
                    cuda.atomic.add(hits, 0, 1)
            cuda.syncthreads()
            out[cuda.grid(1)] = hits[0]
        """,
        arguments(np.int32),
    )
    assert "hits_0 += 1" in text


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("register_other_threads_element", ["one[0] += x[k]"]),
        ("register_same_element_twice", ["a[i, 0] +=", "b[i, 0] +=", "c[i, 0] +="]),
        ("register_wraps_and_returns", ["partial[i] += x[k]"]),
        ("ended_by_closure", ["total, 0, amount)"]),
        ("ended_by_complex_division", ["out[i] += (1.0"]),
        ("ended_by_debug_callee", ["out[i] += ratio"]),
        ("ended_by_slice", ["steps, 0, 1)"]),
        ("starred_count", ["(*row, level)"]),
        ("atomic_read_or_truncated", ["counts, 0, 1)", "counts, 1, x[k])", "counts, 2, 1)"]),
    ],
)
def test_traps_hold_with_all_that_tune_knows(name, kept):
    code = (CORPUS / "cuda-traps" / f"{name}.py").read_text().replace("def kernel(", "def f(")
    module = load(code)
    text = assert_same_tuned_launch(code, module["make_args"], module["LAUNCH"])
    assert all(line in text for line in kept)


DIVISIONS = """
    @cuda.jit("void(f4[::1], f4[::1], i8[::1])")
    def f(x, out, whole):
        i = cuda.grid(1)
        r = x[i + 1]
        {}
        {}
"""


def test_divisions_share_a_reciprocal():
    code = DIVISIONS.format("out[i] = x[i] / r / r", "if i > 2: out[i] += x[0] / r**2")
    assert_left_alone(code, "`--allow rounding` could divide by `r` once")
    result, outputs = rewrite(code, allow=ROUNDING), []
    assert b"x[i] * inv_r * inv_r" in result.rewritten
    assert b"x[0] * inv_r**2" in result.rewritten
    for source in (result.original, result.rewritten):
        x, out = arguments(np.float32)()
        x[3:5] = 0, np.inf
        launch_on_host(load(source)["f"], (2, 4), (x, out, np.zeros(8, np.int64)))
        outputs.append(out)
    np.testing.assert_allclose(*outputs, rtol=1e-6)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("out[i] = x[i] / r", "whole[i] = x[0] / r"),
        ("out[i] = x[i] / r", "out[i] += math.floor(x[0] / r)"),
        ("q = x[i] / r", "out[i] = x[0] / r if q == 1 else 0"),
        ("out[i] = x[i] / r; r += x[0]", "out[i] += x[0] / r"),
        ("if r != 0: out[i] = x[i] / r", "if r > 1: out[i] += x[0] / r"),
        ("out[i] = np.float64(x[i]) / r", "out[i] += np.float64(x[0]) / r"),
    ],
)
def test_divisions_that_stay(first, second):
    assert b"inv_" not in rewrite(DIVISIONS.format(first, second), allow=ROUNDING).rewritten


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("out[i] += x[k] / x[0]", "hint", "could keep `out[i]` in a register"),
        (
            "y = x[k] / x[0]; cuda.atomic.add(out, 0, 1)",
            "hint",
            "`x[k] / x[0]` are not known to be",
        ),
        ("out[i] += outside(x[k])", "refusal", "kfix cannot follow `outside`"),
        ("out[i] += 1j / x[k]", "refusal", "a complex zero raises"),
    ],
)
def test_refusal_names_what_may_end_the_thread(body, kind, words):
    assert words in " ".join(messages(rewrite(LOOP.format("pass", "12", body)), kind))


def test_tune_supplies_the_dtypes_of_a_division():
    code = LOOP.format("pass", "12", "out[i] += x[k] / x[0]")
    assert "out_i += x[k] / x[0]" in assert_same_tuned_launch(code, arguments(np.float32))
