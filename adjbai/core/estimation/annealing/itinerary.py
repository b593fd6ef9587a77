"""Prepares the runs of a cell: each of its sequences gets a pilot of annealing, and then a second search."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.steps import OWN_STREAMS, STRETCHES
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.pilot import find_route
from adjbai.core.estimation.annealing.population import Errors
from adjbai.core.estimation.annealing.route import Route
from adjbai.core.estimation.annealing.second_search.search import (
    BRIEF,
    NEGLIGIBLE,
    THOROUGH,
    Addition,
    second_search,
)
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.player import Player
from adjbai.core.waiting import report

# A sequence is plainly not the worst if its pilot's ln P is below another's by this much. That is several
# times the standard deviation of a run that is trusted.
_MARGIN, _RELATIVE_MARGIN = 3.0, 0.05
# Plain trials look for errors that rest on draws which no tape holds. They stop at the default cap of a cell,
# or after about the time of a quick one.
_MOST_PLAIN_TRIALS, _MOST_PLAIN_NANOSECONDS, _TRIALS_AT_ONCE = 1e6, 2e9, 1024
_USUAL_TRIALS = 64
_PULLS_PER_LOG = 4  # A toss that goes wrong four times in five costs about a quarter in ln P.


class Itinerary(NamedTuple):
    """What each run does for one sequence."""

    route: Route
    addition: Addition | None = None
    contends: bool = True  # A sequence that is plainly not the worst gets no runs.

    @property
    def log_error(self) -> float:
        """A rough value, from the pilots."""
        if not self.addition:
            return self.route.log_error
        return float(np.logaddexp(self.addition.log_error, self.addition.log_annealed))

    @property
    def anneals(self) -> bool:
        """Annealing is left out if its pilot gave up, or if it finds next to nothing beside the addition."""
        return self.route.is_complete and self.route.log_error > self.log_error - 2 * NEGLIGIBLE

    @property
    def plays(self) -> float:
        """The times that a run plays the algorithm, for each of its particles."""
        return self.anneals * self.route.plays + (self.addition.bridge.plays if self.addition else 0)

    @property
    def variance(self) -> float:
        """A rough variance of a run's ln P."""
        if not self.addition:
            return self.route.variance
        return (
            self._added_share**2 * self.addition.variance + (1 - self._added_share) ** 2 * self.route.variance
        )

    @property
    def repeated_share(self) -> float:
        """Of the errors, which recur with new seeds."""
        of_addition = self.addition.repeated_share if self.addition else 0.0
        return self._added_share * of_addition + (1 - self._added_share) * self.route.repeated_share

    @property
    def _added_share(self) -> float:
        return math.exp(self.addition.log_error - self.log_error) if self.addition else 0.0


def itineraries_for(
    instances: Sequence[Instance],
    algorithm: Algorithm,
    stream: Callable[[int], np.random.Generator],
    is_plugin: bool,
) -> list[Itinerary]:
    """Raises ``InfeasibleError`` if the cell's errors cannot be measured in this way."""
    work = THOROUGH if is_plugin else BRIEF
    found: list[Itinerary] = []
    annealed = []
    for index, instance in enumerate(instances):
        route, errors = find_route(
            instance, algorithm, stream(index), _hopeless(found), has_spreads=is_plugin
        )
        if errors and instance.law.has_coin and _draws_in_many_rounds(route, errors, len(instance.base)):
            _require_many_tosses(instance, algorithm, route, stream(index))
        found.append(Itinerary(route))
        annealed.append(errors)
    for index, instance in enumerate(instances):
        route, rng = found[index].route, stream(len(instances) + index)
        player, known = ScaledPlayer(Player(instance, algorithm, route.layout)), _largest(found)
        report(f"the second search for ways to err at T = {algorithm.budget:,}")
        addition = second_search(player, route, annealed[index], known, work, rng)
        found[index] = Itinerary(route, addition)
        if player.left_the_tape:
            _require_no_common_error(PlainSampler(instance, algorithm), _largest(found), rng)
    if _largest(found) == -math.inf:
        raise InfeasibleError(
            "annealing finds no noise so large that errors are common, and no world with errors"
        )
    return [one._replace(contends=one.log_error > _hopeless(found)) for one in found]


def _largest(itineraries: Sequence[Itinerary]) -> float:
    return max((one.log_error for one in itineraries), default=-math.inf)


def _hopeless(itineraries: Sequence[Itinerary]) -> float:
    """A sequence whose ln P is below this is plainly not the worst."""
    return _largest(itineraries) * (1 + _RELATIVE_MARGIN) - _MARGIN


def _draws_in_many_rounds(route: Route, errors: Errors, arms: int) -> bool:
    """Whether a step algorithm reads half as many of its own stretches as of an average arm's."""
    if OWN_STREAMS not in route.layout.columns:
        return False
    own, rewards = (errors.particles.used[:, route.layout.columns[name]] for name in (OWN_STREAMS, STRETCHES))
    return bool(own.sum() >= rewards.sum() / arms / 2)


def _require_many_tosses(
    instance: Instance, algorithm: Algorithm, route: Route, rng: np.random.Generator
) -> None:
    """After a few unlucky tosses, an algorithm that picks its arms at random may never return to an arm.

    That takes a little luck in each of its draws, which neither search steers. It can be the likeliest way to
    err if an arm's usual pulls are so few that they cost less than the error that was found.
    """
    arm_set, usual = instance.arm_set, PlainSampler(instance, algorithm, shares=True).run(_USUAL_TRIALS, rng)
    pulls = np.asarray(usual.outcomes["allocation"].total) / _USUAL_TRIALS
    matters = arm_set.design("adjacent").weights > 0 if arm_set.has_candidates else arm_set.graph.vertices
    if pulls[matters].min() < _PULLS_PER_LOG * -route.log_error:
        raise InfeasibleError(
            "the errors rest on single 0/1 or ± rewards and on the algorithm's own draws after them, which "
            'annealing cannot steer; use method "plain"'
        )


def _require_no_common_error(plain: PlainSampler, log_error: float, rng: np.random.Generator) -> None:
    """By Markov's inequality, plain trials err k times too often with a chance of at most 1/k."""
    batches = math.ceil(
        min(_MOST_PLAIN_TRIALS, _MOST_PLAIN_NANOSECONDS / plain.nanoseconds()) / _TRIALS_AT_ONCE
    )
    errors = sum(plain.run(_TRIALS_AT_ONCE, rng).failures for _ in range(batches))
    if errors and math.log(errors / (batches * _TRIALS_AT_ONCE)) > log_error + NEGLIGIBLE:
        raise InfeasibleError(
            "the errors rest on a random draw of the algorithm that has no row for each trial, which "
            'annealing cannot steer; use method "plain"'
        )
