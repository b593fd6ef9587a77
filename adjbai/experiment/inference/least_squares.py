"""The arms' mean rewards, by least squares with strata, periods and covariates.

The model gives each arm its own mean in each group of rounds, and each covariate one slope. An arm's estimate
is the average of its fitted means, in which a group weighs as much as its share of all rounds. With one group
and no covariate, that is the arm's plain average. The model need not be true: random assignment alone makes
the estimates consistent, and their variances come from each arm's own residuals.
"""

from dataclasses import dataclass, replace

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError
from adjbai.experiment.inference.days import Days
from adjbai.experiment.inference.groups import groupings, in_complete_strata
from adjbai.experiment.inference.intervals import Samples, farthest_score
from adjbai.experiment.logs.rounds import Log

# Periods with m rounds of each arm add up to 1/m to the variance, because the arms' shares vary among them by
# chance. So the long periods cost almost nothing, and the short ones are used only if they remove more drift.
_PERIOD_SIZES = (100, 10)
_RIDGE = 1e-10  # it lets a constant or repeated covariate be fitted, and changes no other slope noticeably
_WIDEST_RANGE = 1e100  # of rewards, so that their squares neither overflow nor vanish
_ROUNDING = 1e-6  # a range below this share of the rewards' own is rounding error


@dataclass(frozen=True)
class _Fit:
    """Its arrays have an entry for each arm that was played."""

    means: Floats
    variances: Floats  # of those means
    pulls: Floats  # effective: a plain average of so many rounds would be as precise, if all were as noisy
    adjusted: Floats  # each row's mean reward, less what its group and its covariates add


def summarise(log: Log) -> Samples:
    """Fits the model, and describes each arm by the plain sample that would tell as much about it."""
    log = in_complete_strata(log)
    if not len(log.played):
        return Samples(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0), 0.0, 1.0, True)
    arms = np.flatnonzero(log.pulls())
    if arms[-1] >= len(arms):  # the tables below have no columns for arms that were not played
        log = replace(log, played=np.searchsorted(arms, log.played))
    lowest, highest = _range(log, log.row_means)
    features = _features(log)
    fits = [_fit(log, features, groups, len(arms)) for groups in groupings(log, len(arms), _PERIOD_SIZES)]
    fit = min(fits, key=lambda one: one.variances.sum())
    # An extreme reward matters by how far it lies from what the model expects, so the range is adjusted too.
    if np.ptp(fit.adjusted) > _ROUNDING * (highest - lowest):
        lowest, highest = _range(log, fit.adjusted)
    return Samples(
        arms=arms,
        counts=fit.pulls,
        means=fit.means,
        squares=fit.variances * fit.pulls * (fit.pulls - 1),
        lowest=lowest,
        highest=highest,
        binary=log.is_binary,
        stops_at_zero=log.is_binary or log.rewards.min() == 0,
        days=Days.of(log, len(arms), fit.adjusted),
        adjusted=fit.adjusted,
    )


def _fit(log: Log, features: Floats, groups: Ints | None, arms: int) -> _Fit:
    adjusted, inflation, slopes = log.row_means, np.zeros(arms), len(features)
    if slopes:
        adjusted, inflation = _without_covariates(log, features, groups, arms)
    pulls, means, squares = log.moments(groups, arms, adjusted)
    freedom = max(pulls.sum() - pulls.size, 1)
    squares *= freedom / max(freedom - slopes, 1)  # each slope has fitted away one round's worth of noise
    weights = pulls.sum(axis=1) / pulls.sum()
    estimates = weights @ means
    noise = squares.sum() / freedom
    variances = weights**2 @ (squares / (pulls - 1).clip(min=1) / pulls) + inflation * noise
    if groups is not None:
        levels = np.average(means - estimates, axis=1, weights=pulls)
        adjusted = adjusted - (levels - weights @ levels)[groups]
    return _Fit(estimates, variances, np.round(1 / (weights**2 @ (1 / pulls)), 6), adjusted)


def _without_covariates(log: Log, features: Floats, groups: Ints | None, arms: int) -> tuple[Floats, Floats]:
    """The rows' means less the covariates' part, and what the slopes' errors add to each arm's variance.

    The addition is given as a multiple of one residual's variance. The slopes are those of the rewards on the
    covariates, after each has lost its mean in every cell of a group and an arm. By the Frisch–Waugh theorem,
    least squares on the whole model gives the same.
    """
    within_cells, tables = np.vstack([features, log.row_means]), []
    for values in within_cells:
        cells, pulls, means = log.cell_means(groups, arms, values)
        values -= means[cells]
        tables.append(means.reshape(-1, arms))
    products = (within_cells if log.counts is None else within_cells * log.counts) @ within_cells.T
    inverse = np.linalg.inv(products[:-1, :-1] + _RIDGE * pulls.sum() * np.eye(len(features)))
    adjusted = log.row_means - (inverse @ products[:-1, -1]) @ features

    # An error in the slopes moves an arm's estimate as far as its covariates differ from the average. Two
    # arms may move in opposite directions, and (a − b)² ≤ 2a² + 2b² allows for that.
    weights = pulls.reshape(-1, arms).sum(axis=1) / pulls.sum()
    imbalance = weights @ np.array(tables[:-1])  # (feature, arm)
    return adjusted, 2 * np.sum(imbalance * (inverse @ imbalance), axis=0)


def _features(log: Log) -> Floats:
    """A standardised row for each covariate, and one more that marks its blanks if it has any."""
    features: list[Floats] = []
    for values in log.covariates.values():
        is_blank = np.isnan(values)
        features += [np.where(is_blank, 0, values), is_blank.astype(float)] if is_blank.any() else [values]
    table = np.array(features)
    for values in table:  # in place, since a long log's copies cost more than the arithmetic
        values -= np.average(values, weights=log.counts)
        values /= np.ptp(values) or 1  # so that no square overflows
        values /= np.sqrt(values @ values / len(values)) or 1
    return table


def _range(log: Log, row_means: Floats) -> tuple[float, float]:
    """The lowest and the highest reward that the intervals allow for."""
    if log.is_binary:
        return 0.0, 1.0
    lows = highs = row_means
    if log.counts is not None and log.squares is not None:
        # A row of means hides its extremes. Those of normal rewards would lie about this far out.
        deviations = np.sqrt(log.squares / (log.counts - 1).clip(min=1))
        reach = farthest_score(log.counts.sum()) * deviations
        lows, highs = row_means - reach, row_means + reach
    lowest, highest = float(lows.min()), float(highs.max())
    if log.largest is not None:
        highest = max(highest, log.largest)
    if log.smallest is not None:
        lowest = min(lowest, log.smallest)
    if lowest == highest:  # constant rewards show no range, so they borrow that of 0/1 rewards
        lowest, highest = min(lowest, 0.0), max(highest, 1.0)
    if not 1 / _WIDEST_RANGE < highest - lowest < _WIDEST_RANGE:
        raise InputError(f"the rewards run from {lowest:g} to {highest:g}; give them in another unit")
    return lowest, highest
