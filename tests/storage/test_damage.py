"""A damaged store is refused by name, is never overwritten, and can go back to a whole snapshot."""

import random
import shutil
import time

import pytest
import xarray as xr
import zarr

import adjbai
from adjbai.storage.access.location import Location, StoreError
from adjbai.storage.schema import FORMAT_ATTRIBUTE, FORMAT_VERSION
from adjbai.storage.snapshots import metadata
from adjbai.storage.snapshots.root import DamagedStoreError
from tests.commands import command
from tests.storage.support import files_of, released_store, stamp, stamp_of, writing

NEWEST = "error/c.0.0.0.0.0"  # the chunk that the second commit wrote


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """A store after two commits, and beside it a backup from between them."""
    store = tmp_path_factory.mktemp("pristine") / "out.zarr"
    with writing(store) as writer:
        stamp(writer, 1)
        shutil.copytree(store, store.with_name("backup.zarr"))
        stamp(writer, 2)
    return store


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


DAMAGE = {
    "flipped": lambda path: path.write_bytes(flipped(path.read_bytes(), 4 * path.stat().st_size)),
    "zeroed": lambda path: path.write_bytes(
        path.read_bytes()[: path.stat().st_size // 2].ljust(path.stat().st_size, b"\0")
    ),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:9]),
    "empty": lambda path: path.write_bytes(b""),
    "missing": lambda path: path.unlink(),
}


def assert_refused(store, naming):
    before = files_of(store)
    with pytest.raises(DamagedStoreError, match=f"is damaged: .*{naming}"):
        adjbai.open_results(store)
    with pytest.raises(DamagedStoreError, match=naming), writing(store):
        pass
    checked = command("verify", store)
    assert (checked.exit_code, naming in checked.output) == (2, True)
    assert files_of(store) == before


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("file", "whole"), [(NEWEST, 1), ("zarr.json", 2)])
def test_a_damaged_file_is_named_and_the_store_falls_back_when_asked(copy, file, whole, damage):
    DAMAGE[damage](copy / file)
    assert_refused(copy, file)
    assert f"Fell back on snapshot {whole}," in command("verify", copy, "--fall-back").output
    assert stamp_of(adjbai.open_results(copy)) == stamp_of(xr.open_zarr(copy)) == whole
    assert zarr.open_array(copy / "error", mode="r")[...].max() == whole
    with writing(copy) as writer:
        stamp(writer, 3)
    assert "is whole" in command("verify", copy).output


METADATA_DAMAGE = DAMAGE | {
    "a brace": lambda path: path.write_text("{"),
    "other JSON": lambda path: path.write_text("[]"),
    "nested": lambda path: path.write_text("[" * 100_000),
    "edited": lambda path: path.write_text(path.read_text().replace('"zarr_format": 3', '"zarr_format": 2')),
}


@pytest.fixture(autouse=True)
def no_wait_for_a_commit(monkeypatch):
    monkeypatch.setattr(metadata, "SECOND_LOOK_SECONDS", 0)


@pytest.mark.parametrize("damage", METADATA_DAMAGE)
def test_every_damaged_metadata_file_is_named_and_is_restored_when_asked(copy, damage):
    files = [*copy.glob("*/**/zarr.json"), *copy.glob(".adjbai-root-*")]
    assert {"error", "progress", copy.name} <= {file.parent.name for file in files}
    whole = files_of(copy)
    for file in files:
        METADATA_DAMAGE[damage](file)
    before, checked = files_of(copy), command("verify", copy)
    assert checked.exit_code == 2
    assert {line.split()[0] for line in checked.stdout.splitlines()} == {
        str(file.relative_to(copy)) for file in files
    }
    assert files_of(copy) == before
    assert command("verify", copy, "--fall-back").exit_code == 0
    assert "is whole: snapshot 2" in command("verify", copy).output
    restored = files_of(copy)
    assert [name for name in whole if restored[name] != whole[name]] == [f"{copy}/.adjbai-root-1.json"]


def test_metadata_of_the_previous_snapshot_is_damage_unless_a_commit_is_in_progress(
    copy, pristine, monkeypatch
):
    shutil.copy(pristine.with_name("backup.zarr") / "error/zarr.json", copy / "error")
    assert zarr.open_array(copy / "error", mode="r")[...].max() == 1
    assert "error/zarr.json is cut or altered" in command("verify", copy).output
    monkeypatch.setattr(time, "sleep", lambda _: shutil.copy(pristine / "error/zarr.json", copy / "error"))
    assert "is whole" in command("verify", copy).output


