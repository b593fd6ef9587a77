"""Goes through the stages of an explanation, for a cell whose error has been estimated."""

import math
from typing import NamedTuple

import numpy as np

from adjbai.core.algorithms.base import Pace, pace_of
from adjbai.core.arrays import Ints
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.player import Player
from adjbai.core.estimation.tally import Estimate
from adjbai.core.explanation.erring import ErringTapes, find_errors, ordinary_errors
from adjbai.core.explanation.sentences import Narrator
from adjbai.core.explanation.traits import Observer
from adjbai.core.explanation.transcript import Transcript, transcribe, transcribe_fresh
from adjbai.core.explanation.ways import Pattern, find_patterns
from adjbai.core.simulation.cell import EXPLANATION_STREAM
from adjbai.core.simulation.choice import Chosen
from adjbai.core.simulation.setup import Setup

MOST_ERRORS = 1000  # independent ones give each way's share to ±0.03
_FEWEST_ERRORS = 50
_NANOSECONDS, _NUMBERS = 2e9, 2e6  # what the erring trials may take, of reckoned time and in one table
_MOST_SHOWN, _FEWEST_SHOWN = 200, 8  # of the trials that are played again alone
_CALLS_ALONE = 10_000  # of the bandit, by all of those together; each takes about a tenth of a millisecond
_MOST_TRIALS_ALONE = 20_000  # in a search for errors

_NOT_PURE = (
    "The algorithm draws random numbers without a row for each trial, so a trial depends on its batch. "
    "Only trials that err when played alone are kept"
)


class Inquiry(NamedTuple):
    """What was found out about one cell."""

    setup: Setup
    player: Player  # of the erring tapes
    log_error: float
    patterns: list[Pattern]
    erring: Transcript  # trials of equal weight
    tapes: Tapes  # theirs
    shown: Ints  # those of them that were seen to err again alone
    usual: Transcript
    note: str


def inquire(
    setup: Setup, estimate: Estimate, chosen: Chosen | None = None, most: int = MOST_ERRORS
) -> Inquiry:
    """``chosen`` is what gave the estimate, if it is at hand. ``most`` limits the erring trials."""
    rng, algorithm = setup.cell.stream(EXPLANATION_STREAM), setup.algorithm
    has_phases = pace_of(algorithm) is Pace.PHASES
    # For an algorithm that stops, T is only a cap, and may be far more than any trial plays.
    horizon = math.ceil(np.fmin(setup.cell.budget, 2 * estimate.rounds + 1))
    wanted, most_shown = _sizes(setup, most, horizon, rng)
    errors = find_errors(setup, estimate, chosen, wanted, rng)
    player, instance = errors.player, errors.player.instance
    usual = transcribe_fresh(instance, algorithm, min(wanted, _MOST_SHOWN), horizon, rng)
    log_error = estimate.log_error if estimate.log_error > -math.inf else errors.log_error
    tapes, shown, note = errors.sample(wanted, rng), np.arange(0), ""
    erring = usual.rows(shown)  # no trials so far
    if len(tapes.seeds):
        erring = transcribe(player, tapes, horizon)
        shown = np.sort(rng.permutation(len(tapes.seeds))[:most_shown])
        if not _are_pure(player, tapes, erring, shown, horizon):
            tapes, erring, note = _alone(errors, wanted, estimate, horizon, rng)
            shown = np.sort(rng.permutation(len(tapes.seeds))[:most_shown])
    doubt = estimate.note and f"The estimate has a note: {estimate.note}."
    if not len(shown):
        note = note or f"No erring trial was found. {doubt}".strip()
        return Inquiry(setup, player, log_error, [], erring, tapes, shown, usual, note)

    observer = Observer(instance, usual, has_phases)
    narrator = Narrator(setup.cell.arm_set, observer, None if has_phases else erring.ends.max(axis=0))
    patterns = find_patterns(erring, observer, narrator)
    return Inquiry(setup, player, log_error, patterns, erring, tapes, shown, usual, f"{note} {doubt}".strip())


def _sizes(setup: Setup, most: int, horizon: int, rng: np.random.Generator) -> tuple[int, int]:
    """How many erring trials can be afforded, and how many of them can be played again alone."""
    instance, algorithm = setup.instances[0], setup.algorithm
    one = transcribe_fresh(instance, algorithm, 1, horizon, rng)
    in_time = _NANOSECONDS / PlainSampler(instance, algorithm).nanoseconds()
    affordable = min(in_time, _NUMBERS / max(one.counts.size, 1))
    calls = one.counts.sum() if pace_of(algorithm) is Pace.ROUNDS else one.counts.shape[1]
    shown = np.clip(_CALLS_ALONE // max(calls, 1), _FEWEST_SHOWN, min(_MOST_SHOWN, most // 5))
    return int(np.clip(affordable, _FEWEST_ERRORS, most)), int(shown)


def _are_pure(player: Player, tapes: Tapes, together: Transcript, shown: Ints, horizon: int) -> bool:
    """Whether all trials have erred again, and the shown ones go the same way alone."""
    if not player.instance.is_error[together.recommended].all():
        return False
    alone, same = transcribe(player, tapes.rows(shown), horizon, alone=True), together.rows(shown)
    pulls_agree = np.array_equal(alone.counts.sum(axis=1), same.counts.sum(axis=1))
    return pulls_agree and np.array_equal(alone.recommended, same.recommended)


def _alone(
    errors: ErringTapes, wanted: int, estimate: Estimate, horizon: int, rng: np.random.Generator
) -> tuple[Tapes, Transcript, str]:
    """A batch of one trial depends on its tape alone, whatever the algorithm draws."""
    player, note = errors.player, ""
    if not errors.is_annealed:
        most_trials = min(max(estimate.trials, wanted), _MOST_TRIALS_ALONE)
        errors = ordinary_errors(player, wanted, most_trials, rng, alone=True)
    tapes = errors.sample(wanted, rng)
    # If none has erred, one ordinary trial gives the empty transcript its shape.
    played = tapes if len(tapes.seeds) else Tapes.drawn(1, player.layout, rng)
    trials = transcribe(player, played, horizon, alone=True)
    erred = np.flatnonzero(player.instance.is_error[trials.recommended[: len(tapes.seeds)]])
    if not len(erred):
        note = f"{_NOT_PURE}, and none was found."
    elif len(erred) < len(tapes.seeds):
        kept = f"{len(erred):,} of {len(tapes.seeds):,}"
        note = f"{_NOT_PURE} ({kept}), so the ways that need those draws count too little."
    return tapes.rows(erred), trials.rows(erred), note
