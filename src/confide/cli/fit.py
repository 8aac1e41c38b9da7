"""`confide fit`: files in, a model file out."""

import ast
from typing import Any

import click

from confide.cli.options import false_alarm_rate_option, reading_options, role_options
from confide.support.progress import logger


def _parameters(ctx: click.Context, param: click.Parameter, settings: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise click.BadParameter(f"{setting!r} is not NAME=VALUE, such as n_base=50.")
        try:
            value = ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
        except (ValueError, SyntaxError):
            value = text
        params[name.replace("-", "_")] = value
    return params


@click.command("fit")
@click.argument("train", nargs=-1, required=True)
@click.option("--label", metavar="COLUMN", help="The column to predict. With none, a detector is trained.")
@click.option("--out", metavar="MODEL", required=True, help="The model file to write.")
@click.option("--normal", metavar="VALUE", help="The benign class. The model then flags unknown attacks too.")
@false_alarm_rate_option
@click.option(
    "--method",
    type=click.Choice(["boosting", "bagging", "single"], case_sensitive=False),
    help="How learners are combined.  [default: boosting; with --normal, bagging]",
)
@click.option("--base", metavar="NAME", help="The learner, such as lda, xgboost or hbos.  [default: tree]")
@click.option(
    "--param", "params", metavar="NAME=VALUE", multiple=True, callback=_parameters, help="Such as n_base=50."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="[default: 0]")
@click.option("--jobs", "n_jobs", type=click.IntRange(1), metavar="N", help="Threads.  [default: every core]")
@role_options
@reading_options
def command(train: tuple[str, ...], out: str, **options: Any) -> None:
    """Train a model on one table or several.

    A COLUMN is a name, or a position counted from 1. Identifiers, addresses, timestamps and second
    labels are left out, and named.
    """
    from confide.models.file import save
    from confide.models.training import fit_table
    from confide.tables.reading import list_paths
    from confide.tables.writing import refuse_overwrite

    refuse_overwrite(out, list_paths(train))
    model = fit_table(train, **options)
    save(model, out)
    logger.info(f"Wrote {out}: {model.describe()}.")
