"""A range of numbers as a study writes it: ``{ from, to, points }``."""

from typing import Any

import numpy as np

from adjbai.core.arrays import as_finite, as_whole
from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_CELLS, require_at_most

_KEYS = {"from", "to", "points"}


def is_range(value: Any) -> bool:
    return isinstance(value, dict) and bool(_KEYS & value.keys())


def range_values(given: dict[str, Any]) -> list[float]:
    """The steps are geometric, unless ``steps`` is "linear" or the range reaches 0."""
    if given.keys() - {"steps"} != _KEYS:
        raise InputError(f"a range has the keys from, to and points, not {', '.join(given)}")
    start, stop = (_end(given, key) for key in ("from", "to"))
    points = as_whole(given["points"], "points", 2)
    require_at_most(points, MAX_CELLS, "points")
    reaches_zero = min(start, stop) <= 0 <= max(start, stop)
    steps = given.get("steps", "linear" if reaches_zero else "geometric")
    if steps not in ("linear", "geometric"):
        raise InputError(f'`steps` must be "linear" or "geometric", not {steps!r}')
    if steps == "geometric":
        if reaches_zero:
            raise InputError("a range in geometric steps cannot reach 0")
        return np.geomspace(start, stop, points).tolist()
    values = np.linspace(start, stop, points)
    return np.where(np.abs(values) < 1e-12 * abs(stop - start), 0.0, values).tolist()  # not 1e-17 for 0


def _end(given: dict[str, Any], key: str) -> float:
    end = as_finite([given[key]], f"`{key}`")
    if end.size != 1:
        raise InputError(f"`{key}` must be one number, not {given[key]}")
    return float(end.item())
