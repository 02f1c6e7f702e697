"""A build of the original that raises IndexError where the real one would leave its arrays.

It is serial, since an exception in a parallel loop can vanish. Flags are set kernel by kernel:
NUMBA_BOUNDSCHECK would also reach the library code that the timed builds share with this one.
"""

from dataclasses import replace
from typing import Any

from .. import numba_internals
from ..saved.program import KernelNode, Program, Recipe
from ..saved.rebuild import Rebuild
from .cpu_runner import CpuRunner
from .shape_checks import ShapeCheckingCompiler


class CheckedRunner(CpuRunner):
    def _build(self, program: Program) -> Rebuild:
        return _CheckedRebuild(program, self.project, "original")


class _CheckedRebuild(Rebuild):
    def _recipe(self, node: KernelNode) -> Recipe:
        recipe = super()._recipe(node)
        if recipe.kind == "jit":
            options = {
                "targetoptions": _checking(recipe.options["targetoptions"]),
                "pipeline_class": ShapeCheckingCompiler,
            }
        else:
            options = {"target": "cpu", "boundscheck": True}
        return replace(recipe, options={**recipe.options, **options})

    def _register(self, overload: numba_internals.Overload) -> None:
        options = {**overload.options, "jit_options": _checking(overload.options["jit_options"])}
        replace(overload, options=options).register()


def _checking(flags: dict[str, Any]) -> dict[str, Any]:
    return {**flags, "boundscheck": True, "parallel": False}
