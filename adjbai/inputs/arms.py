"""An arm set from a table: which column names the arms, and which are features or factors."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints, as_arms
from adjbai.core.errors import InputError, listed
from adjbai.core.geometry.factors import factor_features, feature_names
from adjbai.core.limits import MAX_ARMS, MAX_DIMENSION, MAX_ENTRIES
from adjbai.core.names import heading_key, key
from adjbai.inputs.table_options import ArmOptions
from adjbai.inputs.tables.cells import is_name_heading, is_number, is_remark_heading, is_summary
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array, blaming

_SHOWN = 12
_ID_HEADING = re.compile(r"(.* )?(id|idx|index|uuid|sku)|row|no\.?|nr\.?|#|(row|arm|variant) (no\.?|number)")
_MEASURE_HEADING = re.compile(r"(?!(row|arm|variant) ).+ index")  # such as glycemic_index
_AMOUNT_HEADING = re.compile(
    r"\b(dose|dosage|price|cost|discount|amount|quantity|size|width|height|length|weight|duration|delay|days)\b"
)
_QUANTITY = re.compile(r"[-+($€£¥ ]*\d[\d.,' ]*([-)%$€£¥°]|[^\W\d]{1,4})?")
_NO_VALUE = re.compile(r"nan|n/a|[-+]?inf(inity)?|#\S+[!?]|#n/a")


@dataclass(frozen=True)
class ArmTable:
    arms: Floats  # (K, d)
    names: list[str]
    description: str  # how the table was read
    intercept: bool | None = None  # None: it has none, and the user did not say
    feature_names: list[str] | None = None  # one for each of the d columns; None for an array
    tolerance: float | None = None  # for ``ArmSet``

    def with_intercept(self) -> "ArmTable":
        arms = as_arms(np.column_stack([np.ones(len(self.arms)), self.arms]))
        rest = self.description.removeprefix(_size(self.arms)).replace(
            "; no intercept", f"; an intercept, unless {ArmOptions.spell('intercept', False)}"
        )
        features = self.feature_names and ["intercept", *self.feature_names]
        return ArmTable(arms, self.names, _size(arms) + rest, True, features, self.tolerance)


def read_arms(source: Source, **options: Any) -> ArmTable:
    """The arms in a CSV, TSV, whitespace, .xlsx or .npy file, a DataFrame or an array: one row for each.

    Numeric columns are features and text columns are factors. `options` are the fields of `ArmOptions`.
    """
    settings = ArmOptions.checked(options)
    with blaming(source):
        array = as_array(source, "arms")
        if array is not None:
            if settings == ArmOptions(intercept=settings.intercept):
                count, width = as_arms(array).shape
                return _assemble(
                    _row_numbers(count), "row number", {f"{width} columns": array}, {}, [], settings
                )
            source = pd.DataFrame(as_arms(array)).rename(columns=lambda at: str(at + 1))
        if isinstance(source, pd.DataFrame) and not isinstance(source.index, pd.RangeIndex):
            source = source.reset_index(
                names=[name or "" for name in source.index.names], allow_duplicates=True
            )
        return _interpret(Table(source, settings), settings)


def _interpret(table: Table, options: ArmOptions) -> ArmTable:
    roles = _declared_roles(table, options)
    wanted = [at for at, role in enumerate(roles) if role not in ("ignore", "aside")]
    text = {at: "str" for at in wanted if roles[at] in ("name", "factors")}
    columns = table.load(wanted, text, min(MAX_ARMS, MAX_ENTRIES // max(1, len(wanted) - 1)))
    columns = {
        at: column for at, column in columns.items() if table.headings[at] or column.cells.notna().any()
    }
    name = next((column for at, column in columns.items() if roles[at] == "name"), None)
    features: dict[str, Floats] = {}
    factors: dict[str, Ints] = {}
    rest = {at: column for at, column in columns.items() if roles[at] != "name"}
    if repeated := [title for title, n in Counter(column.title for column in rest.values()).items() if n > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}; rename one")
    for at, column in rest.items():
        title = column.title
        column.require_no_fault()
        if roles[at] is None:
            column.require_filled(f". To leave the column out, use {ArmOptions.spell('ignore', title)}")
        if roles[at] == "factors":
            factors[title] = _levels(column, exact=True)
        elif roles[at] == "features" or _holds_numbers(column):
            features[title] = column.numbers(
                f". Correct it or, for a factor, use {ArmOptions.spell('factors', title)}"
            )
            if (
                roles[at] is None
                and len(rest) > 1
                and not _AMOUNT_HEADING.search(heading_key(title))
                and _looks_like_ids(features[title], leads=name is None and at == min(rest))
            ):
                raise _ambiguous(column, "numbers that could be ids", "features", name)
        elif (levels := _levels(column, exact=False)).max() + 1 < len(levels):
            _require_no_slip(column, levels)
            factors[title] = levels
        elif name is None:
            name = column
        elif len(rest) == 1 or len(levels) == 2:
            factors[title] = levels
        else:
            raise _ambiguous(column, "a different text in every row", "factors", name)
    _require_no_lost_factor(table, roles, pd.DataFrame(features | factors))
    ignored = [heading or str(at + 1) for at, heading in enumerate(table.headings) if at not in wanted]
    ignored += [f"the comment in row {at + 1}" for at in table.comments]
    if name is None:
        if not columns:
            raise InputError("no column is left to describe the arms")
        count = len(next(iter(columns.values())).cells)
        return _assemble(_row_numbers(count), "row number", features, factors, ignored, options)
    if "name" not in roles and not features and pd.DataFrame(factors).duplicated().any():
        raise _ambiguous(name, "the only difference between some arms", "factors", None)
    names = _names(name, options.all_rows)
    if not features and not factors:
        factors[name.title] = np.arange(len(names))
    return _assemble(names, f"column {name.title!r}", features, factors, ignored, options)


def _declared_roles(table: Table, options: ArmOptions) -> list[str | None]:
    """What the options, and then the headings, say of each column. None leaves it to the cells."""
    roles: list[str | None] = [None] * len(table.headings)
    given = {role: getattr(options, role) for role in ("features", "factors", "ignore")}
    for role, columns in (given | {"name": [options.name_column] if options.name_column else []}).items():
        for column in columns:
            if roles[at := table.find(column)] not in (None, role):
                raise InputError(f"column {column!r} is given two roles: {roles[at]} and {role}")
            roles[at] = role
    free = {at: heading_key(heading) for at, heading in enumerate(table.headings) if roles[at] is None}
    for at in _measurements(table, free):
        roles[at] = "features"
        del free[at]
    named = [at for at, heading in free.items() if is_name_heading(heading)]
    ids = [at for at, heading in free.items() if _ID_HEADING.fullmatch(heading)]
    index = [0] if 0 in free and table.has_index else []
    remarks = [at for at, heading in free.items() if is_remark_heading(heading)]
    plain = [at for at in named if at not in ids]
    # Beside a better column of names, these two are a button's label and a flag.
    plain = [at for at in plain if free[at] not in ("label", "treatment")] or plain
    if len(plain) > 1 and "name" not in roles:
        first, second = (table.headings[at] for at in plain[:2])
        raise InputError(
            f"either {first!r} or {second!r} could name the arms. "
            f"Choose with {ArmOptions.spell('name_column', first)}"
        )
    if "name" not in roles and (candidates := plain + named + ids + index):
        roles[candidates[0]] = "name"
    for at in ids + index + remarks:
        roles[at] = roles[at] or "aside"
    return roles


def _measurements(table: Table, headings: dict[int, str]) -> list[int]:
    """The columns that are headed like ids or remarks but hold fractions, which no id does."""
    doubtful = [
        at
        for at, heading in headings.items()
        if _ID_HEADING.fullmatch(heading)
        or is_remark_heading(heading)
        or heading in ("label", "treatment")
        or (at == 0 and table.has_index)
    ]
    columns = table.load(doubtful, {}, MAX_ARMS) if doubtful else {}
    for at, column in columns.items():
        if column.is_parsed and not column.holds_fractions and _MEASURE_HEADING.fullmatch(headings[at]):
            values = column.cells.dropna()
            if len(values) and not (values.is_unique and np.ptp(values) == len(values) - 1):
                raise _ambiguous(column, "whole numbers that could be ids", "features", column)
    return [at for at, column in columns.items() if column.holds_fractions]


def _require_no_lost_factor(table: Table, roles: list[str | None], kept: pd.DataFrame) -> None:
    """A column set aside for its heading, such as `link` or `image_id`, may be all that tells arms apart."""
    aside = [at for at, role in enumerate(roles) if role == "aside"]
    if not aside or not (copies := kept.duplicated().sum()):
        return
    for column in table.load(aside, dict.fromkeys(aside, "str"), MAX_ARMS).values():
        column.require_no_fault()
        cells = column.cells.reset_index(drop=True)
        if cells.notna().all() and not cells.is_unique and kept.join(cells).duplicated().sum() < copies:
            raise _ambiguous(column, "the only difference between some arms", "factors", column)


def _holds_numbers(column: Column) -> bool:
    """One number is enough, so that a typing error is reported and does not make the column a factor."""
    if column.is_parsed or isinstance(column.cells.dtype, pd.CategoricalDtype):
        return column.is_parsed
    texts = [key(text) for text in column.coded[1]]
    return any(map(is_number, texts)) or all(_QUANTITY.fullmatch(t) or _NO_VALUE.fullmatch(t) for t in texts)


def _looks_like_ids(values: Floats, leads: bool) -> bool:
    """A count of the rows in any order or, in the first column, distinct integers that rise or are large."""
    if (
        values.min() < 0
        or (values != np.floor(values)).any()
        or values.max() < 2
        or len(np.unique(values)) < len(values)
    ):
        return False
    counts_rows = np.ptp(values) == len(values) - 1 and (leads or len(values) > 2)
    rising = len(values) > 3 and (np.diff(values) > 0).all()
    return bool(counts_rows or (leads and (rising or values.min() >= 100)))


def _ambiguous(column: Column, holds: str, role: str, name: Column | None) -> InputError:
    otherwise = ArmOptions.spell("name_column" if name is None else "ignore", column.title)
    return InputError(
        f"column {column.title!r} holds {holds}. If it affects the reward, "
        f"use {ArmOptions.spell(role, column.title)}; if not, {otherwise}"
    )


def _levels(column: Column, exact: bool) -> Ints:
    codes, texts = column.coded
    return pd.factorize(pd.Index(texts if exact else map(key, texts)))[0][codes]


def _require_no_slip(column: Column, levels: Ints) -> None:
    """A level in one row alone that is nearly a commoner one would give its arm a feature of its own."""
    counts = np.bincount(levels)
    if len(counts) > MAX_DIMENSION:
        return
    rows = np.unique(levels, return_index=True)[1]
    texts = [key(column.coded[1][column.coded[0][row]]) for row in rows]
    for lone, other in product(np.flatnonzero(counts == 1), range(len(counts))):
        odd, usual = texts[lone][:60], texts[other][:60]
        if odd == f"{usual}." or (counts[other] > 1 and _is_close(odd, usual)):
            raise column.complaint(
                rows[lone],
                f"{odd!r} appears once and is close to {usual!r}. Correct it or, "
                f"if it is a level of its own, use {ArmOptions.spell('factors', column.title)}",
            )


def _is_close(odd: str, usual: str) -> bool:
    same_digits = re.findall(r"\d+", odd) == re.findall(r"\d+", usual)
    return (len(usual) > 2 and usual in odd) or (
        same_digits and SequenceMatcher(None, odd, usual).ratio() >= 0.75
    )


def _names(column: Column, all_rows: bool) -> list[str]:
    codes, texts = column.coded
    names = [texts[code] for code in codes]
    if (repeats := pd.Index(names).duplicated()).any():
        at = int(repeats.argmax())
        advice = (
            f"Names must differ; if the column is a factor, use {ArmOptions.spell('factors', column.title)}"
        )
        raise column.complaint(at, f"a second arm is named {names[at]!r}. {advice}")
    if all_rows:
        return names
    advice = f"Delete the row or, if it is an arm, use {ArmOptions.spell('all_rows', True)}"
    if column.title in names and not is_number(column.title):
        raise column.complaint(names.index(column.title), f"the header appears again. {advice}")
    if is_summary(names[-1]):
        raise column.complaint(-1, f"{names[-1]!r} looks like a summary of the rows above. {advice}")
    return names


def _row_numbers(count: int) -> list[str]:
    return [str(row) for row in range(count)]


def _assemble(
    names: list[str],
    named_by: str,
    features: dict[str, Floats],
    factors: dict[str, Ints],
    ignored: list[str],
    options: ArmOptions,
) -> ArmTable:
    if options.interactions and len(factors) < 2:
        raise InputError(f"interactions need two factors, and the table has {len(factors)}")
    blocks, titles, parts = list(features.values()), list(features), []
    if features:
        parts.append(f"numeric features: {listed(list(features), _SHOWN)}")
    if factors:
        blocks.insert(0, factor_features(np.column_stack(list(factors.values())), options.interactions))
        counts = {title: int(codes.max()) + 1 for title, codes in factors.items()}
        titles = feature_names(counts, options.interactions) + titles
        levels = [f"{title} ({count} levels)" for title, count in counts.items()]
        parts += [
            f"factors: {listed(levels, _SHOWN)}",
            f"{'pair' if options.interactions else 'no'} interactions",
        ]
    elif options.intercept:
        blocks.insert(0, np.ones(len(names)))
        titles.insert(0, "intercept")
    parts.append("an intercept" if factors or options.intercept else "no intercept")
    if ignored:
        parts.append(f"left out: {listed(ignored, _SHOWN)}")
    arms = as_arms(np.column_stack(blocks))
    description = f"{_size(arms)}, named by {named_by}; {'; '.join(parts)}."
    has_titles = len(titles) == arms.shape[1]
    return ArmTable(
        arms, names, description, bool(factors) or options.intercept, titles if has_titles else None
    )


def _size(arms: Floats) -> str:
    return f"{len(arms):,} arms in {arms.shape[1]} dimension{'s' * (arms.shape[1] > 1)}"
