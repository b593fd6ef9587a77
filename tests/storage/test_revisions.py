"""Results of an older revision are set aside whole, and are never mixed with newer ones."""

import itertools
import json

import numpy as np
import pytest
import xarray as xr

import adjbai
from adjbai.core import revisions
from adjbai.core.algorithms.catalogue import ALGORITHMS
from adjbai.core.algorithms.static.designs import DESIGNS
from adjbai.core.component import PLUG_IN
from adjbai.core.environments.kinds import KINDS
from adjbai.core.errors import RunError
from adjbai.core.simulation.progress import Trials
from adjbai.core.study.arm_source import ArmSource
from adjbai.core.study.grid import DIMENSIONS
from tests.cells import simulation
from tests.commands import command
from tests.storage.support import MIXED_STUDY, files_of, released_store, run_here

STUDY = {
    "T": [2, 200, 400, 800],
    "delta": 0.3,
    "algorithms": ["adjacent-bai", "sequential-halving"],
    "arm_sets": {"basis": {"family": "basis", "d": 3}, "circle": {"family": "circle", "K": 8}},
    "environments": {"calm": {"kind": "stationary"}, "turn": {"kind": "switch"}},
    "trials": {"max": 2000},
}


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    store = tmp_path_factory.mktemp("pristine") / "out.zarr"
    assert run_here(store, STUDY) == []
    return store


@pytest.fixture
def revise(monkeypatch):
    """Does what a later release does: it records a change to one algorithm, one kind, or everything."""

    def revise(name=None):
        def selects(cells):
            return name is None or (cells.algorithm == name) | (cells.kind == name)

        change = revisions.Change(revisions.current_revision() + 1, "a test says so", selects, name is None)
        monkeypatch.setattr(revisions, "CHANGES", [*revisions.CHANGES, change])

    return revise


def cells_in(store):
    """Every cell that has been begun, superseded or not, as text by its revision and labels."""
    current = adjbai.open_results(store).assign(adjbai.open_results(store, "progress"))
    datasets = [current.drop_vars("in_study")]
    if (store / "superseded").exists():
        datasets.append(xr.open_zarr(store, group="superseded"))
    found = {}
    for dataset in datasets:
        for cell in dataset.to_dataframe().reset_index().query("status != 'pending'").to_dict("records"):
            key = tuple(cell[name] for name in ("revision", *DIMENSIONS))
            assert key not in found
            found[key] = json.dumps(cell, sort_keys=True)
    return found


def hulls_in(store, revision=None):
    return {
        label: (
            one.arms.tolist(),
            one.graph.edges.tolist(),
            one.names,
            one.designs["adjacent"].weights.tolist(),
        )
        for label, one in adjbai.open_arm_sets(store, revision).items()
    }


def test_the_changes_only_go_up_and_none_but_the_marked_ones_is_about_nothing():
    numbers = [change.revision for change in revisions.CHANGES]
    assert numbers == sorted(numbers)
    cells = revisions.Cells(
        *np.ix_(
            [*ALGORITHMS, PLUG_IN],
            [*KINDS, PLUG_IN],
            list(DESIGNS),
            ["gaussian", "rademacher", "bernoulli"],
            ["plain", "importance", "annealing"],
            [10**9],
            [1000],
            [1e-9],
            [0.5, np.nan],
        )
    )
    for change in revisions.CHANGES:  # a misspelt name would select no cell
        assert np.any(change.selects(cells)) == (change.selects is not revisions.no_cell), change.reason


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("sequential-halving", {"algorithm": ["sequential-halving"]}),
        ("switch", {"environment": ["turn"]}),
        (None, {}),
    ],
)
def test_one_change_revises_one_algorithm_one_kind_or_everything(copy, revise, name, labels):
    before, old = cells_in(copy), adjbai.open_results(copy)
    revise(name)
    (notice,) = run_here(copy, STUDY)
    revised = (adjbai.open_results(copy)["revision"] > old["revision"]).sum()
    assert revised == old.sel(labels)["status"].size
    assert f"{revised.item()} cells of revision" in notice
    assert ("hulls and designs of basis, circle" in notice) == (name is None)
    after = cells_in(copy)
    assert before.items() <= after.items()
    assert len(after) == len(before) + revised
    xr.testing.assert_equal(adjbai.open_results(copy).drop_vars("revision"), old.drop_vars("revision"))
    files = files_of(copy)
    assert run_here(copy, STUDY) == []
    assert files_of(copy) == files


