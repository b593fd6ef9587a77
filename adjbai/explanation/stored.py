"""Explains a cell of a study's results."""

import math
from dataclasses import fields, replace
from typing import Any, cast

import xarray as xr

from adjbai.core.adversary.released_attack import stored_sequence
from adjbai.core.errors import InputError, listed
from adjbai.core.estimation.tally import Estimate
from adjbai.core.explanation.inquiry import MOST_ERRORS, Inquiry, inquire
from adjbai.core.explanation.sketch import Sketch
from adjbai.core.explanation.sketching import sketch_of
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.setup import set_up
from adjbai.core.study.fitting.one_revision import FINISHED, is_outdated
from adjbai.core.study.grid import DIMENSIONS
from adjbai.core.study.labels import trimmed_to
from adjbai.core.study.model import canonical

_ERRORS_FOR_REPORT = 200  # one run of annealing gives so many


def one_cell(results: xr.Dataset) -> xr.Dataset:
    """The only cell with a result among these, without dimensions. Raises ``InputError`` if there is none."""
    if "status" not in results or "best_arm" not in results or not set(DIMENSIONS) <= set(results.coords):
        raise InputError("expected a cell of a study's results, which are neither pooled nor a summary")
    finished = results["status"].isin(FINISHED)
    if not finished.any():
        notes = sorted(set(results["note"].values.flat) - {""})
        why = f": {listed(notes, 1)}" if notes else ""
        raise InputError(f"this cell has no result to explain{why}")
    cells = trimmed_to(results, finished)
    several = [f"{name} ({listed(cells[name].values)})" for name, size in cells.sizes.items() if size > 1]
    if several:
        raise InputError(f"choose one cell; it needs one label of {', '.join(several)}")
    if is_outdated(cells).any():
        raise InputError("this version would compute the cell otherwise; run the study again first")
    return cells.squeeze()


def inquire_stored(cell: Cell, stored: xr.Dataset, most: int = MOST_ERRORS) -> Inquiry:
    """An adversary's search does not run again, since the store has the sequence of most errors."""
    recipe, names = stored["sequence"].item(), cell.arm_set.candidate_names
    setup = set_up(cell, (stored_sequence(recipe, cell.budget),) if recipe else None)
    # Where there are several sequences, the best arm tells which of them may have given the estimate.
    fitting = [one for one in setup.instances if names[one.ranking.best] == stored["best_arm"].item()]
    known = [field.name for field in fields(Estimate) if field.name in stored]
    estimate = Estimate(**{name: stored[name].item() for name in known})
    return inquire(setup._replace(instances=fitting or setup.instances), estimate, most=most)


def with_labels(results: xr.Dataset, labels: dict[str, Any]) -> xr.Dataset:
    """The cells that have these labels. A label of None stands for any."""
    for name, label in labels.items():
        if label is not None:
            known = results[name].values
            if not (fits := known == (canonical(label) if name == "delta" else label)).any():
                raise InputError(
                    f"there is no {name.replace('_', ' ')} {label!r}; choose from {listed(known, 12)}"
                )
            results = results.isel({name: fits})
    return results


def cell_of_most_errors(results: xr.Dataset) -> xr.Dataset:
    """Each row is judged at the largest budget at which it was seen to err, since small ones tell little."""
    finished = results["status"].isin(FINISHED)
    if not finished.any():
        return one_cell(results)  # This says why.
    erred = finished & (results["log_error"] > -math.inf)
    eligible = erred if erred.any() else finished
    is_last = results["T"] == results["T"].where(eligible).max("T")
    scores = results["log_error" if erred.any() else "log_error_high"].where(eligible & is_last)
    return one_cell(results.isel(cast(dict[Any, Any], scores.argmax(...))))


def sketch_for_report(cell: Cell, stored: xr.Dataset) -> Sketch:
    """It uses few trials, and anneals only a cell that its run has annealed, so that it adds little time."""
    return sketch_of(inquire_stored(replace(cell, counted=False), stored, _ERRORS_FOR_REPORT))
