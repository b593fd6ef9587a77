"""How much computing a study's cells still need. Untried cells are judged by similar ones."""

import numpy as np

from adjbai.core.errors import listed
from adjbai.core.waiting import duration
from adjbai.report.text.run_lines import cell_name
from adjbai.runtime.scheduling.shards import Cost
from adjbai.storage.contents import Contents

_DEAR_SECONDS = 10.0  # A cell that needs less is not worth naming.
_MOST_NAMED = 3
_TRUSTED_SECONDS = 10.0  # Finished cells correct the guesses once they have taken about this long.


class Outlook:
    """``positions`` are the cells to run. All times are seconds on one core."""

    def __init__(self, contents: Contents, positions: np.ndarray) -> None:
        self._contents, self._positions = contents, np.sort(positions)
        shape = contents.results["status"].shape
        _, budgets, _, self._algorithms, environments = np.unravel_index(self._positions, shape)
        self._by_budget = self._algorithms * shape[1] + budgets
        # Cells that share a number are alike. The first grouping is the finest.
        self._groupings = [self._by_budget * shape[4] + environments, self._by_budget, self._algorithms]
        self._groupings.append(np.zeros_like(budgets))
        self._spent, self._left = np.zeros(len(positions)), np.full(len(positions), np.nan)
        self._first_guess = self._left.copy()
        self._ends_as_bound = np.zeros(len(positions), bool)
        self.search_seconds = 0.0  # This is what the adversary's searches need besides.

    def sample(self) -> list[int]:
        """The cells in a random order that first covers every algorithm, and then each of its budgets."""
        order = np.random.default_rng(0).permutation(len(self._positions))
        for groups in (self._by_budget, self._algorithms):
            order = order[np.argsort(_turns(groups[order]), kind="stable")]
        return self._positions[order].tolist()

    def note(self, position: int, cost: Cost) -> None:
        index = self._positions.searchsorted(position)
        if np.isnan(self._left[index]):
            self._first_guess[index] = cost.spent + cost.left if cost.left else np.nan
        self._spent[index] += cost.spent
        self._left[index], self._ends_as_bound[index] = cost.left, cost.ends_as_bound

    def cost_of(self, position: int) -> Cost:
        """Its ``left`` is NaN until the cell has been tried."""
        index = self._positions.searchsorted(position)
        return Cost(self._spent[index], self._left[index], self._ends_as_bound[index])

    @property
    def seconds_spent(self) -> float:
        return float(self._spent.sum())

    def seconds_left(self) -> float:
        return float(self._left_by_cell().sum()) + self.search_seconds

    def dear_lines(self) -> list[str]:
        """Sentences that name the algorithms and the cells which need the most time."""
        left, lines = self._left_by_cell(), []
        by_algorithm, labels = np.bincount(self._algorithms, left), self._contents.results["algorithm"].values
        if left.sum() >= _DEAR_SECONDS and len(np.unique(self._algorithms)) > 1:
            shares = [f"{labels[one]} {duration(by_algorithm[one])}" for one in _dearest(by_algorithm, 1.0)]
            lines.append(f"By algorithm, on one core: {listed(shares, _MOST_NAMED)}")
        for index in _dearest(left, _DEAR_SECONDS)[:_MOST_NAMED]:
            name = cell_name(self._contents.key(int(self._positions[index])))
            bound = ", and it will probably give only an upper bound" if self._ends_as_bound[index] else ""
            lines.append(f"A dear cell: {name} needs about {duration(left[index])} on one core{bound}")
        if self.search_seconds:
            lines.append(f"The adversary's searches need up to {duration(self.search_seconds)} on one core")
        return lines

    def _left_by_cell(self) -> np.ndarray:
        is_tried, left = ~np.isnan(self._left), self._left.copy()
        totals = np.where(is_tried, self._spent + left, 0)
        for groups in self._groupings:
            with np.errstate(invalid="ignore"):  # A group in which no cell was tried has no mean.
                means = np.bincount(groups, totals) / np.bincount(groups, is_tried)
            left = np.where(np.isnan(left), means[groups], left)
        is_proven = (self._left == 0) & ~np.isnan(self._first_guess)
        taken, guessed = self._spent[is_proven].sum(), self._first_guess[is_proven].sum()
        return np.nan_to_num(left) * (taken + _TRUSTED_SECONDS) / (guessed + _TRUSTED_SECONDS)


def _turns(groups: np.ndarray) -> np.ndarray:
    """For each item, how many items of its group come before it."""
    order, turns = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    in_order = groups[order]
    turns[order] = np.arange(len(groups)) - in_order.searchsorted(in_order)
    return turns


def _dearest(seconds: np.ndarray, least: float) -> list[int]:
    """The indexes of those that reach ``least``, from the largest down."""
    order = np.argsort(-seconds, kind="stable")
    return order[seconds[order] >= least].tolist()
