"""What a run would do, found without a server, a cluster or a change to the store."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from dask.system import CPU_COUNT

from adjbai.core.arm_set import ArmSet
from adjbai.core.compiled.jit import timing_the_compiler
from adjbai.core.errors import InfeasibleError, InputError, RunError
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.choice import choose_without_annealing
from adjbai.core.simulation.costs import annealing_seconds, expected_trials
from adjbai.core.simulation.facts import facts_of
from adjbai.core.simulation.progress import Trials
from adjbai.core.simulation.setup import set_up
from adjbai.core.simulation.simulation import Simulation
from adjbai.core.study.grid import Grid
from adjbai.report.text.run_lines import cell_name, note_lines
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling.backlog import find_backlog
from adjbai.runtime.scheduling.searches import RowSearch, sort_by_search
from adjbai.runtime.scheduling.shards import failure_values
from adjbai.runtime.scheduling.watch import plug_ins
from adjbai.runtime.time_limit import in_thread
from adjbai.storage.contents import Contents

_SAMPLING_SECONDS = 4.0  # Cells are sampled for this long, so that the answer comes while the user waits.
_FEWEST_SAMPLED = 12  # With fewer cells, one slow or quick cell would decide the estimate.
_MOST_ARM_SETS = 1000  # Of more, only a random sample is prepared, or the dry run would take minutes.
_TRIAL_SECONDS = 0.05  # Each sampled cell runs trials for this long, which outweighs the cost of a call.
_SLOW_BATCH_SECONDS = 5.0  # Loading a sampler is a small part of such a batch, so it is timed only once.
_PROGRESS_SECONDS = 5.0  # A line is printed this often, so that a long hull does not look like a hang.
_STUCK_SECONDS = 30.0  # A plug-in that never returns must not hold up the dry run for ever.
# Roughly what a run with a private server costs besides its computing. The `workflow` benchmark checks them.
_FIXED_SECONDS = 8.0
_SECONDS_PER_ARM_SET = 0.003
_SECONDS_PER_CELL = 0.0002


class Forecast(NamedTuple):
    cells: int
    to_run: int
    sampled: int
    infeasible: list[str]  # These are the reasons why some sampled cells cannot run.
    scaled_budgets: list[float]  # These are the values of T/H that are known so far.
    core_seconds: float  # The workers share this time.
    overhead_seconds: float  # This time is the same with any number of workers.
    workers: int | None  # This is None if the run does not decide the size of its cluster.
    notices: list[str]


def forecast(request: Request, on_progress: Callable[[str], None]) -> Forecast:
    """Solves the designs, tries a random sample of the missing cells for a few seconds, and scales up."""
    forecaster = _Forecaster(request)
    working = in_thread(forecaster.forecast)
    while wait([working], _PROGRESS_SECONDS).not_done:
        if forecaster.plug_in_since and time.monotonic() - forecaster.plug_in_since > _STUCK_SECONDS:
            raise RunError(
                f"{forecaster.activity} gave no result in {_STUCK_SECONDS:g} s; is its plug-in stuck?"
            )
        on_progress(forecaster.activity)
    return working.result()


class _Forecaster:
    def __init__(self, request: Request) -> None:
        self._request, self._grid = request, request.grid
        self.activity = "the store and the budgets"
        self.plug_in_since: float | None = None

    def forecast(self) -> Forecast:
        request, grid, contents = self._request, self._grid, Contents(self._request.location)
        extending: list[float] = []
        with _timed(extending):
            contents.extend(grid)
        missing = find_backlog(contents, grid)
        to_run = sum(map(len, missing.values()))
        labels = _sampled_arm_sets(list(grid.arm_sets), list(missing))
        backlog = [position for label in labels if label in missing for position in missing[label].tolist()]
        arm_sets, notices = contents.arm_sets, list(contents.notices)
        preparing: list[float] = []
        for number, label in enumerate(labels, 1):
            self.activity = f"the hull and designs of {label}, arm set {number:,} of {len(labels):,}"
            with _timed(preparing):
                if label not in arm_sets:
                    arm_sets[label] = grid.arm_sets[label].generate()
                for kind in grid.design_kinds:
                    arm_sets[label].design(kind)
            notices += note_lines(label, arm_sets[label])
        scaled = _scaled_budgets(contents, grid, {label: arm_sets[label] for label in labels})

        for row in sort_by_search(contents, grid, backlog)[1]:
            search = RowSearch(contents, grid, arm_sets[contents.key(row[0])[0]], row)
            preparing.append(search.state.seconds_left(search.budgets, search.seconds))
            search.hand_over()  # Without a search, the cells are tried on the other sequences alone.

        costs, infeasible, stored = [], [], contents.values("progress")
        deadline = time.monotonic() + _SAMPLING_SECONDS
        for position in np.random.default_rng(0).permutation(backlog).tolist():
            key = contents.key(position)
            self.activity = f"the cell {cell_name(key)}"
            self.plug_in_since = time.monotonic() if plug_ins(grid, key) else None
            try:
                seconds, scaled_budget = _try(
                    grid.cell(arm_sets[key[0]], *key), stored[position], grid.study.trials
                )
                scaled.append(scaled_budget)
            except InfeasibleError as error:
                seconds = 0.0
                infeasible.append(str(error))
            except (Exception, SystemExit) as error:
                failure = InputError if isinstance(error, InputError) else RunError
                raise failure(f"{self.activity} fails: {failure_values(error)['note']}") from error
            costs.append(seconds)
            if len(costs) >= _FEWEST_SAMPLED and time.monotonic() > deadline:
                break
        preparation = sum(preparing) * (to_run / len(backlog) if backlog else 1)
        return Forecast(
            cells=len(grid),
            to_run=to_run,
            sampled=len(costs),
            infeasible=infeasible,
            scaled_budgets=[value for value in scaled if not np.isnan(value)],
            core_seconds=sum(extending) + preparation + to_run * sum(costs) / max(len(costs), 1),
            overhead_seconds=(
                _FIXED_SECONDS + _SECONDS_PER_ARM_SET * len(grid.arm_sets) + _SECONDS_PER_CELL * to_run
            ),
            workers=request.workers or (None if request.cluster else CPU_COUNT),
            notices=notices,
        )


def _sampled_arm_sets(labels: list[str], unfinished: list[str]) -> list[str]:
    """All the arm sets or, if they are too many, a random sample of those that have cells to run."""
    if len(labels) <= _MOST_ARM_SETS:
        return labels
    return np.random.default_rng(0).permutation(unfinished)[:_MOST_ARM_SETS].tolist()


def _scaled_budgets(contents: Contents, grid: Grid, solved: dict[str, ArmSet]) -> list[float]:
    """Each cell's T/H, or NaN where it is not known yet.

    H is the design's variance over Δ². Without the design or Δ, it is known only for the cells that have run.
    """
    variances = [solved[one].design("adjacent").value if one in solved else np.nan for one in grid.arm_sets]
    arm_sets, budgets, gaps, *_ = np.nonzero(grid.listed)
    complexities = np.take(variances, arm_sets) / np.take(grid.deltas, gaps) ** 2
    complexities = np.fmax(complexities, contents.values("complexity")[contents.listed_positions(grid)])
    return (np.take(grid.budgets, budgets) / complexities).tolist()


def _try(cell: Cell, stored: str, target: Trials) -> tuple[float, float]:
    """Runs the start of a cell. Returns the seconds that the whole would take, and its T/H."""
    spent: list[float] = []
    with _timed(spent):
        setup = set_up(cell)
        complexity = facts_of(setup).complexity
        scaled_budget, chosen = cell.budget / complexity, choose_without_annealing(setup)
        if chosen is None:  # Annealing's pilot alone would take too long here.
            return annealing_seconds(setup, target), scaled_budget
        simulation = Simulation(setup, chosen)
        before = simulation.resume(stored)
    with _timed(spent):
        progress = simulation.advance(before, target, -np.inf)  # This batch may have to load its sampler.
    if not progress.is_finished(target) and spent[-1] < _SLOW_BATCH_SECONDS:
        before = progress
        with _timed(spent):
            progress = simulation.advance(before, target, time.monotonic() + _TRIAL_SECONDS)
    if progress.is_finished(target):
        return sum(spent), scaled_budget
    wanted = float(progress.trials_wanted(target))
    if np.isinf(progress.estimate.precision):  # No trial has failed yet, so only the theory can tell.
        wanted = max(wanted, expected_trials(setup, simulation.method, complexity, target))
    seconds_per_trial = spent[-1] / max(progress.trials - before.trials, 1)
    return sum(spent) + max(wanted - progress.trials, 0) * seconds_per_trial, scaled_budget


@contextmanager
def _timed(seconds: list[float]) -> Iterator[None]:
    """Appends the time that the context took, without that of compiling, which happens only once."""
    compiling: list[float] = []
    start = time.perf_counter()
    with timing_the_compiler(compiling.append):
        yield
    seconds.append(time.perf_counter() - start - sum(compiling))
