"""Tells a plug-in's ``stop`` that ends a trial from a method of that name which serves its own purposes."""

import inspect
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from adjbai.core.algorithms.steps.freezing import names_in
from adjbai.core.algorithms.steps.loop import never_stop
from adjbai.core.errors import InputError


def stop_of(kind: type) -> Callable[[Any, int], bool]:
    """The class's ``stop(state, t)``, or ``never_stop``. Where it may be either, this raises an error."""
    stop: Any = getattr(kind, "stop", None)
    function = getattr(stop, "py_func", stop)  # the plug-in may have compiled it
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return never_stop
    parameters = list(inspect.signature(function).parameters)
    is_static = isinstance(inspect.getattr_static(kind, "stop"), staticmethod)
    is_used = any("stop" in names_in(code) for code in _other_code(kind))
    if is_static and len(parameters) == 2:
        if is_used:
            raise InputError(
                f"{kind.__name__} has `stop(state, t)`, which would end its trials, but its other methods "
                "use that name too. Rename the method if it is only a helper, and otherwise what they use"
            )
        return stop
    if not is_used and parameters[-2:] == ["state", "t"]:
        raise InputError(f"{kind.__name__}'s `stop` must be a @staticmethod of `state` and `t` alone")
    return never_stop


def _other_code(kind: type) -> Iterator[CodeType]:
    for base in kind.__mro__:
        if not base.__module__.startswith("adjbai."):
            for name, member in vars(base).items():
                function = getattr(member, "__func__", None) or getattr(member, "fget", member)
                if name != "stop" and inspect.isfunction(function):
                    yield function.__code__
