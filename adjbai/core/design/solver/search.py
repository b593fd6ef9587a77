"""The one loop that solves a design problem of any size, to any gap.

An optimal design needs few arms, and few directions bind. So the interior point method solves the problem on
small *working sets* of both. Then the arms and directions that would improve that solution join the sets,
idle ones leave, and the loop repeats until the whole problem is certified.
"""

from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver import interior_point
from adjbai.core.design.solver.algebra import ridged_root
from adjbai.core.design.solver.proof import NO_PROOF, TARGET_GAP, Solution, proof_from, stronger
from adjbai.core.design.support import matrix_entries
from adjbai.core.design.variance import inverse_root, spanning_arms, squared_norms

_MOST_ROUNDS = 200  # this ends a search that makes no headway; the caller checks the certificate
_FIRST_GAP = 1e-2  # while the working sets are still wrong, an accurate solve would be wasted
_NEARLY_DONE = 1e-4  # within this gap the working sets are probably right, so the next solve is accurate
# Where the optimal A is singular, the smallest weights are mostly rounding error, and they spoil the bound.
_RIDGE = 1e-12  # added to A, this outweighs them
_STURDY_GAP = 3e-7  # a solve that stops at this gap has no weights that small


class Goal(NamedTuple):
    """What a search aims for, and how."""

    gap: float = TARGET_GAP  # it stops once it has certified this gap
    inner_gap: float = TARGET_GAP / 2  # on the final working sets, the interior point method goes this far
    options: interior_point.Options = interior_point.Options()
    ceiling: float = np.inf  # it gives up once the optimum proves to be higher than this


class Start(NamedTuple):
    """The first working sets, as numbers of arms and directions."""

    arms: Ints
    directions: Ints
    spanning: Ints  # some of those arms that span all the others; they never leave, so A stays invertible
    weights: Floats | None = None  # a guess at the optimum, with a weight for every arm
    is_blind: bool = False  # whether the sets were chosen with little knowledge of the optimum


