"""A lock between processes, on file systems with or without ``flock``."""

import tempfile
from pathlib import Path

import filelock


def file_lock(path: Path) -> filelock.BaseFileLock:
    """The operating system's lock where it works. Elsewhere, the lock is that the file exists.

    A process that dies leaves the second kind behind. filelock takes it over on the same machine, but cannot
    tell from another machine whether its holder lives.
    """
    # Machines that share a folder may differ, so a lock of the second kind is honoured wherever it is found.
    by_existence = filelock.SoftFileLock(path, thread_local=False)
    if by_existence.pid is not None or not _has_system_locks(path.parent):
        return by_existence
    return filelock.FileLock(path, thread_local=False)


def _has_system_locks(folder: Path) -> bool:
    """Tries one, because file systems refuse with many different errors, and filelock knows only one."""
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            filelock.lock_descriptor(file.fileno(), blocking=False)
        except OSError:
            return False
    return True
