"""The lock of a store on S3: an object that its holder keeps rewriting, each time on a condition."""

import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from adjbai.core.errors import InputError
from adjbai.storage.access.location import Location, StoreBusyError, StoreError

LEASE_SECONDS = 60.0  # A run that died on another machine blocks the store for no longer than this.
_RENEWALS_PER_LEASE = 6  # A live run then keeps its lease even if several renewals in a row fail.
_RETRY_PAUSES = (0.05, 0.2, 0.8, 3.2)  # in seconds; together well below the time between two renewals
# The first botocore whose PutObject has If-Match. With an older one, s3fs drops the condition silently.
_OLDEST_BOTOCORE = (1, 35, 69)

_tokens_in_use: set[str] = set()  # of the leases that this process holds


class Lease:
    """Each write is conditional on the one before it, so of two rivals only one can succeed."""

    def __init__(self, location: Location, name: str) -> None:
        _require_conditional_writes()
        self.destination = location
        bucket, key, _ = location.fs.split_path(f"{location.path}/{name}")
        self._object = {"Bucket": bucket, "Key": key}
        self._token = secrets.token_hex()
        self._holder = {
            "host": socket.gethostname(),
            "processes": _process_table(),
            "pid": str(os.getpid()),
            "token": self._token,
        }
        self._renewing, self._released = threading.Lock(), threading.Event()
        held = self._head()
        # A store that was copied from a disk brings its lock file, which names no holder and is no lease.
        if held and held["Metadata"].keys() >= self._holder.keys() and _is_live(held):
            host = held["Metadata"]["host"]
            raise StoreBusyError(
                location, f" from {host} (if it has died, its lock lapses within {LEASE_SECONDS:.0f} s)"
            )
        self._etag = held["ETag"] if held else None
        _tokens_in_use.add(self._token)
        try:
            self.confirm()
        except BaseException:
            _tokens_in_use.discard(self._token)
            raise
        threading.Thread(target=self._keep, daemon=True).start()

    def confirm(self) -> None:
        """Renews the lease, or raises ``StoreBusyError`` if it lapsed and another run took it."""
        with self._renewing:
            # A new body gives a new ETag.
            answer = self._conditionally("put_object", Body=secrets.token_bytes(), Metadata=self._holder)
            self._etag = answer["ETag"]

    def publish(self) -> None:
        """S3 has no folders, so a store appears with its root document."""

    def release(self) -> None:
        self._released.set()
        _tokens_in_use.discard(self._token)
        # If this fails, the lease lapses by itself.
        with self._renewing, suppress(StoreError), self.destination.explaining("unlock"):
            self._conditionally("delete_object")

    def _keep(self) -> None:
        while not self._released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(StoreError), self.destination.explaining("lock"):  # the next commit reports it
                self.confirm()

    def _conditionally(self, method: str, **arguments: Any) -> Any:
        """Calls S3 on the condition that nobody else has written the lease since this run last saw it."""
        for pause in _RETRY_PAUSES:
            condition = {"IfMatch": self._etag} if self._etag else {"IfNoneMatch": "*"}
            try:
                return self._call(method, **arguments, **condition)
            except OSError as error:
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code == "ConditionalRequestConflict":  # 409: S3 could not decide, and asks for a retry
                    time.sleep(pause)
                elif code in ("PreconditionFailed", "NoSuchKey"):
                    # Our own write may have landed although its answer was lost.
                    held = self._head()
                    if not held or held["Metadata"].get("token") != self._token:
                        raise StoreBusyError(self.destination) from error
                    self._etag = held["ETag"]
                else:
                    raise
        raise StoreError(
            f"S3 refused {len(_RETRY_PAUSES)} writes to the lock of {self.destination}; try again"
        )

    def _head(self) -> dict[str, Any] | None:
        try:
            return self._call("head_object")
        except FileNotFoundError:
            return None

    def _call(self, method: str, **arguments: Any) -> Any:
        return self.destination.fs.call_s3(method, **self._object, **arguments)


def _require_conditional_writes() -> None:
    installed = version("botocore")
    if tuple(map(int, installed.split(".")[:3])) < _OLDEST_BOTOCORE:
        raise InputError(
            f"writing to S3 needs botocore {'.'.join(map(str, _OLDEST_BOTOCORE))} or later, since "
            f"{installed} cannot lock the store: pip install --upgrade s3fs aiobotocore"
        )


def _process_table() -> str:
    """Equal for two processes that can see each other. Containers may share a host name, but not this."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {psutil.boot_time():.0f} {namespace.exists() and namespace.stat().st_ino}"


def _is_live(lease: dict[str, Any]) -> bool:
    holder = lease["Metadata"]
    if holder["processes"] == _process_table():
        if int(holder["pid"]) == os.getpid():  # an earlier run in this process may have failed to release it
            return holder["token"] in _tokens_in_use
        if not psutil.pid_exists(int(holder["pid"])):
            return False
    now = parsedate_to_datetime(lease["ResponseMetadata"]["HTTPHeaders"]["date"][:29])  # by S3's own clock
    return (now - lease["LastModified"]).total_seconds() < LEASE_SECONDS
