"""Going through the files of one run. A bad file is reported and the others are still processed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kfix import api
from kfix.cli.console import has_colour, print_error, tell
from kfix.cli.flags import Flags, rule_names
from kfix.cli.workers import Answer, Job, answers
from kfix.config import REVIEW_FORMATS, Config, Configs
from kfix.errors import InputError
from kfix.report.terminal import finding_line, printable, shown_findings
from kfix.results import FileResult
from kfix.settings import Settings
from kfix.source import disk
from kfix.source.finder import is_excluded, python_files
from kfix.source.ignores import Patterns

if TYPE_CHECKING:
    from kfix.source.history import History


def _history(revision: str) -> History:
    from kfix.source.history import History  # the hook can do without

    return History(revision, "--changed-since", from_fork=True)


class Run:
    def __init__(self, flags: Flags, first: Path, rewrites: bool = True) -> None:
        """Without `rewrites`, kernels are found but no rule is tried."""
        self._flags, self._configs, self._rewrites = flags, Configs(rule_names), rewrites
        self._history = None if flags.changed_since is None else _history(flags.changed_since)
        self._touched: dict[Path, frozenset[str]] = {}
        self._named: set[str] = set()
        self.errors: list[InputError] = []
        self._told: set[str] = set()
        self._habits: set[str] = set()
        try:
            self._config = self._config_for(first)
        except InputError:
            self._config = Config(first)  # reported with the first file that it concerns
        self.explain: bool = flags.explain or self.option("explain", False)
        self.output_format: str = flags.output_format or self.option("output-format", "text")
        self.is_text, self.is_json = self.output_format == "text", self.output_format == "json"
        self.is_review = self.output_format in REVIEW_FORMATS

    def option(self, key: str, default: Any) -> Any:
        """What concerns the whole run comes from the settings of its first path."""
        return self._config.values.get(key, default)

    def fail(self, error: InputError) -> None:
        if str(error) not in self._told:
            self._told.add(str(error))
            self.errors.append(error)
            print_error(error)

    def tell_findings(self, result: FileResult) -> None:
        for finding in shown_findings(result, self.explain) if self.is_text else ():
            tell(finding_line(result, finding, has_colour(sys.stderr)))

    def results(self, paths: Sequence[Path], *, at_once: bool = False) -> Iterator[FileResult]:
        """`at_once` is for writing: a file gives facts to others, so all are read before that."""
        self._named = set(map(os.path.realpath, paths))
        entries = list(self._jobs(paths))
        with closing(answers([entry for entry in entries if isinstance(entry, Job)])) as lazy:
            ready = iter(list(lazy)) if at_once else lazy
            for entry in entries:
                answer = self._excused(entry, next(ready)) if isinstance(entry, Job) else entry
                if isinstance(answer, InputError):
                    self.fail(answer)
                elif answer:
                    yield self._without_repeats(answer)

    def _without_repeats(self, result: FileResult) -> FileResult:
        kept = tuple(finding for finding in result.findings if finding.habit not in self._habits)
        self._habits.update(finding.habit for finding in kept if finding.habit)
        return replace(result, findings=kept)

    def _jobs(self, paths: Sequence[Path]) -> Iterator[Job | InputError]:
        seen: set[str] = set()
        for found in (file for named in paths for file in self._files(named)):
            if isinstance(found, InputError):
                yield found
            elif (real := os.path.realpath(found)) not in seen:
                seen.add(real)
                try:
                    yield self._job(disk.read(found), found)
                except InputError as error:
                    yield error

    def result_of_stdin(self, path: Path | None) -> FileResult:
        data = disk.read_stream(sys.stdin.buffer, str(path or "-"))
        if path is None and self._history:
            raise InputError("with standard input, --changed-since needs --stdin-filename")
        if path is None:
            return api.rewrite_bytes(data, None, self._flags.settings(self._config_for(Path())))
        if self._is_forced_out(path):
            return FileResult(path.as_posix(), data, data)
        job = self._job(data, path, is_on_disk=False)
        return api.rewrite_bytes(data, path, job.settings)

    def _job(self, data: bytes, path: Path, is_on_disk: bool = True) -> Job:
        settings = self.settings_for(path)
        if self._history and is_on_disk and self._history.is_unchanged(path):
            self._touched[path] = frozenset()
        elif self._history:
            earlier = self._history.contents(path)
            self._touched[path] = frozenset()
            with suppress(InputError):  # the job meets the same fault
                self._touched[path] = api.touched_kernels(data, earlier, path, settings)
        return Job(data, path, self.settings_for(path))

    def _excused(self, job: Job, answer: Answer) -> Answer | None:
        """None for a file that a walk came upon, and that is nothing to do with Numba."""
        if not isinstance(answer, InputError):
            return answer
        is_named = os.path.realpath(job.path) in self._named
        if not is_named and api.is_foreign(job.data, job.path, job.settings):
            if self.explain and self.is_text:
                tell(printable(f"{answer.place}: passed over: {answer.message}"))
            return None
        if self._history and self._history.is_unchanged(job.path):  # an old fault, not this run's
            return FileResult(job.path.as_posix(), job.data, job.data)
        return answer

    def settings_for(self, path: Path) -> Settings:
        """Once the file has been read, these name the kernels that `--changed-since` leaves."""
        settings = self._flags.settings(self._config_for(path))
        select = settings.select if self._rewrites else frozenset()
        return replace(settings, select=select, kernels=self._touched.get(path))

    def save(self, result: FileResult) -> bool:
        """Whether the file now holds the result."""
        try:
            if result.changed:
                from kfix.measure.process import unwinding_on_termination  # with `subprocess`

                before, after = map(result.saved, (result.original, result.rewritten))
                with unwinding_on_termination():
                    disk.replace(Path(result.path), before, after)
        except InputError as error:
            self.fail(error)
            return False
        return True

    def _files(self, path: Path) -> Iterable[Path | InputError]:
        try:
            if self._is_forced_out(path):
                return []
        except InputError as error:
            return [error]
        if not os.path.isdir(path):
            return [path]
        return python_files(path, self._exclude_for, submodules=self._history is None)

    def _exclude_for(self, folder: Path) -> Patterns:
        return self._configs.for_folder(folder).exclude

    def _is_forced_out(self, path: Path) -> bool:
        config = self._config_for(path)
        forced = self._flags.force_exclude or config.values.get("force-exclude", False)
        return bool(forced) and is_excluded(path, config.exclude)

    def _config_for(self, path: Path) -> Config:
        return self._configs.for_folder(path if os.path.isdir(path) else path.parent)
