"""Where a store lives: a folder, or a prefix on S3."""

import errno
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import fsspec

from adjbai.core.errors import InputError, RunError

StoreLike = str | os.PathLike[str]

PARTIAL = ".partial"


class StoreError(RunError):
    """The store cannot be read or written just now."""


class StoreBusyError(StoreError):
    def __init__(self, location: "Location", detail: str = "") -> None:
        super().__init__(
            f"another run is writing to {location}{detail}; wait for it to end, or choose another store"
        )


class Location:
    def __init__(self, store: StoreLike) -> None:
        protocol, path = fsspec.core.split_protocol(os.fspath(store))
        if protocol not in (None, "file", "s3") or not path:
            raise InputError(f"the store must be a path or an s3:// URL, not {os.fspath(store)!r}")
        self.is_local = protocol != "s3"
        self.path = str(Path(path).expanduser().resolve()) if self.is_local else path.strip("/")
        self._failures: tuple[type[Exception], ...] = (OSError,)
        if self.is_local:
            self.fs = fsspec.filesystem("file")
            return
        try:
            from botocore.exceptions import BotoCoreError

            self.fs = fsspec.filesystem("s3", use_listings_cache=False)
        except ImportError as error:
            raise InputError("a store on S3 needs the s3 extra: pip install s3fs") from error
        self._failures += (BotoCoreError,)

    def __str__(self) -> str:
        return self.path if self.is_local else f"s3://{self.path}"

    @property
    def report_folder(self) -> Path:
        """NAME-report beside NAME.zarr, or in the working directory if the store is remote."""
        path = Path(self.path)
        return (path.parent if self.is_local else Path.cwd()) / f"{path.name.removesuffix('.zarr')}-report"

    @contextmanager
    def explaining(self, action: str, as_error: type[Exception] = StoreError) -> Iterator[None]:
        """Turns a failure of the disk or of S3 into a message that names the store."""
        try:
            yield
        except self._failures as error:
            cause = getattr(error, "strerror", None) or error
            raise as_error(f"cannot {action} the store {self}: {cause}") from error

    def entries(self) -> set[str]:
        """The names directly inside. A file at the store's own path counts as one."""
        try:
            return {entry.rpartition("/")[2] for entry in self.fs.ls(self.path, detail=False)} - {""}
        except FileNotFoundError:
            return set()

    def version(self, key: str) -> dict[str, Any]:
        """Changes whenever the key is written."""
        return self.fs.info(f"{self.path}/{key}")

    def read(self, keys: Collection[str]) -> dict[str, bytes]:
        """The contents of those of the keys that exist."""
        contents = self.fs.cat_ranges([f"{self.path}/{key}" for key in keys], None, None)
        found = {}
        for key, content in zip(keys, contents, strict=True):
            if not isinstance(content, Exception):
                found[key] = content
            elif not isinstance(content, FileNotFoundError):
                raise content
        return found

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Replaces each key atomically, and returns once all would survive a power cut.

        Only the holder of the store's lock may call this.
        """
        if not contents:
            return
        if not self.is_local:
            self.fs.pipe({f"{self.path}/{key}": content for key, content in contents.items()})
            return
        partial, changed_folders = Path(self.path, PARTIAL), set()
        try:
            for key, content in contents.items():
                target = Path(self.path, key)
                changed_folders |= {target.parent, *make_folder(target.parent)}
                with partial.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        sync_folders(changed_folders)

    def remove(self, key: str) -> None:
        if self.fs.exists(f"{self.path}/{key}"):
            self.fs.rm_file(f"{self.path}/{key}")


def make_folder(folder: Path) -> list[Path]:
    """Creates the folder and its missing parents. Returns the folders that have gained an entry."""
    missing = list(takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
    folder.mkdir(parents=True, exist_ok=True)
    return [path.parent for path in missing]


def sync_folders(folders: Iterable[Path]) -> None:
    """A new or renamed file survives a power cut only once its folder has been synced."""
    for folder in folders:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except PermissionError:  # Windows cannot open a folder, so it has no way to sync one
            continue
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
                raise
        finally:
            os.close(descriptor)
