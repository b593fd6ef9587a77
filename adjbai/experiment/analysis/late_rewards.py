"""Doubts about rewards that had not come yet when the log was exported, and stand in it as zeros.

If one arm's sales take longer, it lacks more of them, and looks worse than it is. A column with the time of
each sale shows that. The other reading counts only the rounds that are older than the longest delay.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import InputError
from adjbai.experiment.analysis.doubt import Doubt
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log, Times
from adjbai.experiment.logs.times import find_times
from adjbai.inputs.tables.column import Column

# The other reading has fewer rounds, and that alone may change a verdict, so false alarms must be rare.
_FALSE_ALARM = 1e-3
_ROWS_JUDGED = 1000  # without a reward; they show whether a column is blank for those


def late_reward_doubts(log: Log) -> Iterator[Doubt]:
    started = log.time_of_play
    if started is None or started.dtype.kind != "M" or log.counts is not None:
        return
    for heading, rows, arrived in _times_of_rewards(log):
        delays = arrived - started[rows]
        if _chance_of_equal_delays(delays.astype(float), log.played[rows]) >= _FALSE_ALARM:
            continue
        is_settled = started + delays.max() <= max(started.max(), arrived.max())
        yield Doubt(
            f"By {heading!r}, rewards take longer to come in some arms than in others, so recent rounds may "
            "still lack theirs. Count only the rewards that come within a fixed time, blank those of younger "
            f"rounds, and use {LogOptions.spell('blank_rewards', 'pending')}. If no more can come, use "
            f"{LogOptions.spell('log_ignore', heading)}.",
            [log.take(is_settled)],
        )


def _times_of_rewards(log: Log) -> Iterator[tuple[str, Bools, Times]]:
    """Each column of instants that only rounds with a reward have: its heading, those rows, and its times."""
    without_reward = np.flatnonzero(log.rewards == 0)[:_ROWS_JUDGED]
    for heading, cells in log.others.items():
        if cells.iloc[without_reward].nunique() > 1 or not len(without_reward):  # one may be a word for blank
            continue
        rows = (log.rewards != 0) & cells.notna().to_numpy()
        try:
            found = find_times([Column(heading, cells[rows], None, LogOptions())], log.rewards[rows], None)
        except InputError:  # the column has no role, so it need not be readable
            continue
        if heading in found and found[heading].dtype.kind == "M":
            yield heading, rows, found[heading]


def _chance_of_equal_delays(delays: Floats, played: Ints) -> float:
    """The p-value of Kruskal and Wallis's test, which compares the arms' average ranks."""
    ranks = pd.Series(delays).rank().to_numpy() - (len(delays) + 1) / 2
    sizes = np.bincount(played)
    if not ranks.any() or np.count_nonzero(sizes) < 2:
        return 1.0
    statistic = np.sum(np.bincount(played, ranks) ** 2 / sizes.clip(min=1)) / ranks.var(ddof=1)
    return float(chdtrc(np.count_nonzero(sizes) - 1, statistic))
