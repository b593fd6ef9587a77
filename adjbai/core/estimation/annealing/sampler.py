"""The sampler whose batches are independent runs of annealing, with what the second search adds to them.

A run is the sequential Monte Carlo sampler of Del Moral, Doucet and Jasra (2006). It follows the pilot's
route and adapts only the times of resampling to its own particles, so its estimate of P is unbiased.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.arrays import Floats
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.estimation.annealing.itinerary import Itinerary, itineraries_for
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.population import Errors, Population
from adjbai.core.estimation.annealing.route import begin, descend
from adjbai.core.estimation.annealing.runs import PARTICLES, Run
from adjbai.core.estimation.annealing.second_search.bridge import cross
from adjbai.core.estimation.annealing.tally import AnnealingTally
from adjbai.core.estimation.outcomes import outcomes_of
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.player import Player
from adjbai.core.estimation.tally import Method, Tally

_MOST_SWEEPS = 4  # further work goes into more particles


class AnnealingSampler:
    """A batch of n trials is one run, in which the particles times the sweeps of moves come to n."""

    method: Method = "annealing"

    def __init__(self, player: Player, plain: PlainSampler, itinerary: Itinerary) -> None:
        self.player, self._plain, self.itinerary = player, plain, itinerary
        self._scaled = ScaledPlayer(player)

    @property
    def numbers_per_trial(self) -> int:
        return self._plain.numbers_per_trial

    def nanoseconds(self) -> float:
        return self.itinerary.contends * self.itinerary.plays * self._plain.nanoseconds()

    def run(self, trials: int, rng: np.random.Generator) -> Tally:
        if not self.itinerary.contends:
            return AnnealingTally(trials)
        instance, sweeps = self.player.instance, min(max(trials // PARTICLES, 1), _MOST_SWEEPS)
        errors, plain = self._errors(trials // sweeps, sweeps, rng), self._plain.run(trials, rng)
        # The particles stand for the errors alone, so plain trials give whatever else is wanted.
        outcomes, is_lenient = dict(plain.outcomes), instance.regrets[~instance.is_error].any()
        run = Run(-math.inf, trials, 0.0, 1.0, instance.regrets.max(), plain.failures)
        if errors:
            shares, chosen = softmax(errors.log_weights), errors.particles.recommended
            run = run._replace(
                log_error=errors.log_error,
                variance=errors.variance,
                repeated_share=float(shares @ self._scaled.errs_again(errors.particles, 1.0, rng)),
                regret=float(shares @ instance.regrets[chosen]),
            )
        pilot = self.itinerary.log_error
        if is_lenient:
            return AnnealingTally(trials, trials, outcomes, (run._replace(regret=math.nan),), pilot)
        del outcomes["regret"]
        if errors and "recommended" in outcomes:
            log_weights = errors.log_weights + math.log(len(chosen))
            counted = outcomes_of(instance, chosen, log_weights, shares=True)["recommended"]
            outcomes["recommended"] = counted._replace(
                trials=trials, total=(trials * counted.shares()).tolist()
            )
        return AnnealingTally(trials, trials, outcomes, (run,), pilot)

    def errors(self, rng: np.random.Generator) -> tuple[Tapes, Floats]:
        """Erring tapes from one run, and their log-weights, whose exponentials add up to an estimate of P."""
        errors = None
        while not errors:
            errors = self._errors(PARTICLES, 1, rng)
        return errors.particles.tapes, errors.log_weights

    def _errors(self, size: int, sweeps: int, rng: np.random.Generator) -> Errors | None:
        """None stands for an estimate of 0."""
        addition, parts = self.itinerary.addition, []
        if self.itinerary.anneals and (annealed := self._annealed(size, sweeps, rng)):
            parts.append(addition.territory.other_part(annealed.errors()) if addition else annealed.errors())
        if addition and (bridged := cross(self._scaled, addition.bridge, size, sweeps, rng)):
            errors = bridged.errors()
            parts.append(addition.territory.own_part(errors) if self.itinerary.anneals else errors)
        parts = [part for part in parts if part.log_error > -math.inf]
        return Errors.joined(parts) if parts else None

    def _annealed(self, size: int, sweeps: int, rng: np.random.Generator) -> Population | None:
        route = self.itinerary.route
        if population := begin(self._scaled, route.scale, route.common_error, size, rng):
            for level in route.levels:
                population.cool(level.scale)
                descend(population, level, sweeps)
                if level.measures:
                    population.take_variance()
        return population


def annealing_samplers(
    instances: Sequence[Instance],
    algorithm: Algorithm,
    plain: Sequence[PlainSampler],
    stream: Callable[[int], np.random.Generator],
    is_plugin: bool,
    itineraries: Sequence[Itinerary] = (),
) -> list[AnnealingSampler]:
    """Runs the pilot and the second search for each sequence, unless their ``itineraries`` are known."""
    itineraries = itineraries or itineraries_for(instances, algorithm, stream, is_plugin)
    return [
        AnnealingSampler(Player(instance, algorithm, itinerary.route.layout), sampler, itinerary)
        for instance, sampler, itinerary in zip(instances, plain, itineraries, strict=True)
    ]
