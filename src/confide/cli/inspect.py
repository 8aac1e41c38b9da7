"""`confide inspect`: say what a table or a model file holds."""

from typing import Any

import click

from confide.cli.options import json_option, reading_options, role_options, show
from confide.report.commands import render_inspection


@click.command("inspect")
@click.argument("target", nargs=-1, required=True, metavar="MODEL|DATA...")
@click.option("--label", metavar="COLUMN", help="The label column.  [default: one that is named like it]")
@json_option
@role_options
@reading_options
def command(target: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Describe a table or a model file.

    For a table: each column's role, the missing cells, the classes, repeated rows and conflicting labels.
    """
    from confide.models.inspection import inspect

    show(inspect(target, **options), as_json, render_inspection)
