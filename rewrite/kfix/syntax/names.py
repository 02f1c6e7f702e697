"""Names for new variables, as a person would pick them."""

from __future__ import annotations

import ast
import builtins
import keyword
from collections.abc import Callable, Iterable
from itertools import chain, count, islice

from kfix.syntax.tree import index_items, walk

_BUILTINS = frozenset(dir(builtins)) - {
    "_",
    "copyright",
    "credits",
    "exit",
    "help",
    "license",
    "quit",
}

_RESULTS = {
    "sum": "total",
    "max": "largest",
    "min": "smallest",
    "sqrt": "root",
    "dot": "product",
    **dict.fromkeys(("random", "rand", "randn", "standard_normal", "normal", "uniform"), "draw"),
    **{name: name for name in ("mean", "norm", "std")},
}


class NamePool:
    """Hands out names that nothing in the kernel or its module uses."""

    def __init__(self, is_taken: Callable[[str], bool]) -> None:
        self._is_taken = is_taken
        self._given: set[str] = set()

    def is_free(self, name: str) -> bool:
        is_reserved = keyword.iskeyword(name) or name in _BUILTINS
        return not (is_reserved or name in self._given or self._is_taken(name))

    def fresh(self, *preferred: str) -> str:
        """The first of the names that is free, or else the first with a number."""
        numbered = (f"{preferred[0]}{_joint(preferred[0])}{n}" for n in count(2))
        return self.reserve(next(filter(self.is_free, chain(preferred, numbered))))

    def reserve(self, name: str) -> str:
        self._given.add(name)
        return name

    def release(self, name: str) -> None:
        """For a loop variable, once its loop is written."""
        self._given.discard(name)

    def components(self, stem: str, suffixes: Iterable[str]) -> list[str]:
        """One name for each element of a short array: `d0`, `d1`, `d2`."""
        suffixes = list(suffixes)
        joints = chain((_joint(stem), "_"), (f"_{n}_" for n in count(2)))
        candidates = ([f"{stem}{joint}{suffix}" for suffix in suffixes] for joint in joints)
        return [
            self.reserve(name) for name in next(c for c in candidates if all(map(self.is_free, c)))
        ]

    def counter(self, reusable: Callable[[str], bool], preferred: str) -> str:
        """A loop variable. One that other loops use will do if `reusable` says so."""
        for name in (*preferred, *(letter * 2 for letter in preferred)):
            if self.is_free(name) or (name not in self._given and reusable(name)):
                return self.reserve(name)
        return self.fresh(preferred[0])


def describe(node: ast.expr) -> str | None:
    """A name that says what a short expression is: `mass[j]` is `mass_j`."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(attr=name):
            return name
        case ast.Call(func=ast.Attribute(attr="copy", value=source)):
            return describe(source)
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return _RESULTS.get(name, f"{name.lstrip('_')}_value") if name.isidentifier() else None
        case ast.Subscript(value=base) if stem := describe(base):
            items = [item for item in index_items(node) if not isinstance(item, ast.Slice)]
            words = [
                ast.unparse(item) for item in items if isinstance(item, (ast.Name, ast.Constant))
            ]
            if words and len(words) == len(items) and all(map(_is_word, words)):
                return f"{stem}_{('' if max(map(len, words)) == 1 else '_').join(words)}"
    return None


def _is_word(text: str) -> bool:
    return text.isalnum() and text != "None"


def describe_product(node: ast.expr) -> tuple[str, ...]:
    """Names for a computed array, best first: `F @ P` is `FP`."""
    names = [part.id for part in walk(node) if isinstance(part, ast.Name)]
    if isinstance(node, ast.BinOp) and len(names) == 2 and all(len(name) <= 2 for name in names):
        return "".join(names), "product"
    return ("product",) if isinstance(getattr(node, "op", None), ast.MatMult) else ("values",)


def describe_result(node: ast.expr) -> list[str]:
    """Names for an expression with a call or a power in it, best first: `exp_t`, `exp_term`."""
    call = next((part for part in walk(node) if isinstance(part, ast.Call)), None)
    function = call.func if call else None
    stem = (getattr(function, "attr", None) or getattr(function, "id", "")).lstrip("_")
    stem = stem if stem.isidentifier() else "power"
    parts = [part for operand in (call.args if call else [node]) for part in walk(operand)]
    arrays = [part.value for part in parts if isinstance(part, ast.Subscript)]
    modules = [part.value for part in parts if isinstance(part, ast.Attribute)]
    subjects = (p.id for p in (*arrays, *parts) if isinstance(p, ast.Name) and p not in modules)
    about = [f"{stem}_{subject}" for subject in islice(subjects, call is node or not call)]
    return [
        *([_RESULTS[stem]] if call is node and stem in _RESULTS else []),
        *about,
        f"{stem}_term",
    ]


def _joint(stem: str) -> str:
    return "_" if stem[-1].isdigit() else ""
