"""`confide recalibrate`: reset a model's alarm threshold from a site's own normal rows."""

from typing import Any

import click

from confide.cli.options import reading_options
from confide.support.progress import logger


@click.command("recalibrate")
@click.argument("model")
@click.argument("normal_data", nargs=-1, required=True)
@click.option("--out", metavar="MODEL", required=True, help="The model file to write.")
@reading_options
def command(model: str, normal_data: tuple[str, ...], out: str, **reading: Any) -> None:
    """Reset the alarm threshold from rows that are known to be normal."""
    from confide.models.file import save
    from confide.models.loading import load_table_model
    from confide.tables.reading import list_paths
    from confide.tables.writing import refuse_overwrite

    refuse_overwrite(out, [model, *list_paths(normal_data)])
    recalibrated = load_table_model(model).recalibrate(normal_data, **reading)
    save(recalibrated, out)
    logger.info(f"Wrote {out}: {recalibrated.describe()}.")
