"""An arm set from a table: which column names the arms, and which are features or factors."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints, as_arms
from adjbai.core.errors import InputError, listed
from adjbai.core.geometry.factors import factor_features, feature_names
from adjbai.core.limits import MAX_ARMS, MAX_ENTRIES
from adjbai.core.names import heading_key, key
from adjbai.inputs.table_options import ArmOptions, NoisyArmOptions
from adjbai.inputs.tables.cells import is_name_heading, is_number, is_remark_heading, is_summary
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Source, Table, as_array, blaming, index_as_columns
from adjbai.inputs.tables.typing_errors import require_no_typing_error

_spell = ArmOptions.spell

_SHOWN = 12  # columns that a description lists
_ID_HEADING = re.compile(r"(.* )?(id|idx|index|uuid|sku)|row|no\.?|nr\.?|#|(row|arm|variant) (no\.?|number)")
_MEASURE_HEADING = re.compile(r"(?!(row|arm|variant) ).+ index")  # such as glycemic_index
_AMOUNT_HEADING = re.compile(
    r"\b(dose|dosage|price|cost|discount|amount|quantity|size|width|height|length|weight|duration|delay|days)\b"
)
# A number with a unit, such as $5 or 12px, and the ways of writing that a number is missing.
_QUANTITY = re.compile(r"[-+($€£¥ ]*\d[\d.,' ]*([-)%$€£¥°]|[^\W\d]{1,4})?")
_NO_VALUE = re.compile(r"nan|n/a|[-+]?inf(inity)?|#\S+[!?]")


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
        if array is not None and settings == NoisyArmOptions(
            intercept=settings.intercept, encoding=settings.encoding
        ):
            return _assemble(None, {f"{as_arms(array).shape[1]} columns": array}, {}, [], settings)
        if array is not None:
            source = pd.DataFrame(as_arms(array)).rename(columns=lambda at: str(at + 1))
        if isinstance(source, pd.DataFrame):
            source = index_as_columns(source)
        return _interpret(Table(source, settings), settings)


def _interpret(table: Table, options: NoisyArmOptions) -> ArmTable:
    """Gives each column its role: first by the options, then by its heading, and last by its cells."""
    roles = _declared_roles(table, options)
    labels = _label_columns(table, roles)
    ignored = [at for at, role in roles.items() if role == "ignore"]
    text = labels + [at for at, role in roles.items() if role in ("name", "factors")]
    max_rows = min(MAX_ARMS, MAX_ENTRIES // max(1, len(table.headings) - len(ignored) - len(text)))
    columns = table.load_except(ignored, dict.fromkeys(text, "str"), max_rows)
    roles |= _label_roles({at: columns[at] for at in labels if at in columns}, "name" in roles.values())
    name = next((columns[at] for at in columns if roles.get(at) == "name"), None)
    rest = {at: column for at, column in columns.items() if roles.get(at) not in ("name", "aside", "noise")}
    if repeated := [title for title, n in Counter(column.title for column in rest.values()).items() if n > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}; rename one")
    features: dict[str, Floats] = {}
    factors: dict[str, Ints] = {}
    for at, column in rest.items():
        title, role = column.title, roles.get(at)
        column.require_filled("" if role else f". To leave the column out, use {_spell('ignore', title)}")
        if role == "factors":
            factors[title] = _levels(column, exact=True)
        elif role == "features" or _holds_numbers(column):
            features[title] = column.numbers(f". Correct it or, for a factor, use {_spell('factors', title)}")
            is_doubtful = not role and len(rest) > 1 and not _AMOUNT_HEADING.search(heading_key(title))
            if is_doubtful and _looks_like_ids(features[title], is_first=name is None and at == min(rest)):
                raise _ambiguous(column, "numbers that could be ids", "features", could_name=name is None)
        elif (levels := _levels(column, exact=False)).max() + 1 < len(levels):
            _require_no_misspelt_level(column, levels)
            factors[title] = levels
        elif name is None:
            name = column
        elif len(rest) == 1 or len(levels) == 2:
            factors[title] = levels
        else:
            raise _ambiguous(column, "a different text in every row", "factors", could_name=False)
    aside = [at for at in columns if roles.get(at) == "aside"]
    for at in aside:
        _require_no_lost_factor(columns[at], pd.DataFrame(features | factors))
    if name and "name" not in roles.values() and not features and pd.DataFrame(factors).duplicated().any():
        raise _ambiguous(name, "the only difference between some arms", "factors", could_name=True)
    found = _assemble(name, features, factors, table.left_out(columns.keys() - aside), options)
    scales = next((columns[at] for at in columns if roles.get(at) == "noise"), None)
    if options.noise_scales and not scales:
        raise InputError(f"the column {options.noise_scales!r} of noise scales is empty")
    return _with_noise_scales(found, scales) if scales else found


def _with_noise_scales(table: ArmTable, column: Column) -> ArmTable:
    column.require_filled("")
    scales = column.numbers()
    if scales.min() <= 0:
        raise column.complaint(int(scales.argmin()), "a noise scale must be above zero")
    description = f"{table.description.removesuffix('.')}; noise scales: {column.title}."
    return replace(table, noise_scales=scales, description=description)


def _declared_roles(table: Table, options: NoisyArmOptions) -> dict[int, str]:
    """The role of each column that an option names."""
    names = [options.name_column] if options.name_column else []
    given = {
        "features": options.features,
        "factors": options.factors,
        "ignore": options.ignore,
        "name": names,
        "noise": [options.noise_scales] if options.noise_scales else [],
    }
    roles: dict[int, str] = {}
    for role, columns in given.items():
        for column in columns:
            if (earlier := roles.setdefault(table.find(column), role)) != role:
                raise InputError(f"column {column!r} is given two roles: {earlier} and {role}")
    return roles


def _label_columns(table: Table, roles: dict[int, str]) -> list[int]:
    """The columns without a role that are headed like names, ids or remarks, and pandas' index."""
    tests = (is_name_heading, _is_id_heading, is_remark_heading)
    labels = [at for at, heading in enumerate(table.headings) if any(test(heading) for test in tests)]
    index = [0] if table.has_index else []
    return [at for at in labels + index if at not in roles]


