"""What every method of estimating an error offers."""

from typing import Protocol

import numpy as np

from adjbai.core.estimation.tally import Method, Tally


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
