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
from scipy.special import log_ndtr

from adjbai.core.algorithms.plan import Plan
from adjbai.core.algorithms.static.algorithm import Parts, best_vertices
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.law import Phase
from adjbai.core.environments.noise import Noise
from adjbai.core.errors import InputError
from adjbai.core.estimation.importance.contest import Contest
from adjbai.core.estimation.importance.tally import ImportanceTally
from adjbai.core.estimation.importance.tilted_luck import TiltedLuck, Tilts
from adjbai.core.estimation.tally import Method, Tally

_UNTILTED_VARIANCE = 0.3  # that the order within bins may add to a log-weight; more would waste trials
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
        self._contest = contest = Contest(instance, plan, plan.shares, beyond_epsilon)
        vertices = instance.arm_set.graph.vertices
        # Where a neighbour is above the best arm, rounding must not hand the recommendation back to it.
        self._winners = vertices if beyond_epsilon else vertices[vertices != instance.ranking.best]
        self._counts = None if plan.counts is None else plan.counts[contest.support]
        self._bins, self._tilts, self.reliable = contest.solve(lambda _: _UNTILTED_VARIANCE)
        self._shared = Tilts(contest, self._bins, np.array([tilt.point[0] for tilt in self._tilts]))
        terms = log_ndtr(-np.sqrt(2 * np.array([max(tilt.exponent, 0) for tilt in self._tilts])))
        self.rough_log_error = float(np.logaddexp.reduce(terms))
        self._log_picks = terms - self.rough_log_error

    @property
    def numbers_per_trial(self) -> int:
        return max(self._shared.means.size, len(self._winners))

    @cached_property
    def largest_regret(self) -> float:
        return self._contest.rivals.largest_regret()

    def nanoseconds(self) -> float:
        neighbours, arms = self._contest.influence.shape
        within = 0 if self._bins.exact else self._contest.instance.nanoseconds(arms)
        tables = 150 * (self._shared.means.size - arms * self._contest.fixed_counts)
        others = (len(self._winners) - neighbours) * (1 + self._contest.instance.arm_set.rank / 10)
        return 100 + 30 * arms + neighbours * (3 + arms / 10) + others + tables + within

    def draw(self, trials: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Each trial's recommended arm and log-weight."""
        contest = self._contest
        each = rng.multinomial(trials, np.exp(self._log_picks) / np.exp(self._log_picks).sum())
        picked = np.repeat(np.arange(len(each)), each)
        tables, log_ratios = self._tables(each, rng)
        luck = TiltedLuck(self._shared, picked, tables, rng)
        phase = Phase(tables.sum(axis=1), contest.support, np.zeros(trials, np.int64))
        sums = contest.instance.law.sums(luck, phase)
        log_ratios += luck.log_ratios - self._log_picks[picked]

        arm_set, estimates = contest.instance.arm_set, sums @ contest.rivals.readout
        leads, of_picked = sums @ contest.influence.T, (np.arange(trials), picked)
        if contest.law.has_coin:
            above = leads > -_TIED_LEAD * contest.gaps
            log_ratios[~above[of_picked]] = -np.inf
            chosen = best_vertices(arm_set, estimates, rng)
        else:  # the picked lead was drawn above 0, whatever rounding makes of it
            above = leads > 0
            above[of_picked] = True
            scores = estimates @ arm_set.candidate_coordinates[self._winners].T
            chosen = self._winners[scores.argmax(axis=1)]
        return chosen, log_ratios - np.log(above.sum(axis=1).clip(min=1))

    def _tables(self, each: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """The pulls (trial, bin, arm) and their log likelihood ratios, ``each[j]`` trials under j's tilt."""
        contest, lengths = self._contest, self._bins.lengths
        tables, log_ratios = np.empty((each.sum(), *self._shared.means.shape), np.int64), np.zeros(each.sum())
        if not contest.order_matters(self._bins):
            tables[:] = self._counts
            return tables, log_ratios
        from adjbai.core.estimation.importance.tilted_tables import draw_tables

        tilts, ends = {j: self._tilts[j] for j in np.flatnonzero(each).tolist()}, np.cumsum(each)
        for j, log_factors in zip(tilts, contest.tilted_orders(self._bins, tilts), strict=True):
            rows, chances = slice(ends[j] - each[j], ends[j]), contest.shares * np.exp(log_factors)
            chances /= chances.sum(axis=1, keepdims=True)
            if self._counts is None:
                tables[rows] = rng.multinomial(lengths, chances, size=(each[j], len(lengths)))
                log_ratios[rows] = np.einsum("nbk,bk->n", tables[rows], np.log(contest.shares / chances))
            else:
                draw_tables(rng, chances, lengths, self._counts, tables[rows], log_ratios[rows])
        return tables, log_ratios
