"""The likelihood-ratio rule that tells a step algorithm when it is sure of the best candidate.

With V = ridge·I + Σxxᵀ, the *evidence* for the leader ẑ against z is ((ẑ − z)ᵀθ̂)²/(2σ²‖ẑ − z‖²) in the
norm of V⁻¹. The least evidence is half the squared distance from θ̂ to the edge of the cone in which ẑ is
best. The cone's walls belong to ẑ's neighbours, so only those are tried, and a round's cost does not grow
with the number of arms. docs/stopping.md proves the "proven" threshold.
"""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from adjbai.core.algorithms.steps.posterior import Posterior, arm_variance, learn, prior
from adjbai.core.algorithms.steps.stopping.information import (
    dot,
    factor_information,
    solve_lower,
    solve_upper,
)
from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.algorithms.vertex_graph import VertexGraph
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints, as_positive, as_scale
from adjbai.core.errors import InputError
from adjbai.core.options import unknown

Threshold = Literal["heuristic", "proven"]


class StoppingRule(NamedTuple):
    """Vectors are in orthonormal coordinates of the arms' span. Vertices are numbered as in the graph."""

    arms: Floats  # (K, d), each divided by its noise scale
    scales: Floats
    pulls: Floats
    sums: Floats  # of each arm's rewards, divided by its noise scale
    posterior: Posterior  # its columns are the d axes, room for any one vector, and the contested edge
    vertices: Floats  # (V, d)
    graph: VertexGraph
    last_leader: Ints  # one number
    contested: Ints  # one number: the leader from which the contested edge starts, or −1
    log_determinant: Floats  # one number: of V/ridge, which only the proven threshold needs
    vector: Floats  # (d,), room
    factor: Floats  # (d, d), room
    scores: Floats  # (V,), room
    log_risk: float
    is_proven: bool
    sigma: float
    ridge: float


def stopping_rule(
    arm_set: ArmSet,
    risk: float,
    threshold: Threshold = "heuristic",
    *,
    sigma: float = 1.0,
    ridge: float = 1.0,
) -> StoppingRule:
    """The rule before the first round, to be kept in a step algorithm's state.

    ``risk`` is the error probability that it aims to stay below, and ``sigma`` the noise that it assumes.

    >>> class InTurn(adjbai.Stepwise):
    ...     def start(self):
    ...         return adjbai.stopping_rule(self.arm_set, risk=0.01)
    ...     @staticmethod
    ...     def choose(rule, t, rng):
    ...         return t % 2
    ...     update = staticmethod(adjbai.observe)
    ...     stop = staticmethod(adjbai.is_sure)
    ...     recommend = staticmethod(adjbai.leader)
    >>> found = adjbai.error_probability([[1, 0], [0, 1]], [0.5, 0], 10**6, InTurn, trials=2000)
    >>> round(found.rounds, -2), found.stopped
    (200.0, 1.0)
    """
    if not as_positive(risk, "risk") < 1:
        raise InputError(f"risk must be below 1, not {risk}")
    if threshold not in get_args(Threshold):
        raise unknown("threshold", threshold, get_args(Threshold))
    rows = np.arange(len(arm_set))
    return rule_for(arm_set, rows, risk, threshold, as_scale(sigma, "sigma"), as_scale(ridge, "ridge"))


def rule_for(
    arm_set: ArmSet, rows: Ints, risk: float, threshold: Threshold | None, sigma: float, ridge: float
) -> StoppingRule:
    """The rule of an algorithm whose arm k is ``rows[k]``."""
    graph, rank, axes = VertexGraph.of(arm_set), arm_set.rank, np.eye(arm_set.arms.shape[1])
    if rank < len(axes):
        axes = np.linalg.svd(arm_set.arms[arm_set.canonical_rows], full_matrices=False).Vh[:rank].T
    arms, vertices = arm_set.scaled_arms[rows] @ axes, arm_set.candidates[graph.rows]
    longest = arms[np.abs(arms).max(axis=1).argmax()]  # `prior` checks that the ridge suits it
    return StoppingRule(
        arms=arms,
        scales=arm_set.noise_scales[rows],
        pulls=np.zeros(len(arms)),
        sums=np.zeros(len(arms)),
        posterior=prior(np.vstack([np.eye(rank), longest, longest]), ridge, np.ones(rank + 2), 0),
        vertices=(vertices - vertices[0]) @ axes,
        graph=graph,
        last_leader=np.zeros(1, np.int64),
        contested=np.full(1, -1),
        log_determinant=np.zeros(1),
        vector=np.zeros(rank),
        factor=np.zeros((rank, rank)),
        scores=np.zeros(len(vertices)),
        log_risk=math.log(risk),
        is_proven=threshold == "proven",
        sigma=float(sigma),
        ridge=float(ridge),
    )


def observe(rule: StoppingRule, arm: int, reward: float) -> None:
    """Tells the stopping rule of a pull.

    >>> rule = adjbai.stopping_rule(adjbai.ArmSet([[1, 0], [0, 1]]), risk=0.01)
    >>> adjbai.observe(rule, 1, 0.5)
    >>> rule.pulls
    array([0., 1.])
    """
    scaled = reward / rule.scales[arm]
    rule.pulls[arm] += 1
    rule.sums[arm] += scaled
    column = len(rule.vector)
    _load(rule, rule.arms[arm], column)
    if rule.is_proven:
        rule.log_determinant[0] += math.log1p(arm_variance(rule.posterior.root, column))
    learn(rule.posterior, column, scaled)


