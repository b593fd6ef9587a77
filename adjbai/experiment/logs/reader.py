"""Reading a log: a table of the arms that were played and the rewards that they earned.

The steps are: load the columns, number the arms, turn the rows into rounds, and put those in order of play.
"""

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
    covariate_values,
    distinct_values,
    find_arm,
    open_rounds,
    require_successes,
    reward_values,
    round_order,
    squared_deviations,
    stratum_values,
)
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.overlaps import require_no_overlap
from adjbai.experiment.logs.questions import (
    require_means_and_deviations,
    require_no_counts,
    require_no_misspelt_arm,
    require_no_units,
)
from adjbai.experiment.logs.rounds import MOST_COUNTED, Log, Selection, Times, calendar_days
from adjbai.experiment.logs.times import find_times, read_times
from adjbai.experiment.logs.units import by_unit
from adjbai.inputs.tables.column import Column, as_text
from adjbai.inputs.tables.table import Table, blaming

_ARM_HEADINGS = ("arm", "variant", "variation")


@dataclass(frozen=True)
class LogFile:
    """A log, and the arms that its numbers refer to."""

    log: Log
    names: list[str]  # of all arms
    kept: list[int] | None  # with the option `only`: the arms that are kept, which the log numbers from 0
    levels: pd.DataFrame | None  # each arm's level of each factor, if the log's own columns define the arms


@dataclass(frozen=True)
class _Columns:
    """The table's columns, by their roles."""

    arms: list[Column]  # one of names, or one for each factor
    strata: list[Column]
    covariates: list[Column]
    others: list[Column]  # those with no role, which may still hold times, counts or units
    reward: Column
    order: Column | None = None
    count: Column | None = None
    sd: Column | None = None
    unit: Column | None = None

    def take(self, rows: Selection) -> "_Columns":
        def taken(role: list[Column] | Column | None) -> Any:
            if isinstance(role, list):
                return [column.take(rows) for column in role]
            return None if role is None else role.take(rows)

        return _Columns(**{name: taken(role) for name, role in vars(self).items()})


def read_log(
    source: LogSource,
    names: list[str] | None,
    factors: Sequence[str] = (),
    strata: Sequence[str] = (),
    covariates: Sequence[str] = (),
    **options: Any,
) -> LogFile:
    """Reads a table with columns of arms and rewards, or an array of (the arm's number, reward).

    Without `names`, the arms are the values in the column of arms, or the combinations in the columns
    `factors`. `strata` and `covariates` are further columns, and `options` are the fields of `LogOptions`.
    """
    settings = LogOptions.checked(options)
    with blaming(source):
        table, spelled = open_rounds(source, names or [], settings, settings.reward_column, ["arm", "reward"])
        columns = _without_blank_arms(_load(table, settings, factors, strata, covariates), settings)
        levels = None
        if names is None:
            played, levels = _combinations(columns.arms)
            names = [" / ".join(row) for row in levels.itertuples(index=False)]
        kept = sorted({find_arm(name, names) for name in settings.only}) or None
        if levels is None:
            played = arm_numbers(columns.arms[0], spelled, kept)
        elif kept:
            played = pd.Index(kept).get_indexer(played)
        elif not factors:
            require_no_misspelt_arm(columns.arms[0], played, names)
        if kept:
            wanted = played != LEFT_OUT
            if not wanted.any():
                raise InputError("no row has one of the arms that are kept")
            played, columns = played[wanted], columns.take(wanted)
        return LogFile(_interpret(played, columns, settings), names, kept, levels if factors else None)


def _load(
    table: Table,
    options: LogOptions,
    factors: Sequence[str],
    strata: Sequence[str],
    covariates: Sequence[str],
) -> _Columns:
    """Finds each role's column by its heading, and loads all columns that are not to be ignored."""

    def find(option: str, column: str) -> int:
        return table.find(column, f". Name the right one with {LogOptions.spell(option, 'COLUMN')}")

    usual = next((heading for heading in _ARM_HEADINGS if table.places(heading)), "arm")
    arms = [table.find(factor) for factor in factors] or [find("arm_column", options.arm_column or usual)]
    places = {
        role: find(f"{role}_column", column)
        for role in ("reward", "order", "count", "sd", "unit")
        if (column := getattr(options, f"{role}_column")) is not None
    }
    stratum_places, covariate_places = (sorted(set(map(table.find, one))) for one in (strata, covariates))
    # Dates may both order the rows and be their strata. No other column can have two roles.
    taken = [*arms, *places.values(), *covariate_places]
    taken += [at for at in stratum_places if at != places.get("order")]
    if twice := [at for at in taken if taken.count(at) > 1]:
        raise InputError(f"column {table.title(twice[0])!r} is given two roles; each needs its own column")
    not_others = {*taken, *map(table.find, options.log_ignore)}
    others = [at for at, heading in enumerate(table.headings) if heading and at not in not_others]
    if "order" not in places and table.places("round") and table.find("round") in others:
        places["order"] = table.find("round")
        others.remove(places["order"])

    text = dict.fromkeys(arms, "category") | dict.fromkeys([*others, *stratum_places], "str")
    if "unit" in places:
        text[places["unit"]] = "str"
    loaded = table.load({*taken, *places.values(), *others}, text, MAX_ROUNDS)
    return _Columns(
        arms=[loaded[at] for at in arms],
        strata=[_hashable(loaded[at]) for at in stratum_places],
        covariates=[loaded[at] for at in covariate_places],
        others=[_hashable(loaded[at]) for at in others],
        **{role: loaded[at] for role, at in places.items()},
    )


