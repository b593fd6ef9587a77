"""The sampler whose batches are independent runs of annealing.

A run is the sequential Monte Carlo sampler of Del Moral, Doucet and Jasra (2006). It follows the pilot's
route and adapts only the times of resampling to its own particles, so its estimate of P is unbiased.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from adjbai.core.algorithms.base import Algorithm, Pace, pace_of
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.cross_check import plain_log_error, shifted_log_error
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.pilot import Route, begin, descend, find_route
from adjbai.core.estimation.annealing.population import Population
from adjbai.core.estimation.annealing.runs import PARTICLES, Run
from adjbai.core.estimation.annealing.tally import AnnealingTally
from adjbai.core.estimation.outcomes import outcomes_of
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.player import Player
from adjbai.core.estimation.tally import Method, Tally

_MOST_SWEEPS = 4  # further effort goes into more particles
# A sequence is plainly not the worst if its pilot's ln P is below another's by this much. That is several
# times the standard deviation of a run that is trusted.
_MARGIN, _RELATIVE_MARGIN = 3.0, 0.05
_CHECK_MARGIN = 5.0  # beside the relative margin; an unbiased estimate is so high less than once in 100 times


class AnnealingSampler:
    """A batch of n trials is one run, in which the particles times the sweeps of moves come to n."""

    method: Method = "annealing"

    def __init__(self, player: Player, plain: PlainSampler, route: Route, contends: bool) -> None:
        self._player, self._plain, self.route, self.contends = ScaledPlayer(player), plain, route, contends

    @property
    def numbers_per_trial(self) -> int:
        return self._plain.numbers_per_trial

    def nanoseconds(self) -> float:
        return self.contends * self.route.plays * self._plain.nanoseconds()

    def run(self, trials: int, rng: np.random.Generator) -> Tally:
        if not self.contends:
            return AnnealingTally(trials)
        instance, route = self._player.player.instance, self.route
        sweeps = min(max(trials // PARTICLES, 1), _MOST_SWEEPS)
        # Each trial that is not a particle gets the weight 0.
        chosen, log_weights = np.full(trials, instance.ranking.best), np.full(trials, -np.inf)
        run = Run(-math.inf, trials, variance=0.0, repeated_share=1.0, regret=instance.regrets.max())
        if population := begin(self._player, route.scale, route.common_error, trials // sweeps, rng):
            variance = self._anneal(population, sweeps)
            errors, particles = (
                self._player.fully_weighted(population.particles),
                slice(population.size),
            )
            chosen[particles] = errors.recommended
            log_weights[particles] = population.log_weights + errors.log_corrections
            if (log_error := float(np.logaddexp.reduce(log_weights))) > -math.inf:
                shares = np.exp(log_weights - log_error)
                variance += max(float(shares @ shares) - 1 / population.size, 0.0)  # from the corrections
                regret = float(shares @ instance.regrets[chosen])
                run = Run(log_error, trials, variance, population.repeated_share(), regret)
        return self._tally(run, chosen, log_weights + math.log(trials), rng)

    @property
    def player(self) -> Player:
        return self._player.player

    def errors(self, rng: np.random.Generator) -> tuple[Tapes, Floats]:
        """Erring tapes from one run, and their log-weights, whose exponentials add up to an estimate of P."""
        population = None
        while not population:
            population = begin(self._player, self.route.scale, self.route.common_error, PARTICLES, rng)
        self._anneal(population, sweeps=1)
        errors = self._player.fully_weighted(population.particles)
        return errors.tapes, population.log_weights + errors.log_corrections

    def _anneal(self, population: Population, sweeps: int) -> float:
        """Follows the route, and returns the variance of ln P that the particles show."""
        # Even if every trial of the pilot erred, a few of the run's may not.
        variance = max(1 - self.route.common_error, 1 / population.size) / population.size
        for level in self.route.levels:
            population.cool(level.scale)
            descend(population, level, sweeps)
            variance += population.take_variance() if level.measures else 0.0
        return variance

    def _tally(self, run: Run, chosen: Ints, log_weights: Floats, rng: np.random.Generator) -> Tally:
        """The particles stand for the errors alone, so plain trials give whatever else is wanted."""
        instance = self._player.player.instance
        plain = self._plain.run(run.trials, rng)
        run = run._replace(
            plain_errors=plain.failures,
            allowance=math.log(2) * (pace_of(self._player.player.algorithm) is Pace.STEPS),
        )
        outcomes = dict(plain.outcomes)
        if instance.regrets[~instance.is_error].any():
            return AnnealingTally(
                run.trials, run.trials, outcomes=outcomes, runs=(run._replace(regret=math.nan),)
            )
        del outcomes["regret"]
        if "recommended" in outcomes:
            weighted = outcomes_of(instance, chosen, log_weights, shares=True)
            outcomes["recommended"] = weighted["recommended"]
        return AnnealingTally(run.trials, run.trials, outcomes=outcomes, runs=(run,))


def annealing_samplers(
    instances: Sequence[Instance],
    algorithm: Algorithm,
    plain: Sequence[PlainSampler],
    stream: Callable[[int], np.random.Generator],
    is_plugin: bool,
    routes: Sequence[Route] = (),
) -> list[AnnealingSampler]:
    """Runs a pilot for each sequence, unless their ``routes`` are known.

    Only the sequences that may have the largest error get runs.
    """
    is_known, routes = bool(routes), list(routes)
    for index, instance in enumerate(() if is_known else instances):
        routes.append(find_route(instance, algorithm, stream(index), _hopeless(routes))[0])
        _require_many_tosses(instance, algorithm, routes[-1], stream(index))
    players = [Player(one, algorithm, route.layout) for one, route in zip(instances, routes, strict=True)]
    largest = max(route.log_error for route in routes)
    for index, player in enumerate(() if is_known else players):
        _cross_check(largest, player, plain[index], stream(len(instances) + index), is_plugin)
    return [
        AnnealingSampler(player, sampler, route, route.log_error > _hopeless(routes))
        for player, sampler, route in zip(players, plain, routes, strict=True)
    ]


def _hopeless(routes: Sequence[Route]) -> float:
    """A sequence whose ln P is below this is plainly not the worst."""
    return max((route.log_error for route in routes), default=-math.inf) * (1 + _RELATIVE_MARGIN) - _MARGIN


def _require_many_tosses(
    instance: Instance, algorithm: Algorithm, route: Route, rng: np.random.Generator
) -> None:
    """The tape does not hold the order of a step algorithm's tosses, so single ones must matter little."""
    if pace_of(algorithm) is Pace.STEPS and instance.law.has_coin:
        shares = PlainSampler(instance, algorithm, shares=True).run(64, rng).outcomes["allocation"].shares()
        arm_set = instance.arm_set
        matters = arm_set.design("adjacent").weights > 0 if arm_set.has_candidates else arm_set.graph.vertices
        fewest = algorithm.budget * float(shares[matters].min())
        if fewest < 4 * -route.log_error or route.repeated_share < 0.4:
            raise InfeasibleError(
                'the errors rest on single 0/1 or ± rewards, which annealing cannot steer; use method "plain"'
            )


def _cross_check(
    found: float, player: Player, plain: PlainSampler, rng: np.random.Generator, is_plugin: bool
) -> None:
    """Raises ``InfeasibleError`` if other trials show a far larger ln P than the pilots have ``found``."""
    allowed = found * (1 - _RELATIVE_MARGIN) + _CHECK_MARGIN
    shown = shifted_log_error(player, rng)
    # Plain trials take longer, and no built-in phase algorithm errs by a rare toss of its own coin.
    if (is_plugin or pace_of(player.algorithm) is Pace.STEPS) and shown <= allowed:
        shown = plain_log_error(plain, rng)
    if shown > allowed:
        raise InfeasibleError(
            f"annealing misses a way in which this algorithm errs: it finds ln P near {found:.0f}, "
            f'but other trials show about {shown:.0f} or more; use method "plain"'
        )
