"""Reading a log: a table of the arms that were played and the rewards that they earned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arrays import Ints
from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_ROUNDS, require_at_most
from adjbai.experiment.logs.columns import (
    LEFT_OUT,
    LogSource,
    arm_numbers,
    count_values,
    distinct_values,
    find_arm,
    open_rounds,
    reward_values,
    round_order,
    rows_of,
)
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.overlaps import require_no_overlap
from adjbai.experiment.logs.questions import require_no_counts, require_no_units
from adjbai.experiment.logs.rounds import Log, Selection, Times
from adjbai.experiment.logs.times import find_times, read_times
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Table, blaming

_ARM_HEADINGS = ("arm", "variant", "variation")
_MOST_COUNTED = 10**12  # rounds; the beta quantiles behind the intervals lose accuracy beyond


@dataclass(frozen=True)
class LogFile:
    """A log, and the arms that its numbers refer to."""

    log: Log
    names: list[str]  # of all arms
    kept: list[int] | None  # with the option `only`: the arms that are kept, which the log numbers from 0
    levels: pd.DataFrame | None  # each arm's level of each factor, if the log's own columns define the arms


@dataclass(frozen=True)
class _Columns:
    arms: list[Column]  # one of names, or one for each factor
    others: list[Column]  # those with no role, which are examined for times, counts and units
    reward: Column
    order: Column | None = None
    count: Column | None = None
    unit: Column | None = None


def read_log(
    source: LogSource, names: list[str] | None, factors: Sequence[str] = (), **options: Any
) -> LogFile:
    """Reads a table with columns of arms and rewards, or an array of (the arm's number, reward).

    Without `names`, the arms are the values in the column of arms, or the combinations in the columns
    `factors`. `options` are the fields of `LogOptions`.
    """
    settings = LogOptions.checked(options)
    with blaming(source):
        table, spelled = open_rounds(source, names or [], settings, settings.reward_column, ["arm", "reward"])
        columns = _load(table, settings, factors)
        levels = None
        if names is None:
            played, levels = _combinations(columns.arms)
            names = [" / ".join(row) for row in levels.itertuples(index=False)]
        kept = sorted({find_arm(name, names) for name in settings.only}) or None
        if levels is None:
            played = arm_numbers(columns.arms[0], spelled, kept)
        elif kept:
            played = pd.Index(kept).get_indexer(played)
        if kept:
            wanted = played != LEFT_OUT
            if not wanted.any():
                raise InputError("no row has one of the arms that are kept")
            played, columns = played[wanted], _take(columns, wanted)
        return LogFile(_interpret(played, columns, settings), names, kept, levels if factors else None)


def _load(table: Table, options: LogOptions, factors: Sequence[str]) -> _Columns:
    def find(option: str, column: str) -> int:
        return table.find(column, f". Name the right one with {LogOptions.spell(option, 'COLUMN')}")

    usual = next((heading for heading in _ARM_HEADINGS if table.places(heading)), "arm")
    arms = [table.find(factor) for factor in factors] or [find("arm_column", options.arm_column or usual)]
    places = {
        role: find(f"{role}_column", column)
        for role in ("reward", "order", "count", "unit")
        if (column := getattr(options, f"{role}_column")) is not None
    }
    if len({*arms, *places.values()}) < len(arms) + len(places):
        raise InputError("the arm, the reward, the order, the count and the unit must be different columns")
    taken = {*arms, *places.values(), *map(table.find, options.log_ignore)}
    others = [at for at, heading in enumerate(table.headings) if heading and at not in taken]
    if "order" not in places and table.places("round") and table.find("round") in others:
        places["order"] = table.find("round")
        others.remove(places["order"])

    text = dict.fromkeys(arms, "category") | dict.fromkeys(others, "str")
    if "unit" in places:
        text[places["unit"]] = "str"
    loaded = table.load([*arms, *places.values(), *others], text, MAX_ROUNDS)
    return _Columns(
        arms=[loaded[at] for at in arms],
        others=[_hashable(loaded[at]) for at in others],
        **{role: loaded[at] for role, at in places.items()},
    )


def _hashable(column: Column) -> Column:
    """A DataFrame's cells may be lists, which can be compared only as texts."""
    return replace(column, cells=column.cells.astype("str")) if column.cells.dtype == object else column


def _take(columns: _Columns, rows: Selection) -> _Columns:
    order, count, unit = (one and rows_of(one, rows) for one in (columns.order, columns.count, columns.unit))
    others = [rows_of(one, rows) for one in columns.others]
    return replace(
        columns, reward=rows_of(columns.reward, rows), order=order, count=count, unit=unit, others=others
    )


def _combinations(columns: list[Column]) -> tuple[Ints, pd.DataFrame]:
    """Each row's arm and each arm's levels, where an arm is a combination of values that occurs."""
    played, values = distinct_values(columns[0])
    levels = pd.DataFrame({columns[0].title: values})
    for column in columns[1:]:
        codes, values = distinct_values(column)
        played, pairs = pd.factorize(played * len(values) + codes, sort=True)
        levels = levels.iloc[pairs // len(values)].reset_index(drop=True)
        levels[column.title] = np.array(values)[pairs % len(values)]
    return played, levels


def _interpret(played: Ints, columns: _Columns, options: LogOptions) -> Log:
    """The rounds in order of play, up to the first pending reward."""
    log = _rows(played, columns, options)
    times = find_times(columns.others, log.rewards, options.time_format)
    others = [column for column in columns.others if column.title not in times]

    # A `round` column numbers the rows, unless a round may hold several of them.
    is_numbered = not (options.order_column or columns.count or columns.unit)
    if columns.order and not is_numbered:
        times = {columns.order.title: read_times(columns.order, options.time_format)} | times
    log = replace(log, times=times)
    if not (options.single_rounds or columns.count or columns.unit):
        require_no_counts(log, others)

    used = _used_rows(log, options)
    if columns.count and not (columns.unit or options.distinct_rows):
        require_no_overlap(log.take(used))
    if columns.unit:
        rows = np.arange(len(played))[used]
        log, first_rows = _by_unit(log.take(rows), rows_of(columns.unit, rows))
        others, used = [rows_of(column, rows[first_rows]) for column in others], slice(None)
    if not options.single_rounds:
        require_no_units(log, others)

    if columns.order and is_numbered:
        option = LogOptions.spell("order_column", columns.order.title)
        order, rounds = round_order(
            rows_of(columns.order, used), f". If a round may hold several rows, use {option}"
        )
        return replace(log.take(used).take(order), rounds=rounds).before_first_pending()
    log = log.take(used)
    return (log.take(_order_in_time(log.clock)) if columns.order else log).before_first_pending()


def _rows(played: Ints, columns: _Columns, options: LogOptions) -> Log:
    """Each row's arm, reward and count, in the order of the file."""
    rewards = reward_values(columns.reward, blanks_allowed=options.blank_rewards is not None)
    if options.blank_rewards == "zero":
        rewards = np.nan_to_num(rewards)
    if not columns.count:
        return Log(played, None, rewards, metric=columns.reward.title)
    counts = count_values(columns.count, columns.reward, rewards)
    require_at_most(round(counts.sum(dtype=float)), _MOST_COUNTED, "rounds")
    return Log(played, None, rewards, counts, metric=f"{columns.reward.title} / {columns.count.title}")


def _used_rows(log: Log, options: LogOptions) -> Selection:
    """All rows but those that count no round, and those whose blank reward is to be dropped."""
    used = np.ones(len(log.played), dtype=bool) if log.counts is None else log.counts > 0
    if options.blank_rewards == "drop":
        used &= ~np.isnan(log.rewards)
    if not used.any():
        raise InputError("no row has both a round and a reward")
    return slice(None) if used.all() else used


def _by_unit(log: Log, column: Column) -> tuple[Log, Ints]:
    """One round for each unit, with its average reward and its earliest times; and each unit's first row."""
    column.require_filled()
    units = pd.factorize(column.cells)[0]
    first_rows = np.flatnonzero(~pd.Index(units).duplicated())
    played = log.played[first_rows]
    if (crossed := played[units] != log.played).any():
        at = int(crossed.argmax())
        raise column.complaint(
            at,
            f"{str(column.cells.iloc[at])[:60]!r} had another arm above. Units with several arms: "
            f"{len(np.unique(units[crossed])):,} of {len(played):,}. Give each unit the arm that it was "
            "assigned. If the arm was drawn anew for each row, name no unit column and use "
            f"{LogOptions.spell('single_rounds', True)}",
        )
    rewards = np.bincount(units, log.rewards) / np.bincount(units, log.counts)
    times = {heading: pd.Series(one).groupby(units).min().to_numpy() for heading, one in log.times.items()}
    metric = f"{log.metric}, averaged within each {column.title}"
    return Log(played, None, rewards, times=times, metric=metric), first_rows


def _order_in_time(times: Times) -> Selection:
    """Rows of equal time are shuffled, since an export may have sorted them by arm."""
    if (times[1:] > times[:-1]).all():
        return slice(None)
    shuffled = np.random.default_rng(0).permutation(len(times))
    return shuffled[np.argsort(times[shuffled])]
