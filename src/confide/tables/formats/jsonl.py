"""JSON Lines, and a JSON array of objects. Nested objects become columns such as "id.orig_h"."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from confide.support.errors import ConfideError
from confide.tables.columns import Spelling
from confide.tables.formats.blocks import Block
from confide.tables.formats.source import Batch, Fault, Job, check_width, text_table
from confide.tables.limits import MAX_JSON_DEPTH
from confide.tables.names import unique_names

# Numbers stay text, like the cells of a CSV, so that long integers stay exact.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
_TOO_DEEP = f"it nests more than {MAX_JSON_DEPTH} levels deep."
_MOST_CELLS_IN_A_BLOCK = 50_000_000


def is_json_lines(head: Block) -> bool:
    # `tail` may start in mid-line, so the second line counts too.
    return any(
        line.lstrip().startswith((b'{"', b"{ ", b"{}")) for line in head.data.lstrip().split(b"\n", 2)[:2]
    )


def is_json_array(head: Block) -> bool:
    start = head.data[:4096].lstrip()
    return start.startswith(b"[") and start[1:].lstrip()[:1] in (b"{", b"[", b"]")


def json_lines_jobs(blocks: Iterable[Block], spelling: Spelling) -> Iterator[Job]:
    return (partial(_parse_block, block, spelling) for block in blocks)


def json_array_jobs(blocks: Iterable[Block], spelling: Spelling) -> Iterator[Job]:
    try:
        records = _decode(b"".join(block.data for block in blocks).decode())
        rows = [_flatten(record) for record in records]
    except json.JSONDecodeError as error:
        raise ConfideError(f"line {error.lineno} is not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise ConfideError(_TOO_DEEP) from None
    yield partial(Batch, _table(rows), range(1, len(rows) + 1), spelling, sparse=True)


def _parse_block(block: Block, spelling: Spelling) -> Batch:
    if (cells := _parse_with_arrow(block)) is not None:
        return Batch(
            cells, range(block.first_line, block.first_line + block.line_count), spelling, sparse=True
        )
    rows, numbers, faults = [], [], []
    for number, line in enumerate(block.lines(), block.first_line):
        try:
            if line.strip():
                rows.append(_flatten(_decode(line)))
                numbers.append(number)
        except json.JSONDecodeError as error:
            faults.append(Fault(number, f"it is not valid JSON ({error.msg}, at character {error.colno})."))
        except RecursionError:
            faults.append(Fault(number, _TOO_DEEP))
        except ConfideError as error:
            faults.append(Fault(number, str(error)))
    return Batch(_table(rows), numbers, spelling, faults, sparse=True)


def _parse_with_arrow(block: Block) -> pa.Table | None:
    """Parse flat objects whose keys and types are those of the block's first lines."""
    try:
        first = [json.loads(line) for line in block.data.split(b"\n", 200)[:-1]]
        kinds: dict[str, type] = {}
        for record in first:
            for key, value in record.items():
                if value is not None and kinds.get(key) is not float:
                    kinds[key] = type(value)
        types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
        schema = pa.schema({key: types[kind] for key, kind in kinds.items()})
        cells = arrow_json.read_json(
            pa.BufferReader(block.data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None
    return cells.rename_columns(unique_names(kinds)) if cells.num_rows == block.line_count else None


def _flatten(record: Any, prefix: str = "", depth: int = 1) -> dict[str, str | None]:
    if not isinstance(record, dict):
        raise ConfideError("a row must be a JSON object, with the columns as its keys.")
    if depth > MAX_JSON_DEPTH:
        raise ConfideError(_TOO_DEEP)
    row: dict[str, str | None] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            row |= _flatten(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, list):
            row[prefix + key] = ",".join(map(str, value))  # as Zeek writes a set in its other format
        else:
            row[prefix + key] = None if value is None else str(value)
    return row


def _table(rows: list[dict[str, str | None]]) -> pa.Table:
    keys = list({key: None for row in rows for key in row}) or ["(no keys)"] * bool(rows)
    check_width(len(keys))
    if len(keys) * len(rows) > _MOST_CELLS_IN_A_BLOCK + 10 * sum(map(len, rows)):
        raise ConfideError(
            f"its {len(rows):,} objects have {len(keys):,} different keys, so it is not a table."
        )
    try:
        return text_table(unique_names(keys), [[row.get(key) for key in keys] for row in rows])
    except UnicodeEncodeError:
        raise ConfideError("it escapes half of a UTF-16 surrogate pair, which is not text.") from None
