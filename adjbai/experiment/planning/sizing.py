"""How many rounds an experiment needs."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import as_positive, as_whole
from adjbai.core.bounds import guaranteed_constant
from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.waiting import shows_progress
from adjbai.experiment.arms import Arms, ExperimentArms, experiment_arms
from adjbai.experiment.inference.decision import LEAST_ROUNDS
from adjbai.experiment.inference.intervals import difference_margin
from adjbai.experiment.inference.looks import final_tail, simultaneous_tail
from adjbai.experiment.logs.rounds import MOST_COUNTED
from adjbai.experiment.planning.rewards import BINARY_SCALE, Rewards
from adjbai.experiment.planning.simulated_size import ALGORITHMS, simulated_rounds

DECISION_CONFIDENCE, DECISION_POWER = 0.95, 0.8
_SCORES = np.linspace(-40, 40, 4001)  # for integrals over a normal variable, whose density underflows beyond


@dataclass(frozen=True)
class Needed:
    """The rounds after which a design picks a wrong arm no more often than asked, or None if too many."""

    stationary: int | None
    worst_drift: int | None


@dataclass(frozen=True)
class Budget:
    """What `budget` finds. All numbers of rounds are totals over the arms.

    >>> import adjbai, pandas as pd
    >>> doses = pd.DataFrame({"name": ["low", "mid", "high"], "dose": [10, 20, 30]})
    >>> size = adjbai.budget(doses, delta=0.1, noise=1)
    >>> size.simulated["adjacent"].stationary < size.to_decide_if_linear < size.to_decide < size.theorem
    True
    """

    delta: float
    error: float
    noise: float
    baseline: float | None
    reward_bound: float
    nonzero_share: float | None
    max_reward: float | None
    correlation: float
    assume_linear: bool  # whether the figures are for the paper's plan, or for equal shares and no model
    complexity: float  # H_Adjacent
    theorem: int  # Theorem 2's guarantee for picking the best arm
    simulated: dict[str, Needed]  # for the designs adjacent, uniform and g, which agree if there is no model
    to_decide: int  # for the analysis to prove the winner 80% of the time
    to_decide_if_linear: int | None  # the same under the linear model; None if that model is not available
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@shows_progress
def budget(
    arms: Arms,
    delta: float,
    error: float = 0.05,
    noise: float | None = None,
    *,
    baseline: float | None = None,
    reward_bound: float | None = None,
    nonzero_share: float | None = None,
    max_reward: float | None = None,
    correlation: float = 0.0,
    assume_linear: bool = False,
    seed: int = 0,
    encoding: str | None = None,
) -> Budget:
    """The rounds that an experiment needs if its best arm leads the others by `delta`.

    For 0/1 rewards give `baseline`, the rate of the other arms. For other rewards give `noise`, the standard
    deviation of one reward, and perhaps `reward_bound`, how far an arm's mean may drift either way (by
    default as far as `noise`). `error` is the allowed probability of picking a wrong arm. With
    `assume_linear`, the figures are for the paper's plan, which trusts the linear model.

    Three keywords refine the rounds to prove the winner. `nonzero_share` is the share of amounts, such as
    revenue, that are not zero. `max_reward` is the `max_reward` or the `cap` that the analysis will get.
    `correlation` is that of the reward with its best prediction from the covariates and strata.

    >>> import adjbai, pandas as pd
    >>> arms = pd.DataFrame({"name": ["old", "new"]})
    >>> round(adjbai.budget(arms, delta=0.02, baseline=0.1).to_decide, -3)
    8000
    """
    rewards = Rewards.of(delta, noise, baseline, reward_bound).refined(nonzero_share, max_reward, correlation)
    found = experiment_arms(arms, assume_linear, encoding)
    return _size_experiment(found, rewards, error, assume_linear, seed)


def _size_experiment(
    arms: ExperimentArms, rewards: Rewards, error: float, assume_linear: bool, seed: int
) -> Budget:
    seed = as_whole(seed, "seed", least=0)
    if as_positive(error, "error") >= 0.5:
        raise InputError(f"error must be a probability below 0.5, such as 0.05, not {error}")
    to_decide = _rounds_to_decide(len(arms), rewards)
    if_linear = to_decide if arms.unrelated else None
    if assume_linear and arms.arm_set:
        arm_set = arms.arm_set
        variance, rivals, rank = arm_set.design("adjacent").value, arm_set.graph.most_neighbours, arm_set.rank
        simulated = _simulate_designs(arm_set, rewards, error, seed)
        if not arms.unrelated:
            to_decide = if_linear = _rounds_to_decide_if_linear(arm_set, rewards)
    else:
        variance, rivals, rank = 2.0 * len(arms), len(arms) - 1, len(arms)
        simulated = dict.fromkeys(ALGORITHMS, _rounds_to_pick(len(arms), rewards, error))
        if arms.model:
            with suppress(InputError):  # the arms may be past the limits of a hull or a design
                if_linear = _rounds_to_decide_if_linear(arms.model, rewards)
    too_long = any(None in (needed.stationary, needed.worst_drift) for needed in simulated.values())
    return Budget(
        delta=rewards.delta,
        error=error,
        noise=rewards.noise,
        baseline=rewards.baseline,
        reward_bound=rewards.bound,
        nonzero_share=rewards.nonzero_share,
        max_reward=rewards.largest,
        correlation=rewards.correlation,
        assume_linear=assume_linear,
        complexity=variance / rewards.delta / rewards.delta,
        theorem=max(_theorem_2(variance, rivals, rewards, error), rank**2 if assume_linear else 2 * rank),
        simulated=simulated,
        to_decide=to_decide,
        to_decide_if_linear=if_linear,
        notes=[f"Budgets above {MAX_BUDGET:,} rounds are not simulated."] if too_long else [],
    )


def _theorem_2(variance: float, rivals: int, rewards: Rewards, error: float) -> int:
    """Theorem 2 for arms whose means each stay within ±B of some level, where B is the reward bound.

    Lemma 9 needs only that range: by Hoeffding's lemma its martingale has a variance proxy of 4B², which is
    within the 8B² of the theorem.
    """
    noise = rewards.noise if rewards.baseline is None else BINARY_SCALE
    unit = min(noise, rewards.bound)  # the constant rounds both up to 1, which costs nothing in this unit
    constant = guaranteed_constant(noise / unit, rewards.bound / unit)
    return math.ceil(variance * (unit / rewards.delta) ** 2 * (math.log(rivals) - math.log(error)) / constant)


def _simulate_designs(arm_set: ArmSet, rewards: Rewards, error: float, seed: int) -> dict[str, Needed]:
    # In whitened coordinates the features' units cannot matter.
    designs = {kind: arm_set.design(kind) for kind in ("adjacent", "g")}
    whitened = ArmSet(arm_set.coordinates, arm_set.graph, designs, tolerance=0)
    delta, swing = rewards.delta / rewards.noise, rewards.swing / rewards.noise
    return {name: Needed(*simulated_rounds(whitened, name, delta, swing, error, seed)) for name in ALGORITHMS}


def _rounds_to_decide_if_linear(arm_set: ArmSet, rewards: Rewards) -> int:
    """A normal approximation, with a union bound over the rivals of whichever arm has most."""
    graph = arm_set.graph
    tail = simultaneous_tail(1 - DECISION_CONFIDENCE, len(graph.edges), arm_set.rank)
    score = ndtri(tail) + ndtri((1 - DECISION_POWER) / graph.most_neighbours)
    noise = rewards.noise * rewards.unexplained
    rounds = arm_set.design("adjacent").value * (noise / rewards.delta * score) ** 2
    if rewards.nonzero_share is not None or rewards.largest is not None:
        # Skewed rewards need wider margins. That costs about the same factor as without the model.
        symmetric = replace(rewards, nonzero_share=None, largest=None)
        rounds *= _rounds_to_decide(len(arm_set), rewards) / _rounds_to_decide(len(arm_set), symmetric)
    return max(math.ceil(rounds), arm_set.rank, LEAST_ROUNDS)


def _rounds_to_pick(arms: int, rewards: Rewards, error: float) -> Needed:
    """For equal shares, when one arm leads all others by delta. The worst drift moves all arms together."""

    def rounds(deviation: float) -> int:
        def is_enough(pulls: int) -> bool:
            lead = rewards.delta * math.sqrt(pulls) / deviation
            return _log_miss(lead, 1.0, 1.0, arms - 1) <= math.log(error)

        return arms * _least(is_enough)

    return Needed(rounds(rewards.noise), rounds(math.hypot(rewards.noise, rewards.swing)))


def _rounds_to_decide(arms: int, rewards: Rewards) -> int:
    """For equal shares, when one arm leads all others by delta, with the margins of the analysis itself."""
    tail = final_tail(1 - DECISION_CONFIDENCE)

    def is_enough(pulls: int) -> bool:
        expected = rewards.expected_samples(pulls, arms * pulls)
        errors = np.sqrt(expected.squares) / pulls
        if pulls > MOST_COUNTED:  # the margins are then those of normal variables
            margin = -ndtri(tail) * math.hypot(*errors)
        else:
            margin = float(difference_margin(*expected.own_margins(tail), 0, 1))
        log_miss = _log_miss(rewards.delta - margin, errors[0], errors[1], arms - 1)
        return log_miss <= math.log(1 - DECISION_POWER)

    return max(arms * _least(is_enough), arms * rewards.least_pulls, LEAST_ROUNDS)


def _log_miss(lead: float, own_deviation: float, rival_deviation: float, rivals: int) -> float:
    """ln P(a normal variable with mean `lead` is not above all of `rivals` others with mean 0)."""
    log_above_all = rivals * log_ndtr((lead + own_deviation * _SCORES) / rival_deviation)
    log_weights = -(_SCORES**2) / 2
    with np.errstate(divide="ignore"):
        return float(logsumexp(log_weights + np.log(-np.expm1(log_above_all))) - logsumexp(log_weights))


def _least(is_enough: Callable[[int], bool]) -> int:
    """The least positive whole number that is enough, by doubling and then bisection."""
    fails, meets = 0, 1
    while not is_enough(meets):
        fails, meets = meets, 2 * meets
    while meets - fails > 1:
        middle = (fails + meets) // 2
        fails, meets = (fails, middle) if is_enough(middle) else (middle, meets)
    return meets
