"""Read dates and times in any one spelling, and refuse to guess whether the day or the month comes first."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from confide.support.errors import ConfideError

_ISO, _TIME_OF_DAY, _ANY = "ISO8601", "time of day", "unambiguous"
_REMEDY = "Write them like 2024-01-31 14:00:00."


def time_format(texts: list[str]) -> str:
    """The one format in which all of these read as moments, for `seconds`."""
    (format, first), *others = _readings(pd.Series(texts, dtype="str"))
    if any(not reading.equals(first) for _, reading in others):
        raise ConfideError(f"Times such as {texts[0]!r} could have the day or the month first. {_REMEDY}")
    return format


def seconds(texts: list[str], format: str) -> np.ndarray:
    """Seconds since 1970 or since midnight, or NaN. A date in ISO 8601 is understood under any format."""
    cells = pd.Series(texts, dtype="str")
    found = _elapsed(cells, format)
    if format not in (_ISO, _TIME_OF_DAY) and found.hasnans:
        found = found.fillna(_elapsed(cells, _ISO))
    return found.dt.total_seconds().to_numpy(float)


def time_order(times: Any) -> np.ndarray:
    """Number the distinct moments from 0, earliest first. They may be numbers, dates or dates as text."""
    times = pd.Series(times).reset_index(drop=True)
    if times.isna().any():
        raise ConfideError(
            f"Row {int(times.isna().idxmax()) + 1:,} has no time, so it cannot be put in order. "
            "Fill in the missing times or remove those rows."
        )
    if times.dtype.kind in "iufmM":
        return _dense_rank(times)
    codes, spellings = pd.factorize(times.astype("str").str.strip())
    if (numbers := pd.to_numeric(pd.Series(spellings), errors="coerce")).notna().all():
        return _dense_rank(numbers)[codes]
    first, *others = (_dense_rank(reading) for _, reading in _readings(pd.Series(spellings)))
    if any(not np.array_equal(order, first) for order in others):
        raise ConfideError(
            f"Times such as {spellings[0]!r} could have the day or the month first, which changes their "
            f"order. {_REMEDY}"
        )
    return first[codes]


def _readings(texts: pd.Series) -> list[tuple[str, pd.Series]]:
    """Every format in which all of the texts read as moments, each with its reading; never none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that the date allows only the other order
        guesses = {
            guess_datetime_format(text, dayfirst)
            for text in texts[:: 1 + len(texts) // 5]
            for dayfirst in (False, True)
        }
    for formats in ([_ISO], [_TIME_OF_DAY], sorted(filter(None, guesses)), [_ANY]):
        readings = ((format, _elapsed(texts, format)) for format in formats)
        if whole := [(format, reading) for format, reading in readings if reading.notna().all()]:
            return whole
    raise ConfideError(
        f"The times, such as {texts[0]!r}, are not all numbers or dates that read in one way only. {_REMEDY}"
    )


def _elapsed(texts: pd.Series, format: str) -> pd.Series:
    if format == _TIME_OF_DAY:
        clock = texts.str.replace(r"^(\d\d)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", regex=True)
        clock = clock.str.replace(r"^\d+:\d+$", r"\g<0>:00", regex=True)
        return pd.to_timedelta(clock.where(clock.str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?")), errors="coerce")
    read = partial(pd.to_datetime, texts, utc=True, errors="coerce")
    if format == _ANY:  # such as 25-Apr-19, for which pandas guesses no format
        moments = read(format="mixed", dayfirst=True)
        moments = moments.where(moments == read(format="mixed"))
    else:
        moments = read(format=format)
    return moments - pd.Timestamp(0, tz="UTC")


def _dense_rank(values: pd.Series) -> np.ndarray:
    return pd.factorize(values, sort=True)[0]
