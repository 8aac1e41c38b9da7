"""`confide predict`: answer for each row of a file or a stream."""

from typing import Any

import click

from confide.cli.options import false_alarm_rate_option, reading_options
from confide.report.commands import render_predictions
from confide.support.progress import logger


@click.command("predict")
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("--out", metavar="FILE", help="Where to write.  [default: standard output]")
@click.option(
    "--format",
    type=click.Choice(["csv", "tsv", "jsonl", "parquet"], case_sensitive=False),
    help="[default: by the name of --out, else csv]",
)
@click.option(
    "--pass", "passthrough", metavar="COLUMN", multiple=True, help="Copy a column to the output; '*' for all."
)
@click.option("--explain", is_flag=True, help="Name the columns behind each alarm.")
@click.option("--alarms-only", is_flag=True, help="Write only the alarms, each with its row number.")
@false_alarm_rate_option
@click.option("--normal", metavar="VALUE", help="The class that is no alarm, if the model does not know it.")
@click.option("--scheduler", metavar="ADDRESS", help="Score on this Dask cluster.")
@reading_options
@click.pass_context
def command(ctx: click.Context, model: str, data: tuple[str, ...], **options: Any) -> None:
    """Write a prediction for each row of DATA, in order.

    With - or no DATA, rows are read from standard input and answered as they arrive. A malformed line is
    then reported and does not stop the rest, and the exit status is 1.
    """
    from confide.models.loading import load_table_model
    from confide.models.scoring import predict_file
    from confide.tables.writing import refuse_overwrite

    refuse_overwrite(options["out"], [model])
    summary = predict_file(load_table_model(model), data or "-", **options)
    for line in render_predictions(summary).splitlines():
        logger.info(line)
    ctx.exit(130 if summary.interrupted else 1 if summary.bad_lines else 0)
