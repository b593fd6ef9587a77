"""Step algorithms that estimate θ by ridge regression. ``sigma`` is the noise that they assume."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from adjbai.core.algorithms.base import Problem, Risk, Scale
from adjbai.core.algorithms.distinct import distinct_candidates, distinct_rows
from adjbai.core.algorithms.steps.confidence.base import stop_when_sure
from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.algorithms.steps.loop import Steps
from adjbai.core.algorithms.steps.posterior import (
    Posterior,
    arm_variance,
    best_candidate,
    best_of_a_draw,
    gap_variance,
    learn,
    most_informative,
    prior,
)
from adjbai.core.algorithms.steps.stopping.rule import StoppingRule, Threshold, observe, rule_for
from adjbai.core.algorithms.steps.ties import random_argmax
from adjbai.core.arrays import Floats, Ints
from adjbai.core.limits import MAX_MAGNITUDE


class _Ridge(Stepwise):
    """Plays one copy of each arm, and recommends the highest estimate. Its state has a ``posterior``.

    With a ``stop_risk``, the state has a ``rule`` too.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        sigma: Scale = 1.0,
        ridge: Scale = 1.0,
        stop_risk: Risk | None = None,
        threshold: Threshold | None = None,
    ) -> None:
        super().__init__(problem)
        self.sigma, self.rows = float(sigma), distinct_rows(self.arm_set)
        arm_set, self._columns = self.arm_set, self.rows
        features, first_candidate = arm_set.arms[self.rows], 0
        if arm_set.has_candidates:
            candidates, first_candidate = distinct_candidates(arm_set), len(self.rows)
            self._columns = np.concatenate([self.rows, candidates])
            features = np.vstack([features, arm_set.candidates[candidates]])
        self.prior = prior(features, ridge, arm_set.noise_scales[self.rows], first_candidate)
        self.rule = rule_for(arm_set, self.rows, stop_risk, threshold, sigma, ridge) if stop_risk else None

    @staticmethod
    def update(state: Any, arm: int, reward: float) -> None:
        learn(state.posterior, arm, reward)

    @staticmethod
    def recommend(state: Any, rng: np.random.Generator) -> int:
        return best_candidate(state.posterior, state.posterior.means, rng)

    def nanoseconds(self) -> float:
        return self.budget * (120 + 2 * len(self._columns) * self.arm_set.rank)

    def _arm_rows(self) -> Ints:
        return self._columns

    def _adjbai_steps(self) -> Steps:
        steps = super()._adjbai_steps()
        return steps._replace(update=_update_with_rule, stop=stop_when_sure) if self.rule else steps


def _update_with_rule(state: Any, arm: int, reward: float) -> None:
    learn(state.posterior, arm, reward)
    observe(state.rule, arm, reward)


class _Sampling(NamedTuple):
    posterior: Posterior
    sigma: float
    rule: StoppingRule | None


class LinearThompson(_Ridge):
    """Pulls the best arm of a draw from the posterior."""

    def start(self) -> _Sampling:
        return _Sampling(self.prior, self.sigma, self.rule)

    @staticmethod
    def choose(state: _Sampling, t: int, rng: np.random.Generator) -> int:
        return best_of_a_draw(state.posterior, state.sigma, rng)


class TopTwo(LinearThompson):
    """L-T3C: measures the gap between a sampled leader and the arm that is likeliest to beat it."""

    supports_candidates = True

    @staticmethod
    def choose(state: _Sampling, t: int, rng: np.random.Generator) -> int:
        (means, root, _, scores, _, first_candidate), sigma, _ = state
        leader = best_of_a_draw(state.posterior, sigma, rng)
        for k in range(first_candidate, len(means)):
            lead = means[leader] - means[k]
            scores[k] = -(lead**2) / gap_variance(root, leader, k) if lead > 0 else 0.0
        scores[leader] = -np.inf
        return most_informative(state.posterior, leader, best_candidate(state.posterior, scores, rng), rng)


class _Confidence(NamedTuple):
    posterior: Posterior
    unplayed: Floats  # 1 for an arm that has had no pull, and 0 for the others
    sigma: float
    rank: int
    risk: float
    bias: float  # the most that the ridge can move θ̂, in the norm of V
    rule: StoppingRule | None


