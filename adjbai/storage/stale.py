"""What a run does about stored results of another revision than its own."""

import numpy as np

from adjbai.core.errors import listed
from adjbai.core.revisions import NO_REVISION, arm_set_revision, cell_revision
from adjbai.core.study.grid import Grid
from adjbai.storage.contents import Contents
from adjbai.storage.snapshots.migration import later_version_error


def supersede_stale(contents: Contents, grid: Grid) -> None:
    """Sets aside the study's cells and arm sets that are of an older revision, and leaves a notice of it.

    Afterwards each of the study's cells carries the revision of this code. Cells that the study does not list
    keep theirs if they were begun, and have none otherwise. Raises ``InputError`` if the study lists anything
    of a newer revision.
    """
    positions = contents.listed_positions(grid)
    # The last two dimensions are the algorithm and the environment, so this broadcasts over the others.
    revisions = np.array(
        [
            [cell_revision(algorithm, environment.kind) for environment in grid.environments.values()]
            for algorithm in grid.algorithms.values()
        ]
    )
    wanted = np.broadcast_to(revisions, grid.listed.shape)[grid.listed]
    stored = contents.values("revision")[positions]
    of_arm_sets = {label: one for label, one in contents.arm_set_revisions.items() if label in grid.arm_sets}

    newer = [*stored[stored > wanted], *(one for one in of_arm_sets.values() if one > arm_set_revision())]
    if newer:
        raise later_version_error(contents.location, f"the study's results there reach revision {max(newer)}")

    is_begun = (contents.values("status") != "pending") | (contents.values("trials") > 0)
    is_stale = is_begun[positions] & (stored < wanted)
    stale_arm_sets = [label for label, one in of_arm_sets.items() if one < arm_set_revision()]
    if is_stale.any() or stale_arm_sets:
        contents.supersede(positions[is_stale], stale_arm_sets)
        contents.notices.append(_notice(stored[is_stale], stale_arm_sets))
    recorded = np.where(is_begun, contents.values("revision"), NO_REVISION)
    recorded[positions] = wanted
    contents.record_revisions(recorded)


def _notice(cell_revisions: np.ndarray, arm_sets: list[str]) -> str:
    stale = []
    if len(cell_revisions):
        cells = "1 cell" if len(cell_revisions) == 1 else f"{len(cell_revisions):,} cells"
        stale.append(f"{cells} of revision {' or '.join(map(str, np.unique(cell_revisions)))}")
    if arm_sets:
        stale.append(f"the hulls and designs of {listed(arm_sets)}")
    return (
        f"The store holds results of an older revision: {', and '.join(stale)}. "
        "The run keeps them in the store as `superseded`, and computes them anew."
    )
