"""Which column of a table names the arms, and which are features or factors."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import InputError
from adjbai.core.limits import MAX_ARMS, MAX_ENTRIES
from adjbai.core.names import heading_key, key
from adjbai.inputs.table_options import ArmOptions, NoisyArmOptions
from adjbai.inputs.tables.cells import is_name_heading, is_number, is_remark_heading
from adjbai.inputs.tables.column import Column
from adjbai.inputs.tables.table import Table
from adjbai.inputs.tables.typing_errors import require_no_typing_error

_spell = ArmOptions.spell

_ID_HEADING = re.compile(r"(.* )?(id|idx|index|uuid|sku)|row|no\.?|nr\.?|#|(row|arm|variant) (no\.?|number)")
_MEASURE_HEADING = re.compile(r"(?!(row|arm|variant) ).+ index")  # such as glycemic_index
_AMOUNT_HEADING = re.compile(
    r"\b(dose|dosage|price|cost|discount|amount|quantity|size|width|height|length|weight|duration|delay|days)\b"
)
# A number with a unit, such as $5 or 12px, and the ways of writing that a number is missing.
_QUANTITY = re.compile(r"[-+($€£¥ ]*\d[\d.,' ]*([-)%$€£¥°]|[^\W\d]{1,4})?")
_NO_VALUE = re.compile(r"nan|n/a|[-+]?inf(inity)?|#\S+[!?]")


class ArmColumns(NamedTuple):
    """The features and the factors are kept by their headings."""

    name: Column | None
    features: dict[str, Floats]
    factors: dict[str, Ints]  # each row's level, from 0
    left_out: list[str]
    noise_scales: Column | None = None


def arm_columns(table: Table, options: NoisyArmOptions) -> ArmColumns:
    """Gives each column its role: first by the options, then by its heading, and last by its cells."""
    roles = _declared_roles(table, options)
    labels = _label_columns(table, roles)
    ignored = [at for at, role in roles.items() if role == "ignore"]
    text = labels + [at for at, role in roles.items() if role in ("name", "factors")]
    max_rows = min(MAX_ARMS, MAX_ENTRIES // max(1, len(table.headings) - len(ignored) - len(text)))
    columns = table.load_except(ignored, dict.fromkeys(text, "str"), max_rows)
    roles |= _label_roles({at: columns[at] for at in labels if at in columns}, "name" in roles.values())
    name = next((columns[at] for at in columns if roles.get(at) == "name"), None)
    scales = next((columns[at] for at in columns if roles.get(at) == "noise"), None)
    rest = {at: column for at, column in columns.items() if roles.get(at) not in ("name", "aside", "noise")}
    name, features, factors = _by_their_cells(rest, roles, name)

    aside = [at for at in columns if roles.get(at) == "aside"]
    for at in aside:
        _require_no_lost_factor(columns[at], pd.DataFrame(features | factors))
    if name and "name" not in roles.values() and not features and pd.DataFrame(factors).duplicated().any():
        raise _ambiguous(name, "the only difference between some arms", "factors", could_name=True)
    if options.noise_scales and not scales:
        raise InputError(f"the column {options.noise_scales!r} of noise scales is empty")
    return ArmColumns(name, features, factors, table.left_out(columns.keys() - aside), scales)


def _by_their_cells(
    columns: dict[int, Column], roles: dict[int, str], name: Column | None
) -> tuple[Column | None, dict[str, Floats], dict[str, Ints]]:
    """Sorts these columns into features and factors. If no column names the arms yet, one of these may."""
    titles = Counter(column.title for column in columns.values())
    if repeated := [title for title, count in titles.items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}; rename one")
    features: dict[str, Floats] = {}
    factors: dict[str, Ints] = {}
    for at, column in columns.items():
        title, role = column.title, roles.get(at)
        column.require_filled("" if role else f". To leave the column out, use {_spell('ignore', title)}")
        if role == "factors":
            factors[title] = _levels(column, exact=True)
        elif role == "features" or _holds_numbers(column):
            features[title] = column.numbers(f". Correct it or, for a factor, use {_spell('factors', title)}")
            is_doubtful = not role and len(columns) > 1 and not _AMOUNT_HEADING.search(heading_key(title))
            is_first = name is None and at == min(columns)
            if is_doubtful and _looks_like_ids(features[title], is_first):
                raise _ambiguous(column, "numbers that could be ids", "features", could_name=name is None)
        elif (levels := _levels(column, exact=False)).max() + 1 < len(levels):
            _require_no_misspelt_level(column, levels)
            factors[title] = levels
        elif name is None:
            name = column
        elif len(columns) == 1 or len(levels) == 2:
            factors[title] = levels
        else:
            raise _ambiguous(column, "a different text in every row", "factors", could_name=False)
    return name, features, factors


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
