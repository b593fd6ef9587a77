"""A named part of a study with its options: built in, or a user's plug-in ``"module:name"``."""

import importlib
import linecache
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

from adjbai.core.code_digest import code_digest
from adjbai.core.errors import InputError
from adjbai.core.fingerprint import fingerprint, plain
from adjbai.core.limits import MAX_CELLS
from adjbai.core.options import unknown

# Keys of a meaning. They cannot be parameter names, so no option of a plug-in hides them.
PLUG_IN, CODE, IMPORTS = "plug-in", "plug-in code", "plug-in imports"


@dataclass(frozen=True, eq=False)
class Component:
    """A name and its options.

    A plug-in is sent to workers as source text, so they need neither the study's files nor a pickled class.
    """

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    source: str | None = None  # the text of the plug-in's module, if that is a file beside the study
    target: Callable[..., Any] | None = None  # the plug-in itself, if a Python caller passed it

    def with_options(self, options: dict[str, Any]) -> Self:
        return replace(self, options=options)

    def for_instance(self, instance: int) -> Self:
        """A copy with the seed of one random instance, if it takes one. Two seeds share no instance."""
        if "seed" not in self.options:
            return self
        return self.with_options(self.options | {"seed": MAX_CELLS * (self.options["seed"] or 0) + instance})

    @property
    def meaning(self) -> dict[str, Any]:
        """Everything that determines what the component does, as JSON data."""
        code = {CODE: code_digest(self.source, self.name.partition(":")[2])} if self.source else {}
        given = {key: value for key, value in self.options.items() if value is not None}
        return plain({PLUG_IN if ":" in self.name else "name": self.name, **given, **code})

    def resolve(self, built_in: Mapping[str, Callable[..., Any]], what: str) -> Callable[..., Any]:
        """The function or class that the name stands for. ``what`` names its kind in messages."""
        if self.target:
            return self.target
        if self.name in built_in:
            return built_in[self.name]
        module_name, colon, attribute = self.name.partition(":")
        if not colon:
            raise unknown(what, self.name, built_in)
        try:
            module = _run(module_name, self.source) if self.source else importlib.import_module(module_name)
            target = getattr(module, attribute)
        except Exception as error:
            raise InputError(f"cannot load {self.name!r}: {type(error).__name__}: {error}") from error
        if not callable(target):
            raise InputError(f"{self.name!r} is neither a function nor a class")
        return target


@cache
def _run(name: str, source: str) -> types.ModuleType:
    # The digest in the name keeps two versions of a file apart on a long-lived worker.
    module = types.ModuleType(f"{name.replace('.', '_')}_{fingerprint(source)[:8]}")
    filename = f"<{name}.py {fingerprint(source)[:8]}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    sys.modules[module.__name__] = module
    exec(compile(source, filename, "exec"), module.__dict__)
    return module
