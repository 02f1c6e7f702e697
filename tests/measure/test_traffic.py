"""Counts of memory accesses, occupancy, and how they decide between two sides."""

from dataclasses import replace

import numpy as np
import pytest

from cuda_kit import traffic
from kfix.measure.child.cuda.occupancy import occupancy
from kfix.measure.results import CodeComparison, MachineCode, Traffic
from kfix.report.bench_json import code_as_json
from kfix.report.memory_counts import traffic_rows
from kit import load, module_text


def counted(body, launch, *arguments):
    return traffic(load(module_text(body))["f"], launch, arguments)


@pytest.mark.parametrize(("order", "per_request"), [("F", 4), ("C", 32)])
def test_sectors_follow_the_layout(order, per_request):
    code = """
        @cuda.jit
        def f(x, out):
            i = cuda.grid(1)
            for k in range(x.shape[1]):
                out[i, k] = x[i, k] * x[i, k]
    """
    x, out = (np.ones((64, 16), np.float32, order) for _ in range(2))
    found = counted(code, (1, 64), x, out)
    assert (found.loads, found.stores, found.requests) == (1024, 1024, 64)
    assert found.sectors_per_request == per_request


def test_only_global_memory_counts():
    code = """
        @cuda.jit
        def f(bins):
            near = cuda.shared.array(4, np.int32)
            near[cuda.threadIdx.x % 4] = 0
            cuda.syncthreads()
            cuda.atomic.add(near, 0, 1)
            cuda.atomic.add(bins, cuda.threadIdx.x % 4, 1)
    """
    assert counted(code, (2, 16), np.zeros(4, np.int32)) == Traffic(32, 0, 0, 0, 0, 32, 28)


def test_a_large_grid_is_sampled_in_whole_blocks():
    code = "@cuda.jit\ndef f(out):\n    for k in range(len(out)):\n        out[k] = 0"
    found = counted(code, (1000, 1000), np.ones(3))
    assert (found.threads, found.stores, found.sectors_per_request) == (5000, 15000, 1)


@pytest.mark.parametrize(
    ("registers", "shared", "threads", "expected"),
    [
        (32, 0, 256, 1),
        (33, 0, 256, 0.75),
        (40, 0, 1024, 0.5),
        (16, 0, 32, 0.5),
        (8, 49152, 64, 1 / 8),
    ],
)
def test_occupancy(registers, shared, threads, expected):
    assert occupancy(90, registers, shared, threads) == expected


PLAIN = MachineCode(100, 32, 0, (), occupancy=1.0, traffic=Traffic(64, 10, 320, 320, 0, 0, 0))


@pytest.mark.parametrize(
    ("instructions", "share", "sectors", "judgement"),
    [
        (130, 1.0, 40, "less memory traffic"),
        (50, 1.0, 640, "more memory traffic"),
        (130, 1.0, 300, "more instructions"),
        (95, 0.75, 320, "lower occupancy"),
        (50, 0.75, 320, "fewer instructions"),
    ],
)
def test_judgement(instructions, share, sectors, judgement):
    counts = replace(PLAIN.traffic, sectors=sectors)
    after = replace(PLAIN, instructions=instructions, occupancy=share, traffic=counts)
    code = CodeComparison(90, PLAIN, after)
    assert code.judgement == judgement
    assert code.is_better == CodeComparison(90, after, PLAIN).is_worse != code.is_worse
    assert ("32-byte sectors", "320", str(sectors)) in traffic_rows(code)
    assert code_as_json(code)["after"]["traffic"]["sectors"] == sectors
