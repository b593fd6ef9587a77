"""What follows the trials of a study of 100,000 cells, on made-up results, beside plain xarray."""

import contextlib
import io
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import log_ndtr

import adjbai
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.core.study.labels import with_options
from adjbai.report.terminal import print_summary
from adjbai.storage.schema import CELL_VARIABLES
from adjbai.study_file.loading import load_study
from benchmarks import Timing, best_time

COMMON = {"delta": 0.1, "algorithms": ["adjacent-bai", "xy-static", "g-static", "g-bai", "uniform"]}
WAVE = {"kind": "sinusoid", "amplitude": {"from": 0, "to": 2, "points": 10}}
STUDIES = {
    "200 instances at 10 budgets": {
        "T": {"from": 1000, "to": 100_000, "points": 10},
        "arm_sets": {"random": {"family": "sphere", "K": [8, 16], "d": 3, "instances": 100}},
        "environments": {"wave": WAVE},
    },
    "a sweep at one budget": {
        "T": 10_000,
        "arm_sets": {
            "circle": {"family": "circle", "K": {"from": 5, "to": 44, "points": 40, "steps": "linear"}}
        },
        "environments": {"wave": WAVE | {"period": {"from": 10, "to": 5000, "points": 50}}},
    },
}


def made_up_results(study: dict[str, Any]) -> xr.Dataset:
    """Gaussian tails with a random complexity for each arm set, and a constant that falls along the rest."""
    grid, rng = Grid(load_study(COMMON | study)), np.random.default_rng(0)
    results = xr.Dataset(coords=grid.labels, attrs={"study": json.dumps(grid.study.description())})
    results = results.assign({name: one.filled(results.sizes) for name, one in CELL_VARIABLES.items()})

    def along(dimension: str, values: np.ndarray) -> xr.DataArray:
        return results[dimension].copy(data=values)

    complexity = along("arm_set", rng.uniform(200, 400, results.sizes["arm_set"]))
    constant = 0.5 * along("algorithm", np.linspace(1, 0.5, results.sizes["algorithm"]))
    constant = constant * along("environment", np.linspace(1, 0.1, results.sizes["environment"]))
    centre = xr.zeros_like(results["error"]) + log_ndtr(-np.sqrt(2 * constant * results["T"] / complexity))
    centre = centre + rng.normal(0, 0.025, centre.shape)
    numbers = {"log_error": centre, "log_error_low": centre - 0.05, "log_error_high": centre + 0.05}
    numbers |= {"error": np.exp(centre), "complexity": complexity}
    facts = {"complexity_g": 300.0, "gap": 0.1, "neighbours": 1, "status": "done", "method": "importance"}
    for name, values in (numbers | facts).items():
        results[name].values[...] = xr.DataArray(values).broadcast_like(centre).transpose(*DIMENSIONS).values
    return with_options(results)


def run() -> Iterator[Timing]:
    once = partial(best_time, repeats=1)
    for name, study in STUDIES.items():
        results = made_up_results(study)
        summary = adjbai.summarize(results)
        mean = best_time(lambda results=results: results["error"].groupby("K").mean())
        yield Timing(
            f"pool, {name}", best_time(partial(adjbai.pool, results)), "a mean with no interval", mean
        )
        yield Timing(f"compare, {name}", best_time(partial(adjbai.compare, results, "adjacent-bai", "g-bai")))
        yield Timing(f"sweep, {name}", best_time(partial(adjbai.figures.sweep, results, "amplitude")))
        yield Timing(f"summarize, {name}", once(partial(adjbai.summarize, results)))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            seconds = once(partial(print_summary, results, summary))
        yield Timing(f"print, {name}", seconds, remark=f"{len(printed.getvalue().splitlines())} lines")
        with tempfile.TemporaryDirectory() as folder:
            csv = once(lambda results=results: results.to_dataframe().to_csv(f"{folder}/all.csv"))
            seconds = once(partial(adjbai.write_report, results, f"{folder}/report"))
        yield Timing(f"write_report, {name}", seconds, "to_csv of the cells", csv)
