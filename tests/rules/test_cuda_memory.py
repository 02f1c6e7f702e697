"""cuda-swap-threads, cuda-random-state and cuda-shared-atomics."""

import numpy as np
import pytest
from numba.cuda.random import xoroshiro128p_dtype

from corpus_files import CORPUS, rewritten
from cuda_kit import assert_same_launch, launch_on_host, traffic
from kfix.facts.functions.generated import OVERLAP
from kit import assert_left_alone, data, load
from tuned_kit import assert_same_tuned_launch, tuned


def only(rule):
    return {"select": frozenset({rule}), "is_measured": True}


def kernel(parameters, body, decorator="@cuda.jit", above=""):
    lines = body.strip().replace("; ", "\n").splitlines()
    return "\n    ".join([f"{above}\n{decorator}\ndef f({parameters}):", *lines])


@pytest.mark.parametrize("name", ["shade_counts", "tile_product", "walk_reach"])
def test_samples_come_close_to_their_experts(name):
    sample = CORPUS / "cuda" / name
    sides = rewritten(sample / "kernel.py").rewritten, (sample / "expert.py").read_bytes()
    ours, best = (traffic(m[name], m["LAUNCH"], m["make_args"]()) for m in map(load, sides))
    assert all(count <= 1.2 * best.counts()[what] for what, count in ours.counts().items())


GRID = "i, j = cuda.grid(2); "
SWAP = only("cuda-swap-threads")


@pytest.mark.parametrize(
    ("body", "shape", "launch"),
    [
        (GRID + "out[i][j] += 100 * i + j", (6, 10), ((2, 2), (3, 5))),
        (GRID + "out[i, j] += 100 * cuda.threadIdx.x + cuda.threadIdx.y", (8, 1), (2, 4)),
        (GRID + "cuda.atomic.add(out, (0, j), out[i, j] * 0 + i)", (4, 6), (1, (4, 6, 2))),
        ("i, j, k = cuda.grid(3); out[i, j, k] += i + 9 * j + 81 * k", (4, 3, 5), (2, (2, 3, 5))),
    ],
)
def test_every_thread_of_any_block_keeps_one_place(body, shape, launch):
    signature = f'@cuda.jit("void(i8[{":, " * (len(shape) - 1)}::1])")'
    code, call = kernel("out", body, signature), lambda: (np.zeros(shape, np.int64),)
    assert "thread_x" in assert_same_launch(code, call, launch=launch, **SWAP)


LANE = "@cuda.jit(device=True)\ndef lane():\n    return cuda.threadIdx.x\n"


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("out[i, j] = cuda.laneid", "numbered"),
        ("out[i, j] = cuda.shfl_down_sync(-1, i, 1)", "numbered"),
        ("out[i, j] = lane()", "numbered"),
        ("out[i, j] = cuda.atomic.add(n, 0, 1)", "numbered"),
        ("cuda.atomic.add(n, 0, out[i, j])", "numbered"),
        ("print(out[i, j])", "numbered"),
        ("out[i, j] = 1; cuda.atomic.add(n, 0, 1); cuda.atomic.max(n, 0, i)", ""),
        ("index = cuda.threadIdx; out[i, j] = 1", "numbered"),
        ("out[i, j] = cuda.clz(cuda.threadIdx.x)", "int32"),
        ("out[i, j] = out[i - 1, j]", "race"),
        ("out[j, i] = n[i, j]", ""),
    ],
)
def test_threads_stay_where_their_numbering_could_show(rest, reason):
    assert_left_alone(kernel("out, n", GRID + rest, above=LANE), reason, **SWAP)


DRAW = "cuda.random.xoroshiro128p_uniform_float64(states, i)"
UNFIT = "x.ndim != 1 or states.ndim != 1 or _overlap(states, x)"
APART = f"if {UNFIT}:;     print('no');     return; i = cuda.grid(1); "
STATE = only("cuda-random-state")


def drawing(body):
    return kernel("states, x, n", APART + body, above=OVERLAP.text())


def states_and(count, n):
    def arguments():
        seeds = np.random.default_rng(0).integers(1, 2**63, 2 * count, np.uint64)
        return seeds.view(xoroshiro128p_dtype), np.zeros(8), n

    return arguments