def search(arms: Floats, directions: Listed, start: Start, goal: Goal) -> Solution:
    """The best design found for whitened arms that span their space, with the strongest proof found."""
    chosen, working, guess = start.arms, start.directions, start.weights
    staying_arms, staying_directions = start.spanning, working[:0]
    inner_gap = _FIRST_GAP if start.is_blind else goal.inner_gap
    is_priced = goal.options.entropy_price > 0
    batch, entries = batch_size(arms.shape[1]), matrix_entries(arms.shape[1])
    best, value, proof = np.zeros(len(arms)), np.inf, NO_PROOF
    for _ in range(_MOST_ROUNDS):
        # Solve on the working sets, and judge the result on the whole problem.
        points, vectors = arms[chosen], directions.vectors(working)
        guess = None if guess is None else guess[chosen]
        found = interior_point.solve(points, vectors, inner_gap, goal.options, guess)
        weights = np.zeros(len(arms))
        weights[chosen] = found.weights
        numbers, variances = directions.scan(found.root)
        # With a price on entropy, a lower value does not mean a better design, so the latest one is kept.
        if (worst := float(variances.max())) < value or is_priced:
            best, value = weights, worst
        latest = proof_from(arms, vectors, found.root, found.duals)
        proof = stronger(proof, latest)
        if not proof.certifies(value, goal.gap):
            root, failed = ridged_root(points, found.weights, _RIDGE)
            proof = proof if failed else stronger(proof, proof_from(arms, vectors, root, found.duals))
        if proof.certifies(value, goal.gap) or proof.bound > goal.ceiling:
            break

        # An arm or direction joins if it beats all working ones by enough to matter for the gap.
        margin = 1 + goal.gap / 4
        best_gain, worst_variance = latest.gains[chosen].max(), squared_norms(vectors @ found.root).max()
        new_arms = shortlist(latest.gains, best_gain * margin, max(batch, min(entries, len(chosen)) // 2))
        new = numbers[shortlist(variances, worst_variance * margin, max(batch, len(working) // 2))]
        joining, is_accurate = len(new_arms) + len(new), inner_gap == goal.inner_gap
        if is_accurate and not joining:
            if not (is_priced or proof.certifies(value, _STURDY_GAP)):
                sturdy = interior_point.solve(points, vectors, _STURDY_GAP, goal.options)
                proof = stronger(proof, proof_from(arms, vectors, sturdy.root, sturdy.duals))
            break

        # Near the end, the proof of a singular optimum needs idle arms too, so they stay if there is room.
        capacity = batch + 2 * entries
        has_room = is_accurate and len(chosen) + len(new_arms) <= capacity
        idle_arms = _are_idle(found.weights, inner_gap, capacity) & (not has_room)
        chosen, staying_arms = _renewed(chosen, idle_arms, new_arms, staying_arms)
        idle = _are_idle(found.duals, inner_gap, len(working))
        working, staying_directions = _renewed(working, idle, new, staying_directions)
        guess = None if is_priced else weights

        gap = 1 - proof.bound / value
        is_settled = joining <= batch // 8 or gap < _NEARLY_DONE
        inner_gap = max(goal.inner_gap, 0.0 if is_settled else min(inner_gap, gap / 100))
    return Solution(best, value, proof, working)


def blind_start(arms: Floats, directions: Listed, working: Ints) -> Start:
    """A start from the longest arms and the directions ``working``."""
    rank, batch = arms.shape[1], batch_size(arms.shape[1])
    spanning = chosen = np.arange(len(arms))
    if len(arms) > 2 * batch:
        spanning = spanning_arms(arms, rank)
        chosen = np.union1d(spanning, shortlist(squared_norms(arms), -1, 2 * batch))
    is_whole_problem = len(chosen) == len(arms) and directions.count <= 3 * batch
    return Start(chosen, working, spanning, is_blind=not is_whole_problem)


def search_among(rows: Ints, arms: Floats, directions: Listed, working: Ints, goal: Goal) -> Solution:
    """The best design on all of ``arms[rows]``, which must span the directions but need not span the space.

    Its proof holds for designs on those rows only.
    """
    basis, everyone = inverse_root(arms[rows], np.ones(len(rows))), np.arange(len(rows))
    found = search(arms[rows] @ basis, directions.mapped(basis), Start(everyone, working, everyone), goal)
    weights = np.zeros(len(arms))
    weights[rows] = found.weights
    return found._replace(weights=weights)


def batch_size(rank: int) -> int:
    """The usual number of arms or directions that join a working set. It affects only the speed."""
    return 20 + 5 * rank


def shortlist(scores: Floats, threshold: float, count: int) -> Ints:
    """Up to ``count`` positions of scores above the threshold.

    Half of them have the highest scores. Those may be nearly copies of each other, so the other half are a
    fixed sample of the rest.
    """
    above = (scores > threshold).nonzero()[0]
    if len(above) <= count:
        return above
    top = count // 2
    ranked = above[np.argpartition(-scores[above], top)]
    spread = np.random.default_rng(0).choice(ranked[top:], count - top, replace=False)
    return np.concatenate([ranked[:top], spread])


def _are_idle(shares: Floats, gap: float, capacity: int) -> Bools:
    """Which weights or duals are too small to matter, or are not among the ``capacity`` largest.

    At a gap of ε, one that should be zero is at most about √ε times a typical one.
    """
    typical = shares @ shares
    return shares < max(0.1 * gap**0.5 * typical, np.sort(shares)[-capacity:][0])


def _renewed(members: Ints, idle: Bools, new: Ints, staying: Ints) -> tuple[Ints, Ints]:
    """The next working set, and those that may not leave it. None leaves twice, so that the search ends."""
    leaving = idle & ~np.isin(members, staying)
    return np.union1d(members[~leaving], new), np.concatenate([staying, members[leaving]])
