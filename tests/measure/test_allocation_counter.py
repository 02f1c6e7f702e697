"""The counter, held against real kernels in this process."""

import array
import enum
from collections import namedtuple
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba import guvectorize, jit, literally, njit, prange, vectorize
from numba.core.runtime import _nrt_python
from numba.extending import overload

from kfix.measure.child import numba_internals
from kfix.measure.child.replay import allocations
from kfix.measure.child.replay.cpu_runner import CpuRunner, warm_up
from kfix.measure.child.saved.arguments import Call

X, SHARED = np.ones(4), [np.ones(1), np.ones(2)]
Pair = namedtuple("Pair", "values label")


class Mode(enum.Enum):
    FAST = "fast"


@pytest.fixture(autouse=True, scope="module")
def started():
    warm_up()


@pytest.fixture(params=[False, True], ids=["statistics off", "statistics on"])
def setting(request):
    were_on = numba_internals.switch_statistics(request.param)
    yield request.param
    numba_internals.switch_statistics(were_on)


def count(kernel, *args, **kwargs):
    with allocations.counted(kernel, Call(args, kwargs)) as found:
        kernel(*args, **kwargs)
    return found.allocations


@njit
def one_array(a, b=None, label="default"):
    return np.empty(2)


ARGUMENTS = {
    "numbers": (1, 2.0),
    "one array twice": (X, X),
    "0-D and empty arrays": (np.array(1.0), np.ones(0)),
    "tuples": ((X, (X, 1)), Pair(X, "a")),
    "text": ("a", Mode.FAST),
    "NumPy's text": (np.str_("a"), None),
    "bytes": (b"a", bytearray(2)),
    "buffers": (memoryview(b"a"), array.array("d", [1])),
    "lists": ([1.0, 2.0], ["a", "b", "c"]),
    "one list twice": (SHARED, SHARED),
    "sets": ({1, 2}, {3.0}),
    "a record and a generator": (np.zeros(1, [("x", "f8")])[0], np.random.default_rng(0)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ARGUMENTS)
def test_unboxing_is_not_counted(name):
    first, second = ARGUMENTS[name]
    assert count(one_array, first, second) == count(one_array, first, b=second) == 1


def test_a_typed_list_is_passed_as_it_is():
    assert count(one_array, numba.typed.List([X, X])) == 1


@pytest.mark.filterwarnings("ignore")
def test_a_list_is_one_and_growing_an_argument_changes_nothing():
    @njit
    def grow(arrays):
        for _ in range(50):
            arrays.append(np.empty(1))
        return [len(a) for a in arrays]

    assert count(grow, [X]) == 51


def test_a_literal_string_is_not_unboxed():
    @njit
    def chosen(x, mode):
        literally(mode)
        return np.empty(len(x))

    assert count(chosen, X, "a") == count(chosen, X, mode="a") == 1


def test_views_are_free_with_or_without_the_runtime():
    def tail(x):
        return x[1:][0]

    assert count(njit(tail), X) == count(njit(_nrt=False)(tail), X) == 0


def test_ufuncs_unbox_nothing():
    @vectorize
    def each(v):
        return len(one_array(v))

    @guvectorize("(f8[:], f8[:])", "(n)->()")
    def rows(x, out):
        out[0] = len(one_array(x[0]))

    assert (count(each, X), count(rows, np.ones((3, 2)))) == (4, 3)


def test_worker_threads_are_counted():
    @njit(parallel=True)
    def spread(out):
        for i in prange(len(out)):
            out[i] = len(one_array(out[i]))

    assert count(spread, np.zeros(1000)) == 1000


def test_compiling_is_not_counted():
    def size():
        raise NotImplementedError

    @overload(size)
    def _():
        assert not _nrt_python.memsys_stats_enabled()
        length = len(one_array(1.0))
        return lambda: length

    assert count(njit(lambda: np.empty(size()))) == 1


def test_object_mode_has_no_count():
    assert count(jit(forceobj=True)(lambda n: np.empty(n)), 2) is None


def test_a_numba_without_statistics_has_no_count(monkeypatch):
    monkeypatch.delattr(_nrt_python, "memsys_enable_stats")
    monkeypatch.delattr(_nrt_python, "memsys_get_stats_alloc")
    assert count(one_array, 1.0) is None


def test_the_setting_is_restored(setting):
    assert count(one_array, 1.0) == 1
    assert _nrt_python.memsys_stats_enabled() == setting
    with pytest.raises(TypeError):
        count(one_array)
    assert _nrt_python.memsys_stats_enabled() == setting


def test_statistics_are_off_in_a_timed_call(setting):
    seen = []
    built = SimpleNamespace(kernel=lambda: lambda: seen.append(_nrt_python.memsys_stats_enabled()))
    runner = SimpleNamespace(rebuild=lambda _: built)
    CpuRunner.time_once(runner, None, SimpleNamespace(restore=lambda *_: Call((), {})), [])
    assert (seen, _nrt_python.memsys_stats_enabled()) == ([False], setting)