def _hashable(column: Column) -> Column:
    """A DataFrame's cells may be lists, which can be compared only as texts."""
    return replace(column, cells=as_text(column.cells)) if column.cells.dtype == object else column


def _without_blank_arms(columns: _Columns, options: LogOptions) -> _Columns:
    """A row with no arm is left out only if the user has said which arms to keep."""
    if not options.only:
        advice = f". To leave such rows out, name each arm to keep with {LogOptions.spell('only', 'ARM')}"
        for column in columns.arms:
            column.refuse(column.cells.isna(), f"the cell is empty or the row is too short{advice}")
        return columns
    has_arm = np.logical_and.reduce([column.cells.notna().to_numpy() for column in columns.arms])
    if not has_arm.any():
        raise InputError("no row has an arm")
    return columns if has_arm.all() else columns.take(has_arm)


def _combinations(columns: list[Column]) -> tuple[Ints, pd.DataFrame]:
    """Each row's arm and each arm's levels, where an arm is a combination of values that occurs."""
    played, values = distinct_values(columns[0])
    levels = pd.DataFrame({columns[0].title: values})
    for column in columns[1:]:
        # A pair of (the combination so far, this column's value) is written as one number, and renumbered.
        codes, values = distinct_values(column)
        played, pairs = pd.factorize(played * len(values) + codes, sort=True)
        levels = levels.iloc[pairs // len(values)].reset_index(drop=True)
        levels[column.title] = np.array(values)[pairs % len(values)]
    return played, levels


def _interpret(played: Ints, columns: _Columns, options: LogOptions) -> Log:
    """The rounds in order of play, up to the first pending reward."""
    # A column headed `round` numbers the rows, unless the user's options let a round hold several of them.
    numbering = None if options.order_column or columns.count or columns.unit else columns.order
    log = _with_context(_rewards(played, columns, options), columns, options, numbering is not None)
    if not (options.single_rounds or columns.count or columns.unit):
        require_no_counts(log)

    if options.blank_rewards == "drop" and (is_blank := np.isnan(log.rewards)).any():
        log = replace(log, blanks=log.totals(is_blank.astype(np.int64), log.arm_count, None))
    used = _used_rows(log, options)
    log = log.take(used)
    if columns.count and not (columns.unit or options.distinct_rows):
        require_no_overlap(log)
    if columns.unit:
        log = by_unit(log, columns.unit.take(used), options)
    if not options.single_rounds:
        require_no_units(log)

    if numbering:
        as_order = LogOptions.spell("order_column", numbering.title)
        advice = f". If a round may hold several rows, use {as_order}"
        order, rounds = round_order(numbering.take(used), advice)
        log = replace(log.take(order), rounds=rounds)
    elif columns.order:
        log = log.take(_order_in_time(log.clock))
    return log.before_first_pending()


def _rewards(played: Ints, columns: _Columns, options: LogOptions) -> Log:
    """Each row's arm, total reward and number of rounds, in the order of the file."""
    rewards = reward_values(columns.reward, blanks_allowed=options.blank_rewards is not None)
    is_blank, name = np.isnan(rewards), columns.reward.title
    if options.blank_rewards == "zero":
        rewards = np.nan_to_num(rewards)
    if not columns.count:
        return Log(played, None, rewards, reward_name=name)
    counts = count_values(columns.count, may_be_blank=is_blank)
    require_at_most(round(counts.sum(dtype=float)), MOST_COUNTED, "rounds")
    if not columns.sd:
        require_successes(columns.reward, rewards, counts)
        return Log(played, None, rewards, counts, reward_name=f"{name} / {columns.count.title}")
    require_means_and_deviations(columns.reward, columns.sd)
    squares = squared_deviations(columns.sd, counts, may_be_blank=is_blank)
    return Log(played, None, rewards * counts, counts, squares, reward_name=name)


def _with_context(log: Log, columns: _Columns, options: LogOptions, is_numbered: bool) -> Log:
    """Adds what the remaining columns say of each row: its times, strata, covariates and other values."""
    times = find_times([*columns.others, *columns.strata], log.rewards, options.time_format)
    if columns.order and not is_numbered:
        times = {columns.order.title: read_times(columns.order, options.time_format)} | times
    strata = {}
    for column in columns.strata:
        if column.title in times:
            strata[column.title] = pd.factorize(calendar_days(times[column.title]))[0]
        else:
            strata[column.title] = stratum_values(column)
    return replace(
        log,
        times=times,
        strata=strata,
        covariates={column.title: covariate_values(column) for column in columns.covariates},
        others={column.title: column.cells for column in columns.others if column.title not in times},
    )


def _used_rows(log: Log, options: LogOptions) -> Selection:
    """All rows but those that count no round, and those whose blank reward is to be dropped."""
    used = np.ones(len(log.played), dtype=bool) if log.counts is None else log.counts > 0
    if options.blank_rewards == "drop":
        used &= ~np.isnan(log.rewards)
    if not used.any():
        raise InputError("no row has both a round and a reward")
    return slice(None) if used.all() else used


def _order_in_time(times: Times) -> Selection:
    """Rows of equal time are shuffled, since an export may have sorted them by arm."""
    if (times[1:] > times[:-1]).all():
        return slice(None)
    shuffled = np.random.default_rng(0).permutation(len(times))
    return shuffled[np.argsort(times[shuffled])]
