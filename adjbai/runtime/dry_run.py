"""What a run would do, found without a server, a cluster or a change to the store."""

import time
from typing import NamedTuple

import numpy as np
from dask.system import CPU_COUNT

from adjbai.core.errors import InfeasibleError
from adjbai.core.simulation.progress import Trials
from adjbai.core.simulation.simulation import Simulation
from adjbai.runtime.backlog import find_backlog
from adjbai.runtime.request import Request
from adjbai.storage.contents import Contents
from adjbai.storage.meanings import merged_meanings

_SAMPLING_SECONDS = 4.0
_FEWEST_SAMPLED = 12


class Plan(NamedTuple):
    cells: int
    to_run: int
    sampled: int
    infeasible: list[str]  # These are the reasons why some sampled cells cannot run.
    scaled_budgets: list[float]  # These are the values of T/H that are known so far.
    core_seconds: float
    workers: int | None  # This is None if the run does not decide the size of its cluster.
    notices: list[str]


def plan(request: Request) -> Plan:
    """Prepares a random sample of the missing cells, as many as a few seconds allow, and scales up."""
    grid, contents = request.grid, Contents(request.location)
    contents.extend(grid, merged_meanings(request.location, grid.meanings()))
    backlog = [
        position for positions in find_backlog(contents, grid).values() for position in positions.tolist()
    ]
    arm_sets = contents.arm_sets
    for label, source in grid.arm_sets.items():
        if label not in arm_sets:
            arm_sets[label] = source.generate()
    # H is the design's variance over Δ². Without Δ it is known only for the cells that have run.
    variances = np.array([arm_sets[label].design("adjacent").value for label in grid.arm_sets])
    rows, budgets, gaps, *_ = np.nonzero(grid.listed)
    complexities = variances[rows] / np.take(grid.deltas, gaps) ** 2
    complexities = np.fmax(complexities, contents.values("complexity")[contents.listed_positions(grid)])
    scaled = (np.take(grid.budgets, budgets) / complexities).tolist()

    costs, preparing, infeasible, stored = [], [], [], contents.values("progress")
    deadline = time.monotonic() + _SAMPLING_SECONDS
    for position in np.random.default_rng(0).permutation(backlog).tolist():
        key = contents.key(position)
        cell = grid.cell(arm_sets[key[0]], *key)
        try:
            start = time.process_time()
            simulation = Simulation(cell)
            scaled.append(cell.budget / simulation.facts.complexity)
            preparing.append(time.process_time() - start)
            costs.append(_seconds_left(simulation, stored[position], grid.study.trials))
        except InfeasibleError as error:
            infeasible.append(str(error))
            costs.append(0.0)
        if len(costs) >= _FEWEST_SAMPLED and time.monotonic() > deadline:
            break
    # The median leaves out the cells that waited for a kernel to compile.
    seconds = len(backlog) * float(np.mean(costs) + np.median(preparing)) if preparing else 0.0
    workers = request.workers or (None if request.cluster else CPU_COUNT)
    known = [value for value in scaled if not np.isnan(value)]
    return Plan(len(grid), len(backlog), len(costs), infeasible, known, seconds, workers, contents.notices)


def _seconds_left(simulation: Simulation, stored: str, target: Trials) -> float:
    progress = simulation.resume(stored)
    if not progress.trials:
        return simulation.expected_seconds(target)
    return max(progress.trials_wanted(target) - progress.trials, 0) * simulation.seconds_per_trial
