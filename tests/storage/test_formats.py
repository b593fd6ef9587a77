"""Stores that earlier and later releases write."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm

import adjbai
from adjbai.report.summary import summarize
from adjbai.storage import schema
from adjbai.storage.access.location import Location
from adjbai.storage.access.lock import locked
from adjbai.storage.claim import claim_store
from adjbai.storage.snapshots.commit import Committer
from adjbai.storage.snapshots.migration import completed
from adjbai.storage.writer import Writer
from tests.commands import command
from tests.storage.support import STUDY, files_of, released_store, run_here, writing

RELEASED = sorted(path.name.removesuffix(".tar.gz") for path in Path(__file__).parent.glob("*.tar.gz"))
MAIN_RELEASES = ("format-1", "format-2", "release-2d5319d")  # the others are left to `make verify`
SMALL = STUDY | {"T": 100}


def as_written(store, group):
    """Every value as plain xarray finds it on disk."""
    dataset = xr.open_zarr(store, group=group, mask_and_scale=False)
    return {name: variable.values.tolist() for name, variable in dataset.variables.items()}


def assert_holds(store, group, written):
    opened = adjbai.open_results(store, group)
    np.testing.assert_equal({name: opened[name].values.tolist() for name in written}, written)


@pytest.mark.parametrize(
    "name",
    [name if name in MAIN_RELEASES else pytest.param(name, marks=pytest.mark.verify) for name in RELEASED],
)
def test_a_released_store_opens_whole_and_loses_nothing_when_it_is_written(name, tmp_path):
    store = released_store(name, tmp_path)
    groups = [group for group in schema.GROUPS if group != "summary" and (store / group).exists()]
    written, files = {group: as_written(store, group) for group in groups}, files_of(store)
    for group in groups:
        assert_holds(store, group, written[group])
    assert list(adjbai.open_arm_sets(store)) == written["arm_sets"]["arm_set"]
    assert command("summary", store).exit_code == command("verify", store).exit_code == 0
    assert files_of(store) == files

    with claim_store(Location(store)) as claim:
        Writer(claim).commit()
    assert xr.open_zarr(store).attrs[schema.FORMAT_ATTRIBUTE] == schema.FORMAT_VERSION
    assert "is whole" in command("verify", store).output
    for group in groups:
        assert_holds(store, group, written[group])
        # A variable that is newer than the store is not written until some cell changes.
        on_disk = completed(xr.open_zarr(store, group=group), group)
        xr.testing.assert_equal(on_disk, adjbai.open_results(store, group))


def test_the_first_store_holds_the_right_numbers_and_gives_a_report(tmp_path):
    store = released_store("format-1", tmp_path)
    cells, files = adjbai.open_results(store).squeeze(), files_of(store)
    # Two orthogonal arms played T/2 times each: the error is Φ(−Δ·√T / 2).
    exact = norm.logcdf(-0.5 * np.sqrt(cells["T"]) / 2)
    np.testing.assert_allclose(cells["log_error"], exact, atol=0.1)  # twice the precision asked for
    assert adjbai.open_arm_sets(store)["ab"].design("adjacent").value == pytest.approx(4)
    assert adjbai.open_results(store, "summary")["constant"].item() == pytest.approx(0.5, abs=0.01)
    assert adjbai.write_report(adjbai.open_results(store), tmp_path / "report").exists()
    assert files_of(store) == files


def test_a_released_store_gains_the_coordinates_of_its_sweeps(tmp_path):
    store = released_store("format-1-swept", tmp_path)  # written by the code of version 0.2.0
    old, read = xr.open_zarr(store).load(), adjbai.open_results(store)
    assert "amplitude" not in old.coords
    with claim_store(Location(store)) as claim:
        Writer(claim).commit()
    for results in (read, xr.open_zarr(store)):
        np.testing.assert_equal(results["K"].values, [np.nan, 4, 12])
        assert results["design"].values.tolist() == ["g", "xy"]
        errors = results["error"].set_index(environment=["amplitude", "period"]).unstack()
        np.testing.assert_array_equal(
            errors.sel(amplitude=0.25, period=20),
            old["error"].sel(environment="wave(amplitude=0.25, period=20)"),
        )
    assert xr.open_zarr(store, group="summary")["period"].values.tolist() == [20, 50, 20, 50]


@pytest.mark.verify
def test_a_migration_cut_short_at_any_write_leaves_the_old_store_or_the_new(tmp_path, monkeypatch):
    store, replace, moments = released_store("format-1", tmp_path), Path.replace, []
    old, replaced = adjbai.open_results(store), itertools.count()

    def replace_and_look(source, target):
        replace(source, target)
        if next(replaced) % 10 == 0 or target.parent == store:
            cells = adjbai.open_results(store)
            moments.append(cells.attrs[schema.FORMAT_ATTRIBUTE])
            kept = cells if moments[-1] == 1 else adjbai.open_results(store, "superseded").sel(revision=0)
            np.testing.assert_array_equal(kept["log_error"], old["log_error"])

    monkeypatch.setattr(Path, "replace", replace_and_look)
    run_here(store, json.loads(old.attrs["study"]), most_cells=1)
    assert [moment for moment, _ in itertools.groupby(moments)] == [1, 2]


def test_a_newer_format_is_refused_by_name(tmp_path):
    store = released_store("format-1", tmp_path)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"][schema.FORMAT_ATTRIBUTE] = 3
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(adjbai.InputError, match=r"store format 3, .* up to 2; upgrade"):
        adjbai.open_results(store)
    with pytest.raises(adjbai.InputError, match="store format 3"), writing(store):
        pass


def test_a_variable_that_a_later_release_declares_reads_as_its_fill_value(tmp_path, monkeypatch):
    store = tmp_path / "out.zarr"
    run_here(store, SMALL)
    for group, like in [("", "error"), ("summary", "constant"), ("arm_sets", "value")]:
        monkeypatch.setitem(schema.GROUPS[group], "later", schema.GROUPS[group][like]._replace(fill=-7))
        opened = adjbai.open_results(store, group)
        xr.testing.assert_equal(opened["later"], xr.full_like(opened[like], -7))
    with pytest.raises(adjbai.InputError, match="no group 'superseded'"):
        adjbai.open_results(store, "superseded")
    with writing(store, T=[50]) as writer:
        writer.record(0, {"later": 1})
        writer.commit()
    assert xr.open_zarr(store)["later"].values.ravel().tolist() == [1, -7, -7, -7]


def write_as_a_later_release(store, group, dataset):
    with locked(Location(store)) as held:
        Committer(Location(store), held).commit({group: dataset})


LATER = {
    "remorse": ("", lambda cells: cells.assign(remorse=cells["error"] / 2)),
    "volume": ("", lambda cells: cells.assign_coords(volume=("arm_set", [8.0, 16.0]))),
    "later_constant": ("summary", lambda summary: summary.assign(later_constant=summary["points"])),
    "recommended": ("shares", lambda _: xr.Dataset({"recommended": ("arm", [0.25, 0.75])})),
    "width": ("arm_sets", lambda packed: packed.assign_coords(design=["adjacent", "xy", "width"])),
    "tallies": ("progress", lambda group: group.map(lambda one: one.str.replace('"failures"', '"regret"'))),
}


@pytest.mark.parametrize("name", LATER)
def test_what_only_a_later_release_knows_is_read_and_never_written_over(tmp_path, name):
    store, (group, change) = tmp_path / "out.zarr", LATER[name]
    run_here(store, SMALL)
    later = change(adjbai.open_results(store, group) if group in schema.GROUPS else None)
    write_as_a_later_release(store, group, later)
    files = files_of(store)
    xr.testing.assert_identical(adjbai.open_results(store, group), later)
    assert summarize(adjbai.open_results(store))["verdict"].size == len(adjbai.open_arm_sets(store)) == 2
    with pytest.raises(adjbai.InputError, match=f"a later version of adjbai .*{name}"):
        run_here(store, SMALL | {"T": [50, 100]})
    assert files_of(store) == files


def test_attributes_and_meanings_of_a_later_release_are_carried_along(tmp_path):
    store = tmp_path / "out.zarr"
    run_here(store, SMALL)
    cells = adjbai.open_results(store)
    meanings = json.loads(cells.attrs["meanings"]) | {"later": {"label": {"key": 1}}}
    write_as_a_later_release(store, "", cells.assign_attrs(later="kept", meanings=json.dumps(meanings)))
    run_here(store, SMALL | {"T": 50})
    attributes = xr.open_zarr(store).attrs
    assert (attributes["later"], json.loads(attributes["meanings"])) == ("kept", meanings)
