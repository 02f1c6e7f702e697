"""cuda-twin-call."""

import numpy as np
import pytest

from cuda_kit import launch_on_host, machine_code
from kit import data, load
from tuned_kit import ROUNDING, assert_same_tuned_launch, tuned

CODE = """
    @cuda.jit(device=True)
    def bell(t):
        if t > 9:
            return 0.0
        return 0.4 * math.exp(-0.5 * t * t)

    @cuda.jit(device=True)
    def pair(t):
        return 0.3 * bell(t), 0.7 * t

    @cuda.jit
    def f(x, out, wide):
        i = cuda.grid(1)
        {}
"""


def arguments():
    return data(8, dtype=np.float32) / 100, np.zeros(8, np.float32), np.zeros(8)


def test_float32_runs_through_two_levels_of_device_functions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = CODE.format("a, b = pair(x[i]); out[i] = a + 0.1 * b")
    before, after = (load(source)["f"] for source in tuned(code, arguments(), allow=ROUNDING))
    assert machine_code(after, arguments()).fp64 == 0
    old, new = arguments(), arguments()
    launch_on_host(before, (2, 4), old)
    launch_on_host(after, (2, 4), new)
    np.testing.assert_allclose(new[1], old[1], atol=1e-6)


@pytest.mark.parametrize(
    ("body", "allow"),
    [
        ("out[i] = bell(x[i])", frozenset()),
        ("wide[i] = bell(x[i])", ROUNDING),
        ("out[int(7 * bell(x[i]))] = 1", ROUNDING),
        ("out[i] = bell(wide[i])", ROUNDING),
        ("wide[0], wide[1] = pair(x[i])", ROUNDING),
    ],
)
def test_results_that_are_not_narrowed(body, allow):
    assert "np.float32(0" not in tuned(CODE.format(body), arguments(), allow=allow)[1]


SEARCH = """
    @cuda.jit(device=True)
    def first_above(x, n, limit):
        {}
        for k in range(n):
            if x[k] > limit:
                return k
        return -1

    @cuda.jit
    def f(x, out, wide):
        i = cuda.grid(1)
        wide[i] = first_above(x, len(x), x[i])
"""


def test_a_loop_whose_variable_is_returned_is_counted_for_the_type_that_is_passed():
    text = assert_same_tuned_launch(SEARCH.format("pass"), arguments)
    assert "for k in range(n):" in text
    assert "while k < n:" in text
    assert "= _first_above(" in text


def test_a_function_with_a_shared_array_gets_no_twin():
    code = SEARCH.format("seen = cuda.shared.array(1, np.float32); seen[0] = limit")
    assert "_first_above" not in tuned(code, arguments())[1]


ESCAPE = """
    @cuda.jit(device=True)
    def turns(x, limit):
        for n in range(limit):
            x = x * x + 0.3
            if x > 2:
                return n
        return -1

    @cuda.jit
    def f(xs, limit, out):
        i = cuda.grid(1)
        out[i] = turns(xs[i], limit)
"""


@pytest.mark.parametrize("kind", [float, np.uint64])
def test_a_returned_counter_is_widened_where_it_is_only_stored(kind):
    text = assert_same_tuned_launch(
        ESCAPE, lambda: (np.linspace(-1, 1, 8), kind(9), np.zeros(8, np.int16))
    )
    assert "_turns(xs[i], np.int64(limit))" in text


def test_a_returned_counter_keeps_its_type_where_that_could_show():
    code = ESCAPE.replace("= turns(xs[i], limit)", "= -turns(xs[i], limit) // 2")
    assert "np.int64(limit))" not in tuned(code, (np.ones(8), 9, np.zeros(8)))[1]
    code = ESCAPE.replace("return -1", "return limit")  # which may be 2.5
    assert "np.int64(limit))" not in tuned(code, (np.ones(8), 9, np.zeros(8)))[1]


def test_a_twin_that_is_handed_a_product_keeps_its_loop():
    code = ESCAPE.replace("turns(xs[i], limit)", "turns(xs[i] * xs[i], limit)")
    code = code.replace("x * x + 0.3", "x + 0.3")
    assert "while" not in tuned(code, (np.ones(8), 9, np.zeros(8)))[1]
