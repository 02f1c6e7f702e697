"""`kfix rules`."""

from typing import Annotated

import typer

from kfix import api
from kfix.cli.console import CLEAN, output
from kfix.config import unknown
from kfix.errors import InputError
from kfix.report.rules import rule_list, rule_page, rules_manual


def rules(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The rule to explain.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Explain every rule, in Markdown.")] = False,
) -> int:
    """List the rules, or explain one."""
    known = {rule.name: rule for rule in api.all_rules()}
    if name is None:
        output((rules_manual if every else rule_list)(list(known.values())))
    elif complaint := unknown("rule", name, known):
        raise InputError(complaint)
    else:
        output(rule_page(known[name]))
    return CLEAN
