"""The explanations that a run leaves in its store, so that a report can draw them and run no plug-in."""

import json
from typing import Any

import xarray as xr

from adjbai.core.explanation.sketch import Sketch
from adjbai.core.fingerprint import fingerprint
from adjbai.core.study.grid import DIMENSIONS
from adjbai.storage.schema import Key

SKETCHES = "explanations"  # the attribute of the results


def key_of(cell: xr.Dataset) -> Key:
    key: Any = tuple(cell[name].item() for name in DIMENSIONS)
    return key


def stamp_of(cell: xr.Dataset) -> str:
    """A digest of the cell's labels, meaning and result. A sketch holds for as long as these do."""
    meanings = json.loads(cell.attrs["meanings"])
    meant = [meanings[name][cell[name].item()] for name in ("algorithm", "environment")]
    return fingerprint([key_of(cell), meant, cell["log_error"].item(), cell["trials"].item()])


def as_attribute(sketches: list[tuple[xr.Dataset, Sketch]]) -> str:
    entries = [{"cell": key_of(cell), "stamp": stamp_of(cell), "sketch": sketch} for cell, sketch in sketches]
    return json.dumps(entries, separators=(",", ":"), ensure_ascii=False)


def stored_sketches(results: xr.Dataset) -> list[tuple[xr.Dataset, Sketch]]:
    """Each cell of these results whose sketch still holds, with that sketch."""
    found = []
    for entry in json.loads(results.attrs.get(SKETCHES, "[]")):
        labels = dict(zip(DIMENSIONS, entry["cell"], strict=True))
        places = {name: results.indexes[name].get_indexer([label])[0] for name, label in labels.items()}
        if min(places.values()) < 0:  # the results lack that cell
            continue
        if stamp_of(cell := results.isel(places)) == entry["stamp"]:
            found.append((cell, Sketch.from_data(entry["sketch"])))
    return found
