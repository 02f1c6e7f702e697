"""A notebook's script as a file, since a workload and its recorder need one."""

from __future__ import annotations

import tempfile
from functools import cache
from pathlib import Path

# On the first line, which is a comment, so that the others keep their numbers.
_AS_IN_JUPYTER = (
    "__import__('os').chdir({folder!a}); __import__('sys').path.insert(0, {folder!a}); "
    "__import__('os').environ.setdefault('MPLBACKEND', 'Agg'); display = print  "
)


def script_file(notebook: Path, script: bytes) -> Path:
    """It runs in the notebook's folder, and lasts until kfix exits."""
    folder = Path(tempfile.mkdtemp(dir=_private_folder().name))
    path = folder / f"{notebook.stem}-ipynb.py"  # so as not to hide a module of the same name
    opening = _AS_IN_JUPYTER.format(folder=str(notebook.absolute().parent))
    path.write_bytes(opening.encode() + script)
    return path


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="kfix-")