def is_sure(rule: StoppingRule, t: int) -> bool:
    """Whether the evidence for the leader, after ``t`` rounds, exceeds the stopping rule's threshold.

    >>> rule = adjbai.stopping_rule(adjbai.ArmSet([[1, 0], [0, 1]]), risk=0.01)
    >>> for t in range(100):
    ...     adjbai.observe(rule, t % 2, reward=t % 2)
    >>> adjbai.is_sure(rule, 100)
    True
    """
    first, column = leading_vertex(rule), len(rule.vector) + 1
    # The edge that held the leader back last time usually does so again. `learn` keeps its column up to date.
    evidence = _evidence(rule, column) if rule.contested[0] == first else np.inf
    if not evidence > -rule.log_risk:  # No threshold is lower, so this spares the logarithms.
        return False
    growth = rule.log_determinant[0] / 2 if rule.is_proven else math.log(1 + math.log(max(t, 1)))
    threshold = growth - rule.log_risk
    if not evidence > threshold:
        return False
    rule.contested[0] = first
    for rival in neighbours(rule, first):
        lead_over(rule, first, rival)
        _load(rule, rule.vector, column)
        if not _evidence(rule, column) > threshold:
            return False
    return not rule.is_proven or _holds_without_ridge(rule, first, threshold)


def leader(rule: StoppingRule, rng: np.random.Generator) -> int:
    """The row of the candidate that the stopping rule takes to be best. Ties are broken at random.

    >>> import numpy as np
    >>> rule = adjbai.stopping_rule(adjbai.ArmSet([[1, 0], [0, 1]]), risk=0.01)
    >>> adjbai.observe(rule, 1, 0.5)
    >>> int(adjbai.leader(rule, np.random.default_rng(0)))
    1
    """
    return rule.graph.rows[best_vertex(rule, rng)]


def best_vertex(rule: StoppingRule, rng: np.random.Generator) -> int:
    """Like ``leading_vertex``, but it breaks ties at random, and so must look at every vertex."""
    span = 0.0
    for vertex in range(len(rule.scores)):
        rule.scores[vertex] = dot(rule.vertices[vertex], rule.posterior.means)
        span = max(span, abs(rule.scores[vertex]))
    for vertex in range(len(rule.scores)):
        rule.scores[vertex] += 2 * span  # so that 1e-17 ties with 0
    return random_argmax(rule.scores, rng)


def leading_vertex(rule: StoppingRule) -> int:
    """Climbs from the last leader. By Lemma 1, a vertex that no neighbour beats is the best of all."""
    best, theta = rule.last_leader[0], rule.posterior.means
    height, start = dot(rule.vertices[best], theta), -1
    while start != best:
        start = best
        for vertex in neighbours(rule, start):
            score = dot(rule.vertices[vertex], theta)
            if score > height:
                best, height = vertex, score
    rule.last_leader[0] = best
    return best


def neighbours(rule: StoppingRule, vertex: int) -> Ints:
    return rule.graph.neighbours[rule.graph.starts[vertex] : rule.graph.starts[vertex + 1]]


def lead_over(rule: StoppingRule, first: int, rival: int) -> float:
    """The estimated lead. It leaves the difference of the two vertices in ``rule.vector``."""
    for axis in range(len(rule.vector)):
        rule.vector[axis] = rule.vertices[first, axis] - rule.vertices[rival, axis]
    return dot(rule.vector, rule.posterior.means)


def variance_of(rule: StoppingRule, vector: Floats) -> float:
    """‖vector‖² in V⁻¹."""
    _load(rule, vector, len(vector))
    return arm_variance(rule.posterior.root, len(vector))


def _load(rule: StoppingRule, vector: Floats, column: int) -> None:
    """Makes a spare column of the posterior stand for this vector."""
    means, root = rule.posterior.means, rule.posterior.root
    means[column] = dot(vector, means)
    for j in range(len(root)):
        root[j, column] = dot(vector, root[j])


def _evidence(rule: StoppingRule, column: int) -> float:
    return (rule.posterior.means[column] / rule.sigma) ** 2 / (2 * arm_variance(rule.posterior.root, column))


def _holds_without_ridge(rule: StoppingRule, first: int, threshold: float) -> bool:
    """The same test by plain least squares, since the ridge can bias a lead by any amount if θ is long."""
    factor_information(rule.arms, rule.pulls, rule.factor)
    for rival in neighbours(rule, first):
        lead_over(rule, first, rival)
        variance = solve_lower(rule.factor, rule.vector)
        solve_upper(rule.factor, rule.vector)
        lead = 0.0
        for arm in range(len(rule.sums)):
            lead += rule.sums[arm] * dot(rule.vector, rule.arms[arm])
        variance += rule.ridge * dot(rule.vector, rule.vector)
        if not lead > rule.sigma * math.sqrt(2 * threshold * variance):
            return False
    return True
