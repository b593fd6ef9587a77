"""The store by itself, on disk and on S3. Plain xarray is the independent reader."""

import dataclasses
import itertools
import json
import random
import resource
import shutil
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from scipy.stats import norm

import adjbai
from adjbai.core.simulation.cell import Facts
from adjbai.core.simulation.progress import Progress
from adjbai.core.study.grid import Grid
from adjbai.inputs.study_file import load_study
from adjbai.report.summary import summarize
from adjbai.storage import lock, schema
from adjbai.storage.claim import claim_store
from adjbai.storage.location import Location, StoreError
from adjbai.storage.writer import Writer
from tests.s3 import bucket  # noqa: F401

STUDY = {"T": [10, 20], "delta": [0.1], "arm_sets": {"c": {"family": "circle", "K": [8, 16]}}}


@contextmanager
def writing(store, **changes):
    grid = Grid(load_study(STUDY | changes))
    with claim_store(Location(store), grid.meanings()) as claim:
        writer = Writer(claim)
        writer.extend(grid, claim.meanings)
        yield writer


def stamp(writer, number):
    """Commits ``number`` to several variables of every cell, so that a mixed snapshot shows."""
    for position in range(writer.values("status").size):
        row = {"trials": number, "failures": number, "error": float(number), "note": str(number)}
        writer.record(position, row | {"status": "done", "progress": str(number)})
    writer.commit()


def stamp_of(cells):
    numbers = {
        int(value) for name in ("trials", "failures", "error", "note") for value in cells[name].values.flat
    }
    assert len(numbers) == 1
    return numbers.pop()


def keep_writing(store):
    """Extends and stamps for ever. The stamp is the number of budgets."""
    for count in itertools.count(1):
        with writing(store, T=list(range(1000, 1000 + count))[::-1]) as writer:
            stamp(writer, writer.results.sizes["T"])
        print(flush=True)


@contextmanager
def busy_writer(store):
    code = f"from tests.storage.test_store import keep_writing; keep_writing({str(store)!r})"
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", code], cwd=root, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    folder = request.getfixturevalue("bucket") + f"/{tmp_path.name}" if request.param == "s3" else tmp_path
    return f"{folder}/out.zarr"


def test_plain_xarray_opens_it_without_a_warning(store):
    with writing(store) as writer:
        writer.record_summary(summarize(writer.results))
        writer.record(1, {"status": "done", "trials": 7, "failures": 0, "note": "naïve, “long” " * 50})
        writer.commit()
    with warnings.catch_warnings(action="error"):
        cells, summary = xr.open_zarr(store).load(), xr.open_zarr(store, group="summary").load()
    xr.testing.assert_identical(cells, adjbai.open_results(store))
    xr.testing.assert_identical(summary, adjbai.open_results(store, "summary"))
    done = cells.sel(arm_set="c(K=8)", T=20, delta=0.1).squeeze()
    assert (done["trials"].item(), done["failures"].item(), done["note"].item()) == (
        7,
        0,
        "naïve, “long” " * 50,
    )
    assert int(cells["error"].isnull().sum()) == 4


@pytest.mark.parametrize("opener", [lambda store: xr.open_zarr(store).load(), adjbai.open_results])
def test_text_behaves_in_everyday_xarray(tmp_path, opener):
    with writing(tmp_path / "out.zarr") as writer:
        writer.record(3, {"status": "done", "error": 0.5})
        writer.commit()
    cells = opener(tmp_path / "out.zarr")
    assert cells.where(cells["status"] == "done", drop=True)["arm_set"].item() == "c(K=16)"
    assert int(cells["status"].isin(["done", "capped"]).sum()) == 1
    assert cells["error"].sel(T=20).idxmax("arm_set").item() == "c(K=16)"
    assert cells.to_dataframe().query("status == 'done'")["error"].tolist() == [0.5]
    cells.to_netcdf(tmp_path / "out.nc")
    assert xr.load_dataset(tmp_path / "out.nc")["status"].values.tolist() == cells["status"].values.tolist()
    assert zarr.open_array(tmp_path / "out.zarr" / "error", mode="r")[...].flat[3] == 0.5


