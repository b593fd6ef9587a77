"""Keeps each kernel's machine code on disk, under a digest of all the sources that it was compiled from.

numba's own cache looks only at a kernel's own file, and raises an error if it is damaged or full. Its public
hook, the locator, applies to every library in the process and does not see those errors. So this module
replaces a kernel's ``_cache``, which is private. It still leaves the choice of the folder to numba.
"""

import hashlib
import inspect
import logging
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

from adjbai.core.compiled.notice import noticed_if_long
from adjbai.core.compiled.sources import digest_of
from adjbai.core.fingerprint import fingerprint

# A process that is stopped while it compiles holds up the others for no longer than this. It is several
# times the longest compilation, so they do not give up on a process that is still at work.
TURN_SECONDS = 60
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def keep_on_disk(kernel: Any, also_from: list[str]) -> None:
    """``also_from`` names modules that the kernel depends on, besides its own and those of its closure."""
    kept, compile_or_load = _KeptCode(kernel.py_func, also_from), kernel.compile

    def compile_and_end_turn(types: Any) -> Any:
        with global_compiler_lock, kept.turn:
            # numba would compile another version for each whole number that a caller passes as a constant.
            return compile_or_load(tuple(map(numba.types.unliteral, types)))

    kernel._cache, kernel.compile = kept, compile_and_end_turn


class _KeptCode(NullCache):
    """The files ``KERNEL-SOURCES.TYPES.nbc``, each of which holds a checksum and one version of a kernel.

    numba calls ``load_overload``, and after a miss it compiles and calls ``save_overload``. Of the processes
    that miss together, one takes the turn to compile, and the rest wait and load its result.
    """

    def __init__(self, function: Callable[..., Any], also_from: list[str]) -> None:
        self._function, self.turn = function, ExitStack()
        enclosed = list(_parts(tuple(cell.cell_contents for cell in function.__closure__ or ())))
        functions = filter(inspect.isfunction, enclosed)
        self._modules = [function.__module__, *also_from, *(one.__module__ for one in functions)]
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
        if enclosed:  # What a closure holds is part of its machine code.
            self._name += "." + fingerprint(list(map(_identity, enclosed)))[:8]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        if (found := self._load(sig, target_context)) is not None:
            return found
        self.turn.enter_context(noticed_if_long())
        if self._prefix is not None:
            with suppress(OSError):  # After a timeout, or without locks, this process compiles too.
                self.turn.enter_context(self._lock())
        return self._load(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._prefix is None or not self._numba.check_cachable(cres):
            return
        code, path = dumps(self._numba.reduce(cres)), self._path(sig, cres.codegen)
        unfinished = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            self._remove_outdated()
            self._numba.locator.ensure_cache_path()
            unfinished.write_bytes(hashlib.sha256(code).digest() + code)
            unfinished.replace(path)
        except OSError:
            _say_that_nothing_is_kept()
            with suppress(OSError):
                unfinished.unlink()

    def _load(self, types: Any, context: Any) -> Any:
        if self._prefix is None:
            return None
        try:
            kept = self._path(types, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = kept[:_CHECKSUM_BYTES], kept[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:  # Damaged machine code could crash, or compute wrongly.
            return None
        return self._numba.rebuild(context, pickle.loads(code))

    def _remove_outdated(self) -> None:
        for path in self._folder.glob(f"{self._name}-*"):
            if not path.name.startswith(f"{self._prefix}."):
                with suppress(OSError):  # It may belong to another user.
                    path.unlink()

    def _lock(self) -> AbstractContextManager[Any]:
        import filelock  # a process that compiles nothing need not load it

        return filelock.FileLock(self._folder / f"{self._name}.lock", timeout=TURN_SECONDS)

    def _path(self, types: Any, codegen: Any) -> Path:
        processor = codegen.magic_tuple()
        return self._folder / f"{self._prefix}.{fingerprint(repr((types, processor)))[:16]}.nbc"

    @cached_property
    def _prefix(self) -> str | None:
        """How the names of the kernel's present files begin, or None if it cannot be kept."""
        if self._numba is None or (sources := digest_of(self._modules)) is None:
            return None
        return f"{self._name}-{fingerprint([sources, sys.version, numba.__version__, np.__version__])[:16]}"

    @property
    def _folder(self) -> Path:
        return Path(self._numba.locator.get_cache_path())

    @cached_property
    def _numba(self) -> Any:
        """Finds a folder that can be written, and turns compiled code into plain data and back."""
        try:
            return CompileResultCacheImpl(self._function)
        except RuntimeError:  # Neither the package's folder nor the home folder can be written.
            _say_that_nothing_is_kept()
            return None


def _parts(enclosed: Any) -> Iterator[Any]:
    """Everything in a closure that is not itself a tuple."""
    if isinstance(enclosed, tuple):
        for part in enclosed:
            yield from _parts(part)
    else:
        yield inspect.unwrap(enclosed)


def _identity(part: Any) -> str:
    return f"{part.__module__}.{part.__qualname__}" if inspect.isfunction(part) else dumps(part).hex()


@cache
def _say_that_nothing_is_kept() -> None:
    logging.getLogger(__name__).warning(
        "adjbai compiles its code again in each process; set NUMBA_CACHE_DIR to a writable folder with free "
        "space to keep it."
    )
