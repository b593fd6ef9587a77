"""The probability of a rare error, for the non-adaptive algorithms.

By Lemma 1 an error means that some neighbour j of the best arm is estimated above it, so
P = Σ_j E[1{j above} / N], with N the number of neighbours above. A trial picks j in proportion to its term,
draws the order of play under j's tilt, and then draws the noise inside the half-space where j is above.
0/1 and ± rewards are drawn under the same tilt instead, and a trial in which j stays below has the weight 0.

If ε forgives some vertices, an error can be far rarer than that. A trial then makes a second draw, from
half-spaces that hold every error. The second draw counts if it recommends an error, and the first if it does
not, so that between them they still give the regret and the shares.
"""

from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from adjbai.core.algorithms.static.algorithm import Parts, best_vertices
from adjbai.core.algorithms.static.orders import Plan
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.noise import Noise
from adjbai.core.errors import InputError
from adjbai.core.estimation.importance.contest import Contest
from adjbai.core.estimation.importance.tally import ImportanceTally
from adjbai.core.estimation.tally import Method, Tally

_UNTILTED_VARIANCE = 0.3  # of the log-weight, from the order within bins
_TIED_LEAD = 1e-6  # of its gap; a lead that is this close to 0 may be a tie, which the algorithm can lose


def require_applicable(parts: Parts | None, noise: Noise) -> None:
    if reason := obstacle(parts, noise):
        raise InputError(f'method "importance" does not apply: {reason}. Use method "auto"')


def obstacle(parts: Parts | None, noise: Noise) -> str | None:
    """Why importance sampling does not apply, if it does not."""
    if not noise.noise:
        return "it needs noise above zero"
    if not (parts and parts.order.is_exchangeable):
        return "it needs a non-adaptive algorithm whose pulls are shuffled or drawn independently"
    if not parts.is_linear:
        return "least squares on independent draws is not linear in the rewards"
    return None


class ImportanceSampler:
    method: Method = "importance"

    def __init__(self, instance: Instance, plan: Plan, shares: bool = False) -> None:
        self._instance, self._plan, self._shares = instance, plan, shares
        self._proposals = [_Proposal(instance, plan, beyond_epsilon=False)]
        if instance.forgives_a_vertex:
            self._proposals.append(_Proposal(instance, plan, beyond_epsilon=True))
        self.rough_log_error = self._proposals[-1].rough_log_error
        self.reliable = all(proposal.reliable for proposal in self._proposals)

    @property
    def numbers_per_trial(self) -> int:
        return max(proposal.numbers_per_trial for proposal in self._proposals)

    def nanoseconds(self) -> float:
        return sum(proposal.nanoseconds() for proposal in self._proposals)

    def run(self, trials: int, rng: np.random.Generator) -> Tally:
        draws = [proposal.draw(trials, rng) for proposal in self._proposals]
        chosen, log_weights = map(np.array, zip(*draws, strict=True))
        if len(draws) == 2:
            counts_errors = np.array([[False], [True]])
            log_weights[self._instance.is_error[chosen] != counts_errors] = -np.inf
        return ImportanceTally.of(
            self._instance,
            chosen,
            log_weights,
            shares=self._shares,
            pulls=trials * self._plan.shares * self._plan.budget,  # the plan does not depend on the rewards
            largest_regret=self._proposals[0].largest_regret,
        )


