"""Runs the second search, and divides the errors between it and annealing so that none counts twice."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, softmax

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.moves import clusters
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.population import Errors
from adjbai.core.estimation.annealing.route import Route
from adjbai.core.estimation.annealing.runs import PARTICLES
from adjbai.core.estimation.annealing.second_search.bridge import Bridge, build
from adjbai.core.estimation.annealing.second_search.mixture import Mixture, Normal
from adjbai.core.estimation.annealing.second_search.settling import Groups
from adjbai.core.estimation.annealing.second_search.worlds import errors_in_worlds

# A way whose probability is smaller than the rest by this logarithm changes the result by under 1%.
NEGLIGIBLE = 5.0
# A group's promise is rough, and falls short while the group is still settling. So it is kept unless it is
# below the known ln P by a margin, and by a share of that ln P.
_PROMISE_MARGIN, _PROMISE_SHARE = 8.0, 0.1
# The chains have settled when two stages add less than this to ln P, and less than the second value to the
# ln P of any one group, which is measured less well.
_LEAST_GAIN, _GAIN_OF_ONE = 0.2, 1.5
_DEEP = 400.0  # Beyond this −ln P both grow in proportion, as the precision at which a cell stops does.
_FAR_MORE = 1.0  # in ln P; a pilot of annealing is seldom too low by so much if it has seen the way
_FAR_TAIL = 100.0  # Beyond this −ln P, a few percent of a rate make one way to err negligible beside another.
_ANNEALED_CLUSTERS = 8


class Work(NamedTuple):
    """How hard the search tries."""

    trials: int  # in other worlds
    chains: int
    stages: int
    steps: int  # in each stage
    most_stages: int  # that follow, for the groups that are left


# A plug-in may err in any way. The built-in algorithms only compare sums, which large noise does not make
# rarer, so they get a longer search only if the brief one leaves a doubt.
THOROUGH, BRIEF, PATIENT = Work(8192, 1024, 3, 48, 30), Work(2048, 256, 3, 16, 4), Work(2048, 256, 3, 96, 30)


class UnmeasuredWayError(InfeasibleError):
    """The chains were still finding more probability when their time ran out."""

    def __init__(self, log_error: float) -> None:
        super().__init__(log_error)
        self.log_error = log_error

    def __str__(self) -> str:
        return (
            f"a second search found a way to err that annealing misses, with ln P near {self.log_error:.0f} "
            'or more, and could not measure it; use method "plain"'
        )


class Territory(NamedTuple):
    """The second search's share of each error: the chance that it came from its mixture, not annealing's.

    Annealing counts the rest. The shares add up to 1, so the sum of the two estimates is unbiased.
    """

    own: Mixture
    annealed: Mixture
    log_odds: float  # of the own errors' probability against the annealed ones'

    def own_part(self, errors: Errors) -> Errors:
        return errors.weighted(log_expit(self._odds(errors.particles.normals)))

    def other_part(self, errors: Errors) -> Errors:
        return errors.weighted(log_expit(-self._odds(errors.particles.normals)))

    def _odds(self, normals: Floats) -> Floats:
        return self.log_odds + self.own.log_ratio(normals) - self.annealed.log_ratio(normals)


class Addition(NamedTuple):
    """What the second search adds to annealing."""

    bridge: Bridge
    territory: Territory
    log_error: float  # rough, of its territory
    log_annealed: float  # rough, of what is left to annealing
    variance: float  # of ``log_error`` in a run
    repeated_share: float  # of its errors, which recur with new seeds


def second_search(
    player: ScaledPlayer,
    route: Route,
    annealed: Errors | None,
    known: float,
    work: Work,
    rng: np.random.Generator,
) -> Addition | None:
    """Returns None if annealing covers all that matters, beside a ``known`` ln P that it must come near."""
    if not (groups := _promising_groups(player, annealed, known, work, rng)):
        return None
    fits, is_settled = _settled(groups, known, work)
    if work == BRIEF and not is_settled and -known > _FAR_TAIL:
        # Annealing can lose a narrow way whose rate is slightly lower than that of a wide one. The chains
        # need many steps to find the passage from the one to the other.
        return second_search(player, route, annealed, known, PATIENT, rng)
    if not fits:
        return None
    log_masses = np.array([fit.log_mass for fit in fits])
    # The masses are rough, so each way also gets a part of an equal share.
    mixture = Mixture.of([fit.widened() for fit in fits], softmax(log_masses) + 0.5 / len(fits))
    if not (built := build(player, mixture, PARTICLES, route.reseeding, rng)):
        return None
    bridge, population = built
    own = population.errors()
    territory, seen, left = Territory(mixture, mixture, math.inf), -math.inf, -math.inf
    if annealed:
        territory = Territory(mixture, _described(annealed, rng), own.log_error - annealed.log_error)
        seen, left = territory.own_part(annealed).log_error, territory.other_part(annealed).log_error
    found = territory.own_part(own).log_error
    is_new = found > seen + 2 * math.sqrt(own.variance + route.variance)
    # Annealing keeps what it has seen too, unless the bridge is the more precise of the two there.
    if found < known - NEGLIGIBLE or not (is_new or (is_settled and own.variance < route.variance)):
        return None
    # Chains that have not settled give too little. That matters if annealing does not see most of the error.
    if not is_settled and found > route.log_error + _FAR_MORE:
        if work != THOROUGH:
            return second_search(player, route, annealed, known, THOROUGH, rng)
        raise UnmeasuredWayError(found)
    return Addition(bridge, territory, found, left, own.variance, population.repeated_share())


def _promising_groups(
    player: ScaledPlayer, annealed: Errors | None, known: float, work: Work, rng: np.random.Generator
) -> Groups | None:
    found = errors_in_worlds(player, work.trials, rng)
    if annealed:  # Its errors may lie in a thin region, in which the bridge moves better than annealing does.
        found = found.with_errors(annealed.particles, _labels(annealed, rng))
    if not len(found.kinds):
        return None
    groups, room = Groups(player, found, work.chains, rng), work.chains // 8
    for stage in range(work.stages):
        groups.settle(work.steps)
        # The earlier the stage, the further a group may still have to go.
        patience = 2 ** (work.stages - 1 - stage)
        least = known - patience * (_PROMISE_MARGIN - _PROMISE_SHARE * known)
        if not len(kept := groups.most_promising(least)[: max(room >> stage + 1, work.chains // 32)]):
            return None
        groups.keep(kept)
    return groups


def _settled(groups: Groups, known: float, work: Work) -> tuple[list[Normal], bool]:
    """The laws of the groups that matter, and whether their chains have stopped finding more probability."""
    history: list[Floats] = []  # of the log-masses, since the groups last changed
    for stage in itertools.count(1):
        groups.settle(work.steps)
        fits = groups.fits()
        history.append(log_masses := np.array([fit.log_mass for fit in fits]))
        total, earlier = float(np.logaddexp.reduce(log_masses)), history[-3:][0]
        gains = np.array([total - np.logaddexp.reduce(earlier), (log_masses - earlier).max()])
        is_still = (gains < max(-total / _DEEP, 1) * np.array([_LEAST_GAIN, _GAIN_OF_ONE])).all()
        is_settled = len(history) > 2 and bool(is_still)
        # A group's chains may not have spread out yet, and so it is judged by its promise until they have.
        least = max(known, total - _PROMISE_MARGIN) - _PROMISE_MARGIN
        if is_settled or stage == work.most_stages:
            return [
                fit for fit, log_mass in zip(fits, log_masses, strict=True) if log_mass > least
            ], is_settled
        if not len(kept := groups.most_promising(least + _PROMISE_SHARE * least)):
            return [], True
        if len(kept) < groups.count:
            groups.keep(kept)
            history = []
    raise AssertionError("unreachable")


def _labels(annealed: Errors, rng: np.random.Generator) -> Ints:
    particles = annealed.particles
    return clusters(particles.normals * particles.used, _ANNEALED_CLUSTERS, rng).argmax(axis=0)


def _described(annealed: Errors, rng: np.random.Generator) -> Mixture:
    normals, labels = annealed.particles.normals, _labels(annealed, rng)
    sizes = np.bincount(labels)
    parts = [Normal.fitted(normals[labels == label], size / 2).widened() for label, size in enumerate(sizes)]
    return Mixture.of(parts, sizes / len(labels))
