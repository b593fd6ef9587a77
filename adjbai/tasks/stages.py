"""The stages of a study as Prefect tasks. They run in the driver and hand the computing to Dask."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import takewhile
from typing import TypeVar

import xarray as xr
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from adjbai.core.arm_set import ArmSet
from adjbai.core.design.optimal import Design
from adjbai.core.study.grid import Grid
from adjbai.report.summary import summarize
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.scheduling.arm_set_groups import small_groups
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.scheduler import Scheduler
from adjbai.runtime.scheduling.searches import RowSearch, run_searches
from adjbai.runtime.scheduling.shards import prepare_arm_sets

Item = TypeVar("Item")

# The store is the only memory, so Prefect keeps no results.
stage = partial(task, cache_policy=NO_CACHE, persist_result=False)


@stage(name="generate arm set", task_run_name="generate arm set {label}")
def generate_arm_set(label: str, grid: Grid) -> ArmSet:
    return grid.arm_sets[label].generate()


@stage(name="compute adjacency", task_run_name="compute adjacency of {label}")
def compute_adjacency(
    label: str, arm_set: ArmSet, workers: Workers, on_part: Callable[[int, int], None]
) -> ArmSet:
    graph = workers.direct(arm_set.find_graph, on_part)
    get_run_logger().info(
        "%d arms, %d vertices, %d edges", len(arm_set), len(graph.vertices), len(graph.edges)
    )
    return arm_set


@stage(name="solve design", task_run_name="solve {kind} design of {label}")
def solve_design(label: str, kind: str, solving: Future[Design], workers: Workers) -> Design:
    design = workers.result(solving)
    get_run_logger().info("worst variance %.9g, and none is below %.9g", design.value, design.lower_bound)
    return design


@stage(name="prepare arm sets", task_run_name="prepare small arm sets")
def prepare_small_arm_sets(
    labels: list[str],
    if_small: Callable[[str], ArmSet | None],
    kinds: list[str],
    workers: Workers,
    on_prepared: Callable[[str, ArmSet], None],
) -> None:
    """Finds the hulls and designs of many arm sets at once. It leaves out large ones and any that fail."""
    small = ((label, arm_set) for label in _in_time(labels, workers) if (arm_set := if_small(label)))
    tasks = (partial(prepare_arm_sets, group, kinds) for group in small_groups(small))
    for _, future in workers.as_completed(tasks):
        prepared = {} if future.exception() else future.result()
        for label, arm_set in prepared.items():
            on_prepared(label, arm_set)


@stage(name="search for attacks", task_run_name="search for the adversary's attacks")
def search_for_attacks(
    searches: list[RowSearch],
    workers: Workers,
    outlook: Outlook,
    on_failure: Callable[[RowSearch, BaseException], None],
) -> None:
    run_searches(searches, workers, outlook, on_failure)


@stage(name="run trials", task_run_name="run trials")
def run_trials(scheduler: Scheduler, positions: list[int]) -> None:
    scheduler.run(positions)
    get_run_logger().info("%d shards", scheduler.shards)


@stage(name="fit", task_run_name="fit constants")
def fit_constants(results: xr.Dataset) -> xr.Dataset:
    return summarize(results)


def _in_time(items: list[Item], workers: Workers) -> Iterator[Item]:
    return takewhile(lambda _: time.monotonic() < workers.deadline, items)
