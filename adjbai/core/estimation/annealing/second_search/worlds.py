"""Errors from other worlds, written as tapes of the true one.

In a *world*, the arms have other means and other noise during a window of rounds, and the truth holds outside
it. The window matters: if a world lasted for all T rounds, its errors would be the usual ones, and very dear.
"""

from typing import NamedTuple, Self

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.recorders import PhaseLog
from adjbai.core.bandit.tape.own_draws import OWN
from adjbai.core.bandit.tape.steps import SPREADS
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.design.variance import squared_norms
from adjbai.core.estimation.annealing.particles import Particles, ScaledPlayer
from adjbai.core.estimation.rounds import usual_rounds

# These say where the search looks. A wider choice finds more kinds of error, but fewer of each kind.
_MOST_RIVALS = 32
_NOISE_FACTORS = 1.0, 1.0, 1.0, 0.3, 0.03, 0.002
_FOR_ALL_ARMS = 0.6  # the share of the worlds whose factor is for all arms; in the others it is for one
_STRENGTHS = 0.5, 8.0  # the range of the factors on a change of the means
_OWN_FACTORS = 1.0, 1.0, 1.0, 6.0  # on the algorithm's own numbers, which makes its rare tosses common
_FROM_THE_START = 0.75  # the share of the windows that begin with the first round
_TRIALS_AT_ONCE = 1024  # which bounds the memory
_USUAL_TRIALS = 8  # which show where the phases end


class Found(NamedTuple):
    errors: Particles
    costs: Floats  # half the sum of squares of the numbers that the world changed
    kinds: Ints  # errors of one kind come from similar worlds, and recommend the same candidate

    def with_errors(self, errors: Particles, labels: Ints) -> "Found":
        """Adds errors of the true world. Those with one label are of one kind."""
        costs = np.vecdot(errors.normals**2 - 1, errors.used) / 2
        return Found(
            Particles.joined([self.errors, errors]), np.r_[self.costs, costs], np.r_[self.kinds, -1 - labels]
        )


class Worlds(NamedTuple):
    """A world for each trial."""

    shifts: Floats  # (trials, arms): of the means, in standard deviations of one reward
    noise_factors: Floats  # (trials, arms)
    own_factors: Floats  # (trials, 1), like the next two
    begins: Ints
    ends: Ints
    kinds: Ints  # (trials,)

    @classmethod
    def drawn(cls, instance: Instance, boundaries: Ints, trials: int, rng: np.random.Generator) -> Self:
        """``boundaries`` are the rounds at which a window may begin or end."""
        changes, families = _changes_of_means(instance)
        # Each family is as likely as any other, except that the rivals together get half of the trials.
        chances = np.where(families == 0, 1 / max(int(np.sum(families == 0)), 1), 1 / families.max())
        picked = rng.choice(len(changes), trials, p=chances / chances.sum())
        # At 1, two means tie exactly, and at 2 they are swapped.
        weakest, strongest = np.log(_STRENGTHS)
        strengths = np.where(
            rng.random(trials) < 0.5,
            rng.choice([1, 2], trials),
            np.exp(rng.uniform(weakest, strongest, trials)),
        )
        noise, own = rng.choice(_NOISE_FACTORS, (trials, 1)), rng.choice(_OWN_FACTORS, (trials, 1))
        last = rng.integers(1, len(boundaries), (trials, 1))
        first = np.where(rng.random((trials, 1)) < _FROM_THE_START, 0, rng.integers(last))
        arms = len(instance.base)
        only = np.where(
            rng.random((trials, 1)) < 0.5,
            instance.overall_means.argmax(),
            rng.integers(arms, size=(trials, 1)),
        )
        only[(rng.random((trials, 1)) < _FOR_ALL_ARMS) | (noise == 1)] = -1
        factors = np.where((only < 0) | (only == np.arange(arms)), noise, 1.0)
        lateness = 3 * last // len(boundaries)
        traits = np.column_stack([families[picked], noise, only, own, first > 0, lateness])
        kinds = np.unique(traits, axis=0, return_inverse=True)[1]
        return cls(
            strengths[:, None] * changes[picked], factors, own, boundaries[first], boundaries[last], kinds
        )

    def rows(self, index: slice) -> "Worlds":
        return Worlds._make(field[index] for field in self)

    def change(
        self, region: str, normals: Floats, columns: Ints, arms: Ints, pulls: Ints, starts: Ints
    ) -> None:
        """This is the ``BeforeNoise`` that turns standard normal numbers into those of the worlds."""
        is_inside = (
            (self.begins <= starts) & (starts < self.ends) & (pulls > 0) & (columns < normals.shape[1])
        )
        trials, sums = np.nonzero(is_inside)
        pulls, columns = (np.broadcast_to(one, is_inside.shape)[trials, sums] for one in (pulls, columns))
        factors = self.noise_factors[trials, arms[sums]]
        if region == SPREADS:  # The logarithm of a sample's deviation has a variance near 1/(2·(n − 1)).
            normals[trials, columns] -= np.sqrt((pulls - 1) * (factors**2 - 1 - 2 * np.log(factors)))
        else:
            shifts = self.shifts[trials, arms[sums]] * np.sqrt(pulls)
            normals[trials, columns] = shifts + factors * normals[trials, columns]


