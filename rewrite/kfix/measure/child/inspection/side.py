"""Compiles one side of a kernel for each recorded signature, and saves what that shows."""

import pickle
from functools import partial
from pathlib import Path

from ...errors import summary
from ...inspection_results import Language
from ...journal import Journal
from ...plan import Target
from ...recordings import RecordedCall
from .. import numba_internals
from ..project import Project
from ..replay import cpu_runner
from ..replay.runner import Runner
from ..replay_job import JobOrder
from ..saved.arguments import SavedCall
from ..saved.program import CannotReplay
from ..sources import Side
from ..stages import Stages
from . import internals
from .cpu_reader import CpuReader
from .given_signature import GivenSignature
from .reader import Reader
from .source_map import SourceMap


def warm_up(project: Project, call: RecordedCall) -> None:
    numba_internals.keep_modules_unimported()
    if _target(project, call) == "cuda":
        from ..cuda import sides
        from ..cuda.internals import compile_without_driver, keep_modules_unimported

        keep_modules_unimported()
        compile_without_driver(project.options.arch)  # even beside a GPU, since nothing is launched
        sides.warm_up(project.options.arch)
    else:
        cpu_runner.warm_up()


def inspect_side(
    side: Side, project: Project, job: JobOrder, language: Language | None, into: Path
) -> str:
    """Returns nothing of interest: it may run in a fork, and tells the journal."""
    try:
        stages = Stages(Journal(into.with_suffix(".stages")))  # which nobody follows
        new_runner = partial(cpu_runner.CpuRunner, side, project, stages)
        watch, runner = internals.Watch(SourceMap(project, side)), new_runner()
        reader = _reader(watch, new_runner(), job, language)
        compiled = []
        for call in job.calls:
            compiled.append(_compile(runner, call, reader, job.journal))
            for compilation in watch.compilations:
                compilation.call = compilation.call or call
        watch.is_on = False
        file, number = job.calls[0].kernel
        if any(compiled):
            into.write_bytes(pickle.dumps(reader.builds((file, number)), protocol=4))
            job.journal.write("side", side=side)
    except Exception as error:
        job.journal.write("problem", text=f"kfix could not read the {side} ({summary(error)})")
    return ""


def _target(project: Project, call: RecordedCall) -> Target:
    return project.kernel((call.kernel[0], call.kernel[1])).target


def _reader(
    watch: internals.Watch, spare: Runner, job: JobOrder, language: Language | None
) -> Reader:
    if _target(spare.project, job.calls[0]) == "cuda":
        from .cuda_reader import CudaReader

        watch.watch_cuda()
        return CudaReader(
            watch,
            language,
            spare.project.options.arch,
            job.journal,
            spare.rebuild,
        )
    watch.watch_cpu()
    return CpuReader(watch, language)


def _compile(
    runner: cpu_runner.CpuRunner, call: RecordedCall, reader: Reader, journal: Journal
) -> bool:
    saved = SavedCall(Path(call.arguments_file))
    try:
        rebuild = runner.rebuild(call)
        kernel, made = rebuild.kernel(), saved.restore(rebuild)
        described = numba_internals.describe_kernel(kernel)
        reader.is_ufunc = described is None or described[1].kind == "vectorize"
        given = next((arg for arg in made.args if isinstance(arg, GivenSignature)), None)
        if given:
            if given.kinds is not None:
                internals.compile_signature(kernel, given.kinds)
        elif made.launch:
            from ..cuda.internals import argument_types

            internals.compile_signature(kernel, argument_types(kernel, made.args))
        elif not internals.compile_for(kernel, made.args, made.kwargs):
            runner.compile(call, saved)
    except CannotReplay as error:
        journal.write("problem", text=str(error))
    except Exception as error:
        # A call that Numba rejected in the workload too is the workload's own affair.
        kind = "problem" if call.raised is None else "warning"
        journal.write(kind, text=f"the {runner.side} does not compile ({summary(error)})")
    else:
        return True
    return False
