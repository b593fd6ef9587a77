"""The functions that Dask workers run. They need neither Prefect, nor the store, nor the study's files."""

import pickle
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from adjbai.core.adversary.search.state import Job, Result
from adjbai.core.algorithms.steps.interface import fallback_warning
from adjbai.core.arm_set import ArmSet
from adjbai.core.compiled.clock import work_clock
from adjbai.core.errors import InfeasibleError, InputError, RunError, with_notes
from adjbai.core.simulation.attacks import run_job
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.choice import AWAITING_PILOTS, choose_without_annealing, follow
from adjbai.core.simulation.costs import annealing_seconds
from adjbai.core.simulation.facts import facts_of
from adjbai.core.simulation.progress import Batch, Progress, Tallies, Trials
from adjbai.core.simulation.setup import set_up
from adjbai.core.simulation.simulation import Simulation
from adjbai.core.study.grid import Grid
from adjbai.runtime.scheduling.memory import bytes_needed
from adjbai.runtime.scheduling.timed_trials import TimedTrials
from adjbai.storage.schema import CellValues, Key

_KEPT_SIMULATIONS = 4  # This bounds the memory that a worker's prepared cells hold.
_LONGEST_NOTE = 500  # An error's message could otherwise swell the store, once for every cell.
_AWAITING_PILOTS = pickle.dumps(AWAITING_PILOTS)

# Preparing a cell can take longer than a shard, so unfinished cells stay prepared until their run ends.
_prepared: WeakKeyDictionary[Grid, dict[str, Simulation]] = WeakKeyDictionary()


class Cost(NamedTuple):
    """The seconds that a piece of work on a cell took, and a guess at those that the cell still needs."""

    spent: float = 0.0
    left: float = 0.0
    ends_as_bound: bool = False  # whether its trials will probably run out before any errs


NO_COST = Cost()


class CellUpdate(NamedTuple):
    values: CellValues
    cost: Cost = NO_COST
    seconds_per_trial: float = 0.0  # The scheduler uses this measurement to split an unfinished cell.
    warning: Warning | None = None  # Nobody sees a worker's own warnings, so the driver repeats this one.
    choice: bytes = b""  # An unfinished cell's `Choice`, pickled so that the driver need not load numba.


class Drawn(NamedTuple):
    tallies: list[Tallies]
    seconds: float


OnCell = Callable[[Key, list[CellUpdate]], None]  # It gets the cell that begins, and the updates so far.


def prepare_arm_sets(arm_sets: Mapping[str, ArmSet], kinds: list[str]) -> dict[str, ArmSet]:
    """Finds the hulls and designs of small arm sets. One that fails is left out, to be tried on its own."""
    prepared = {}
    for label, arm_set in arm_sets.items():
        with suppress(Exception):
            for kind in kinds:
                arm_set.design(kind)
            prepared[label] = arm_set
    return prepared


def advance_cells(
    grid: Grid,
    arm_sets: Mapping[str, ArmSet],
    cells: list[tuple[Key, str, bytes]],
    seconds: float,
    on_cell: OnCell,
) -> list[CellUpdate]:
    """Runs cells on from their stored progress until the time is up. Those not reached get no update.

    Each cell is its key, its progress, and the ``choice`` of its last update, if it has had one.
    """
    updates: list[CellUpdate] = []
    deadline = time.monotonic() + seconds
    for key, stored, choice in cells:
        on_cell(key, updates)
        try:
            updates.append(advance_cell(grid, arm_sets[key[0]], key, stored, choice, deadline, seconds))
        except (Exception, SystemExit) as error:
            updates.append(CellUpdate(failure_values(error)))
        if time.monotonic() >= deadline:
            break
    return updates


