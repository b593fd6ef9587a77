"""What was played and what it earned."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from adjbai.core.arrays import Bools, Floats, Ints

Times = NDArray[Any]  # numbers or datetime64 values
Selection = Ints | Bools | slice

# `Experiment.log` puts its budget under this key of `DataFrame.attrs`, which marks NaN as a pending reward.
EXPERIMENT_BUDGET = "experiment_budget"
EXPERIMENT_MINIMIZES = "experiment_minimizes"  # and under this key, whether lower rewards are better
_CUT_SAMPLE = 100_000  # rows; it places each cut to within 0.5% of the log


@dataclass(frozen=True)
class Schedule:
    played: Ints  # each row's arm, in order of play
    rounds: Ints | None  # ascending and distinct; None where only the order is known

    @property
    def numbers(self) -> Ints:
        return np.arange(1, len(self.played) + 1) if self.rounds is None else self.rounds


@dataclass(frozen=True)
class Log(Schedule):
    rewards: Floats
    counts: Ints | None = None  # if given, a row is this many rounds, and its reward is their successes
    times: dict[str, Times] = field(default_factory=dict)  # each column of times, by its heading
    pending: int = 0  # rounds whose reward has not come yet
    waiting: int = 0  # rounds left out for that reason: the first pending round and all later ones
    metric: str = "reward"

    def pulls(self, arms: int) -> Ints:
        """The number of rounds of each arm."""
        return np.bincount(self.played, self.counts, minlength=arms).astype(np.int64)

    def take(self, rows: Selection) -> Self:
        return replace(
            self,
            played=self.played[rows],
            rounds=None if self.rounds is None else self.rounds[rows],
            rewards=self.rewards[rows],
            counts=None if self.counts is None else self.counts[rows],
            times={heading: times[rows] for heading, times in self.times.items()},
        )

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
        """The rounds before the first NaN reward. Later rewards are a biased sample if some come sooner."""
        is_pending = np.isnan(self.rewards)
        if not is_pending.any():
            return self
        clock = self.clock
        early = clock < clock[is_pending].min()
        sizes = np.ones(len(early), dtype=np.int64) if self.counts is None else self.counts
        return replace(
            self.take(early), pending=int(sizes[is_pending].sum()), waiting=int(sizes[~early].sum())
        )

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

    def totals(self, periods: Ints, arms: int, values: Floats | Ints | None) -> Floats:
        """The (period, arm) table of the sums of `values`, or of the number of rows if that is None."""
        cells = (periods.max() + 1) * arms
        return np.bincount(periods * arms + self.played, values, cells).astype(float).reshape(-1, arms)
