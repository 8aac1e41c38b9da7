"""`confide study`: from one table to its best model and a report."""

from pathlib import Path
from typing import Any

import click

from confide.cli.options import json_option, reading_options, role_options, show
from confide.experiments.study import study
from confide.experiments.study.settings import IMPUTERS, METRICS, Settings
from confide.support.progress import logger


def _setting(flag: str, help: str, **details: Any) -> Any:
    """An option whose default is that of the Python call."""
    default = getattr(Settings, flag.removeprefix("--").replace("-", "_"))
    return click.option(flag, default=default, show_default=True, help=help, **details)


@click.command("study")
@click.argument("data", nargs=-1, required=True)
@click.option("--label", metavar="COLUMN", required=True, help="The column of classes.")
@click.option("--out", metavar="DIR", required=True, help="The folder for the report and the best model.")
@_setting("--time-budget", "Seconds for the whole study.", type=float, metavar="SECONDS")
@click.option("--test", metavar="FILE", multiple=True, help="A separate test table.")
@_setting("--test-share", "The share of rows to hold out for the test.", metavar="SHARE")
@click.option("--group", metavar="COLUMN", help="Keep each of this column's groups on one side of a split.")
@click.option("--time", metavar="COLUMN", help="Train on earlier rows and test on later ones.")
@_setting("--folds", "Folds of cross-validation.", metavar="N")
@_setting("--metric", "What to choose by.", type=click.Choice(METRICS, case_sensitive=False))
@_setting("--impute", "How to treat missing cells.", type=click.Choice(IMPUTERS, case_sensitive=False))
@_setting("--max-columns", "Screen a wider table down to this many columns.", metavar="N")
@click.option("--models", metavar="NAME,...", multiple=True, help="Such as xgboost,svm.  [default: all]")
@click.option("--grids", metavar="FILE", help="A TOML file of grids, which replace ours.")
@click.option("--full-grid", is_flag=True, help="Cross-validate every grid point, and race none.")
@click.option("--per-class", is_flag=True, help="Also study each class against the rest.")
@click.option("--target", type=float, metavar="SCORE", help="Try remedies while validation scores less.")
@_setting("--rounds", "The most rounds of remedies.", metavar="N")
@_setting("--seed", "The seed of every split and model.", metavar="N")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Processes.  [default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler.")
@json_option
@role_options
@reading_options
def command(data: tuple[str, ...], out: str, test: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Tune and compare ensembles, and keep the best.

    Writes report.html, results.json and best.confide to DIR. After an interruption, the same command resumes.
    """
    result = study(data, out=out, test=test or None, **options)
    show(result.summary, as_json, lambda _: repr(result))
    logger.info(f"Wrote {Path(out, 'report.html')} and {Path(out, 'best.confide')}.")
