"""The dry run's estimate of a study's computing, beside that computing itself on one core."""

import math
import tempfile
from collections.abc import Iterator
from typing import Any

from adjbai.core.compiled.clock import work_clock
from adjbai.core.simulation.attacks import run_job
from adjbai.runtime.dry_run import forecast
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling.searches import RowSearch, sort_by_search
from adjbai.runtime.scheduling.shards import advance_cells
from adjbai.storage.contents import Contents
from benchmarks import Timing

BASIS, CIRCLE = {"family": "basis", "d": 5}, {"family": "circle", "K": 7}
SPHERE = {"family": "sphere", "K": 14, "d": 3, "seed": 2}
STOPPING = {"name": "tracking", "design": "uniform", "stop_risk": 0.1}
ENEMY = {"kind": "adversary", "seconds": 15}
WORST, ROUGH = {"kind": "worst-drift"}, {"precision": 0.2}
# Each has the algorithms, the arms, T, Δ, the environment and the trials.
STUDIES: dict[str, tuple[Any, ...]] = {
    "annealed, rejects on 12 arms": ("successive-rejects", BASIS | {"d": 12}, [30_000, 300_000], 0.2, {}, {}),
    "annealed, gse under a wave": ("gse", CIRCLE, [100_000, 400_000], 0.2, {"kind": "sinusoid"}, {}),
    "annealed, p1-rage": ("p1-rage", CIRCLE, [4000, 16_000], 0.2, {}, {}),
    "annealed, worst drift": (["mixed-peace", "adjacent-p1"], BASIS, [3000, 12_000], 0.2, WORST, ROUGH),
    "adversary, mixed-peace": ("mixed-peace", BASIS, [1000, 8000], 0.2, ENEMY, {}),
    "adversary, halving": ("sequential-halving", BASIS, [2000, 4000, 8000], 0.2, ENEMY, {}),
    "adversary, ucb-e": ("ucb-e", BASIS, [500], 0.3, ENEMY, {}),
    "steps, common errors": (["lingape", "top-two"], SPHERE, [300, 1500], 0.05, {}, {}),
    "steps, annealed": ("ucb-e", BASIS, [3000], 0.4, {}, ROUGH),
    "steps, to the allowance": ("lingape", SPHERE, [100_000], 0.1, {}, {"seconds": 5}),
    "steps that stop": (STOPPING, BASIS | {"d": 3}, [10**6], 0.5, {}, {"precision": 0.1}),
}  # fmt: skip


def computing_seconds(request: Request) -> float:
    grid, contents, begun = request.grid, Contents(request.location), work_clock()
    contents.extend(grid)
    arm_sets = {label: source.generate() for label, source in grid.arm_sets.items()}
    positions = contents.listed_positions(grid).tolist()
    for row in sort_by_search(contents, grid, positions)[1]:
        search = RowSearch(contents, grid, arm_sets["arms"], row)
        while jobs := search.jobs():
            search.absorb(jobs[0], run_job(search.cell, jobs[0]))
        search.hand_over()
    cells = [(contents.key(position), "", b"") for position in positions]
    advance_cells(grid, arm_sets, cells, math.inf, lambda *_: None)
    return work_clock() - begun


def run() -> Iterator[Timing]:
    for case, (algorithms, arms, budgets, delta, environment, trials) in STUDIES.items():
        study = {"algorithms": algorithms, "T": budgets, "delta": delta, "trials": trials}
        study |= {"arm_sets": {"arms": arms}, "environments": {"one": {"kind": "stationary"} | environment}}
        with tempfile.TemporaryDirectory() as folder:
            begun = work_clock()
            expected = forecast(Request(study, f"{folder}/out.zarr"), lambda _: None).core_seconds
            remark = f"the dry run takes {work_clock() - begun:.1f} s"
            yield Timing(
                case, computing_seconds(Request(study, f"{folder}/out.zarr")), "expected", expected, remark
            )
