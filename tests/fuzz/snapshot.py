"""Writes what kfix makes of many inputs, so that `diff -r` can show that a refactor changed none.

    python tests/fuzz/snapshot.py FOLDER [TREE...] [--kernels N]

It covers the corpus, seeded generated kernels and each TREE. No kernel is compiled.
"""

import argparse
import importlib
import sys
import warnings
from collections.abc import Iterator
from itertools import chain, cycle, islice
from pathlib import Path

from check import rewrite_of
from generation.generator import generate, rules_that_rewrite
from generation.traps import TRAPS
from kfix.api import rewrite_bytes
from kfix.errors import InputError
from kfix.report.diff import unified_diff
from kfix.results import FileResult
from kfix.settings import Settings

TESTS = Path(__file__).parents[1]
MEASURED = Settings(is_measured=True, allow=frozenset({"rounding"}))


def described(result: FileResult) -> str:
    diff = unified_diff(result).decode(errors="backslashreplace")
    return "\n".join([diff, *map(repr, result.findings), ""])


def of_file(path: Path, settings: Settings) -> str:
    try:
        return described(rewrite_bytes(path.read_bytes(), path, settings, path.name))
    except InputError as error:
        return str(error)


def of_corpus() -> Iterator[tuple[str, str]]:
    sys.path.insert(0, str(TESTS))
    corpus = importlib.import_module("corpus_files")
    for path in corpus.CASES:
        name = path.relative_to(corpus.CORPUS).as_posix()
        yield f"{name}.plain", of_file(path, Settings())
        yield f"{name}.measured", of_file(path, MEASURED)
        if path.parent.parent.name in corpus.TUNED_SUITES:
            yield f"{name}.tuned", described(corpus.rewritten(path))


def of_generated(count: int) -> Iterator[tuple[str, str]]:
    aims = cycle([*rules_that_rewrite(), *TRAPS])
    for number, aim in enumerate(islice(aims, count)):
        case = generate(f"0:{number}:{aim}")
        plain = rewrite_bytes(case.source.encode(), settings=case.settings)
        observed = rewrite_of(case).text if case.facts == "observed" else ""
        yield f"generated/{number}-{aim}", described(plain) + observed


def of_tree(tree: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(tree.rglob("*.py")):
        if (text := of_file(path, Settings())).strip():
            yield f"{tree.name}/{path.relative_to(tree).as_posix()}", text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trees", type=Path, nargs="*")
    parser.add_argument("--kernels", type=int, default=600, help="generated ones")
    parser.add_argument("--no-corpus", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    corpus = () if given.no_corpus else of_corpus()
    for name, text in chain(corpus, of_generated(given.kernels), *map(of_tree, given.trees)):
        file = given.folder / f"{name}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
