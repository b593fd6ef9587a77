"""What the text of a cell means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from adjbai.core.names import heading_key

UNCALCULATED = "#UNCALCULATED!"  # our own code, for a formula that was saved without its result
FAULTS = {UNCALCULATED, "#N/A", "#NAME?", "#GETTING_DATA"} | {
    f"#{code}!" for code in ("DIV/0", "VALUE", "REF", "NUM", "NULL", "SPILL", "CALC", "ERROR")
}

_NAME_HEADING = re.compile(
    r"((arm|variant|variation|treatment) ?)?(name|label|id)s?|(arm|variant|variation|treatment)s?"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SPREADSHEET_VALUE = re.compile(
    rf"[-=+@'].*|true|false|[$€£(]?[\d.,][-+\d.,:/ e%)]*([ap]m)?|\d+[- ]{_MONTH}[-\d ]*|{_MONTH}[- ]?\d+",
    re.IGNORECASE | re.DOTALL,
)
_PLAIN_INTEGER = re.compile(r"0|[1-9]\d{0,10}")
_CELLS_ASKED, _VOTES = 10_000, 200
_MINUS_SIGNS = str.maketrans("−–", "--")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def spreadsheet_fault(text: str) -> str | None:
    """What is wrong with the cell, if it is a formula that failed or was never calculated."""
    if text == UNCALCULATED:
        return "the formula has no saved result. Open the workbook in a spreadsheet program and save it"
    return f"the cell holds the spreadsheet error {text}" if text in FAULTS else None


def is_name_heading(text: str) -> bool:
    return bool(_NAME_HEADING.fullmatch(heading_key(text)))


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


def is_number(text: str) -> bool:
    return number(text, ".") is not None or number(text, ",") is not None


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The mark of most cells that are a number under only one: 0,5 proves it, 1,234 does not."""
    marked = islice((cell for cell in cells if "." in cell or "," in cell), _CELLS_ASKED)
    fits = ([mark for mark in _NUMBER if number(cell, mark) is not None] for cell in marked)
    votes = Counter(islice((marks[0] for marks in fits if len(marks) == 1), _VOTES))
    return votes.most_common(1)[0][0] if votes else None


def protect(name: str) -> str:
    """The name, behind an apostrophe if a spreadsheet would run it as a formula or change it."""
    return f"'{name}" if _SPREADSHEET_VALUE.fullmatch(name) and not _PLAIN_INTEGER.fullmatch(name) else name