class _Proposal:
    """Draws trials inside the half-spaces of one ``Contest``."""

    def __init__(self, instance: Instance, plan: Plan, beyond_epsilon: bool) -> None:
        self._contest = contest = Contest(instance, plan.shares, plan.counts is not None, beyond_epsilon)
        vertices = instance.arm_set.graph.vertices
        # Where a neighbour is above the best arm, rounding must not hand the recommendation back to it.
        self._candidates = vertices if beyond_epsilon else vertices[vertices != instance.ranking.best]
        self._counts = None if plan.counts is None else plan.counts[contest.support]
        self._bins, self._tilts, self.reliable = contest.solve(lambda _: _UNTILTED_VARIANCE)
        self._means = contest.means(self._bins)
        terms = log_ndtr(-np.sqrt(2 * np.array([max(tilt.rate, 0) for tilt in self._tilts])))
        self.rough_log_error = float(np.logaddexp.reduce(terms))
        self._log_picks = terms - self.rough_log_error

    @property
    def numbers_per_trial(self) -> int:
        return max(self._means.size, len(self._candidates))

    @cached_property
    def largest_regret(self) -> float:
        return self._contest.rivals.largest_regret()

    def nanoseconds(self) -> float:
        neighbours, arms = self._contest.influence.shape
        within = 0 if self._bins.exact else self._contest.instance.nanoseconds(arms)
        tables = 150 * (self._means.size - arms * self._contest.fixed_counts)
        others = (len(self._candidates) - neighbours) * (1 + self._contest.instance.arm_set.rank / 10)
        return 100 + 30 * arms + neighbours * (3 + arms / 10) + others + tables + within

    def draw(self, trials: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Each trial's recommended arm and log-weight."""
        contest = self._contest
        each = rng.multinomial(trials, np.exp(self._log_picks) / np.exp(self._log_picks).sum())
        picked = np.repeat(np.arange(len(each)), each)
        tables, log_ratios = self._tables(each, rng)
        if contest.instance.noise.discrete:
            chosen, log_weights = self._discrete_rewards(picked, tables, rng)
        else:
            chosen, log_weights = self._gaussian_rewards(picked, tables, rng)
        return chosen, log_weights + log_ratios - self._log_picks[picked]

    def _gaussian_rewards(self, picked: Ints, tables: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
        contest, trials, sums = self._contest, len(picked), self._mean_sums(tables, rng)
        # The noise on the sums is scale·ξ with ξ standard normal, so the picked lead is mean + normal @ ξ.
        scale = contest.instance.noise.noise * np.sqrt(tables.sum(axis=1))
        influence = contest.influence[picked]
        normal = influence * scale
        deviation = np.linalg.norm(normal, axis=1).clip(min=1e-150)
        normal /= deviation[:, None]
        log_above = log_ndtr(np.einsum("nk,nk->n", influence, sums) / deviation)
        depth = -ndtri_exp(log_above - rng.standard_exponential(trials))
        noise = rng.standard_normal(sums.shape)
        noise += normal * (depth - np.einsum("nk,nk->n", normal, noise))[:, None]

        sums += scale * noise
        above = sums @ contest.influence.T > 0
        above[np.arange(trials), picked] = True
        scores = sums @ contest.rivals.readout @ contest.instance.arm_set.coordinates[self._candidates].T
        return self._candidates[scores.argmax(axis=1)], log_above - np.log(above.sum(axis=1))

    def _discrete_rewards(self, picked: Ints, tables: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
        contest = self._contest
        sums, log_ratios = np.empty((len(tables), tables.shape[2])), np.empty(len(tables))
        for j in np.unique(picked).tolist():
            rows = picked == j
            sums[rows], log_ratios[rows] = self._toss(
                self._tilts[j].eta * contest.influence[j], tables[rows], rng
            )
        above = sums @ contest.influence.T > -_TIED_LEAD * contest.gaps
        log_ratios[~above[np.arange(len(picked)), picked]] = -np.inf
        chosen = best_vertices(contest.instance.arm_set, sums @ contest.rivals.readout, rng)
        return chosen, log_ratios - np.log(above.sum(axis=1).clip(min=1))

    def _toss(self, slopes: Floats, tables: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The reward sums when each arm's rewards are tilted by its slope, and the log likelihood ratios."""
        from adjbai.core.estimation.importance.discrete_tilt import Coins, toss, toss_by_round

        instance, support, pulls = self._contest.instance, self._contest.support, tables.sum(axis=1)
        noise, coins = instance.noise, Coins.of(instance.noise, self._means)
        if noise.bernoulli and not self._bins.exact:
            means = instance.base[support], instance.loadings[support], self._bins.sequence.round_profile
            successes, log_ratios = toss_by_round(rng, tables, slopes, *means)
        else:
            successes, log_ratios = toss(coins, slopes, tables, rng)
        if noise.bernoulli:
            return successes - noise.baseline * pulls, log_ratios
        return self._mean_sums(tables, rng) + noise.noise * (2 * successes - pulls), log_ratios

    def _tables(self, each: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """The pulls (trial, bin, arm) and their log likelihood ratios, ``each[j]`` trials under j's tilt."""
        contest, lengths = self._contest, self._bins.lengths
        tables, log_ratios = np.empty((each.sum(), *self._means.shape), np.int64), np.zeros(each.sum())
        if self._counts is not None and len(lengths) == 1:
            tables[:] = self._counts
            return tables, log_ratios
        from adjbai.core.estimation.importance.tilt import tilted_chances
        from adjbai.core.estimation.importance.tilted_tables import draw_tables

        chances, ends = np.empty(self._means.shape), np.cumsum(each)
        for j in np.flatnonzero(each).tolist():
            rows, tilt = slice(ends[j] - each[j], ends[j]), self._tilts[j]
            tilted_chances(contest.log_odds(self._means, lengths, j, tilt.eta), 1.0, tilt.shifts, chances)
            if self._counts is None:
                tables[rows] = rng.multinomial(lengths, chances, size=(each[j], len(lengths)))
                log_ratios[rows] = np.einsum("nbk,bk->n", tables[rows], np.log(contest.shares / chances))
            else:
                draw_tables(rng, chances, lengths, self._counts, tables[rows], log_ratios[rows])
        return tables, log_ratios

    def _mean_sums(self, tables: Ints, rng: np.random.Generator) -> Floats:
        if self._bins.exact:
            return np.einsum("nbk,bk->nk", tables, self._means)
        lengths = self._bins.lengths
        starts = np.tile(np.cumsum(lengths) - lengths, len(tables))
        sums = self._sorted.shuffled_sums(rng, tables.reshape(len(starts), -1), self._contest.support, starts)
        return sums.reshape(tables.shape).sum(axis=1)

    @cached_property
    def _sorted(self) -> Instance:
        instance = self._contest.instance
        return Instance(instance.arm_set, self._bins.sequence, instance.noise)
