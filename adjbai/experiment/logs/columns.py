"""The columns of logs and plans as arms, rewards, counts, round numbers, strata and covariates."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import InputError, listed
from adjbai.core.names import key
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Selection
from adjbai.inputs.table_options import TableOptions
from adjbai.inputs.tables.cells import number, protect
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array

LogSource: TypeAlias = Source | Mapping[str, Any]

LEFT_OUT = -1  # in place of an arm's number

_TRUTH = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
_NULLS = ["NULL", "null", r"\N", "NaN", "nan", "NA", "None"]  # how databases, pandas and R write a blank
_LARGEST_WHOLE = 2**53  # a float holds every whole number up to this


def open_rounds(
    source: LogSource, names: list[str], options: TableOptions, landmark: str, pair: list[str]
) -> tuple[Table, list[str]]:
    """Opens a log or a plan, and returns it with the names by which it calls the arms.

    Those are `names`, except in an array, which calls each arm by its row number. `landmark` is a heading
    that marks the header's line. Two columns with no header get the headings `pair`.
    """
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame({heading: np.asarray(cells) for heading, cells in source.items()})
        except ValueError as error:
            raise InputError(f"the columns must be lists of equal length ({error})") from error
    elif (array := as_array(source, "the table")) is not None:
        if array.shape[1:] != (2,):
            raise InputError(
                f"an array must have the two columns {' and '.join(pair)}, not shape {array.shape}"
            )
        source, names = pd.DataFrame(array, columns=pair), [str(row) for row in range(len(names))]
    table = Table(source, options, None if landmark.isdecimal() else landmark, names)
    if table.headings == ["", ""]:
        table.headings = pair
    return table, names


def find_arm(text: str, names: list[str]) -> int:
    """The number of the arm that an option names."""
    (matches,) = _matches([str(text)], names)
    if len(matches) != 1:
        raise InputError(_no_single_match(str(text), matches, names))
    return matches[0]


def arm_numbers(column: Column, names: list[str], kept: Sequence[int] | None = None) -> Ints:
    """Each row's arm. If `kept` is given, that is its place in `kept`, and any other arm is LEFT_OUT."""
    codes, texts = column.coded
    places = {arm: place for place, arm in enumerate(range(len(names)) if kept is None else kept)}
    numbers = []
    for code, matches in enumerate(_matches(texts, names)):
        if len(matches) > 1 or (not matches and kept is None):
            cause = _no_single_match(texts[code], matches, names)
            if not matches:
                cause += f". To leave it out, name each arm to keep with {LogOptions.spell('only', 'ARM')}"
            raise column.complaint(column.first_with(code), cause)
        numbers.append(places.get(matches[0], LEFT_OUT) if matches else LEFT_OUT)
    return np.array(numbers)[codes]


def distinct_values(column: Column) -> tuple[Ints, list[str]]:
    """Each row's place among the column's values, and the values in order: numbers first, then text."""
    codes, texts = column.coded
    spellings: dict[float | str, str] = {}
    for text in sorted(texts):
        is_whole_float = column.cells.dtype.kind == "f" and text.endswith(".0")
        spellings.setdefault(_loosely(text), text.removesuffix(".0") if is_whole_float else text)
    values = sorted(spellings, key=lambda value: (isinstance(value, str), value))
    places = {value: place for place, value in enumerate(values)}
    return np.array([places[_loosely(text)] for text in texts])[codes], [spellings[value] for value in values]


def _matches(texts: list[str], names: list[str]) -> list[list[int]]:
    """The arms that each text may name: by its exact spelling, or else in any letter case.

    A plan writes an apostrophe before a name that a spreadsheet would change, so that spelling is exact too.
    """
    plain = {name: arm for arm, name in enumerate(names)}
    written = {protect(name): arm for arm, name in enumerate(names)}
    exact = written if written.keys() >= set(texts) else written | plain
    loose: dict[object, list[int]] = defaultdict(list)
    if not exact.keys() >= set(texts):
        for arm, name in enumerate(names):
            loose[_loosely(name)].append(arm)
    return [[exact[text]] if text in exact else loose[_loosely(text)] for text in texts]


def _loosely(name: str) -> float | str:
    """A form of the name in which "Red" equals "red", and "3.0" equals "3"."""
    value = number(name, ".")
    # A long id stays text, because two of them could round to the same float.
    return key(name) if value is None or abs(value) >= _LARGEST_WHOLE else value


def _no_single_match(text: str, matches: list[int], names: list[str]) -> str:
    cause = f"could be {names[matches[0]]!r} or {names[matches[1]]!r}" if matches else "is an unknown arm"
    return f"{text[:60]!r} {cause}. The arms are {listed(names, 12, repr)}"


