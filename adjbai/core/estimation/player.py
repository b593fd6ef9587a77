"""Trials as a pure function of the algorithm, the sequence and their tapes."""

from collections.abc import Sequence
from typing import NamedTuple

from adjbai.core.algorithms.base import Algorithm
from adjbai.core.algorithms.trial import play
from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.bandit import Recorder
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.tape.source import BeforeNoise, Coarsening, TapedRewards
from adjbai.core.bandit.tape.tapes import Layout, OpenTapes, Tapes
from adjbai.core.estimation.rounds import usual_rounds
from adjbai.core.estimation.stationary import stationary_complexity

_HORIZON = 2  # times the usual rounds, which few trials exceed; later rewards come from the seeds alone


class Played(NamedTuple):
    """What each tape of a batch gave."""

    recommended: Ints
    rounds: Ints
    erred: Bools
    normals: Floats  # of the tapes, with any changes that `before_noise` made
    used: Bools  # which of them the trial read
    log_corrections: Floats  # the weights that make the discrete draws exact, if the play `weighs`
    wanted: dict[str, int]  # the widths at which the tapes' regions would have held all that was read
    left_the_tape: bool  # whether the algorithm made a draw that no tape can hold


class Player:
    """Plays one algorithm on one instance, from tapes of one layout. An empty layout will do for a replay."""

    def __init__(self, instance: Instance, algorithm: Algorithm, layout: Layout) -> None:
        self.instance, self.algorithm, self.layout = instance, algorithm, layout
        horizon = min(_HORIZON * usual_rounds(instance, algorithm), instance.sequence.budget)
        is_constant = len(instance.sequence.lengths) == 1
        oracle_exponent = 0.0 if is_constant else horizon / stationary_complexity(instance)
        self.coarsening = Coarsening(instance, oracle_exponent, layout.coarseness, horizon)

    def play(
        self,
        tapes: Tapes,
        recorders: Sequence[Recorder] = (),
        *,
        weighs: bool = False,
        before_noise: BeforeNoise | None = None,
    ) -> Played:
        reading = OpenTapes(tapes, self.layout)
        source = TapedRewards(self.coarsening, reading, weighs, before_noise)
        endings = play(self.algorithm, source, recorders)
        erred = self.instance.is_error[endings.recommended]
        return Played(
            *endings, erred, *reading.closed(), source.log_weights, reading.wanted, source.left_the_tape
        )
