"""The loop that plays whole trials of a step algorithm. The same code runs compiled or as Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.arrays import Ints
from adjbai.core.bandit.law import single_reward
from adjbai.core.bandit.single_rounds import Feed, Record, SingleRounds

Loop = Callable[..., int]


def never_stop(state: Any, t: int) -> bool:
    return False


class Steps(NamedTuple):
    choose: Callable[[Any, int, np.random.Generator], int]
    update: Callable[[Any, int, float], Any]
    recommend: Callable[[Any, np.random.Generator], int]
    stop: Callable[[Any, int], bool] = never_stop


class StepRange(NamedTuple):
    """The steps of a trial from ``first`` up to ``end``. Step t is round t, and step T recommends.

    If ``stop`` ends the trial, the step of its last round recommends too.
    """

    first: int
    end: int
    segment: int = 0  # the segment of round `first`, or an earlier one


def all_steps(budget: int) -> StepRange:
    return StepRange(0, budget + 1)


def borrowed(state: Any) -> Any:
    """The state itself. Compiled code gets it without reference counts, which would slow every round."""
    return state


def loop_of(steps: Steps, feed: Feed) -> Loop:
    choose, update, recommend, stop = steps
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
        span: StepRange,
        owned_record: Record,
    ) -> int:
        """Plays the trials with these numbers while the record has room, and returns how many that were.

        ``memory`` holds the bytes of the state's arrays, which each trial first resets to ``first_memory``.
        """
        state, draws, rng = borrowed(owned_state), borrowed(owned_draws), borrowed(owned_rng)
        base, loadings, profile, ends, law = borrowed(rounds)
        pulled, numbers, lengths, chosen = borrowed(owned_record)
        place = 0
        for number, trial in enumerate(trials):
            budget = ends[-1]
            if place + budget > len(pulled):
                return number
            for part in range(len(memory)):
                used, first = memory[part], first_memory[part]
                for byte in range(len(used)):
                    used[byte] = first[byte]
            segment, has_ended = span.segment, span.end > budget
            for t in range(span.first, min(span.end, budget)):
                before_step(draws, trial, t)
                arm = choose(state, t, rng)
                if not (0 <= arm < len(rows) and rows[arm] < base.shape[1]):
                    raise ValueError("`choose` must return a row number of the arm set")
                row = pulled[place + t] = rows[arm]
                lengths[trial] = t + 1
                while t >= ends[segment]:
                    segment += 1
                mean = base[trial, row]
                for axis in range(loadings.shape[1]):
                    mean += loadings[row, axis] * profile[segment, axis]
                draw = numbers[place + t] = draw_for(draws, trial, t, row)
                update(state, arm, single_reward(law, row, mean, draw))
                if stop(state, t + 1):
                    has_ended = True
                    break
            if not has_ended:
                continue
            before_step(draws, trial, budget)
            best = recommend(state, rng)
            if not 0 <= best < len(rows):
                raise ValueError("`recommend` must return a row number of the arm set")
            chosen[trial] = rows[best]
            place += lengths[trial]
        return len(trials)

    return play_trials
