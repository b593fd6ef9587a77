"""A report covers the study as it now is, although the store keeps the cells of earlier ones."""

import json

import numpy as np
import pandas as pd
import pytest

import adjbai
from tests.commands import command
from tests.storage.support import run_here

FIRST = {
    "T": [100, 200, 400, 800],
    "delta": 0.3,
    "algorithms": ["adjacent-bai", {"name": "static", "weights": [30, 1], "label": "draft(skew=30)"}],
    "arm_sets": {"ab": {"family": "basis", "d": 2}},
}
SECOND = FIRST | {
    "T": [100, 200, 400],
    "algorithms": ["adjacent-bai", {"name": "static", "weights": [30, 1], "label": "final"}],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("relabelled") / "out.zarr"
    for study in (FIRST, SECOND):
        run_here(store, study)
    return store


def reported(store, folder, *options):
    assert command("report", store, "--out", folder, *options).exit_code == 0
    return pd.read_csv(folder / "error-rates.csv"), (folder / "index.html").read_text(encoding="utf-8")


def test_a_report_drops_an_old_label_and_an_old_budget(store, tmp_path):
    rates, page = reported(store, tmp_path)
    assert set(rates["algorithm"]) == {"adjacent-bai", "final"}
    assert set(rates["T"]) == {100, 200, 400}
    assert "adjacent-bai in 3" in page
    assert "Cells: 6 done." in page
    assert pd.read_csv(tmp_path / "constants.csv")["points"].max() == 3
    assert "skew" not in pd.read_csv(tmp_path / "cells.csv")


def test_a_report_of_the_whole_store_marks_no_winner_where_a_result_is_missing(store, tmp_path):
    rates, page = reported(store, tmp_path, "--all")
    assert len(rates) == 11
    assert rates[rates["is_best"]]["T"].tolist() == [100, 200, 400]
    assert "out of 3 settings" in page
    assert "This includes 5 cells that the last study does not list." in page


def test_the_summary_is_of_the_study_unless_all_is_asked_for(store):
    assert "draft" not in command("summary", store).output
    assert "draft" in command("summary", store, "--all").output
    assert json.loads(command("summary", store, "--json").output)[0]["points"] == 3
    assert adjbai.open_results(store)["trials"].sel(algorithm="draft(skew=30)").all()


def test_a_cell_between_the_labels_of_the_study_is_left_out_too(tmp_path):
    def study(gaps_of_b):
        arm_sets = {"a": {"family": "basis", "d": 2}, "b": {"family": "basis", "d": 3, "delta": gaps_of_b}}
        return {"T": 100, "delta": [0.2, 0.3], "arm_sets": arm_sets}

    for gaps in ([0.2, 0.3], [0.2]):
        run_here(tmp_path / "out.zarr", study(gaps))
    results = adjbai.last_study(adjbai.open_results(tmp_path / "out.zarr")).squeeze()
    np.testing.assert_array_equal(results["error"].notnull(), [[True, True], [True, False]])
    assert adjbai.summarize(results)["listed"].sum() == 3


def test_the_whole_store_shows_a_dropped_relative_budget(tmp_path):
    study = {"delta": 0.2, "arm_sets": FIRST["arm_sets"]}
    for ratios in ([1, 2, 8], [1, 2]):
        run_here(tmp_path / "out.zarr", study | {"T_over_H": ratios})
    assert "\n800 " in command("summary", tmp_path / "out.zarr", "--all").output
