"""The loop that plays whole trials of a step algorithm. The same code runs compiled or as Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.arrays import Ints
from adjbai.core.bandit.law import single_reward
from adjbai.core.bandit.single_rounds import Feed, SingleRounds

Loop = Callable[..., None]


class Steps(NamedTuple):
    choose: Callable[[Any, int, np.random.Generator], int]
    update: Callable[[Any, int, float], Any]
    recommend: Callable[[Any, np.random.Generator], int]


class Span(NamedTuple):
    """The steps of a trial from ``first`` up to ``end``. Step t is round t, and step T recommends."""

    first: int
    end: int
    segment: int = 0  # the segment of round `first`, or an earlier one


def borrowed(state: Any) -> Any:
    """The state itself. Compiled code gets it without reference counts, which would slow every round."""
    return state


def loop_of(steps: Steps, feed: Feed) -> Loop:
    choose, update, recommend = steps
    before_step, draw_for = feed

    def play_trials(
        owned_state: Any,
        memory: tuple[np.ndarray, ...],
        first_memory: tuple[np.ndarray, ...],
        rows: Ints,
        rounds: SingleRounds,
        owned_draws: Any,
        owned_rng: Any,
        trials: Ints,
        span: Span,
        pulled: Ints,
        chosen: Ints,
    ) -> None:
        """Plays the trials with these numbers, and writes their rows into ``pulled`` and ``chosen``.

        If the pulls are not wanted, ``pulled`` may have a single row, which each trial overwrites.
        ``memory`` holds the bytes of the state's arrays, which each trial first resets to ``first_memory``.
        """
        state, draws, rng = borrowed(owned_state), borrowed(owned_draws), borrowed(owned_rng)
        base, loadings, profile, ends, law = borrowed(rounds)
        budget = pulled.shape[1]
        for trial in trials:
            for part in range(len(memory)):
                used, first = memory[part], first_memory[part]
                for byte in range(len(used)):
                    used[byte] = first[byte]
            segment, record = span.segment, trial % len(pulled)
            for t in range(span.first, min(span.end, budget)):
                before_step(draws, trial, t)
                arm = choose(state, t, rng)
                if not (0 <= arm < len(rows) and rows[arm] < base.shape[1]):
                    raise ValueError("`choose` must return a row number of the arm set")
                row = pulled[record, t] = rows[arm]
                while t >= ends[segment]:
                    segment += 1
                mean = base[trial, row]
                for axis in range(loadings.shape[1]):
                    mean += loadings[row, axis] * profile[segment, axis]
                update(state, arm, single_reward(law, row, mean, draw_for(draws, trial, t, row)))
            if span.end <= budget:
                continue
            before_step(draws, trial, budget)
            best = recommend(state, rng)
            if not 0 <= best < len(rows):
                raise ValueError("`recommend` must return a row number of the arm set")
            chosen[trial] = rows[best]

    return play_trials
