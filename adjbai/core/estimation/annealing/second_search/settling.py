"""Moves errors from other worlds to where they are likeliest in the true one.

Chains of Metropolis steps follow the true law, confined to the tapes that err. The chains of a *group* start
from one kind of error, and learn the shape of their region from each other. After each stage, groups that
repeat another or promise little are dropped, and the others share their chains.
"""

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.design.variance import squared_norms
from adjbai.core.estimation.annealing.particles import ScaledPlayer, reseeded
from adjbai.core.estimation.annealing.second_search.mixture import Normal, first_alike
from adjbai.core.estimation.annealing.second_search.worlds import Found

# These constants affect only how quickly the chains settle.
_FIRST_CHAINS = 8  # of a group
_REMEMBERED = 192  # a group's latest tapes, whose spread shapes its steps
_STEPS_PER_MEMORY = 3
_SHORTEST_STEP = 0.003
_MOST_FITTED = 16  # groups; with more, finding their axes would take longer than playing them
_BOLDEST = 10.0  # a step along an axis is up to so many times the spread there
_RESEEDING = 0.1  # the share of a tape's seeds that a step draws anew


class Groups:
    """All chains, with those of each group side by side."""

    def __init__(self, player: ScaledPlayer, found: Found, chains: int, rng: np.random.Generator) -> None:
        self._player, self._rng, self._all_chains = player, rng, chains
        order = np.argsort(found.costs)
        kinds, firsts = np.unique(found.kinds[order], return_index=True)
        cheapest = order[firsts]
        kinds = kinds[_in_turns(found.errors.recommended[cheapest], -found.costs[cheapest])]
        starts = [np.resize(order[found.kinds[order] == kind], _FIRST_CHAINS) for kind in kinds]
        starts = starts[: chains // _FIRST_CHAINS]
        self.count, self._chains = len(starts), found.errors.rows(np.concatenate(starts))
        self._memory = self._by_group(self._chains.normals).copy()
        self._fits: list[Normal] = []

    def settle(self, steps: int) -> None:
        moves = [self._along_centre, self._within_spread, self._some_numbers, self._all_numbers]
        if self.count <= _MOST_FITTED:
            moves += [self._some_axes] * 4
        for step in range(steps):
            if step % len(moves) == 0 and self._some_axes in moves:
                self._fits = self.fits()
            self._try(*moves[step % len(moves)](self._chains.normals))
            if step % _STEPS_PER_MEMORY == 0:
                remembered = max(_REMEMBERED, 4 * len(self._chains.erred) // self.count)
                self._memory = np.hstack([self._by_group(self._chains.normals), self._memory])[:, :remembered]

    def keep(self, groups: Ints) -> None:
        """Keeps these groups, and shares all the chains among them. Cheap chains are copied more often."""
        members = self._by_group(np.arange(len(self._chains.erred)))[groups]
        by_cost = np.take_along_axis(members, self._costs()[members].argsort(axis=1), axis=1)
        cheap = by_cost[:, : -(-3 * members.shape[1] // 4)]
        copies = cheap[:, np.arange(self._all_chains // len(groups)) % cheap.shape[1]]
        self.count, self._chains, self._memory = (
            len(groups),
            self._chains.rows(copies.ravel()),
            self._memory[groups],
        )

    def promises(self) -> Floats:
        """A region's ln P is its entropy less its mean cost. This takes the entropy of free numbers."""
        return -np.median(self._by_group(self._costs()), axis=1)

    def most_promising(self, least: float) -> Ints:
        """The distinct groups that promise at least this. Each recommended candidate's best comes first."""
        promises = self.promises()
        # Of two groups in one place, the one whose chains have spread out further is the better start.
        spreads = np.log(self._memory.var(axis=1).clip(min=_SHORTEST_STEP**2, max=1)).sum(axis=1) / 2
        kept = np.argsort(-(promises + spreads), kind="stable")
        kept = kept[promises[kept] >= least]
        kept = kept[np.unique(first_alike(self._places()[kept], len(self._chains.erred) / self.count))]
        return kept[_in_turns(self._by_group(self._chains.recommended)[kept, 0], promises[kept])]

    def fits(self) -> list[Normal]:
        """The law of each group's latest tapes."""
        chains = len(self._chains.erred) // self.count
        return [Normal.fitted(one, chains) for one in self._memory]

    def _places(self) -> Floats:
        """Each group's means, and the pattern of its variances, weighted as Fisher's information weighs them.

        Two ways to err can differ by their variances alone, as when either of two arms may seem noiseless.
        """
        is_read = self._by_group(self._chains.used).mean(axis=1) > 0.5
        log_variances = np.log(self._memory.var(axis=1).clip(min=_SHORTEST_STEP**2))
        # Chains that have yet to spread out have small variances throughout, which is no pattern.
        log_variances -= log_variances.mean(axis=1, keepdims=True)
        means = self._by_group(self._chains.normals).mean(axis=1)
        return np.hstack([means * is_read, log_variances * is_read / np.sqrt(2)])

    def _costs(self) -> Floats:
        """Half the sum of squares of each chain's numbers, less that of ordinary numbers."""
        return np.vecdot(self._chains.normals**2 - 1, self._chains.used) / 2

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.count, -1, *values.shape[1:])

    def _lengths(self, shortest: float = _SHORTEST_STEP) -> Floats:
        """A length for each chain's step. No one length suits both the way down and the end of it."""
        return shortest ** self._rng.random((len(self._chains.erred), 1))

    def _along_centre(self, normals: Floats) -> tuple[Floats, bool]:
        """A world is usually further from the truth than its error needs, and this takes some back."""
        centres = np.repeat(self._memory.mean(axis=1), len(normals) // self.count, axis=0)
        return normals - self._lengths() * self._rng.choice([-0.5, 0.5], (len(normals), 1)) * centres, False

    def _within_spread(self, normals: Floats) -> tuple[Floats, bool]:
        """A normal step with the group's own covariance, which can follow a thin, slanted region."""
        latest = self._memory[:, :_REMEMBERED]
        deviations = latest - latest.mean(axis=1, keepdims=True)
        remembered = deviations.shape[1]
        mixing = self._rng.standard_normal((self.count, len(normals) // self.count, remembered))
        steps = (mixing @ deviations).reshape(normals.shape) / np.sqrt(remembered)
        return normals + 1.5 * self._lengths(0.1) * steps, False

    def _some_numbers(self, normals: Floats) -> tuple[Floats, bool]:
        """Draws some numbers anew, which at once frees those that the error does not need."""
        shares = self._lengths(1 / (1 + self._chains.used.sum(axis=1).mean()))
        is_redrawn = self._rng.random(normals.shape) < shares
        return np.where(is_redrawn, self._rng.standard_normal(normals.shape), normals), True

    def _some_axes(self, normals: Floats) -> tuple[Floats, bool]:
        """Takes long steps along a few of the group's principal axes.

        A world with little noise starts the chains close together, even in directions in which the error
        leaves them free. Steps in proportion to their spread would take very long to show that.
        """
        moved = self._by_group(normals).copy()
        for tapes, (_, columns, axes, deviations) in zip(moved, self._fits, strict=True):
            shape = len(tapes), len(columns)
            # Some chains move along a few random axes, and the others along the widest ones, which come last.
            is_random = self._rng.random(shape) < max(len(columns), 1) ** -self._rng.random((len(tapes), 1))
            is_wide = np.arange(len(columns)) >= len(columns) * self._rng.random((len(tapes), 1))
            is_moved = np.where(self._rng.random((len(tapes), 1)) < 0.5, is_random, is_wide)
            lengths = is_moved * np.minimum(deviations * _BOLDEST ** self._rng.random((len(tapes), 1)), 1)
            along = np.sqrt(1 - lengths**2) * (tapes[:, columns] @ axes)
            tapes[:, columns] = (along + lengths * self._rng.standard_normal(shape)) @ axes.T
        return moved.reshape(normals.shape), True

    def _all_numbers(self, normals: Floats) -> tuple[Floats, bool]:
        lengths = self._lengths()
        return np.sqrt(1 - lengths**2) * normals + lengths * self._rng.standard_normal(normals.shape), True

    def _try(self, moved: Floats, keeps_normal_law: bool) -> None:
        """A step that does not keep the normal law is symmetric, and needs Metropolis's test."""
        chains, rng = self._chains, self._rng
        rise = 0.0 if keeps_normal_law else (squared_norms(moved) - squared_norms(chains.normals)) / 2
        rows = np.flatnonzero(rise < rng.standard_exponential(len(moved)))
        if len(rows):
            seeds = reseeded(chains.seeds[rows], _RESEEDING, rng)
            chains.replace_with_errors(rows, self._player.play(Tapes(moved[rows], seeds)))
        chains.redraw_unread(rng)


def _in_turns(labels: Ints, merits: Floats) -> Ints:
    """An order in which each label's best comes before any label's second best, and so on."""
    order = np.argsort(-merits, kind="stable")
    turns = np.array(
        [np.count_nonzero(labels[order[:place]] == labels[one]) for place, one in enumerate(order)]
    )
    return order[np.argsort(turns, kind="stable")]
