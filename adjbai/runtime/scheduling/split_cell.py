"""The driver's record of a cell whose trials are shared out."""

from adjbai.core.simulation.progress import Batch, Progress, Tallies, Trials
from adjbai.runtime.scheduling.shards import Cost, Drawn


class SplitCell:
    """An unfinished cell whose batches run on several workers at once."""

    def __init__(self, progress: Progress, target: Trials, seconds_per_trial: float) -> None:
        self.progress, self.seconds_per_trial, self._target = progress, seconds_per_trial, target
        self.workers: set[str] = set()  # These have prepared the cell, so they can run more of it at no cost.
        self._upcoming = progress.upcoming(target)
        self._issued, self._wanted = progress.tallies[0].trials, progress.trials_wanted(target)
        self._arrived: dict[int, tuple[list[Batch], list[Tallies]]] = {}  # The key is the first batch.

    @property
    def seconds_left(self) -> float:
        """The work that is probably still needed and has not been handed out."""
        trials = max(self._wanted - self._issued, 0)
        if self._issued <= self.progress.tallies[0].trials:  # All have come back, and they were too few.
            trials = max(trials, 1)
        return trials * self.seconds_per_trial

    def issue(self, seconds: float) -> list[Batch]:
        """Hands out the next batches, enough for about this many seconds."""
        batches, goal = [], self._issued + min(seconds, self.seconds_left) / self.seconds_per_trial
        for batch in self._upcoming:
            batches.append(batch)
            self._issued += batch.trials
            if self._issued >= goal:
                break
        return batches

    def cost(self, spent: float, before: Cost) -> Cost:
        """The cost after a range that took so many seconds."""
        if self.progress.is_finished(self._target):
            return Cost(spent)
        left = max(self._wanted - self.progress.trials, 1) * self.seconds_per_trial
        if self.progress.estimate.failures:
            return Cost(spent, left)
        # Until a trial errs, the worker's guess from the theory is the better one.
        return Cost(spent, max(left, before.left - spent), before.ends_as_bound)

    def absorb(self, batches: list[Batch], drawn: Drawn) -> None:
        self.seconds_per_trial = max(drawn.seconds, 1e-6) / sum(batch.trials for batch in batches)
        self._arrived[batches[0].number] = batches, drawn.tallies
        while self.progress.batches in self._arrived:
            self.progress = self.progress.absorb_range(
                *self._arrived.pop(self.progress.batches), self._target
            )
            if self.progress.is_finished(self._target):
                break
        self._wanted = self.progress.trials_wanted(self._target)