def blank_cells(column: Column, also: Iterable[str] = ()) -> Bools:
    """Whether each cell is empty, or holds a word for a missing value, or one of the texts `also`."""
    blank = column.cells.isna()
    if column.cells.dtype.kind not in "biufM":  # only text can hold words
        blank |= column.cells.isin([*_NULLS, *also])
    return blank.to_numpy()


def reward_values(column: Column, blanks_allowed: bool) -> Floats:
    """Each row's reward, or NaN where it is blank."""
    if not blanks_allowed and (blank := blank_cells(column)).any():
        zero, pending, drop = (LogOptions.spell("blank_rewards", way) for way in ("zero", "pending", "drop"))
        raise column.complaint(
            int(blank.argmax()),
            f"the cell is empty ({blank.sum():,} of the {len(blank):,} rewards are). If a blank means 0, use "
            f"{zero}; if the reward is still to come, {pending}; if it was lost by chance, {drop}",
        )
    return _values_or_nan(column)


def _values_or_nan(column: Column, advice: str = "") -> Floats:
    column.require_no_fault()
    blank = blank_cells(column)
    if not blank.any():
        return _filled_values(column, advice)
    values = np.full(len(blank), np.nan)
    if not blank.all():
        values[~blank] = _filled_values(column.take(~blank), advice)
    return values


def _filled_values(column: Column, advice: str) -> Floats:
    """Numbers, or 1 and 0 for true and false. The first cell says which of the two the column holds."""
    if column.is_parsed or key(str(column.cells.iloc[0])) not in _TRUTH:
        return column.numbers(advice)
    codes, texts = column.coded
    for code, text in enumerate(texts):
        if key(text) not in _TRUTH:
            raise column.complaint(column.first_with(code), f"{text[:40]!r} is neither true nor false")
    return np.array([_TRUTH[key(text)] for text in texts])[codes]


def count_values(column: Column, may_be_blank: Bools) -> Ints:
    """Each row's number of rounds. A row that lacks its reward may lack this too, and then has none."""
    counts = _whole_numbers(_with_zeros(column, may_be_blank), "a number of rounds")
    column.refuse(counts < 0, "a number of rounds cannot be negative")
    return counts


def require_successes(column: Column, successes: Floats, counts: Ints) -> None:
    # NaN, a pending reward, fails each of these comparisons.
    if (odd := (successes < 0) | (successes > counts) | (successes % 1 > 0)).any():
        at = int(odd.argmax())
        raise column.complaint(
            at,
            f"{successes[at]:g} is not a number of successes in {counts[at]:,} rounds. Rates and totals of "
            "amounts do not show how rewards scatter: give successes, or one row for each round, or means "
            f"and their standard deviations with {LogOptions.spell('sd_column', 'COLUMN')}",
        )


def squared_deviations(column: Column, counts: Ints, may_be_blank: Bools) -> Floats:
    """Each row's sum of squared deviations, from its sample standard deviation. One round has none."""
    deviations = _with_zeros(column, may_be_blank | (counts <= 1)).numbers()
    column.refuse(deviations < 0, "a standard deviation cannot be negative")
    return (counts - 1) * deviations**2


def _with_zeros(column: Column, may_be_blank: Bools) -> Column:
    """The column with 0 in the blank cells of these rows."""
    blank = may_be_blank & blank_cells(column)
    if not blank.any():
        return column
    cells = column.cells if column.is_parsed else column.cells.astype(object)
    return replace(column, cells=cells.mask(blank, 0))


def covariate_values(column: Column) -> Floats:
    """Each row's number, or NaN where it is blank, as a new user's earlier spending is."""
    return _values_or_nan(column, f". For categories, use {LogOptions.spell('strata', column.title)}")


def stratum_values(column: Column) -> Ints:
    """Each row's value, numbered from 0. Letter case and spacing do not count, and a blank is a value too."""
    codes, values = pd.factorize(column.cells, use_na_sentinel=False)
    return pd.factorize(pd.Index([key(str(value)) for value in values]))[0][codes]


def round_order(column: Column, advice: str) -> tuple[Selection, Ints]:
    """The order that sorts the rows by round, and the sorted rounds."""
    rounds = column.cells.to_numpy()
    if rounds.dtype == np.int64 and (rounds[1:] > rounds[:-1]).all():
        return slice(None), rounds
    rounds = _whole_numbers(column, "a round number", advice)
    order = np.argsort(rounds, kind="stable")
    rounds = rounds[order]
    if (again := rounds[1:] == rounds[:-1]).any():
        at = int(again.argmax()) + 1
        raise column.complaint(int(order[at]), f"round {rounds[at]} appears twice{advice}")
    return order, rounds


def _whole_numbers(column: Column, what: str, advice: str = "") -> Ints:
    values = column.numbers(advice)
    if (odd := (values != np.floor(values)) | (np.abs(values) > _LARGEST_WHOLE)).any():
        raise column.complaint(int(odd.argmax()), f"{values[odd.argmax()]:g} is not {what}{advice}")
    return values.astype(np.int64)
