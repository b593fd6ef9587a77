"""Theorem 2 and Lemma 5: Section 6."""

import math

import numpy as np
from numpy.typing import ArrayLike

from adjbai.core import bounds
from adjbai.core.arm_set import Arms, ArmSet
from adjbai.core.arrays import Floats, Ints, as_budget, as_positive, as_scale, as_whole
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.design.span import onto_span
from adjbai.core.design.variance import readout, variances
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.fingerprint import plain
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES, require_at_most
from adjbai.core.options import validated
from adjbai.core.paper.complexities import h_adjacent
from adjbai.core.paper.inputs import as_amounts, as_papers_arms, as_rows, as_vertex


def log_upper_bound(
    X: Arms, T: int, delta: float, best: int | None = None, noise: float = 1.0, theta_norm: float = 1.0
) -> float:
    """Theorem 2: ln of |I|·exp(−T / 36H), an upper bound on Adjacent-BAI's error. Above 0 it is void.

    |I| counts the neighbours of ``best``, or the most that any vertex has. The 36 grows by Lemma 9 where
    ``noise``, or ``theta_norm`` (the largest ‖θ_t‖) times the longest arm, exceeds 1.

    >>> round(adjbai.paper.log_upper_bound([[1, 0], [0, 1]], T=72_000, delta=0.1), 2)
    -5.0
    """
    arm_set, budget = as_papers_arms(X), as_budget(T)
    if budget < arm_set.rank**2:
        raise InfeasibleError(f"Theorem 2 needs T ≥ d² = {arm_set.rank**2}, not {budget}")
    graph = arm_set.graph
    neighbours = graph.most_neighbours if best is None else len(graph.neighbours(as_vertex(arm_set, best)))
    sizes = as_scale(noise, "noise"), _reward_bound(arm_set, theta_norm)
    return bounds.log_upper_bound(budget, h_adjacent(arm_set, delta), neighbours, *sizes)


def subgaussian_scale(
    X: Arms, counts: ArrayLike, direction: ArrayLike, noise: float = 1.0, theta_norm: float = 1.0
) -> float:
    """Lemma 5: the error along z of least squares on shuffled pulls is 3‖z‖_{(Σ xxᵀ)⁻¹}-sub-Gaussian.

    The 3 grows with ``noise`` and ``theta_norm`` as the 36 in ``log_upper_bound`` does.

    >>> round(adjbai.paper.subgaussian_scale([[1, 0], [0, 1]], counts=[50, 50], direction=[1, -1]), 6)
    0.6
    """
    arm_set = as_papers_arms(X)
    variance = _measured(arm_set, counts, direction)[2]
    constant = bounds.guaranteed_constant(as_scale(noise, "noise"), _reward_bound(arm_set, theta_norm))
    return math.sqrt(variance / (4 * constant))


def estimation_errors(
    X: Arms,
    counts: ArrayLike,
    direction: ArrayLike,
    theta: ArrayLike,
    trials: int = 100_000,
    noise: float = 1.0,
    seed: int = 0,
) -> Floats:
    """Lemma 5 by simulation: zᵀ(θ̂ − θ̄) in each trial of Algorithm 1 with these pulls and Gaussian noise.

    ``theta`` is one row, a row per round, or a row for each of several equal segments.

    >>> errors = adjbai.paper.estimation_errors([[1, 0], [0, 1]], [50, 50], direction=[1, -1], theta=[0.1, 0])
    >>> round(float(errors.std()), 2)
    0.2
    """
    arm_set, trials = as_papers_arms(X), as_whole(trials, "trials")
    pulls, along, _ = _measured(arm_set, counts, direction)
    played = np.flatnonzero(pulls)
    require_at_most(trials * len(played), MAX_SEQUENCE_ENTRIES, "reward sums (trials × arms played)")
    sequence = ThetaSequence.from_rows(theta, as_budget(pulls.sum()))
    instance = Instance(arm_set, sequence, validated(Noise, plain({"noise": noise})))
    bandit = Bandit(FreshRewards(instance, trials, np.random.default_rng(as_whole(seed, "seed", least=0))))
    to_theta = readout(arm_set.coordinates[played], pulls[played].astype(float))
    coefficients = to_theta @ arm_set.span.express(along)
    return bandit.play(pulls[played], played).sums @ coefficients - along @ sequence.mean


def _reward_bound(arm_set: ArmSet, theta_norm: float) -> float:
    return as_positive(theta_norm, "theta_norm") * float(np.linalg.norm(arm_set.arms, axis=1).max())


def _measured(arm_set: ArmSet, counts: ArrayLike, direction: ArrayLike) -> tuple[Ints, Floats, float]:
    """The pulls, the direction, and its variance at unit noise."""
    pulls, rows = as_amounts(arm_set, counts, "counts"), as_rows(arm_set, direction, "direction")
    if (pulls % 1).any():
        raise InputError("counts must be whole numbers of pulls; `round_design` makes them from weights")
    if len(rows) > 1:
        raise InputError(f"direction must be one vector, not {len(rows)}")
    as_budget(pulls.sum())
    if arm_set.arms is not arm_set.given:
        rows = onto_span(rows, arm_set.arms)
    variance = variances(arm_set.arms, pulls, rows)[0]
    if variance == np.inf:
        raise InfeasibleError("the direction is no combination of the arms that are pulled")
    return pulls.astype(np.int64), rows[0], variance