@pytest.mark.verify
def test_nothing_is_lost_through_partial_runs_killed_runs_and_further_revisions(tmp_path, revise):
    store = released_store("format-1-mixed", tmp_path)
    seen, old_hulls = cells_in(store), hulls_in(store)
    assert {key[0] for key in seen} == {0, 1}
    study = MIXED_STUDY | {"algorithms": "adjacent-bai", "trials": {"max": 500}}
    steps = [
        (False, study | {"T": [100]}, 0),
        (False, study | {"T": [2, 100, 999]}, 5),
        (True, study | {"T": [2, 200]}, 3),
        (False, MIXED_STUDY | {"T": [100, 150], "trials": {"max": 500}}, 2),
    ]
    for is_revised, listed, most_cells in steps:
        if is_revised:
            first, first_hulls = revisions.current_revision(), hulls_in(store)
            revise()
        assert run_here(store, listed, most_cells)
        now = cells_in(store)
        assert seen.items() <= now.items()
        assert hulls_in(store, 0) == hulls_in(store, 1) == old_hulls
        seen = now
    assert hulls_in(store, first) == first_hulls != {}
    unlisted = adjbai.open_results(store).sel(T=400).drop_sel(algorithm="<missing>")
    assert (unlisted["revision"] == 0).all()
    assert (unlisted["trials"] > 0).all()
    superseded = adjbai.open_results(store, "superseded")
    assert superseded["revision"].values.tolist() == [0, 1, first]
    assert hulls_in(superseded.sel(revision=0)) == old_hulls


def test_a_migrated_store_ends_like_a_new_one_and_its_old_results_can_still_be_fitted(tmp_path):
    store = released_store("format-1", tmp_path)
    old = adjbai.open_results(store)
    study = json.loads(old.attrs["study"])
    for one in (store, tmp_path / "new.zarr"):
        run_here(one, study)
    for group in ("", "progress", "arm_sets", "summary"):
        xr.testing.assert_identical(
            *(xr.open_zarr(one, group=group) for one in (store, tmp_path / "new.zarr"))
        )
    kept = adjbai.open_results(store, "superseded")
    kept_cells = kept.sel(revision=0, drop=True).drop_vars(["progress", "search"])
    xr.testing.assert_equal(kept_cells, old.drop_vars(["revision", "in_study"]))
    xr.testing.assert_equal(adjbai.summarize(kept), adjbai.summarize(old))
    with pytest.raises(adjbai.InputError, match="revisions 0, 7; choose one"):
        adjbai.summarize(kept.reindex(revision=[0, 7]))


def test_a_stale_arm_set_may_have_other_arms(copy, revise, monkeypatch):
    old, revision, generate = hulls_in(copy), revisions.current_revision(), ArmSource.generate
    monkeypatch.setattr(ArmSource, "generate", lambda source: adjbai.ArmSet(generate(source).arms * 0.999))
    with pytest.raises(adjbai.InputError, match="other arms"):
        run_here(copy, STUDY)
    revise()
    run_here(copy, STUDY | {"T": 200})
    assert hulls_in(copy, revision) == old != hulls_in(copy)


@pytest.mark.verify
def test_superseded_cells_of_two_meanings_never_share_a_label(copy, revise):
    revise()
    run_here(copy, STUDY, most_cells=0)
    assert not adjbai.open_results(copy)["trials"].any()
    noisy = STUDY | {"T": 200, "environments": {"calm": {"kind": "stationary", "noise": 2}}}
    run_here(copy, noisy)
    revise()
    run_here(copy, noisy, most_cells=0)
    meanings = json.loads(adjbai.open_results(copy, "superseded").attrs["meanings"])["environment"]
    noises = {label: meaning["noise"] for label, meaning in meanings.items()}
    assert noises == {"calm": 1, "calm(version=2)": 2, "turn": 1}


