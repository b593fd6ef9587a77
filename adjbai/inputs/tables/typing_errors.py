"""Finding a value that was mistyped once, and so would pass for a level or an arm of its own."""

import re
from difflib import SequenceMatcher
from itertools import product

import numpy as np

from adjbai.core.arrays import Ints
from adjbai.core.names import key
from adjbai.inputs.tables.column import Column

_MOST_VALUES = 500  # comparing all pairs of more would take seconds
_LEAST_SIMILARITY = 0.75  # it allows one wrong letter in four


def require_no_typing_error(column: Column, codes: Ints, values: list[str], advice: str) -> None:
    """Refuses a value that appears once and is nearly a commoner one. Row i has `values[codes[i]]`."""
    if len(values) > _MOST_VALUES:
        return
    counts, texts = np.bincount(codes), [key(value)[:60] for value in values]
    for lone, other in product(np.flatnonzero(counts == 1), range(len(counts))):
        odd, usual = texts[lone], texts[other]
        if odd == f"{usual}." or (counts[other] > 1 and _is_close(odd, usual)):
            cause = f"{values[lone][:60]!r} appears once and is close to {values[other][:60]!r}"
            raise column.complaint(int((codes == lone).argmax()), f"{cause}. {advice}")


def _is_close(odd: str, usual: str) -> bool:
    """Values such as v1 and v2 differ on purpose."""
    same_digits = re.findall(r"\d+", odd) == re.findall(r"\d+", usual)
    is_similar = same_digits and SequenceMatcher(None, odd, usual).ratio() >= _LEAST_SIMILARITY
    return is_similar or (len(usual) > 2 and usual in odd)
