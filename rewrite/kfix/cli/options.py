"""The shared flags, as typer declares them."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

Select = Annotated[list[str] | None, typer.Option(metavar="RULES", help="Use only these rules.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="RULES", help="Leave these rules out.")]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="rounding|threads",
        help="Admit changes that round differently, or let `tune` use `prange`.",
    ),
]
IndexBits = Annotated[
    int | None, typer.Option(metavar="32|64", help="Width of CUDA loop counters.  [default: 32]")
]
Explain = Annotated[bool, typer.Option("--explain", help="Also say why code is left alone.")]
OutputFormat = Annotated[
    str | None,
    typer.Option(
        metavar="FORMAT", help="text, json, github, rdjson, sarif or markdown.  [default: text]"
    ),
]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the report as a web page.")
]
ChangedSince = Annotated[
    str | None,
    typer.Option(metavar="REV", help="Only the kernels touched since this git revision."),
]
ForceExclude = Annotated[
    bool, typer.Option("--force-exclude", help="Apply `exclude` to files that are named, too.")
]
