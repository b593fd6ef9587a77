"""A lower bound on the optimal value, which certifies a design.

The *duals* are a probability distribution on the directions. An arm's *gain* is how fast more weight on it
raises the mean precision 1/yᵀA⁻¹y under that distribution. Precisions are concave in the weights and double
when the weights do, so no design has a least precision above the greatest gain. One over the greatest gain
is therefore a lower bound on every design's value, whichever weights and duals it was computed from.

At the optimum the bound equals the value. Then only arms of greatest gain have weight, and only directions
of greatest variance, the *binding* ones, have positive duals.
"""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.variance import squared_norms

# A gap is the share by which the lower bound falls short of a design's value.
CERTIFIED_GAP = 1e-6  # this gap is promised to users, and a design that misses it is an error
TARGET_GAP = 1e-9  # the solver aims for this smaller gap, so that it can tell which arms and directions tie
_BINDING = 1e-4  # a dual below this share of the largest would be zero at the exact optimum


class Proof(NamedTuple):
    """Why no design has a value below ``bound``."""

    bound: float
    gains: Floats  # one for each arm
    binding: Floats  # A⁻¹y / yᵀA⁻¹y for each binding direction y

    def certifies(self, value: float, gap: float) -> bool:
        return self.bound >= value * (1 - gap)


NO_PROOF = Proof(0.0, np.empty(0), np.empty((0, 0)))


class Solution(NamedTuple):
    weights: Floats
    value: float
    proof: Proof
    directions: Ints  # the numbers of the directions that matter most, from which a search can go on

    def is_within(self, gap: float) -> bool:
        return self.proof.certifies(self.value, gap)


def proof_from(arms: Floats, directions: Floats, root: Floats, duals: Floats) -> Proof:
    """The proof that these duals give at the design with A⁻¹ = root·rootᵀ."""
    mapped, points = directions @ root, arms @ root
    scaled = mapped.T / squared_norms(mapped)
    gains = np.vecdot(points @ ((scaled * duals) @ scaled.T), points)
    return Proof(float(1 / gains.max()), gains, scaled.T[duals > _BINDING * duals.max()] @ root.T)


def stronger(first: Proof, second: Proof) -> Proof:
    return second if second.bound > first.bound else first
