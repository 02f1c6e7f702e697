"""Counts per iteration, on loops whose repeated opcodes mislead."""

import numpy as np
import pytest
from numba import cuda, float32

from cuda_kit import machine_code

VECTOR, MATRIX = np.zeros(8, np.float32), np.zeros((8, 8), np.float32)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def two_of_everything(a, b):
    total = float32(0)
    for i in range(a.size):
        total += a[i] + b[i]
    b[0] = total


def inner_loop_unrolled_away(a, b):
    total = float32(0)
    for i in range(b.size):
        for k in range(3):
            total += a[i, k]
    b[0] = total


@pytest.mark.parametrize(
    ("function", "first"), [(two_of_everything, VECTOR), (inner_loop_unrolled_away, MATRIX)]
)
def test_the_loop_for_leftover_turns_is_not_unrolled(function, first):
    main, leftover = machine_code(cuda.jit(function), (first, VECTOR)).loops
    assert (main.unroll, leftover.unroll) == (4, 1)
    assert main.line == leftover.line == function.__code__.co_firstlineno + 2


def test_a_loop_over_tiles_is_not_halved():
    @cuda.jit
    def tiled(a, b):
        left, right = cuda.shared.array(16, float32), cuda.shared.array(16, float32)
        me, total = cuda.threadIdx.x, float32(0)
        for tile in range(cuda.gridDim.x):
            left[me], right[me] = a[16 * tile + me], b[16 * tile + me]
            cuda.syncthreads()
            for k in range(16):
                total += left[k] * right[k]
            cuda.syncthreads()
        a[me] = total

    # A turn has 16 products, 8 wide loads from shared memory, and 6 other accesses and barriers.
    assert 30 <= machine_code(tiled, (VECTOR, VECTOR)).hot_loop.per_iteration < 60


def test_a_size_check_does_not_hide_unrolling():
    @cuda.jit
    def add(x, y):
        if x.shape[1] >= 2**32 or x.shape[0] + cuda.gridsize(1) > 2**32:
            print("add: too large for 32-bit indices")
            return
        i = np.uint32(cuda.grid(1))
        while i < np.uint32(x.shape[0]):
            j = np.uint32(0)
            while j < np.uint32(x.shape[1]):
                y[i, j] += x[i, j]
                j = np.uint32(j + 1)
            i = np.uint32(i + cuda.gridsize(1))

    # A turn has two loads, a sum and a store.
    assert 4 <= machine_code(add, (MATRIX, MATRIX)).hot_loop.per_iteration < 10
