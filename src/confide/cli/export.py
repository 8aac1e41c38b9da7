"""`confide export`: write a tree model for another runtime."""

import click

from confide.support.errors import name_some
from confide.support.progress import logger


@click.command("export")
@click.argument("model")
@click.option("--onnx", "out", metavar="FILE", required=True, help="The ONNX file to write.")
def command(model: str, out: str) -> None:
    """Export a tree ensemble to ONNX.

    The graph takes `numbers` (NaN if missing) and, if the model has text columns, `text` (strings).
    It gives `label` and `probabilities`. Its metadata lists the columns of each input, and the classes.
    """
    from confide.models.file import load
    from confide.models.onnx import export_onnx
    from confide.tables.writing import refuse_overwrite

    refuse_overwrite(out, [model])
    inputs = export_onnx(load(model), out)
    feeds = " and ".join(f"`{name}` ({name_some(columns, 4)})" for name, columns in inputs.items())
    logger.info(f"Wrote {out}. Feed it {feeds}.")
