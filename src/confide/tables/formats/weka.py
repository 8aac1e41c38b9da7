"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import arff

from confide.support.errors import ConfideError
from confide.tables.cells import to_text
from confide.tables.columns import Spelling
from confide.tables.formats.blocks import Block
from confide.tables.formats.source import Batch, Job, batch_rows, check_width, text_table
from confide.tables.names import unique_names

_ATTRIBUTE = re.compile(r"""(\s*@attribute)\s+('[^']*'|"[^"]*"|[^\s{]+).*""", re.IGNORECASE)


def arff_jobs(blocks: Iterable[Block], spelling: Spelling) -> Iterator[Job]:
    line_number = 0

    def lines() -> Iterator[str]:
        nonlocal line_number
        for block in blocks:
            for line in block.lines():
                line_number += 1
                # Every attribute is read as text and typed like a CSV's, so dates and stray values pass.
                yield _ATTRIBUTE.sub(r"\1 \2 STRING", line) if "@" in line else line

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        names = unique_names(name for name, _ in content["attributes"])
        check_width(len(names))
        numbered = ((list(map(to_text, row)), line_number) for row in content["data"])
        while True:
            part = list(islice(numbered, batch_rows(len(names))))
            yield partial(
                Batch, text_table(names, [row for row, _ in part]), [at for _, at in part], spelling
            )
            if not part:
                return
    except arff.ArffException as error:
        problem = (
            "does not fit the attributes" if isinstance(error, arff.BadDataFormat) else "is not valid ARFF"
        )
        raise ConfideError(f"line {line_number} {problem}.") from None
