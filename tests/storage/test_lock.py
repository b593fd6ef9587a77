"""One writer at a time: on disk, on file systems that lack something, and on S3."""

import errno
import fcntl
import os
import time
from pathlib import Path

import filelock
import psutil
import pytest
import xarray as xr
from botocore.exceptions import ClientError
from s3fs.errors import translate_boto_error

import adjbai
from adjbai.storage.access import lease, lock
from adjbai.storage.access.location import Location, StoreBusyError, StoreError
from adjbai.storage.claim import claim_store
from tests.storage.support import stamp, stamp_of, writing
from tests.support import run

on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)


def test_a_second_writer_is_refused_before_and_after_the_first_commit(store):
    with writing(store) as writer:
        for number in (1, 2):
            with pytest.raises(StoreBusyError, match="another run is writing"), writing(store):
                pass
            stamp(writer, number)
    with writing(store) as writer:
        assert stamp_of(writer.results) == 2


@on_s3
@pytest.mark.verify
def test_a_lease_held_elsewhere_lapses_and_its_holder_can_no_longer_commit(store, monkeypatch):
    with writing(store) as stalled:
        stamp(stalled, 1)
        monkeypatch.setattr(lease, "_process_table", lambda: "another machine")
        with pytest.raises(StoreBusyError, match="lapses within 60 s"), writing(store):
            pass
        monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)
        time.sleep(2.5)
        with writing(store) as successor:
            stamp(successor, 2)
            with pytest.raises(StoreBusyError):
                stamp(stalled, 3)
            time.sleep(2.5)  # by now only its renewals keep the successor's lease
            with pytest.raises(StoreBusyError), writing(store):
                pass
    assert stamp_of(xr.open_zarr(store)) == 2


@on_s3
def test_a_lease_survives_a_renewal_whose_answer_was_lost(store):
    with claim_store(Location(store)) as claim:
        before = claim.lock._etag
        claim.lock.confirm()
        claim.lock._etag = before
        claim.lock.confirm()
    assert not Location(store).entries()


@on_s3
def test_a_first_write_of_the_lease_that_is_sent_twice_is_recognised(store, monkeypatch):
    """The SDK repeats a request whose answer was lost, and S3 then refuses the repetition."""
    call = lease.Lease._call

    def twice(self, method, **arguments):
        if "IfNoneMatch" in arguments:
            call(self, method, **arguments)
        return call(self, method, **arguments)

    monkeypatch.setattr(lease.Lease, "_call", twice)
    with writing(store) as writer:
        stamp(writer, 1)
    assert lock.LOCK not in Location(store).entries()


@on_s3
def test_a_lease_that_this_process_failed_to_release_is_taken_over(store, monkeypatch):
    with lock.locked(Location(store)) as held:
        monkeypatch.setattr(held, "_conditionally", lambda method: None)
    assert Location(store).entries() == {lock.LOCK}
    with lock.locked(Location(store)):
        pass
    assert not Location(store).entries()


@on_s3
def test_a_409_is_retried_but_not_for_ever(store, monkeypatch):
    call, conflicts = lease.Lease._call, [2]

    def conflicting(self, method, **arguments):
        if method == "put_object" and conflicts[0] > 0:
            conflicts[0] -= 1
            raise translate_boto_error(
                ClientError({"Error": {"Code": "ConditionalRequestConflict"}}, "PutObject")
            )
        return call(self, method, **arguments)

    monkeypatch.setattr(lease.Lease, "_call", conflicting)
    monkeypatch.setattr(lease, "_RETRY_PAUSES", (0, 0, 0))
    with lock.locked(Location(store)) as held:
        assert conflicts == [0]
        conflicts[0] = 3
        with pytest.raises(StoreError, match="S3 refused 3 writes"):
            held.confirm()


@on_s3
def test_a_botocore_without_conditional_writes_is_refused(store, monkeypatch):
    monkeypatch.setattr(lease, "version", lambda package: "1.35.68")
    with pytest.raises(adjbai.InputError, match=r"needs botocore 1\.35\.69"), writing(store):
        pass


@on_s3
@pytest.mark.parametrize("metadata", [{}, {"mtime": "1700000000"}])  # as `aws s3 sync` and rclone upload it
def test_a_store_that_was_copied_from_a_disk_with_its_lock_file_resumes(store, tmp_path, metadata):
    with writing(tmp_path / "local.zarr") as writer:
        stamp(writer, 1)
    location = Location(store)
    location.fs.put(f"{tmp_path}/local.zarr/", location.path, recursive=True)
    location.fs.pipe_file(f"{location.path}/{lock.LOCK}", b"", Metadata=metadata)
    with writing(store) as writer:
        assert stamp_of(writer.results) == 1
        with pytest.raises(StoreBusyError), writing(store):
            pass
    assert lock.LOCK not in location.entries()