def test_values_stay_with_their_labels_in_any_order_of_extension(tmp_path):
    rng = random.Random(0)
    axes = {
        "T": [5, 40, 300],
        "delta": [0.3, 0.05, 1.0],
        "algorithms": ["g-bai", "adjacent-bai", "xy-static"],
    }
    seen = set()
    for _ in range(6):
        chosen = {name: rng.sample(values, rng.randint(1, 2)) for name, values in axes.items()}
        with writing(tmp_path / "out.zarr", **chosen) as writer:
            for position in writer.positions(Grid(load_study(STUDY | chosen)).labels).ravel().tolist():
                writer.record(position, {"note": repr(writer.key(position))})
            writer.commit()
        seen |= set(itertools.product(["c(K=8)", "c(K=16)"], *chosen.values(), ["stationary"]))
    notes = xr.open_zarr(tmp_path / "out.zarr")["note"].to_series()
    assert notes[notes != ""].to_dict() == {key: repr(key) for key in seen}
    assert all(list(notes.index.unique(name)) == sorted(notes.index.unique(name)) for name in ("T", "delta"))


def test_arm_sets_come_back_with_their_hulls_and_designs(tmp_path):
    square = adjbai.ArmSet([[0, 1], [1, 1], [1, 0], [0.7, 0.7], [1, 1]], names=list("abcde"))
    given = {"square": square, "basis": adjbai.ArmSet(np.eye(3))}
    square.design("adjacent"), given["basis"].design("g")
    with writing(tmp_path / "out.zarr") as writer:
        for label, arm_set in given.items():
            writer.record_arm_set(label, arm_set)
        writer.commit()
    stored = adjbai.open_arm_sets(xr.open_zarr(tmp_path / "out.zarr").sel(T=10))

    def parts(arm_set):
        designs = {kind: dataclasses.asdict(design) for kind, design in arm_set.designs.items()}
        return arm_set.arms, arm_set.names, dataclasses.asdict(arm_set.graph), designs

    np.testing.assert_equal(*({label: parts(one) for label, one in side.items()} for side in (stored, given)))


def test_a_commit_cut_short_at_any_write_leaves_the_old_snapshot_or_the_new(tmp_path, monkeypatch):
    """The store is opened after every single file replaced, during a first commit and during extensions."""
    store, replace, moments = tmp_path / "out.zarr", Path.replace, []

    def replace_and_look(*arguments):
        replace(*arguments)
        cells = xr.open_zarr(store, chunks=None) if store.exists() else None
        moments.append(None if cells is None else (stamp_of(cells), cells.sizes["T"]))

    monkeypatch.setattr(Path, "replace", replace_and_look)
    for count in (1, 2, 3):
        with writing(store, T=[30, 10, 20][:count]) as writer:
            stamp(writer, count)
    assert [moment for moment, _ in itertools.groupby(moments)] == [None, (1, 1), (2, 2), (3, 3)]
    assert len(moments) > 100


def test_a_reader_sees_whole_snapshots_and_kill_9_needs_no_unlocking(store):
    with busy_writer(store):
        stamps = set()
        while len(stamps) < 4:
            cells = adjbai.open_results(store)
            assert stamp_of(cells) == cells.sizes["T"]
            stamps.add(stamp_of(cells))
        time.sleep(random.Random(store).uniform(0, 0.3))
    cells = xr.open_zarr(store)
    assert stamp_of(cells) == cells.sizes["T"]
    with writing(store) as writer:
        stamp(writer, 0)
    assert stamp_of(xr.open_zarr(store)) == 0


def test_a_lazy_reader_keeps_real_values_or_fails_loudly(tmp_path):
    with writing(tmp_path / "out.zarr") as writer:
        stamp(writer, 1)
        lazy = xr.open_zarr(tmp_path / "out.zarr")
        stamp(writer, 2)
    assert stamp_of(lazy) == 1
    with writing(tmp_path / "out.zarr", T=[5]) as writer:
        stamp(writer, 3)
    with pytest.raises(ValueError, match=r"reshape|larger than"):
        lazy["error"].compute()


def test_a_second_writer_is_refused_before_and_after_the_first_commit(store):
    with writing(store) as writer:
        for number in (1, 2):
            with pytest.raises(lock.StoreBusyError, match="another run is writing"), writing(store):
                pass
            stamp(writer, number)
    with writing(store) as writer:
        assert stamp_of(writer.results) == 2


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_lease_held_elsewhere_lapses_and_its_holder_can_no_longer_commit(store, monkeypatch):
    with writing(store) as stalled:
        stamp(stalled, 1)
        monkeypatch.setattr(lock, "_process_table", lambda: "another machine")
        with pytest.raises(lock.StoreBusyError, match="lapses within 60 s"), writing(store):
            pass
        monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
        time.sleep(2.5)
        with writing(store) as successor:
            stamp(successor, 2)
            with pytest.raises(lock.StoreBusyError):
                stamp(stalled, 3)
            time.sleep(2.5)  # by now only its renewals keep the successor's lease
            with pytest.raises(lock.StoreBusyError), writing(store):
                pass
    assert stamp_of(xr.open_zarr(store)) == 2


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_lease_survives_a_renewal_whose_answer_was_lost(store):
    with claim_store(Location(store), {}) as claim:
        before = claim.lock._etag
        claim.lock.confirm()
        claim.lock._etag = before
        claim.lock.confirm()
    assert not Location(store).entries()


