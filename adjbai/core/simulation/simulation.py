"""The last stage of a cell, which runs its batches, and the function that goes through all the stages.

The stages are ``attacks.with_attacks``, ``setup.set_up``, ``choice.choose_method`` and ``Simulation``.
``facts.facts_of`` needs only the setup.
"""

import math
import time
from dataclasses import replace

from adjbai.core.errors import RunError
from adjbai.core.estimation.methods import TALLIES
from adjbai.core.estimation.sampler import batch_sizes
from adjbai.core.simulation.attacks import with_attacks
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.choice import Chosen, choose_method
from adjbai.core.simulation.costs import expected_trials
from adjbai.core.simulation.progress import Batch, Progress, Tallies, Trials
from adjbai.core.simulation.setup import Setup, set_up
from adjbai.core.waiting import is_shown, report

_ACTIVITIES = {"plain": "plain trials", "importance": "importance sampling", "annealing": "runs of annealing"}


class Simulation:
    """Runs the batches of one cell."""

    def __init__(self, setup: Setup, chosen: Chosen) -> None:
        self.setup, self.cell = setup, setup.cell
        self.choice, self._samplers = chosen
        self.method = self.choice.method

    def start(self) -> Progress:
        empty = (TALLIES[self.method](),) * len(self._samplers)
        return self._described(Progress(self.method, *batch_sizes(self._samplers), empty))

    def _described(self, progress: Progress) -> Progress:
        names, instances = self.cell.arm_set.candidate_names, self.setup.instances
        return replace(
            progress,
            note=self.choice.note,
            seconds_per_trial=1e-9 * sum(sampler.nanoseconds() for sampler in self._samplers),
            annealing_seconds=self.choice.annealing_seconds,
            best_arms=tuple(names[one.ranking.best] for one in instances),
            recipes=tuple(one.sequence.recipe for one in instances if one.sequence.recipe),
        )

    def resume(self, stored: str) -> Progress:
        """The progress that ``stored`` holds as JSON, or the start if it is empty."""
        start = self.start()
        progress = Progress.from_json(stored) if stored else start
        if progress.recipes != start.recipes:  # A longer search has found a worse sequence.
            return start
        if progress.method != self.method and "annealing" in (progress.method, self.method):
            # Under `auto`, a change of `count` or `seconds` can switch between the two.
            progress = progress.switched(start)
        if progress.method != self.method:
            raise RunError(
                f"its stored trials come from {progress.method} sampling, and cannot be added to trials from "
                f"{self.method} sampling, which it now needs; give it a new label or a new store"
            )
        return self._described(progress)

    def run(self, batch: Batch) -> Tallies:
        if batch.number == 0:
            self.setup.require_independent_trials()
        return tuple(
            sampler.run(batch.trials, self.cell.stream(index, batch.number))
            for index, sampler in enumerate(self._samplers)
        )

    def finish(self, target: Trials) -> Progress:
        """Runs the whole cell in this process."""
        return self.advance(self.start(), target)

    def advance(self, progress: Progress, target: Trials, deadline: float = math.inf) -> Progress:
        """Runs batches until the cell is finished or ``time.monotonic()`` has passed the deadline."""
        if self.cell.shares and not progress.has_shares:
            # The same random numbers give the same trials again, and this time their shares are counted.
            progress = replace(self.finish(Trials(count=progress.trials)), set_aside=progress.set_aside)

        if progress.is_finished(target):
            return progress
        report(activity := f"{_ACTIVITIES[self.method]} at T = {self.cell.budget:,}")
        for batch in progress.upcoming(target):
            progress = progress.absorb(batch, self.run(batch))
            if progress.is_finished(target) or time.monotonic() >= deadline:
                break
            if is_shown():
                report(activity, progress.trials / expected_trials(self.setup, progress, target))
        return progress


def prepare_simulation(cell: Cell) -> Simulation:
    """Runs every stage before the trials. The adversary's search and annealing's pilots can take long."""
    setup = set_up(with_attacks(cell))
    return Simulation(setup, choose_method(setup))
