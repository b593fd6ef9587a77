"""The best arm of a parameter sequence and its min-gap (Eq. 7)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.environments.symmetry import distinct_edges
from adjbai.core.errors import InfeasibleError

ROUNDING = 1e-13  # a relative difference this small is floating-point error
TIED_GAP = 1e-9  # gaps within this share of each other tie; it exceeds the error of a computed mean


class TiedBestArmError(InfeasibleError):
    """No single arm is best, so no recommendation is right or wrong."""


class Ranking(NamedTuple):
    best: int
    runner_up: int
    gap: float


def require_dimension(values: Floats, arm_set: ArmSet, what: str) -> None:
    if values.shape[-1] != arm_set.arms.shape[1]:
        raise InfeasibleError(
            f"{what} has {values.shape[-1]} coordinates, but the arms have {arm_set.arms.shape[1]}"
        )


def unique_best(arm_set: ArmSet, sequence: ThetaSequence) -> int:
    """The row of the best arm. It needs no hull, so a tie is refused before anything costly starts."""
    require_dimension(sequence.base, arm_set, "theta")
    best = int(np.argmax(arm_set.candidates @ sequence.mean))
    _require_lead(arm_set, sequence, best, other_arms(arm_set.candidates, best))
    return best


def other_arms(arms: Floats, row: int) -> Ints:
    """The rows of the arms that are not copies of this one."""
    differs = np.abs(arms[row] - arms) > ROUNDING * np.abs(arms).max(axis=0)
    return np.flatnonzero(differs.any(axis=1))


def rank_arms(arm_set: ArmSet, sequence: ThetaSequence) -> Ranking:
    require_dimension(sequence.base, arm_set, "theta")
    vertices = arm_set.graph.vertices
    order = vertices[np.argsort(-(arm_set.candidates[vertices] @ sequence.mean), kind="stable")]
    best, others = int(order[0]), order[1:]
    _require_lead(arm_set, sequence, best, others)
    gaps = (arm_set.candidates[best] - arm_set.candidates[others]) @ sequence.mean
    closest = np.sort(others[gaps <= gaps.min() * (1 + TIED_GAP)]).tolist()
    runner_up = closest[0] if len(closest) == 1 else _first_rival(arm_set, best, tuple(closest))
    return Ranking(best, runner_up, float(gaps.min()))


def rank_means(arm_set: ArmSet, means: Floats, budget: int) -> tuple[Ranking, Floats]:
    """The ranking and the regrets, where the candidates have these true ``means``, which need not be linear.

    Any candidate can then be the best or the runner-up. A copy of the best is no rival if it ties with it.
    """
    representative, top = arm_set.graph.representative, int(means.argmax())
    regrets = means[top] - means
    is_tied = regrets <= ROUNDING * np.abs(means).max()
    if (rivals := np.flatnonzero(is_tied & (representative != representative[top]))).size:
        raise _tie(arm_set, top, int(rivals[0]), budget)
    runner_up = int(np.where(is_tied, np.inf, regrets).argmin())
    return Ranking(int(is_tied.argmax()), runner_up, float(regrets[runner_up])), np.where(is_tied, 0, regrets)


@lru_cache(maxsize=32)
def _first_rival(arm_set: ArmSet, best: int, rivals: tuple[int, ...]) -> int:
    """Chooses among tied runners-up in a way that does not depend on the order of the rows."""
    edges = np.array([(best, rival) for rival in rivals])
    return int(distinct_edges(arm_set, np.full(len(arm_set), 1 / len(arm_set)), edges)[0, 1])


def _require_lead(arm_set: ArmSet, sequence: ThetaSequence, best: int, others: Ints) -> None:
    # θ̄ is a sum, so its rounding error grows with the drift too.
    size = np.abs(sequence.base) + np.abs(sequence.profile).mean(axis=0) @ np.abs(sequence.directions)
    differences = arm_set.candidates[best] - arm_set.candidates[others]
    tied = others[differences @ sequence.mean <= ROUNDING * (np.abs(differences) @ size)]
    if len(tied):
        raise _tie(arm_set, best, tied[0], sequence.budget)


def _tie(arm_set: ArmSet, one: int, other: int, budget: int) -> TiedBestArmError:
    first, second = (arm_set.candidate_names[row] for row in sorted([one, other]))
    what = "candidate" if arm_set.has_candidates else "arm"
    return TiedBestArmError(
        f"the best {what} is tied: {what}s {first} and {second} have the same mean reward over the "
        f"T = {budget:,} rounds"
    )
