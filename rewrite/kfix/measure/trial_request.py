"""What a trial asks of the worker, beyond the calls to replay."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrialRequest:
    rewritten: list[tuple[int, str]]  # a file's index, and the path of its replacement
    rounding: bool
    timed: bool
    derived: bool
    discarded: list[str]  # derived inputs on which the original crashed or hung
    checked: bool = True  # False to compile a CUDA kernel and count its instructions, and no more

    def write(self, folder: Path) -> None:
        (folder / "trial.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "TrialRequest":
        return cls(**json.loads((folder / "trial.json").read_text()))
