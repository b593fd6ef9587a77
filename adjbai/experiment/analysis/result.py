"""From a log to a winner, and whether the log proves it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints, as_positive
from adjbai.core.errors import InputError
from adjbai.experiment.analysis.bounds import bounded
from adjbai.experiment.analysis.checks import check_log
from adjbai.experiment.analysis.confounders import confounder_doubts
from adjbai.experiment.analysis.departures import Departures
from adjbai.experiment.analysis.doubt import Doubt, Winners, settle
from adjbai.experiment.analysis.late_rewards import late_reward_doubts
from adjbai.experiment.analysis.reading import Reading, require_linear_fit
from adjbai.experiment.analysis.tails import tail_doubts
from adjbai.experiment.analysis.wording import Wording
from adjbai.experiment.arms import ExperimentArms
from adjbai.experiment.inference.decision import Look, compare
from adjbai.experiment.inference.groups import in_complete_strata, require_a_complete_stratum
from adjbai.experiment.logs.columns import find_arm
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log, Schedule
from adjbai.report.tables.export import records


@dataclass(frozen=True)
class Analysis:
    """What `analyze` finds. Every mean is an average over the rounds that were counted.

    >>> import adjbai
    >>> log = {"arm": ["old", "new"], "visitors": [9000, 9000], "reward": [450, 630]}
    >>> result = adjbai.analyze(None, log, count_column="visitors", control="old", final=True)
    >>> result.best, result.decided
    ('new', True)
    >>> result.lifts.round(3)
       arm  lift    low   high  relative
    0  new  0.02  0.013  0.027       0.4
    """

    best: str | None  # the arm of best estimate; None if no round counts yet
    decided: bool  # whether it is safe to act on `best`, at this confidence
    decided_if_final: bool  # whether it would be, if the log's end was fixed beforehand
    verdict: str
    best_if_linear: str | None  # None if the linear model cannot estimate every arm
    decided_if_linear: bool  # whether that arm is shown to be best, provided that the linear model is true
    confidence: float
    metric: str
    minimize: bool
    assume_linear: bool  # whether `best`, `decided` and the tables rest on the linear model
    interim: bool  # whether the intervals are those that hold at all times
    rounds: int  # that were counted
    pending: int  # rounds whose reward has not come yet
    waiting: int  # rounds that were not counted: the first pending one and all later ones
    estimates: pd.DataFrame  # arm, pulls, estimate, low, high; each interval holds by itself
    comparisons: pd.DataFrame  # arm, lead, low, high: by how much `best` is better than each rival
    control: str | None
    lifts: pd.DataFrame | None  # arm, lift, low, high, relative: each arm's mean less the control's
    random_order: bool | None  # None if it was not checked
    warnings: list[str]  # each withholds the decision
    notes: list[str]
    plan: Departures | None
    read_as: str  # how the arms were read

    def to_dict(self) -> dict[str, Any]:
        """The same as JSON data, with None for a missing estimate or an endless interval."""
        tables = {name: records(one) for name, one in vars(self).items() if isinstance(one, pd.DataFrame)}
        return vars(self) | tables | {"plan": self.plan and asdict(self.plan)}


def best_first(result: Analysis) -> pd.DataFrame:
    return result.estimates.sort_values("estimate", ascending=result.minimize, kind="stable")


def analyze_log(
    arms: ExperimentArms,
    log: Log,
    *,
    confidence: float = 0.95,
    plan: Schedule | None = None,
    split: Floats | None = None,
    check_order: bool = True,
    assume_linear: bool = False,
    final: bool = False,
    interim: bool = False,
    minimize: bool = False,
    control: str | None = None,
    cap: float | None = None,
    max_reward: float | None = None,
    min_reward: float | None = None,
) -> Analysis:
    """Analyses the log under each reading that it leaves open, and decides only what they all decide."""
    if not 0.5 <= as_positive(confidence, "confidence") < 1:
        raise InputError(f"confidence must be at least 0.5 and below 1, such as 0.95, not {confidence}")
    if final and interim:
        raise InputError("a look is either final or interim; give one of the two")
    names, pulls = arms.names, log.pulls(len(arms))
    control_arm = None if control is None else find_arm(control, names)
    require_a_complete_stratum(log)
    bounds = cap, max_reward, min_reward
    by_unit_reward = [_with_unit_reward(log, rule, bounds) for rule in log.unit_rewards]
    log = by_unit_reward[0] if by_unit_reward else bounded(log, *bounds)

    checks = check_log(log, names, plan, split, check_order)
    may_be_final = not (final or interim or log.pending or checks.plan)
    is_finished = checks.plan is not None and checks.plan.ends_as_planned and not log.pending
    is_final = final or (is_finished and not interim)
    look = Look(1 - confidence, -1 if minimize else 1, not is_final, pulls.sum() / len(names))
    reading = Reading.of(log, arms, look, assume_linear)
    # An early look may come before the model can estimate every arm, and is then simply undecided.
    if assume_linear and (is_final or may_be_final) and not reading.rests_on_model:
        require_linear_fit(arms, reading.samples)

    doubts = [*checks.doubts, *_unit_doubts(by_unit_reward)]
    adjusted = reading.samples.adjusted
    if reading.winners != Winners() and adjusted is not None:  # these doubts can only take a decision away
        doubts += confounder_doubts(
            in_complete_strata(log),
            adjusted,
            trusts_row_order=check_order and plan is None,
            follows_a_plan=checks.plan is not None and checks.plan.is_followed and log.counts is None,
        )
        doubts += late_reward_doubts(log)
        doubts += tail_doubts(log, names, reading.rests_on_model)
    winners, told = settle(
        reading.winners,
        doubts,
        lambda other: Reading.of(other, arms, look, assume_linear).winners,
        may_be_final,
    )

    decision, linear = reading.decision, reading.if_linear
    means = reading.estimator.means(look.interval_tail(1))
    estimates = _table(names, np.arange(len(names)), "estimate", means)
    estimates.insert(1, "pulls", pulls)
    wording = Wording(arms, log, pulls, look, reading, winners, told, may_be_final, checks.random_order)
    return Analysis(
        best=None if decision.best is None else names[decision.best],
        decided=winners.now is not None,
        decided_if_final=winners.if_final is not None,
        verdict=wording.verdict(),
        best_if_linear=None if linear is None or linear.best is None else names[linear.best],
        decided_if_linear=winners.if_linear is not None,
        confidence=confidence,
        metric=log.metric,
        minimize=minimize,
        assume_linear=reading.rests_on_model,
        interim=look.interim,
        rounds=int(pulls.sum()),
        pending=log.pending,
        waiting=log.waiting,
        estimates=estimates,
        comparisons=_table(names, decision.rivals, "lead", decision.leads),
        control=None if control_arm is None else names[control_arm],
        lifts=None if control_arm is None else _lifts(names, reading, control_arm, look),
        random_order=checks.random_order,
        warnings=wording.warnings(),
        notes=wording.notes(),
        plan=checks.plan,
        read_as=arms.description,
    )


def _with_unit_reward(log: Log, rule: str, bounds: tuple[float | None, ...]) -> Log:
    """Whether a unit had any reward is 0 or 1 by definition, so no stated range applies to that."""
    log = log.with_unit_reward(rule)
    return log if rule == "any" else bounded(log, *bounds)


def _unit_doubts(by_unit_reward: list[Log]) -> Iterator[Doubt]:
    if len(by_unit_reward) > 1:
        total, mean, any_ = (LogOptions.spell("unit_reward", rule) for rule in ("sum", "mean", "any"))
        yield Doubt(
            f"The verdict depends on what the reward of a {by_unit_reward[0].unit} is. For the sum of its "
            f"rows, use {total}; for their mean, {mean}; for whether any is not zero, {any_}.",
            by_unit_reward[1:],
        )


def _lifts(names: list[str], reading: Reading, control: int, look: Look) -> pd.DataFrame:
    """The intervals hold together. `relative` is the lift as a share of the control's mean."""
    others = np.delete(np.arange(len(names)), control)
    tail = look.interval_tail(len(others))
    differences, _ = compare(reading.estimator, reading.samples, others, control, tail)
    lifts = _table(names, others, "lift", differences)
    base = reading.estimator.means(tail)[control, 0]
    return lifts.assign(relative=lifts.lift / base if base > 0 else np.nan)


def _table(names: list[str], arms: Ints, value: str, rows: Floats) -> pd.DataFrame:
    columns = dict(zip((value, "low", "high"), rows.T, strict=True))
    return pd.DataFrame({"arm": [names[arm] for arm in arms], **columns})
