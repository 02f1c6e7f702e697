"""A kernel's nest as kfix sees it, and the accesses that it makes when Python runs it."""

import ast
import sys
from collections import defaultdict
from itertools import combinations, product
from textwrap import dedent, indent
from typing import NamedTuple

import numpy as np

from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.loops.nest import Nest
from kfix.source.text import SourceText

PRELUDE = """import numpy as np
from numba import njit

@njit
def clear(x, i):
    x[i] = 0.0
    return 1.0

@njit("(f8[:], f8[:, :], i8, i8)")
def f(a, m, n, k):
"""


def loops_of(body):
    """The facts of `f(a, m, n, k)`, and its outermost loops."""
    source = PRELUDE + indent(dedent(body).strip(), "    ") + "\n"
    module = Module(SourceText(source.encode(), "case.py"), None)
    program = Program(module, Kernels(module, {}))
    kernel = program.kernels.found[-1]
    loops = [s for s in kernel.node.body if isinstance(s, (ast.For, ast.While))]
    return KernelFacts(program, kernel, kernel.node), loops


def nest_of(body):
    facts, (loop,) = loops_of(body)
    return Nest(facts, loop)


class Event(NamedTuple):
    line: int
    is_write: bool
    loops: tuple  # outermost first
    counters: tuple


class Traced:
    """Stands in for an array, and notes what touches each element."""

    def __init__(self, axes, history, loops_at):
        self._axes, self._history, self._loops_at = axes, history, loops_at

    def __getitem__(self, index):
        self._touch(index, False)
        return np.float64(0)

    def __setitem__(self, index, _):
        self._touch(index, True)

    def _touch(self, index, is_write):
        frame = sys._getframe(2)
        loops = self._loops_at[frame.f_lineno]
        counters = tuple(frame.f_locals[loop.target.id] for loop in loops)
        indices = index if isinstance(index, tuple) else (index,)
        picks = [axis[each] for axis, each in zip(self._axes, indices, strict=True)]
        for element in product(*(p if isinstance(p, range) else [p] for p in picks)):
            self._history[element].append(Event(frame.f_lineno, is_write, loops, counters))


def conflicts(facts, lengths=(3, 10)):
    """Each pair of events on one element, with a write, in order, over many small calls.

    The kernel must use only one of its arrays. Calls that go out of bounds do not count.
    """
    function = facts.function
    loops_at = {
        node.lineno: tuple(reversed(facts.loops_around(node)))
        for node in ast.walk(function)
        if isinstance(node, (ast.Assign, ast.AugAssign))
    }
    namespace = {"njit": lambda _: lambda plain: plain}
    exec(compile(ast.Module([function], []), "<case>", "exec"), namespace)
    found = set()
    for length, n, k in product(lengths, (-2, 2, 3), (-2, 0, 1, 2, 3)):
        history, axis = defaultdict(list), range(length)
        try:
            namespace["f"](*(Traced([axis] * rank, history, loops_at) for rank in (1, 2)), n, k)
        except (IndexError, ValueError, ZeroDivisionError):
            continue
        for events in history.values():
            pairs = combinations(dict.fromkeys(events), 2)
            found.update((a, b) for a, b in pairs if a.is_write or b.is_write)
    return found