@pytest.mark.usefixtures("bucket")
def test_a_missing_bucket_is_named():
    with (
        pytest.raises(adjbai.InputError, match=r"s3://nowhere/out.zarr.*bucket"),
        writing("s3://nowhere/out.zarr"),
    ):
        pass


@pytest.mark.parametrize("room", [10, 5000], ids=["for no chunk", "for all but the root"])
def test_a_full_disk_is_named_and_damages_nothing(tmp_path, room):
    store, limits = tmp_path / "out.zarr", resource.getrlimit(resource.RLIMIT_FSIZE)
    with writing(store) as writer:
        stamp(writer, 1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(StoreError, match=f"cannot write the store {store}: File too large"):
                stamp(writer, 2)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert stamp_of(xr.open_zarr(store)) == 1
        writer.commit()
    assert stamp_of(xr.open_zarr(store)) == 2


def test_someone_elses_zarr_store_is_left_alone(tmp_path):
    xr.Dataset({"mine": ("x", [1, 2])}).to_zarr(tmp_path / "out.zarr", consolidated=False)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(adjbai.InputError, match="not an adjbai store"), writing(tmp_path / "out.zarr"):
        pass
    assert sorted(tmp_path.rglob("*")) == before


def test_a_missing_or_damaged_store_is_named(tmp_path):
    store = tmp_path / "out.zarr"
    with pytest.raises(adjbai.InputError, match="there is no store at"):
        adjbai.open_results(store)
    with writing(store) as writer:
        stamp(writer, 1)
    chunk = store / "error/c/0/0/0/0/0"
    chunk.write_bytes(chunk.read_bytes()[:9])
    with pytest.raises(adjbai.InputError, match="is damaged"):
        adjbai.open_results(store)
    chunk.unlink()
    with pytest.raises(adjbai.InputError, match="is incomplete"):
        adjbai.open_results(store)


@pytest.fixture
def format_1(tmp_path):
    """Written by version 0.1.0. Never regenerate it: every later version must open this very store."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.gz"), tmp_path, filter="data")
    return tmp_path / "format-1.zarr"


def test_a_store_of_format_1_opens_and_can_be_extended(format_1):
    cells = adjbai.open_results(format_1).squeeze()
    # Two orthogonal arms played T/2 times each: the error is Φ(−Δ·√T / 2).
    exact = norm.logcdf(-0.5 * np.sqrt(cells["T"]) / 2)
    np.testing.assert_allclose(cells["log_error"], exact, atol=0.1)  # twice the precision asked for
    assert adjbai.open_arm_sets(format_1)["ab"].design("adjacent").value == pytest.approx(4)
    assert adjbai.open_results(format_1, "summary")["constant"].item() == pytest.approx(0.5, abs=0.01)
    with writing(format_1, **json.loads(cells.attrs["study"]) | {"T": 7}) as writer:
        resumed = [Progress.from_json(text).estimate.log_error for text in writer.values("progress")[1:]]
        writer.commit()
    assert resumed == pytest.approx(cells["log_error"].values)
    xr.testing.assert_equal(adjbai.open_results(format_1).drop_sel(T=7).squeeze()[list(cells)], cells)


def test_a_newer_format_is_refused_by_name(format_1):
    root = json.loads((format_1 / "zarr.json").read_text())
    root["attributes"][schema.FORMAT_ATTRIBUTE] = 2
    (format_1 / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(adjbai.InputError, match=r"store format 2, .* reads format 1; upgrade"):
        adjbai.open_results(format_1)
    with pytest.raises(adjbai.InputError, match="store format 2"), writing(format_1):
        pass


def test_the_schema_holds_all_that_a_simulation_reports_and_the_manual_lists_it():
    assert {field.name for kind in (Facts, adjbai.Estimate) for field in dataclasses.fields(kind)} <= {
        *schema.CELL_VARIABLES
    }
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    for variables in (schema.CELL_VARIABLES, schema.ARM_SET_VARIABLES):
        assert "".join(f"| `{name}` | {one[1]} |\n" for name, one in variables.items()) in manual
