"""One writer per store. A writer that dies never leaves a lock to remove by hand."""

import os
import secrets
import shutil
import socket
import threading
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import filelock
import psutil

from adjbai.storage.location import Location, StoreError

LOCK = ".adjbai-lock"
LEASE_SECONDS = 60.0


class StoreBusyError(StoreError):
    def __init__(self, location: Location, detail: str = "") -> None:
        super().__init__(
            f"another run is writing to {location}{detail}; wait for it to end, or choose another store"
        )


class FolderLock:
    """Held through the operating system, which frees it when the process ends.

    A new store is built and locked under a hidden name, so that its own name never holds half a store.
    """

    def __init__(self, location: Location) -> None:
        self._location, final = location, Path(location.path)
        self.destination = location if final.exists() else Location(final.with_name(f".{final.name}.new"))
        Path(self.destination.path).mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(Path(self.destination.path, LOCK), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise StoreBusyError(location) from None
        if self.destination is not location and final.exists():
            self.release()
            raise StoreBusyError(location)

    def confirm(self) -> None:
        """Nobody can take this lock away."""

    def publish(self) -> None:
        """Gives a new store its name. The lock moves with the folder."""
        if self.destination is not self._location:
            hidden, self.destination = Path(self.destination.path), self._location
            hidden.rename(self._location.path)

    def release(self) -> None:
        if self.destination is not self._location:
            shutil.rmtree(self.destination.path, ignore_errors=True)
        self._lock.release()


class Lease:
    """An object on S3 that its holder keeps rewriting. Each write is conditional on the one before it."""

    def __init__(self, location: Location) -> None:
        self.destination = location
        bucket, key, _ = location.fs.split_path(f"{location.path}/{LOCK}")
        self._object = {"Bucket": bucket, "Key": key}
        self._holder = {
            "host": socket.gethostname(),
            "processes": _process_table(),
            "pid": str(os.getpid()),
            "token": secrets.token_hex(),
        }
        self._renewing, self._released = threading.Lock(), threading.Event()
        try:
            held = self._call("head_object")
        except FileNotFoundError:
            self._put(IfNoneMatch="*")
        else:
            if _is_live(held):
                host = held["Metadata"]["host"]
                raise StoreBusyError(
                    location, f" from {host} (if it has died, its lock lapses within {LEASE_SECONDS:.0f} s)"
                )
            self._put(IfMatch=held["ETag"])
        threading.Thread(target=self._keep, daemon=True).start()

    def confirm(self) -> None:
        """Renews the lease, or raises ``StoreBusyError`` if it lapsed and another run took it."""
        with self._renewing:
            try:
                self._put(IfMatch=self._etag)
            except StoreBusyError:
                # An interrupt may have cut off the answer to our own last renewal.
                held = self._call("head_object")
                if held["Metadata"]["token"] != self._holder["token"]:
                    raise
                self._put(IfMatch=held["ETag"])

    def publish(self) -> None:
        """S3 has no folders, so a store appears with its root document."""

    def release(self) -> None:
        self._released.set()
        # If this fails, the lease lapses by itself.
        with self._renewing, suppress(StoreError), self.destination.explaining("unlock"):
            self._call("delete_object", IfMatch=self._etag)

    def _keep(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            with suppress(StoreError), self.destination.explaining("lock"):  # the next commit reports it
                self.confirm()

    def _put(self, **condition: str) -> None:
        try:
            answer = self._call("put_object", Body=secrets.token_bytes(), Metadata=self._holder, **condition)
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                raise StoreBusyError(self.destination) from error
            raise
        self._etag = answer["ETag"]

    def _call(self, method: str, **arguments: Any) -> Any:
        return self.destination.fs.call_s3(method, **self._object, **arguments)


def _process_table() -> str:
    """Equal for two processes that can see each other. Containers may share a host name, but not this."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {psutil.boot_time():.0f} {namespace.exists() and namespace.stat().st_ino}"


def _is_live(lease: dict[str, Any]) -> bool:
    holder = lease["Metadata"]
    if holder["processes"] == _process_table() and not psutil.pid_exists(int(holder["pid"])):
        return False
    now = parsedate_to_datetime(lease["ResponseMetadata"]["HTTPHeaders"]["date"][:29])  # by S3's own clock
    return (now - lease["LastModified"]).total_seconds() < LEASE_SECONDS


Lock = FolderLock | Lease


def lock(location: Location) -> Lock:
    """Raises ``StoreBusyError`` at once if another run holds it."""
    return FolderLock(location) if location.is_local else Lease(location)
