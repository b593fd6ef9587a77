"""A study's results computed in this process, for tests of what comes after the trials."""

import itertools
from dataclasses import asdict

import numpy as np
import xarray as xr

from adjbai.core.simulation.simulation import Simulation
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.inputs.study_file import load_study


def arm_set_of(source):
    return source.generate()


def local_results(study):
    grid = Grid(load_study(study))
    arm_sets = {label: arm_set_of(source) for label, source in grid.arm_sets.items()}
    cells = []
    for label, *rest in itertools.product(*grid.labels.values()):
        simulation = Simulation(grid.cell(arm_sets[label], label, *rest))
        progress = simulation.finish(grid.study.trials)
        status = {"status": progress.status(grid.study.trials), "note": "", "error": progress.estimate.error}
        cells.append(asdict(simulation.facts) | asdict(progress.estimate) | status)
    shape = [len(labels) for labels in grid.labels.values()]
    return xr.Dataset(
        {name: (DIMENSIONS, np.reshape([cell[name] for cell in cells], shape)) for name in cells[0]},
        grid.labels,
    )
