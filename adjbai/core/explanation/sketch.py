"""The few numbers that an explanation's figure shows. A store keeps them, so a report runs no plug-in."""

from typing import NamedTuple, Self

Table = list[list[float | None]]  # (phase, arm), with None where most trials have no value


class Column(NamedTuple):
    """Averages over some trials."""

    heading: str
    observed: Table
    expected: Table
    luck: Table
    pulls: Table


class Sketch(NamedTuple):
    log_error: float
    arms: list[str]  # the labels of the marked arms, which come first in the tables
    phases: list[int]  # their numbers, or the last round of each stretch
    has_phases: bool
    columns: list[Column]  # the usual trials, and then the likeliest way of each pattern

    @classmethod
    def from_data(cls, data: list) -> Self:
        """Reads a sketch that has been through JSON."""
        sketch = cls._make(data)
        return sketch._replace(columns=list(map(Column._make, sketch.columns)))
