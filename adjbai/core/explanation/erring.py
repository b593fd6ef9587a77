"""Finds trials that err, each as likely as it is among all errors."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from adjbai.core.arrays import Floats
from adjbai.core.bandit.tape.tapes import Layout, Tapes
from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.sampler import AnnealingSampler
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.player import Player
from adjbai.core.estimation.tally import Estimate
from adjbai.core.simulation.choice import Chosen, choose_method
from adjbai.core.simulation.setup import Setup

_COMMON_ERROR = math.log(1e-3)  # above it, ordinary trials find errors sooner than annealing does
_ENOUGH_FAILURES = 30  # with so many, as many ordinary trials again will show the main ways
_SPARE_NANOSECONDS = 3e8  # of reckoned time, for ordinary trials beyond those of the estimate
_NUMBERS_AT_ONCE = 1 << 20  # trials times arms in a batch, which bounds the memory


class ErringTapes(NamedTuple):
    """Erring tapes, with weights whose exponentials add up to an estimate of the error probability."""

    player: Player
    tapes: Tapes
    log_weights: Floats
    is_annealed: bool = False

    @property
    def log_error(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights))

    def sample(self, most: int, rng: np.random.Generator) -> Tapes:
        """Tapes of equal weight, by systematic resampling. One of a large weight comes several times."""
        if self.log_error == -math.inf:
            return self.tapes.rows(slice(0))
        size, shares = min(most, len(self.log_weights)), np.exp(self.log_weights - self.log_error).cumsum()
        return self.tapes.rows(shares.searchsorted((np.arange(size) + rng.random()) / size * shares[-1]))


def _joined(parts: list[Tapes]) -> Tapes:
    return Tapes(*map(np.concatenate, zip(*parts, strict=True)))


def ordinary_errors(
    player: Player, wanted: int, most_trials: int, rng: np.random.Generator, alone: bool = False
) -> ErringTapes:
    """Plays ordinary trials until ``wanted`` have erred. With ``alone``, each is a batch of its own."""
    largest = 1 if alone else max(_NUMBERS_AT_ONCE // max(len(player.instance.base), 64), 1)
    tapes, log_weights, trials, errors = [], [], 0, 0
    while errors < wanted and trials < most_trials:
        size = min(max(trials, wanted), largest, most_trials - trials)
        batch = Tapes.drawn(size, player.layout, rng)
        played = player.play(batch, weighs=True)
        tapes.append(batch.rows(played.erred))
        log_weights.append(played.log_corrections[played.erred])
        trials, errors = trials + size, errors + int(played.erred.sum())
    return ErringTapes(player, _joined(tapes), np.concatenate(log_weights) - math.log(trials))


def annealed_errors(sampler: AnnealingSampler, wanted: int, rng: np.random.Generator) -> ErringTapes:
    """Pools independent runs, since the errors of one run have few ancestors."""
    runs = [sampler.errors(rng)]
    while len(runs[-1][1]) > 0 and sum(len(log_weights) for _, log_weights in runs) < wanted:
        runs.append(sampler.errors(rng))
    tapes, log_weights = zip(*runs, strict=True)
    pooled = np.concatenate(log_weights) - math.log(len(runs))
    return ErringTapes(sampler.player, _joined(list(tapes)), pooled, is_annealed=True)


def find_errors(
    setup: Setup, estimate: Estimate, chosen: Chosen | None, wanted: int, rng: np.random.Generator
) -> ErringTapes:
    """The errors under the sequence that has most. ``chosen`` is what gave the estimate, if it is at hand."""
    if samplers := _annealing_samplers(setup, estimate, chosen):
        found = [annealed_errors(one, wanted, rng) for one in samplers if one.itinerary.contends]
    else:
        most_trials = _most_ordinary_trials(setup, estimate, wanted)
        players = [Player(instance, setup.algorithm, Layout()) for instance in setup.instances]
        found = [ordinary_errors(player, wanted, most_trials, rng) for player in players]
    # Several sequences may all err every time, and then the last digits should not choose among them.
    highest = max(errors.log_error for errors in found)
    return next(errors for errors in found if errors.log_error >= highest - 1 / wanted)


def _most_ordinary_trials(setup: Setup, estimate: Estimate, wanted: int) -> int:
    """As many as a plain estimate took, which shows that they can be afforded, or more if they are cheap."""
    cheap = _SPARE_NANOSECONDS / PlainSampler(setup.instances[0], setup.algorithm).nanoseconds()
    spare = int(min(cheap, wanted / math.exp(_COMMON_ERROR)))
    return max(estimate.trials if estimate.method == "plain" else 0, spare, wanted)


def _annealing_samplers(setup: Setup, estimate: Estimate, chosen: Chosen | None) -> list[AnnealingSampler]:
    """There are none if ordinary trials will do, or if the cell cannot be annealed."""
    cell, is_plain = setup.cell, estimate.method == "plain"
    if estimate.log_error > _COMMON_ERROR or (is_plain and estimate.failures >= _ENOUGH_FAILURES):
        return []
    if is_plain and not cell.counted:  # Its own choice of method has ruled annealing out.
        return []
    if chosen is None or chosen.choice.method != "annealing":
        cell = replace(cell, counted=False) if is_plain else replace(cell, method="annealing")
        with suppress(InfeasibleError):
            chosen = choose_method(setup._replace(cell=cell))
    if chosen is None or chosen.choice.method != "annealing":
        return []
    return cast(list[AnnealingSampler], chosen.samplers)
