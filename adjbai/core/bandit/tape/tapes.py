"""A *tape* holds all the randomness of one trial: some standard normal numbers, and a few seeds.

The normal numbers decide what matters most, such as the noise on a phase's sum. An estimator can *steer*
them, since a small change in one makes a small change in the trial. The seeds give everything else, such as
the order of pulls whose means are nearly equal, and any number for which the tape has no column.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Bools, Floats, Ints

SEEDS = 32  # on each tape; a move can then draw a small part of the seeded numbers anew


def new_seeds(rng: np.random.Generator, *shape: int) -> NDArray[np.uint64]:
    return rng.integers(2**64, size=shape, dtype=np.uint64)


@dataclass(frozen=True)
class Layout:
    """What the columns of a tape stand for. They form named regions, which lie side by side."""

    widths: Mapping[str, int] = field(default_factory=dict)
    coarseness: float = 0.2  # of the stretches into which a step algorithm's noise is divided

    @cached_property
    def columns(self) -> dict[str, slice]:
        ends = accumulate(self.widths.values())
        return {
            name: slice(end - self.widths[name], end) for name, end in zip(self.widths, ends, strict=True)
        }

    @property
    def length(self) -> int:
        return sum(self.widths.values())

    def covering(self, wanted: Mapping[str, int]) -> "Layout":
        """This layout, with its regions made at least as wide as ``wanted``."""
        wider = {name: max(width, self.widths.get(name, 0)) for name, width in wanted.items() if width}
        return Layout({**self.widths, **wider}, self.coarseness)


class Tapes(NamedTuple):
    """The tapes of a batch, one in each row."""

    normals: Floats  # (trials, length of the layout)
    seeds: NDArray[np.uint64]  # (trials, SEEDS)

    @classmethod
    def drawn(cls, trials: int, layout: Layout, rng: np.random.Generator) -> Self:
        """Tapes that give independent, ordinary trials."""
        return cls(rng.standard_normal((trials, layout.length)), new_seeds(rng, trials, SEEDS))

    def rows(self, index: Ints | Bools | slice) -> "Tapes":
        return Tapes(self.normals[index], self.seeds[index])


class Region(NamedTuple):
    """A copy of one region's numbers, and a mark on each that has been read."""

    normals: Floats
    used: Bools


class OpenTapes:
    """Tapes that are being read. It hands out their regions, and notes how wide each would have to be."""

    def __init__(self, tapes: Tapes, layout: Layout) -> None:
        self.seeds, self.layout, self._normals = tapes.seeds, layout, tapes.normals
        self.wanted: dict[str, int] = {}
        self._regions: dict[str, Region] = {}

    def region(self, name: str, wanted: int = 0) -> Region:
        """It has no columns if the layout lacks the name."""
        self.wanted[name] = max(self.wanted.get(name, 0), wanted)
        if name not in self._regions:
            normals = np.array(self._normals[:, self.layout.columns.get(name, slice(0))], order="C")
            self._regions[name] = Region(normals, np.zeros(normals.shape, bool))
        return self._regions[name]

    def closed(self) -> Region:
        """All the regions, side by side again."""
        whole = Region(self._normals.copy(), np.zeros(self._normals.shape, bool))
        for name in self._regions.keys() & self.layout.columns.keys():
            columns = self.layout.columns[name]
            whole.normals[:, columns], whole.used[:, columns] = self._regions[name]
        return whole