class LinGapE(_Ridge):
    """Xu et al. (2018): measures the gap between the leader and the arm that could beat it by most."""

    supports_candidates = True

    def __init__(
        self,
        problem: Problem,
        *,
        sigma: Scale = 1.0,
        ridge: Scale = 1.0,
        risk: Risk = 0.05,
        theta_norm: Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)] = 1.0,
        stop_risk: Risk | None = None,
        threshold: Threshold | None = None,
    ) -> None:
        super().__init__(problem, sigma=sigma, ridge=ridge, stop_risk=stop_risk, threshold=threshold)
        self.require_budget(len(self.rows), f"playing each of {len(self.rows)} arms")
        self.risk, self.bias = risk, math.sqrt(ridge) * theta_norm

    def start(self) -> _Confidence:
        unplayed = np.ones(len(self.rows))
        return _Confidence(
            self.prior, unplayed, self.sigma, self.arm_set.rank, self.risk, self.bias, self.rule
        )

    @staticmethod
    def choose(state: _Confidence, t: int, rng: np.random.Generator) -> int:
        (means, root, _, scores, _, first_candidate), unplayed, sigma, rank, risk, bias, _ = state
        if t < len(unplayed):
            arm = random_argmax(unplayed, rng)
            unplayed[arm] = 0
            return arm
        leader, candidates = best_candidate(state.posterior, means, rng), len(means) - first_candidate
        width = sigma * math.sqrt(rank * math.log(candidates**2 * (1.0 + t) / risk)) + bias
        for k in range(first_candidate, len(means)):
            scores[k] = means[k] - means[leader] + width * math.sqrt(gap_variance(root, leader, k))
        scores[leader] = -np.inf
        return most_informative(state.posterior, leader, best_candidate(state.posterior, scores, rng), rng)


class _Gaps(NamedTuple):
    posterior: Posterior
    deviations: Floats  # each arm's posterior standard deviation
    pair: Floats  # room for two numbers
    least_bound: Floats  # one number: the least bound on the regret of any round's leader so far
    answer: Ints  # one number: the leader of that round
    sigma: float
    information: float  # (T − K)/σ² + Σ‖x‖⁻²/η²


class BayesGap(_Ridge):
    """Hoffman et al. (2014), with the prior N(0, η²I): narrows the least upper bound on an arm's regret."""

    def __init__(self, problem: Problem, *, sigma: Scale = 1.0, eta: Scale = 1.0) -> None:
        super().__init__(problem, sigma=sigma, ridge=(sigma / eta) ** 2)
        arms = len(self.rows)
        self.require_budget(arms, f"setting the exploration rate for {arms} arms")
        # A zero arm's reward is known. It is left out of the sum, which it would make infinite.
        lengths = np.linalg.norm(self.arm_set.arms[self.rows], axis=1)
        noisiest = sigma * self.arm_set.noise_scales[self.rows].max()
        from_prior = float(np.sum((eta * lengths[lengths > 0]) ** -2))
        self.information = (self.budget - arms) / noisiest**2 + from_prior

    def start(self) -> _Gaps:
        deviations = np.zeros(len(self.rows))
        record = np.full(1, np.inf), np.zeros(1, np.int64)
        return _Gaps(self.prior, deviations, np.zeros(2), *record, self.sigma, self.information)

    @staticmethod
    def choose(state: _Gaps, t: int, rng: np.random.Generator) -> int:
        (means, root, _, scores, _, _), deviations, pair, least_bound, answer, sigma, information = state
        for k in range(len(means)):
            deviations[k] = sigma * math.sqrt(arm_variance(root, k))
        beta = math.sqrt(information / (4 * _hardness(means, deviations, scores)))

        _least_leads(means, deviations, beta, scores)
        leader = random_argmax(scores, rng)
        if -scores[leader] < least_bound[0]:
            least_bound[0], answer[0] = -scores[leader], leader

        for k in range(len(means)):
            scores[k] = means[k] + beta * deviations[k]
        scores[leader] = -np.inf
        rival = random_argmax(scores, rng)
        pair[0], pair[1] = deviations[leader], deviations[rival]
        return rival if random_argmax(pair, rng) else leader

    @staticmethod
    def recommend(state: _Gaps, rng: np.random.Generator) -> int:
        return state.answer[0]


def _least_leads(means: Floats, deviations: Floats, width: float, leads: Floats) -> None:
    """Writes each arm's lower bound less the highest upper bound of the others, which is −B_k."""
    highest = second = -np.inf
    for k in range(len(means)):
        upper = means[k] + width * deviations[k]
        leads[k] = upper
        second, highest = max(second, min(highest, upper)), max(highest, upper)
    for k in range(len(means)):
        leads[k] = means[k] - width * deviations[k] - (second if leads[k] == highest else highest)


def _hardness(means: Floats, deviations: Floats, gaps: Floats) -> float:
    """H = Σ(D_k/2)⁻², where the gaps D_k come from bounds of three standard deviations, as in the paper."""
    _least_leads(means, deviations, 3.0, gaps)
    least = second = np.inf
    for k in range(len(gaps)):
        gaps[k] = abs(gaps[k])
        second, least = min(second, max(least, gaps[k])), min(least, gaps[k])
    hardness = 0.0
    for k in range(len(gaps)):
        hardness += 4 / max(gaps[k], second) ** 2
    return hardness
