"""The loop that plays whole trials of a step algorithm. The same code runs compiled or as Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.single_rounds import SingleRounds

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


class Feed(NamedTuple):
    """How the loop gets its random numbers from ``draws``. Both functions must be in numba's subset."""

    before_step: Callable[..., None]  # (draws, trial, t), before `choose`, and before `recommend` at t = T
    draw: Callable[..., float]  # (draws, trial, t, row), for the reward of a pull


def _do_nothing(draws: Floats, trial: int, t: int) -> None:
    pass


def _look_up(draws: Floats, trial: int, t: int, row: int) -> float:
    return draws[trial, t]


FROM_TABLE = Feed(_do_nothing, _look_up)  # `draws` has a row for each trial and a column for each round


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
        rng: np.random.Generator,
        trials: Ints,
        span: Span,
        pulled: Ints,
        chosen: Ints,
    ) -> None:
        """Plays the trials with these numbers, and writes their rows into ``pulled`` and ``chosen``.

        If the pulls are not wanted, ``pulled`` may have a single row, which each trial overwrites.
        ``memory`` holds the bytes of the state's arrays, which each trial first resets to ``first_memory``.
        """
        state, draws = borrowed(owned_state), borrowed(owned_draws)
        base, loadings, profile, ends, bernoulli, baseline = rounds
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
                if not 0 <= arm < len(rows):
                    raise ValueError("`choose` must return a row number of the arm set")
                row = pulled[record, t] = rows[arm]
                while t >= ends[segment]:
                    segment += 1
                mean = base[trial, row]
                for axis in range(loadings.shape[1]):
                    mean += loadings[row, axis] * profile[segment, axis]
                draw = draw_for(draws, trial, t, row)
                update(state, arm, (draw < mean) - baseline if bernoulli else mean + draw)
            if span.end <= budget:
                continue
            before_step(draws, trial, budget)
            best = recommend(state, rng)
            if not 0 <= best < len(rows):
                raise ValueError("`recommend` must return a row number of the arm set")
            chosen[trial] = rows[best]

    return play_trials
