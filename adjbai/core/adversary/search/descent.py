"""Minimises a quantity that can only be asked about with yes or no.

In a ``Game``, a *point* describes a sequence, and a *level* says how much help the wrong arms get on top of
it. With enough help the algorithm errs, and the least such level is the point's *threshold*. The descent
looks for the point of lowest threshold.

A bisection for every point would take a dozen trials. So the descent plays each of many neighbours of a point
once, near that point's threshold, and moves towards those that err. This is the gradient estimate of
decision-based attacks on classifiers (Chen, Jordan and Wainwright 2020).
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints

Errs = Callable[[Ints, Floats, Floats], Bools]  # plays one trial for each edge, point and level


class Game(Protocol):
    edges: int  # how many pairs of a best arm and its rival there are; the likeliest come first
    steps: Floats  # how far the first neighbours of a point lie from it, in each coordinate
    lowest: float
    highest: float  # of the levels
    error_share: float  # of a point's trials that err at its threshold
    is_random: bool  # whether one trial says little about the next at the same point and level

    def guesses(self, edges: Ints, is_still: Bools, rng: np.random.Generator) -> Floats:
        """A random point for each edge. It has a constant θ where ``is_still`` says so."""

    def errs(self, edges: Ints, points: Floats, levels: Floats, rng: np.random.Generator) -> Bools: ...


class Chains(NamedTuple):
    """Points that are being improved side by side, in the order of their thresholds."""

    edges: Ints
    points: Floats
    levels: Floats

    def best(self, count: int) -> "Chains":
        kept = np.argsort(self.levels, kind="stable")[:count]
        return Chains(self.edges[kept], self.points[kept], self.levels[kept])


class Stage(NamedTuple):
    chains: int
    generations: int
    first_step: float  # as a multiple of the game's ``steps``
    last_step: float


# These constants affect only how near a descent comes to the lowest threshold with its trials. The guesses
# and each stage get equal shares of them. Steps shrink, so that late ones can follow a narrow valley.
STAGES = Stage(12, 12, 1.0, 0.7), Stage(4, 20, 0.7, 0.35), Stage(1, 40, 0.35, 0.05)
_TRIALS_PER_GUESS, _GUESSES_PER_EDGE = 4, 8
_BISECTIONS = 10
_FEWEST_NEIGHBOURS = 8  # with fewer, a step is mostly noise, and the stage is left out
_LONGEST_MOVE = 2.5  # in steps; the threshold of a point that moves faster cannot be followed
_FIRST_SPREAD = 0.02  # of a chain's levels, as a share of their whole range
_WANTED_SLOPE = 0.6  # the levels then vary enough to show the threshold, and too little to hide the gradient
USUAL_TRIALS = 12_000  # a descent with more also has more generations than its stages say


def batches_of(trials: int) -> float:
    """About how many batches a descent of so many trials plays."""
    generations = sum(stage.generations for stage in STAGES) * _lengthening(trials)
    return generations + (len(STAGES) + 1) * (_BISECTIONS + 1)


def descend(game: Game, errs: Errs, trials: int, rng: np.random.Generator) -> Chains:
    """Plays about so many trials."""
    return improved(game, errs, screened(game, errs, trials, rng), trials, rng)


def screened(game: Game, errs: Errs, trials: int, rng: np.random.Generator) -> Chains:
    """The best of several guesses on each of many edges. It takes one stage's share of the trials."""
    groups = max(trials // (len(STAGES) + 1) // _TRIALS_PER_GUESS // _GUESSES_PER_EDGE, 1)
    # Two thirds of the groups take the likeliest edges in turn, and the others take any.
    likely = np.arange(groups - groups // 3) % game.edges
    edges = np.repeat(np.r_[likely, rng.integers(game.edges, size=groups // 3)], _GUESSES_PER_EDGE)
    group, place = np.divmod(np.arange(len(edges)), _GUESSES_PER_EDGE)
    points = game.guesses(edges, (place == 0) & (group < game.edges), rng)
    levels = thresholds(game, errs, edges, points, rivals=_GUESSES_PER_EDGE)
    winners = np.flatnonzero(place == 0) + levels.reshape(groups, -1).argmin(axis=1)
    return Chains(edges[winners], points[winners], levels[winners]).best(groups)


def improved(game: Game, errs: Errs, chains: Chains, trials: int, rng: np.random.Generator) -> Chains:
    """Runs the stages, each on the best chains of the last."""
    share = trials // (len(STAGES) + 1)
    for stage in STAGES:
        leaders = chains.best(min(stage.chains, int(np.isfinite(chains.levels).sum())))
        if not len(leaders.edges):
            break
        generations = round(stage.generations * _lengthening(trials))
        pairs = share // generations // len(leaders.edges) // 2
        if 2 * pairs < _FEWEST_NEIGHBOURS:
            continue
        steps = np.geomspace(stage.first_step, stage.last_step, generations)
        points = moved(game, errs, leaders, steps, pairs, min(pairs**0.5 / 2, _LONGEST_MOVE), rng)
        levels = thresholds(game, errs, leaders.edges, points, replays=2 * pairs if game.is_random else 1)
        if not game.is_random:  # A move that made things worse is undone.
            is_worse = levels > leaders.levels
            points[is_worse], levels[is_worse] = leaders.points[is_worse], leaders.levels[is_worse]
        chains = Chains(leaders.edges, points, levels).best(stage.chains)
    return chains


def _lengthening(trials: int) -> float:
    return float(max(trials / USUAL_TRIALS, 1) ** 0.5)


def thresholds(
    game: Game, errs: Errs, edges: Ints, points: Floats, rivals: int = 1, replays: int = 1
) -> Floats:
    """Bisects for all points at once. A point that does not err at the highest level gets infinity.

    Among each ``rivals`` points in a row only the lowest threshold is wanted, so one that falls behind stops.
    """
    low, high = np.full(len(edges), game.lowest), np.full(len(edges), np.inf)
    racing, levels = np.arange(len(edges)), np.full(len(edges), game.highest)
    for _ in range(_BISECTIONS + 1):
        played = np.repeat(racing, replays)
        erred = errs(edges[played], points[played], np.repeat(levels, replays))
        is_enough = erred.reshape(-1, replays).mean(axis=1) > game.error_share
        high[racing[is_enough]], low[racing[~is_enough]] = levels[is_enough], levels[~is_enough]
        leading = np.repeat(high.reshape(-1, rivals).min(axis=1), rivals)
        racing = np.flatnonzero((high == leading) & np.isfinite(high))
        if not len(racing):
            break
        levels = (low[racing] + high[racing]) / 2
    return high


def moved(
    game: Game, errs: Errs, chains: Chains, steps: Floats, pairs: int, speed: float, rng: np.random.Generator
) -> Floats:
    """The chains' points after a generation for each of the steps. Each has so many pairs of neighbours."""
    points, levels = chains.points.copy(), chains.levels.copy()
    count, wanted = len(points), game.error_share
    spreads = np.full(count, _FIRST_SPREAD * (game.highest - game.lowest))
    edges, deviation = np.repeat(chains.edges, 2 * pairs), np.sqrt(wanted * (1 - wanted))
    # Two neighbours lie on opposite sides and share a level, so only their difference can move the point.
    offsets = np.tile(np.linspace(-1, 1, pairs), 2)
    for step in steps:
        directions = rng.standard_normal((count, pairs, points.shape[1]))
        neighbours = points[:, None] + step * game.steps * np.hstack([directions, -directions])
        tried = (levels[:, None] + spreads[:, None] * offsets).clip(game.lowest, game.highest)
        erred = errs(edges, np.vstack(neighbours), tried.ravel()).reshape(count, -1).astype(float)
        gradients = np.vecmat(erred[:, :pairs] - erred[:, pairs:], directions) / (2 * pairs * deviation)
        points += speed * step * game.steps * gradients

        # The levels follow the threshold as it falls, and their spread follows that of the neighbours.
        levels += spreads * (wanted - erred.mean(axis=1)) / deviation**2
        slopes = erred @ offsets / (offsets @ offsets) / deviation
        spreads = (spreads * np.exp((_WANTED_SLOPE - slopes) / 2)).clip(max=(game.highest - game.lowest) / 4)
        levels = levels.clip(game.lowest, game.highest)
    return points
