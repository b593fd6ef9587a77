"""Committing and reading 100,000 cells, beside plain xarray, which is neither atomic nor checked."""

import tempfile
from collections.abc import Iterator

import numpy as np
import xarray as xr

import adjbai
from adjbai.core.study.grid import Grid
from adjbai.storage import schema
from adjbai.storage.access.location import Location
from adjbai.storage.claim import claim_store
from adjbai.storage.writer import Writer
from adjbai.study_file.loading import load_study
from benchmarks import Timing, best_time

STUDY = {
    "T": list(range(100, 200)),
    "delta": [(1 + step) / 2000 for step in range(1000)],
    "arm_sets": {"circle": {"family": "circle", "K": 8}},
}
CELLS_PER_COMMIT = 2000


def finish_cells(writer: Writer, positions: np.ndarray, rng: np.random.Generator) -> None:
    """Records random numbers, which compress as badly as results do."""
    names = [name for name, one in schema.CELL_VARIABLES.items() if isinstance(one.fill, float)]
    for position, numbers in zip(positions.tolist(), rng.random((len(positions), len(names))), strict=True):
        row = dict(zip(names, numbers.tolist(), strict=True))
        progress = str(numbers[:6].tolist())
        writer.record(position, row | {"status": "done", "trials": position, "progress": progress})


def run() -> Iterator[Timing]:
    grid, rng = Grid(load_study(STUDY)), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        store, plain = f"{folder}/study.zarr", f"{folder}/plain.zarr"
        with claim_store(Location(store), grid) as claim:
            writer = Writer(claim)
            writer.extend(grid)
            finish_cells(writer, np.arange(len(grid)), rng)
            writer.commit()

            def commit() -> None:
                finish_cells(writer, rng.integers(len(grid), size=CELLS_PER_COMMIT), rng)
                writer.commit()

            seconds = best_time(commit)
        cells = adjbai.open_results(store).assign(adjbai.open_results(store, "progress"))
        baseline = best_time(lambda: cells.to_zarr(plain, mode="w", consolidated=False))
        yield Timing(f"commit {CELLS_PER_COMMIT:,} of {len(grid):,} cells", seconds, "to_zarr", baseline)
        seconds = best_time(lambda: adjbai.open_results(store))
        yield Timing("open_results", seconds, "open_zarr", best_time(lambda: xr.open_zarr(store).load()))
