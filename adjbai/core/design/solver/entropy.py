"""The optimal design of greatest entropy, found from any one optimal design and its proof.

An arm's *shortfall* is the share by which its gain (see ``proof``) is below the greatest. Optimal designs use
only the *tied* arms, whose shortfall is zero, and they all agree on A(w)⁻¹y for each binding direction y.
These are the conditions of complementary slackness. Usually only one design meets them. Otherwise the entropy
−Σ w·ln w chooses one, in a way that depends on neither the order of the arms nor their coordinates.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.design.directions import Listed
from adjbai.core.design.solver import interior_point
from adjbai.core.design.solver.proof import CERTIFIED_GAP, TARGET_GAP, Proof
from adjbai.core.design.solver.search import Goal, search_among, shortlist
from adjbai.core.design.support import is_positive_definite, matrix_entries, rebalanced, without_small_weights
from adjbai.core.design.variance import inverse_root, root_and_kernel, squared_norms

_TIED = 1e-7  # the solver's own error can cause this shortfall, so it must not exclude an arm
_NEARLY_TIED = 1e-5  # coordinates that were rounded to six or seven digits can cause this one
# A price is the factor of the entropy in the cost. A high one moves the design away from the optimum, and a
# low one is lost in the solver's error. The first is near √TARGET_GAP, which balances the two. The others are
# tried in turn if the design is then no longer certified.
_PRICES = (3e-5, 3e-6, 3e-7, 3e-8)
_MOST_ARMS = 1_200  # this limits the time of one interior point solve, which grows with the cube of the arms
_NEGLIGIBLE = 1e-4  # a weight below this share of the largest may be due to the price alone
_FIRST_DIRECTIONS = 100  # the size of the first working set, which affects only the speed
_SPANNED = 1e-4  # a singular value below this share of the largest may be the solver's error in the duals
_COPIES = 1e-12  # arms whose inner product is within this share of their squared lengths are copies
_PRICE_PER_DOUBT = 10  # a price this far above the shortfalls spreads the weights as if there were none
_ANGLE_PER_DOUBT = 10  # equations that are independent by a smaller angle may be so only through rounding
# Only a larger gain in entropy justifies a wider gap. Weights that are each off by a tenth lose this much.
_CLEARLY_MORE_EVEN = 0.005


class _Tie(NamedTuple):
    """A problem with several optimal designs, and one of them."""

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
    ceiling = proof.bound * (1 + 0.9 * CERTIFIED_GAP)  # the rest of the gap is left for rounding error
    for weights in _even_designs(_Tie(arms, directions, optimum, path), proof):
        if directions.worst(arms, weights) <= ceiling:
            return weights
    return optimum


def greatest_entropy_within(
    arms: Floats, directions: Listed, optimum: Floats, proof: Proof, doubt: float
) -> Floats:
    """Like ``greatest_entropy``, where rounded arms make each variance uncertain by the share ``doubt``.

    Rounding breaks the ties of a symmetric set, and would leave the choice of arms to the last digits. The
    result may exceed the bound by ``doubt``, so ``optimum`` stays unless the result is clearly more even.
    """
    tied = _shortfalls(optimum, proof) <= doubt
    if _fixes_weights(arms[tied], proof, _ANGLE_PER_DOUBT * doubt):
        return optimum
    ceiling = proof.bound * (1 + doubt)
    weights = tied / np.count_nonzero(tied)
    if directions.worst(arms, weights) > ceiling:
        tie = _Tie(arms, directions, optimum, interior_point.follow_path)
        weights = next(_at_price(tie, np.flatnonzero(tied), _PRICE_PER_DOUBT * doubt, tied.astype(float)))
    is_more_even = _entropy(weights) > _entropy(optimum) + _CLEARLY_MORE_EVEN
    return weights if is_more_even and directions.worst(arms, weights) <= ceiling else optimum


def _entropy(weights: Floats) -> float:
    positive = weights[weights > 0]
    return float(-positive @ np.log(positive))


def _shortfalls(optimum: Floats, proof: Proof) -> Floats:
    return np.where(optimum > 0, 0.0, 1 - proof.gains / proof.gains.max())


def is_unique(arms: Floats, optimum: Floats, proof: Proof) -> bool:
    """Whether the linear equations A(w)u = y, for the binding directions, fix the tied arms' weights."""
    return _fixes_weights(arms[_shortfalls(optimum, proof) <= _NEARLY_TIED], proof, _NEARLY_TIED)


