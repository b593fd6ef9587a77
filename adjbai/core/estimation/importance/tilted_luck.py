"""The noise of a non-adaptive algorithm's rewards, drawn so that a chosen rival overtakes the best.

Normal noise is drawn inside the half-space where the rival is above. Coins are tilted instead: tilting a
reward by exp(slope × reward) multiplies the odds of heads by exp(slope × jump).
"""

from functools import cached_property

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtri_exp

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.bins import Bins
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase
from adjbai.core.estimation.importance.contest import Contest


def toss(rng: np.random.Generator, tosses: Ints, chances: Floats, log_odds: Floats) -> tuple[Ints, Floats]:
    """The heads when ``log_odds`` is added to each coin's own, and their log likelihood ratios."""
    heads = rng.binomial(tosses, expit(logit(chances) + log_odds))
    with np.errstate(divide="ignore"):
        log_normalisers = np.logaddexp(np.log1p(-chances), np.log(chances) + log_odds)
    return heads, tosses * log_normalisers - heads * log_odds


class Tilts:
    """What the batches of trials share: the bins, and what each rival's tilt adds to the coins' log-odds."""

    def __init__(self, contest: Contest, bins: Bins, etas: Floats) -> None:
        self.contest, self.bins, self.means = contest, bins, contest.means(bins)
        self.log_odds = etas[:, None] * contest.influence * contest.law.jumps  # (rival, arm)

    @cached_property
    def sorted(self) -> Instance:
        return self.contest.instance.on_segments(self.bins.sequence)


class TiltedLuck:
    """The ``Luck`` of a phase in which trial i has the pulls ``tables[i]``, and favours ``picked[i]``.

    Each draw adds its log likelihood ratio to ``log_ratios``.
    """

    def __init__(self, tilts: Tilts, picked: Ints, tables: Ints, rng: np.random.Generator) -> None:
        self._tilts, self._picked, self._tables, self._rng = tilts, picked, tables, rng
        self.log_ratios = np.zeros(len(picked))

    def mean_sums(self, phase: Phase) -> Floats:
        return self._mean_sums

    def successes(self, phase: Phase) -> Floats:
        tilts = self._tilts
        if tilts.bins.exact:
            return self._tossed(self._tables, tilts.contest.law.chances(tilts.means)).astype(float)
        from adjbai.core.estimation.importance.tilted_rounds import toss_by_round

        instance = tilts.contest.instance
        means = instance.base[phase.arms], instance.loadings[phase.arms], tilts.bins.sequence.round_profile
        successes, log_ratios = toss_by_round(self._rng, self._tables, tilts.log_odds[self._picked], *means)
        self.log_ratios += log_ratios
        return successes.astype(float)

    def heads(self, phase: Phase, chance: float) -> Ints:
        return self._tossed(phase.counts[:, None], np.array(chance))

    def normal_sums(self, phase: Phase) -> Floats:
        # The sums are √pulls·ξ with ξ standard normal, so the picked lead is its mean plus normal @ ξ.
        contest, roots = self._tilts.contest, np.sqrt(phase.counts)
        influence = contest.influence[self._picked]
        normal = influence * contest.law.deviations * roots
        deviation = np.linalg.norm(normal, axis=1).clip(min=1e-150)
        normal /= deviation[:, None]
        log_above = log_ndtr(np.einsum("nk,nk->n", influence, self._mean_sums) / deviation)
        depth = -ndtri_exp(log_above - self._rng.standard_exponential(len(normal)))
        noise = self._rng.standard_normal(normal.shape)
        noise += normal * (depth - np.einsum("nk,nk->n", normal, noise))[:, None]
        self.log_ratios += log_above
        return roots * noise

    def _tossed(self, tosses: Ints, chances: Floats) -> Ints:
        """Each arm's heads, from its ``tosses`` (trial, bin, arm)."""
        heads = np.empty((len(tosses), tosses.shape[2]), np.int64)
        for rival in np.unique(self._picked).tolist():
            rows = self._picked == rival
            by_bin, log_ratios = toss(self._rng, tosses[rows], chances, self._tilts.log_odds[rival])
            heads[rows] = by_bin.sum(axis=1)
            self.log_ratios[rows] += log_ratios.sum(axis=(1, 2))
        return heads

    @cached_property
    def _mean_sums(self) -> Floats:
        tilts, tables = self._tilts, self._tables
        if tilts.bins.exact:
            return np.einsum("nbk,bk->nk", tables, tilts.means)
        lengths = tilts.bins.lengths
        starts = np.tile(np.cumsum(lengths) - lengths, len(tables))
        counts = tables.reshape(len(starts), -1)
        sums = FreshRewards(tilts.sorted, len(starts), self._rng).mean_sums(
            Phase(counts, tilts.contest.support, starts)
        )
        return sums.reshape(tables.shape).sum(axis=1)
