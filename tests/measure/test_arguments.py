"""Recorded arguments come back as the kernel saw them."""

import ctypes

import numba
import numpy as np
import pytest

from kfix.measure.child.project import Project
from kfix.measure.child.saved.arguments import Call, SavedCall, Snapshot
from kfix.measure.child.saved.capture import Capture
from kfix.measure.child.saved.rebuild import Rebuild
from kfix.measure.plan import BenchOptions
from kfix.measure.workspace import open_workspace
from platforms.needs import needs_cuda


@pytest.fixture
def project():
    with open_workspace([], BenchOptions()) as workspace:
        return Project(workspace)


@pytest.fixture
def round_trip(tmp_path, project):
    capture = Capture(numba.njit(lambda: None), project, {})

    def save_and_restore(*args):
        Snapshot(Call(args, {}), capture).write(tmp_path / "call")
        side = Rebuild(capture.program, project, "original")
        return SavedCall(tmp_path / "call").restore(side).args

    return save_and_restore


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24.0).reshape(4, 6)[::-1, 1::2],
        np.arange(6).reshape(2, 3).T,
        np.broadcast_to(np.arange(3), (4, 3)),
        np.empty((0, 3)),
        np.empty((3, 0), "f4"),
        np.array(2.5),
        np.array([(1, 2.0)], [("a", "i1"), ("b", "f8")]),
        np.array(["2020-01-01"], "M8[D]"),
    ],
)
def test_an_array_keeps_its_layout_and_type(round_trip, array):
    (copy,) = round_trip(array)
    assert np.array_equal(copy, array)
    assert numba.typeof(copy) == numba.typeof(array)
    assert not np.shares_memory(copy, array)
    if array.size:
        assert copy.strides == array.strides
        assert copy.ctypes.data % 64 == array.ctypes.data % 64


def test_both_sides_share_defaults_so_that_neither_dispatches_slowly(project):
    program = Capture(numba.njit(lambda limit=0.5: limit), project, {}).program
    original, rewrite = (Rebuild(program, project, s).kernel() for s in ("original", "rewrite"))
    assert original.py_func is not rewrite.py_func
    assert original.py_func.__defaults__[0] is rewrite.py_func.__defaults__[0]


def test_overlap_is_kept_also_inside_tuples(round_trip):
    data = np.zeros(10)
    whole, again, (tail,), other = round_trip(data, data, (data[4:],), data.copy())
    tail[0] = 1
    assert whole is again
    assert (whole[4], other[4]) == (1, 0)


def test_a_small_view_does_not_bring_its_large_base(round_trip, tmp_path):
    round_trip(np.zeros(10**6)[:3])
    assert (tmp_path / "call").stat().st_size < 10**4


@needs_cuda
def test_device_arrays_become_host_arrays(round_trip, monkeypatch):
    class DeviceArray:
        def __init__(self, array):
            self.array = array

        @property
        def __cuda_array_interface__(self):
            return self.array.__array_interface__

    monkeypatch.setattr("kfix.measure.child.cuda.internals.read_device_memory", ctypes.string_at)
    data = np.arange(12.0).reshape(3, 4)
    whole, column = round_trip(DeviceArray(data), DeviceArray(data[:, 1]))
    assert np.array_equal(whole, data)
    assert np.array_equal(column, data[:, 1])
    assert np.shares_memory(whole, column)
