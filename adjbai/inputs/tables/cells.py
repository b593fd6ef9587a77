"""What the text of a cell means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from adjbai.core.names import heading_key

UNCALCULATED = "#UNCALCULATED!"  # our own code, for a formula that was saved without its result
_ERROR_CODES = (
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
    "#ERROR!",
)
FAULTS = {code: f"the cell holds the spreadsheet error {code}" for code in _ERROR_CODES}
FAULTS[UNCALCULATED] = (
    "the formula has no saved result. Open the workbook in a spreadsheet program and save it"
)

_ARM = "(arm|variant|variation|treatment)"
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet takes for a formula, a truth value, a number, a time or a date.
_SPREADSHEET_VALUE = re.compile(
    rf"[-=+@'].*|true|false|[$€£(]?[\d.,][-+\d.,:/ e%)]*([ap]m)?|\d+[- ]{MONTH}[-\d ]*|{MONTH}[- ]?\d+",
    re.IGNORECASE | re.DOTALL,
)
_PLAIN_INTEGER = re.compile(r"0|[1-9]\d{0,10}")  # Excel shows longer ones as 1E+11
# This many votes settle the decimal mark, and no more cells are asked, so that long columns cost no time.
_VOTES, _CELLS_ASKED = 200, 10_000
_MINUS_SIGNS = str.maketrans("−–", "--")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_name_heading(text: str) -> bool:
    return bool(re.fullmatch(rf"({_ARM} ?)?(name|label|id)s?|{_ARM}s?", heading_key(text)))


def is_remark_heading(text: str) -> bool:
    return bool(re.fullmatch(r"(description|note|comment|remark|url|link)s?", heading_key(text)))


def is_summary(text: str) -> bool:
    return bool(re.fullmatch(r"(grand )?totals?:?|sum|average|mean", heading_key(text)))


def number(text: str, decimal: str) -> float | None:
    """The cell's value under this decimal mark, or None if it is no number. Thousands may be grouped."""
    text = unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS).strip()
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))


def decimal_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number: both for 1,234, but only the comma for 0,5."""
    text = unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS).strip()
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]


def is_number(text: str) -> bool:
    return bool(decimal_marks(text))


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The commoner decimal mark among the cells that allow only one, or None if there is no such cell."""
    marked = islice((cell for cell in cells if "." in cell or "," in cell), _CELLS_ASKED)
    proofs = (marks[0] for marks in map(decimal_marks, marked) if len(marks) == 1)
    votes = Counter(islice(proofs, _VOTES))
    return votes.most_common(1)[0][0] if votes else None


def protect(name: str) -> str:
    """The name, behind an apostrophe if a spreadsheet would run it as a formula or change it."""
    return f"'{name}" if _SPREADSHEET_VALUE.fullmatch(name) and not _PLAIN_INTEGER.fullmatch(name) else name
