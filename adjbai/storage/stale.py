"""What a run does about stored results of another revision than its own."""

import numpy as np

from adjbai.core.errors import counted, listed
from adjbai.core.revisions import NO_REVISION, current_revision
from adjbai.core.study.fitting.one_revision import changes_since
from adjbai.core.study.grid import Grid
from adjbai.storage.contents import Contents
from adjbai.storage.snapshots.migration import later_version_error

_KEPT = "The run keeps them in the store as `superseded`, and computes them anew."


def supersede_stale(contents: Contents, grid: Grid) -> None:
    """Sets aside the study's cells and arm sets that a change has outdated, and leaves a notice of it.

    Afterwards each of the study's cells that has no result carries the revision of this code. Cells that the
    study does not list keep theirs if they were begun, and have none otherwise. Raises ``InputError`` if the
    study lists anything of a newer revision.
    """
    positions, revisions = contents.listed_positions(grid), contents.values("revision")
    of_arm_sets = [one for label, one in contents.arm_set_revisions.items() if label in grid.arm_sets]
    if (newest := max([revisions[positions].max(), *of_arm_sets])) > current_revision():
        raise later_version_error(contents.location, f"the study's results there reach revision {newest}")

    results, is_listed = contents.results, np.isin(np.arange(len(revisions)), positions)
    is_begun = (contents.values("status") != "pending") | (contents.values("trials") > 0)
    is_outdated, reasons = np.zeros_like(is_begun), []
    for change, cells in changes_since(results):
        is_outdated |= cells.values.ravel()
        if (cells.values.ravel() & is_begun & is_listed).any():
            reasons.append(change.reason)
    arm_sets = contents.outdated_arm_sets(grid)
    on_old_hull = results["arm_set"].isin(arm_sets).broadcast_like(results["status"]).values.ravel()
    # A cell that only its hull outdates goes even if it is not listed, since nothing would show it later.
    is_stale = is_begun & np.where(is_outdated, is_listed, on_old_hull)
    if is_stale.any() or arm_sets:
        contents.supersede(np.flatnonzero(is_stale), arm_sets)
        contents.notices.append(_notice(revisions[is_stale], arm_sets, reasons))

    has_result = (contents.values("status") == "infeasible") | (contents.values("trials") > 0)
    recorded = np.where(is_begun & ~is_stale, revisions, NO_REVISION)
    contents.record_revisions(np.where(is_listed & ~has_result, current_revision(), recorded))


def begin_anew(contents: Contents, positions: list[int]) -> None:
    """Sets aside cells of an older revision that need more trials.

    Their estimates hold, but this code may choose another sampler or find another worst sequence for them,
    and then its trials could not be added to theirs.
    """
    contents.supersede(np.array(positions), ())
    for position in positions:
        contents.record(position, {"revision": current_revision()})
    contents.notices.append(
        f"An earlier version began {counted(len(positions), 'cell')} that this study wants more trials of, "
        f"and the trials of two versions are never added up. {_KEPT}"
    )


def _notice(cell_revisions: np.ndarray, arm_sets: list[str], reasons: list[str]) -> str:
    stale = []
    if len(cell_revisions):
        numbers = " or ".join(map(str, np.unique(cell_revisions)))
        stale.append(f"{counted(len(cell_revisions), 'cell')} of revision {numbers}")
    if arm_sets:
        stale.append(f"the hulls and designs of {listed(arm_sets)}")
    why = f" What has changed: {'; '.join(reasons)}." if reasons else ""
    return f"The store holds results of an older revision: {', and '.join(stale)}.{why} {_KEPT}"
