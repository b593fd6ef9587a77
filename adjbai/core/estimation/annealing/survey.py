"""Finds a layout of the tapes that has a column for every number that a trial may read."""

import numpy as np

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.source import SINGLE_PULLS
from adjbai.core.bandit.tape.steps import SPREADS, STRETCHES
from adjbai.core.bandit.tape.tapes import Layout
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.particles import ScaledPlayer
from adjbai.core.estimation.annealing.runs import PARTICLES
from adjbai.core.estimation.annealing.second_search.worlds import errors_in_worlds
from adjbai.core.estimation.player import Player

# A run's time grows with the square of the tape's length: there are more levels, and each takes longer.
_LONGEST_TAPE = 8192
_SCALES = (
    1.0,
    3.0,
    30.0,
)  # A trial may last longer under any of these, or in a world where the arms look alike.
_MOST_ROUNDS = 6  # of widening; a trial that is longer still takes its last numbers from the seeds


def surveyed(
    instance: Instance, algorithm: Algorithm, layout: Layout, has_spreads: bool, rng: np.random.Generator
) -> Layout:
    """Widens the layout until it holds all trials. Raises ``InfeasibleError`` if they cannot be annealed.

    With ``has_spreads``, the tapes also steer the sample variances of a step algorithm's rewards.
    """
    for _ in range(_MOST_ROUNDS):
        player = ScaledPlayer(Player(instance, algorithm, layout))
        # Without columns, neither a scale nor a world has any effect.
        for scale in _SCALES if layout.length else _SCALES[:1]:
            player.errors_among(PARTICLES, scale, rng)
        if layout.length:
            errors_in_worlds(player, PARTICLES, rng)
        if player.needed == layout:
            break
        layout = player.needed
        if has_spreads and STRETCHES in layout.widths and instance.law.is_normal:
            layout = layout.covering({SPREADS: layout.widths[STRETCHES]})
        _require_followable(layout)
    return layout


def _require_followable(layout: Layout) -> None:
    if SINGLE_PULLS in layout.widths:
        raise InfeasibleError(
            'annealing follows single rounds only in a `Stepwise` algorithm; use method "auto"'
        )
    if layout.length > _LONGEST_TAPE:
        raise InfeasibleError(
            f"a trial has too many phases and arms for annealing, which follows at most {_LONGEST_TAPE:,} "
            "random draws"
        )
