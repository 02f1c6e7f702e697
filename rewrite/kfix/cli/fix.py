"""`kfix PATH...`, with all its flags."""

from pathlib import Path
from typing import Annotated

import typer

from kfix.cli import options
from kfix.cli.console import CLEAN, output
from kfix.cli.flags import Flags
from kfix.cli.plain import run_plain
from kfix.version import __version__


def fix(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH", readable=False, help="Files or folders; - is standard input."
        ),
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Apply the changes.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Print findings, and no diff.")] = False,
    explain: options.Explain = False,
    select: options.Select = None,
    ignore: options.Ignore = None,
    allow: options.Allow = None,
    index_bits: options.IndexBits = None,
    output_format: options.OutputFormat = None,
    html: options.Html = None,
    changed_since: options.ChangedSince = None,
    force_exclude: options.ForceExclude = False,
    stdin_filename: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", readable=False, help="The file that standard input stands for."
        ),
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> int:
    """Rewrite Numba kernels to run faster, with the same results. Prints a diff by default.

    \b
    Other commands:
      kfix bench PATH... WORKLOAD     check and time the rewrite on real calls
      kfix tune PATH... WORKLOAD      use real calls to rewrite more, and keep what wins
      kfix inspect PATH... WORKLOAD   show what the compiler made of each kernel
      kfix rules [NAME]               list the rules, or explain one

    Exits 0 if nothing is left to change, 1 if changes are pending, and 2 on an error.
    """
    if version:
        output(f"kfix {__version__}\n")
        return CLEAN
    flags = Flags(
        select, ignore, allow, index_bits, explain, output_format, force_exclude, changed_since
    )
    return run_plain(paths or [], flags, write, check, stdin_filename, html)
