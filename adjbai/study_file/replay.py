"""The environment `replay`: a real log becomes a θ sequence when the study is loaded."""

from pathlib import Path

import numpy as np
from scipy.special import chdtrc

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, as_whole
from adjbai.core.environments.replay import estimate_drift
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.limits import MAX_ENTRIES, require_at_most
from adjbai.core.options import unknown
from adjbai.core.study.arm_source import ArmSource
from adjbai.core.study.model import Table
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.reader import read_log
from adjbai.experiment.logs.rounds import Log

_MOST_PERIODS = 56  # by default; two for each day of four weeks
_PULLS_PER_PERIOD = 30  # of an average arm, by default
_FALSE_ALARM = 1e-4  # of the tests of the linear model


def read_replay(table: Table, folder: Path, arm_sets: dict[str, ArmSource]) -> tuple[Table, str]:
    """The custom environment that stands for this one, and sentences that say how it was estimated."""
    rest = dict(table)
    if "log" not in rest:
        raise InputError("`log` is missing")
    file = str(rest.pop("log"))
    options = LogOptions.popped_from(rest)
    if "unit_column" in options:
        options.setdefault("unit_reward", "mean")
    source = arm_sets[_label(rest.pop("arm_set", None), arm_sets)]
    arm_set = source.generate()
    if arm_set.has_noise_scales or rest.keys() & {"link", "offsets"}:
        raise InputError(
            "a replay is linear with equal noise; leave out `noise_scales`, `link` and `offsets`"
        )
    read = read_log(folder / Path(file).expanduser(), arm_set.names, **options)
    log, played = read.log, read.kept or list(range(len(arm_set)))
    pulls, sums, squares = _by_period(log, len(played), rest.pop("periods", None))
    arms = arm_set.coordinates[played]
    try:
        drift = estimate_drift(arms, pulls, sums, squares)
    except InfeasibleError as error:
        raise InputError(f"{file}: {error}. Try fewer `periods`") from error

    reading = (
        f"{file} holds {round(pulls.sum()):,} rounds of {log.metric}, cut by {log.clock_name} into "
        f"{len(pulls)} periods, with noise {drift.noise:.3g}. Of the variation of θ between periods, "
        f"{drift.noise_share:.0%} is sampling noise; shrinking keeps {drift.kept_share:.0%}."
        f"{_misfit(arms, pulls, sums, drift.noise)}"
    )
    noise = {} if rest.get("noise_kind") == "bernoulli" else {"noise": drift.noise}
    return _theta_keys(arm_set, source, drift.theta) | noise | rest | {"kind": "custom"}, reading


def _label(given: object, arm_sets: dict[str, ArmSource]) -> str:
    if given is None and len(arm_sets) > 1:
        raise InputError(f"say with `arm_set` whose arms the log holds: {', '.join(arm_sets)}")
    label = next(iter(arm_sets)) if given is None else str(given)
    if label not in arm_sets:
        raise unknown("arm set", label, arm_sets)
    return label


def _by_period(log: Log, arms: int, count: object) -> tuple[Floats, Floats, Floats]:
    """(period, arm) tables of the pulls, the rewards' sums, and their squared deviations within the cell."""
    totals = log.pulls(arms)
    if not totals.any():
        raise InputError("the first reward is pending, so no round counts")
    usual = np.clip(totals[totals > 0].mean() // _PULLS_PER_PERIOD, 1, _MOST_PERIODS)
    count = as_whole(usual if count is None else count, "`periods`")
    require_at_most(count * arms, MAX_ENTRIES, "periods × arms")
    periods = log.periods(log.clock, count)
    pulls, _, squares = log.moments(periods, arms, log.row_means)
    sums = log.totals(periods, arms, log.rewards)
    filled = pulls.any(axis=1)
    return pulls[filled], sums[filled], squares[filled]


def _misfit(arms: Floats, pulls: Floats, sums: Floats, noise: float) -> str:
    """A sentence if the arms' overall means are not linear. A missing intercept is refused outright."""
    counts = pulls.sum(axis=0)
    # Each period's level is replaced by the overall one, or changing shares would pass for a misfit.
    levels = sums.sum(axis=1) / pulls.sum(axis=1) - sums.sum() / pulls.sum()
    roots = np.sqrt(counts)
    unit = max(noise, 1e-9 * np.abs(sums).max(), 1e-100)  # rewards with no noise still have rounding error
    scores = (sums.sum(axis=0) - levels @ pulls) / roots.clip(min=1) / unit

    def chi_square(features: Floats) -> float:
        weighted = features * roots[:, None]
        return float(np.sum((scores - weighted @ np.linalg.lstsq(weighted, scores)[0]) ** 2))

    misfit, freedom = chi_square(arms), np.count_nonzero(counts) - arms.shape[1]
    if not freedom or chdtrc(freedom, misfit) > _FALSE_ALARM:
        return ""
    if chi_square(np.column_stack([arms, np.ones(len(arms))])) < misfit / 2:
        raise InputError(
            "the log's rewards have a base level, which these arms cannot express. Give the arm set a "
            "constant feature, as `intercept = true` does for a file"
        )
    return " The linear model does not fit the log, so its best arm may not be the log's."


def _theta_keys(arm_set: ArmSet, source: ArmSource, theta: Floats) -> Table:
    """Named arms get their means, so that the sequence fits any arm set with those names and no other."""
    means = theta @ arm_set.coordinates.T
    if source.names:
        return {"theta": means, "means_of": source.names}
    return {"theta": np.linalg.lstsq(arm_set.arms, means.T)[0].T}