def advance_cell(
    grid: Grid, arm_set: ArmSet, key: Key, stored: str, choice: bytes, deadline: float, seconds: float
) -> CellUpdate:
    """Without a ``choice`` this is a first look. It goes on only if the cell needs at most ``seconds``."""
    target, begun = grid.study.trials, work_clock()
    simulation = _take_kept(grid, key)
    if choice:
        simulation = simulation or _following(grid, arm_set, key, choice)
    else:
        setup = set_up(grid.cell(arm_set, *key))
        chosen = choose_without_annealing(setup)
        if not chosen and (left := annealing_seconds(setup, target)) > seconds:
            waiting: CellValues = {"status": "pending", "complexity": setup.complexity}
            return CellUpdate(waiting, Cost(work_clock() - begun, left), choice=_AWAITING_PILOTS)
        simulation = Simulation(setup, chosen or follow(setup, AWAITING_PILOTS))
    facts = vars(facts_of(simulation.setup)) if choice in (b"", _AWAITING_PILOTS) else {}
    # A cell that was slow to prepare gets as long again for its trials.
    until = max(deadline, time.monotonic() + min(work_clock() - begun, seconds))
    trials = TimedTrials(simulation, simulation.resume(stored), target)
    if not choice:
        trials.take_first_look()
    if choice or trials.seconds_left() <= seconds:
        trials.advance(until)
    values = facts | progress_values(trials.progress, target)
    cost = Cost(work_clock() - begun, trials.seconds_left(), trials.ends_as_bound())
    update = CellUpdate(values, cost, trials.seconds_each, fallback_warning(simulation.setup.algorithm))
    if values["status"] != "pending":
        return update
    _keep_simulation(grid, key, simulation)
    return update._replace(choice=pickle.dumps(simulation.choice))


def draw_batches(
    grid: Grid, arm_sets: Mapping[str, ArmSet], key: Key, choice: bytes, batches: list[Batch], on_cell: OnCell
) -> Drawn | CellValues:
    """Runs some batches of a cell that several workers share. If the cell fails, this returns its values."""
    on_cell(key, [])
    try:
        simulation = _take_kept(grid, key) or _following(grid, arm_sets[key[0]], key, choice)
        start = work_clock()
        tallies = [simulation.run(batch) for batch in batches]
    except (Exception, SystemExit) as error:
        return failure_values(error)
    _keep_simulation(grid, key, simulation)
    return Drawn(tallies, work_clock() - start)


def advance_search(cell: Cell, job: Job, saved: str, seconds: float) -> Result:
    """Works on a job of an adversary's search for about so long."""
    try:
        return run_job(cell, job, saved, time.monotonic() + seconds)
    except SystemExit as error:  # A plug-in's exit would end the worker.
        raise RunError(failure_values(error)["note"]) from None


def progress_values(progress: Progress, target: Trials) -> CellValues:
    estimate = progress.result(target)
    state = {"status": progress.status(target), "progress": progress.to_json()}
    of_sequence = {"best_arm": progress.best_arm, "sequence": progress.recipe}
    return vars(estimate) | {"error": estimate.error} | of_sequence | state


def failure_values(error: BaseException) -> CellValues:
    reason = with_notes(error)
    if not isinstance(error, InputError | RunError):
        reason = f"{type(error).__name__}: {reason}"
    status = "infeasible" if isinstance(error, InfeasibleError) else "failed"
    return {"status": status, "note": reason[:_LONGEST_NOTE].encode(errors="replace").decode()}


def _following(grid: Grid, arm_set: ArmSet, key: Key, choice: bytes) -> Simulation:
    setup = set_up(grid.cell(arm_set, *key))
    return Simulation(setup, follow(setup, pickle.loads(choice)))


def _take_kept(grid: Grid, key: Key) -> Simulation | None:
    """Removes the cell from the cache while it is in use, so that no two threads run it at once."""
    # The cache holds the key as text, because a gap of NaN would not equal itself.
    kept = _prepared.get(grid, {})
    simulation = kept.pop(repr(key), None)
    if bytes_needed(grid, key):  # The scheduler has allowed for one large cell in each thread.
        kept.clear()
    return simulation


def _keep_simulation(grid: Grid, key: Key, simulation: Simulation) -> None:
    kept = _prepared.setdefault(grid, {})
    kept[repr(key)] = simulation
    for oldest in list(kept)[:-_KEPT_SIMULATIONS]:
        kept.pop(oldest, None)
