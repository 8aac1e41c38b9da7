"""The error for a user's mistake, and the wording that such errors share."""

from collections.abc import Iterable


class ConfideError(ValueError):
    """A mistake that the user can mend. The message is one line with the cause and the remedy."""


def name_some(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, so that a message about 30,000 columns stays one line."""
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
