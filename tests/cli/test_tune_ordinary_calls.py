"""Calls that the workload did not make still work after the real command has run."""

from pathlib import Path

import numba
import numpy as np

from cuda_kit import launched
from kit import bits, data, load, module_text

SOURCE = module_text("""
    @njit(fastmath=True)
    def settle(n, steps, span, start, pull, goal, shake):
        np.random.seed(1)
        dt = span / steps
        level = np.full(n, start)
        for t in range(steps):
            kick = np.random.standard_normal(n)
            live = np.maximum(level, 0.0)
            level += pull * (goal - live) * dt + shake * live * kick
        return level

    @njit
    def double(x, out):
        for i in range(x.shape[0]):
            out[i] = 2.0 * x[i]

    @njit
    def ramp(x, n):
        for i in range(x.shape[0]):
            x[i] += np.array([n, i, 1])

    @njit
    def damp(x, rate=1):
        for i in range(x.shape[0]):
            x[i] -= np.array([rate, 0.5 * rate, 0.0])

    @njit
    def tone(height, w):
        s = 0.0
        for i in range(height.shape[0]):
            for j in range(w.shape[0]):
                s += height[i] * math.sin(w[j])
        return s

    @cuda.jit
    def tones(height, w, out):
        out[0] = tone(height, w)

    def run():
        settle(8, 50, 1.0, 0.5, 2.0, 1.0, 1e-4)
        double(np.ones((4, 3)), np.empty((4, 3)))
        ramp(np.ones((4, 3)), np.int64(3))
        damp(np.ones((4, 3)), 0.25)
        tone(np.ones(3), np.ones(4))
""")
CALLS = {
    "settle": lambda: (8, 50, 2, 0.5, 2, 1, 0),
    "double": lambda: ((x := data(4, 3)), x),
    "ramp": lambda: (data(4, 3), np.int64(3)),
    "damp": lambda: (data(4, 3),),
}


def test_ordinary_calls_work_after_tune(kfix, monkeypatch):
    path = Path("k.py")
    path.write_text(SOURCE)
    run = kfix("tune", "k.py", "--call", "run()", "--min-gain", "0", "--write")
    assert run.status == 0, run.err
    tuned = path.read_text()
    assert all(f'"{name} needs' in tuned for name in CALLS)

    launches = (
        launched(load(text)["tones"], (1, 1), (data(3), data(4), data(1)))
        for text in (SOURCE, tuned)
    )
    assert next(launches) == next(launches)

    for is_off in (False, True):
        monkeypatch.setattr(numba.config, "DISABLE_JIT", is_off)
        old, new = load(SOURCE), load(tuned)
        for name, call in CALLS.items():
            if name == "settle":  # `fastmath` lets LLVM round as it likes
                np.testing.assert_allclose(new[name](*call()), old[name](*call()), rtol=1e-12)
                continue
            old[name](*(expected := call()))
            new[name](*(got := call()))
            assert bits(got) == bits(expected)
