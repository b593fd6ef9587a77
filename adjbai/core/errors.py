"""The errors that users see. Their messages name the cause and stand without a traceback."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any


class InputError(ValueError):
    """The input is wrong. Commands exit with 2."""


class InfeasibleError(InputError):
    """The parts are valid but cannot run together, such as a budget too small for an algorithm."""


class RunError(RuntimeError):
    """The input was fine but the work failed. Commands exit with 1."""


class PartialRunError(RunError):
    """A run saved its results and their constants, but some cells or the report failed."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts ``place`` before the message of an ``InputError`` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def listed(items: Collection[Any], most: int = 5, show: Callable[[Any], str] = str) -> str:
    """The first items, for a message, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, islice(items, most))) + more
