"""An algorithm at one budget, with what every game needs to know about it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adjbai.core.adversary.search.sequences import SequenceSpace, hardest_edges, unit
from adjbai.core.adversary.search.timetable import Pieces, Timetable
from adjbai.core.adversary.search.worlds import QuietWorlds, Worlds, linked, quieted
from adjbai.core.adversary.worst_drift.sequences import largest_norm
from adjbai.core.algorithms.base import Algorithm, Pace, pace_of
from adjbai.core.algorithms.trial import play
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Bools, Floats
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.environments.tight import tight_edge
from adjbai.core.errors import InfeasibleError
from adjbai.core.limits import MAX_BUDGET

_PILOT_TRIALS = 8
_TRACE_OF_NOISE = 1e-5  # in units of the gap, so that it moves no margin that is reported
_SAFE_SHARE = 0.01  # of a usual design is mixed into the pilot's allocation, which may not span the arms
# Under a link, Δ bounds only the linear part, and drift could make the true means tie. So a sequence's errors
# count only if it keeps this share of the gap that a constant θ leaves between them.
_KEPT_GAP = 0.5
# Rough costs in nanoseconds. They are never measured, so that a search can be repeated.
_PER_CALL, _PER_CALL_AND_TRIAL, _PER_ENTRY, _PER_STEP_TRIAL, _PER_STEP = 3e5, 500.0, 10.0, 5e4, 10.0


class Task(NamedTuple):
    """What the adversary is asked. It is the same for every T."""

    arm_set: ArmSet
    gap: float
    noise: Noise
    epsilon: float
    prepare: Callable[[int], Algorithm]  # for a budget

    @property
    def radius(self) -> float:
        return largest_norm(self.arm_set, self.noise)

    def instance(self, sequence: ThetaSequence) -> Instance:
        return Instance(self.arm_set, sequence, self.noise, self.epsilon)

    def arena(self, least_budget: float) -> "Arena":
        """The arena at this budget, or at a larger one if the algorithm needs more rounds."""
        budget = int(min(max(least_budget, 2), MAX_BUDGET))
        while True:
            try:
                algorithm = self.prepare(budget)
            except InfeasibleError:
                if budget >= MAX_BUDGET:
                    raise
                budget = min(2 * budget, MAX_BUDGET)
            else:
                return Arena(self, algorithm, watched(self, algorithm))


class Arena:
    def __init__(self, task: Task, algorithm: Algorithm, timetable: Timetable) -> None:
        self.task, self.algorithm, self.timetable, self.budget = task, algorithm, timetable, algorithm.budget
        self.radius, self.noisy = task.radius, at_rest(task, self.budget)
        self.quiet = quieted(self.noisy, _TRACE_OF_NOISE * task.gap)
        usual = task.arm_set.design("adjacent").weights
        self.allocation = timetable.pulls / max(timetable.pulls.sum(), 1) + _SAFE_SHARE * usual

    def space(self, pieces: Pieces) -> SequenceSpace:
        edges = hardest_edges(self.task.arm_set, self.task.gap, self.radius, self.allocation)
        return SequenceSpace(edges, pieces, self.task.gap, self.radius)

    def errs(self, worlds: Worlds, thetas: Floats) -> Bools:
        """Whether each trial errs, if ``thetas`` (trial, piece, d) decide which candidate is best."""
        arm_set, noise = self.task.arm_set, self.task.noise
        scores = worlds.pieces.overall_shares() @ linked(noise, thetas @ arm_set.candidates.T)
        keeps_gap = noise.link == "linear" or _gaps(scores) >= _KEPT_GAP * self._gap_at_rest
        scores += 0 if arm_set.has_candidates else noise.offsets_for(len(arm_set))
        chosen = play(self.algorithm, worlds).recommended
        regrets = scores.max(axis=1) - scores[np.arange(len(chosen)), chosen]
        return keeps_gap & (regrets > max(self.task.epsilon, _TRACE_OF_NOISE * self.task.gap))

    @cached_property
    def _gap_at_rest(self) -> Floats:
        """That of the linked means, if θ stays at the tight mean."""
        arm_set, gap = self.task.arm_set, self.task.gap
        return _gaps(linked(self.task.noise, gap * (arm_set.candidates @ tight_edge(arm_set).mean)[None]))

    @property
    def seconds_per_batch(self) -> float:
        """What a batch costs however few trials it has."""
        return 1e-9 * _PER_CALL * (self.timetable.calls + 1)

    @property
    def seconds_per_trial(self) -> float:
        arms, dimension = self.task.arm_set.arms.shape
        own = (self.timetable.calls + 1) * (_PER_CALL_AND_TRIAL + _PER_ENTRY * (arms + dimension) * dimension)
        if pace_of(self.algorithm) is Pace.STEPS:
            own += _PER_STEP_TRIAL + _PER_STEP * self.budget
        return 1e-9 * (own + self.algorithm.nanoseconds())


def _gaps(scores: Floats) -> Floats:
    """In each row, how far the highest score lies above the next lower one."""
    behind = scores.max(axis=1, keepdims=True) - scores
    return np.where(behind > 0, behind, np.inf).min(axis=1)


def at_rest(task: Task, budget: int) -> Instance:
    """The instance in which θ is 0."""
    return task.instance(ThetaSequence.constant(np.zeros(task.arm_set.arms.shape[1]), budget))


def watched(task: Task, algorithm: Algorithm) -> Timetable:
    """Plays a few trials without noise. θ is nearly 0 in the first, and drifts at random in the others."""
    timetable = Timetable(len(task.arm_set), algorithm.budget)
    if pace_of(algorithm) is Pace.STEPS:  # Such a trial cannot be cut short, and has no phases to show.
        timetable.is_in_phases = False
        return timetable
    rng, pieces = np.random.default_rng(0), Pieces.grid(algorithm.budget)
    thetas = task.radius * unit(rng.standard_normal((_PILOT_TRIALS, len(pieces), task.arm_set.arms.shape[1])))
    thetas[0] = _TRACE_OF_NOISE * task.gap * thetas[0, 0]
    quiet = quieted(at_rest(task, algorithm.budget), _TRACE_OF_NOISE * task.gap)
    with timetable.recording():
        play(algorithm, QuietWorlds(quiet, pieces, thetas, rng), [timetable])
    return timetable
