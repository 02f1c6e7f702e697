"""CUDA features on the CPU, each against what NVIDIA documents for it."""

import math

import numpy as np
import pytest
from numba import cuda, float32, int32

from cuda_kit import host_kernel, launch_on_host
from kfix.measure.child.saved.program import CannotReplay

LANES = np.arange(32)


def test_warp_operations():
    @cuda.jit
    def warp(out):
        lane = cuda.laneid
        row = out[cuda.threadIdx.y * 16 + cuda.threadIdx.x]
        row[0] = cuda.shfl_sync(-1, lane + 2**40, 3)
        row[1] = cuda.shfl_up_sync(-1, int32(lane), 2)
        row[2] = cuda.shfl_down_sync(-1, float32(lane), 4)
        row[3] = cuda.shfl_xor_sync(-1, lane, 1)
        row[4] = cuda.popc(cuda.ballot_sync(-1, lane % 3 == 0) & cuda.lanemask_lt())
        row[5] = cuda.all_sync(-1, lane < 31) + 2 * cuda.any_sync(-1, lane == 7)
        row[6] = cuda.eq_sync(-1, lane > 40) + 2 * cuda.eq_sync(-1, lane > 4)
        if lane < 5:
            mask = cuda.activemask()
            row[7] = cuda.ballot_sync(mask, lane != 1)
        cuda.syncwarp()
        row[8] = cuda.match_any_sync(-1, lane // 16)
        row[9] = cuda.match_all_sync(-1, 1.5)[1] + 2 * cuda.match_all_sync(-1, lane)[1]
        row[10] = cuda.activemask()

    out = np.zeros((64, 11), np.int64)
    launch_on_host(warp, (1, (16, 4)), (out,))
    expected = [
        2**40 + 3,
        np.where(LANES < 2, LANES, LANES - 2),
        np.where(LANES > 27, LANES, LANES + 4),
        LANES ^ 1,
        (LANES + 2) // 3,
        2,
        1,
        np.where(LANES < 5, 0b11101, 0),
        np.where(LANES < 16, 0xFFFF, -0x10000),
        1,
        2**32 - 1,
    ]
    np.testing.assert_array_equal(
        out, np.tile(np.transpose(np.broadcast_arrays(*expected)), (2, 1))
    )


def test_dynamic_shared_memory_and_counting_barriers_in_a_3d_grid():
    @cuda.jit
    def reverse(x, facts):
        tile, again = cuda.shared.array(0, float32), cuda.shared.array(0, float32)
        row, me = x[cuda.blockIdx.z, cuda.blockIdx.y, cuda.blockIdx.x], cuda.threadIdx.x
        if me >= 40:
            return
        tile[me] = row[me]
        facts[0] = cuda.syncthreads_count(int32(me < 7))
        facts[1] = cuda.syncthreads_and(int32(me < 7)) + 2 * cuda.syncthreads_or(int32(me == 9))
        facts[2] = tile.size
        row[me] = again[39 - me]

    x, facts = np.arange(960, dtype=np.float32).reshape(2, 3, 4, 40), np.zeros(3)
    expected = x[..., ::-1].copy()
    host_kernel(reverse, (x, facts)).launch(((4, 3, 2), (48, 1, 1)), (x, facts), shared_bytes=160)
    np.testing.assert_array_equal(x, expected)
    assert facts.tolist() == [7, 2, 40]


def test_atomics_and_maths():
    @cuda.jit
    def tally(floats, words, wide):
        i = cuda.grid(1)
        cuda.atomic.max(floats, 0, math.sqrt(float32(i)))
        cuda.atomic.nanmin(floats, 1, math.nan if i == 3 else math.log2(i + 0.5))
        cuda.atomic.sub(floats, 2, cuda.libdevice.rsqrtf(float32(4)))
        cuda.atomic.inc(words, 0, 3)
        cuda.atomic.dec(words, 1, 3)
        cuda.atomic.or_(words, 2, cuda.brev(np.uint32(1 << i)))
        cuda.atomic.cas(wide, 0, i, i + 1)
        cuda.atomic.exch(wide, 1, cuda.ffs(1 << i))

    arrays = np.zeros(3, np.float32), np.zeros(3, np.uint32), np.zeros(2, np.int64)
    launch_on_host(tally, (2, 5), arrays)
    assert [array.tolist() for array in arrays] == [[3, -1, -5], [2, 2, 0xFFC00000], [10, 10]]


def test_a_grid_that_is_cut_short_still_runs_its_far_end():
    @cuda.jit
    def mark(x):
        x[cuda.grid(1)] = 1

    x = np.zeros(400)
    run = host_kernel(mark, (x,)).launch(((100, 1, 1), (4, 1, 1)), (x,), threads=20)
    assert run.part == "the first 20 and the last 4 of 400 threads"
    assert np.flatnonzero(x).tolist() == [*range(20), *range(396, 400)]


def test_a_deadlock_is_reported_and_the_next_launch_is_sound():
    @cuda.jit
    def stuck(x, lanes):
        if cuda.laneid < lanes:
            cuda.syncwarp()
        cuda.syncthreads()
        x[cuda.laneid] += 1

    x, shape = np.zeros(32), ((1, 1, 1), (32, 1, 1))
    kernel = host_kernel(stuck, (x, 0))
    with pytest.raises(CannotReplay, match="never reaches it"):
        kernel.launch(shape, (x, 8))
    kernel.launch(shape, (x, 32))
    assert (x == 1).all()
