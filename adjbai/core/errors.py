"""The errors that users see. Their messages name the cause and stand without a traceback."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any


class InputError(ValueError):
    """The input is wrong. Commands exit with 2.

    >>> adjbai.adjacency([[1, 0], [1, 0]])
    Traceback (most recent call last):
    adjbai.core.errors.InputError: there is only one distinct arm; at least two are needed
    """


class InfeasibleError(InputError):
    """The parts are valid but cannot run together, such as a budget too small for an algorithm.

    >>> adjbai.paper.log_upper_bound([[1, 0], [0, 1]], T=3, delta=0.1)
    Traceback (most recent call last):
    adjbai.core.errors.InfeasibleError: Theorem 2 needs T ≥ d² = 4, not 3
    """


class RunError(RuntimeError):
    """The input was fine but the work failed. Commands exit with 1.

    >>> issubclass(adjbai.RunError, adjbai.InputError)  # so a handler for bad input does not hide it
    False
    """


class PartialRunError(RunError):
    """A run saved its results and their constants, but some cells or the report failed."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts ``place`` before the message of an ``InputError`` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def with_notes(error: BaseException) -> str:
    """The error's message and the notes that were added to it, such as the line of a plug-in."""
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def listed(items: Collection[Any], most: int = 5, show: Callable[[Any], str] = str) -> str:
    """The first items, for a message, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, islice(items, most))) + more
