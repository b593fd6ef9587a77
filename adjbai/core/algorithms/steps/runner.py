"""Plays a step algorithm's trials: compiled if numba can compile them, and otherwise as Python."""

import warnings
from typing import Any

import numpy as np

from adjbai.core.algorithms.copies import copier_of, reseeded
from adjbai.core.algorithms.steps.comparison import Comparison, refusal
from adjbai.core.algorithms.steps.freezing import is_built_in
from adjbai.core.algorithms.steps.loop import FROM_TABLE, Feed, Loop, Span, Steps, loop_of
from adjbai.core.algorithms.steps.state import State, parts_of, unfit_part
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.single_rounds import SingleRounds

_NO_TRIALS = SingleRounds(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64))


class Runner:
    def __init__(self, name: str, steps: Steps, state: Any, rows: Ints, budget: int, compiled: bool) -> None:
        self._name, self._steps, self._rows, self._budget = name, steps, np.array(rows), budget
        self._is_plug_in = not all(map(is_built_in, steps))
        self.restart(state)
        obstacle = None
        if compiled and self._is_plug_in:
            obstacle = unfit_part(state) or self._compile_failure(self._compiled_loop(FROM_TABLE))
        self.is_compiled = compiled and not obstacle
        self.warning: RuntimeWarning | None = None
        if obstacle:
            self.warning = RuntimeWarning(
                f"{name} runs as Python, which is about 100 times slower, because numba cannot compile it. "
                f"Set `compiled = False` in the class if you mean that. The reason is:\n{obstacle}"
            )
        self._ungiven_warning = self.warning

    def restart(self, state: Any) -> None:
        """Sets the state with which each trial begins."""
        self._state, self._new_state, self._is_compared = state, copier_of(state), False

    @property
    def awaits_comparison(self) -> bool:
        """Whether the next ``play`` will compare the compiled plug-in with its Python."""
        return self.is_compiled and self._is_plug_in and not self._is_compared

    def play(self, rounds: SingleRounds, draws: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """For each row of ``draws``, the rows that a trial pulled and the row that it recommended."""
        pulled = np.empty(draws.shape, np.int64)
        if self.is_compiled and self._is_plug_in:
            return pulled, self._play_as_python_would(rounds, draws, rng, pulled)
        return pulled, self._play(rounds, FROM_TABLE, draws, rng, pulled)

    def recommendations(self, rounds: SingleRounds, feed: Feed, draws: Any, rng: np.random.Generator) -> Ints:
        """The row that each trial recommends, where ``feed`` takes the random numbers from ``draws``."""
        rounds = rounds._replace(base=np.array(rounds.base, order="C"))
        return self._play(rounds, feed, draws, rng, np.empty((1, self._budget), np.int64))

    def _play(
        self, rounds: SingleRounds, feed: Feed, draws: Any, rng: np.random.Generator, pulled: Ints
    ) -> Ints:
        trials, chosen = np.arange(len(rounds.base)), np.empty(len(rounds.base), np.int64)
        arguments, whole = (self._rows, rounds, draws, rng), Span(0, self._budget + 1)
        if self.is_compiled:
            self._compiled_loop(feed)(*self._resettable_state(), *arguments, trials, whole, pulled, chosen)
            return chosen
        loop = self._python_loop(feed)
        for one in trials[:, None]:
            loop(reseeded(self._new_state(), rng), (), (), *arguments, one, whole, pulled, chosen)
            # A mistake that stops the compiler often stops the first trial too, with a clearer message.
            if self._ungiven_warning:
                warnings.warn(self._ungiven_warning, stacklevel=1)
                self._ungiven_warning = None
        return chosen

    def _play_as_python_would(
        self, rounds: SingleRounds, draws: Floats, rng: np.random.Generator, pulled: Ints
    ) -> Ints:
        from adjbai.core.compiled.guards import InexactError

        while True:
            loops = self._compiled_loop(FROM_TABLE), self._python_loop(FROM_TABLE)
            comparison = Comparison(loops, self._new_state, self._rows, rounds, draws, pulled)
            try:
                if not self._is_compared:
                    comparison.require_agreement(self._name)
                    self._is_compared = True
                return comparison.play(rng)
            except InexactError as error:
                self._widen(error.site)

    def _widen(self, site: Any) -> None:
        """From now on this operation is done in floating point. If it cannot be, the plug-in is refused."""
        from adjbai.core.algorithms.steps.compiling import plug_in_loop, widened_sites
        from adjbai.core.compiled.guards import IN_FLOATS

        sites = widened_sites(self._steps)
        if site.operation not in IN_FLOATS or self._compile_failure(
            plug_in_loop(self._steps, FROM_TABLE, frozenset({*sites, site}))
        ):
            reason = "a number is too large for its type, or lies outside an operation's domain"
            raise refusal(self._name, site.file, site.line, reason) from None
        sites.add(site)
        self._is_compared = False

    def _compiled_loop(self, feed: Feed) -> Loop:
        from adjbai.core.algorithms.steps.compiling import built_in_loop, plug_in_loop, widened_sites

        if self._is_plug_in:
            return plug_in_loop(self._steps, feed, frozenset(widened_sites(self._steps)))
        return built_in_loop(self._steps, feed)

    def _python_loop(self, feed: Feed) -> Loop:
        """It also checks what each function returns, since compiled code would put up with more."""
        choose, update, recommend = self._steps

        def checked_update(state: Any, arm: int, reward: float) -> None:
            if update(state, arm, reward) is not None:
                raise TypeError("`update` must change the state's arrays in place, and return nothing")

        checked = self._steps._replace(
            choose=lambda state, t, rng: self._checked(choose(state, t, rng), "choose"),
            update=checked_update,
            recommend=lambda state, rng: self._checked(recommend(state, rng), "recommend"),
        )
        return loop_of(checked, feed)

    def _checked(self, arm: Any, function: str) -> Any:
        if not (
            isinstance(arm, int | np.integer) and not isinstance(arm, bool) and 0 <= arm < len(self._rows)
        ):
            raise IndexError(
                f"`{function}` must return a row number from 0 to {len(self._rows) - 1}, not {arm!r}"
            )
        return arm

    def _resettable_state(self) -> tuple[Any, tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """A copy of the state, its arrays as bytes, and copies of those bytes."""
        state = State(self._new_state())
        return state.value, state.memory, state.saved()

    def _compile_failure(self, loop: Loop) -> str | None:
        from adjbai.core.algorithms.steps.compiling import compile_failure

        draws, pulled, trials = np.empty((0, 0)), np.empty((0, 0), np.int64), np.empty(0, np.int64)
        rng = np.random.default_rng(0)
        arguments = self._rows, _NO_TRIALS, draws, rng, trials, Span(0, 0), pulled, trials
        types = [(np.asarray(part).dtype, np.ndim(part)) for part in parts_of(self._state)]
        return compile_failure(loop, repr(types), *self._resettable_state(), *arguments)
