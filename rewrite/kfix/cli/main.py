"""The `kfix` command: picks a subcommand and turns failures into exit codes."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from kfix.cli.console import FAILED, print_error
from kfix.cli.flags import Flags
from kfix.cli.plain import run_plain
from kfix.errors import InputError

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_HOOK_SWITCHES = {"--write", "--check", "--force-exclude"}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(500_000)  # the analyses make many small objects and few cycles
    try:
        return _dispatch(words)
    except InputError as error:
        print_error(error)
        return FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _BROKEN_PIPE
    except OSError as error:  # a full disk, under the output or the folder for recordings
        print_error(InputError(error.strerror or str(error), str(error.filename or "")))
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return FAILED


def _discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting flushes again


def _dispatch(words: list[str]) -> int:
    """A path is the default command's argument, so subcommands are told apart by hand."""
    match words:
        case ["rules", *rest]:
            from kfix.cli.rules import rules

            return _invoke(rules, "kfix rules", rest)
        case ["bench" | "tune" | "inspect" as name, *rest]:
            cut = rest.index("--") if "--" in rest else len(rest)
            if rest[cut:] == ["--"]:
                raise InputError("a command must follow `--`")
            command = getattr(import_module(f"kfix.cli.{name}"), name)
            return _invoke(command, f"kfix {name}", rest[:cut], tuple(rest[cut + 1 :]))
    atexit.register(gc.freeze)  # or Python would first free every syntax tree, node by node
    switches = {word for word in words if word.startswith("-")}
    if switches <= _HOOK_SWITCHES:  # typer would double the time that a small commit takes
        flags = Flags(force_exclude="--force-exclude" in switches)
        paths = [Path(word) for word in words if word not in switches]
        return run_plain(paths, flags, "--write" in switches, "--check" in switches)
    from kfix.cli.fix import fix

    return _invoke(fix, "kfix", words)


def _invoke(function: Callable[..., int], name: str, words: list[str], extra: object = None) -> int:
    import typer

    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(context_settings={"help_option_names": ["-h", "--help"]})(function)
    try:
        status = typer.main.get_command(app).main(words, name, standalone_mode=False, obj=extra)
    except typer.Abort:
        return _INTERRUPTED
    except Exception as error:
        # Typer's usage errors have no public base class that all its versions share.
        if describe := getattr(error, "format_message", None):
            raise InputError(f"{describe()} (see `{name} --help`)") from None
        raise
    return int(status or 0)
