"""An upgrade keeps the sound cells of stores that earlier releases wrote, and never blames the user.

Each archive `release-COMMIT` holds what `adjbai run` wrote at that commit, and each store records its study.
"""

import json

import numpy as np
import pytest
import xarray as xr

import adjbai
from adjbai.core import revisions
from adjbai.core.algorithms.catalogue import ALGORITHMS
from adjbai.core.algorithms.phases.featureless import SequentialHalving
from adjbai.core.component import PLUG_IN
from tests.commands import command
from tests.storage.support import files_of, released_store, run_here, to_run

MEASURED = ["log_error", "log_error_low", "log_error_high", "trials", "failures", "status", "revision"]
HALVING = {"T": 60, "delta": 0.3, "arm_sets": {"b": {"family": "basis", "d": 2}}, "trials": {"count": 50}}


def opened(commit, folder):
    store = released_store(f"release-{commit}", folder)
    old = adjbai.open_results(store)
    return store, old, json.loads(old.attrs["study"])


def assert_selects(found, expected):
    np.testing.assert_array_equal(found, expected.broadcast_like(found).transpose(*found.dims))


@pytest.fixture
def changes_up_to(monkeypatch):
    """Leaves out the changes that are newer than a test, and adds the test's own."""

    def limit(revision, *selectors):
        kept = [change for change in revisions.CHANGES if change.revision <= revision]
        added = [revisions.Change(revision + 1, "a test says so", selects) for selects in selectors]
        monkeypatch.setattr(revisions, "CHANGES", kept + added)

    return limit


def test_of_the_first_store_of_format_2_only_the_cells_that_changed_are_computed(tmp_path, changes_up_to):
    changes_up_to(300)
    store, old, study = opened("389744a", tmp_path)
    expected = (
        old["algorithm"].isin(["adjacent-p1", "peace-xy"])
        | ((old["algorithm"] == "oracle") & (old["environment"] == "worst"))
        | (old["arm_set"] == "rounded")
    )
    assert_selects(to_run(store, study), expected)


def test_a_changed_default_has_its_algorithm_computed_anew_and_no_other(tmp_path):
    store, old, study = opened("389744a", tmp_path)
    algorithms = ["adjacent-bai", "sequential-halving", "adjacent-p1"]
    environments = {"calm": study["environments"]["calm"]}
    circle = {"circle": study["arm_sets"]["circle"]}
    study |= {"algorithms": algorithms, "arm_sets": circle, "environments": environments}
    (notice,) = run_here(store, study)
    assert "'adjacent-p1' has changed" in notice
    assert "this version's defaults" in notice
    new, kept = adjbai.open_results(store), adjbai.open_results(store, "superseded").sel(revision=100)
    xr.testing.assert_equal(*(one[MEASURED].drop_sel(algorithm="adjacent-p1") for one in (new, old)))
    np.testing.assert_array_equal(kept["log_error"], old["log_error"].sel(algorithm=["adjacent-p1"]))
    anew = new.sel(algorithm="adjacent-p1", arm_set="circle", environment="calm")
    assert (anew["trials"] == 300).all()
    assert (anew["revision"] == revisions.current_revision()).all()
    files = files_of(store)
    assert run_here(store, study) == []
    assert files_of(store) == files


def test_a_study_that_no_change_touches_computes_nothing(tmp_path):
    store, old, study = opened("389744a", tmp_path)
    study |= {"algorithms": ["adjacent-bai", "g-bai", "sequential-halving"]}
    del study["arm_sets"]["rounded"]
    assert not to_run(store, study).any()
    assert run_here(store, study) == []
    xr.testing.assert_equal(adjbai.open_results(store)[MEASURED], old[MEASURED])
    assert not (store / "superseded").exists()


def test_the_options_that_keep_an_old_behaviour_are_not_refused(tmp_path):
    store, _, study = opened("389744a", tmp_path)
    pinned = {"name": "adjacent-p1", "order": "blocked", "safety": 0.6, "least_safety": 0.6}
    assert to_run(store, study | {"algorithms": [pinned]}).sel(algorithm="adjacent-p1").all()


def test_an_option_that_the_user_changes_after_an_upgrade_is_still_refused(tmp_path):
    store, _, study = opened("389744a", tmp_path)
    files = files_of(store)
    with pytest.raises(adjbai.InputError, match=r"noise was 1\.0 and is now 2\.0"):
        run_here(store, study | {"environments": {"calm": {"kind": "stationary", "noise": 2}}})
    with pytest.raises(adjbai.InputError, match='design was "g" and is now "adjacent"'):
        run_here(store, study | {"algorithms": [{"name": "adjacent-bai", "label": "g-bai"}]})
    assert files_of(store) == files


