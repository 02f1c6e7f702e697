"""The flags that commands share, and how they combine with `[tool.kfix]`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kfix import api
from kfix.config import ALLOWANCES, INDEX_BITS, OUTPUT_FORMATS, Config, unknown
from kfix.errors import InputError
from kfix.settings import Settings


def rule_names() -> list[str]:
    return [rule.name for rule in api.all_rules()]


@dataclass(frozen=True)
class Flags:
    select: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    allow: Sequence[str] | None = None
    index_bits: int | None = None
    explain: bool = False
    output_format: str | None = None
    force_exclude: bool = False
    changed_since: str | None = None

    def __post_init__(self) -> None:
        rules = rule_names() if self.select or self.ignore else []
        _check("--select", "rule", _split(self.select), rules)
        _check("--ignore", "rule", _split(self.ignore), rules)
        _check("--allow", "allowance", _split(self.allow), ALLOWANCES)
        _check("--index-bits", "width", {self.index_bits} - {None}, INDEX_BITS)
        _check("--output-format", "format", {self.output_format} - {None}, OUTPUT_FORMATS)

    def settings(self, config: Config) -> Settings:
        """`--select` replaces the file's choice of rules; `--ignore` and `--allow` add to it."""
        values = config.values
        selected = _split(self.select) if self.select else values.get("select")
        return Settings(
            None if selected is None else frozenset(selected),
            _split(self.ignore) | frozenset(() if self.select else values.get("ignore", ())),
            _split(self.allow) | frozenset(values.get("allow", ())),
            self.index_bits or values.get("index-bits", 32),
            values.get("line-length"),
            values.get("wrappers", {}),
        )


def _split(words: Sequence[str] | None) -> frozenset[str]:
    return frozenset(" ".join(words or ()).replace(",", " ").split())


def _check(flag: str, kind: str, given: Collection[object], known: Collection[object]) -> None:
    for word in sorted(given, key=str):
        if complaint := unknown(kind, word, known):
            raise InputError(f"{flag}: {complaint}")
