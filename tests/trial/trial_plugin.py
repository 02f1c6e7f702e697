"""A pytest plugin, copied beside each package: seeds its tests, and notes what they did."""

import json
import os
import random
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numba.core import event

_outcomes: dict[str, str] = {}
_reached: dict[str, str] = {}  # each function, and the test that first compiled or simulated it
_unseeded_generator = np.random.default_rng


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Passes run for ufuncs and callees too, and not for what comes from a cache."""

    def on_start(self, started: Any) -> None:
        _reach(started.data["module"], started.data["qualname"])

    def on_end(self, ended: Any) -> None:
        pass


def _reach(module: str, name: str) -> None:
    _reached.setdefault(f"{module}:{name}", os.environ.get("PYTEST_CURRENT_TEST", ""))


def _watch_simulator() -> None:
    from numba.cuda.simulator.kernel import FakeCUDAKernel

    call = FakeCUDAKernel.__call__

    def watched(kernel: Any, *arguments: Any) -> Any:
        _reach(kernel.fn.__module__, kernel.fn.__qualname__)
        return call(kernel, *arguments)

    FakeCUDAKernel.__call__ = watched


def _seed(name: str) -> None:
    seed = zlib.crc32(name.encode())
    random.seed(seed)
    np.random.seed(seed)


def _seeded_generator(seed: Any = None) -> np.random.Generator:
    return _unseeded_generator(random.getrandbits(64) if seed is None else seed)


# On import, since a conftest.py may load the package before any hook runs.
_seed("")
np.random.default_rng = _seeded_generator
event.register("numba:run_pass", _CompileListener())
if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
    _watch_simulator()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--trial-report", type=Path, help="where to write what happened")
    parser.addoption("--trial-without", type=Path, help="a JSON list of tests to leave out")


def pytest_collectstart(collector: pytest.Collector) -> None:
    _seed(collector.nodeid)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if listing := config.getoption("trial_without"):
        unwanted = set(json.loads(listing.read_text()))
        items[:] = [item for item in items if item.nodeid not in unwanted]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    _seed(item.nodeid)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    is_telling = report.when == "call" or not report.passed
    if is_telling and _outcomes.get(report.nodeid) != "failed":
        _outcomes[report.nodeid] = report.outcome


def pytest_sessionfinish(session: pytest.Session) -> None:
    if path := session.config.getoption("trial_report"):
        path.write_text(json.dumps({"outcomes": _outcomes, "reached": _reached}, indent=1))
