"""The loop that plays whole trials of a step algorithm. The same code runs compiled or as Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.environments.single_rounds import SingleRounds

Loop = Callable[..., None]


class Steps(NamedTuple):
    choose: Callable[[Any, int, np.random.Generator], int]
    update: Callable[[Any, int, float], Any]
    recommend: Callable[[Any, np.random.Generator], int]


def borrowed(state: Any) -> Any:
    """The state itself. Compiled code gets it without reference counts, which would slow every round."""
    return state


def loop_of(steps: Steps) -> Loop:
    choose, update, recommend = steps

    def play_trials(
        owned_state: Any,
        memory: tuple[np.ndarray, ...],
        first_memory: tuple[np.ndarray, ...],
        rows: Ints,
        rounds: SingleRounds,
        draws: Floats,
        rng: np.random.Generator,
        pulled: Ints,
        chosen: Ints,
    ) -> None:
        """Plays a trial for each row of ``draws``, and writes its rows into ``pulled`` and ``chosen``.

        ``memory`` holds the bytes of the state's arrays, which each trial first resets to ``first_memory``.
        """
        state = borrowed(owned_state)
        base, loadings, profile, ends, bernoulli, baseline = rounds
        for trial in range(len(draws)):
            for part in range(len(memory)):
                used, first = memory[part], first_memory[part]
                for byte in range(len(used)):
                    used[byte] = first[byte]
            segment = 0
            for t in range(draws.shape[1]):
                arm = choose(state, t, rng)
                if not 0 <= arm < len(rows):
                    raise ValueError("`choose` must return a row number of the arm set")
                row = pulled[trial, t] = rows[arm]
                while t >= ends[segment]:
                    segment += 1
                mean = base[trial, row]
                for axis in range(loadings.shape[1]):
                    mean += loadings[row, axis] * profile[segment, axis]
                draw = draws[trial, t]
                update(state, arm, (draw < mean) - baseline if bernoulli else mean + draw)
            best = recommend(state, rng)
            if not 0 <= best < len(rows):
                raise ValueError("`recommend` must return a row number of the arm set")
            chosen[trial] = rows[best]

    return play_trials
