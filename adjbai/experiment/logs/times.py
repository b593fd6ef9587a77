"""Columns of times in a log: finding them, and reading the usual ways to write them.

Times matter because rewards drift. The analysis compares the arms within periods, and checks that their
shares stay the same over time. A column counts as times if its cells look like dates, or its heading says so.
"""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from adjbai.core.arrays import Floats
from adjbai.core.errors import InputError
from adjbai.core.names import heading_key
from adjbai.experiment.logs.columns import blank_cells
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Times
from adjbai.inputs.tables.cells import FAULTS, MONTH
from adjbai.inputs.tables.column import Column

# Under these headings, any values are times. A duration such as `load_time` is not one of them.
_TIME_HEADING = re.compile(
    r"(.* )?(time ?stamp|ts|date ?time|date)|t|dt|weekday"
    r"|((event|exposure|assignment|visit|start|experiment|test|study) )?"
    r"(date|time|day|week|month|hour|period)( (index|idx|num|number|key|id|of (day|week|experiment|test)))?"
    r"|(day|week|hour)s since (start|launch)"
)
# A Unix time counts the seconds since 1970. Under these headings, any numbers of that size are Unix times.
# Under other headings they could be ids, so they must also lie within the span of one experiment.
_EPOCH_HEADING = re.compile(r".*(time|\bdate|\bupdated$|epoch|unix|created|\bat\b|\bts\b).*")
_LONGEST_EXPERIMENT = np.timedelta64(2 * 365, "D")  # random ids of ten digits would span decades
_EPOCH_SECONDS = (9e8, 4e9)  # 1998 to 2096
_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)

_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d{2})(?=$|[ ,T])")  # 7/10/2020, 02.03.26
_DATE = re.compile(rf"{_NUMERIC_DATE.pattern}|\d{{4}}[-/.]\d\d?[-/.]\d|.*[A-Za-z]{{3}}.*\b\d{{4}}\b")
_AM_OR_PM = re.compile(r"\d\d?:\d\d(:\d\d)?(\s?)[AP]M", re.IGNORECASE)
_VERSION = re.compile(r"(\d\.\d+|\d+\.\d)\.\d\d")  # 1.2.10; a date of that kind is written 01.02.10
_CLOCK = r"( \d\d?[:.]\d\d|T\d{4}).*"
# Dates that are short or incomplete: 20260302, 2026-03, 2026-W10, 02-Mar-26, 2 Mar and Mar 2.
_DATE_LABEL = re.compile(
    rf"(20\d\d(-?(0[1-9]|1[0-2])[0-3]\d|-[01]\d|-?W\d\d)|\d\d?[- ]{MONTH}([- ]\d\d)?|{MONTH}[- ]\d\d?)"
    rf"({_CLOCK})?",
    re.IGNORECASE,
)
_MOST_SPELLINGS = 6  # in one column, as with and without seconds, or with several offsets from UTC
_ROWS_JUDGED = 1000  # these show what a column holds, so that a long column of other things is never parsed
# A few rows may lose their time by accident. If more than this share have none, the time probably belongs to
# an outcome, such as a sale.
_FEW_BLANKS = 0.1


def find_times(columns: Iterable[Column], rewards: Floats, time_format: str | None) -> dict[str, Times]:
    """The columns that hold times. The one most likely to be the time of play comes first."""
    found = {}
    for column in columns:
        blank = blank_cells(column, also=FAULTS)
        # A time that only some outcomes have, such as that of a sale, is no time of play.
        if blank.all() or (blank.mean() > _FEW_BLANKS and pd.Series(rewards[blank]).nunique() <= 1):
            continue
        times = _times_if_any(column.take(~blank) if blank.any() else column, time_format)
        if times is None:
            continue
        if blank.any():  # a row with no time joins the earliest
            found[column.title] = np.full(len(blank), times.min())
            found[column.title][~blank] = times
        else:
            found[column.title] = times
    return dict(sorted(found.items(), key=lambda item: _likeness_to_a_clock(item[1]), reverse=True))


