"""What ``explain`` returns."""

import math
import operator
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from adjbai.core.algorithms.steps.interface import playing_in_python
from adjbai.core.arrays import Ints
from adjbai.core.errors import InputError, RunError, counted
from adjbai.core.explanation.inquiry import Inquiry
from adjbai.core.explanation.sketching import sketch_of
from adjbai.core.explanation.transcript import Transcript, WindowMeans, z_scores
from adjbai.report.escaping import printable
from adjbai.report.figures import ways
from adjbai.report.figures.panels import Target
from adjbai.report.notation import probability

_MOST_LINES = 8  # of patterns, when it is printed


class Explanation:
    """The ways in which an algorithm errs, and trials that show them. Printing it lists the likeliest ways.

    >>> why = adjbai.explain([[1, 0], [0, 1]], [0.2, 0], T=1500, algorithm="uniform")
    >>> why.ways.loc[0, "description"]
    'arm 0 (the best) is unlucky in phase 1; arm 1 is lucky in phase 1 and is recommended'
    >>> why.erring["luck"].mean("trial").round().values, why.replay(0)
    (array([[-3.,  3.]]), 1)
    """

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        numbered = [(number, way) for number, one in enumerate(inquiry.patterns) for way in one.ways]
        self._ways = sorted(numbered, key=lambda entry: -len(entry[1].trials))
        self._way_of_trial = np.zeros(len(inquiry.erring.counts), np.int64)
        for number, (_, way) in enumerate(self._ways):
            self._way_of_trial[way.trials] = number
        self._shown: Ints = inquiry.shown[self._way_of_trial[inquiry.shown].argsort(kind="stable")]

    @property
    def log_error(self) -> float:
        """The logarithm of the error probability, to which the ways add up."""
        return self._inquiry.log_error

    @property
    def note(self) -> str:
        """Why there are no ways, or why their probabilities are in doubt. It is usually empty."""
        return self._inquiry.note

    @cached_property
    def ways(self) -> pd.DataFrame:
        """A row for each way, likeliest first.

        Its columns are ``log_probability``, ``recommended`` (a row number), ``description``, ``share`` (of
        the errors) and ``pattern``. The ways of one pattern differ only in the arm that they recommend.
        """
        shares = np.array([len(way.trials) / len(self._way_of_trial) for _, way in self._ways])
        columns = {
            "log_probability": self.log_error + np.log(shares),
            "recommended": np.array([way.recommended for _, way in self._ways], np.int64),
            "description": [way.description for _, way in self._ways],
            "share": shares,
            "pattern": np.array([number for number, _ in self._ways], np.int64),
        }
        return pd.DataFrame(columns).rename_axis("way")

    @cached_property
    def erring(self) -> xr.Dataset:
        """A sample of erring trials, sorted by their ``way``, with the variables of ``usual``."""
        trials = self._dataset(self._inquiry.erring.rows(self._shown))
        return trials.assign(way=("trial", self._way_of_trial[self._shown]))

    @cached_property
    def usual(self) -> xr.Dataset:
        """Ordinary trials, whether they err or not.

        ``counts``, ``observed``, ``expected`` and ``luck`` lie over (trial, phase, arm), and ``recommended``
        over the trials. Phases are numbered from 1, as in the descriptions. An arm without pulls has only
        an ``expected`` mean, and a phase that a trial does not have has none.
        """
        return self._dataset(self._inquiry.usual)

    def replay(self, trial: int = 0) -> int:
        """Runs the algorithm's own Python on this one trial of ``erring``, and returns its recommendation."""
        inquiry, count = self._inquiry, len(self._shown)
        if not 0 <= operator.index(trial) < count:
            raise InputError(
                f"there is no trial {trial} among {counted(count, 'erring trial')}. {self.note}".strip()
            )
        row = self._shown[[trial]]
        with playing_in_python(inquiry.setup.algorithm):
            recommended = int(inquiry.player.play(inquiry.tapes.rows(row)).recommended[0])
        if recommended != (before := inquiry.erring.recommended[row[0]]):
            raise RunError(
                f"trial {trial} recommended {before}, and now recommends {recommended}; the algorithm "
                "depends on something besides its rewards and `rng`, or rounding has broken a tie anew"
            )
        return recommended

    def figure(self, pattern: int | None = None, width: float | None = None, ax: Target = None) -> Figure:
        """Sets the usual trials beside the two likeliest patterns, or beside this one.

        ``width`` is in inches. ``ax`` holds three rows of axes, with a column for each kind of trial.
        """
        if pattern is None:
            return ways.ways(sketch_of(self._inquiry), width, ax)
        if not 0 <= operator.index(pattern) < len(self._inquiry.patterns):
            raise InputError(
                f"there is no pattern {pattern} among {counted(len(self._inquiry.patterns), 'pattern')}"
            )
        return ways.ways(sketch_of(self._inquiry, slice(pattern, pattern + 1)), width, ax)

    def __repr__(self) -> str:
        patterns, total = self._inquiry.patterns, len(self._way_of_trial)
        rows = [(one.size / total, printable(one.description)) for one in patterns[:_MOST_LINES]]
        if rest := patterns[_MOST_LINES:]:
            ways_left = sum(len(one.ways) for one in rest)
            rows.append((sum(one.size for one in rest) / total, counted(ways_left, "rarer way")))
        lines = []
        if self.log_error > -math.inf:
            lines.append(f"The error probability is {probability(self.log_error)}.")
        if rows:
            lines.append("share  probability  way")
        for share, description in rows:
            decimals = 1 if share < 0.0095 else 0  # so that a rare way does not show as 0%
            chance = probability(self.log_error + math.log(share))
            lines.append(f"{share:5.{decimals}%}  {chance:11}  {description}")
        if self.note:
            lines.append(self.note)
        return "\n".join(lines)

    def _dataset(self, trials: Transcript) -> xr.Dataset:
        instance, is_pulled = self._inquiry.player.instance, trials.counts > 0
        in_phase = WindowMeans(instance).means(trials.starts, trials.ends) - instance.law.baseline
        in_phase[trials.starts == trials.ends] = np.nan
        pulls = np.where(is_pulled, trials.counts, np.nan)
        luck = z_scores(trials.sums - trials.expected_sums, trials.variances)
        tables = {
            "counts": trials.counts,
            "observed": trials.sums / pulls,
            "expected": np.where(is_pulled, trials.expected_sums / pulls, in_phase),
            "luck": np.where(is_pulled, luck, np.nan),
        }
        count, phases, arms = trials.counts.shape
        coordinates = {"trial": np.arange(count), "phase": np.arange(1, phases + 1), "arm": np.arange(arms)}
        variables = {name: (list(coordinates), table) for name, table in tables.items()}
        dataset = xr.Dataset(variables, coordinates)
        dataset = dataset.assign_coords(name=("arm", self._inquiry.setup.cell.arm_set.names))
        return dataset.assign(recommended=("trial", trials.recommended))
