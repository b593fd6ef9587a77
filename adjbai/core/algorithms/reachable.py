"""The objects that a plug-in object holds, however deep and whatever their classes.

This rests on ``gc.get_referents``, which is meant for debugging. No other hook would do: pickle and
``deepcopy`` see only objects that can be copied, and only the parts that their classes choose to show.
"""

import gc
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from adjbai.core.arm_set import ArmSet


def reachable(root: Any, skipped: Iterable[Any] = ()) -> Iterator[Any]:
    """Yields each object that can be reached from ``root``, apart from code and the arm set."""
    seen, waiting = set(map(id, skipped)), [root]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen and not is_common(part):
            seen.add(id(part))
            yield part
            if isinstance(part, np.ndarray):  # The garbage collector does not look inside an array.
                waiting += [part.base, *(part.flat if part.dtype == object else ())]
            else:
                waiting += gc.get_referents(part)


def is_common(part: Any) -> bool:
    """Whether ``part`` belongs to the program or the problem, and not to one object."""
    if isinstance(part, FunctionType):
        return "<locals>" not in part.__code__.co_qualname
    if isinstance(part, dict):
        return "__spec__" in part or "__builtins__" in part  # a module's globals
    return isinstance(part, type | ModuleType | CodeType | ArmSet) or type(part) is object
