"""A quick test that no trial of a plug-in sees the state of another.

Seeded trials are played on coin tosses, and then played again after rival trials whose rewards point to other
arms. A correct plug-in repeats itself exactly, so the test raises no false alarm, even on a harmless cache.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from adjbai.core.algorithms import trial
from adjbai.core.algorithms.base import Algorithm, Pace, pace_of, runner_of
from adjbai.core.algorithms.round_by_round import LONGEST_PYTHON_TRIAL, RoundByRound, staged_trial
from adjbai.core.arrays import Floats
from adjbai.core.bandit.fresh import StagedRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InputError

LEAK = (
    "the same seed and rewards gave another result after other trials or earlier batches had run; keep what "
    "a trial learns out of class attributes, globals, caches and a batched algorithm's `self`, and draw "
    "random numbers from `rng` alone"
)
# A reward of 1 suits an algorithm for 0/1 rewards, and 10⁶ outweighs what earlier trials left behind.
_RIVAL_REWARDS = (1.0, 1e6)
_BATCH = 32  # trials, so that a leak is unlikely to leave every answer as it was by chance
# Coin tosses have no best arm, so a rule that stops when it is sure would play on to its cap.
_MOST_ROUNDS = 2000

# The rivals' rewards stay in a leaking class's state, where they could hide the leak from a second test.
_leaking: WeakSet[type] = WeakSet()
_tested_options: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()


def require_no_leak(algorithm: Algorithm, options: dict[str, Any]) -> None:
    """Tests a class only once with each choice of options, since a batch can take long."""
    kind, choice = type(algorithm), repr(options)
    tested = _tested_options.setdefault(kind, set())
    if kind in _leaking or (choice not in tested and has_leak(algorithm)):
        raise InputError(f"the trials of {kind.__name__} are not independent: {LEAK}")
    tested.add(choice)


def has_leak(algorithm: Algorithm) -> bool:
    # A plug-in may reject these made-up rewards. If it has a real fault, the real trials will report it.
    with suppress(Exception), np.errstate(all="ignore"):
        plays = _single_trials(algorithm) if pace_of(algorithm) is Pace.ROUNDS else _batches(algorithm)
        first = next(plays)
        if any(later != first for later in plays):
            _leaking.add(type(algorithm))
    return type(algorithm) in _leaking


def _single_trials(algorithm: Algorithm) -> Iterator[list[int]]:
    """Yields the pulls and the answer of one trial: alone, taking turns with a rival, and after the rival."""

    def staged(payoffs: Floats | None = None) -> Iterator[int]:
        return islice(staged_trial(cast(RoundByRound, algorithm), payoffs), LONGEST_PYTHON_TRIAL + 1)

    alone = list(staged())
    yield alone
    for payoffs in _rival_payoffs(algorithm, alone[-1]):
        turns = zip_longest(staged(payoffs), staged())
        yield [arm for _, arm in turns if arm is not None]
        list(staged(payoffs))
        yield list(staged())


def _batches(algorithm: Algorithm) -> Iterator[list[int]]:
    """Yields the answers of one batch: at first, and after each batch of rivals."""

    def play(payoffs: Floats | None = None) -> list[int]:
        try:
            return trial.play(algorithm, _staged_rewards(algorithm, payoffs)).recommended.tolist()
        finally:
            if runner := runner_of(algorithm):  # This shows a random draw in `start`, which trials share.
                runner.restart()

    first = play()
    yield first
    for payoffs in _rival_payoffs(algorithm, first[0]):
        play(payoffs)
        yield play()


def _rival_payoffs(algorithm: Algorithm, answer: int) -> list[Floats]:
    """Rewards under which ``answer`` is the worst arm."""
    others = np.arange(len(algorithm.arm_set)) != answer
    return [reward * others for reward in _RIVAL_REWARDS]


def _staged_rewards(algorithm: Algorithm, payoffs: Floats | None) -> StagedRewards:
    """An arm's reward is its entry in ``payoffs``. Without them, it is 0 or 1 by the toss of a coin."""
    arm_set, budget = algorithm.arm_set.unweighted, algorithm.budget  # coins take no noise scales
    if (runner := runner_of(algorithm)) and runner.may_stop:
        budget = min(budget, _MOST_ROUNDS)
    zero = ThetaSequence.constant(np.zeros(arm_set.arms.shape[1]), budget)
    noise = Noise(noise_kind="bernoulli") if payoffs is None else Noise(noise=0.0)
    means = np.full((_BATCH, len(arm_set)), 0.5 if payoffs is None else payoffs)
    return StagedRewards(Instance(arm_set, zero, noise), means, np.random.default_rng(0))
