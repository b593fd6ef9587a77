"""From a log to a winner, and whether the log proves it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats, Ints, as_positive
from adjbai.core.errors import InputError, listed
from adjbai.core.limits import require_at_most
from adjbai.experiment.base_level import level_direction
from adjbai.experiment.departures import Departures, departures
from adjbai.experiment.estimator import best_arm, mean_weights
from adjbai.experiment.intervals import Samples, limits, simultaneous_tail
from adjbai.experiment.order import order_fault
from adjbai.inputs.rounds import Log, Schedule

MAX_WEIGHTS = 10**9  # arms × arms played
_WEIGHTS_AT_ONCE = 1 << 20
_MISFIT_FALSE_ALARM = 0.01
_LEAST_ROUNDS = 30  # to have seen how far rewards range


@dataclass(frozen=True)
class Analysis:
    """All means are averages over the logged rounds."""

    best: str  # the arm of highest estimate
    decided: bool  # whether it is shown to be the best
    verdict: str
    confidence: float
    rounds: int
    estimates: pd.DataFrame  # arm, pulls, estimate, low, high: each interval holds by itself
    comparisons: pd.DataFrame  # arm, lead, low, high: the winner less each adjacent arm; they hold together
    random_order: bool | None  # None if it was not checked
    warnings: list[str]  # each withholds the decision
    notes: list[str]
    plan: Departures | None

    def to_dict(self) -> dict[str, Any]:
        tables = {name: getattr(self, name).to_dict("records") for name in ("estimates", "comparisons")}
        return vars(self) | tables | {"plan": self.plan and asdict(self.plan)}


def analyse(
    arm_set: ArmSet,
    log: Log,
    confidence: float = 0.95,
    plan: Schedule | None = None,
    check_order: bool = True,
) -> Analysis:
    if not 0.5 <= as_positive(confidence, "confidence") < 1:
        raise InputError(f"confidence must be at least 0.5 and below 1, such as 0.95, not {confidence}")
    samples = Samples.of(log.played, log.rewards)
    require_at_most(len(arm_set) * len(samples.arms), MAX_WEIGHTS, "pairs of an arm and a played arm")
    weights = mean_weights(arm_set, samples.arms, samples.counts)
    best = best_arm(arm_set, weights @ samples.means)
    names, coordinates, graph = np.array(arm_set.names, dtype=object), arm_set.coordinates, arm_set.graph

    pulls = np.bincount(log.played, minlength=len(arm_set))
    estimates = _table(names, "estimate", _limits(coordinates, weights, samples, (1 - confidence) / 2))
    estimates.insert(1, "pulls", pulls)
    rivals, tail = graph.neighbours(best), simultaneous_tail(confidence, len(graph.edges), arm_set.rank)
    leads = _limits(coordinates[best] - coordinates[rivals], weights, samples, tail)
    comparisons = _table(names[rivals], "lead", leads).sort_values("low", kind="stable", ignore_index=True)

    fault = order_fault(log.played) if check_order else None
    against_plan = None if plan is None else departures(log, plan, arm_set.names)
    warnings = _warnings(samples, fault, against_plan, names[_misfits(arm_set, weights, samples)].tolist())
    unbeaten = comparisons.arm[comparisons.low <= 0].tolist()
    return Analysis(
        best=names[best],
        decided=not (unbeaten or warnings),
        verdict=_verdict(names[best], confidence, unbeaten, bool(warnings)),
        confidence=confidence,
        rounds=len(log.played),
        estimates=estimates,
        comparisons=comparisons,
        random_order=fault is None if check_order else None,
        warnings=warnings,
        notes=_notes(arm_set, best, pulls),
        plan=against_plan,
    )


def _limits(
    directions: Floats, weights: Floats, samples: Samples, tail: float, less_own: bool = False
) -> Floats:
    """Intervals for `directions @ θ̄`. With `less_own`, row k has the k-th played arm's own mean taken off."""
    margins, step = samples.margins(tail), max(1, _WEIGHTS_AT_ONCE // len(samples.arms))
    pieces = []
    for start in range(0, len(directions), step):
        piece = directions[start : start + step] @ weights
        if less_own:
            piece -= np.eye(len(piece), len(samples.arms), k=start)
        pieces.append(limits(piece, samples.means, *margins))
    return np.vstack(pieces)


def _misfits(arm_set: ArmSet, weights: Floats, samples: Samples) -> Ints:
    """The played arms whose own average lies too far from the linear model's value, the farthest first.

    Then, where rewards stop at zero as sales do, the arms that a model with no intercept puts below zero.
    """
    tail = _MISFIT_FALSE_ALARM / (2 * len(samples.arms))
    miss, low, high = _limits(arm_set.coordinates[samples.arms], weights, samples, tail, less_own=True).T
    rounding = 1e-9 * max(-samples.lowest, samples.highest)
    order = np.argsort(-np.abs(miss), kind="stable")
    misfits = samples.arms[order[((low > rounding) | (high < -rounding))[order]]]
    if len(misfits) or samples.lowest != 0 or level_direction(arm_set.coordinates) is not None:
        return misfits
    highest = _limits(arm_set.coordinates, weights, samples, _MISFIT_FALSE_ALARM / len(arm_set))[:, 2]
    return np.flatnonzero(highest < -rounding)


def _table(names: Any, value: str, rows: Floats) -> pd.DataFrame:
    return pd.DataFrame({"arm": names, **dict(zip((value, "low", "high"), rows.T, strict=True))})


def _warnings(samples: Samples, fault: str | None, plan: Departures | None, misfits: list[str]) -> list[str]:
    warnings = []
    if samples.counts.sum() < _LEAST_ROUNDS:
        warnings.append(f"With fewer than {_LEAST_ROUNDS} rounds, the intervals may be too narrow.")
    if fault:
        warnings.append(
            f"The log is not in random order: {fault}. Under drift the estimates are then biased and the "
            "intervals do not hold."
        )
    if plan and plan.underplayed:
        warnings.append(
            f"The log has far fewer rounds of {listed(plan.underplayed)} than the plan's shares give. "
            "If the lost rounds differ from the rest, the estimates are biased."
        )
    if misfits and not fault:  # drift alone explains a misfit then
        warnings.append(
            f"The linear model does not fit the rewards of {listed(misfits)}. It may lack an intercept, "
            "interactions or a feature."
        )
    return warnings


def _notes(arm_set: ArmSet, best: int, pulls: Ints) -> list[str]:
    notes, name = [], arm_set.names[best]
    copies = np.flatnonzero(arm_set.graph.representative == best)
    if len(copies) > 1:
        notes.append(
            f"{listed([arm_set.names[arm] for arm in copies])} have the same features, so count as one."
        )
    if not pulls[copies].any():
        notes.append(
            f"{name} was never played: its estimate comes from the other arms, through the linear model."
        )
    if np.count_nonzero(pulls) == arm_set.rank < len(arm_set):
        notes.append(
            "No more arms were played than the linear model has terms, so the log cannot test its fit."
        )
    return notes


def _verdict(best: str, confidence: float, unbeaten: list[str], withheld: bool) -> str:
    level = f"{100 * confidence:.10g}% confidence"
    undecided = f"Not decided: {best} has the highest estimate, but"
    if withheld:
        return f"{undecided} the log cannot support a decision."
    if unbeaten:
        return f"{undecided} is not shown to beat {listed(unbeaten)} at {level}."
    return f"{best} is the best arm, at {level}: it beats every adjacent arm, and so every arm."
