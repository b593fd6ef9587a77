"""Which method is the cheapest way to a cell's error.

The answer rests on seeded pilots, on fixed costs and on the cell's allowance. So it is the same on every
worker, and it does not depend on the precision that is asked for.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Pace, pace_of
from adjbai.core.algorithms.catalogue import parts_of
from adjbai.core.bandit.law import RewardLaw
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.runs import LEAST_REPEATED_SHARE, PARTICLES, UNSTEERED, leeway
from adjbai.core.estimation.importance.sampler import ImportanceSampler, require_applicable
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.sampler import Sampler
from adjbai.core.estimation.tally import Method
from adjbai.core.simulation.cell import CHOICE_STREAM, ROUTE_STREAM
from adjbai.core.simulation.setup import Setup
from adjbai.core.waiting import report

if TYPE_CHECKING:
    from adjbai.core.estimation.annealing.itinerary import Itinerary
    from adjbai.core.estimation.annealing.sampler import AnnealingSampler

# Five errors in 4,096 trials is a P near 1e-3, which the default cap on plain trials still measures to 6%.
_ENOUGH_ERRORS = 5
_PILOT_BATCHES = (64, 192, 768, 3072)
_LEAST_ANNEALING_PLAYS = 300_000  # An annealed cell seldom plays the algorithm fewer times.
_WITHIN_PLAIN_REACH = math.log(1e-5)  # the default cap then still sees ten errors
# Where P is large, tilted 0/1 and ± rewards need this many times the trials of Gaussian ones.
_DISCRETE_WASTE = 4


class Choice(NamedTuple):
    """A cell's method. Finding it can take seconds, so one worker hands this on to the next."""

    method: Method
    itineraries: "tuple[Itinerary, ...]" = ()  # what annealing's pilots found, one for each sequence
    note: str = ""  # why `auto` could not anneal
    annealing_seconds: float = 0.0  # the allowance that annealing needs, if the cell's own is less

    @property
    def awaits_pilots(self) -> bool:
        """Such a choice is not final, since the pilots may yet find plain trials better."""
        return self.method == "annealing" and not self.itineraries


AWAITING_PILOTS = Choice("annealing")


class Chosen(NamedTuple):
    choice: Choice
    samplers: Sequence[Sampler]  # one for each sequence


def choose_method(setup: Setup) -> Chosen:
    """Raises ``InfeasibleError`` if the cell asks for a method that cannot measure it."""
    return choose_without_annealing(setup) or _choose_by_annealing(setup)


def choose_without_annealing(setup: Setup) -> Chosen | None:
    """The choice if at most a few plain trials settle it, and None if it needs annealing's pilots."""
    cell, plain = setup.cell, _plain_samplers(setup)
    if cell.method == "annealing":
        return None
    tilted = [] if cell.method == "plain" else _importance_samplers(setup)
    if cell.method == "importance" or (tilted and importance_pays(tilted, plain, setup.instances[0].law)):
        return Chosen(Choice("importance"), tilted)
    if cell.method == "plain" or cell.counted or tilted or pace_of(setup.algorithm) is Pace.ROUNDS:
        return _plainly(setup)
    if (annealing_seconds := 1e-9 * _LEAST_ANNEALING_PLAYS * plain[0].nanoseconds()) > cell.seconds:
        return Chosen(Choice("plain", annealing_seconds=annealing_seconds), plain)
    setup.require_independent_trials()
    return _plainly(setup) if errors_are_common(plain, cell.stream(CHOICE_STREAM)) else None


def follow(setup: Setup, choice: Choice) -> Chosen:
    """Builds the samplers of a choice that has been made already. This repeats no pilot."""
    if choice.awaits_pilots:
        return _choose_by_annealing(setup)
    if choice.method == "annealing":
        return Chosen(choice, _annealing_samplers(setup, choice.itineraries))
    return Chosen(choice, _plain_samplers(setup) if choice.method == "plain" else _importance_samplers(setup))


