"""Names for new variables, as a person would pick them."""

from __future__ import annotations

import ast
import builtins
import keyword
from collections.abc import Callable, Iterable
from itertools import chain, count, islice

from kfix.syntax.tree import index_items, parameter_of, walk

_BUILTINS = frozenset(dir(builtins)) - {
    "_",
    "copyright",
    "credits",
    "exit",
    "help",
    "license",
    "quit",
}

_LONGEST = 22  # letters in a name that reads a formula out
_NUMBERS = {0.5: "half", 1: "one", 2: "two", 3: "three", 4: "four"}
_OPERATORS = {
    ast.Add: "plus",
    ast.Sub: "minus",
    ast.Div: "over",
    ast.Mod: "mod",
    ast.MatMult: "dot",
}
_ROLES: dict[type, str] = {
    **dict.fromkeys((ast.Add, ast.Sub), "offset"),
    **dict.fromkeys((ast.Div, ast.FloorDiv, ast.Mod), "divisor"),
    ast.Mult: "factor",
    ast.Pow: "exponent",
    ast.Compare: "limit",
    ast.List: "item",
    ast.Assign: "fill",
}
_OF_ARRAYS = ("T", "shape", "size", "real", "imag")
_DRAWS = ("random", "rand", "randn", "standard_normal", "normal", "uniform")
_RESULTS = {
    "sum": "total",
    "max": "largest",
    "min": "smallest",
    "sqrt": "root",
    "dot": "product",
    **dict.fromkeys(_DRAWS, "noise"),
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
    return next(iter(descriptions(node)), None)


def descriptions(node: ast.expr) -> list[str]:
    """All such names, best first: `dt_over_dx`; or `mean`, and then `col_mean`."""
    return [*filter(None, [_role_in_callee(node)]), *_own_descriptions(node)]


def _role_in_callee(node: ast.expr) -> str | None:
    return None if isinstance(node, (ast.Name, ast.Constant)) else parameter_of(node)


def _own_descriptions(node: ast.expr) -> list[str]:
    match node:
        case ast.Call(func=ast.Attribute(attr="divide"), args=[left, right]):
            return descriptions(ast.BinOp(left, ast.Div(), right))
        case ast.Attribute(value=ast.Name(id=array), attr=name) if name in _OF_ARRAYS:
            found = [f"{array}_{name}"]
        case ast.Name(id=name) | ast.Attribute(attr=name):
            found = [name]
        case ast.Call(func=ast.Attribute(attr="copy", value=source), args=[]):
            found = [f"{name}_copy" for name in descriptions(source)]
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            found = _of_call(node, _function_word(name))
        case ast.Subscript(value=base) if stem := describe(base):
            items = [item for item in index_items(node) if not isinstance(item, ast.Slice)]
            words = [
                ast.unparse(item) for item in items if isinstance(item, (ast.Name, ast.Constant))
            ]
            if not (words and len(words) == len(items) and all(map(_is_word, words))):
                return []
            return [f"{stem}_{('' if max(map(len, words)) == 1 else '_').join(words)}"]
        case ast.BinOp(op=ast.MatMult()) if letters := _letters(node):
            found = [letters]
        case ast.BinOp() | ast.UnaryOp():
            spoken = _spoken(node) or ""
            shorter = spoken.replace("_squared", "2").replace("_cubed", "3")
            found = [name for name in (spoken, shorter) if 0 < len(name) <= _LONGEST][:1]
        case _:
            found = []
    return [name for name in found if name.isidentifier()]


def _letters(product: ast.expr) -> str | None:
    names = [part.id for part in walk(product) if isinstance(part, ast.Name)]
    return "".join(names) if len(names) == 2 and all(len(name) <= 2 for name in names) else None


def _is_word(text: str) -> bool:
    return text.isalnum() and text != "None"


def _function_word(name: str) -> str:
    """A twin goes by a stand-in, such as `<zscore 2>`, until it is printed."""
    return (name[1:].partition(" ")[0] if " " in name else name).strip("_")


def _of_call(call: ast.Call, function: str) -> list[str]:
    usual = [_RESULTS[function]] if function in _RESULTS else []
    if not function.isidentifier() or function in _DRAWS:
        return usual + ["draws"] * bool(usual)
    if function == "sqrt" and call.args and isinstance(call.args[0], ast.Name):
        return [f"sqrt_{call.args[0].id}", *usual]
    if not call.args:
        owner = subject_of(call.func.value) if isinstance(call.func, ast.Attribute) else None
        return usual + [f"{owner}_{function}"] * bool(owner)
    subjects = filter(None, (*map(subject_of, call.args), describe(call.args[0])))
    return usual + [f"{function}_{subject}" for subject in dict.fromkeys(subjects)]


def _spoken(node: ast.expr) -> str | None:
    """A short formula, as it would be read out."""
    if role := _role_in_callee(node):
        return role
    match node:
        case ast.Constant(value=int() | float() as number):
            return _NUMBERS.get(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            words = ["minus", _spoken(operand)]
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=2 | 3 as power)):
            words = [_spoken(left), "squared" if power == 2 else "cubed"]
        case ast.BinOp(left=ast.Constant(value=1), op=ast.Div(), right=right):
            words = ["inv", _spoken(right)]
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            words = [_spoken(left), _spoken(right)]
        case ast.BinOp(left=left, op=op, right=right):
            words = [_spoken(left), _OPERATORS.get(type(op)), _spoken(right)]
        case ast.UnaryOp():
            return None
        case ast.Name(id=name):
            return name.lower() if name.isupper() and name[2:] else name
        case _:
            return next(
                (name for name in descriptions(node) if name not in _RESULTS.values()), None
            )
    return "_".join(filter(None, words)) if all(words) else None


def subject_of(node: ast.AST) -> str | None:
    """The variable that an expression is mostly about: its first array, or else its first name."""
    parts = list(walk(node))
    called = (part.func for part in parts if isinstance(part, ast.Call))
    qualified = (part for part in parts if isinstance(part, ast.Attribute))
    others = {*called, *(part.value for part in qualified if part.attr not in _OF_ARRAYS)}
    arrays = (part.value for part in parts if isinstance(part, ast.Subscript))
    names = (p.id for p in (*arrays, *parts) if isinstance(p, ast.Name) and p not in others)
    return next((name for name in names if name.isidentifier() and name != "_"), None)


def describe_role(node: ast.expr, parent: ast.AST, statement: ast.stmt) -> tuple[str, ...]:
    """For a part that is too long to read out, what it does for the target: `force_factor`."""
    role = _ROLES.get(type(getattr(parent, "op", parent)), "term")
    if getattr(parent, "left", None) is node:
        role = {"divisor": "numerator", "exponent": "base"}.get(role, role)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", node)]
    subjects = dict.fromkeys(filter(None, map(subject_of, (targets[0], node))))
    return (*(f"{subject}_{role}" for subject in subjects), role)


def describe_product(node: ast.expr) -> tuple[str, ...]:
    """Names for a computed array, best first: `F @ P` is `FP`."""
    is_product = isinstance(getattr(node, "op", None), (ast.MatMult, ast.Mult))
    if is_product and (letters := _letters(node)):
        return letters, "product"
    kind = "product" if is_product else "terms"
    subject = subject_of(node)
    return (*descriptions(node), *[f"{subject}_{kind}"] * bool(subject), kind)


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
    about = descriptions(node) + about if not call else about + descriptions(node)
    return [
        *([_RESULTS[stem]] if call is node and stem in _RESULTS else []),
        *about,
        f"{stem}_term",
    ]


def _joint(stem: str) -> str:
    return "_" if stem[-1].isdigit() else ""
