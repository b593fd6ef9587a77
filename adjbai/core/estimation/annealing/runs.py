"""What independent runs of annealing say together, and when they are not to be trusted.

Each run is unbiased for P. But a run that mixes too slowly is nearly always too low, and is right on average
only through rare large values. Its ln P then varies by 1 or more. So runs that vary so much give no interval.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, stdtrit

LOG_SHARE = 0.2  # a cell is also done once ln P is known to this share of the precision, in relative terms
PARTICLES = 256  # in each of the first runs
RUNS_PER_SIZE = 6
_SIZES = (1, 3, 9)  # times ``PARTICLES``: of the first six runs, of the next six, and of all later ones
_USUAL_RUNS, _FEWEST_RUNS = 5, 2
# The largest standard deviation of ln P between runs at which their mean follows Student's law.
_LARGEST_SPREAD = 0.8
# Fewer runs than usual agree by chance more often, so together with the pilot they must agree this closely.
# Student's interval is then so wide that it meets only a rough target, or one far in the tail.
_LARGEST_EARLY_SPREAD = 0.6
# Far in the tail a larger one still fixes ln P well, if it is within this share of −ln P. The interval then
# has about the width at which a cell stops by default.
_LARGEST_RELATIVE_SPREAD = 0.005
# If fewer of the erring tapes err again, the error rests on luck that annealing does not steer. For a
# Gaussian comparison, this share means luck of about 2.5 standard deviations, which the moves can still find.
LEAST_REPEATED_SHARE = 0.08

_TOO_FEW = f"annealing may need {_USUAL_RUNS * PARTICLES:,} trials for an interval"
_DISAGREE = "the runs of annealing disagree, so the estimate may be far too low"
UNSTEERED = (
    "the errors depend on single rounds, on their order or on the algorithm's own draws in them, which "
    "annealing cannot steer"
)
_UNSTEERED = f"{UNSTEERED}, so the estimate may be far too low"


class Run(NamedTuple):
    log_error: float
    trials: int  # a measure of its work
    variance: float  # of ``log_error``, as the run's own particles show it
    repeated_share: float  # of its last tapes, which erred again when played again
    regret: float  # the mean among its errors; NaN if ε forgives some arm, whose regret they would leave out
    plain_errors: int = 0  # among ``trials`` plain trials, which give a bound if the runs give no interval


class Pooled(NamedTuple):
    log_error: float
    standard_error: float = math.inf
    runs: int = 0
    doubt: str = ""  # why there is no interval
    highest: float | None = None  # the upper end, if the runs differ too much for Student's interval

    def interval(self, lower_tail: float) -> tuple[float, float, float]:
        """The logarithm, and the ends of its interval."""
        if self.doubt:
            return self.log_error, -math.inf, math.inf
        if self.highest is not None:  # The mean is unbiased, so Markov's inequality gives the lower end.
            return self.log_error, self.log_error + math.log(lower_tail), self.highest
        low, high = self.log_error + stdtrit(self.runs - 1, [lower_tail, 0.975]) * self.standard_error
        return self.log_error, float(low), float(high)


def run_size(number: int) -> int:
    """The trials of a cell's run. Later runs work harder, in case the first ones disagree."""
    return PARTICLES * _SIZES[min(number // RUNS_PER_SIZE, len(_SIZES) - 1)]


def pool(runs: Sequence[Run], pilot: float | None = None) -> Pooled:
    """The mean of all runs if they agree, or else that of the runs that worked harder.

    ``pilot`` is the pilot's ln P. It is slightly biased, so it counts only in judging whether runs agree.
    """
    whole = [run for number, run in enumerate(runs) if run.trials == run_size(number)]
    if len(whole) < _USUAL_RUNS and not _agree_early(whole, pilot):
        return Pooled(_log_mean(runs), doubt=_TOO_FEW)
    if np.mean([run.repeated_share for run in whole]) < LEAST_REPEATED_SHARE:
        return Pooled(_log_mean(whole), doubt=_UNSTEERED)
    spread = max(_spread(whole), _spread_with(pilot, whole))
    if spread <= _LARGEST_SPREAD:
        return _student(whole)
    for stage in range(1, len(_SIZES)):
        harder = whole[stage * RUNS_PER_SIZE :]
        if len(harder) >= _USUAL_RUNS and _spread(harder) <= _LARGEST_SPREAD:
            pooled = _student(harder)
            # The earlier runs are unbiased too, so by Markov's inequality a far higher one refutes the later.
            if _log_mean(whole) + math.log(0.025) <= pooled.interval(0.025)[2]:
                return pooled
    if spread <= -_LARGEST_RELATIVE_SPREAD * _log_mean(whole) < math.inf:
        # The runs have found different ways to err. A likelier one may lie as far again beyond the best.
        logs = [run.log_error for run in whole]
        return Pooled(_log_mean(whole), highest=max(logs) + max(max(logs) - min(logs), 2 * spread))
    return Pooled(_log_mean(whole), doubt=_DISAGREE)


def pool_regret(runs: Sequence[Run], pilot: float | None) -> Pooled:
    """The same for the mean simple regret, which is P times the mean regret of an error."""
    logs = np.log([run.regret for run in runs])
    shifted = [run._replace(log_error=run.log_error + log) for run, log in zip(runs, logs, strict=True)]
    return pool(shifted, None if pilot is None else pilot + logs.mean())


def least_trials(runs: Sequence[Run], pilot: float | None) -> float:
    """The trials in all that runs which are in doubt need for a next chance of an interval, or else 0.

    It is infinite if more runs would work no harder, or would face the same obstacle.
    """
    doubt = pool(runs, pilot).doubt if runs else ""
    if doubt == _UNSTEERED or (doubt == _DISAGREE and len(runs) >= len(_SIZES) * RUNS_PER_SIZE):
        return math.inf
    if doubt != _DISAGREE:
        return 0
    return sum(map(run_size, range(planned_runs(len(runs)))))


def planned_runs(done: int) -> int:
    """The next number of runs at which a cell is likely to stop. Runs are costly, so no more are planned."""
    if done <= _FEWEST_RUNS:
        return _FEWEST_RUNS + 1
    return max(done // RUNS_PER_SIZE * RUNS_PER_SIZE + _USUAL_RUNS, done + 1)


def leeway(log_error: float) -> float:
    """The factor by which a cell's interval may exceed the precision, since it fixes ln P well enough."""
    return max(1.0, -LOG_SHARE * log_error)


def trials_to_meet(precision: float, log_error: float, variance: float) -> int:
    """A guess at the trials that the runs need in all, if one of the first has this ``variance`` of ln P."""
    tolerance = precision * leeway(log_error)
    trials = sum(map(run_size, range(_FEWEST_RUNS - 1)))
    for runs in range(_FEWEST_RUNS, len(_SIZES) * RUNS_PER_SIZE):
        trials += run_size(runs - 1)
        needed = PARTICLES * variance * (stdtrit(runs - 1, 0.975) / tolerance) ** 2
        if trials >= needed:
            return trials
    return math.ceil(needed)


def _agree_early(runs: Sequence[Run], pilot: float | None) -> bool:
    if pilot is None or len(runs) < _FEWEST_RUNS or _spread(runs) > _LARGEST_SPREAD:
        return False
    return _spread_with(pilot, runs) <= _LARGEST_EARLY_SPREAD


def _spread_with(pilot: float | None, runs: Sequence[Run]) -> float:
    """The standard deviation of ln P with the pilot as one more run. Older stores kept no pilot."""
    logs = np.array([run.log_error for run in runs] + ([] if pilot is None else [pilot]))
    return float(logs.std(ddof=1)) if np.isfinite(logs).all() else math.inf


def _student(runs: Sequence[Run]) -> Pooled:
    return Pooled(_log_mean(runs), _standard_error(runs), len(runs))


def _log_mean(runs: Sequence[Run]) -> float:
    logs, trials, *_ = np.array(runs).T
    return float(logsumexp(logs, b=trials / trials.sum()))


def _spread(runs: Sequence[Run]) -> float:
    """The standard deviation of ln P. A few runs can agree by chance, so their own estimates count too."""
    logs, _, variances, *_ = np.array(runs).T
    return math.sqrt(max(logs.var(ddof=1), variances.mean())) if np.isfinite(logs).all() else math.inf


def _standard_error(runs: Sequence[Run]) -> float:
    """The relative error of the mean, from the spread between the runs or within them, whichever is more."""
    logs, trials, variances, *_ = np.array(runs).T
    shares = trials / trials.sum()
    between = shares @ (logs - shares @ logs) ** 2 / (len(runs) - 1) / shares
    return math.sqrt(max(shares**2 @ np.expm1(each) for each in (between, variances)))