def _fixes_weights(tied: Floats, proof: Proof, angle: float) -> bool:
    if len(tied) > matrix_entries(tied.shape[1]):
        return False
    responses = tied @ proof.binding.T
    return is_positive_definite((tied @ tied.T) * (responses @ responses.T), angle)


def _even_designs(tie: _Tie, proof: Proof) -> Iterator[Floats]:
    """Yields designs that may be optimal, in order of falling entropy."""
    arms, shortfalls = tie.arms, _shortfalls(tie.optimum, proof)
    tied, nearly_tied = shortfalls <= _TIED, shortfalls <= _NEARLY_TIED
    yield nearly_tied / np.count_nonzero(nearly_tied)

    # The methods below are slow on many arms, and often only copies of arms leave a choice.
    if _MOST_ARMS < np.count_nonzero(nearly_tied) <= matrix_entries(arms.shape[1]):
        rows = np.flatnonzero(nearly_tied)
        _, firsts, copy_of = np.unique(_first_copies(arms[rows]), return_index=True, return_inverse=True)
        if _fixes_weights(arms[rows[firsts]], proof, _NEARLY_TIED):
            shared = np.zeros(len(arms))
            shared[rows] = (np.bincount(copy_of, tie.optimum[rows]) / np.bincount(copy_of))[copy_of]
            yield shared

    # Where the binding directions span the tied arms, all optimal designs have the same A.
    responses = np.linalg.svdvals(arms[tied] @ np.asarray(np.linalg.qr(proof.binding, mode="r")).T)
    equal = tied.astype(np.float64)
    spanned = np.count_nonzero(responses > _SPANNED * responses[0]) == inverse_root(arms, equal).shape[1]
    has_exact_ties = np.array_equal(tied, nearly_tied) or np.count_nonzero(tied) > _MOST_ARMS
    if spanned and has_exact_ties and (even := rebalanced(arms, equal, tie.optimum)) is not None:
        yield even

    for price in _PRICES:
        yield from _at_price(tie, np.flatnonzero(shortfalls <= max(price, _TIED)), price, equal)


def _at_price(tie: _Tie, rows: Ints, price: float, prior: Floats) -> Iterator[Floats]:
    """Yields the design on ``rows`` at this price.

    If they are too many, a sample of them is solved. Its A is then first spread over the arms of ``prior``.
    """
    # The canonical order is shuffled, so its first arms are an even sample.
    sample = np.union1d(rows[:_MOST_ARMS], np.flatnonzero(tie.optimum))
    weights = _without_idle_arms(tie, sample, price)
    if len(sample) < len(rows) and (even := rebalanced(tie.arms, prior, weights)) is not None:
        yield even
    yield weights


def _first_copies(arms: Floats) -> Ints:
    """For each arm x, the first that is x or −x but for rounding error. Such arms add the same to A."""
    squares = squared_norms(arms)
    return (np.abs(arms @ arms.T) >= (1 - _COPIES) * np.maximum.outer(squares, squares)).argmax(axis=1)


def _without_idle_arms(tie: _Tie, rows: Ints, price: float) -> Floats:
    """Like ``_priced``, without the tied arms that are in no optimal design.

    The price gives each of those a tiny weight, so they are dropped and the rest is solved again.
    """
    weights = _priced(tie, rows, price)
    is_small_but_needed = (tie.optimum > 0) & (without_small_weights(tie.optimum, _NEGLIGIBLE) == 0)
    while True:
        kept = np.flatnonzero(without_small_weights(weights, _NEGLIGIBLE) + is_small_but_needed)
        if len(kept) >= len(rows):
            return weights
        cleaned = _priced(tie, kept, price)
        before, after = (tie.directions.worst(tie.arms, one) for one in (weights, cleaned))
        if after > before * (1 + _TIED):
            return weights
        weights, rows = cleaned, kept


def _priced(tie: _Tie, rows: Ints, price: float) -> Floats:
    """The design on ``rows`` that minimises its worst variance, less ``price`` times its entropy."""
    arms, directions = tie.arms, tie.directions
    numbers, variances = directions.scan(*root_and_kernel(arms, tie.optimum))
    working = numbers[shortlist(variances, variances.max() / 2, _FIRST_DIRECTIONS)]
    goal = Goal(_TIED, TARGET_GAP / 10, interior_point.Options(tie.path, price))
    return search_among(rows, arms, directions, working, goal).weights