def _likeness_to_a_clock(times: Times) -> tuple[bool, bool, int]:
    """A sorting key: whether the rows follow these times, whether they are dates, and how fine they are."""
    distinct = len(np.unique(times[:: max(1, len(times) // _ROWS_JUDGED)]))
    return bool(times[0] < times[-1] and (times[1:] >= times[:-1]).all()), times.dtype.kind == "M", distinct


def _times_if_any(column: Column, time_format: str | None) -> Times | None:
    """The column's times, or None if it holds something else."""
    heading = heading_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.title))  # createdAt is "created at"
    first = column.cells.head(_ROWS_JUDGED)
    if heading.endswith("version"):  # 2026.3.1 is then no date
        return None
    if column.cells.dtype.kind == "M" or _is_date(str(first.iloc[0]).strip(), time_format):
        advice = f". To skip the column, use {LogOptions.spell('log_ignore', column.title)}"
        return read_times(column, time_format, advice)
    is_time = _TIME_HEADING.fullmatch(heading) or all(_DATE_LABEL.fullmatch(str(cell)) for cell in first)
    if not is_time and (re.search(r"\b(user|uu|gu|u)?id$", heading) or not _are_unix_times(first, heading)):
        return None
    if pd.to_numeric(first, errors="coerce").notna().all():
        numbers = pd.to_numeric(column.cells, errors="coerce").to_numpy(np.float64)
        if np.isfinite(numbers).all():
            times = _from_1970(numbers)
            return times if is_time or times.dtype.kind == "M" else None
    return _labelled_periods(column.cells) if is_time else None


def _are_unix_times(cells: pd.Series, heading: str) -> bool:
    times = _from_1970(pd.to_numeric(cells, errors="coerce").to_numpy(np.float64))
    if times.dtype.kind != "M":
        return False
    return bool(_EPOCH_HEADING.fullmatch(heading) or np.ptp(times) < _LONGEST_EXPERIMENT)


def _labelled_periods(cells: pd.Series) -> Times:
    """Labels such as "week 1" or "14:05" still tell periods apart. They are ordered as they first appear.

    A time of day after a date is cut off, since it would give nearly every row a period of its own.
    """
    codes, labels = pd.factorize(cells)
    return pd.factorize(labels.astype("str").str.replace(_CLOCK, "", regex=True))[0][codes]


def _is_date(text: str, time_format: str | None) -> bool:
    if time_format and pd.notna(_parse(pd.Series([text]), time_format)[0]):
        return True
    if not _DATE.match(text) or _VERSION.fullmatch(text):
        return False
    # The date is also tried without its time of day. An unreadable time then raises a question later, instead
    # of making the whole column pass for plain text.
    date = re.sub(r",? +\d\d?:\d\d.*", "", text)
    return any(_spelling(one, day_first) for one in (text, date) for day_first in (True, False))


def read_times(column: Column, time_format: str | None, advice: str = "") -> Times:
    """Numbers or instants that put the rows in order. A time with no zone is taken as UTC."""
    column.require_filled()
    cells = column.cells
    if cells.dtype.kind == "M":
        return _parse(cells, None)
    first = str(cells.iloc[0]).strip()
    if not _is_date(first, time_format) and (column.is_parsed or re.fullmatch(r"[-+]?[\d.,]+", first)):
        return _from_1970(column.numbers(advice))
    texts = cells.astype("str")
    if not time_format and (times := _plain_iso(texts)) is not None:
        return times
    texts = texts.str.strip()
    if time_format and (pd.notna(_parse(texts.head(1), time_format)[0]) or not re.match(r"\d{4}-", first)):
        attempts = [_parse(texts, time_format)]
    else:
        texts = texts.str.removesuffix(" UTC")
        orders = [True, False] if texts.str.match(r"\d\d?[-/]\d").any() else [True]
        attempts = [_guessed(texts, day_first) for day_first in orders]
    # A column such as 7/10/2020 has been read with the day first and with the month first. The attempts that
    # fit every cell must agree.
    whole = [times for times in attempts if not np.isnat(times).any()]
    if not whole:
        at = max(int(np.isnat(times).argmax()) for times in attempts)
        option = LogOptions.spell("time_format", "FORMAT")
        cause = f"is no time that can be read without {option}"
        if time_format:
            cause = f"does not fit {time_format!r}"
        raise column.complaint(at, f"{texts.iloc[at][:40]!r} {cause}{advice}")
    if (differs := whole[0] != whole[-1]).any():
        at = int(differs.argmax())
        day = LogOptions.spell("time_format", _spelling(texts.iloc[at], day_first=True))
        month = LogOptions.spell("time_format", _spelling(texts.iloc[at], day_first=False))
        cause = f"{texts.iloc[at]!r} could have the day or the month first. Use {day} or {month}"
        raise column.complaint(at, cause)
    return whole[0]


def _plain_iso(texts: pd.Series) -> Times | None:
    """The times, if all are in one ISO form. Arrow reads those several times as fast as pandas."""
    first, cells = texts.iloc[0], pa.array(texts)
    if first.endswith(" UTC"):
        cells = pc.replace_substring(cells, " UTC", "")
    zone = "UTC" if re.search(r":.*[-+Z]", first) else None
    try:
        return np.asarray(cells.cast(pa.timestamp("us", zone)))
    except pa.ArrowInvalid:
        return None


def _from_1970(numbers: Floats) -> Times:
    """The numbers as instants, if they are of the size of Unix times. A few may be 0 or −1, for no time."""
    is_known = numbers > 0
    if is_known.mean() < 1 - _FEW_BLANKS:
        return numbers
    earliest = numbers.min(where=is_known, initial=np.inf)
    for per_second in _TICKS_PER_SECOND:
        if _EPOCH_SECONDS[0] < earliest / per_second and numbers.max() / per_second < _EPOCH_SECONDS[1]:
            return (numbers.clip(min=earliest) * (1e6 / per_second)).astype("datetime64[us]")
    return numbers


def _guessed(texts: pd.Series, day_first: bool) -> Times:
    """Reads all texts that are spelled like the first, then like the first that is left, and so on."""
    times = np.full(len(texts), np.datetime64("NaT", "us"))
    for _ in range(_MOST_SPELLINGS):
        unread = np.flatnonzero(np.isnat(times))
        if not len(unread) or not (spelling := _spelling(texts.iloc[unread[0]], day_first)):
            break
        times[unread] = _parse(texts.iloc[unread], spelling)
    return times


def _spelling(text: str, day_first: bool) -> str | None:
    """The `strptime` format of one time, if it can be read with the day and the month in this order."""
    if re.match(r"\d{4}-\d\d-\d\d", text) and pd.notna(_parse(pd.Series([text]), "ISO8601")[0]):
        return "ISO8601"
    if clock := _AM_OR_PM.search(text):  # pandas fails on some of these, so it sees a 24-hour clock instead
        spelling = _spelling(text.replace(clock[0], "23:58:57"), day_first)
        spelling = "%Y-%m-%d %H:%M:%S" if spelling == "ISO8601" else spelling
        return spelling and spelling.replace("%H:%M:%S", f"%I:%M{':%S' if clock[1] else ''}{clock[2]}%p")
    date = _NUMERIC_DATE.match(text)
    with warnings.catch_warnings(action="ignore"):  # pandas warns of the order that it had to choose
        if not date:
            return guess_datetime_format(text)
        # pandas would swap the day and the month where only that fits, so it is asked about the rest alone.
        spelling = guess_datetime_format(f"2000-01-31{text[date.end() :]}")
    if not spelling:
        return None
    day_first = day_first or date[2] == "."  # as it is wherever dates are written with dots
    fields = [*(["%d", "%m"] if day_first else ["%m", "%d"]), "%Y" if len(date[4]) == 4 else "%y"]
    spelling = spelling.replace("%Y-%m-%d", date[2].join(fields))
    return spelling if pd.notna(_parse(pd.Series([text]), spelling)[0]) else None


def _parse(cells: pd.Series, spelling: str | None) -> Times:
    """NaT stands where a cell does not fit."""
    try:
        times = pd.to_datetime(cells, format=spelling, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"{spelling!r} is not a format of times ({error})") from error
    return times.to_numpy("datetime64[us]")
