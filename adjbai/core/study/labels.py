"""Labels such as ``circle(K=8)``, and the coordinates that their swept options give."""

import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from adjbai.core.fingerprint import plain

OPTION = "option"  # the attribute that marks a coordinate as a swept option, and holds the option's name
_LABELLED_DIMENSIONS = ("arm_set", "algorithm", "environment")
_BRACKETED = re.compile(r"(.+)\(([^\W\d]\w*=.*)\)", re.DOTALL)
_BETWEEN_OPTIONS = re.compile(r", (?=[^\W\d]\w*=)")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")


def labelled(label: str, values: Mapping[str, Any]) -> str:
    """``circle(K=8)``, with the keys in alphabetical order so that the order in the file plays no part."""
    shown = ", ".join(f"{key}={_shown(values[key])}" for key in sorted(values))
    return f"{label}({shown})" if values else label


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(plain(value), default=str)


@lru_cache(maxsize=1 << 17)  # every commit asks again
def split_label(label: str) -> tuple[str, dict[str, str]]:
    """The reverse of ``labelled``: the table's name, and the text of each option's value."""
    if not (found := _BRACKETED.fullmatch(label)):
        return label, {}
    name, earlier = split_label(found[1])  # an algorithm's fixed options have brackets of their own
    pairs = (option.partition("=") for option in _BETWEEN_OPTIONS.split(found[2]))
    return name, earlier | {key: value for key, _, value in pairs}


def without_option(label: str, option: str) -> str:
    """The label that is shared by all the values of one option."""
    name, options = split_label(label)
    if option not in options:
        return label
    return labelled(name, {key: value for key, value in options.items() if key != option})


def meanings_of(results: xr.Dataset, dimension: str) -> dict[str, dict[str, Any]]:
    """What each label stands for, which is nothing if the results have lost their attributes."""
    stored = json.loads(results.attrs.get("meanings", "{}")).get(dimension, {})
    return {label: stored.get(label, {}) for label in np.atleast_1d(results[dimension].values).tolist()}


def labels_with(cells: xr.DataArray, dimension: Hashable) -> np.ndarray:
    """Whether each label of the dimension has a cell that is true."""
    return cells.any([name for name in cells.dims if name != dimension]).values


def trimmed_to(dataset: xr.Dataset, cells: xr.DataArray) -> xr.Dataset:
    """The dataset without the labels that have none of these cells."""
    return dataset.isel({name: labels_with(cells, name) for name in cells.dims})


def option_names(dataset: xr.Dataset) -> list[str]:
    return [str(name) for name, coordinate in dataset.coords.items() if OPTION in coordinate.attrs]


def without_options(dataset: xr.Dataset) -> xr.Dataset:
    return dataset.drop_vars(option_names(dataset))


def with_options(dataset: xr.Dataset, reserved: Collection[Any] = ()) -> xr.Dataset:
    """Adds a coordinate for each option in the labels. A name in use gets its dimension as a prefix."""
    dataset, found = without_options(dataset), {}
    for dimension in _LABELLED_DIMENSIONS:
        options = [split_label(label)[1] for label in dataset[dimension].values.tolist()]
        for key in sorted(set().union(*options)):
            found[dimension, key] = _as_array([one.get(key) for one in options])
    uses = Counter([*(key for _, key in found), *dataset.variables, *reserved])
    return dataset.assign_coords(
        {
            key if uses[key] == 1 else f"{dimension}_{key}": (dimension, values, {OPTION: key})
            for (dimension, key), values in found.items()
        }
    )


def _as_array(texts: list[str | None]) -> np.ndarray:
    """Numbers with NaN where a label lacks the option, or else text with "" there."""
    if not all(_NUMBER.fullmatch(text) for text in texts if text is not None):
        return np.array([text or "" for text in texts], object)
    numbers = np.array(texts, float)
    is_whole = ((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all()
    return numbers.astype(np.int64) if is_whole else numbers
