"""The examples as a new user runs them."""

import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
import xarray as xr
from nbclient import NotebookClient

from adjbai.core.study.grid import Grid
from adjbai.study_file.loading import load_study
from tests.oracles.halving import halving_exponent
from tests.support import run

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory, home):
    folder = tmp_path_factory.mktemp("quickstart")
    shutil.copy(EXAMPLES / "quickstart.toml", folder)
    return folder, run("run", "quickstart.toml", env=home, cwd=folder).out


@pytest.mark.verify
def test_the_quickstart_reaches_the_tail_and_finds_a_half(quickstart):
    folder, printed = quickstart
    results = xr.open_zarr(folder / "quickstart.zarr").load()
    assert (results["status"] == "done").all()
    assert results["log_error"].min() < np.log(1e-300)
    summary = xr.open_zarr(folder / "quickstart.zarr", group="summary").load()
    calm = summary.sel(algorithm="adjacent-bai", environment="stationary")
    assert ((calm["constant_low"] < 0.5) & (calm["constant_high"] > 0.5)).all()
    static, halving = (
        summary.drop_sel(algorithm="sequential-halving"),
        summary.sel(algorithm="sequential-halving"),
    )
    np.testing.assert_allclose(static["constant"], static["predicted_constant"], rtol=0.02)
    assert (halving["decay"].sel(environment="worst-drift") == "none").all()
    basis = halving.sel(arm_set="basis", environment="stationary")
    exact = halving_exponent([0.1, 0, 0, 0, 0]) * 2 * 5 / 0.1**2  # H = 2d/Δ² for d unrelated arms
    assert basis["constant_low"].item() < exact < basis["constant_high"].item()
    assert "1/36" in printed
    assert (folder / "quickstart-report" / "hulls.pdf").is_file()


@pytest.mark.verify
def test_the_notebook_runs(quickstart):
    notebook = nbformat.read(EXAMPLES / "results.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": quickstart[0]}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    assert not [output for output in outputs if "Warning" in output.get("text", "")]


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.toml")), ids=lambda path: path.name)
def test_every_example_study_loads(path):
    assert len(Grid(load_study(path))) >= (2_000 if path.name == "paper.toml" else 1)