def _choose_by_annealing(setup: Setup) -> Chosen:
    is_optional = setup.cell.method == "auto"
    setup.require_independent_trials()
    try:
        samplers = _annealing_samplers(setup)
        if is_optional and not annealing_pays(samplers):
            return _plainly(setup)
    except InfeasibleError as error:
        if not is_optional:
            raise
        reason, _, _advice = str(error).partition(";")
        return _plainly(setup, because=reason)  # plain trials give at least a bound
    return Chosen(Choice("annealing", tuple(sampler.itinerary for sampler in samplers)), samplers)


def _plainly(setup: Setup, because: str = "") -> Chosen:
    note = because and f"these are plain trials, because {because}"
    return Chosen(Choice("plain", note=note), _plain_samplers(setup))


def _plain_samplers(setup: Setup) -> list[PlainSampler]:
    return [PlainSampler(instance, setup.algorithm, setup.cell.shares) for instance in setup.instances]


def _importance_samplers(setup: Setup) -> list[ImportanceSampler]:
    """Under `auto`, this returns none if importance sampling does not apply or is unreliable."""
    cell, obstacle, plan = setup.cell, setup.obstacle, setup.plan
    if cell.method == "importance":
        require_applicable(parts_of(cell.algorithm), cell.environment.noise)
        if obstacle:
            raise InfeasibleError(f'method "importance" does not apply: {obstacle}')
    if obstacle or not plan:
        return []
    tilted = [ImportanceSampler(instance, plan, cell.shares) for instance in setup.instances]
    reliable = all(sampler.reliable for sampler in tilted)
    if cell.method == "importance" and not reliable:
        raise InfeasibleError("the noise is too small beside the drift or the gap for importance sampling")
    return tilted if reliable else []


def _annealing_samplers(setup: Setup, itineraries: "Sequence[Itinerary]" = ()) -> "list[AnnealingSampler]":
    # The compiled draws load here, so that a cell without them never waits for numba.
    from adjbai.core.estimation.annealing.sampler import annealing_samplers

    plain, streams = _plain_samplers(setup), partial(setup.cell.stream, ROUTE_STREAM)
    return annealing_samplers(setup.instances, setup.algorithm, plain, streams, setup.is_plugin, itineraries)


def importance_pays(
    tilted: Sequence[ImportanceSampler], plain: Sequence[PlainSampler], law: RewardLaw
) -> bool:
    """For the same precision, plain sampling needs about (1 − P)/P trials for each tilted one."""
    error = math.exp(min(0.0, max(sampler.rough_log_error for sampler in tilted)))
    waste = _DISCRETE_WASTE if law.has_coin else 1
    return plain[0].nanoseconds() * (1 - error) > waste * tilted[0].nanoseconds() * error


def errors_are_common(plain: Sequence[PlainSampler], rng: np.random.Generator) -> bool:
    report("a first look at plain trials")
    errors = [0] * len(plain)
    for trials in _PILOT_BATCHES:
        for index, sampler in enumerate(plain):
            errors[index] += sampler.run(trials, rng).failures
            if errors[index] >= _ENOUGH_ERRORS:
                return True
    return False


def annealing_pays(samplers: Sequence["AnnealingSampler"]) -> bool:
    """Compares the plays that each method needs for one precision, which cancels from the comparison."""
    itineraries = [sampler.itinerary for sampler in samplers if sampler.itinerary.contends]
    worst = max(itineraries, key=lambda one: one.log_error)
    if min(one.repeated_share for one in itineraries) < LEAST_REPEATED_SHARE:
        raise InfeasibleError(UNSTEERED)  # the runs would give no interval
    if worst.log_error < _WITHIN_PLAIN_REACH:
        return True
    tolerance = leeway(worst.log_error)
    annealing = sum(PARTICLES * one.plays * one.variance for one in itineraries) / tolerance**2
    return annealing < len(samplers) * math.exp(-worst.log_error)
