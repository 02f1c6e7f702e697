"""Tells kfix what the replay is doing, so that a crash or a hang can be laid at the right door."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..journal import Journal
from .sources import Side


class Stages:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._current: dict[str, Any] = {}
        self._depth = 0
        self._compile_began = 0.0
        self._counting = False
        self._derived: str | None = None
        self.compile_seconds = 0.0

    def report_to(self, journal: Journal) -> None:
        self._journal, self._current = journal, {}

    @contextmanager
    def on_derived_input(self, name: str) -> Iterator[None]:
        self._derived = name
        try:
            yield
        finally:
            self._derived = None

    def enter(self, text: str, side: Side | None, call: int, patience: float | None = None) -> None:
        """Staying in a stage for longer than `patience` seconds is a hang."""
        stage = {"text": text, "side": side, "call": call, "patience": patience}
        self._current = {**stage, "derived": self._derived}
        self._journal.write("stage", **self._current)

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Count compilation here as the kernel's; rebuilding a typed list compiles too."""
        self._counting = True
        try:
            yield
        finally:
            self._counting = False

    def start_compiling(self) -> None:
        self._depth += 1
        if self._depth == 1 and self._current:
            text = f"compiling the {self._current['side'] or 'kernel'}"
            self._journal.write("stage", **{**self._current, "text": text, "patience": None})
            self._compile_began = time.perf_counter()

    def stop_compiling(self) -> None:
        self._depth -= 1
        if self._depth == 0 and self._current:
            if self._counting:
                self.compile_seconds += time.perf_counter() - self._compile_began
            self._journal.write("stage", **self._current)

    @contextmanager
    def compiling(self, *, counted: bool) -> Iterator[None]:
        self._counting = counted
        self.start_compiling()
        try:
            yield
        finally:
            self.stop_compiling()
            self._counting = False
