"""Options that several commands share. Their names are the keyword arguments of the Python calls."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _rate(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = 0.0
    if not 0 < rate < 1:
        raise click.BadParameter(f"{text!r} is not a share between 0 and 1, such as 0.01 or 1%.")
    return rate


reading_options = _together(
    click.option(
        "--separator",
        metavar="CHAR",
        callback=lambda ctx, param, text: _SEPARATOR_NAMES.get(text, text),
        help="The field separator, or 'tab' or 'space'.  [default: detected]",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: detected]"),
    click.option(
        "--header/--no-header", default=None, help="Whether a row names the columns.  [default: detected]"
    ),
    click.option(
        "--missing", metavar="VALUE", multiple=True, help="A further sign for a missing value, such as -200."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook.  [default: the largest]"),
)

role_options = _together(
    click.option(
        "--keep", metavar="COLUMN", multiple=True, help="Learn from a column that would be left out."
    ),
    click.option("--drop", metavar="COLUMN", multiple=True, help="Leave a column out."),
)

false_alarm_rate_option = click.option(
    "--false-alarm-rate",
    metavar="R",
    callback=_rate,
    help="The share of normal rows that may raise an alarm, such as 0.01 or 1%.",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def show(result: Mapping[str, Any], as_json: bool, render: Callable[[Mapping[str, Any]], str]) -> None:
    click.echo(json.dumps(result, indent=2) if as_json else render(result))
