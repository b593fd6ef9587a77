"""Adjacent-P1 plays a share of the Adjacent design for safety, and aims the rest at the leader's neighbours.

The paper's section 7 asks whether adjacency helps a stationary problem too. This algorithm is an attempt, and
no theorem covers it.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.information import Information
from adjbai.core.algorithms.scores import pick_best
from adjbai.core.algorithms.static.designs import DESIGNS
from adjbai.core.algorithms.static.orders import block_size
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.design.rounding import rounded_counts
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import inverse_root, reweighed, root_and_kernel, variances_under
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_MAGNITUDE

# The design is only improved by a few updates in each phase, since the estimated gaps change little.
_STEPS = 3
_FRESH_SHARE = 0.05  # of equal weights is mixed in before them, so that no arm's weight has died out
_GROWTH = 1.4  # phase p of P ends after the share (p/P)^_GROWTH of the rounds, so aiming begins early
# The first phase has this share of the first two. Were it shorter, the likeliest way to err would be bad luck
# in it, which aims the second phase at the wrong arms.
_FIRST_SHARE = 0.55

Share = Annotated[float, Field(gt=0, le=1)]


class AdjacentP1(Algorithm):
    """Its first phase plays the Adjacent design, and each later one a *safe share* of it.

    The other pulls follow Proposition 1's design for the estimated best arm, with each estimated gap raised
    by ``caution`` standard errors at unit noise. The estimate is the mean of the phases' least-squares
    estimates, weighted by their lengths, which is unbiased for θ̄ under any sequence.

    Drift within ‖θ_t‖ ≤ ``theta_norm`` can undo a short θ in the last few rounds, but a long one only over
    half of all rounds, and the algorithm notices that. So the safe share falls from ``safety`` to
    ``least_safety`` as the estimate's length grows to ``theta_norm``. It rises again when a phase contradicts
    the estimate.
    """

    designs = ("adjacent",)
    supports_candidates = True

    def __init__(
        self,
        problem: Problem,
        *,
        safety: Share = 0.75,
        least_safety: Share = 0.33,
        theta_norm: Annotated[float, Field(gt=0)] = 1.0,
        phases: Annotated[int, Field(ge=1, le=1000)] = 12,
        caution: Annotated[float, Field(gt=0, le=MAX_MAGNITUDE)] = 2.0,
        order: Literal["blocked", "shuffled"] = "shuffled",
    ) -> None:
        super().__init__(problem)
        arm_set, rank = self.arm_set, self.arm_set.rank
        self.require_budget(rank, f"estimating {rank} dimensions")
        self.safety, self.least_safety = safety, min(least_safety, safety)
        self.theta_norm, self.caution = theta_norm, caution
        weights = DESIGNS["adjacent"].weights(arm_set)
        # A phase is long enough for its least safe share to hold a design that has the same A.
        needed = min(int(np.count_nonzero(weights)), matrix_entries(rank)) / self.least_safety
        self.phases = max(1, min(phases, int((self.budget / needed) ** (1 / _GROWTH))))
        ends = self.budget * (np.arange(self.phases + 1) / self.phases) ** _GROWTH
        if self.phases > 1:
            ends[1] = _FIRST_SHARE * ends[2]
        self._lengths = np.diff(ends.round().astype(np.int64))
        fixed_rounds = [self._lengths[0], *np.ceil(self.least_safety * self._lengths[1:]).clip(min=rank)]
        fixed = np.array(
            [DESIGNS["adjacent"].rounded(Problem(arm_set, int(one)), weights).counts for one in fixed_rounds]
        )
        self._rows = _useful_rows(arm_set, weights, fixed)
        self._safe_design, self._fixed = weights[self._rows], fixed[:, self._rows]
        root, vertices = inverse_root(arm_set.scaled_coordinates, weights), arm_set.graph.vertices
        self._points = arm_set.scaled_coordinates[self._rows] @ root
        self._weighted_points = self._points / arm_set.noise_scales[self._rows, None]
        self._vertex_points = arm_set.candidate_coordinates[vertices] @ root
        # This turns an estimate into the shortest θ, in the arms' own units, that gives the same gaps.
        given, points = (
            one - one.mean(axis=0) for one in (arm_set.candidates[vertices], self._vertex_points)
        )
        self._to_shortest = np.linalg.lstsq(given, points, rcond=1e-9)[0].T
        self._information = Information(self._points)
        self._block_size = block_size(self._fixed[0]) if order == "blocked" else 0

    def run(self, bandit: Bandit, rng: np.random.Generator) -> Ints:
        points, candidates = self._points, self._vertex_points
        totals = latest = np.zeros((bandit.trials, points.shape[1]))
        aims, covariance, played = np.full((bandit.trials, len(points)), 1 / len(points)), np.zeros(1), 0
        for rounds, fixed in zip(self._lengths.tolist(), self._fixed, strict=True):
            counts, open_rounds = fixed[None], rounds - fixed.sum()
            if open_rounds:
                safe = self._safe_share(totals / played, latest)[:, None]
                leaders = pick_best(totals @ candidates.T, rng)
                aims = self._aimed(aims, safe, leaders, totals / played, covariance / played**2)
                weights = (safe - self.least_safety) * self._safe_design + (1 - safe) * aims
                counts = fixed + rounded_counts(open_rounds, weights, rng.random(bandit.trials))
            sums = bandit.play(counts, self._rows, self._block_size).sums
            inverses = self._information.inverses(counts)
            latest = np.matvec(inverses, sums @ self._weighted_points)
            totals = totals + rounds * latest
            covariance = covariance + rounds**2 * inverses
            played += rounds
        return self.arm_set.graph.vertices[pick_best(totals @ candidates.T, rng)]

    def _safe_share(self, overall: Floats, latest: Floats) -> Floats:
        """The overall estimate's length counts only as far as the latest phase's estimate bears it out."""
        overall, latest = overall @ self._to_shortest, latest @ self._to_shortest
        length = np.linalg.norm(overall, axis=1).clip(min=np.finfo(float).tiny)
        steady = np.minimum(length, np.vecdot(overall, latest) / length) / self.theta_norm
        return (self.safety - steady * (self.safety - self.least_safety)).clip(self.least_safety, 1)

    def _aimed(self, aims: Floats, safe: Floats, leaders: Ints, thetas: Floats, covariance: Floats) -> Floats:
        """Moves each trial's shares of the free pulls to lower the largest variance/gap² of a neighbour."""
        from adjbai.core.algorithms.phases.aiming import edges_over_gaps, update_duals  # This loads numba.

        information, (rivals, is_rival) = self._information, self._rivals(leaders)
        aims = (1 - _FRESH_SHARE) * aims + _FRESH_SHARE / len(self._points)
        covariance = np.array(np.broadcast_to(covariance, (len(leaders), *covariance.shape[1:])), order="C")
        edges = edges_over_gaps(self._vertex_points, leaders, rivals, thetas, covariance, self.caution)
        duals, safe_pulls = is_rival.astype(np.float64), safe * self._safe_design
        for _ in range(_STEPS):  # These are multiplicative updates, which count the safe pulls in.
            inverses = information.inverses(safe_pulls + (1 - safe) * aims)
            gains = information.quadratic_forms(update_duals(inverses, edges, duals))
            aims = reweighed(aims, np.sqrt(np.maximum(gains, 0)))
        return aims

    def _rivals(self, leaders: Ints) -> tuple[Ints, Bools]:
        """Each leader's neighbours, repeated to fill rows of one length, and which entries are no repeats."""
        different, which = np.unique(leaders, return_inverse=True)
        graph = self.arm_set.graph
        found, width = [graph.neighbours(row) for row in graph.vertices[different]], graph.most_neighbours
        rivals = np.searchsorted(graph.vertices, [np.resize(rows, width) for rows in found])
        is_rival = np.arange(width) < np.array([len(rows) for rows in found])[:, None]
        return rivals[which], is_rival[which]

    def nanoseconds(self) -> float:
        arms, rank = self._points.shape
        return self.phases * (_STEPS + 2) * (400 + 8 * rank**2 + arms * (8 + 2 * rank + rank**2 / 4))


def _useful_rows(arm_set: ArmSet, weights: Floats, fixed: Ints) -> Ints:
    """The arms that may be played, in canonical order, given the design and each phase's safe pulls."""
    is_useful = fixed.any(axis=0) | (weights > 0)
    if not arm_set.extras:
        is_useful[arm_set.graph.vertices] = True  # an arm inside the hull tells less than those around it
        return arm_set.canonical_rows[is_useful[arm_set.canonical_rows]]
    # With candidates, the design may leave out dimensions that no gap depends on, and so does the algorithm.
    points = arm_set.scaled_coordinates
    root, kernel = root_and_kernel(points, weights)
    is_within = np.isfinite(variances_under(points, root, kernel))
    if (is_useful & ~is_within).any() or any(inverse_root(points, one).shape != root.shape for one in fixed):
        raise InfeasibleError("T is too small: a phase's safe pulls do not span the Adjacent design's arms")
    return arm_set.canonical_rows[is_within[arm_set.canonical_rows]]
