"""The store by itself, on disk and on S3. Plain xarray is the independent reader."""

import dataclasses
import itertools
import os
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

import adjbai
from adjbai.core.simulation.facts import Facts
from adjbai.core.study.grid import Grid
from adjbai.report.summary import summarize
from adjbai.storage import schema
from adjbai.storage.access.location import Location, StoreError
from adjbai.study_file.loading import load_study
from tests.storage.support import STUDY, stamp, stamp_of, writing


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


@pytest.mark.parametrize("store", ["disk", pytest.param("s3", marks=pytest.mark.verify)], indirect=True)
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


def test_a_missing_store_is_named(tmp_path):
    with pytest.raises(adjbai.InputError, match="there is no store at"):
        adjbai.open_results(tmp_path / "out.zarr")


def test_a_store_that_is_deleted_during_a_run_is_not_half_rebuilt(tmp_path):
    with writing(tmp_path / "out.zarr") as writer:
        stamp(writer, 1)
        shutil.rmtree(tmp_path / "out.zarr")
        with pytest.raises(StoreError, match="was deleted during the run"):
            stamp(writer, 2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "opener", [lambda store, group="": xr.open_zarr(store, group=group), adjbai.open_results]
)
def test_any_text_reads_back_as_itself(tmp_path, opener):
    texts = ["<missing>", "<<missing>>", "", "nan", "0", "a\0", "two\nlines", "漢字 🎰"]
    with writing(tmp_path / "out.zarr", arm_sets={text: {"arms": [[1], [2]]} for text in texts}) as writer:
        for position in range(writer.values("status").size):
            writer.record(position, {"note": writer.key(position)[0], "error": 0.1})
        writer.record(int(np.flatnonzero(writer.values("note") == "<missing>")[0]), {"error": 0.5})
        for text in texts:
            writer.record_arm_set(text, adjbai.ArmSet(np.eye(len(texts)), names=texts, notes=(text, "x")))
        writer.commit()
    cells = opener(tmp_path / "out.zarr").load().sel(T=10).squeeze()
    assert cells["arm_set"].values.tolist() == cells["note"].values.tolist()
    assert sorted(cells["arm_set"].values) == sorted(texts)
    assert cells["error"].idxmax("arm_set").item() == "<missing>"
    assert cells.where(cells["error"] > 0.2, drop=True)["note"].item() == "<missing>"
    assert cells.reindex(arm_set=["new", "<missing>"])["note"].isnull().values.tolist() == [True, False]
    assert opener(tmp_path / "out.zarr", "arm_sets")["names"].values.tolist() == texts * len(texts)
    stored = adjbai.open_arm_sets(tmp_path / "out.zarr")
    assert {label: (one.names, one.notes) for label, one in stored.items()} == {
        text: (texts, (text, "x")) for text in texts
    }


def test_numbers_in_labels_are_sorted_by_value(tmp_path):
    values = [-2e20, -10, -0.5, -1e-05, 0, 2.5e-07, 1e-05, 0.1, 2, 10, 1e15]
    names = ["run-2", "run-10", "x -3", "x -1", *(f"y(shift={value:g})" for value in values)]
    arm_sets = {name: {"arms": [[1], [2]]} for name in random.Random(0).sample(names, len(names))}
    with writing(tmp_path / "out.zarr", arm_sets=arm_sets) as writer:
        assert writer.results["arm_set"].values.tolist() == names


def test_a_commit_on_s3_writes_only_what_has_changed(bucket, monkeypatch):
    store, written = f"{bucket}/few-writes.zarr", []
    with writing(store) as writer:
        stamp(writer, 1)
    s3 = type(Location(store).fs)
    call = s3._call_s3

    def counting(self, method, *arguments, **keywords):
        if method == "put_object":
            written.append(keywords["Key"].partition("/")[2])
        return call(self, method, *arguments, **keywords)

    monkeypatch.setattr(s3, "_call_s3", counting)
    with writing(store) as writer:
        writer.record(0, {"trials": 5, "note": "1"})
        writer.commit()
    assert [key for key in written if not key.startswith(".")] == [
        "trials/c.0.0.0.0.0",
        "zarr.json",
        "trials/zarr.json",
    ]


def test_every_change_to_a_folder_is_synced_before_the_root_counts_and_before_the_commit_returns(
    tmp_path, monkeypatch
):
    unsynced, at_each_root = set(), []
    replace, rename, mkdir, fsync = os.replace, os.rename, os.mkdir, os.fsync

    def watched(call):
        def change(*arguments):
            target = Path(arguments[0 if call is mkdir else 1])
            if target.name == "zarr.json" and target.with_name(".adjbai-root-1.json").exists():
                at_each_root.append(unsynced - {tmp_path / "deep/.out.zarr.new"})
            call(*arguments)
            unsynced.add(target.parent)

        return change

    def sync(descriptor):
        fsync(descriptor)
        synced = os.fstat(descriptor)
        unsynced.difference_update(
            [one for one in unsynced if one.exists() and os.path.samestat(one.stat(), synced)]
        )

    for name, call in [("replace", replace), ("rename", rename), ("mkdir", mkdir)]:
        monkeypatch.setattr(os, name, watched(call))
    monkeypatch.setattr(os, "fsync", sync)
    with writing(tmp_path / "deep/out.zarr") as writer:
        for number in (1, 2):
            stamp(writer, number)
            assert [folder for folder in unsynced if folder.exists()] == []
    assert at_each_root == [set(), set()]


def test_the_schema_holds_all_that_a_simulation_and_a_fit_report(tmp_path):
    reported = {field.name for kind in (Facts, adjbai.Estimate) for field in dataclasses.fields(kind)}
    assert reported - set(schema.CELL_VARIABLES) == {"recommended", "allocation"}  # these have an arm each
    with writing(tmp_path / "out.zarr") as writer:
        summary = summarize(writer.results)
    declared = {name: one.filled(summary.sizes) for name, one in schema.SUMMARY_VARIABLES.items()}
    assert {name: (one.dims, one.dtype) for name, one in summary.items()} == {
        name: (one.dims, one.dtype) for name, one in declared.items()
    }


def test_the_manual_lists_the_schema():
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    tables = [schema.CELL_VARIABLES, schema.ARM_SET_VARIABLES]
    for has_arm_set in (True, False):
        summary = schema.SUMMARY_VARIABLES.items()
        tables.append({name: one for name, one in summary if ("arm_set" in one.dimensions) == has_arm_set})
    for variables in tables:
        rows = "".join(f"| `{name}` | {one.description} |\n" for name, one in variables.items())
        assert f"|---|---|\n{rows}\n" in manual + "\n"
