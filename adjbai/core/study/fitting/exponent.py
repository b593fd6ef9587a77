"""An algorithm's constant in one call, from a few budgets at which its errors are very rare.

Annealing's cost grows only slowly with T, and the factors in front of the exponential fade. So a short ladder
of deep budgets gives a better constant than a long row of shallow ones.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from adjbai.core.algorithms.base import Pace, may_stop, pace_of
from adjbai.core.arm_set import Arms
from adjbai.core.arrays import as_finite, as_whole
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.estimation.annealing.runs import LEAST_REPEATED_SHARE, UNSTEERED
from adjbai.core.estimation.tally import NORMAL_QUANTILE
from adjbai.core.limits import MAX_BUDGET
from adjbai.core.one_thread import one_thread
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import AlgorithmLike, cell_with_theta
from adjbai.core.simulation.facts import facts_of
from adjbai.core.simulation.setup import Setup, set_up
from adjbai.core.study.fitting.fit import LEAST_POINTS, exponent, slower_decay, usable
from adjbai.core.waiting import shows_progress

_MOST_RUNGS = 6  # An error that falls as a power of T never becomes deep, and four rungs show such a decay.
# Far in the tail, a pilot of annealing can lose the best of two ways to err whose rates nearly tie, and the
# runs that follow it lose that way too. So the top rung has several independent pilots, and no runs.
_TOP_PILOTS = 4
_VERDICTS = {
    "none": "the error does not fall",
    "power": "the error falls only as a power of T, and not exponentially",
    "": "these budgets do not show that the error falls exponentially",
}


class Ladder(NamedTuple):
    first_exponent: float  # the oracle's −ln P at the first budget
    growth: float  # of T from one rung to the next
    depth: float  # the −ln P that the top rung should pass


# At a depth of 2,000, the factors in front change the slope by well under 1%. Where a trial's cost grows
# with T, that depth would take hours, and so the interval is wider.
_DEEP, _SHALLOW = Ladder(100.0, 8.0, 2000.0), Ladder(12.0, 2.0, 30.0)


@dataclass(frozen=True)
class Exponent:
    """How fast an error falls: as exp(−``constant``·T/H_Adjacent), which is exp(−``rate``·T).

    ``decay`` is "exponential", "power", "none", or "" if the budgets do not show which. If the error does not
    fall exponentially, the constant, its 95% interval and the rate are NaN, and ``note`` says so.

    >>> found = adjbai.error_exponent([[1, 0], [0, 1]], [0.1, 0], "adjacent-bai")
    >>> round(found.constant, 6), round(found.rate, 6), found.decay
    (0.5, 0.00125, 'exponential')
    """

    constant: float
    constant_low: float
    constant_high: float
    rate: float
    decay: str
    note: str = ""
    budgets: tuple[int, ...] = ()  # at which it was measured; none, if the constant is exact
    log_errors: tuple[float, ...] = ()  # at those budgets


class Pilot(NamedTuple):
    log_error: float
    variance: float = math.nan
    obstacle: InfeasibleError | None = None  # why ``log_error`` is only a lower bound


class Rung(NamedTuple):
    budget: int
    log_error: float
    low: float
    high: float


@shows_progress
@one_thread()
def error_exponent(
    X: Arms,
    theta: ArrayLike,
    algorithm: AlgorithmLike = "adjacent-bai",
    noise: float = 1.0,
    seed: int = 0,
    **options: Any,
) -> Exponent:
    """The constant c in P(error) ≈ exp(−c·T/H_Adjacent), from budgets that this function picks itself.

    ``theta`` is (d,), or (S, d) for S equal segments at every T. The other arguments, and the ``options``
    ``noise_kind``, ``epsilon``, ``link`` and ``offsets``, are those of ``error_probability``.

    >>> found = adjbai.error_exponent(adjbai.family("basis", d=2), [0.1, 0], "sequential-halving")
    >>> found.decay, found.constant_low < 0.5 < found.constant_high, round(found.constant, 2)
    ('exponential', True, 0.5)
    """
    segments = len(np.atleast_2d(as_finite(theta, "theta")))
    cell = cell_with_theta(X, theta, segments * 1000, algorithm, {"noise": noise, **options})
    setup = _feasible(replace(cell, seed=as_whole(seed, "seed", least=0)), segments)
    if may_stop(setup.algorithm):
        raise InputError(
            "this algorithm stops by itself, so its error levels off as T grows and has no exponent; "
            "`error_probability` gives its rounds and its error"
        )
    facts = facts_of(setup)
    if not math.isnan(exact := facts.predicted_constant):
        return Exponent(exact, exact, exact, exact / facts.complexity, "exponential")

    instance = setup.instances[0]
    ladder = _DEEP if pace_of(setup.algorithm) is Pace.PHASES else _SHALLOW
    variance = float(instance.law.variances(instance.overall_means).max())
    budget = 2 * ladder.first_exponent * variance * facts.stationary_complexity
    rungs: list[Rung] = []
    while True:
        setup = _feasible(replace(setup.cell, budget=min(math.ceil(budget), MAX_BUDGET)), segments)
        is_last = len(rungs) + 1 == _MOST_RUNGS or setup.cell.budget * ladder.growth > MAX_BUDGET
        may_be_top = _points(rungs) + 1 >= LEAST_POINTS
        rungs.append(_rung(setup, ladder.depth if may_be_top else math.inf))
        is_deep = _points(rungs) >= LEAST_POINTS and -rungs[-1].log_error >= ladder.depth
        slower = _slower_decay(rungs, facts.complexity)
        if is_last or is_deep or (len(rungs) > LEAST_POINTS and slower == "none"):
            return _described(rungs, slower, facts.complexity)
        budget = ladder.growth * setup.cell.budget


def _feasible(cell: Cell, segments: int) -> Setup:
    """Raises the cell's budget until the segments share it evenly and the algorithm accepts it."""
    budget = max(cell.budget, 1)
    while True:
        try:
            return set_up(replace(cell, budget=math.ceil(budget / segments) * segments))
        except InfeasibleError as error:
            if "too small" not in str(error) or (budget := 2 * budget) > MAX_BUDGET:
                raise


