"""What every method of estimating an error offers."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from adjbai.core.estimation.tally import Method, Tally

_FIRST_BATCH_NANOSECONDS = 5e5
_LARGEST_BATCH_NANOSECONDS = 2e8
_LARGEST_BATCH_NUMBERS = 1 << 17  # per array, which then stays in the processor's cache


class Sampler(Protocol):
    """Draws trials of one algorithm on one instance."""

    @property
    def method(self) -> Method: ...

    @property
    def numbers_per_trial(self) -> int:
        """The size of a trial's largest array, which limits how many trials run at once."""

    def nanoseconds(self) -> float:
        """A rough cost of one trial. It is never measured, so that results can be repeated."""

    def run(self, trials: int, rng: np.random.Generator) -> Tally: ...


def batch_sizes(samplers: Sequence[Sampler]) -> tuple[int, int]:
    """The trials in the first batch and in the largest, both powers of two."""
    cost = sum(sampler.nanoseconds() for sampler in samplers)
    numbers = max(sampler.numbers_per_trial for sampler in samplers)
    largest = min(_LARGEST_BATCH_NANOSECONDS / cost, _LARGEST_BATCH_NUMBERS / numbers)
    first = min(max(_FIRST_BATCH_NANOSECONDS / cost, 256), largest)
    return 1 << int(math.log2(max(first, 1))), 1 << int(math.log2(max(largest, 1)))
