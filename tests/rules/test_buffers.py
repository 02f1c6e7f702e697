"""scratch-buffer, array-loop, mask-loop, append-buffer and list-extreme."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data


def test_scratch_array_is_cleared_on_every_turn():
    text = assert_same(
        """
        @njit
        def f(labels):
            best = np.zeros(labels.shape[0], np.int64)
            for i in range(labels.shape[0]):
                counts = np.zeros(labels.shape[1], np.int64)
                for j in range(labels.shape[1]):
                    counts[labels[i, j]] += 1
                best[i] = counts.max()
            return best
        """,
        lambda: (np.array([[0, 0, 1], [2, 1, 0]]),),
        lambda: (np.zeros((0, 0), np.int64),),
        rules="scratch-buffer",
    )
    assert "        counts[:] = 0\n" in text


def test_carried_array_is_updated_in_place():
    assert_same(
        """
        @njit("(float64[::1], int64)")
        def f(start, steps):
            y = start.copy()
            for _ in range(steps):
                y = 0.5 * y + y[::-1]
            return y
        """,
        lambda: (data(7), 3),
        lambda: (data(7), 0),
        rules="scratch-buffer element-loop",
    )


@pytest.mark.parametrize(
    "body",
    [
        "t = np.zeros(n); kept.append(t)",
        "t = np.zeros(n); kept.append(t[1:])",
        "t = np.zeros(n); t[0] = last[0] + 1.0; last = t",
        "t = np.zeros(i + 9); t[i] = 1.0; last[0] += t.max()",
        "t = np.zeros(n - 9); t[i] = 1.0; last[0] += t.max()",
    ],
)
def test_array_that_is_kept_or_changes_length_stays_in_its_loop(body):
    assert_left_alone(
        f"""
        @njit
        def f(n):
            last = np.ones(n)
            kept = [last]
            for i in range(n):
                {body}
            return kept, last
        """
    )


def test_scratch_array_stays_inside_prange():
    text = assert_same(
        """
        @njit(parallel=True)
        def f(n):
            out = np.zeros(n)
            for i in prange(n):
                for j in range(n):
                    t = np.zeros(9)
                    t[j % 9] = i
                    out[i] += t[j % 3]
            return out
        """,
        lambda: (20,),
        rules="scratch-buffer",
    )
    assert "prange(n):\n        t = np.empty(9)\n" in text


def test_chain_of_temporaries_becomes_one_loop():
    text = assert_same(
        """
        @njit("(float32[:, ::1], float32)")
        def f(x, s):
            u = s / x
            v = u * u + x
            return v - u
        """,
        lambda: (np.array([[0, 1.5], [-3, np.nan]], np.float32), np.float32(0.1)),
        rules="fuse-temporary array-loop element-loop",
    )
    assert text.count("np.divide") == 1


def test_mask_that_reads_other_elements_is_left_alone():
    code = '@njit("(float64[::1],)")\ndef f(v):\n    v[{} > 0.0] *= -2.0'
    assert_same(code.format("v"), lambda: (np.array([1.0, np.nan, -1.0, 2.0]),), rules="mask-loop")
    assert_left_alone(code.format("v[::-1]"), "overlap")


def test_append_keeps_dtype_and_what_was_there():
    assert_same(
        """
        @njit
        def f(n):
            found = np.ones(2, np.int64)
            for i in range(1, n):
                if i % 3 == 0:
                    found = np.append(found, i)
            return found
        """,
        lambda: (10,),
        lambda: (0,),
        rules="append-buffer",
    )


def test_list_and_arguments_keep_the_same_nan_and_zero():
    assert_same(
        """
        @njit("(float64[::1],)")
        def f(x):
            out = np.zeros(x.shape[0])
            for i in range(2, x.shape[0]):
                out[i] = min([x[i], x[i - 1], x[i - 2]])
            return out
        """,
        lambda: (np.array([1.0, np.nan, 2.0, 0.0, -0.0, 3.0, 0.0]),),
        rules="list-extreme",
    )


def test_the_argument_of_a_ufunc_gets_no_buffer():
    code = """
        @njit("void(uint8[::1], float64[::1], int64)")
        def f(b, out, n):
            for i in range(n):
                out[0] += 1.0
                out *= np.sqrt(b * b)
    """
    assert_left_alone(code, is_measured=True)


def test_appends_in_several_places_and_spellings():
    code = """
        @njit("(int64[::1],)")
        def f(x):
            runs = np.zeros(0, np.int64)
            length = 0
            for value in x:
                if value > 0:
                    length += 1
                elif length > 1:
                    runs = np.append(runs, [length])
                    length = 0
                elif length > 0:
                    runs = np.concatenate((runs, np.array([value])))
            return runs
    """
    calls = [lambda n=n: (data(n, dtype="i8") * (2**53 + 1),) for n in (0, 60)]
    assert "concatenate" not in assert_same(code, *calls, rules="append-buffer")


APPENDS = """
    KEEPS = False

    @njit("(int64[::1], int32[::1])")
    def f(x, y):
        kept = np.zeros(0, np.int64)
        for i in range(len(x)):
            if KEEPS:
                kept = np.append(kept, x[i])
            {}
        return kept
"""


def test_list_has_a_type_although_numba_prunes_the_append():
    arguments = data(3, dtype="i8"), data(3, dtype="i4")
    assert_same(APPENDS.format(""), lambda: arguments, rules="append-buffer")


def test_items_of_two_types_share_no_list():
    assert_left_alone(APPENDS.format("kept = np.append(kept, y[i])"), "dtype of `kept`")


EXTREMES = """
    @njit("({}[::1],)")
    def f(x):
        out = np.zeros(x.shape[0])
        for i in range(1, x.shape[0]):
            near = [{}]
            {}
        return out
"""


@pytest.mark.parametrize(
    ("dtype", "items", "use"),
    [
        ("float32", "0, x[i], x[i - 1]", "out[i] = max(near)"),
        ("float64", "x[i], 0, x[i - 1]", "out[i] = min(near)"),
        ("float64", "x[i], 0.0, x[i - 1]", "x[i] = 1; out[i] += max(near) - min(near)"),
        ("int64", "0, x[i], x[i - 1]", "out[i] += max(near)"),
    ],
)
def test_named_list_of_candidates(dtype, items, use):
    values = np.array([1.0, np.nan, -2.0, 0.0, -0.0, -0.0, -3.0, 0.0, 5.0, np.nan])
    values = np.nan_to_num(values) if dtype == "int64" else values
    code = EXTREMES.format(dtype, items, use)
    assert "= [" not in assert_same(code, lambda: (values.astype(dtype),), rules="list-extreme")


@pytest.mark.parametrize(
    ("dtype", "items", "use"),
    [
        ("uint64", "x[i], x[i - 1], 0", "out[i] = max(near)"),
        ("int64", "x[i], x[i - 1]", "near[0] = 3; out[i] = max(near)"),
    ],
)
def test_named_list_that_converts_or_changes_stays(dtype, items, use):
    assert_left_alone(EXTREMES.format(dtype, items, use), select={"list-extreme"})
