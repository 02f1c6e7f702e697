"""How far `tune` has come: a bar on a terminal, and a line for each step elsewhere."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kfix.cli.console import tell
from kfix.tune.attempts import Effort

if TYPE_CHECKING:
    from rich.progress import Progress


class Lines:
    def stage(self, text: str) -> None:
        tell(text)

    def candidate(self, effort: Effort) -> None:
        self.stage(_counts(effort))


class Bar(Lines):
    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("", total=None)

    def stage(self, text: str) -> None:
        self._bar.update(self._task, description=text)

    def candidate(self, effort: Effort) -> None:
        self._bar.update(self._task, completed=effort.kernels_done, total=effort.kernels + 1)
        self.stage(_counts(effort))


@contextmanager
def search_progress() -> Iterator[Lines]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # It is drawn seldom, since kernels are being timed.
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, refresh_per_second=2) as bar:
        yield Bar(bar)


def _counts(effort: Effort) -> str:
    done = f"{min(effort.kernels_done + 1, effort.kernels)} of {effort.kernels}"
    return f"kernel {done}, candidate {effort.candidates}: {effort.kernel}"
