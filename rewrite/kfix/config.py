"""`[tool.kfix]` in the nearest pyproject.toml that has it."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kfix.discover.decorators import wrapper_call
from kfix.errors import InputError
from kfix.source.finder import absolute
from kfix.source.ignores import Patterns

ALLOWANCES = ("rounding", "threads")
INDEX_BITS = (32, 64)
REVIEW_FORMATS = ("github", "rdjson", "sarif", "markdown")
OUTPUT_FORMATS = ("text", "json", *REVIEW_FORMATS)
ARCH_COMPLAINT = "expected a CUDA architecture, such as 90 or sm_90"


@dataclass(frozen=True)
class Config:
    """Checked values, under their keys in the file."""

    root: Path
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def exclude(self) -> Patterns:
        written = self.values.get("exclude", ())
        return Patterns(self.root, tuple(re.sub(r"^\./", "/", pattern) for pattern in written))


def unknown(kind: str, word: object, known: Collection[object]) -> str | None:
    """The complaint if `word` is not one of `known`."""
    if any(word == option and type(word) is type(option) for option in known):
        return None
    options = [str(option) for option in known]
    if isinstance(word, str) and word in options:
        return f"unknown {kind} {word!r}; write it without quotes"
    close = get_close_matches(str(word), options, n=1, cutoff=0.7)
    advice = f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(options)}"
    return f"unknown {kind} {word!r}; {advice}"


def architecture(value: object) -> int | None:
    """90 for 90, "90" or "sm_90"; None for what names no CUDA architecture."""
    found = re.fullmatch(r"(?:sm_)?([1-9][0-9]{1,2})", str(value))
    return int(found[1]) if found else None


def checks(rule_names: Callable[[], Collection[str]]) -> dict[str, Callable[[Any], str | None]]:
    """For each key, what gives the complaint about a bad value."""
    return {
        "select": lambda value: _words(value, "rule", rule_names()),
        "ignore": lambda value: _words(value, "rule", rule_names()),
        "allow": lambda value: _words(value, "allowance", ALLOWANCES),
        "exclude": lambda value: _words(value, "pattern", None),
        "index-bits": lambda value: unknown("width", value, INDEX_BITS),
        "output-format": lambda value: unknown("format", value, OUTPUT_FORMATS),
        "explain": _flag,
        "force-exclude": _flag,
        "fail-if-slower": _flag,
        "line-length": lambda value: _number(value, (int,), 20),
        "tolerance": lambda value: _number(value, (int, float), 0),
        "timeout": lambda value: _number(value, (int, float), 1),
        "memory-budget": lambda value: _number(value, (int,), 1),
        "min-gain": lambda value: _number(value, (int, float), 0),
        "time-budget": lambda value: _number(value, (int, float), 0),
        "arch": lambda value: None if architecture(value) else ARCH_COMPLAINT,
        "wrappers": _wrappers,
    }


class Configs:
    def __init__(self, rule_names: Callable[[], Collection[str]]) -> None:
        self._found: dict[Path, Config | InputError] = {}
        self._checks = checks(rule_names)

    def for_folder(self, folder: Path) -> Config:
        folder = absolute(folder)
        if folder not in self._found:
            try:
                self._found[folder] = self._search(folder)
            except InputError as error:
                self._found[folder] = error
        if isinstance(found := self._found[folder], InputError):
            raise found
        return found

    def _search(self, folder: Path) -> Config:
        file = folder / "pyproject.toml"
        text, tools = _read(file)
        if "kfix" in tools:
            config = Config(folder, self._checked(tools["kfix"], file, text))
        else:
            config = Config(folder) if folder.parent == folder else self.for_folder(folder.parent)
        for formatter in ("ruff", "black"):
            table = tools.get(formatter)
            length = table.get("line-length") if isinstance(table, dict) else None
            if not _number(length, (int,), 20):
                return Config(config.root, {"line-length": length, **config.values})
        return config

    def _checked(self, table: object, file: Path, text: str) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise InputError("`tool.kfix` must be a table", _shown(file), _line_of("kfix", text))
        for key, value in table.items():
            complaint = unknown("key", key, self._checks)
            if complaint or (complaint := self._checks[key](value)):
                subject = f"[tool.kfix] {key}" if key in self._checks else "[tool.kfix]"
                raise InputError(f"{subject}: {complaint}", _shown(file), _line_of(key, text))
        return table


def _read(file: Path) -> tuple[str, Mapping[str, Any]]:
    try:
        data = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return "", {}
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", _shown(file)) from None
    try:
        text = data.decode("utf-8-sig")
        tools = tomllib.loads(text).get("tool")
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        if b"kfix" not in data.replace(b"\0", b""):
            return "", {}  # broken, but not ours
        if isinstance(error, UnicodeDecodeError):
            raise InputError("not valid UTF-8, as TOML must be", _shown(file)) from None
        place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        message = f"not valid TOML: {str(error).removesuffix(place[0] if place else '')}"
        line, column = map(int, place.groups()) if place else (0, 0)
        raise InputError(
            message + _unseen(text, line, column), _shown(file), line, column
        ) from None
    except (RecursionError, ValueError):
        raise InputError("the TOML is too deep, or has too long a number", _shown(file)) from None
    return text, tools if isinstance(tools, dict) else {}


def _unseen(text: str, line: int, column: int) -> str:
    """Names the character at fault, if an editor would not show it."""
    found = text.replace("\r\n", "\n").split("\n")[line - 1][column - 1 : column]
    if found == "\r":
        return "; lines must end in LF or CRLF, not in CR"
    return "" if found.isprintable() else f"; there is an invisible U+{ord(found):04X} here"


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _line_of(key: str, text: str) -> int:
    start = max(0, text.find("tool.kfix"))
    found = re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?\s*[=.\]]").search(text, start)
    return text.count("\n", 0, found.start() if found else start) + 1


def _words(value: object, kind: str, known: Collection[str] | None) -> str | None:
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        return "expected a list of strings"
    return (
        next(filter(None, (unknown(kind, word, known) for word in value)), None) if known else None
    )


def _flag(value: object) -> str | None:
    return None if isinstance(value, bool) else "expected true or false"


def _number(value: Any, kinds: tuple[type, ...], least: int) -> str | None:
    return (
        None if type(value) in kinds and value >= least else f"expected a number, at least {least}"
    )


def _wrappers(value: object) -> str | None:
    example = 'as in wrappers = { compile_gpu = "cuda.jit" }'
    if not isinstance(value, dict):
        return f"expected a table, {example}"
    for name, decorator in value.items():
        if isinstance(decorator, dict):
            return f"put the dotted name that starts with '{name}' in quotes"
        if not isinstance(decorator, str) or not wrapper_call(decorator):
            return f"'{name}' must stand for a Numba decorator, {example}"
    return None
