"""An arm set from a table: its numbers and names, and a description of how they were read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, as_arms
from adjbai.core.errors import InputError, counted, listed
from adjbai.core.geometry.factors import factor_features, feature_names
from adjbai.inputs.arm_columns import ArmColumns, arm_columns
from adjbai.inputs.table_options import ArmOptions, NoisyArmOptions
from adjbai.inputs.tables.cells import is_number, is_summary
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array, blaming, index_as_columns

_spell = ArmOptions.spell

_SHOWN = 12  # columns that a description lists


@dataclass(frozen=True)
class ArmTable:
    arms: Floats  # (K, d)
    names: list[str]
    description: str  # how the table was read
    intercept: bool | None = None  # None if there is none and the user has not chosen
    feature_names: list[str] | None = None  # one for each of the d columns; None for an array
    tolerance: float | None = None  # for ``ArmSet``
    noise_scales: Floats | None = None
    has_factors: bool = False

    def with_intercept(self) -> "ArmTable":
        arms = as_arms(np.column_stack([np.ones(len(self.arms)), self.arms]))
        added = f"; an intercept, unless {_spell('intercept', False)}"
        rest = self.description.removeprefix(_size(self.arms)).replace("; no intercept", added)
        features = self.feature_names and ["intercept", *self.feature_names]
        return replace(
            self, arms=arms, description=_size(arms) + rest, intercept=True, feature_names=features
        )


def read_arms(source: Source, **options: Any) -> ArmTable:
    """Reads a table with one row for each arm, from a file, a DataFrame or an array.

    Numeric columns become features and text columns become factors. `options` say how to read
    the table, such as `name_column` and `ignore`. A table that could be read in two ways raises an
    `InputError` that names the option to give.

    >>> import pandas as pd
    >>> frame = pd.DataFrame({"name": ["A", "B"], "price": [0.5, 1.5], "notes": ["old", "new"]})
    >>> table = adjbai.read_arms(frame)
    >>> table.names, table.arms.tolist()
    (['A', 'B'], [[0.5], [1.5]])
    >>> print(table.description)
    2 arms in 1 dimension, named by column 'name'; numeric features: price; no intercept; left out: notes.
    """
    settings = NoisyArmOptions.checked(options)
    with blaming(source):
        array = as_array(source, "arms")
        if array is not None:
            # An array is taken as it is, unless some option speaks of its columns or rows.
            if settings == NoisyArmOptions(intercept=settings.intercept, encoding=settings.encoding):
                features = {f"{as_arms(array).shape[1]} columns": array}
                return _assemble(ArmColumns(None, features, {}, []), settings)
            source = pd.DataFrame(as_arms(array)).rename(columns=lambda at: str(at + 1))
        if isinstance(source, pd.DataFrame):
            source = index_as_columns(source)
        columns = arm_columns(Table(source, settings), settings)
        table = _assemble(columns, settings)
        return _with_noise_scales(table, columns.noise_scales) if columns.noise_scales else table


def _with_noise_scales(table: ArmTable, column: Column) -> ArmTable:
    column.require_filled("")
    scales = column.numbers()
    if scales.min() <= 0:
        raise column.complaint(int(scales.argmin()), "a noise scale must be above zero")
    description = f"{table.description.removesuffix('.')}; noise scales: {column.title}."
    return replace(table, noise_scales=scales, description=description)


def _names(column: Column, all_rows: bool) -> list[str]:
    codes, names = column.coded
    if len(names) < len(codes):
        at = int(pd.Index(codes).duplicated().argmax())
        advice = f"Names must differ; if the column is a factor, use {_spell('factors', column.title)}"
        raise column.complaint(at, f"a second arm is named {names[codes[at]]!r}. {advice}")
    advice = f"Delete the row or, if it is an arm, use {_spell('all_rows', True)}"
    if not all_rows and column.title in names and not is_number(column.title):
        raise column.complaint(names.index(column.title), f"the header appears again. {advice}")
    if not all_rows and is_summary(names[-1]):
        raise column.complaint(-1, f"{names[-1]!r} looks like a summary of the rows above. {advice}")
    return names


def _assemble(columns: ArmColumns, options: ArmOptions) -> ArmTable:
    """Joins the intercept, the factors' contrasts and the features, in that order, and describes them."""
    name, features, factors, left_out, _ = columns
    names = _names(name, options.all_rows) if name else None
    if not features and not factors:
        if not name:
            raise InputError("no column is left to describe the arms")
        factors = {name.title: np.arange(len(name.cells))}  # names alone stand for unrelated arms
    if options.interactions and len(factors) < 2:
        raise InputError(f"interactions need two factors, and the table has {len(factors)}")
    blocks, titles = list(features.values()), list(features)
    parts = [f"numeric features: {listed(titles, _SHOWN)}"] if features else []
    if factors:
        counts = {title: int(codes.max()) + 1 for title, codes in factors.items()}
        blocks.insert(0, factor_features(np.column_stack(list(factors.values())), options.interactions))
        titles = feature_names(counts, options.interactions) + titles
        parts.append(f"factors: {listed([f'{title} ({n} levels)' for title, n in counts.items()], _SHOWN)}")
        parts.append("pair interactions" if options.interactions else "no interactions")
    elif options.intercept:
        blocks.insert(0, np.ones(len(blocks[0])))
        titles.insert(0, "intercept")
    intercept = bool(factors) or options.intercept
    parts.append("an intercept" if intercept else "no intercept")
    if left_out:
        parts.append(f"left out: {listed(left_out, _SHOWN)}")
    arms = as_arms(np.column_stack(blocks))
    named_by = f"column {name.title!r}" if name else "row number"
    description = f"{_size(arms)}, named by {named_by}; {'; '.join(parts)}."
    names = names or [str(row) for row in range(len(arms))]
    headings = titles if len(titles) == arms.shape[1] else None
    return ArmTable(arms, names, description, intercept, headings, has_factors=bool(factors))


def _size(arms: Floats) -> str:
    return f"{len(arms):,} arms in {counted(arms.shape[1], 'dimension')}"