def _label_roles(columns: dict[int, Column], has_names: bool) -> dict[int, str]:
    """Chooses the column of names, and sets ids and remarks aside unless they hold fractions."""
    roles = {}
    ranks = {}  # of the columns that could name the arms; the lowest rank wins
    for at, column in columns.items():
        heading = heading_key(column.title)
        if is_name_heading(heading) and not _is_id_heading(heading) and heading not in ("label", "treatment"):
            ranks[at] = 0
        elif column.holds_fractions:
            roles[at] = "features"
        elif heading in ("label", "treatment"):
            ranks[at] = 1  # beside a better column of names, these are a button's label and a flag
        else:
            _require_no_measurement(column)
            roles[at] = "aside"
            if not is_remark_heading(heading):
                ranks[at] = 2 if is_name_heading(heading) else 3
    if has_names or not ranks:
        return roles
    best = min(ranks.values())
    first, *others = (at for at, rank in ranks.items() if rank == best)
    if others and best < 2:
        one, other = columns[first].title, columns[others[0]].title
        raise InputError(
            f"either {one!r} or {other!r} could name the arms. Choose with {_spell('name_column', one)}"
        )
    return roles | {first: "name"}


def _is_id_heading(heading: str) -> bool:
    return bool(_ID_HEADING.fullmatch(heading_key(heading)))


def _require_no_measurement(column: Column) -> None:
    """An index that does not count the rows may be a measurement, such as a glycemic index of 36."""
    if _MEASURE_HEADING.fullmatch(heading_key(column.title)):
        values = pd.to_numeric(column.cells, errors="coerce").dropna()
        if len(values) and not (values.is_unique and np.ptp(values) == len(values) - 1):
            raise _ambiguous(column, "whole numbers that could be ids", "features", could_name=False)


def _require_no_lost_factor(column: Column, kept: pd.DataFrame) -> None:
    """A column set aside for its heading, such as `link` or `image_id`, may be all that tells arms apart."""
    cells = column.cells.reset_index(drop=True)
    is_like_a_factor = cells.notna().all() and not cells.is_unique
    if is_like_a_factor and kept.join(cells).duplicated().sum() < kept.duplicated().sum():
        raise _ambiguous(column, "the only difference between some arms", "factors", could_name=False)


def _holds_numbers(column: Column) -> bool:
    """One number is enough, so that a typing error is reported and does not make the column a factor."""
    if column.is_parsed or isinstance(column.cells.dtype, pd.CategoricalDtype):
        return column.is_parsed
    texts = [key(text) for text in column.coded[1]]
    return any(map(is_number, texts)) or all(_QUANTITY.fullmatch(t) or _NO_VALUE.fullmatch(t) for t in texts)


def _looks_like_ids(values: Floats, is_first: bool) -> bool:
    """Whether the values count the rows in any order or, in the first column, rise or are all large.

    Two or three values rise by chance too often to count, and typed features are mostly below 100.
    """
    is_whole = values.min() >= 0 and values.max() >= 2 and (values == np.rint(values)).all()
    if not is_whole or len(np.unique(values)) < len(values):
        return False
    counts_rows = np.ptp(values) == len(values) - 1 and (is_first or len(values) > 2)
    rising = len(values) > 3 and (np.diff(values) > 0).all()
    return bool(counts_rows or (is_first and (rising or values.min() >= 100)))


def _ambiguous(column: Column, holds: str, role: str, could_name: bool) -> InputError:
    otherwise = _spell("name_column" if could_name else "ignore", column.title)
    return InputError(
        f"column {column.title!r} holds {holds}. If it affects the reward, "
        f"use {_spell(role, column.title)}; if not, {otherwise}"
    )


def _levels(column: Column, exact: bool) -> Ints:
    """Each row's level, from 0. Unless `exact`, spellings that differ in case or spacing are one level."""
    codes, texts = column.coded
    return pd.factorize(pd.Index(texts if exact else map(key, texts)))[0][codes]


def _require_no_misspelt_level(column: Column, levels: Ints) -> None:
    """A level that appears once and is nearly a commoner one would give its arm a feature of its own."""
    first_rows = np.unique(levels, return_index=True)[1]
    advice = f"Correct it or, if it is a level of its own, use {_spell('factors', column.title)}"
    require_no_typing_error(column, levels, [str(cell) for cell in column.cells.iloc[first_rows]], advice)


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


def _assemble(
    name: Column | None,
    features: dict[str, Floats],
    factors: dict[str, Ints],
    left_out: list[str],
    options: ArmOptions,
) -> ArmTable:
    """Joins the intercept, the factors' contrasts and the features, in that order, and describes them."""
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
    return f"{len(arms):,} arms in {arms.shape[1]} dimension{'s' * (arms.shape[1] > 1)}"
