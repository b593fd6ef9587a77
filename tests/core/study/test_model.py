"""Ranges, swept coordinates, random instances, and arm sets with gaps and budgets of their own."""

import numpy as np
import pytest
import xarray as xr

import adjbai
from adjbai.core.study.grid import Grid
from adjbai.report.tables.constants import constants_frame
from adjbai.report.tables.rates import Rates
from adjbai.report.text.findings import findings
from adjbai.runtime.dry_run import forecast
from adjbai.runtime.request import Request
from adjbai.study_file.loading import load_study
from tests.local_study import local_results
from tests.oracles.errors import log_chances_of_being_highest
from tests.storage.support import released_store, run_here, writing

BASIS = {"family": "basis", "d": 2}
STUDY = {"T": 100, "delta": 0.1, "arm_sets": {"b": BASIS}, "trials": {"count": 256}}


def grid_of(**changes):
    return Grid(load_study({key: value for key, value in (STUDY | changes).items() if value is not None}))


@pytest.mark.parametrize(
    "given, values",
    [
        ({"from": 1, "to": 8, "points": 4}, "1 2 4 8"),
        ({"from": 0, "to": 0.3, "points": 4}, "0 0.1 0.2 0.3"),
        ({"from": 1, "to": 4, "points": 3, "steps": "linear"}, "1 2.5 4"),
    ],
)
def test_any_number_may_be_a_range(given, values):
    grid = grid_of(environments={"e": {"kind": "ramp", "amplitude": given}})
    assert list(grid.environments) == [f"e(amplitude={value})" for value in values.split()]


