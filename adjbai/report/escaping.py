"""Escapes for characters that cannot be shown. Every command loads this, so it imports nothing heavy."""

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
