"""`confide evaluate`: score a model against labelled rows."""

from typing import Any

import click

from confide.cli.options import false_alarm_rate_option, json_option, reading_options, show
from confide.report.commands import render_evaluation


@click.command("evaluate")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--label", metavar="COLUMN", help="The column of true classes.  [default: as in training]")
@click.option("--normal", metavar="VALUE", help="The benign class, if the model does not know it.")
@false_alarm_rate_option
@json_option
@reading_options
def command(model: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Score a model on labelled rows that it was not trained on."""
    from confide.models.evaluation import evaluate
    from confide.models.loading import load_table_model

    show(evaluate(load_table_model(model), data, **options), as_json, render_evaluation)
