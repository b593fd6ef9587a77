"""The rules that every algorithm must keep, as a check that plug-in authors can run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import fisher_exact

from adjbai.core.algorithms import trial
from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.catalogue import needs_mean, prepare, supports_candidates
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints, as_budget
from adjbai.core.bandit.fresh import StagedRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.component import Component
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError, with_notes
from adjbai.core.simulation.checks.leaks import LEAK, has_leak
from adjbai.core.simulation.estimate import AlgorithmLike, as_algorithm
from adjbai.core.waiting import shows_progress

_ARM_SETS: dict[str, list[list[float]]] = {
    "two arms": [[1, 0], [0, 1]],
    "a lopsided set with an inner arm": [[1, 0], [0.8, 0.6], [-0.6, 0.8], [-0.2, -0.7], [0.1, 0.1]],
    "a repeated arm and a zero arm": [[1, 0], [0, 1], [1, 0], [0, 0]],
    "arms that do not span": [[0.6, 0.6, 0], [0, 0, 1], [0.3, 0.3, 0.7], [-0.5, -0.5, 0]],
    "one dimension": [[-1], [0.5], [1]],
}
_WITH_CANDIDATES: dict[str, dict[str, Any]] = {
    "more candidates than arms": {
        "arms": np.eye(2),
        "candidates": [[-1, 0], [-1, 1], [0, 0], [1, 0], [0, -1]],
    },
    "fewer candidates than arms": {
        "arms": [[0.6, 0.8, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]],
        "candidates": [[-1, 1, 0], [1, -1, 0]],
        "noise_scales": [1, 1, 0.5, 2],
    },
}
_TRIALS = 128  # enough for Fisher's test to reach the level below
_FALSE_ALARM = 1e-7  # the chance that a correct algorithm fails that test on one arm set


@shows_progress
def check_algorithm(algorithm: AlgorithmLike, T: int = 200, arms: ArrayLike | None = None) -> None:
    """Tests an algorithm on ``arms``, or on five small arm sets with repeated, zero and inner arms.

    If its class sets ``supports_candidates``, two sets with candidates of their own are added.

    The algorithm must keep to the budget, return a valid arm, be reproducible, and see only its own trial's
    rewards. It may refuse an arm set with ``InfeasibleError``, but not all of them. The first rule that it
    breaks raises an ``AssertionError``.

    >>> import adjbai
    >>> adjbai.check_algorithm("sequential-halving")
    >>> class Overspends(adjbai.Algorithm):
    ...     def run(self, bandit, rng):
    ...         return bandit.play([self.budget, 1]).sums.argmax(axis=1)
    >>> adjbai.check_algorithm(Overspends)
    Traceback (most recent call last):
    AssertionError: on two arms: ValueError: the algorithm asked for 201 rounds of a budget of 200
    """
    component, budget, refusals = as_algorithm(algorithm), as_budget(T), []
    arm_sets: dict[str, ArrayLike] = dict(_ARM_SETS) if arms is None else {"the given arms": arms}
    if arms is None and supports_candidates(component):
        arm_sets |= {name: ArmSet(**options) for name, options in _WITH_CANDIDATES.items()}
    for name, rows in arm_sets.items():
        arm_set = ArmSet(rows)
        try:
            rule = next(_broken_rules(component, arm_set, budget), None)
        except InfeasibleError as error:
            refusals.append(error)
            continue
        except Exception as error:
            raise AssertionError(f"on {name}: {type(error).__name__}: {with_notes(error)}") from error
        if rule:
            raise AssertionError(f"on {name}: {rule}")
    if len(refusals) == len(arm_sets):
        raise AssertionError(f"nothing was checked, since every arm set was refused: {refusals[0]}")


def _is_intact(arm_set: ArmSet, original: ArmSet) -> bool:
    used, fresh = (
        [one.arms, one.candidates, one.coordinates, *(one.design(kind).weights for kind in arm_set.designs)]
        for one in (arm_set, original)
    )
    return all(map(np.array_equal, used, fresh))


def _broken_rules(component: Component, arm_set: ArmSet, budget: int) -> Iterator[str]:
    # This θ ties no arms by accident, and the means of the best and the worst arm differ by 1.
    direction = np.cos(1.0 + np.arange(arm_set.arms.shape[1]))
    theta = direction / np.ptp(arm_set.candidates @ direction)
    original = ArmSet(arm_set)
    problem = Problem(arm_set, budget, theta if needs_mean(component) else None)

    def play(algorithm: Algorithm, thetas: Floats, decoy: Floats = theta) -> Ints:
        """Trial i meets ``thetas[i]``. An algorithm that reads θ from the instance finds the decoy there."""
        instance = Instance(arm_set, ThetaSequence.constant(decoy, budget), Noise())
        rewards = StagedRewards(instance, thetas @ arm_set.arms.T, np.random.default_rng(0))
        return np.array(trial.play(algorithm, rewards))

    clear = np.tile(theta, (_TRIALS, 1))
    faint = clear / budget**0.5  # the noise decides these results, so any change in it shows
    algorithm = prepare(component, problem)
    first = play(algorithm, faint)
    if not _is_intact(arm_set, original):
        yield "the arm set, which other algorithms share, was changed in place; work on a copy of its arrays"
    if has_leak(algorithm) or not np.array_equal(first, play(prepare(component, problem), faint)):
        yield LEAK
    if not np.array_equal(first, play(prepare(component, problem), faint, -theta)):
        yield "the results changed with θ though the rewards did not; learn from the pulls alone"
    alone = play(algorithm, clear)[0]
    if not np.array_equal(first, play(algorithm, faint)):
        yield LEAK
    # Every fourth trial keeps θ while the others get −θ. Its results should not notice the others.
    outvoted = play(algorithm, np.where(np.arange(_TRIALS)[:, None] % 4 == 1, clear, -clear))[0][1::4]
    usual = np.bincount(alone).argmax()
    table = [np.bincount(chosen == usual, minlength=2) for chosen in (alone, outvoted)]
    if fisher_exact(table).pvalue < _FALSE_ALARM:
        yield "a trial's result changed with the rewards of other trials; treat each row by itself"
    # Rows of the arms would be valid numbers too, so only a right answer shows that they are not returned.
    means = arm_set.candidates @ theta
    if arm_set.has_candidates and means[usual] < means.mean():
        yield "it mostly recommended a poor candidate; return a row of `arm_set.candidates`, not of the arms"
    if np.array_equal(alone, play(algorithm, -clear)[0]):
        yield "the results were the same under θ and −θ; do not reuse a result that an earlier trial cached"
