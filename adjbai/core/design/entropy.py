"""The optimal design of greatest entropy, found from any one optimal design and the proof of its optimality.

All optimal designs use only the "tied" arms, whose gain (see ``solver``) is the greatest. This is
complementary slackness. They also agree on A(w)⁻¹y for each direction y that has a positive dual. Usually
only one design meets these conditions, and nothing is left to do.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design import interior_point
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver import CERTIFIED_GAP, TARGET, Proof, shortlist
from adjbai.core.design.support import is_positive_definite, matrix_entries, rebalanced, without_small_weights
from adjbai.core.design.variance import inverse_root, root_and_kernel, squared_norms

# An arm's slack is the share by which its gain falls short of the greatest.
_TIED = 1e-7  # the solver's own error explains this much slack
_NEARLY_TIED = 1e-5  # rounded coordinates explain this much
# A price is the factor of the entropy in the objective. These are tried in turn. The first is near √TARGET,
# which balances the bias that it causes against the solver's error. The smaller ones are for problems where
# the first would raise the variance by more than CERTIFIED_GAP.
_PRICES = (3e-5, 3e-6, 3e-7, 3e-8)
_MOST_ARMS = 1_200  # in one interior point solve, whose work grows with their cube
_NEGLIGIBLE = 1e-4  # a weight below this share of the largest may be due to the price alone
_NEW_DIRECTIONS = 100  # so many directions may join the working set in each round
_ROUNDS = 40  # this is only a safeguard; the caller checks the result
_PRICE_PER_DOUBT = 10  # a price this far above the slacks spreads the weights nearly as if there were none
_CLEARLY_MORE_EVEN = 0.005  # in nats; weights that are each off by a tenth lose this much entropy


class _Problem(NamedTuple):
    arms: Floats
    directions: Listed
    optimum: Floats
    path: interior_point.Path


def greatest_entropy(
    arms: Floats,
    directions: Listed,
    optimum: Floats,
    proof: Proof,
    path: interior_point.Path = interior_point.follow_path,
) -> Floats:
    """The weights that maximise −Σ w·ln w among those that ``proof`` certifies, as it does ``optimum``."""
    ceiling = proof.bound * (1 + 0.9 * CERTIFIED_GAP)
    for weights in _candidates(_Problem(arms, directions, optimum, path), proof):
        if directions.worst(arms, weights) <= ceiling:
            return weights
    return optimum


def greatest_entropy_within(
    arms: Floats, directions: Listed, optimum: Floats, proof: Proof, doubt: float
) -> Floats:
    """The same where rounded coordinates make every variance uncertain by the share ``doubt``.

    Rounding breaks the ties of a symmetric set, and would leave the choice of arms to the last digits. The
    result may exceed the bound by ``doubt``, so ``optimum`` stays unless the result is clearly more even.
    """
    tied = _slacks(optimum, proof) <= doubt
    if _fixes_weights(arms[tied], proof, 10 * doubt):
        return optimum
    ceiling = proof.bound * (1 + doubt)
    weights = tied / np.count_nonzero(tied)
    if directions.worst(arms, weights) > ceiling:
        problem = _Problem(arms, directions, optimum, interior_point.follow_path)
        weights = next(_at_price(problem, np.flatnonzero(tied), _PRICE_PER_DOUBT * doubt, tied.astype(float)))
    is_more_even = _entropy(weights) > _entropy(optimum) + _CLEARLY_MORE_EVEN
    return weights if is_more_even and directions.worst(arms, weights) <= ceiling else optimum


def _entropy(weights: Floats) -> float:
    positive = weights[weights > 0]
    return float(-positive @ np.log(positive))


def _slacks(optimum: Floats, proof: Proof) -> Floats:
    return np.where(optimum > 0, 0.0, 1 - proof.gains / proof.gains.max())


def is_unique(arms: Floats, optimum: Floats, proof: Proof) -> bool:
    """Whether the linear equations A(w)u = y, for the binding directions, fix the tied arms' weights."""
    return _fixes_weights(arms[_slacks(optimum, proof) <= _NEARLY_TIED], proof, _NEARLY_TIED)


def _fixes_weights(tied: Floats, proof: Proof, angle: float) -> bool:
    if len(tied) > matrix_entries(tied.shape[1]):
        return False
    responses = tied @ proof.binding.T
    return is_positive_definite((tied @ tied.T) * (responses @ responses.T), angle)


