"""`confide campaign`: the paper's experiment on the user's tables."""

from pathlib import Path
from typing import Any

import click

from confide.cli.options import reading_options, role_options


def _names(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    return [name for text in given for name in text.replace(",", " ").split()] if given else None


@click.command("campaign")
@click.argument("data", nargs=-1, required=True)
@click.option("--out", metavar="DIR", required=True, help="The folder for the report and the trial log.")
@click.option(
    "--label",
    metavar="COLUMN",
    multiple=True,
    help="The column of classes; repeat it if tables differ.  [default: found by its name]",
)
@click.option(
    "--normal",
    metavar="VALUE",
    multiple=True,
    help="The benign class; likewise.  [default: found by its name]",
)
@click.option("--full", is_flag=True, help="The paper's whole design. It takes over ten times as long.")
@click.option(
    "--bases",
    metavar="NAMES",
    multiple=True,
    callback=_names,
    help="Such as gnb,lda,dt, or 'tree' for confide's own.  [default: the paper's gnb, lda, lr, dt, rf, et, "
    "logitboost, xgboost, hbos, iforest, cblof, pca, inne]",
)
@click.option("--grid", metavar="FILE", help="A TOML file of changes to the grid.")
@click.option("--seeds", type=int, metavar="N", default=1, show_default=True, help="Splits of each table.")
@click.option(
    "--rows", type=int, metavar="N", help="The most rows of a table.  [default: 20000; full: 200000]"
)
@click.option(
    "--leave-out",
    type=int,
    metavar="N",
    help="How many attack classes to leave out in turn.  [default: 4; full: all]",
)
@click.option("--defaults/--no-defaults", default=True, help="Whether confide's own defaults take part.")
@click.option("--time-budget", type=float, metavar="SECONDS", help="Stop then, and report what has finished.")
@click.option("--workers", type=int, metavar="N", help="Local processes.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
@role_options
@reading_options
def command(data: tuple[str, ...], out: str, **options: Any) -> None:
    """Compare confidence ensembles with their bases and rivals on each table of DATA.

    DATA are files, or folders of files or of TALENT data sets. It writes DIR/report.html, DIR/results.csv
    and DIR/tables. After an interruption, the same command goes on where it stopped.
    """
    from confide.experiments.campaign.api import campaign
    from confide.report import terminal

    result = campaign(data, out, **options)
    if shown := result.tables.get("gain_mcc"):
        rows = [[column.show(value) for column, value in row] for row in shown.rows]
        click.echo(f"{shown.caption}\n\n{terminal.table([column.title for column in shown.columns], rows)}\n")
    click.echo(f"Report: {terminal.printable(str(Path(out, 'report.html')))}")
