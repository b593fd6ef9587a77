"""One writer per store. Where the file system has ``flock``, a writer that dies leaves no lock behind."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from adjbai.core.errors import InputError
from adjbai.storage.access.file_lock import file_lock
from adjbai.storage.access.lease import Lease
from adjbai.storage.access.location import Location, StoreBusyError, make_folder, sync_folders

LOCK = ".adjbai-lock"


class FolderLock:
    """Held through the operating system, which frees it when the process ends.

    A new store is built inside a hidden folder, so that its own name never holds half a store. Until then the
    lock file lies in the hidden folder beside the store, not in it: Windows cannot rename a folder that holds
    an open file, and a file system without ``flock`` finds its lock by name.
    """

    def __init__(self, location: Location) -> None:
        self._location = location
        final = Path(location.path)
        self._hidden = final.with_name(f".{final.name}.new")
        self._built = self._hidden / "store"
        self._hidden_lock: filelock.BaseFileLock | None = None
        self._store_lock: filelock.BaseFileLock | None = None
        try:
            # While the hidden folder exists, its owner may be between renaming the store and locking it.
            if not final.exists() or self._hidden.exists():
                sync_folders(make_folder(self._hidden))
                self._hidden_lock = self._acquire(self._hidden)
            if final.exists():
                self._lock_the_store()
            else:
                shutil.rmtree(self._built, ignore_errors=True)  # what a killed run left
                self._built.mkdir()
        except BaseException:
            self.release()
            raise

    @property
    def destination(self) -> Location:
        """Where the store's files are just now."""
        return Location(self._built) if self._store_lock is None and self._built.exists() else self._location

    def confirm(self) -> None:
        """Nobody can take this lock away."""

    def publish(self) -> None:
        """Gives a new store its name. After an interrupt, another call completes the work."""
        if self._store_lock is None:
            if self._built.exists():
                self._built.rename(self._location.path)
            sync_folders([self._hidden.parent])
            self._lock_the_store()

    def release(self) -> None:
        self._remove_hidden_folder()
        if self._store_lock:
            self._store_lock.release()

    def _lock_the_store(self) -> None:
        self._store_lock = self._acquire(Path(self._location.path))
        self._remove_hidden_folder()

    def _remove_hidden_folder(self) -> None:
        if self._hidden_lock:
            # It is emptied while the lock is held, because afterwards it may belong to another run.
            shutil.rmtree(self._hidden, ignore_errors=True)
            self._hidden_lock.release()
            self._hidden_lock = None
        # The empty folder remains if the lock could not be taken, or if Windows kept it for the open file.
        with suppress(OSError):
            self._hidden.rmdir()

    def _acquire(self, folder: Path) -> filelock.BaseFileLock:
        path = folder / LOCK
        held = file_lock(path)
        try:
            # Older versions of filelock only remove a dead holder's file at their first attempt.
            held.acquire(timeout=0.2)
        except filelock.Timeout:
            may_be_left_over = isinstance(held, filelock.SoftFileLock)
            detail = f" (if you are sure that none is, delete {path})" if may_be_left_over else ""
            raise StoreBusyError(self._location, detail) from None
        return held


Lock = FolderLock | Lease


@contextmanager
def locked(location: Location) -> Iterator[Lock]:
    """Raises ``StoreBusyError`` at once if another run holds the lock."""
    with location.explaining("write", InputError):
        held = FolderLock(location) if location.is_local else Lease(location, LOCK)
    try:
        yield held
    finally:
        held.release()
