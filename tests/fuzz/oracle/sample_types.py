"""The type oracle on a written sample, such as those in `corpus/`."""

from pathlib import Path
from typing import Any

from oracle.type_oracle import Findings, compare_types
from oracle.typemaps import Recorder

CUDA_ARCH = 90
FILENAME = "<sample>"


def check_sample(path: Path) -> Findings:
    """A sample with `make_args` is only typed. Any other shows its types by its `run()`."""
    source = path.read_bytes().replace(b"cache=True", b"cache=False")
    on_cuda, recorder = b"cuda" in source, Recorder(FILENAME, [])
    if on_cuda:
        from kfix.measure.child.cuda import internals

        internals.compile_without_driver(CUDA_ARCH)
    module: dict[str, Any] = {"__name__": "sample"}
    with recorder.recording(on_cuda):
        exec(compile(source, FILENAME, "exec"), module)
        if "make_args" not in module:
            module["run"]()
        for make in filter(None, map(module.get, ("make_args", "make_other_args"))):
            kernel, arguments = module[module["ENTRY"]], make()
            with recorder.without_lowering(kernel.__name__):
                if "LAUNCH" in module:
                    internals.lower(kernel, internals.argument_types(kernel, arguments), CUDA_ARCH)
                elif not kernel.signatures:
                    kernel(*arguments)
    return compare_types(source, recorder.typemaps, path)
