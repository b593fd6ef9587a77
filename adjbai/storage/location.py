"""Where a store lives: a folder, or a prefix on S3."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from adjbai.core.errors import InputError, RunError

StoreLike = str | os.PathLike[str]

PARTIAL = ".partial"


class StoreError(RunError):
    """The store cannot be read or written just now."""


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

    def read(self, keys: list[str]) -> dict[str, bytes]:
        contents = self.fs.cat_ranges([f"{self.path}/{key}" for key in keys], None, None)
        for content in contents:
            if isinstance(content, Exception):
                raise content
        return dict(zip(keys, contents, strict=True))

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Replaces each key atomically. Only the holder of the store's lock may call this."""
        if not self.is_local:
            self.fs.pipe({f"{self.path}/{key}": content for key, content in contents.items()})
            return
        partial = Path(self.path, PARTIAL)
        try:
            for key, content in contents.items():
                target = Path(self.path, key)
                target.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
