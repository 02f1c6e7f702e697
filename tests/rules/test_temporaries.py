"""scalar-temporary and fuse-temporary."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, new_text


def test_vector_carried_round_a_loop():
    text = assert_same(
        """
        @njit("float64[::1](float64, int64)")
        def f(dt, steps):
            y = np.array([1.0, 0])
            for _ in range(steps):
                y = y + dt * np.array([y[1], -y[0]])
            return y
        """,
        lambda: (0.1, 5),
        lambda: (0.1, 0),
        rules="scalar-temporary",
    )
    assert text.count("np.array") == 1


def test_accumulator_and_element_stores():
    text = assert_same(
        """
        @njit("float64(float64[:, :])")
        def f(x):
            assert x.shape[1] == 3
            best = 0.0
            for i in range(x.shape[0]):
                acc = np.zeros(3)
                acc[0] = i
                for j in range(i):
                    acc += x[j] * 0.5
                a, b, c = acc
                best = max(best, a * b - c, acc[-1])
            return best
        """,
        lambda: (data(5, 3),),
        rules="scalar-temporary",
    )
    assert "np.zeros" not in text


def test_named_temporary_still_wraps():
    text = assert_same(
        """
        @njit("float64[:, ::1](uint8[:, ::1])")
        def f(a):
            out = np.zeros(a.shape)
            for i in range(1, a.shape[0]):
                s = a[i] + a[i - 1]
                out[i] = s / 2
            return out
        """,
        lambda: (np.full((2, 3), 200, np.uint8),),
        rules="fuse-temporary element-loop",
    )
    assert "np.uint8(" in text


def test_plain_python_keeps_float64_beside_float32():
    assert_same(
        """
        @njit("float64(float32[:], float64)")
        def f(x, s):
            total = 0.0
            for i in range(x.shape[0]):
                w = np.array([s, s / 3])
                total += w[1] * x[i] + w[0]
            return total
        """,
        lambda: (data(9, dtype=np.float32), 0.1),
        rules="scalar-temporary",
    )


def test_draws_keep_their_number_and_order():
    assert_same(
        """
        @njit
        def f(n):
            np.random.seed(1)
            x = np.zeros((n, 2))
            for i in range(n):
                kick = np.array([np.random.random(), np.random.normal()]) * np.random.random()
                x[i] += kick
                x[i] *= kick
            return x
        """,
        lambda: (3,),
        rules="scalar-temporary element-loop",
    )


def test_source_that_changes_in_between_is_read_in_time():
    assert_same(
        """
        @njit
        def f(n):
            x = np.ones((n, 2))
            for i in range(1, n):
                old = x[i - 1] * 2.0
                x[i - 1, 0] = 7.0
                x[i] = old
            return x
        """,
        lambda: (4,),
        rules="scalar-temporary element-loop",
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("t = np.zeros(3); kept.append(t)", "needed as an array"),
        ("t = np.zeros(3); u = t; u[0] = 1.0; total += t[0]", "needed as an array"),
        ("t = np.zeros(3); v = t[1:]; v[0] = 1.0; total += t[1]", "indexed"),
        ("t = np.zeros(3); g = lambda: t[0]; total += g()", "closure"),
    ],
)
def test_refusals(body, reason):
    assert_left_alone(
        f"""
        @njit
        def f(n):
            kept, total = [np.ones(3)], 0.0
            for i in range(n):
                {body}
            return total, kept
        """,
        reason,
        ignore=frozenset({"scratch-buffer"} if reason == "indexed" else ()),
    )


def test_temporaries_assigned_together_and_converted():
    code = """
        @njit("(int32[:, ::1], float32[:, ::1])")
        def f(x, y):
            assert x.shape == y.shape
            out = np.zeros(x.shape[0])
            for i in range(1, x.shape[0]):
                # both at once
                u, v = x[i] * x[i - 1], y[i] - y[i - 1]
                out[i] = np.sum(u.astype(np.float32) * v)
            return out
    """

    def call():
        return data(4, 5, dtype=np.int32) * 999, data(4, 5, dtype=np.float32)

    text = assert_same(code, call, rules="fuse-temporary fuse-reduction")
    assert "np.sum" not in text


def test_temporary_that_a_library_call_needs_stays():
    code = """
        @njit("float64(float64[:, ::1], int64)")
        def f(b, n):
            total = 0.0
            for i in range(n):
                w = np.ones((2, 2))
                turned = np.dot(b @ b, w)
                total += (b @ turned).sum()
            return total
    """
    assert "np.dot(b @ b, w)" in new_text(code, allow=frozenset({"rounding"}))


@pytest.mark.parametrize(
    ("vector", "is_in_line"),
    [("0.5 * np.random.randn(2)", True), ("np.random.randn(2) * np.random.rand()", False)],
)
def test_draws_stay_in_their_elements_unless_another_draw_follows(vector, is_in_line):
    code = f"""
        @njit
        def f(n):
            np.random.seed(3)
            total = 0.0
            for i in range(n):
                v = {vector}
                total += v[0] * v[0] - v[1]
            return total
        """
    text = assert_same(code, lambda: (4,), rules="spell-out scalar-temporary")
    assert ("noise_x" not in text) == is_in_line


def test_any_short_formula_is_unpacked_item_by_item():
    code = """
        @njit
        def f(n):
            np.random.seed(3)
            total, v = 0.0, np.array([0.5, 2.0])
            for i in range(n):
                dx, dy = np.random.randn(2)
                a, b = np.array([i, v[0]])
                b, a = np.array([a, b])
                c, d = -v
                e, g = np.abs(v)
                total += a * dy - b * dx + c * g - d * e
                v[0] = total
            return total, a, b
        """
    text = assert_same(code, lambda: (4,), rules="spell-out", select=frozenset({"spell-out"}))
    assert "dx, dy = np.random.randn(), np.random.randn()" in text
    assert text.count("np.array") == 1


def test_an_unpacked_item_keeps_the_type_that_plain_python_would_show():
    code = """
        @njit
        def f(x):
            total = 0.0
            for i in range(len(x)):
                a, b = np.array([0.1 * i, 0.3])
                total += a * x[i] + b
            return total
        """
    assert_same(code, lambda: (data(4, dtype=np.float32),), rules="spell-out")
