"""Sorts erring trials into ways to err.

Trials fall into one *pattern* if they recommend candidates that are alike, if the same events happen in them,
and if their luck forms one cluster. A *way* is a pattern with one recommended candidate.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.explanation.sentences import Narrator
from adjbai.core.explanation.traits import Observer, Traits
from adjbai.core.explanation.transcript import Transcript, candidate_terms

# Two clusters count as such if their centres lie so many of their own standard deviations apart. The halves
# of a normal law lie 2.7 apart, and those of a uniform one 3.5.
_SEPARATION = 4.0
_LEAST_SCATTER = 0.5  # in z-scores; copies of one annealed trial have none, and must not pass for a cluster
_ALIKE = 1e-3  # of the largest mean; a search for the worst drift leaves symmetric arms less far apart


class Way(NamedTuple):
    trials: Ints  # rows of the transcript
    recommended: int
    description: str


class Pattern(NamedTuple):
    description: str
    ways: list[Way]  # likeliest first

    @property
    def size(self) -> int:
        return sum(len(way.trials) for way in self.ways)


def find_patterns(erring: Transcript, observer: Observer, narrator: Narrator) -> list[Pattern]:
    """The trials must have equal weights. The likeliest pattern comes first."""
    kinds = _kinds_of_candidates(observer.instance, erring.recommended)
    keys, luck = np.c_[kinds, observer.events(erring)], observer.luck_by_role(erring)
    # Clusters of which the same can be said are one pattern after all.
    groups: dict[tuple[int, Traits], list[int]] = defaultdict(list)
    for key in np.unique(keys, axis=0):
        for rows in _clusters(luck, np.flatnonzero((keys == key).all(axis=1))):
            groups[key[0], observer.traits(erring.rows(rows))] += rows.tolist()

    patterns = []
    for (_, traits), members in groups.items():
        rows, ways = np.array(members), []
        rivals = np.unique(erring.recommended[rows]).tolist()
        for rival in rivals:
            own = rows[erring.recommended[rows] == rival]
            # An algorithm may treat alike candidates differently, so a way drops the luck that it lacks.
            shared = tuple(one for one in traits.luck if observer.share_with(one, erring.rows(own)) > 0.5)
            ways.append(Way(own, rival, narrator.sentence(traits._replace(luck=shared), [rival])))
        patterns.append(
            Pattern(narrator.sentence(traits, rivals), sorted(ways, key=lambda way: -len(way.trials)))
        )
    return sorted(patterns, key=lambda pattern: -pattern.size)


def _kinds_of_candidates(instance: Instance, candidates: Ints) -> Ints:
    """A number for each of these. Two are alike, and share it, if their means agree in every round."""
    distinct, positions = np.unique(candidates, return_inverse=True)
    means = candidate_terms(instance)
    distances = cdist(means[distinct], means[distinct], "chebyshev")
    return (distances <= _ALIKE * np.abs(means).max()).argmax(axis=1)[positions]


def _clusters(luck: Floats, rows: Ints) -> Iterator[Ints]:
    """Cuts the rows in two along the main axis of their luck, for as long as the parts lie well apart."""
    if len(rows) < 2 or not luck.size:
        yield rows
        return
    centred = luck[rows] - luck[rows].mean(axis=0)
    places = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    order, below = places.argsort(), np.arange(1, len(rows))
    weights = below * (len(rows) - below) / len(rows) ** 2
    distances = -places[order].cumsum()[:-1] / len(rows) / weights  # between the means on the two sides
    cut = int((weights * distances**2).argmax())  # this leaves the least variance within the parts
    within = max(places.var() - weights[cut] * distances[cut] ** 2, _LEAST_SCATTER**2)
    # With many phases, any one trial lies far from the centre. So clusters must lie further apart than two
    # trials of one cluster do.
    between_trials = 2 * (centred.var(axis=0).sum() - weights[cut] * distances[cut] ** 2)
    if distances[cut] ** 2 <= max(_SEPARATION**2 * within, between_trials):
        yield rows
        return
    for part in np.split(rows[order], [cut + 1]):
        yield from _clusters(luck, part)
