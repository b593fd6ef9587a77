"""Averages an inquiry's trials into the ``Sketch`` that its figure shows."""

import math

import numpy as np

from adjbai.core.algorithms.base import Pace, pace_of
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.explanation.inquiry import Inquiry
from adjbai.core.explanation.sketch import Column, Sketch, Table
from adjbai.core.explanation.transcript import Transcript, WindowMeans, z_scores
from adjbai.core.explanation.ways import Pattern

_MOST_PATTERNS = 2  # with the usual trials, they fill the width of a page
_MOST_ARMS, _MOST_MARKED, _MOST_PHASES = 16, 5, 32  # more could not be told apart


def sketch_of(inquiry: Inquiry, patterns: slice = slice(_MOST_PATTERNS)) -> Sketch:
    instance, shown = inquiry.player.instance, inquiry.patterns[patterns]
    groups = [inquiry.usual, *(inquiry.erring.rows(pattern.ways[0].trials) for pattern in shown)]
    longest = max(int(group.counts.any(axis=2).sum(axis=1).max()) for group in groups)
    groups = [group.with_phases(max(longest, 1)) for group in groups]
    averages = np.array([_averages(group, instance) for group in groups])  # (column, table, phase, arm)
    arms, labels = _arms_to_show(inquiry, shown, luck=averages[:, 2], pulls=averages[:, 3])
    phases = np.unique(np.linspace(0, averages.shape[2] - 1, _MOST_PHASES).round().astype(int))
    has_phases = pace_of(inquiry.setup.algorithm) is Pace.PHASES
    numbers = phases + 1 if has_phases else Transcript.joined(groups).ends.max(axis=0)[phases]
    headings = ["Usual trials", *(_heading(pattern, len(inquiry.erring.counts)) for pattern in shown)]
    columns = [
        Column(heading, *(_listed(table[np.ix_(phases, arms)]) for table in tables))
        for heading, tables in zip(headings, averages, strict=True)
    ]
    return Sketch(inquiry.log_error, labels, numbers.tolist(), has_phases, columns)


def _heading(pattern: Pattern, errors: int) -> str:
    like = " are like these" * (len(pattern.ways) > 1)
    share = f"{pattern.size / errors:.0%}" if 100 * pattern.size >= errors else "Under 1%"
    return f"{share} of the errors{like}: {pattern.ways[0].description}"


def _averages(trials: Transcript, instance: Instance) -> list[Floats]:
    """The tables of a ``Column``.

    The trials' rewards are pooled. A mean of their means would be too low for an adaptive algorithm, which
    stops pulling an arm after bad luck.
    """
    counts, sums, expected_sums, variances = (table.sum(axis=0) for table in trials[:4])
    pulling = np.count_nonzero(trials.counts, axis=0)
    is_pulled = np.where(2 * pulling >= len(trials.counts), 1.0, np.nan)
    lengths = (trials.ends - trials.starts)[:, :, None]
    in_phase = (lengths * WindowMeans(instance).means(trials.starts, trials.ends)).sum(axis=0)
    with np.errstate(invalid="ignore"):  # A phase that none of the trials has is left out.
        in_phase = in_phase / lengths.sum(axis=0) - instance.law.baseline
    expected = np.where(np.isnan(is_pulled), in_phase, expected_sums / counts.clip(min=1))
    luck = z_scores(sums - expected_sums, variances * pulling)
    return [is_pulled * sums / counts.clip(min=1), expected, is_pulled * luck, counts / len(trials.counts)]


def _arms_to_show(
    inquiry: Inquiry, shown: list[Pattern], luck: Floats, pulls: Floats
) -> tuple[Ints, list[str]]:
    """The best arm and its rivals are marked. The others follow by their luck, and then by their pulls."""
    arm_set, best = inquiry.setup.cell.arm_set, inquiry.player.instance.ranking.best
    most_luck = np.nan_to_num(np.abs(luck)).max(axis=(0, 1))
    order = np.lexsort([-pulls.sum(axis=(0, 1)), -most_luck.round()]).tolist()
    remarks = dict.fromkeys(order[:_MOST_MARKED], "")
    if not arm_set.has_candidates:
        remarks = {best: " (the best)"} | {pattern.ways[0].recommended: "" for pattern in shown}
    arms = list(dict.fromkeys([*remarks, *order]))[:_MOST_ARMS]
    return np.array(arms), [f"arm {arm_set.names[row]}{remark}" for row, remark in remarks.items()]


def _listed(table: Floats) -> Table:
    return [[None if math.isnan(value) else float(f"{value:.4g}") for value in row] for row in table.tolist()]
