"""Theorem 1's two sequences, which an algorithm cannot both get right."""

from typing import NamedTuple

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.design.variance import inverse_root, variances
from adjbai.core.environments.sequence import ThetaSequence, halves
from adjbai.core.environments.tight import leads, least_norm_on_edge, tight_edge

_UNPLAYED_SHARE = 1e-10  # this weight gives a direction that is never measured a huge but finite variance
_KEPT_EDGE_SHARE = 0.9  # of the greatest variance; any share from 1/2 up would keep Theorem 1


class HardPair(NamedTuple):
    best: int  # the best arm of the first sequence
    rival: int  # the best arm of the second
    sequences: tuple[ThetaSequence, ThetaSequence]


def hard_pair(arm_set: ArmSet, budget: int, delta: float, shares: Floats, weights: Floats | None) -> HardPair:
    """The pair for an algorithm whose expected allocation over the first half is ``shares``.

    ``weights`` is the design that ``shares`` was rounded from, if any. Rounding breaks ties between edges
    differently at every T, so the design's own edge is kept while it has nearly the greatest variance.
    Theorem 1 still holds then, since for a non-adaptive algorithm its exponent has a factor of 2 to spare.
    """
    candidates, coordinates = arm_set.candidates, arm_set.scaled_coordinates
    lengths = halves(budget)
    best, rival, _ = tight_edge(arm_set, shares if weights is None else weights)
    greatest = arm_set.edge_variances(shares).max()
    points = arm_set.candidate_coordinates
    if variances(coordinates, shares, points[[best]] - points[[rival]])[0] < _KEPT_EDGE_SHARE * greatest:
        best, rival, _ = tight_edge(arm_set, shares)

    root = inverse_root(coordinates, shares + _UNPLAYED_SHARE / len(shares))
    measured = (points[best] - points[rival]) @ root
    shift = arm_set.span.transform @ root @ measured * (-2 / (measured @ measured))  # Eq. 73 at Δ = 1

    first, second = leads(arm_set, best, without=rival), leads(arm_set, rival, without=best)
    theta = least_norm_on_edge(
        candidates[best] - candidates[rival],
        np.vstack([first, second]),
        np.r_[np.ones(len(first)), 1 - second @ shift],
    )
    # Lemma 4 constrains the averages over all T rounds, so each half is divided by its share of them.
    early, late = delta * budget / lengths
    unshifted, shifted = (
        ThetaSequence.from_segments(np.array([start, late * theta]), lengths)
        for start in (np.zeros_like(theta), early * shift)
    )
    return HardPair(best, rival, (unshifted, shifted))
