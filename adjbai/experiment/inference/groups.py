"""The groups of rounds within which arms are compared: the strata, each cut into periods.

Groups are formed from the times, the strata and the arms alone. They never depend on the rewards.
"""

import numpy as np
from scipy.special import chdtr

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import require_at_most
from adjbai.experiment.logs.rounds import MOST_CELLS, Log

MOST_PERIODS = 256  # enough for every three hours of a month; more would only cost time
_LEAST_IN_A_STRATUM = 2  # rounds of each arm, since one round shows no scatter

_ROUNDS_JUDGED_FOR_BLOCKS = 20_000  # blocks show in far fewer
_ROUNDS_PER_ARM = 20  # in one stretch of the test for blocks; a stretch then holds at least two blocks
_FALSE_ALARM = 1e-3  # of that test. A false alarm is harmless, since periods suit a shuffle too


def in_complete_strata(log: Log) -> Log:
    """The log without the strata that lack an arm, since nothing shows what it would have earned there."""
    if log.stratum is None or not len(log.played):
        return log
    arms = log.arm_count
    require_at_most((log.stratum.max() + 1) * arms, MOST_CELLS, "pairs of a stratum and an arm")
    pulls = log.pulls_by_stratum
    is_complete = pulls[:, pulls.any(axis=0)].min(axis=1) >= _LEAST_IN_A_STRATUM
    return log if is_complete.all() else log.take(is_complete[log.stratum])


def require_a_complete_stratum(log: Log) -> None:
    if len(log.played) and not len(in_complete_strata(log).played):
        raise InputError(
            f"no stratum of {listed(log.strata, show=repr)} has {_LEAST_IN_A_STRATUM} rounds of every arm, "
            "so the arms cannot be compared within strata"
        )


def groupings(log: Log, arms: int, sizes: tuple[int, ...]) -> list[Ints | None]:
    """Each row's group, for periods with each of these least numbers of rounds of every arm.

    A grouping is listed once, however many sizes give it. None stands for one group.
    """
    if log.time_of_play is not None:
        clock = log.time_of_play
    elif log.counts is None and _is_in_blocks(log.played):
        clock = log.numbers
    else:
        return [log.stratum]
    strata = 1 if log.stratum is None else log.stratum.max() + 1
    # The log is first cut into short slices, and neighbouring slices are then joined into periods.
    count = int(np.clip(MOST_CELLS // (strata * arms), 1, MOST_PERIODS))
    slices = log.periods(clock, count)
    if log.stratum is not None:
        slices += count * log.stratum
    pulls = log.totals(slices, arms, log.counts)
    pulls = np.pad(pulls, [(0, strata * count - len(pulls)), (0, 0)]).reshape(strata, count, arms)
    joinings = [join_periods(pulls, least) for least in sizes]
    distinct = {joined.tobytes(): joined for joined in joinings}
    return [joined[slices] if joined.any() else None for joined in distinct.values()]


def join_periods(pulls: Floats, least: int) -> Ints:
    """Joins neighbouring periods until every arm that was played has `least` rounds in each.

    `pulls` is a (stratum, period, arm) table. The result numbers the new period of each (stratum, period).
    """
    pulls = pulls[:, :, pulls.any(axis=(0, 1))]
    strata, count, arms = pulls.shape
    periods = np.zeros((strata, count), dtype=np.int64)
    finished, gathered = np.zeros(strata, dtype=np.int64), np.zeros((strata, arms))
    for at in np.flatnonzero(pulls.any(axis=(0, 2))):
        periods[:, at] = finished
        gathered += pulls[:, at]
        is_full = gathered.min(axis=1) >= least
        gathered[is_full] = 0
        finished += is_full
    finished = finished.clip(min=1)
    periods = np.minimum(periods, finished[:, None] - 1)  # what is left over joins the last full period
    return (periods + (np.cumsum(finished) - finished)[:, None]).ravel()


def _is_in_blocks(played: Ints) -> bool:
    """Whether successive stretches of rounds hold the arms' shares far more exactly than a shuffle would."""
    arms, played = np.unique(played[:_ROUNDS_JUDGED_FOR_BLOCKS], return_inverse=True)
    length = _ROUNDS_PER_ARM * len(arms)
    stretches = len(played) // length
    if min(stretches, len(arms)) < 2:
        return False
    parts = played[: stretches * length].reshape(stretches, length)
    pulls = np.array([np.bincount(part, minlength=len(arms)) for part in parts])
    pearson = np.sum((pulls - pulls.mean(axis=0)) ** 2 / pulls.mean(axis=0).clip(min=1 / stretches))
    return bool(chdtr((stretches - 1) * (len(arms) - 1), pearson) < _FALSE_ALARM)
