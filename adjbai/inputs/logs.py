"""Logs and plans: tables with one row for each round."""

import csv
import filecmp
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import MAX_ROUNDS
from adjbai.core.names import key
from adjbai.inputs.rounds import Log, Schedule
from adjbai.inputs.table_options import LogOptions, TableOptions
from adjbai.inputs.tables.cells import number, protect
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array, blaming, is_plain_text
from adjbai.inputs.whole_file import replacing

LogSource: TypeAlias = Source | Mapping[str, Any]

_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_ROWS_AT_ONCE = 1 << 16


def read_log(source: LogSource, names: list[str], **options: Any) -> Log:
    """A table with columns `arm` and `reward`, or an array of (the arm's row number, reward)."""
    settings = LogOptions.checked(options)
    with blaming(source):
        table, names = _open(source, names, settings, settings.reward_column, ["arm", "reward"])
        arm, reward = (
            table.find(
                getattr(settings, option), f". Name the right one with {LogOptions.spell(option, 'COLUMN')}"
            )
            for option in ("arm_column", "reward_column")
        )
        clock = table.find(settings.order_column) if settings.order_column else _round_column(table)
        clock = None if clock in (arm, reward) and not settings.order_column else clock
        if arm == reward or clock in (arm, reward):
            raise InputError("the arm, the reward and the order must be different columns")
        columns = table.load({arm, reward, arm if clock is None else clock}, {arm: "category"}, MAX_ROUNDS)
        played, rewards = _arms(columns[arm], names), _rewards(columns[reward])
        if clock is None:
            return Log(played, None, rewards)
        order: Ints | slice
        if settings.order_column:
            order, rounds = _order_in_time(columns[clock]), None
        else:
            option = LogOptions.spell("order_column", columns[clock].title)
            advice = f". If a round may hold several rows, use {option}"
            order, rounds = _rounds(columns[clock], advice)
        return Log(played[order], rounds, rewards[order])


def read_plan(source: LogSource, names: list[str]) -> Schedule:
    with blaming(source):
        table, names = _open(source, names, TableOptions(), "arm", ["round", "arm"])
        arm, clock = table.find("arm"), table.find("round")
        columns = table.load([arm, clock], {arm: "category"}, MAX_ROUNDS)
        order, rounds = _rounds(columns[clock], "")
        return Schedule(_arms(columns[arm], names)[order], rounds)


def write_plan(path: Path, schedule: Ints, names: list[str], force: bool) -> None:
    with blaming(path):
        if not is_plain_text(path):
            raise InputError("a plan is written as CSV; end its name with .csv")
        with replacing(path) as file:
            file.writelines(_plan_as_csv(schedule, names))
            file.flush()
            if path.exists() and not force and not filecmp.cmp(path, file.name, shallow=False):
                raise InputError("this file exists and differs from the new plan. To replace it, use --force")


def _plan_as_csv(schedule: Ints, names: list[str]) -> Iterator[bytes]:
    """The text in pieces. Each arm's line is quoted once, as a template for the round's number."""
    templates = np.empty(len(names), dtype=object)
    for arm in np.flatnonzero(np.bincount(schedule)):
        csv.writer(line := io.StringIO()).writerow(["%d", protect(names[arm]).replace("%", "%%")])
        templates[arm] = line.getvalue().removesuffix("\r\n").encode() + b"\n"
    yield b"round,arm\n"
    for start in range(0, len(schedule), _ROWS_AT_ONCE):
        lines = templates[schedule[start : start + _ROWS_AT_ONCE]].tolist()
        yield b"".join(lines) % tuple(range(start + 1, start + len(lines) + 1))


