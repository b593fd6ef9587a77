"""From a log to a winner, and whether the log proves it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints, as_positive
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.experiment.analysis import wording
from adjbai.experiment.analysis.checks import check_log
from adjbai.experiment.analysis.decision import Look, decide
from adjbai.experiment.analysis.departures import Departures
from adjbai.experiment.analysis.estimators import Estimator, LinearFit, OwnMeans
from adjbai.experiment.analysis.intervals import Samples
from adjbai.experiment.arms import ExperimentArms
from adjbai.experiment.logs.columns import find_arm
from adjbai.experiment.logs.rounds import Log, Schedule
from adjbai.report.tables.records import records


@dataclass(frozen=True)
class Analysis:
    """What `analyze` finds. Every mean is an average over the rounds that were counted.

    >>> import adjbai
    >>> log = {"arm": ["old", "new"], "visitors": [9000, 9000], "reward": [450, 630]}
    >>> result = adjbai.analyze(None, log, count_column="visitors", control="old")
    >>> result.best, result.decided
    ('new', True)
    >>> result.lifts.round(3)
       arm  lift    low   high  relative
    0  new  0.02  0.013  0.027       0.4
    """

    best: str | None  # the arm of best estimate; None if no round counts yet
    decided: bool  # whether it is safe to act on `best`, at this confidence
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


def analyze_log(
    arms: ExperimentArms,
    log: Log,
    *,
    confidence: float = 0.95,
    plan: Schedule | None = None,
    split: Floats | None = None,
    check_order: bool = True,
    assume_linear: bool = False,
    interim: bool = False,
    minimize: bool = False,
    control: str | None = None,
) -> Analysis:
    if not 0.5 <= as_positive(confidence, "confidence") < 1:
        raise InputError(f"confidence must be at least 0.5 and below 1, such as 0.95, not {confidence}")
    names, samples = arms.names, Samples.of(log)
    checks = check_log(log, names, plan, split, check_order)
    rounds = int(checks.pulls.sum())
    interim = bool(interim or log.pending or (checks.plan and not checks.plan.ends_as_planned))
    look = Look(1 - confidence, -1 if minimize else 1, interim, rounds / len(names))

    # An early look may come before the model can estimate every arm, and is then simply undecided.
    fit = _linear_fit(arms, samples, required=assume_linear and not interim)
    estimator = fit if fit and assume_linear else OwnMeans(len(names), samples)
    decision = decide(estimator, samples, look)
    linear = decision if estimator is fit or arms.unrelated else None
    if fit and not linear:
        linear = decide(fit, samples, look)

    control_arm = None if control is None else find_arm(control, names)
    estimates = _table(names, np.arange(len(names)), "estimate", estimator.means(look.interval_tail(1)))
    estimates.insert(1, "pulls", checks.pulls)
    findings = wording.Findings(arms, log, look, checks, decision, linear, estimator is fit)
    return Analysis(
        best=None if decision.best is None else names[decision.best],
        decided=decision.reached and checks.passed,
        verdict=findings.verdict(),
        best_if_linear=None if linear is None or linear.best is None else names[linear.best],
        decided_if_linear=linear is not None and linear.reached and checks.passed,
        confidence=confidence,
        metric=log.metric,
        minimize=minimize,
        assume_linear=estimator is fit,
        interim=interim,
        rounds=rounds,
        pending=log.pending,
        waiting=log.waiting,
        estimates=estimates,
        comparisons=_table(names, decision.rivals, "lead", decision.leads),
        control=None if control_arm is None else names[control_arm],
        lifts=None if control_arm is None else _lifts(names, estimator, control_arm, look),
        random_order=checks.random_order,
        warnings=findings.warnings(),
        notes=findings.notes(),
        plan=checks.plan,
        read_as=arms.description,
    )


def _linear_fit(arms: ExperimentArms, samples: Samples, required: bool) -> LinearFit | None:
    """None if there is no model to fit or, unless it is `required`, if it cannot be fitted."""
    try:
        return LinearFit(arms.model, samples) if arms.model else None
    except InputError as error:
        if not required:
            return None
        if isinstance(error, InfeasibleError) and arms.added_intercept:
            raise InfeasibleError(f"{error}. {wording.WITHOUT_INTERCEPT}") from error
        raise


def _lifts(names: list[str], estimator: Estimator, control: int, look: Look) -> pd.DataFrame:
    """The intervals hold together. `relative` is the lift as a share of the control's mean."""
    others = np.delete(np.arange(len(names)), control)
    tail = look.interval_tail(len(others))
    lifts = _table(names, others, "lift", estimator.differences(others, control, tail))
    base = estimator.means(tail)[control, 0]
    return lifts.assign(relative=lifts.lift / base if base > 0 else np.nan)


def _table(names: list[str], arms: Ints, value: str, rows: Floats) -> pd.DataFrame:
    columns = dict(zip((value, "low", "high"), rows.T, strict=True))
    return pd.DataFrame({"arm": [names[arm] for arm in arms], **columns})