def break_flock(monkeypatch, number=errno.ENOLCK):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)


# Lustre without its option gives the first, and NFS without lockd the second. 524 is Linux's ENOTSUPP.
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, 524])
def test_without_flock_a_second_writer_is_refused_and_a_clean_run_leaves_no_lock(
    tmp_path, monkeypatch, number
):
    break_flock(monkeypatch, number)
    store = tmp_path / "out.zarr"
    for _ in range(2):
        with writing(store) as writer:
            for number in (1, 2):
                with (
                    pytest.raises(StoreBusyError, match="sure that none is, delete"),
                    writing(store),
                ):
                    pass
                stamp(writer, number)
        assert list(tmp_path.iterdir()) == [store]
        assert not (store / lock.LOCK).exists()


def test_a_machine_with_flock_honours_the_lock_of_one_without(tmp_path, monkeypatch):
    store = tmp_path / "out.zarr"
    break_flock(monkeypatch, errno.ENOSYS)
    with writing(store) as writer:
        stamp(writer, 1)
        monkeypatch.undo()
        with pytest.raises(StoreBusyError), writing(store):
            pass


def test_without_flock_the_lock_of_a_killed_run_is_taken_over(tmp_path, monkeypatch):
    store = tmp_path / "out.zarr"
    break_flock(monkeypatch)
    with writing(store) as writer:
        stamp(writer, 1)
    die = "import filelock, os, sys; held = filelock.SoftFileLock(sys.argv[1]); held.acquire(); os._exit(0)"
    run("-c", die, store / lock.LOCK, module=None)
    assert (store / lock.LOCK).exists()
    with writing(store) as writer:
        stamp(writer, 2)


def test_a_new_store_that_cannot_be_locked_leaves_nothing_behind(tmp_path, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(filelock.BaseFileLock, "acquire", fill_the_disk)
    with pytest.raises(adjbai.InputError, match="No space left"), writing(tmp_path / "out.zarr"):
        pass
    assert not list(tmp_path.iterdir())


def test_without_flock_the_lock_file_of_a_copied_store_is_named(tmp_path, monkeypatch):
    store = tmp_path / "out.zarr"
    with writing(store) as writer:
        stamp(writer, 1)
        with pytest.raises(StoreBusyError, match=r"out\.zarr; wait"), writing(store):
            pass
    break_flock(monkeypatch)
    with pytest.raises(StoreBusyError, match=f"delete {store / lock.LOCK}"), writing(store):
        pass
    (store / lock.LOCK).unlink()
    with writing(store) as writer:
        stamp(writer, 2)
    assert stamp_of(adjbai.open_results(store)) == 2


def test_a_store_is_created_under_the_rules_of_windows(tmp_path, monkeypatch):
    """Windows opens no folder, and renames nothing that is or holds an open file."""
    os_open = os.open

    def open_no_folder(path, flags, *rest, **keywords):
        # Only on Linux does rmtree open folders, and it passes dir_fd.
        if "dir_fd" not in keywords and flags == os.O_RDONLY and Path(path).is_dir():
            raise PermissionError(errno.EACCES, "Permission denied")
        return os_open(path, flags, *rest, **keywords)

    def unless_open(move):
        def checked(source, target):
            for file in psutil.Process().open_files():
                if Path(file.path).is_relative_to(source) or Path(file.path) == Path(target):
                    raise PermissionError(errno.EACCES, "Access is denied")
            move(source, target)

        return checked

    monkeypatch.setattr(os, "open", open_no_folder)
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, unless_open(getattr(os, name)))
    with writing(tmp_path / "out.zarr") as writer:
        stamp(writer, 1)
        stamp(writer, 2)
    assert stamp_of(xr.open_zarr(tmp_path / "out.zarr")) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["out.zarr"]


def test_a_new_store_stays_locked_while_it_gets_its_name_also_after_an_interrupt(tmp_path, monkeypatch):
    store, rename = tmp_path / "out.zarr", os.rename

    def rename_and_interrupt(*paths):
        rename(*paths)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "rename", rename_and_interrupt)
    with writing(store) as writer:
        with pytest.raises(KeyboardInterrupt):
            stamp(writer, 1)
        with pytest.raises(StoreBusyError), writing(store):
            pass
        stamp(writer, 2)
    assert stamp_of(adjbai.open_results(store)) == 2
    assert list(tmp_path.iterdir()) == [store]
