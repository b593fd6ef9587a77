"""Means that are not xᵀθ_t, in the form that the samplers read.

The samplers need each arm's mean in segment s as ``base + loadings @ profile[s]``. Offsets move the base.
A table of logistic means has a low numerical rank, so it is factored, and its factors join the profile.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_LOGISTIC_MEANS, MAX_SEQUENCE_ENTRIES

_TOLERANCE = 1e-12  # of a factored mean; even 10^10 rounds add up to less than a hundredth of a reward
_ENTRIES_AT_ONCE = 1 << 18  # this bounds the memory that a pass over a long profile needs


class Means(NamedTuple):
    """Arm k's mean in segment s is ``base[k] + loadings[k] @ sequence.profile[s]``."""

    sequence: ThetaSequence  # the same θ, though its profile may have more columns, which do not move θ
    base: Floats
    loadings: Floats
    of_candidates: Floats | None  # each candidate's mean over all rounds, or None if that is zᵀθ̄


def means_of(arm_set: ArmSet, sequence: ThetaSequence, noise: Noise) -> Means:
    offsets = noise.offsets_for(len(arm_set))
    if noise.link == "logistic":
        means = _logistic(arm_set, sequence)
    else:
        values = None if noise.is_linear else arm_set.candidates @ sequence.mean
        means = Means(sequence, arm_set.arms @ sequence.base, arm_set.arms @ sequence.directions.T, values)
    if means.of_candidates is not None and not arm_set.has_candidates:  # offsets belong to the arms
        means = means._replace(of_candidates=means.of_candidates + offsets)
    return means._replace(base=means.base + offsets + noise.baseline)


def _logistic(arm_set: ArmSet, sequence: ThetaSequence) -> Means:
    segments, rows = len(sequence.lengths), max(len(arm_set), len(arm_set.candidates))
    if segments * rows > MAX_LOGISTIC_MEANS:
        raise InfeasibleError(
            f"{segments:,} values of θ for {rows:,} arms are past the limit of {MAX_LOGISTIC_MEANS:,} "
            "logistic means; let θ change less often"
        )
    # Each chunk is spread over the whole sequence, so the first one shows nearly all the axes.
    count = -(-segments * rows // _ENTRIES_AT_ONCE)
    chunks = [slice(first, None, count) for first in range(min(count, segments))]

    def table(points: Floats, chunk: slice) -> Floats:
        return expit(points @ sequence.base + sequence.profile[chunk] @ (sequence.directions @ points.T))

    base, axes, factors = table(arm_set.arms, slice(1))[0], np.zeros((0, len(arm_set))), []
    totals = np.zeros(len(arm_set.candidates))
    for chunk in chunks:
        means = table(arm_set.arms, chunk)
        totals += sequence.lengths[chunk] @ (
            table(arm_set.candidates, chunk) if arm_set.has_candidates else means
        )
        axes = _extended(axes, means - base)
        if segments * len(axes) > MAX_SEQUENCE_ENTRIES:
            raise InfeasibleError(f"the logistic means of {segments:,} values of θ are too many to hold")
        factors.append((means - base) @ axes.T)

    rank = len(sequence.directions)
    profile = np.pad(sequence.profile, [(0, 0), (0, len(axes))])
    for chunk, found in zip(chunks, factors, strict=True):
        profile[chunk, rank : rank + found.shape[1]] = found
    directions = np.pad(sequence.directions, [(0, len(axes)), (0, 0)])
    loadings = np.hstack([np.zeros((len(arm_set), rank)), axes.T])
    widened = replace(sequence, directions=directions, profile=profile)
    return Means(widened, base, loadings, totals / sequence.budget)


def _extended(axes: Floats, rows: Floats) -> Floats:
    """These orthonormal axes, and as many more as it takes to express the rows."""
    rest = rows - rows @ axes.T @ axes
    if np.abs(rest).max() <= _TOLERANCE:
        return axes
    _, sizes, new = np.linalg.svd(rest, full_matrices=False)
    new = new[sizes > _TOLERANCE]
    # Where the rest is tiny, rounding leaves its axes not quite at right angles to the earlier ones.
    return np.vstack([axes, np.linalg.qr(np.vstack([axes, new]).T).Q.T[len(axes) :]])