@pytest.mark.parametrize("name", ["static", None])
def test_results_of_a_newer_revision_are_never_touched(copy, revise, monkeypatch, name):
    revise(name)
    run_here(copy, STUDY)
    monkeypatch.undo()
    files, cells = files_of(copy), cells_in(copy)
    # New cells must not rest on a newer hull either.
    for change in [{"trials": {"max": 4000}}, *([] if name else [{"T": 50}])]:
        with pytest.raises(adjbai.InputError, match=r"later version of adjbai .* revision \d+"):
            run_here(copy, STUDY | change)
    assert files_of(copy) == files
    run_here(copy, STUDY | {"T": 200, "arm_sets": {"other": {"family": "basis", "d": 2}}})
    assert cells.items() < cells_in(copy).items()


def test_a_dry_run_says_what_would_be_superseded(tmp_path):
    store, study = released_store("format-1", tmp_path), tmp_path / "study.toml"
    study.write_text('T = [100, 400]\ndelta = 0.5\narm_sets.ab = { family = "basis", d = 2 }')
    before = files_of(store)
    printed = command("run", study, "--store", store, "--dry-run").output
    assert "2 are still to run" in printed
    assert "2 cells of revision 0, and the hulls and designs of ab" in printed
    assert files_of(store) == before


def test_trials_of_the_other_sampler_are_neither_added_to_nor_dropped():
    plain, tilted = (
        simulation(np.eye(2), "stationary", 99, 0.1, method=one) for one in ("plain", "importance")
    )
    stored = plain.finish(Trials(count=300)).to_json()
    assert plain.resume(stored).trials == 300
    with pytest.raises(RunError, match="come from plain sampling"):
        tilted.resume(stored)


def test_a_row_is_fitted_on_its_newest_revision_and_says_so(tmp_path):
    store = released_store("format-1-mixed", tmp_path)
    results = adjbai.open_results(store)
    row = {"arm_set": "basis", "delta": 0.3, "algorithm": "successive-rejects", "environment": "calm"}
    alone = adjbai.summarize(results.sel(T=[150, 250, 300])).sel(row)
    for summary in (adjbai.summarize(results), adjbai.open_results(store, "summary")):
        fitted = summary.sel(row)
        assert (fitted["points"], fitted["revision"]) == (3, 1)
        assert fitted["constant"].item() == pytest.approx(alone["constant"].item())
        assert "revision" in fitted["verdict"].item()
        assert summary["points"].sel(row | {"algorithm": "adjacent-bai"}) == 6  # 0.2.0 did not revise it
    assert summary["points"].sel(row | {"algorithm": "<missing>"}) == 3
    verdict = adjbai.summarize(results)["verdict"].sel(row).item()
    assert "Left out (of an older revision): T = 100, 200, 400." in verdict
    drawn = adjbai.figures.errors(results.sel(row)).axes[0].lines[0].get_ydata()
    np.testing.assert_array_equal(
        drawn[~np.isnan(drawn)], results["log_error"].sel(row).sel(T=[150, 250, 300])
    )
    assert "several revisions" in " ".join(command("summary", store).output.split())


def test_arm_sets_of_an_older_revision_are_not_compared(tmp_path):
    circles = {"c": {"family": "circle", "K": [4, 6, 8]}}
    run_here(tmp_path / "out.zarr", {"T": [50000, 100000, 200000], "delta": 0.05, "arm_sets": circles})
    results = adjbai.open_results(tmp_path / "out.zarr")
    together = adjbai.summarize(results)
    assert "several revisions" not in command("summary", tmp_path / "out.zarr").output
    for older, *others in itertools.permutations(results["arm_set"].values):
        mixed = results.assign(revision=results["revision"].where(results["arm_set"] != older, 0))
        summary, expected = adjbai.summarize(mixed), adjbai.summarize(results.sel(arm_set=others))
        assert summary["spread_g"].item() == pytest.approx(expected["spread_g"].item())
        assert f"Left out (an older revision): {older!r}" in summary["scaling"].item()
        xr.testing.assert_equal(summary["constant"], together["constant"])