def errors_in_worlds(player: ScaledPlayer, trials: int, rng: np.random.Generator) -> Found:
    instance, layout = player.player.instance, player.player.layout
    worlds = Worlds.drawn(instance, _phase_boundaries(player, rng), trials, rng)
    errors, costs, kinds = [], [], []
    for first in range(0, trials, _TRIALS_AT_ONCE):
        batch = worlds.rows(slice(first, first + _TRIALS_AT_ONCE))
        ordinary = Tapes.drawn(len(batch.kinds), layout, rng)
        normals = ordinary.normals.copy()
        for name, columns in layout.columns.items():
            normals[:, columns] *= batch.own_factors if name.startswith(OWN) else 1
        played = player.play(Tapes(normals, ordinary.seeds), before_noise=batch.change)
        is_changed = played.used & (played.normals != ordinary.normals)
        errors.append(played.rows(played.erred))
        costs.append((squared_norms(played.normals * is_changed) / 2)[played.erred])
        kinds.append((batch.kinds * len(instance.is_error) + played.recommended)[played.erred])
    return Found(Particles.joined(errors), np.concatenate(costs), np.concatenate(kinds))


def _phase_boundaries(player: ScaledPlayer, rng: np.random.Generator) -> Ints:
    """The rounds at which the phases of a usual trial end, with 0 and T."""
    instance, layout = player.player.instance, player.player.layout
    log = PhaseLog(_USUAL_TRIALS, len(instance.base), usual_rounds(instance, player.player.algorithm))
    player.player.play(Tapes.drawn(_USUAL_TRIALS, layout, rng), [log])
    ends = log.phases().counts.sum(axis=2).cumsum(axis=1)
    longest = ends[np.count_nonzero(np.diff(ends, prepend=0), axis=1).argmax()]
    # A step algorithm can settle its fate within its first stretch, so shorter windows are tried too.
    early = longest[:1] // 4 ** np.arange(1, 5) if SPREADS in layout.widths or instance.law.has_coin else []
    return np.unique(np.r_[0, early, longest, instance.sequence.budget]).astype(np.int64)


def _changes_of_means(instance: Instance) -> tuple[Floats, Ints]:
    """Some changes (change, arm) in standard deviations of one reward, and the family of each.

    Family 0 has a change for each close rival: the shortest change of θ that ties it with the best candidate.
    The others make all arms alike, lower the best arm alone, raise all other arms, or change nothing.
    """
    arm_set, means = instance.arm_set, instance.overall_means
    points = arm_set.candidate_coordinates
    differences = points - points[instance.ranking.best]
    is_rival = instance.is_error & differences.any(axis=1)  # No θ moves a copy whose offset is lower.
    ties = (
        differences[is_rival] * (instance.regrets[is_rival] / squared_norms(differences[is_rival]))[:, None]
    )
    closest = ties[np.argsort(squared_norms(ties))[:_MOST_RIVALS]] @ arm_set.coordinates.T
    is_top, gap = means == means.max(), min(instance.regrets[instance.is_error], default=0.0)
    others = np.array([means.mean() - means, -gap * is_top, gap * ~is_top, 0 * means])
    deviations = np.sqrt(instance.law.variances(means))
    changes = np.vstack([closest, others]) / np.where(deviations > 0, deviations, np.inf)
    return changes, np.r_[np.zeros(len(closest), np.int64), 1 + np.arange(len(others))]