def test_a_copy_of_the_root_that_seems_to_be_of_a_newer_format_is_only_damaged(copy):
    file = copy / ".adjbai-root-0.json"
    file.write_text(
        file.read_text().replace(f'"{FORMAT_ATTRIBUTE}": {FORMAT_VERSION}', f'"{FORMAT_ATTRIBUTE}": 9')
    )
    assert ".adjbai-root-0.json is cut or altered" in command("verify", copy).output
    (copy / "zarr.json").unlink()
    assert "Fell back on snapshot 1" in command("verify", copy, "--fall-back").output
    assert "is whole" in command("verify", copy).output


def test_damaged_metadata_of_format_1_is_named_and_left_alone(tmp_path):
    store = released_store("format-1", tmp_path)
    (store / "error/zarr.json").write_text("{")
    before, checked = files_of(store), command("verify", store, "--fall-back")
    assert (checked.exit_code, "error/zarr.json is cut" in checked.output) == (2, True)
    assert files_of(store) == before


@pytest.mark.parametrize("damage", [name for name in DAMAGE if name != "missing"])
def test_plain_xarray_raises_on_a_corrupt_chunk(copy, damage):
    DAMAGE[damage](copy / NEWEST)
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(copy).load()


def test_no_flipped_bit_in_the_root_goes_unnoticed(copy):
    text = (copy / "zarr.json").read_bytes()
    for bit in random.Random(0).sample(range(8 * len(text)), 200):
        (copy / "zarr.json").write_bytes(flipped(text, bit))
        with pytest.raises(adjbai.InputError, match=r"zarr\.json is cut or altered|upgrade adjbai"):
            adjbai.open_results(copy)


def test_a_half_updated_backup_is_refused(pristine, tmp_path):
    """rsync copies the files at the top first, and then the folders in the order of their names."""
    backup = shutil.copytree(pristine.with_name("backup.zarr"), tmp_path / "backup.zarr")
    for entry in pristine.iterdir():
        if entry.is_file():
            shutil.copy(entry, backup)
        elif entry.name <= "progress":
            shutil.copytree(entry, backup / entry.name, dirs_exist_ok=True)
    assert_refused(backup, "trials/c")
    assert command("verify", backup, "--fall-back").exit_code == 0
    assert stamp_of(adjbai.open_results(backup)) == 1


def test_a_whole_chunk_of_another_snapshot_is_refused(copy):
    shutil.copy(copy / "error/c/0/0/0/0/0", copy / NEWEST)
    assert_refused(copy, NEWEST)


def test_without_a_whole_snapshot_nothing_is_changed(copy):
    DAMAGE["flipped"](copy / "gap/c/0/0/0/0/0")  # both snapshots share it
    before = files_of(copy)
    checked = command("verify", copy, "--fall-back")
    assert (checked.exit_code, "no whole snapshot" in checked.output) == (2, True)
    assert files_of(copy) == before


def test_a_whole_store_does_not_fall_back(copy):
    before = files_of(copy)
    assert "is whole: snapshot 2, with 8 trials in 4 cells" in command("verify", copy, "--fall-back").output
    assert files_of(copy) == before


@pytest.mark.parametrize("store", ["s3"], indirect=True)
@pytest.mark.verify
def test_a_store_on_s3_is_checked_and_falls_back_too(store):
    with writing(store) as writer:
        stamp(writer, 1)
        stamp(writer, 2)
    Location(store).remove(NEWEST)
    Location(store).remove("zarr.json")
    assert_refused(store, "zarr.json is missing")
    assert command("verify", store, "--fall-back").exit_code == 0
    assert stamp_of(adjbai.open_results(store)) == 1


def test_a_first_commit_that_was_cut_short_is_no_damage(store, monkeypatch):
    """On S3, and in a folder that existed before, the first chunks appear before there is a root."""
    location, write = Location(store), Location.write
    if location.is_local:
        location.fs.mkdir(location.path)

    def write_all_but_the_root(self, contents):
        if "zarr.json" in contents:
            raise OSError("the power is off")
        write(self, contents)

    with monkeypatch.context() as patch, writing(store) as writer, pytest.raises(StoreError):
        patch.setattr(Location, "write", write_all_but_the_root)
        stamp(writer, 1)
    assert "error" in location.entries()
    with writing(store) as writer:
        stamp(writer, 2)
    assert stamp_of(adjbai.open_results(store)) == 2
    location.remove("zarr.json")
    assert_refused(store, "zarr.json is missing")


def test_damage_that_format_1_can_show_is_refused(tmp_path):
    store = released_store("format-1-mixed", tmp_path)
    assert "format 1, which has no digests" in command("verify", store).output
    trials = zarr.open_array(store / "trials", mode="r+")
    trials[...] = trials[...] // 2
    assert_refused(store, "do not agree")
    for chunk in store.glob("error/c*0"), store.glob("error/c/0/0/0/0/0"):
        DAMAGE["cut"](*chunk)
    assert_refused(store, "cannot be decoded")
    (store / "zarr.json").unlink()
    assert_refused(store, "zarr.json is missing")