def _candidates(problem: _Problem, proof: Proof) -> Iterator[Floats]:
    """Yields designs that may be optimal, in order of falling entropy."""
    arms, slacks = problem.arms, _slacks(problem.optimum, proof)
    tied, nearly_tied = slacks <= _TIED, slacks <= _NEARLY_TIED
    yield nearly_tied / np.count_nonzero(nearly_tied)

    # The methods below are slow on many arms, and often only copies of arms leave a choice.
    if _MOST_ARMS < np.count_nonzero(nearly_tied) <= matrix_entries(arms.shape[1]):
        rows = np.flatnonzero(nearly_tied)
        _, firsts, copy_of = np.unique(_first_copies(arms[rows]), return_index=True, return_inverse=True)
        if _fixes_weights(arms[rows[firsts]], proof, _NEARLY_TIED):
            shared = np.zeros(len(arms))
            shared[rows] = (np.bincount(copy_of, problem.optimum[rows]) / np.bincount(copy_of))[copy_of]
            yield shared

    # Where the binding directions span the tied arms, all optimal designs have the same A.
    responses = np.linalg.svdvals(arms[tied] @ np.asarray(np.linalg.qr(proof.binding, mode="r")).T)
    equal = tied.astype(np.float64)
    spanned = np.count_nonzero(responses > 1e-4 * responses[0]) == inverse_root(arms, equal).shape[1]
    has_exact_ties = np.array_equal(tied, nearly_tied) or np.count_nonzero(tied) > _MOST_ARMS
    if spanned and has_exact_ties and (even := rebalanced(arms, equal, problem.optimum)) is not None:
        yield even

    for price in _PRICES:
        yield from _at_price(problem, np.flatnonzero(slacks <= max(price, _TIED)), price, equal)


def _at_price(problem: _Problem, rows: Ints, price: float, prior: Floats) -> Iterator[Floats]:
    """Yields the design on ``rows``. If only a sample was solved, the same A near ``prior`` comes first."""
    # The canonical order is shuffled, so its first arms are an even sample.
    sample = np.union1d(rows[:_MOST_ARMS], np.flatnonzero(problem.optimum))
    weights = _without_idle_arms(problem, sample, price)
    if len(sample) < len(rows) and (even := rebalanced(problem.arms, prior, weights)) is not None:
        yield even
    yield weights


def _first_copies(arms: Floats) -> Ints:
    """For each arm x, the first that is x or −x but for rounding error. Such arms add the same to A."""
    squares = squared_norms(arms)
    return (np.abs(arms @ arms.T) >= (1 - 1e-12) * np.maximum.outer(squares, squares)).argmax(axis=1)


def _without_idle_arms(problem: _Problem, rows: Ints, price: float) -> Floats:
    """Like ``_priced``, without the tied arms that are in no optimal design.

    The reward for entropy gives each of those a tiny weight, so they are dropped and the rest is solved
    again.
    """
    weights = _priced(problem, rows, price)
    is_small_but_needed = (problem.optimum > 0) & (without_small_weights(problem.optimum, _NEGLIGIBLE) == 0)
    while True:
        kept = np.flatnonzero(without_small_weights(weights, _NEGLIGIBLE) + is_small_but_needed)
        if len(kept) >= len(rows):
            return weights
        cleaned = _priced(problem, kept, price)
        before, after = (problem.directions.worst(problem.arms, one) for one in (weights, cleaned))
        if after > before * (1 + _TIED):
            return weights
        weights, rows = cleaned, kept


def _priced(problem: _Problem, rows: Ints, price: float) -> Floats:
    """The design on ``rows`` that minimises its worst variance, less ``price`` times its entropy."""
    arms, directions = problem.arms, problem.directions
    basis = inverse_root(arms[rows], np.ones(len(rows)))
    weights = problem.optimum
    working, worst = np.empty(0, np.int64), 0.0
    for _ in range(_ROUNDS):
        numbers, variances = directions.scan(*root_and_kernel(arms, weights))
        if len(working) and not worst * (1 + _TIED) < variances.max() < np.inf:
            break
        working = np.union1d(working, numbers[shortlist(variances, variances.max() / 2, _NEW_DIRECTIONS)])
        vectors = directions.vectors(working)
        found = interior_point.solve(arms[rows] @ basis, vectors @ basis, TARGET / 10, price, problem.path)
        weights = np.zeros(len(arms))
        weights[rows] = found.weights
        worst = squared_norms(vectors @ inverse_root(arms, weights)).max()
    return weights
