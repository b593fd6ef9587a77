"""The adversary's searches that a study's cells wait for. Each runs once, and the store keeps its result."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from adjbai.core.simulation.attacks import from_stored, needs_search
from adjbai.core.simulation.cell import Cell
from adjbai.core.study.grid import DIMENSIONS, Grid
from adjbai.storage.contents import Contents
from adjbai.storage.schema import Key


class Search(NamedTuple):
    key: Key  # of any cell in its row
    positions: list[int]  # of the row's cells that are to run


def sort_by_search(contents: Contents, grid: Grid, positions: list[int]) -> tuple[list[int], list[Search]]:
    """Returns the positions of the cells that need no search, and the searches of the others."""
    if all(environment.kind.name != "adversary" for environment in grid.environments.values()):
        return positions, []
    others, rows = [], defaultdict(list)
    for position in positions:
        key = contents.key(position)
        if needs_search(grid.algorithms[key[3]], grid.environments[key[4]]):
            rows[key[0], *key[2:]].append(position)
        else:
            others.append(position)
    return others, [Search(contents.key(row[0]), row) for row in rows.values()]


def recall(contents: Contents, grid: Grid, search: Search, cell: Cell) -> bool:
    """Hands the grid the search's result if the store holds it at any T, and returns whether it does."""
    labels = {name: [label] for name, label in zip(DIMENSIONS, search.key, strict=True)}
    row = contents.positions(labels | {"T": contents.results["T"].values}).ravel()
    for text in np.unique(contents.values("search")[row]):
        if (attacks := from_stored(cell, text)) is not None:
            grid.keep_attacks(search.key, attacks)
            return True
    return False