def _open(
    source: LogSource, names: list[str], options: TableOptions, landmark: str, pair: list[str]
) -> tuple[Table, list[str]]:
    """The table, and what it calls the arms. Two columns with no header are taken as `pair`."""
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame({heading: np.asarray(cells) for heading, cells in source.items()})
        except ValueError as error:
            raise InputError(f"the columns must be lists of equal length ({error})") from error
    elif (array := as_array(source, "the table")) is not None:
        if array.shape[1:] != (2,):
            raise InputError(
                f"an array must have the two columns {' and '.join(pair)}, not shape {array.shape}"
            )
        source, names = pd.DataFrame(array, columns=pair), [str(row) for row in range(len(names))]
    table = Table(source, options, None if landmark.isdecimal() else landmark, names)
    if table.headings == ["", ""]:
        table.headings = pair
    return table, names


def _round_column(table: Table) -> int | None:
    return table.find("round") if table.places("round") else None


def _arms(column: Column, names: list[str]) -> Ints:
    """A name matches as it is or as `protect` wrote it; failing that, by `key` or value, if only one does."""
    plain, written = ({spelling(name): row for row, name in enumerate(names)} for spelling in (str, protect))
    codes, texts = column.coded
    exact = written if written.keys() >= set(texts) else written | plain
    loose: dict[object, list[int]] = defaultdict(list)
    if not exact.keys() >= set(texts):
        for row, name in enumerate(names):
            loose[_loosely(name)].append(row)
    rows = []
    for code, text in enumerate(texts):
        matches = [exact[text]] if text in exact else loose[_loosely(text)]
        if len(matches) != 1:
            known = listed(names, 12, repr)
            cause = (
                f"could be {names[matches[0]]!r} or {names[matches[1]]!r}" if matches else "is an unknown arm"
            )
            raise column.complaint(column.first_with(code), f"{text[:60]!r} {cause}. The arms are {known}")
        rows.append(matches[0])
    return np.array(rows)[codes]


def _loosely(name: str) -> object:
    value = number(name, ".")
    return key(name) if value is None else value


def _rewards(column: Column) -> Floats:
    if column.is_parsed or key(str(column.cells.iloc[0])) not in _TRUTH:
        return column.numbers()
    codes, texts = column.coded
    for code, text in enumerate(texts):
        if key(text) not in _TRUTH:
            raise column.complaint(column.first_with(code), f"{text[:40]!r} is neither true nor false")
    return np.array([_TRUTH[key(text)] for text in texts])[codes]


def _rounds(column: Column, advice: str) -> tuple[Ints | slice, Ints]:
    """The order that sorts the rows by round, and the sorted rounds."""
    rounds = column.cells.to_numpy()
    if rounds.dtype == np.int64 and (rounds[1:] > rounds[:-1]).all():
        return slice(None), rounds
    values = column.numbers(advice)
    if (odd := (values != np.floor(values)) | (np.abs(values) > 2**53)).any():
        raise column.complaint(int(odd.argmax()), f"{values[odd.argmax()]:g} is not a round number{advice}")
    order = np.argsort(values, kind="stable")
    rounds = values[order].astype(np.int64)
    if (again := rounds[1:] == rounds[:-1]).any():
        at = int(again.argmax()) + 1
        raise column.complaint(int(order[at]), f"round {rounds[at]} appears twice{advice}")
    return order, rounds


def _order_in_time(column: Column) -> Ints:
    """Rows of equal time are shuffled, since an export may have sorted them by arm."""
    column.require_filled()
    if column.is_parsed:
        times = column.numbers()
    else:
        stamps = pd.to_datetime(column.cells, format="ISO8601", utc=True, errors="coerce", cache=False)
        if (bad := stamps.isna().to_numpy()).any():
            cause = "is neither a number nor an ISO time such as 2025-03-31 14:00"
            raise column.complaint(int(bad.argmax()), f"{column.cells.iloc[bad.argmax()]!r} {cause}")
        times = stamps.astype("int64").to_numpy()
    if (times[1:] > times[:-1]).all():
        return np.arange(len(times))
    shuffled = np.random.default_rng(0).permutation(len(times))
    return shuffled[np.argsort(times[shuffled])]
