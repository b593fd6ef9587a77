"""A digest of the user's modules that a plug-in imports, so that an edit of one of them is noticed."""

import ast
import importlib.util
import site
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from adjbai.core.code_digest import module_digest
from adjbai.core.fingerprint import fingerprint

_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


def imports_digest(module: str, source: str | None) -> str | None:
    """Covers the module's own package and all that it imports, directly or not, except for libraries.

    ``source`` is the module's text if the study holds that, and then the module itself is left out.
    None means that nothing is left. No module is run.
    """
    own_package = None if source else module.partition(".")[0]
    waiting = list(_imported_names(source, "")) if source else list(_with_parents(module))
    digests: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        if name not in digests and (path := _file_of(name, own_package)):
            text = importlib.util.decode_source(path.read_bytes())
            digests[name] = module_digest(text)
            waiting += _imported_names(text, name if path.stem == "__init__" else name.rpartition(".")[0])
    return fingerprint(digests) if digests else None


def _file_of(name: str, own_package: str | None) -> Path | None:
    """None stands for a module of a library, or for a name that is no module."""
    top, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(top) if top != "adjbai" else None
    except ValueError:  # A module that was made in memory, such as a notebook's own, has no file.
        return None
    if not spec:
        return None
    files = [Path(spec.origin or "")]
    if inner:
        places = [Path(folder, *inner) for folder in spec.submodule_search_locations or []]
        files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    for file in files:
        if file.suffix == ".py" and file.is_file():
            return file if top == own_package or not any(map(file.is_relative_to, _LIBRARIES)) else None
    return None


def _imported_names(source: str, package: str) -> Iterator[str]:
    """In ``from a import b``, ``a.b`` may be a module too. Relative imports start at ``package``."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _with_parents(alias.name)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield from _with_parents(f"{base}.{alias.name}")


def _with_parents(name: str) -> Iterator[str]:
    """Importing a module runs the packages that hold it, too."""
    while name:
        yield name
        name = name.rpartition(".")[0]
