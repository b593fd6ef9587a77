"""What was played and what it earned."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from adjbai.core.arrays import Bools, Floats, Ints

Times = NDArray[Any]  # numbers or datetime64 values
Selection = Ints | Bools | slice  # of rows

# `Experiment.log` puts its budget under this key of `DataFrame.attrs`, which marks NaN as a pending reward.
EXPERIMENT_BUDGET = "experiment_budget"
EXPERIMENT_MINIMIZES = "experiment_minimizes"  # and under this key, whether lower rewards are better

MOST_COUNTED = 10**12  # rounds; the beta quantiles behind the intervals lose accuracy beyond
MOST_CELLS = 1 << 22  # in a table of groups × arms, which bounds the memory
_CUT_SAMPLE = 100_000  # rows; they place each cut between periods to within 0.5% of the log
_OUTCOME_TIME = re.compile(
    r"last|latest|updat|modif|purchas|conver|paid|pay|order.|bought|sale|click|cancel|churn|complet|finish|"
    r"(?<![a-z])end",
    re.IGNORECASE,
)
_UNIT_REWARDS = {"sum": ", summed within each", "mean": ", averaged within each", "any": ", if any, in each"}


@dataclass(frozen=True)
class Schedule:
    played: Ints  # each row's arm, in order of play
    rounds: Ints | None  # ascending and distinct; None where only the order is known

    @property
    def numbers(self) -> Ints:
        return np.arange(1, len(self.played) + 1) if self.rounds is None else self.rounds


@dataclass(frozen=True)
class Log(Schedule):
    """A row is one round, unless `counts` says how many it is. Each dict holds columns by their headings."""

    rewards: Floats  # each row's total
    counts: Ints | None = None
    # With counts: the sum of squared deviations from the row's mean. None means that rewards are 0 or 1.
    squares: Floats | None = None
    times: dict[str, Times] = field(default_factory=dict)
    strata: dict[str, Ints] = field(default_factory=dict)  # each row's value, numbered from 0
    covariates: dict[str, Floats] = field(default_factory=dict)  # NaN where the cell is blank
    others: dict[str, pd.Series] = field(default_factory=dict)  # the columns that were given no role
    # Where rows were grouped into units: a unit's reward by each rule that the user has not ruled out.
    unit_rewards: dict[str, Floats] = field(default_factory=dict)
    unit: str = ""  # the heading of the units' column
    crossovers: int = 0  # units that were left out because they were seen in several arms
    blanks: Floats | None = None  # if blank rewards were dropped: each arm's rows with a reward, and without
    pending: int = 0  # rounds whose reward has not come yet
    waiting: int = 0  # rounds left out for that reason: the first pending round and all later ones
    largest: float | None = None  # no reward can be larger than this
    smallest: float | None = None  # and none smaller than this
    reward_name: str = "reward"
    reward_remark: str = ""  # what was done to that column, as in ", capped at 100"

    @property
    def metric(self) -> str:
        return self.reward_name + self.reward_remark

    @property
    def row_means(self) -> Floats:
        return self.rewards if self.counts is None else self.rewards / self.counts

    @cached_property
    def is_binary(self) -> bool:
        """Whether every round's reward is 0 or 1, and the stated range leaves room for no other."""
        if self.counts is not None:
            return self.squares is None
        if (self.smallest or 0) < 0 or (self.largest or 0) > 1:
            return False
        # Looking at the first rewards alone usually spares a pass over a long log of amounts.
        return all(((part == 0) | (part == 1)).all() for part in (self.rewards[:100], self.rewards))

    @cached_property
    def stratum(self) -> Ints | None:
        """Each row's combination of values in the columns of strata, numbered from 0."""
        combined = None
        for values in self.strata.values():
            pairs = values if combined is None else combined * (values.max(initial=0) + 1) + values
            combined = pd.factorize(pairs)[0]
        return combined

    @cached_property
    def pulls_by_stratum(self) -> Floats:
        """The (stratum, arm) table of the number of rounds."""
        if self.stratum is None:
            return self._pulls[None].astype(float)
        return self.totals(self.stratum, self.arm_count, self.counts)

    @property
    def arm_count(self) -> int:
        """The arms up to the last one that was played, which is how many columns a table of arms needs."""
        return len(self._pulls)

    def pulls(self, arms: int = 0) -> Ints:
        """The number of rounds of each arm, with zeros added if there are more `arms` than the log shows."""
        return np.pad(self._pulls, (0, max(arms - self.arm_count, 0)))

    @cached_property
    def _pulls(self) -> Ints:
        return np.bincount(self.played, self.counts).astype(np.int64)

    def take(self, rows: Selection) -> Self:
        def of_each(columns: dict[str, Any]) -> dict[str, Any]:
            return {heading: values[rows] for heading, values in columns.items()}

        return replace(
            self,
            played=self.played[rows],
            rounds=None if self.rounds is None else self.rounds[rows],
            rewards=self.rewards[rows],
            counts=None if self.counts is None else self.counts[rows],
            squares=None if self.squares is None else self.squares[rows],
            times=of_each(self.times),
            strata=of_each(self.strata),
            covariates=of_each(self.covariates),
            unit_rewards=of_each(self.unit_rewards),
            others={heading: cells.iloc[rows] for heading, cells in self.others.items()},
        )

    def with_unit_reward(self, rule: str) -> Self:
        remark = f"{_UNIT_REWARDS[rule]} {self.unit}"
        return replace(self, rewards=self.unit_rewards[rule], reward_remark=remark)

    @property
    def time_of_play(self) -> Times | None:
        """The first column of times that is not headed like the time of an outcome, such as `last_seen`.

        Comparing the arms within periods of such a time would set buyers against buyers, and hide who bought.
        """
        return next((times for name, times in self.times.items() if not _OUTCOME_TIME.search(name)), None)

    @property
    def clock(self) -> Times:
        """When each row was played: its round number, or else its first time, or else its position.

        For counts with no times, the k-th rows of all arms are taken to cover the same period.
        """
        if self.rounds is None and self.times:
            return next(iter(self.times.values()))
        if self.counts is not None:
            return pd.Series(self.played).groupby(self.played).cumcount().to_numpy() + 1
        return self.numbers

    @property
    def clock_name(self) -> str:
        return "round" if self.rounds is not None else next(iter(self.times), "row")

    def before_first_pending(self) -> Self:
        """The rounds before the first NaN reward.

        Later rounds are left out even if they have a reward. A sale is often reported sooner than its
        absence, so those rounds would not be a fair sample.
        """
        is_pending = np.isnan(self.rewards)
        if not is_pending.any():
            return self
        clock = self.clock
        early = clock < clock[is_pending].min()
        sizes = np.ones(len(early), dtype=np.int64) if self.counts is None else self.counts
        pending, waiting = int(sizes[is_pending].sum()), int(sizes[~early].sum())
        return replace(self.take(early), pending=pending, waiting=waiting)

    def periods(self, times: Times, count: int) -> Ints:
        """Each row's period, from 0, when the log is cut by `times` into `count` nearly equal parts.

        Rows of equal time share a period, so some periods may be empty.
        """
        if times.dtype.kind == "M":
            times = times.view(np.int64)  # which is quicker to search
        if self.counts is None:
            # A sample places the cuts well enough, and saves sorting a long log.
            sample = np.sort(times[:: max(1, len(times) // _CUT_SAMPLE)])
            places = np.arange(1, count) * len(sample) // count
        else:
            order = np.argsort(times, kind="stable")
            sample, passed = times[order], np.cumsum(self.counts[order])
            places = np.searchsorted(passed, np.arange(1, count) * passed[-1] / count, side="right")
        return np.searchsorted(sample[places], times, side="right")

    def totals(self, groups: Ints, arms: int, values: Floats | Ints | Bools | None) -> Floats:
        """The (group, arm) table of the sums of `values`, or of the number of rows if that is None."""
        cells = (groups.max() + 1) * arms
        return np.bincount(groups * arms + self.played, values, cells).astype(float).reshape(-1, arms)

    def cell_means(self, groups: Ints | None, arms: int, values: Floats) -> tuple[Ints, Floats, Floats]:
        """Each row's cell in the flattened (group, arm) table, and each cell's rounds and mean of `values`.

        A value holds for each round of its row. With no `groups`, the whole log is one group.
        """
        cells = self.played.astype(np.intp, copy=False) if groups is None else groups * arms + self.played
        size = arms if groups is None else (groups.max() + 1) * arms
        pulls = np.bincount(cells, self.counts, size).astype(float)
        sums = np.bincount(cells, values if self.counts is None else values * self.counts, size)
        return cells, pulls, sums / pulls.clip(min=1)

    def moments(self, groups: Ints | None, arms: int, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Three (group, arm) tables: the rounds, their mean, and their squared deviations from that mean.

        `values` are `row_means`, from which an amount may have been taken for each row.
        """
        cells, pulls, means = self.cell_means(groups, arms, values)
        squares = means[cells]
        squares -= values  # in place, since a long log's copies cost more than the arithmetic
        squares **= 2
        if self.counts is not None:
            within_rows = self.rewards * (1 - self.row_means) if self.squares is None else self.squares
            squares = squares * self.counts + within_rows
        squares = np.bincount(cells, squares, len(pulls)).astype(float)
        return pulls.reshape(-1, arms), means.reshape(-1, arms), squares.reshape(-1, arms)


def calendar_days(times: Times) -> Times:
    """Instants are cut down to their dates. Numbers and labels already name periods, and stay as they are."""
    return times.astype("datetime64[D]") if times.dtype.kind == "M" else times