def test_a_range_of_whole_numbers_is_rounded():
    grid = grid_of(arm_sets={"c": {"family": "circle", "K": {"from": 3, "to": 6, "points": 9}}})
    assert list(grid.arm_sets) == [f"c(K={K})" for K in (3, 4, 5, 6)]


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"T_over_H": 3}, "not both"),
        ({"T": None}, "`T` is missing"),
        ({"arm_sets": {"b": BASIS | {"instances": 0}}}, "instances: .* at least 1"),
        ({"arm_sets": {"b": BASIS | {"instances": 10**9}}}, "too many cells"),
        ({"arm_sets": {"b": BASIS | {"delta": [-1]}}}, "'b': delta: .* positive"),
        ({"arm_sets": {"b": BASIS | {"d": {"from": 2, "to": 4}}}}, "d: a range has the keys"),
        ({"arm_sets": {"b": BASIS | {"d": {"from": [2, 3], "to": 4, "points": 2}}}}, "d: `from` must be one"),
        ({"arm_sets": {"a": BASIS, "b": BASIS | {"delta": 0.1}}, "delta": None}, "sets its gap from `delta`"),
        ({"environments": {"e": {"kind": "random", "epsilon": -1}}}, "epsilon"),
        ({"T": None, "T_over_H": 1e9}, "past the limit"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(adjbai.InputError, match=message):
        len(grid_of(**changes))


def test_a_plug_in_keeps_parameters_with_the_names_of_new_keys():
    source = (
        "def arms(delta=1.0, instances=1): return [[delta, 0], [0, instances]]\n"
        "def theta(epsilon=1.0): return [epsilon, 0]\n"
    )
    grid = grid_of(
        modules={"mine": source},
        arm_sets={"a": {"family": "mine:arms", "delta": 2.0, "instances": 3}},
        environments={"e": {"kind": "custom", "function": "mine:theta", "epsilon": 0.5}},
    )
    assert grid.arm_sets["a"].generate().arms.tolist() == [[2, 0], [0, 3]]
    assert grid.environments["e"].epsilon == 0 and grid.environments["e"].kind.options == {"epsilon": 0.5}


@pytest.mark.filterwarnings("ignore:Object at")  # zarr says so of the lock file when it lists the folder
def test_swept_options_are_coordinates_in_plain_xarray(tmp_path):
    store, wave = tmp_path / "study.zarr", {"kind": "sinusoid", "amplitude": [0, 0.5], "period": [20, 100]}
    arm_sets = {
        "c": {"family": "circle", "K": [8, 16]},
        "s": {"family": "sphere", "K": 4, "d": 2, "seed": [1]},
    }
    with writing(store, arm_sets=arm_sets, environments={"wave": wave}) as writer:
        writer.commit()
    results = xr.open_zarr(store)
    np.testing.assert_equal(results["K"].values, [8, 16, np.nan])
    unstacked = results.set_index(environment=["amplitude", "period"]).unstack()
    assert (unstacked["amplitude"].values.tolist(), unstacked["period"].values.tolist()) == (
        [0, 0.5],
        [20, 100],
    )

    arm_sets = {"top": {"family": "top-k", "d": 4, "k": [1, 2]}}
    with writing(
        store, arm_sets=arm_sets, environments={"any": {"kind": "random", "seed": [1, 2]}}
    ) as writer:
        writer.commit()
    shared = {"K", "amplitude", "period", "arm_set_seed", "environment_seed", *results.dims}
    assert set(adjbai.open_results(store).coords) == shared | {"k"}
    assert set(xr.open_zarr(store, consolidated=False).coords) == shared | {"k_"}


def test_a_store_of_format_1_knows_its_unlisted_cells(tmp_path):
    results = adjbai.open_results(released_store("format-1-mixed", tmp_path))
    assert (results["status"] == "pending").any()
    assert "not run yet" not in findings(results, adjbai.summarize(results))[-1]


def test_instances_are_paired_problems_that_the_public_calls_rebuild():
    study = {"T": 400, "algorithms": ["uniform", "g-bai"], "environments": {"any": {"kind": "random"}}}
    results = local_results(
        study | {"arm_sets": {"b": {"family": "basis", "d": 4, "instances": 6}}}
    ).squeeze()
    assert results["instance"].values.tolist() == list(range(6)) and len(np.unique(results["gap"])) == 6
    thetas = [adjbai.environment("random", np.eye(4), 400, seed=seed)[0] for seed in range(6)]
    assert results["best_arm"].values.tolist() == [[str(theta.argmax())] * 2 for theta in thetas]
    errors = [np.sort(np.exp(log_chances_of_being_highest(theta, [0.1] * 4)))[:-1].sum() for theta in thetas]
    assert adjbai.pool(results)["error"].sel(algorithm="uniform").item() == pytest.approx(
        np.mean(errors), rel=0.05
    )


def test_random_arms_and_random_means_are_independent():
    study = STUDY | {"arm_sets": {"s": {"family": "sphere", "K": 5, "d": 3, "instances": 12}}}
    results = local_results(study | {"environments": {"any": {"kind": "random"}}})
    assert len(np.unique(results["best_arm"])) > 2 and len(np.unique(results["complexity"])) == 12


RELATIVE = {
    "T_over_H": {"from": 2, "to": 32, "points": 3},
    "algorithms": ["adjacent-bai", "g-bai"],
    "arm_sets": {"own": BASIS | {"instances": 4}, "small": BASIS | {"delta": [0.02]}},
    "environments": {"any": {"kind": "random"}},
    "trials": {"count": 256},
}


@pytest.fixture(scope="module")
def relative(tmp_path_factory):
    store = tmp_path_factory.mktemp("relative") / "study.zarr"
    run_here(store, RELATIVE)
    return store


def test_each_arm_set_gets_budgets_in_units_of_its_own_complexity(relative):
    results = adjbai.open_results(relative)
    ratios = (results["T"] / results["complexity"]).transpose("arm_set", "algorithm", ...).values
    assert ratios[~np.isnan(ratios)].reshape(10, 3) == pytest.approx(np.tile([2, 8, 32], (10, 1)), rel=0.14)
    found = forecast(Request(RELATIVE, str(relative)), lambda _: None)
    assert (found.cells, found.to_run) == (30, 0)


def test_instances_are_pooled_at_equal_multiples_of_their_complexity(relative):
    results = adjbai.open_results(relative)
    errors = results["error"].sel(algorithm="g-bai").values[:4]
    pooled = adjbai.pool(results).sel(arm_set="own", algorithm="g-bai").dropna("delta", subset=["error"])
    assert pooled["T_over_H"].values.tolist() == [2, 8, 32] and (pooled["instances"] == 4).all()
    np.testing.assert_allclose(
        pooled["error"].squeeze(), errors[~np.isnan(errors)].reshape(4, 3).mean(axis=0)
    )
    results.attrs = {}  # without the study, no mean may be taken over only the instances that have some T
    assert adjbai.pool(results)["error"].sel(arm_set="own").isnull().all()


def test_unlisted_cells_stay_out_of_counts_tables_and_verdicts(relative, tmp_path):
    results, summary = adjbai.open_results(relative), adjbai.open_results(relative, "summary")
    assert len(constants_frame(summary)) == 10 and results["status"].size > 200
    page = adjbai.write_report(results, tmp_path).read_text()
    assert "Cells: 30 done." in page and "not run" not in page
    assert len((tmp_path / "cells.csv").read_text().splitlines()) == 31
    assert "Not drawn" not in adjbai.figures.errors(results).get_suptitle()


def test_constants_are_compared_and_pooled(relative):
    summary = adjbai.open_results(relative, "summary")
    found, constants = adjbai.compare(summary, "adjacent-bai", "g-bai"), summary["constant"]
    xr.testing.assert_allclose(
        found["log_ratio"],
        np.log(constants[:, :, 0] / constants[:, :, 1]).drop_vars("algorithm", errors="ignore"),
    )
    np.testing.assert_allclose(adjbai.pool(summary)["constant"][0], constants[:4].mean("arm_set"))


def test_budgets_keep_their_labels_where_the_gap_changes_with_the_budget(tmp_path):
    # Within a part of its first period, the wave adds far more to the gap than it does over 10,000 rounds.
    wave = {"kind": "sinusoid", "mean": [0.1, 0], "direction": [1, 0], "amplitude": 1, "period": 3000}
    study = {"T_over_H": [1, 2, 4], "arm_sets": {"b": BASIS}, "environments": {"wave": wave}}
    run_here(tmp_path / "out.zarr", study | {"trials": {"count": 256}})
    results = adjbai.open_results(tmp_path / "out.zarr")
    np.testing.assert_allclose(adjbai.pool(results)["error"].squeeze(), results["error"].squeeze())
    xr.testing.assert_equal(adjbai.pool(xr.open_zarr(tmp_path / "out.zarr")), adjbai.pool(results))
    last = adjbai.pool(results.isel(T=[-1]))["status"].squeeze()
    assert last.values.tolist() == ["unlisted", "unlisted", "done"]
    rates = Rates(results)
    assert "off by a factor of up to" in rates.legend(rates.table(), "Bold")


def test_an_algorithm_added_with_fewer_instances_has_a_partial_mean(tmp_path):
    for instances, algorithm in [(3, "uniform"), (2, "g-bai")]:
        changes = {"arm_sets": {"b": BASIS | {"instances": instances}}, "algorithms": [algorithm]}
        run_here(tmp_path / "out.zarr", STUDY | changes)
    results = adjbai.open_results(tmp_path / "out.zarr")
    pooled = adjbai.pool(results).sel(algorithm="g-bai").squeeze()
    assert (pooled["status"], pooled["instances"]) == ("partial", 2)
    assert pooled["error"] == pytest.approx(results["error"].sel(algorithm="g-bai").mean().item())
    assert adjbai.pool(adjbai.summarize(results))["listed"].all()
