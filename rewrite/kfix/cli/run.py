"""Going through the files of one run. A bad file is reported and the others are still processed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kfix import api
from kfix.cli.console import has_colour, print_error, tell
from kfix.cli.flags import Flags, rule_names
from kfix.config import REVIEW_FORMATS, Config, Configs
from kfix.errors import InputError
from kfix.report.terminal import finding_line, shown_findings
from kfix.results import FileResult
from kfix.settings import Settings
from kfix.source import disk
from kfix.source.finder import Patterns, is_excluded, python_files

if TYPE_CHECKING:
    from kfix.source.history import History


def _history(revision: str) -> History:
    from kfix.source.history import History  # with `subprocess`, which the hook can do without

    return History(revision, "--changed-since", from_fork=True)


class Run:
    def __init__(self, flags: Flags, first: Path, rewrites: bool = True) -> None:
        """Without `rewrites`, kernels are found but no rule is tried."""
        self._flags, self._configs, self._rewrites = flags, Configs(rule_names), rewrites
        self._history = None if flags.changed_since is None else _history(flags.changed_since)
        self._touched: dict[Path, frozenset[str]] = {}
        self.errors: list[InputError] = []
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
        if str(error) not in map(str, self.errors):
            self.errors.append(error)
            print_error(error)

    def tell_findings(self, result: FileResult) -> None:
        for finding in shown_findings(result, self.explain) if self.is_text else ():
            tell(finding_line(result, finding, has_colour(sys.stderr)))

    def results(self, paths: Sequence[Path]) -> Iterator[FileResult]:
        seen: set[str] = set()
        for path in (file for named in paths for file in self._files(named)):
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                try:
                    yield self._rewritten(disk.read(path), path)
                except InputError as error:
                    self.fail(error)

    def result_of_stdin(self, path: Path | None) -> FileResult:
        data = sys.stdin.buffer.read()
        if path is None and self._history:
            raise InputError("with standard input, --changed-since needs --stdin-filename")
        if path is None:
            return api.rewrite_bytes(data, None, self._flags.settings(self._config_for(Path())))
        if self._is_forced_out(path):
            return FileResult(path.as_posix(), data, data)
        return self._rewritten(data, path, is_on_disk=False)

    def _rewritten(self, data: bytes, path: Path, is_on_disk: bool = True) -> FileResult:
        settings = self.settings_for(path)
        is_untouched = self._history and is_on_disk and self._history.is_unchanged(path)
        if is_untouched:
            self._touched[path] = frozenset()
        elif self._history:
            earlier = self._history.contents(path)
            self._touched[path] = api.touched_kernels(data, earlier, path, settings)
        try:
            return api.rewrite_bytes(data, path, self.settings_for(path))
        except InputError:
            if is_untouched:  # a fault that is older than the revision is not this run's concern
                return FileResult(path.as_posix(), data, data)
            raise

    def settings_for(self, path: Path) -> Settings:
        """Once the file has been read, these name the kernels that `--changed-since` leaves."""
        settings = self._flags.settings(self._config_for(path))
        select = settings.select if self._rewrites else frozenset()
        return replace(settings, select=select, kernels=self._touched.get(path))

    def save(self, result: FileResult) -> bool:
        """Whether the file now holds the result."""
        try:
            if result.changed:
                before, after = map(result.saved, (result.original, result.rewritten))
                disk.replace(Path(result.path), before, after)
        except InputError as error:
            self.fail(error)
            return False
        return True

    def _files(self, path: Path) -> Iterator[Path]:
        try:
            if self._is_forced_out(path):
                return
        except InputError as error:
            self.fail(error)
            return
        for found in python_files(path, self._exclude_for) if os.path.isdir(path) else [path]:
            if isinstance(found, InputError):
                self.fail(found)
            else:
                yield found

    def _exclude_for(self, folder: Path) -> Patterns:
        return self._configs.for_folder(folder).exclude

    def _is_forced_out(self, path: Path) -> bool:
        config = self._config_for(path)
        forced = self._flags.force_exclude or config.values.get("force-exclude", False)
        return bool(forced) and is_excluded(path, config.exclude)

    def _config_for(self, path: Path) -> Config:
        return self._configs.for_folder(path if os.path.isdir(path) else path.parent)
