"""Grouping a log's rows into units, such as users. A unit got one arm, so it is one round."""

from dataclasses import replace

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log
from adjbai.inputs.tables.column import Column


def by_unit(log: Log, column: Column, options: LogOptions) -> Log:
    """One round for each unit. Its times are the earliest, and its other values those of its first row."""
    column.require_filled()
    units = pd.factorize(column.cells)[0]
    times = {heading: pd.Series(one).groupby(units).min().to_numpy() for heading, one in log.times.items()}
    rows = np.arange(len(units))
    if times:  # a unit's first row is then its earliest, wherever that stands in the file
        heading = next(iter(times))
        rows = rows[log.times[heading] == times[heading][units]]
    first_rows = np.full(units.max() + 1, len(units))
    np.minimum.at(first_rows, units[rows], rows)

    if (has_other_arm := log.played[first_rows][units] != log.played).any():
        crossovers = np.unique(units[has_other_arm])
        if options.crossovers != "drop" or len(crossovers) == len(first_rows):
            raise _crossover_question(column, int(has_other_arm.argmax()), len(crossovers), len(first_rows))
        kept = ~np.isin(units, crossovers)
        return replace(by_unit(log.take(kept), column.take(kept), options), crossovers=len(crossovers))

    for heading, values in log.covariates.items():
        changes = ~np.isclose(values[first_rows][units], values, atol=0, equal_nan=True)
        cause = f"the covariate {heading!r} changes within this unit, so it is not from beforehand"
        column.refuse(changes, cause)
    rewards = _unit_rewards(log, units, options.unit_reward)
    is_a_rate = log.is_binary and options.unit_reward == "mean"
    grouped = replace(
        log.take(first_rows),
        counts=None,
        squares=None,
        times=times,
        unit=column.title,
        unit_rewards=rewards,
        largest=1.0 if is_a_rate else None,
    )
    return grouped.with_unit_reward(next(iter(rewards)))


def _crossover_question(column: Column, at: int, crossovers: int, units: int) -> InputError:
    return column.complaint(
        at,
        f"{str(column.cells.iloc[at])[:60]!r} had another arm before. Units with several arms: "
        f"{crossovers:,} of {units:,}. Give each unit the arm that it was assigned, or leave these out with "
        f"{LogOptions.spell('crossovers', 'drop')}. If the arm was drawn anew for each row, name no unit "
        f"column and use {LogOptions.spell('single_rounds', True)}",
    )


def _unit_rewards(log: Log, units: Ints, chosen: str | None) -> dict[str, Floats]:
    """Each unit's reward by the chosen rule, or else by every rule that could be meant, the sum first."""
    sums, rounds = np.bincount(units, log.rewards).astype(float), np.bincount(units, log.counts)
    has_any = np.sign(np.bincount(units, np.abs(log.rewards)))  # a pending reward, NaN, stays pending
    rules = {"sum": sums, "mean": sums / rounds.clip(min=1), "any": has_any}
    if chosen:
        return {chosen: rules[chosen]}
    if rounds.max() == 1:  # no unit has rows to combine
        return {"sum": sums}
    if has_any.all():  # as with waiting times, where nobody can mean this rule
        del rules["any"]
    return rules
