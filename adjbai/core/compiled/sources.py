"""The source files that a module's code may come from, and a digest of their contents."""

import hashlib
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from adjbai.core import IMPORTED_AT

_PACKAGE = Path(__file__).parents[2]
# Parsing the files would add a tenth of a second to every process. A test compares this with a parser.
_IMPORT = re.compile(rb"^ *(?:from|import) (adjbai[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


def sources_of(modules: Iterable[str]) -> set[Path]:
    """The modules' files, and those of all that they import from this package, directly or not."""
    waiting = [Path(str(sys.modules[module].__file__)) for module in modules]
    found = set()
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _imported_by(path)
    return found


def digest_of(modules: Iterable[str]) -> str | None:
    """A digest of the modules' sources, or None if those may not be the code that this process runs.

    That happens when the package is upgraded under a running process. If such a process kept what it
    compiles, later ones would take the old machine code for that of the new files.
    """
    try:
        paths = sorted(sources_of(modules))
        digest = hashlib.sha256(b"\0".join(map(_contents, paths))).hexdigest()
        return digest if all(path.stat().st_ctime < IMPORTED_AT for path in paths) else None
    except OSError:  # An upgrade has removed a file, or the package is not installed as files.
        return None


@cache
def _contents(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _imported_by(path: Path) -> list[Path]:
    """This includes imports for annotations, since machine code depends on its arguments' classes too."""
    places = (_PACKAGE.parent.joinpath(*name.split(".")) for name in _imported_names(_contents(path)))
    files = (file for place in places for file in (place.with_suffix(".py"), place / "__init__.py"))
    return [file for file in files if file.is_file()]


def _imported_names(source: bytes) -> Iterator[str]:
    """In ``from a import b``, both ``a`` and ``a.b`` may be modules."""
    for module, members in _IMPORT.findall(source):
        yield module.decode()
        for member in re.findall(rb"\w+", members):
            yield f"{module.decode()}.{member.decode()}"
