"""Which of a study's cells a store still lacks."""

import copy

import numpy as np

from adjbai.core.revisions import current_revision
from adjbai.core.simulation.progress import Progress, Trials
from adjbai.core.study.grid import Grid
from adjbai.storage.contents import Contents
from adjbai.storage.meanings import require_same
from adjbai.storage.snapshots.migration import later_version_error
from adjbai.storage.stale import begin_anew, supersede_stale


def find_backlog(contents: Contents, grid: Grid) -> dict[str, np.ndarray]:
    """The positions of the cells to run, by arm set, for a store that has been extended for ``grid``.

    Outdated results are set aside first. The other stored cells are judged by this study's
    target, and failed ones are tried again.
    """
    supersede_stale(contents, grid)
    _reconcile_arm_sets(contents, grid)
    positions = contents.listed_positions(grid)
    statuses, progress = contents.values("status"), contents.values("progress")
    is_older, unfinished = contents.values("revision") < current_revision(), []
    searched = contents.values("search_seconds")
    for position in positions[statuses[positions] != "infeasible"].tolist():
        stored = progress[position]
        try:
            status = _status(Progress.from_json(stored), grid.study.trials) if stored else "pending"
        except TypeError as error:
            raise later_version_error(contents.location, "its cells have tallies of a new kind") from error
        if not np.isnan(searched[position]) and searched[position] < _seconds(contents, grid, position):
            status = "pending"
        if status == "pending" and is_older[position]:
            unfinished.append(position)
        elif status != statuses[position]:
            note = "" if status == "pending" else Progress.from_json(stored).result(grid.study.trials).note
            contents.record(position, {"status": status, "note": note})
    if unfinished:
        begin_anew(contents, unfinished)
    grid_positions = contents.positions(grid.labels)
    pending = (contents.values("status")[grid_positions] == "pending") & grid.listed
    return {
        label: cells[wanted]
        for label, cells, wanted in zip(grid.arm_sets, grid_positions, pending, strict=True)
        if wanted.any()
    }


def _seconds(contents: Contents, grid: Grid, position: int) -> float:
    return grid.environments[contents.key(position)[4]].search_seconds


def _status(progress: Progress, target: Trials) -> str:
    return "pending" if target.shares and not progress.has_shares else progress.status(target)


def _reconcile_arm_sets(contents: Contents, grid: Grid) -> None:
    """A family's code can change while its name and options stay. The arms' names are free to change."""
    changed = []
    for label, stored in contents.arm_sets.items():
        if source := grid.arm_sets.get(label):
            now = source.generate()
            if not (_are_same(now.arms, stored.arms) and _are_same(now.candidates, stored.candidates)):
                changed.append(f"arm set {label!r}: its family now gives other arms")
            elif (now.names, now.candidate_names) != (stored.names, stored.candidate_names):
                renamed = copy.copy(stored)
                renamed.names, renamed.candidate_names = now.names, now.candidate_names
                contents.record_arm_set(label, renamed)
                new_names = dict(zip(stored.candidate_names, now.candidate_names, strict=True))
                contents.rename_best_arms(label, new_names)
    require_same(changed, contents.location)


def _are_same(rows: np.ndarray, stored: np.ndarray) -> bool:
    """Another machine's sines and square roots may differ in the last digit."""
    return rows.shape == stored.shape and np.allclose(rows, stored, 1e-12, 1e-14)
