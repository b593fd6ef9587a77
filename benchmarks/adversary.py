"""How quickly the adversary finds sure failures, and how well its seeds agree, in processor time."""

import time
from collections.abc import Iterator

import adjbai
from adjbai.core.adversary.search.state import Job, SearchState
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.simulation.attacks import run_job
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from benchmarks import Timing
from tests.oracles.biased import GALLERY

STARTS = 6  # the default seconds buy several times as much


def first_starts(cell: Cell) -> SearchState:
    search = SearchState()
    for job in (Job("start", number) for number in range(STARTS)):
        search.absorb(job, run_job(cell, job))
    return search


def sure_failures() -> Iterator[Timing]:
    for algorithm, arms, budget, delta in GALLERY:
        begun = time.process_time()
        found = adjbai.drift_bias(arms, budget, delta, algorithm)
        yield Timing(algorithm.__name__, time.process_time() - begun, remark=str(found))


def five_seeds(gap: float = 0.1) -> Iterator[Timing]:
    """The constants are the search's own, so annealing adds no noise to their spread."""
    arm_set = adjbai.ArmSet(adjbai.family("soare", d=4, omega=0.5))
    environment = Environment.parse(Component("adversary"))
    complexity = arm_set.design("adjacent").value / gap**2
    for name in "p1-rage", "p1-peace", "mixed-peace", "adjacent-p1":
        begun = time.process_time()
        cells = [Cell(arm_set, 0, gap, as_algorithm(name), environment, seed) for seed in range(5)]
        constants = [complexity * min(first_starts(cell).exponents.values()) for cell in cells]
        remark = f"c from {min(constants):.3f} to {max(constants):.3f}"
        yield Timing(
            f"{STARTS} starts against {name}", (time.process_time() - begun) / len(cells), remark=remark
        )


def run() -> Iterator[Timing]:
    yield from sure_failures()
    yield from five_seeds()
