"""How labels and numbers are written in a report."""

import decimal
import re
from typing import Any

# Control characters, line separators, marks that reorder text, and code points that UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(character: str) -> str:
    r"""The character as Python would write it in ASCII, such as ``\x1b``."""
    return character.encode("unicode_escape").decode()


def printable(value: Any) -> str:
    """Escapes control characters. Dropping them could make two labels look the same."""
    return _UNPRINTABLE.sub(lambda match: escaped(match[0]), str(value))


def interval(low: float, high: float, word: str = "to") -> str:
    """Writes both ends with three digits, rounded outward."""
    ends = (
        decimal.Context(prec=3, rounding=rounding).create_decimal(repr(float(end)))
        for end, rounding in ((low, decimal.ROUND_FLOOR), (high, decimal.ROUND_CEILING))
    )
    return f" {word} ".join(three_digits(float(end)) for end in ends)


def three_digits(value: float) -> str:
    return f"{value:#.3g}".removesuffix(".") if value else "0"


def as_fraction(constant: float) -> str:
    """Writes a constant of Theorem 2 in the paper's form, such as 1/36."""
    return f"1/{1 / constant:.3g}" if constant > 1e-3 else f"{constant:.3g}"


def differs(constant: Any, usual: float) -> Any:
    """Whether a bound's constant is known, and is not the paper's to the three digits that are shown."""
    return abs(constant / usual - 1) > 2e-3