def _rung(setup: Setup, depth: float) -> Rung:
    """A rung that passes this ``depth`` is the top one."""
    setup.require_independent_trials()
    pilots = [_pilot(setup, 0)]
    if -pilots[0].log_error >= depth:
        pilots += [_pilot(setup, number) for number in range(1, _TOP_PILOTS)]
    # A way that one pilot could not measure does no harm if another pilot has measured a likelier one.
    if obstacle := max(pilots, key=lambda pilot: pilot.log_error).obstacle:
        raise _refusal(setup, obstacle)
    logs, variances = np.array([(one.log_error, one.variance) for one in pilots if not one.obstacle]).T
    centre = min(float(logsumexp(logs)) - math.log(len(logs)), 0.0)
    # So few values say little about their own spread, so half their range is added to the usual margin.
    margin = NORMAL_QUANTILE * math.sqrt(variances.mean() / len(logs)) + float(np.ptp(logs)) / 2
    return Rung(setup.cell.budget, centre, centre - margin, min(centre + margin, 0.0))


def _pilot(setup: Setup, number: int) -> Pilot:
    # These load numba.
    from adjbai.core.estimation.annealing.itinerary import itineraries_for
    from adjbai.core.estimation.annealing.second_search.search import UnmeasuredWayError

    streams = partial(setup.cell.stream, number)
    try:
        (found,) = itineraries_for(setup.instances, setup.algorithm, streams, setup.is_plugin)
        if found.repeated_share < LEAST_REPEATED_SHARE:
            raise InfeasibleError(UNSTEERED)
    except UnmeasuredWayError as error:
        return Pilot(error.log_error, obstacle=error)
    except InfeasibleError as error:
        raise _refusal(setup, error) from None
    return Pilot(found.log_error, found.variance)


def _refusal(setup: Setup, obstacle: InfeasibleError) -> InputError:
    reason = str(obstacle).partition(";")[0]
    return InputError(f"at T = {setup.cell.budget:,} the error cannot be measured, because {reason}")


def _points(rungs: list[Rung]) -> int:
    return sum(bool(usable(*np.array(rung[1:]))) for rung in rungs)


def _slower_decay(rungs: list[Rung], complexity: float) -> str:
    budgets, log_errors, lows, highs = np.array(rungs).T
    with np.errstate(invalid="ignore", divide="ignore"):
        return str(slower_decay(budgets / complexity, log_errors, lows, highs))


def _rate_and_margin(rungs: list[Rung]) -> tuple[float, float]:
    """The slope of z²/2 on T between the top two rungs, and how far the true rate may be from it.

    The slope below them shows how much the slopes still change. Of the terms beside the rate, one in √T fades
    most slowly. With T growing by a factor g, it leaves an error of that change over √g − 1.
    """
    budgets, log_errors, lows, highs = np.array(rungs[-LEAST_POINTS:]).T
    lower, upper = np.diff(exponent(log_errors)) / np.diff(budgets)
    sampling = np.hypot(*(highs - lows)[1:]) / 2 / (budgets[2] - budgets[1])
    return float(upper), float(sampling + abs(upper - lower) / (math.sqrt(budgets[2] / budgets[1]) - 1))


def _described(rungs: list[Rung], slower: str, complexity: float) -> Exponent:
    budgets, log_errors, *_ = zip(*rungs, strict=True)
    if not slower and _points(rungs[-LEAST_POINTS:]) == LEAST_POINTS:
        rate, margin = _rate_and_margin(rungs)
        if rate > margin:
            constant, low, high = (complexity * one for one in (rate, rate - margin, rate + margin))
            return Exponent(constant, low, high, rate, "exponential", "", budgets, log_errors)
    course = " to ".join(f"{one.log_error:.1f} at T = {one.budget:,}" for one in (rungs[0], rungs[-1]))
    note = f"{_VERDICTS[slower]}: ln P goes from {course}"
    return Exponent(math.nan, math.nan, math.nan, math.nan, slower, note, budgets, log_errors)
