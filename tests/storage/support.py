"""Ways to write a store without a server or a cluster."""

import math
import shutil
from contextlib import contextmanager
from pathlib import Path

import fsspec
import xarray as xr

from adjbai.core.study.grid import Grid
from adjbai.report.summary import summarize
from adjbai.runtime.scheduling.backlog import find_backlog
from adjbai.runtime.scheduling.searches import RowSearch, sort_by_search
from adjbai.runtime.scheduling.shards import advance_cells, advance_search
from adjbai.storage.access.location import Location
from adjbai.storage.access.lock import LOCK
from adjbai.storage.claim import claim_store
from adjbai.storage.contents import Contents
from adjbai.storage.last_study import last_study
from adjbai.storage.writer import Writer
from adjbai.study_file.loading import load_study
from tests.local_study import arm_set_of

# Version 0.1.0 ran this study into format-1-mixed.tar.gz. Version 0.2.0, which had revised Successive
# Rejects, then added T = 150, 250 and 300 for `basis`, with G-BAI too, labelled "<missing>".
MIXED_STUDY = {
    "T": [2, 100, 200, 400],
    "delta": [0.3],
    "algorithms": ["adjacent-bai", "successive-rejects"],
    "arm_sets": {
        "basis": {"family": "basis", "d": 3},
        "kite": {"arms": [[1, 0], [0, 1], [-0.5, 0.25], [0.5, -0.75]], "names": ["a", "b", "c", "d"]},
    },
    "environments": {
        "calm": {"kind": "stationary"},
        "worst": {"kind": "worst-drift"},
        "pair": {"kind": "hard-pair"},
    },
    "trials": {"max": 20000},
}
STUDY = {"T": [10, 20], "delta": [0.1], "arm_sets": {"c": {"family": "circle", "K": [8, 16]}}}


@contextmanager
def writing(store, **changes):
    grid = Grid(load_study(STUDY | changes))
    with claim_store(Location(store), grid) as claim:
        writer = Writer(claim)
        writer.extend(grid)
        yield writer


def stamp(writer, number):
    """Commits ``number`` to several variables of every cell, so that a mixed snapshot shows."""
    for position in range(writer.values("status").size):
        row = {"trials": number, "failures": number, "error": float(number), "note": str(number)}
        writer.record(position, row | {"status": "done", "progress": str(number)})
    writer.commit()


def stamp_of(cells):
    numbers = {
        int(value) for name in ("trials", "failures", "error", "note") for value in cells[name].values.flat
    }
    assert len(numbers) == 1
    return numbers.pop()


def search_here(search):
    while jobs := search.jobs():
        search.absorb(jobs[0], advance_search(search.cell, jobs[0], search.state.saved(jobs[0]), 1e9))
    search.hand_over()


def run_here(store, study, most_cells=math.inf):
    """Does what a run does, and returns its notices. After ``most_cells`` it stops as if it were killed."""
    grid = Grid(load_study(study))
    with claim_store(Location(store), grid) as claim:
        writer = Writer(claim)
        writer.extend(grid)
        for label, positions in find_backlog(writer, grid).items():
            for position in positions.tolist():
                if (most_cells := most_cells - 1) < 0:
                    writer.commit()
                    return writer.notices
                arm_set = writer.arm_sets.get(label) or arm_set_of(grid.arm_sets[label])
                if sort_by_search(writer, grid, [position])[1]:
                    search_here(RowSearch(writer, grid, arm_set, [position]))
                cell = writer.key(position), writer.values("progress")[position], b""
                (update,) = advance_cells(grid, {label: arm_set}, [cell], 1e9, lambda *_: None)
                writer.record(position, update.values)
                writer.record_arm_set(label, arm_set)
        writer.record_summary(summarize(last_study(writer.results)))
        writer.commit()
    return writer.notices


def to_run(store, study):
    """Whether a run would compute each cell, found as a dry run finds it."""
    grid, contents = Grid(load_study(study)), Contents(Location(store))
    contents.extend(grid)
    backlog = find_backlog(contents, grid)
    wanted = xr.zeros_like(contents.results["status"], bool)
    wanted.values.flat[[position for some in backlog.values() for position in some]] = True
    return wanted


def released_store(name, folder):
    """Unpacks a store that a release wrote. Never write it anew: later releases must open this one."""
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.tar.gz"), folder, filter="data")
    return folder / f"{name}.zarr"


def files_of(store):
    files, path = fsspec.url_to_fs(str(store))
    return {name: files.cat_file(name) for name in files.find(path) if not name.endswith(LOCK)}
