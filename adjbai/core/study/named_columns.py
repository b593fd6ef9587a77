"""θ for one arm set, from a table whose columns are named after the arms or after their features."""

from dataclasses import replace

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InputError, listed
from adjbai.core.names import positions
from adjbai.core.study.arm_source import ArmSource

# Means that were saved with few digits fit no θ exactly. Errors of at most this share of the gap between the
# two best arms change that gap by at most 0.2%, and a constant by at most 0.4%.
_MISFIT_PER_GAP = 1e-3
# The rounding error of least squares, relative to the largest mean.
_ROUNDING = 1e-11


def column_order(environment: Environment, source: ArmSource) -> list[int]:
    """The column of each arm or feature of this arm set. It is empty if the columns are not named so."""
    if environment.kind.name != "custom":
        return []
    options = environment.kind.options
    headings = options["means_of"] or options["features"]
    if not headings:
        return []
    width = options["theta"].shape[-1]
    if (options["means_of"] and options["features"]) or not len(set(headings)) == len(headings) == width:
        raise InputError(f"give either `means_of` or `features`, with {width} different names")
    if options["means_of"]:
        return positions(source.names or [], headings)
    order = positions(source.feature_names or [], headings)
    return order if len(order) == width else []


def for_arm_set(environment: Environment, source: ArmSource) -> Environment:
    """The environment with θ in the coordinates of this arm set, if its columns are named after it."""
    if not (order := column_order(environment, source)):
        return environment
    options = environment.kind.options
    theta = np.atleast_2d(options["theta"])[:, order]
    if options["means_of"]:
        theta = _solve(source.generate(), theta)
    solved = options | {"theta": theta, "means_of": None, "features": None}
    return replace(environment, kind=environment.kind.with_options(solved))


def _solve(arm_set: ArmSet, means: Floats) -> Floats:
    """For each row of means, a θ under which the arms have those means."""
    arms, names = arm_set.arms, arm_set.names
    # Scaling keeps a feature in small units from passing for rounding error.
    scale = np.abs(arms).max(axis=0)
    scale[scale == 0] = 1
    theta = np.linalg.lstsq(arms / scale, means.T)[0].T / scale
    fitted = theta @ arms.T
    misfit = np.abs(fitted - means)
    gap = _gap(arm_set, theta @ arm_set.candidates.T if arm_set.has_candidates else means)
    if misfit.max() > _MISFIT_PER_GAP * gap + _ROUNDING * np.abs(means).max():
        row, arm = np.unravel_index(misfit.argmax(), misfit.shape)
        raise InputError(
            f"the columns {listed(names, 5, repr)} are the arms' means, but no θ gives the arms these means. "
            f"In row {row + 1} of the numbers, the closest θ gives {names[arm]!r} {fitted[row, arm]:.6g} "
            f"instead of {means[row, arm]:.6g}. Give the arms an intercept, interactions or more features; "
            "a table of their names alone fits any means"
        )
    return theta


def _gap(arm_set: ArmSet, means: Floats) -> float:
    """The best candidate's mean lead. A tie is refused here, since solving would round it into a tiny gap."""
    rows, names = arm_set.candidates, arm_set.candidate_names
    averages = means.mean(axis=0)
    best = averages.argmax()
    rivals = np.flatnonzero((rows != rows[best]).any(axis=1))
    second = rivals[averages[rivals].argmax()]
    gap = float(averages[best] - averages[second])
    if gap <= _ROUNDING * np.abs(means).max():
        what = "candidate" if arm_set.has_candidates else "arm"
        raise InputError(f"the best {what} is tied: {names[best]!r} and {names[second]!r} have the same mean")
    return gap
