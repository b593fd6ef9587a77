"""Matching names that people have typed in two places."""

import unicodedata
from collections import Counter
from collections.abc import Sequence


def key(text: str) -> str:
    """The same for all spellings of a text that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def heading_key(text: str) -> str:
    """Like `key`, but an underscore also counts as a space."""
    return key(text.replace("_", " "))


def find_names(names: Sequence[str], headings: Sequence[str]) -> list[int | None]:
    """The position of each name among the headings, or None where it is missing.

    A name also matches in another spelling, if no other name and no other heading could be meant.
    """
    exact = {heading: at for at, heading in enumerate(headings)}
    uses = Counter(map(heading_key, [*names, *headings]))
    loose = {heading_key(heading): at for at, heading in enumerate(headings)}
    unambiguous = {spelling: at for spelling, at in loose.items() if uses[spelling] == 2}
    return [exact.get(name, unambiguous.get(heading_key(name))) for name in names]


def positions(names: Sequence[str], headings: Sequence[str]) -> list[int]:
    """The position of each name among the headings, or an empty list if any name is missing."""
    if len(names) > len(headings):
        return []
    found = [at for at in find_names(names, headings) if at is not None]
    return found if len(found) == len(names) else []
