"""Lays cells out as a table of text, with some dimensions or swept options down and others across."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from adjbai.core.errors import InputError, listed
from adjbai.core.options import unknown
from adjbai.core.study.labels import OPTION, option_names, without_option
from adjbai.report.notation import HEADINGS, label_text, setting_name, shortened

_ORDER = ("environment", "arm_set", "delta", "T", "T_over_H", "algorithm")  # of rows that nobody has chosen


class Pivot(NamedTuple):
    """A table of text. Its first ``labels`` columns name the row, and the others hold values.

    If several dimensions run across, the columns have a level of headings for each.
    """

    text: pd.DataFrame
    is_best: np.ndarray  # of the table's shape
    labels: int

    def head(self, rows: int) -> "Pivot":
        return self.part(slice(rows), slice(None))

    def part(self, rows: slice, columns: slice | list[int]) -> "Pivot":
        """``columns`` must include those of the labels."""
        return Pivot(self.text.iloc[rows, columns], self.is_best[rows, columns], self.labels)

    def blocks(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """The columns of values, in groups that fit the room. ``widths`` has one for every column."""
        blocks: list[list[int]] = [[]]
        for place in range(self.labels, len(widths)):
            if blocks[-1] and sum(widths[one] for one in [*blocks[-1], place]) > room:
                blocks.append([])
            blocks[-1].append(place)
        return blocks


class _Key(NamedTuple):
    """A dimension or an option, as the listed cells have it."""

    ranks: np.ndarray  # for each cell, the place of its label in ``labels``
    labels: np.ndarray

    @property
    def varies(self) -> bool:
        return len(np.unique(self.ranks)) > 1


def pivot(
    texts: xr.DataArray,
    is_listed: xr.DataArray,
    is_best: xr.DataArray,
    rows: Sequence[str] | None = None,
    columns: Sequence[str] = ("algorithm",),
) -> Pivot:
    """Each listed cell gets a place of its own, so nothing is ever averaged.

    By default the rows are all the dimensions that are not in ``columns``.
    """
    dimensions = [name for name in _ORDER if name in texts.dims]
    if rows is None:
        rows = [name for name in dimensions if name not in columns and texts[name].notnull().any()]
    cells = np.nonzero(is_listed.transpose(*texts.dims).values)
    keys = _keys(texts, cells, [*rows, *columns])
    row_of, row_labels = _combinations([keys[name] for name in rows], len(cells[0]))
    column_of, column_labels = _combinations([keys[name] for name in columns], len(cells[0]))
    shape = row_of.max(initial=-1) + 1, column_of.max(initial=-1) + 1
    if len(np.unique(row_of * shape[1] + column_of)) < len(row_of):
        others = [name for name in dimensions if name not in [*rows, *columns] and keys[name].varies]
        raise InputError(
            f"several cells share a place in the table, since they differ in {listed(others)}; add that to "
            "`rows` or `columns`, or choose one label with .sel(...)"
        )

    values, marks = np.full(shape, "", object), np.zeros(shape, bool)
    values[row_of, column_of] = texts.values[cells]
    marks[row_of, column_of] = is_best.transpose(*texts.dims).values[cells]
    down = [
        shortened([label_text(name, label) for label in keys[name].labels])[ranks]
        for name, ranks in zip(rows, row_labels, strict=True)
    ]
    across = [
        np.array([setting_name({name: label}) or "–" for label in keys[name].labels], object)[ranks]
        for name, ranks in zip(columns, column_labels, strict=True)
    ]
    headings = [[*[""] * len(rows), *level] for level in across]
    headings[-1][: len(rows)] = [HEADINGS.get(name, name) for name in rows]
    index = pd.Index(headings[0]) if len(headings) == 1 else pd.MultiIndex.from_arrays(headings)
    text = pd.DataFrame(np.column_stack([*down, values]), columns=index)
    return Pivot(text, np.pad(marks, [(0, 0), (len(rows), 0)]), len(rows))


def varying_dimensions(values: xr.DataArray, is_listed: xr.DataArray, columns: Sequence[str]) -> list[str]:
    """The dimensions that rows need in order to tell the listed cells apart, given these columns."""
    keys = _keys(values, np.nonzero(is_listed.transpose(*values.dims).values), list(columns))
    return [name for name in _ORDER if name in keys and name not in columns and keys[name].varies]


def _keys(texts: xr.DataArray, cells: tuple[np.ndarray, ...], names: list[str]) -> dict[str, _Key]:
    """Every dimension, and the options among ``names``. A dimension's labels lose those options."""
    known = [*map(str, texts.dims), *option_names(texts.to_dataset(name="texts"))]
    for name in names:
        if name not in known:
            raise unknown("dimension or option", name, known)
        if names.count(name) > 1:
            raise InputError(f"{name!r} is named twice among the rows and columns")
    keys = {}
    for dimension, places in zip(map(str, texts.dims), cells, strict=True):
        labels = texts[dimension].values
        for name in names:
            if name != dimension and texts[name].dims == (dimension,):
                values, ranks = np.unique(texts[name].values, return_inverse=True)
                keys[name] = _Key(ranks[places], values)
                labels = np.array([without_option(one, texts[name].attrs[OPTION]) for one in labels], object)
        ranks, labels = pd.factorize(labels, use_na_sentinel=False)
        keys[dimension] = _Key(ranks[places], labels)
    return keys


def _combinations(keys: list[_Key], cells: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The number of each cell's combination of labels, and for each key its label in each combination."""
    number = np.zeros(cells, np.int64)
    for key in keys:
        number = number * len(key.labels) + key.ranks
    _, firsts, combination = np.unique(number, return_index=True, return_inverse=True)
    return combination, [key.ranks[firsts] for key in keys]
