"""What is expected of an experiment's rewards, from which its size follows."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adjbai.core.arrays import as_positive
from adjbai.core.errors import InputError
from adjbai.experiment.inference.decision import LEAST_NONZERO, LEAST_ROUNDS
from adjbai.experiment.inference.intervals import Samples, farthest_score
from adjbai.inputs.table_options import ArmOptions

BINARY_SCALE = 0.5  # a 0/1 reward is sub-Gaussian at this scale, and its mean stays within it of 1/2


@dataclass(frozen=True)
class Rewards:
    delta: float  # the best arm's lead
    noise: float  # the greatest standard deviation of one reward
    bound: float  # how far an arm's mean may drift either way
    baseline: float | None  # for 0/1 rewards, the rate of the other arms
    nonzero_share: float | None = None  # for amounts that are mostly zero
    largest: float | None = None  # the largest reward that the analysis will be told of
    correlation: float = 0.0  # of the reward with its prediction from the covariates

    @classmethod
    def of(cls, delta: float, noise: float | None, baseline: float | None, bound: float | None) -> Self:
        delta = as_positive(delta, "delta")
        if baseline is not None:
            if noise is not None or bound is not None:
                raise InputError("a baseline settles the noise and the reward bound; give it or them")
            if (baseline := as_positive(baseline, "the baseline")) + delta > 1:
                raise InputError(
                    "the baseline and delta are rates, such as 0.1 and 0.01, and must add up to at most 1, "
                    f"not {baseline:g} and {delta:g}"
                )
            noisiest = min(max(baseline, 0.5), baseline + delta)
            noise, bound = math.sqrt(noisiest * (1 - noisiest)), BINARY_SCALE
        elif noise is None:
            raise InputError(
                "the size of an experiment depends on how much rewards scatter. For 0/1 rewards give today's "
                f"rate, as in {ArmOptions.spell('baseline', 0.1)}; for others give the standard deviation of "
                f"one reward, as in {ArmOptions.spell('noise', 1)}"
            )
        noise = as_positive(noise, "noise")
        bound = noise if bound is None else as_positive(bound, "the reward bound")
        if not all(1e-9 <= ratio <= 1e9 for ratio in (delta / noise, bound / noise)):
            raise InputError("delta and the reward bound must be within a factor of 10^9 of the noise")
        return cls(delta, noise, bound, baseline)

    def refined(self, nonzero_share: float | None, largest: float | None, correlation: float) -> Self:
        if self.baseline is not None and (nonzero_share is not None or largest is not None):
            raise InputError(
                "a non-zero share and a largest reward describe amounts; give the noise with them"
            )
        if nonzero_share is not None and as_positive(nonzero_share, "the non-zero share") > 1:
            raise InputError(f"the non-zero share must be at most 1, such as 0.05, not {nonzero_share:g}")
        if largest is not None and not 1 <= as_positive(largest, "the largest reward") / self.noise <= 1e9:
            raise InputError("the largest reward must be between the noise and 10^9 times the noise")
        if correlation != 0 and as_positive(correlation, "the correlation") >= 1:
            raise InputError(f"the correlation must be below 1, such as 0.5, not {correlation:g}")
        return replace(self, nonzero_share=nonzero_share, largest=largest, correlation=correlation)

    @property
    def unexplained(self) -> float:
        """The factor by which the covariates shrink the standard deviation of a reward."""
        return math.sqrt(1 - self.correlation**2)

    def expected_samples(self, pulls: int, rounds: int) -> Samples:
        """What the analysis will see of the best arm and of one rival, after so many pulls of each."""
        counts, means = np.full(2, float(pulls)), np.array([self.delta, 0.0])
        if self.baseline is not None:
            means += self.baseline
            squares = counts * means * (1 - means) * self.unexplained**2
            return Samples(np.arange(2), counts, means, squares, 0.0, 1.0, binary=True)
        noise = self.noise * self.unexplained
        if self.nonzero_share is None:
            reach = noise * farthest_score(rounds)
            lowest, highest = -reach, self.delta + reach
        else:
            # An amount is e^Z times this median, for a standard normal Z, which is as skewed as most orders.
            share = self.nonzero_share
            median = self.noise / math.sqrt(share * math.e**2 - share**2 * math.e)
            means += share * median * math.sqrt(math.e)
            lowest, highest = 0.0, means[0] + median * math.exp(farthest_score(share * rounds))
        if self.largest is not None:
            highest = max(self.largest, 2 * means[0])
        return Samples(np.arange(2), counts, means, counts * noise**2, lowest, highest, binary=False)

    @property
    def least_pulls(self) -> int:
        """The pulls of each arm below which the analysis decides nothing, whatever they show."""
        if self.baseline is not None:
            return 0
        if self.nonzero_share is None or self.largest is not None:
            return LEAST_ROUNDS
        # Three standard deviations more, so that hardly any arm falls short by chance.
        return math.ceil((LEAST_NONZERO + 3 * math.sqrt(LEAST_NONZERO)) / self.nonzero_share)

    @property
    def swing(self) -> float:
        """The drift that adds to `noise`. The variance p(1 − p) of 0/1 rewards includes any drift already."""
        return self.bound if self.baseline is None else 0.0
