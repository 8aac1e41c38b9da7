"""Safe, aligned text for a terminal or a log."""

from collections.abc import Iterable, Mapping, Sequence

MOST_ROWS = 250


def printable(value: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. Numbers are set to the right, floats with three decimals."""
    body = [list(row) for row in rows]
    shown = body[:MOST_ROWS]
    to_right = [any(isinstance(row[column], int | float) for row in shown) for column in range(len(header))]
    lines = [[_cell(value) for value in row] for row in [header, *shown]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = [
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, to_right, strict=True)
        ).rstrip()
        for line in lines
    ]
    more = [f"... and {len(body) - len(shown):,} more (--json lists all)"] * (len(body) > len(shown))
    return "\n".join(text + more)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(value)


def listing(facts: Mapping[str, object]) -> str:
    width = max(map(len, facts))
    return "\n".join(f"{name:<{width}}  {_cell(value)}" for name, value in facts.items() if value is not None)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" + "s" * (count != 1)
