"""The order of labels along a dimension, and datasets laid out on more labels than they had."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from adjbai.storage.schema import Variable

# A hyphen is a minus sign unless it follows a letter or a digit, as in "run-2".
_NUMBER = re.compile(r"((?:(?<![^\W_])-)?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")


def natural_order(label: str) -> tuple[list[Any], str]:
    """A sort key that compares the numbers in a label by value, so that ``K=8`` comes before ``K=16``."""
    parts = _NUMBER.split(label)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], label


def sorted_labels(*lists: Iterable[Any]) -> np.ndarray:
    """Each label once, in an order that does not depend on the order in which studies listed them."""
    labels = [label for one in lists for label in one]
    if isinstance(labels[0], str):
        return np.array(sorted(set(labels), key=natural_order), object)
    return np.unique(labels)


def extended(
    held: xr.Dataset | None, variables: Mapping[str, Variable], labels: Mapping[str, np.ndarray]
) -> xr.Dataset:
    """A new dataset on these labels, with the held values at their labels and fill values elsewhere."""
    dataset = xr.Dataset(coords=labels)
    dataset = dataset.assign({name: variable.filled(dataset.sizes) for name, variable in variables.items()})
    if held is not None:
        places = np.ix_(*(dataset.indexes[name].get_indexer(held[name].values) for name in labels))
        for name in variables:
            dataset[name].values[places] = held[name].values
    return dataset