def test_the_same_numbers_are_drawn_and_a_thread_that_draws_none_touches_no_state():
    other = DRAW.replace("uniform_float64", "normal_float32")
    body = f"for k in range(i, n):;     x[i] += {DRAW};     if k > 3: x[i] -= {other}"
    text = assert_same_launch(drawing(body), states_and(5, 5), states_and(0, 0), **STATE)
    assert "normal_float32(state, 0)" in text
    assert "if i < np.int64(n):" in text


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"if x[k] > 0: x[i] = {DRAW}", "draw nothing"),
        (f"x[i] = {DRAW} if x[k] > 0 else 1.0", "draw nothing"),
        (f"x[i] = {DRAW};     if x[k] > 0: return", "end the thread"),
        (f"x[i] = {DRAW};     x[i] += (1.0, 2.0)[k]", "end the thread"),
        (f"x[i] = {DRAW};     cuda.syncthreads()", "barrier"),
        (f"x[i] = {DRAW} + {DRAW.replace(', i', ', k')}", "another way"),
        (f"x[i] = {DRAW} + {DRAW.replace('states', 'same')}", "another way"),
        (f"x[i] = {DRAW} + states[i]['s0']", ""),
        (f"n[i] = {DRAW}", "do not overlap"),
        (f"x[i] = {DRAW};     i += 1", ""),
        (f"total = {DRAW}", ""),
    ],
)
def test_a_state_stays_in_memory(body, reason):
    code = drawing(f"same = states; for k in range(99):;     {body}")
    assert_left_alone(code, reason, **STATE)


HISTOGRAM = "for k in range(cuda.grid(1), len(x), cuda.gridsize(1)):;     {}"


@pytest.mark.parametrize(
    ("bins", "dtype", "launch"), [(7, np.int32, (3, (4, 2))), (2000, np.uint64, (2, 5))]
)
def test_negative_bins_and_blocks_of_several_rows_sum_alike(bins, dtype, launch):
    code = kernel("x, counts", HISTOGRAM.format("cuda.atomic.add(counts, x[k] % 7 - 3, x[k])"))
    text = assert_same_tuned_launch(
        code, lambda: (data(50, dtype=np.int64), np.ones(bins, dtype)), launch
    )
    room = 1024 if bins < 1024 else 4096
    assert f"cuda.shared.array({room}, np.{dtype.__name__})[:counts.shape[0]]" in text
    assert f"counts.shape[0] > {room}" in text
    longer = data(50, dtype=np.int64), np.ones(room + 1, dtype)
    assert launch_on_host(load(text)["f"], (1, 2), longer).prints == 2


ADD = "cuda.atomic.add(counts, x[k], 1)"
CHECKED = "@cuda.jit(device=True)\ndef checked(v):\n    assert v < 200\n    return v\n"


@pytest.mark.parametrize(
    ("body", "dtype"),
    [
        (HISTOGRAM.format(ADD), np.float32),
        (HISTOGRAM.format(f"x[k] = {ADD}"), np.int32),
        (HISTOGRAM.format(f"if counts[x[k]] < 2: {ADD}"), np.int32),
        (HISTOGRAM.format(f"{ADD};     cuda.atomic.max(counts, 0, k)"), np.int32),
        (HISTOGRAM.format(f"{ADD};     checked(x[k])"), np.int32),
        (f"k = cuda.grid(1); if k >= len(x):;     return; {ADD}", np.int32),
        (f"if cuda.threadIdx.x > 2:;     print('no');     return; k = 0; {ADD}", np.int32),
        (f"k = cuda.grid(1); {ADD}; cuda.threadfence()", np.int32),
        (f"k = cuda.grid(1); {ADD}; x[k] = max(x[:k])", np.int32),
        (f"k = cuda.grid(1); {ADD}; x[k] = (1, 2, 3)[k]", np.int32),
        (f"k = cuda.grid(1); {ADD}; a, b = x[k : k + 2]", np.int32),
        (f"k = range = cuda.grid(1); {ADD}", np.int32),
    ],
)
def test_atomics_stay_global(body, dtype):
    code = kernel("x, counts", body, above=CHECKED)
    _, after = tuned(code, (np.arange(8, dtype=np.uint8), np.zeros(256, dtype)))
    assert "shared" not in after


def test_a_stub_is_named_through_its_module_though_it_was_imported():
    code = kernel(
        "x, counts", HISTOGRAM.format(ADD), above="from numba.cuda import blockDim, shared"
    )
    arguments = np.arange(8, dtype=np.uint8), np.zeros(256, np.int32)
    assert "cuda.shared.array" in assert_same_tuned_launch(
        code,
        lambda: tuple(map(np.copy, arguments)),
    )
