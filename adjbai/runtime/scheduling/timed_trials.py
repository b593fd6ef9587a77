"""Runs a cell's trials on a worker, and measures how long the rest will take."""

import math
import time

from adjbai.core.compiled.clock import work_clock
from adjbai.core.simulation.costs import expected_trials
from adjbai.core.simulation.progress import Progress, Trials
from adjbai.core.simulation.simulation import Simulation

# A first look times a cell's trials for this long, which outweighs the cost of a call. It takes the second
# value if too few of them err to show how many will be needed.
_LOOK_SECONDS, _LONG_LOOK_SECONDS, _TELLING_FAILURES = 0.05, 0.5, 5
_SLOW_BATCH_SECONDS = 5.0  # Loading a sampler is a small part of such a batch, so it is timed only once.


class TimedTrials:
    def __init__(self, simulation: Simulation, progress: Progress, target: Trials) -> None:
        self._simulation, self.progress, self._target = simulation, progress, target
        self.seconds_each = 0.0  # for one trial, as last measured

    def advance(self, deadline: float) -> float:
        """Runs at least one batch of an unfinished cell, and returns the seconds that this took."""
        before, begun = self.progress.tallies[0].trials, work_clock()
        self.progress = self._simulation.advance(self.progress, self._target, deadline)
        seconds = work_clock() - begun
        self.seconds_each = max(seconds / max(self.progress.trials - before, 1), 1e-12)
        return seconds

    def take_first_look(self) -> None:
        if self.advance(-math.inf) < _SLOW_BATCH_SECONDS:  # That batch may have had to load its sampler.
            self.advance(time.monotonic() + _LOOK_SECONDS)
            if self.progress.estimate.failures < _TELLING_FAILURES:
                self.advance(time.monotonic() + _LONG_LOOK_SECONDS)

    def seconds_left(self) -> float:
        if self.progress.is_finished(self._target):
            return 0.0
        return max(self._expected_trials() - self.progress.trials, 1) * self.seconds_each

    def ends_as_bound(self) -> bool:
        if self.progress.is_finished(self._target) or self.progress.estimate.failures:
            return False
        return self._expected_trials() >= self.progress.most_trials(self._target)

    def _expected_trials(self) -> int:
        return expected_trials(self._simulation.setup, self.progress, self._target)
