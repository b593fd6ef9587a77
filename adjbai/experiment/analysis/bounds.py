"""The options `cap`, `max_reward` and `min_reward`, which make the range of the rewards known."""

from dataclasses import replace

import numpy as np

from adjbai.core.arrays import as_finite
from adjbai.core.errors import InputError
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log


def bounded(log: Log, cap: float | None, max_reward: float | None, min_reward: float | None) -> Log:
    """The log with no reward above `cap`, after a check that all were within the stated range."""
    if min_reward is not None:
        min_reward = _as_number(min_reward, "min_reward")
        if (seen := log.row_means.min(initial=np.inf)) < min_reward:
            raise InputError(
                f"{log.metric} falls to {seen:g}, below the stated smallest reward. State a smaller one, or "
                f"raise such rewards to {min_reward:g} in the log"
            )
        log = replace(log, smallest=min_reward)
    if max_reward is not None:
        max_reward = _as_number(max_reward, "max_reward")
        if (seen := log.row_means.max(initial=-np.inf)) > max_reward:
            raise InputError(
                f"{log.metric} reaches {seen:g}, above the stated largest reward. To count "
                f"larger rewards as {max_reward:g}, use {LogOptions.spell('cap', max_reward)} instead"
            )
        log = replace(log, largest=max_reward)
    if cap is None:
        return log
    cap = _as_number(cap, "cap")
    if log.counts is not None:
        raise InputError("a cap needs a row for each round. Cap the rewards before they are added up")
    return replace(
        log,
        rewards=np.minimum(log.rewards, cap),
        largest=cap if log.largest is None else min(cap, log.largest),
        reward_remark=f"{log.reward_remark}, capped at {cap:.10g}",
    )


def _as_number(value: float, name: str) -> float:
    if (number := as_finite(value, name)).ndim or isinstance(value, bool):
        raise InputError(f"{name} must be one number")
    return float(number)
