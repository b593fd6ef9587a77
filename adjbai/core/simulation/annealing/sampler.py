"""The sampler whose batches are independent runs of annealing.

A run is the sequential Monte Carlo sampler of Del Moral, Doucet and Jasra (2006). It follows the pilot's route
and adapts only the times of resampling to its own particles, so its estimate of P is unbiased.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from adjbai.core.simulation.annealing.particles import Player
from adjbai.core.simulation.annealing.pilot import Route, begin, descend, find_route
from adjbai.core.simulation.plain import PlainSampler
from adjbai.core.simulation.runs import PARTICLES, Run
from adjbai.core.simulation.tally import Method, Tally

_MOST_SWEEPS = 4  # further effort goes into more particles
# A sequence is plainly not the worst if its pilot's ln P is below another's by this much. That is several
# times a pilot's error, which is at most about 1 + 1% of ln P in the benchmark.
_MARGIN, _RELATIVE_MARGIN = 3.0, 0.05


class AnnealingSampler:
    """A batch of n trials is one run, in which the particles times the sweeps of moves come to n."""

    method: Method = "annealing"

    def __init__(self, player: Player, plain: PlainSampler, route: Route, contends: bool) -> None:
        self._player, self._plain, self.route, self.contends = player, plain, route, contends

    @property
    def numbers_per_trial(self) -> int:
        return self._plain.numbers_per_trial

    def nanoseconds(self) -> float:
        return self.contends * self.route.plays * self._plain.nanoseconds()

    def run(self, trials: int, rng: np.random.Generator) -> Tally:
        if not self.contends:
            return Tally(trials)
        route, sweeps = self.route, min(max(trials // PARTICLES, 1), _MOST_SWEEPS)
        population = begin(self._player, route.scale, route.common_error, trials // sweeps, rng)
        if population is None:
            return Tally(trials, runs=(Run(-math.inf, trials, 0.0, 1.0),))
        variance = (1 - route.common_error) / population.size
        for level in route.levels:
            population.cool(level.scale)
            descend(population, level, sweeps)
            variance += population.take_variance() if level.measures else 0.0

        log_weights = population.log_weights + population.particles.log_corrections
        run = Run(float(np.logaddexp.reduce(log_weights)), trials, variance, population.repeated_share())
        # With this factor, the weights of all runs add up as those of importance sampling do.
        tally = Tally.of_weights(log_weights + math.log(trials))
        return replace(tally, trials=trials, failures=trials, runs=(run,))


def annealing_samplers(
    players: Sequence[Player], plain: Sequence[PlainSampler], stream: Callable[[int], np.random.Generator]
) -> list[AnnealingSampler]:
    """Runs a pilot for each sequence. Only those that may have the largest error get runs."""
    routes, hopeless = [], -math.inf
    for index, player in enumerate(players):
        routes.append(find_route(player, stream(index), hopeless))
        hopeless = max(hopeless, routes[-1].log_error * (1 + _RELATIVE_MARGIN) - _MARGIN)
    return [
        AnnealingSampler(*parts, route, route.log_error > hopeless)
        for *parts, route in zip(players, plain, routes, strict=True)
    ]