def test_annealed_cells_and_drifting_coins_of_0_3_0_are_computed_anew(tmp_path):
    store, old, study = opened("0a4afc7", tmp_path)
    annealed = old["method"] == "annealing"
    predicted = (old["environment"] == "waves") & (old["algorithm"] == "adjacent-bai")
    assert annealed.any()
    assert_selects(to_run(store, study), annealed | predicted)
    assert "This version would compute 5 cells anew" in " ".join(command("summary", store).output.split())


@pytest.mark.parametrize(
    ("selects", "expected"),
    [
        (revisions.no_cell, lambda old: old["trials"] < 0),
        (lambda cells: cells.method == "annealing", lambda old: old["method"] == "annealing"),
        (lambda cells: cells.kind == "adversary", lambda old: old["environment"] == "enemy"),
        (revisions.of_algorithms(PLUG_IN), lambda old: old["algorithm"] == "mine:Even"),
    ],
)
def test_one_line_revises_a_method_a_kind_or_the_plug_ins_of_0_4_0(
    tmp_path, changes_up_to, selects, expected
):
    changes_up_to(300, selects)
    store, old, study = opened("2d5319d", tmp_path)
    assert {"plain", "annealing"} <= set(old["method"].values.flat)
    assert_selects(to_run(store, study), expected(old))


def test_kept_cells_and_new_ones_are_fitted_together(tmp_path):
    store, old, study = opened("2d5319d", tmp_path)
    calm = {"calm": study["environments"]["calm"]}
    study |= {"T": [100, 200, 3000, 6000], "algorithms": "adjacent-bai", "environments": calm}
    assert run_here(store, study) == []
    results = adjbai.last_study(adjbai.open_results(store))
    assert results["revision"].values.ravel().tolist() == [200, 200, 200, revisions.current_revision()]
    xr.testing.assert_equal(
        results["log_error"].sel(T=old["T"]), old["log_error"].sel(results.drop_dims("T").indexes)
    )
    for summary in (adjbai.open_results(store, "summary"), adjbai.summarize(results.squeeze())):
        assert summary["points"].item() == 4
        assert summary["constant"].item() == pytest.approx(0.5, abs=0.03)
    assert "revision" not in command("summary", store).output
    assert list(adjbai.open_arm_sets(store, revisions.current_revision())) == ["basis"]


def test_an_outdated_cell_is_not_fitted_with_new_ones(tmp_path, changes_up_to):
    changes_up_to(300, lambda cells: cells.method == "annealing")
    store, _, study = opened("2d5319d", tmp_path)
    row = {"algorithm": "sequential-halving", "environment": "calm"}
    calm = {"calm": study["environments"]["calm"]}
    run_here(store, study | {"T": 150, "algorithms": row["algorithm"], "environments": calm})
    summary = adjbai.summarize(adjbai.open_results(store)).sel(row)
    assert summary["points"].item() == 3
    assert "Left out (of an older revision): T = 3000." in summary["verdict"].item()


def test_an_older_cell_that_needs_more_trials_begins_anew(tmp_path):
    store, old, study = opened("389744a", tmp_path)
    cell = {"arm_set": "circle", "T": 300, "algorithm": "sequential-halving", "environment": "worst"}
    study |= {"T": 300, "algorithms": cell["algorithm"], "trials": {"count": 400}}
    study |= {"arm_sets": {"circle": study["arm_sets"]["circle"]}}
    study |= {"environments": {"worst": study["environments"]["worst"]}}
    (notice,) = run_here(store, study)
    assert "An earlier version began 1 cell" in notice
    run_here(tmp_path / "new.zarr", study)
    found, fresh = (adjbai.open_results(one)[MEASURED].sel(cell) for one in (store, tmp_path / "new.zarr"))
    xr.testing.assert_equal(found, fresh)
    assert adjbai.open_results(store, "superseded")["failures"].item() == old["failures"].sel(cell).item()


def test_a_changed_default_is_never_the_users_fault_and_a_new_option_changes_nothing(tmp_path, monkeypatch):
    def release(default):
        class WithOption(SequentialHalving):
            def __init__(self, problem, *, later: int = default):
                super().__init__(problem)

        monkeypatch.setitem(ALGORITHMS, "sequential-halving", WithOption)

    store, study = tmp_path / "out.zarr", HALVING | {"algorithms": "sequential-halving"}
    run_here(store, study)
    release(1)
    assert not to_run(store, study).any()
    pinned = {"name": "sequential-halving", "later": 1, "label": "pinned"}
    study["algorithms"] = ["sequential-halving", pinned]
    assert run_here(store, study) == []
    release(2)
    assert to_run(store, study).squeeze().to_series().to_dict() == {
        "pinned": False,
        "sequential-halving": True,
    }
    del pinned["later"]
    with pytest.raises(adjbai.InputError, match="'pinned': later was 1 and is now 2"):
        run_here(store, study)
