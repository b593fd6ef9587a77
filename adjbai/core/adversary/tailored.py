"""Builds the kinds of environment whose sequences depend on the algorithm."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.worst_drift.drift import Drift
from adjbai.core.adversary.worst_drift.sequences import Opponent, largest_norm, worst_drifts
from adjbai.core.algorithms.base import Algorithm, fixed_plan
from adjbai.core.algorithms.static.algorithm import Parts
from adjbai.core.algorithms.trial import play
from adjbai.core.arrays import Floats
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.recorders import PullCounter
from adjbai.core.environments.hard_pair import hard_pair as build_hard_pair
from adjbai.core.environments.kinds import Sequences, Setting, stationary
from adjbai.core.environments.sequence import ThetaSequence, halves
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.sampler import batch_sizes

# Of the trials that measure an allocation. Fewer would be too noisy, and more would only cost time.
_FEWEST_PILOT_TRIALS, _MOST_PILOT_TRIALS = 32, 2000


class Victim(NamedTuple):
    """What is known of the algorithm that the sequences are tailored to."""

    algorithm: Algorithm | None  # None for the oracle, which cannot be prepared before θ̄ is known
    parts: Parts | None  # of a non-adaptive algorithm
    attacks: tuple[Attack, ...]  # what the adversary's search has found against it
    rng: np.random.Generator  # for the trials that measure its allocation


def worst_drift(setting: Setting, victim: Victim) -> Sequences:
    radius = largest_norm(setting.arm_set, setting.noise)
    return tuple(drift.sequence(setting.budget, radius) for drift in _worst_drifts(setting, victim))


def hard_pair(setting: Setting, victim: Victim) -> Sequences:
    shares, weights = first_half(setting, victim)
    return build_hard_pair(setting.arm_set, setting.budget, setting.delta, shares, weights).sequences


def adversary(setting: Setting, victim: Victim) -> Sequences:
    """What the search found, and `worst-drift`, the tight mean and the hard pair.

    The cell's error is the largest, so at no T is it below the error under one of those kinds.
    """
    if victim.algorithm is None and not setting.noise.is_linear:
        raise InfeasibleError("the oracle meets only its worst drift, and that rests on linear means")
    radius, drifts = largest_norm(setting.arm_set, setting.noise), list(_worst_drifts(setting, victim))
    others = list(stationary(setting))
    with suppress(InfeasibleError):
        others += hard_pair(setting, victim)
    # The oracle is told one mean, and its worst drift has been compared with the tight mean already.
    if victim.algorithm:
        drifts += [Drift.of(one) for one in others if one.largest_norm <= radius]
    attacks = [*victim.attacks, *(Attack.of_drift(drift, radius) for drift in drifts)]
    distinct = {attack.to_json(): attack for attack in attacks}
    return tuple(attack.sequence(setting.budget) for attack in distinct.values())


BUILDERS: dict[str, Callable[[Setting, Victim], Sequences]] = {
    "worst-drift": worst_drift,
    "hard-pair": hard_pair,
    "adversary": adversary,
}


def _worst_drifts(setting: Setting, victim: Victim) -> tuple[Drift, ...]:
    opponent = None
    if victim.parts:
        design, order, _, weighted = victim.parts
        seen = setting.arm_set if weighted else setting.arm_set.unweighted
        # Least squares corrects for the counts that were drawn, so to first order it errs as after a shuffle.
        independent = victim.parts.is_linear and not order.fixes_counts
        weights = design.weights if design.needs_mean else design.weights(seen)
        opponent = Opponent(weights, independent, order.unevenness, weighted)
    return worst_drifts(setting.arm_set, setting.delta, setting.noise, opponent)


def first_half(setting: Setting, victim: Victim) -> tuple[Floats, Floats | None]:
    """The algorithm's expected allocation over the first half under θ = 0, and its design, if any."""
    algorithm = victim.algorithm
    if algorithm is None:
        raise InfeasibleError("the oracle is told the mean, so Theorem 1 has no hard pair for it")
    if plan := fixed_plan(algorithm):
        return plan.shares, plan.weights
    silence = ThetaSequence.constant(np.zeros(setting.arm_set.arms.shape[1]), setting.budget)
    instance = Instance(setting.arm_set, silence, setting.noise)
    _, largest_batch = batch_sizes([PlainSampler(instance, algorithm)])
    trials = min(max(largest_batch, _FEWEST_PILOT_TRIALS), _MOST_PILOT_TRIALS)
    pilot = PullCounter(len(instance.arm_set), until=halves(setting.budget)[0])
    play(algorithm, FreshRewards(instance, trials, victim.rng), [pilot])
    if not pilot.pulls.any():
        raise InfeasibleError("the algorithm plays no arm, so it has no hard pair")
    return pilot.pulls / pilot.pulls.sum(), None
