"""Whether the arms' shares of the rounds change over time.

If they do, either the experiment was changed on the way, or some arm lost rounds for a while. Shares may
differ between the strata that the user named, since arms are compared within those.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from adjbai.core.arrays import Floats, Ints
from adjbai.experiment.logs.rounds import MOST_CELLS, Log, Times

FALSE_ALARM = 1e-5  # of a test that withholds the decision by itself; a log undergoes about ten of them

_PERIODS = (2, 8, 32, 256)  # few periods show a slow change best, and many a brief one
_LEAST_EXPECTED = 10  # pulls in a typical cell, for Pearson's statistic to keep its χ² law in the tail


def shares_change_with(log: Log, times: Times) -> bool:
    """Whether the arms' shares depend on these times, whatever the order of the rows."""
    if len(times) < 2:
        return False
    pulls = log.pulls()
    periods = finest_periods(len(pulls), int(pulls.sum()))
    return shares_change(*observed_and_expected(log, log.periods(times, periods), periods))


def finest_periods(arms: int, rounds: int) -> int:
    """The most periods that are worth counting."""
    useful = [count for count in _PERIODS if count <= min(MOST_CELLS / arms, rounds / _LEAST_EXPECTED)]
    return max(useful, default=_PERIODS[0])


def shares_change(observed: Floats, expected: Floats) -> bool:
    """Tests a (period, arm) table of pulls, and the coarser ones that its neighbouring periods add up to."""
    tables = np.array([observed, expected])
    periods, arms = observed.shape
    coarser = (tables.reshape(2, count, -1, arms).sum(axis=2) for count in _PERIODS if count <= periods)
    return any(_p_value(pair) < FALSE_ALARM for pair in coarser)


def observed_and_expected(log: Log, parts: Ints, count: int) -> tuple[Floats, Floats]:
    """Two (part, arm) tables: the pulls, and what they would be if each stratum had steady shares."""
    arms = log.arm_count
    observed = log.totals(parts, arms, log.counts)
    observed = np.pad(observed, [(0, count - len(observed)), (0, 0)])
    if log.stratum is None:
        return observed, under_steady_shares(observed)
    by_stratum, cells = log.pulls_by_stratum, log.stratum * count + parts
    if len(by_stratum) * count <= len(cells):
        pairs = np.arange(len(by_stratum) * count)
    else:  # most pairs of a stratum and a part do not occur, so only the others are numbered
        cells, pairs = pd.factorize(cells)
    strata, places = np.divmod(pairs, count)
    fractions = np.bincount(cells, log.counts, len(pairs)) / by_stratum.sum(axis=1)[strata]
    expected = [np.bincount(places, fractions * pulls[strata], count) for pulls in by_stratum.T]
    return observed, np.transpose(expected)


def under_steady_shares(pulls: Floats) -> Floats:
    return np.outer(pulls.sum(axis=1), pulls.sum(axis=0) / pulls.sum())


def _p_value(tables: Floats) -> float:
    """Pearson's test of an observed (part, arm) table against an expected one, with thin cells pooled."""
    sizes, pulls = tables[0].sum(axis=1), tables[0].sum(axis=0)
    least = _LEAST_EXPECTED * pulls.sum() / np.median(sizes[sizes > 0])  # rounds, for an arm to stand alone
    is_rare = pulls < least
    # Rare arms are pooled in the order of their rows, into groups of about twice that many rounds.
    pools = np.where(is_rare, -1 - np.cumsum(pulls * is_rare) // (2 * least), np.arange(len(pulls)))
    pools = np.unique(pools, return_inverse=True)[1]
    tables = np.array([[np.bincount(pools, part) for part in table] for table in tables])
    tables = tables[:, :, tables[0].sum(axis=0) >= least]
    if tables.shape[2] < 2:
        return 1.0
    # Parts of under half the typical size are pooled into one, which is left out if it is still so thin.
    is_thin = tables[1].min(axis=1) < _LEAST_EXPECTED / 2
    tables = np.concatenate([tables[:, ~is_thin], tables[:, is_thin].sum(axis=1, keepdims=True)], axis=1)
    observed, expected = tables[:, tables[1].min(axis=1) >= _LEAST_EXPECTED / 2]
    if len(observed) < 2:
        return 1.0
    freedom = (len(observed) - 1) * (observed.shape[1] - 1)
    return float(chdtrc(freedom, np.sum((observed - expected) ** 2 / expected)))
