"""A study's results computed in this process, for tests of what comes after the trials."""

import json
from dataclasses import asdict

import numpy as np
import xarray as xr

from adjbai.core.errors import InfeasibleError
from adjbai.core.revisions import current_revision
from adjbai.core.study.grid import Grid
from adjbai.core.study.labels import with_options
from adjbai.runtime.scheduling.shards import failure_values, progress_values
from adjbai.storage.schema import CELL_VARIABLES
from adjbai.study_file.loading import load_study
from tests.cells import Stages


def arm_set_of(source):
    return source.generate()


def empty_results(grid):
    results = xr.Dataset(coords=grid.labels, attrs={"study": json.dumps(grid.study.description())})
    results.attrs["meanings"] = json.dumps(grid.meanings())
    results.attrs["budget_units"] = json.dumps(grid.budget_units)
    return with_options(
        results.assign({name: one.filled(results.sizes) for name, one in CELL_VARIABLES.items()})
    )


def local_results(study):
    grid = Grid(load_study(study))
    arm_sets = {label: arm_set_of(source) for label, source in grid.arm_sets.items()}
    grid.measure(arm_sets)
    results, axes = empty_results(grid), list(grid.labels.values())
    arrays = {name: results[name].values for name in CELL_VARIABLES}
    for index in np.argwhere(grid.listed).tolist():
        key = [labels[position] for labels, position in zip(axes, index, strict=True)]
        cell = grid.cell(arm_sets[key[0]], *key)
        try:
            simulation, target = Stages(cell), grid.study.trials
            row = asdict(simulation.facts) | progress_values(simulation.finish(target), target)
        except InfeasibleError as error:
            row = failure_values(error)
        row["revision"] = current_revision()
        for name in row.keys() & arrays.keys():
            arrays[name][*index] = row[name]
    return results
