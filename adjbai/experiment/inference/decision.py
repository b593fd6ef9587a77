"""The decision rule: the arm of best estimate is decided if it is shown to beat each of its rivals."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.experiment.inference.estimators import Estimator, LinearFit
from adjbai.experiment.inference.intervals import Samples
from adjbai.experiment.inference.looks import INTERIM_SHARE, anytime_tail

# The usual rule of thumb for trusting a sample's scatter. With 10 skewed rewards, the error can be 13%.
LEAST_ROUNDS = 30
# Amounts that are mostly zero need this many others in each arm. Fewer may all be small ones by chance.
LEAST_NONZERO = 100


@dataclass(frozen=True)
class Look:
    """What is asked of the data at one analysis."""

    error: float  # the allowed probability of a wrong decision
    sign: int  # 1 if higher rewards are better, −1 if lower are
    interim: bool
    rounds_per_arm: float

    def interval_tail(self, intervals: int) -> float:
        """The tail at which so many intervals hold together: now or, at an interim look, at all times."""
        if self.interim:
            return anytime_tail(self.error, intervals, self.rounds_per_arm)
        return self.error / (2 * intervals)

    def decision_tail(self, estimator: Estimator) -> float:
        # Under drift the best arm so far may change between looks, so early looks allow for every pair.
        if self.interim:
            return anytime_tail(INTERIM_SHARE * self.error, estimator.pairs, self.rounds_per_arm)
        return estimator.final_tail(self.error)


@dataclass(frozen=True)
class Decision:
    best: int | None  # None if no round counts yet
    rivals: Ints
    leads: Floats  # (lead, low, high) over each rival; NaN for a rival that has no estimate
    too_few_rounds: bool
    misfits: Ints  # arms that contradict the linear model, if the decision rests on it
    varying_leads: Ints  # rivals whose interval was widened, because the lead over them varies between days

    @property
    def unbeaten(self) -> Ints:
        return self.rivals[~(self.leads[:, 1] > 0)]

    @property
    def reached(self) -> bool:
        return self.best is not None and not (len(self.unbeaten) or self.too_few_rounds or len(self.misfits))


def decide(estimator: Estimator, samples: Samples, look: Look) -> Decision:
    best, no_arms = estimator.best(look.sign), np.empty(0, dtype=np.int64)
    if best is None:
        return Decision(None, no_arms, np.empty((0, 3)), True, no_arms, no_arms)
    rivals, tail = estimator.rivals(best), look.decision_tail(estimator)
    first, second = (best, rivals) if look.sign > 0 else (rivals, best)
    leads, is_widened = compare(estimator, samples, first, second, tail)
    order = np.argsort(leads[:, 1], kind="stable")
    # The bounds for 0/1 rewards are exact for each arm however few its rounds, and a model pools the arms.
    counts_all_arms = samples.binary or isinstance(estimator, LinearFit)
    rounds = samples.counts.sum() if counts_all_arms else samples.counts.min()
    return Decision(
        best=best,
        rivals=rivals[order],
        leads=leads[order],
        too_few_rounds=bool(rounds < LEAST_ROUNDS),
        misfits=estimator.misfits() if isinstance(estimator, LinearFit) else no_arms,
        varying_leads=rivals[is_widened],
    )


def compare(
    estimator: Estimator, samples: Samples, first: Ints | int, second: Ints | int, tail: float
) -> tuple[Floats, Bools]:
    """Rows of (estimate, low, high) for `first` less `second`, and whether the days' scatter widened each."""
    estimate, low, high = estimator.differences(first, second, tail).T
    margins = np.zeros(len(estimate))
    if samples.days:
        margins = samples.days.margins(*estimator.daily_differences(samples.days, first, second), tail)
    is_widened = estimate - margins < low
    low, high = np.minimum(low, estimate - margins), np.maximum(high, estimate + margins)
    return np.column_stack([estimate, low, high]), is_widened
