"""The adversary's search as a stage. One search serves a row of cells, which differ only in T."""

import json
import math
from dataclasses import replace

from adjbai.core.adversary.search.arena import Task
from adjbai.core.adversary.search.bias import UNKNOWN_BIAS, Bias
from adjbai.core.adversary.search.state import Findings, Job, Result, SearchState, work_on
from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.catalogue import ALGORITHMS, parts_of, prepare
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.errors import InfeasibleError
from adjbai.core.revisions import search_revision
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.checks.leaks import require_no_leak
from adjbai.core.waiting import report


def needs_search(algorithm: Component, environment: Environment) -> bool:
    """Where every order of the pulls is equally likely, ``worst-drift`` minimises the exact rate already.

    That holds only for linear means. The oracle cannot be searched, since it must be told each mean.
    """
    if environment.kind.name != "adversary":
        return False
    parts = parts_of(algorithm)
    if parts is None:
        return True
    is_solved = parts.order.is_exchangeable and environment.noise.is_linear
    return not (is_solved or parts.design.needs_mean)


def run_job(cell: Cell, job: Job, saved: str = "", deadline: float = math.inf) -> Result:
    """Works on a job of the cell's row. It uses none of the random numbers that the cells use."""
    try:
        return work_on(_task(cell), job, saved, _without_budget(cell).stream, deadline)
    except InfeasibleError:
        if job.kind != "bias":
            raise
        return UNKNOWN_BIAS  # The cell of this budget will say why. The others may still run.


def bias_of(cell: Cell) -> Bias:
    """The first job of the cell's search, on its own."""
    report("the search for the worst drift")
    found = work_on(_task(cell), Job("bias", cell.budget), "", _without_budget(cell).stream)
    assert isinstance(found, Bias)
    return found


def search(cell: Cell) -> Findings:
    """Runs the whole search for one cell, in this process."""
    state, seconds = SearchState(), cell.environment.search_seconds
    while jobs := state.jobs([cell.budget], seconds):
        whole = state.seconds_left([cell.budget], seconds)
        for job in jobs:
            report("the adversary's search", 1 - state.seconds_left([cell.budget], seconds) / whole)
            state.absorb(job, run_job(cell, job))
    return state.findings(cell.budget, seconds)


def with_attacks(cell: Cell) -> Cell:
    """The cell with the findings of its search, which runs now if it is needed."""
    if cell.findings is None and needs_search(cell.algorithm, cell.environment):
        return replace(cell, findings=search(cell))
    return cell


def as_stored(cell: Cell, state: SearchState) -> str:
    return json.dumps({"search": _identity(cell), "state": state.to_json()})


def from_stored(cell: Cell, text: str) -> SearchState | None:
    """None unless the text holds the state of this very search."""
    stored = json.loads(text or "{}")
    return SearchState.from_json(stored["state"]) if stored.get("search") == _identity(cell) else None


def _task(cell: Cell) -> Task:
    def prepare_for(budget: int) -> Algorithm:
        algorithm = prepare(cell.algorithm, Problem(cell.arm_set, budget))
        if cell.algorithm.name not in ALGORITHMS:
            require_no_leak(algorithm, cell.algorithm.options)
        return algorithm

    environment = cell.environment
    gap = environment.gap_for(cell.delta)
    return Task(cell.arm_set, gap, environment.noise, environment.epsilon, prepare_for)


def _identity(cell: Cell) -> list[str | int]:
    return [_without_budget(cell).key, cell.seed, search_revision(cell.algorithm, cell.environment.kind)]


def _without_budget(cell: Cell) -> Cell:
    return replace(cell, budget=0)
