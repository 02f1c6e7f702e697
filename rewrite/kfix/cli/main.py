"""The `kfix` command: picks a subcommand and turns failures into exit codes."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

import typer

from kfix.cli.console import FAILED, print_error
from kfix.errors import InputError

_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return _dispatch(words)
    except InputError as error:
        print_error(error)
        return FAILED
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting flushes again
        return _BROKEN_PIPE


def _dispatch(words: list[str]) -> int:
    """A path is the default command's argument, so subcommands are told apart by hand."""
    match words:
        case ["rules", *rest]:
            from kfix.cli.rules import rules

            return _invoke(rules, "kfix rules", rest)
        case ["bench" | "tune" as name, *rest]:
            cut = rest.index("--") if "--" in rest else len(rest)
            if rest[cut:] == ["--"]:
                raise InputError("a command must follow `--`")
            command = getattr(import_module(f"kfix.cli.{name}"), name)
            return _invoke(command, f"kfix {name}", rest[:cut], tuple(rest[cut + 1 :]))
    from kfix.cli.fix import fix

    return _invoke(fix, "kfix", words)


def _invoke(function: Callable[..., int], name: str, words: list[str], extra: object = None) -> int:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(context_settings={"help_option_names": ["-h", "--help"]})(function)
    try:
        status = typer.main.get_command(app).main(words, name, standalone_mode=False, obj=extra)
    except Exception as error:
        # Typer's usage errors have no public base class that all its versions share.
        if describe := getattr(error, "format_message", None):
            raise InputError(f"{describe()} (see `{name} --help`)") from None
        raise
    return int(status or 0)
