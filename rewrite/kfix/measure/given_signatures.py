"""Iterations `--signature` into a workload that imports the file and calls nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .errors import BenchError
from .plan import FileUnderTest, Workload
from .workspace import CHILD_PACKAGE

GIVEN = "GivenSignature"  # how a recorded call describes the argument that stands for the types
_FORM = re.compile(r"\s*([\w.]*)\s*(?:\((.*?)[,\s]*\))?\s*", re.S)
_MODULE = f"{CHILD_PACKAGE}.child.inspection.given_signature"


def workloads_for(
    signatures: Sequence[str], files: Sequence[FileUnderTest]
) -> list[tuple[Sequence[FileUnderTest], Workload]]:
    """One for each file that has a kernel that is named."""
    calls = defaultdict(list)
    for signature in signatures:
        form = _FORM.fullmatch(signature)
        if form is None or not signature.strip():
            raise BenchError(
                f'--signature {signature!r} is not like "name(float64[:, ::1], int64)"'
            )
        for file, name in _named(form[1], files):
            record = f"__import__({_MODULE!r}, fromlist=['record']).record"
            calls[file].append(f"{record}(globals(), {name!r}, {form[2]!r})")
    return [([files[file]], Workload(tuple(listed))) for file, listed in calls.items()]


def _named(name: str, files: Sequence[FileUnderTest]) -> list[tuple[int, str]]:
    kernels = [(number, k.name) for number, file in enumerate(files) for k in file.kernels]
    if not name and len(kernels) == 1:
        return kernels
    if matching := [kernel for kernel in dict.fromkeys(kernels) if kernel[1] == name]:
        return matching
    known = list(dict.fromkeys(known for _, known in kernels if "<locals>" not in known))
    choice = f"; there are {', '.join(known[:8])}{', ...' * (len(known) > 8)}" if known else ""
    problem = f"no module-level kernel is named {name}" if name else "start with a kernel's name"
    raise BenchError(f"--signature: {problem}{choice}")
