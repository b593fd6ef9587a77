"""Plays a step algorithm's trials: compiled if numba can compile them, and otherwise as Python."""

import warnings
from typing import Any

import numpy as np

from adjbai.core.algorithms.copies import copier_of, reseeded
from adjbai.core.algorithms.steps.comparison import Comparison, refusal
from adjbai.core.algorithms.steps.freezing import is_built_in
from adjbai.core.algorithms.steps.loop import Loop, Span, Steps, loop_of
from adjbai.core.algorithms.steps.state import State, parts_of, unfit_part
from adjbai.core.arrays import Floats, Ints
from adjbai.core.bandit.law import gaussian
from adjbai.core.bandit.single_rounds import FROM_TABLE, Feed, SingleRounds, StepInputs

_NO_TRIALS = SingleRounds(
    np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64), gaussian(np.empty(0), 0.0)
)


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

    def play(self, inputs: StepInputs) -> tuple[Ints, Ints]:
        """For each trial, the rows that it pulled and the row that it recommended."""
        pulled = np.empty(inputs.draws.shape, np.int64)
        if not self.is_compiled:
            return pulled, self._play_in_python(inputs, inputs.rng, pulled)
        if not self._is_plug_in:
            return pulled, self._play_compiled(inputs, inputs.compiled_rng, pulled)
        if inputs.feed is FROM_TABLE:
            return pulled, self._play_as_python_would(inputs.rounds, inputs.draws, inputs.rng, pulled)
        return pulled, self._play_from_tapes(inputs, pulled)

    def _play_compiled(self, inputs: StepInputs, rng: Any, pulled: Ints) -> Ints:
        trials, chosen = np.arange(len(pulled)), np.empty(len(pulled), np.int64)
        given, whole = (self._rows, inputs.rounds, inputs.supply, rng), Span(0, self._budget + 1)
        self._compiled_loop(inputs.feed)(*self._resettable_state(), *given, trials, whole, pulled, chosen)
        return chosen

    def _play_in_python(self, inputs: StepInputs, rng: np.random.Generator, pulled: Ints) -> Ints:
        loop, chosen = self._python_loop(inputs.feed), np.empty(len(pulled), np.int64)
        given, whole = (self._rows, inputs.rounds, inputs.supply, rng), Span(0, self._budget + 1)
        for one in np.arange(len(pulled))[:, None]:
            loop(reseeded(self._new_state(), rng), (), (), *given, one, whole, pulled, chosen)
            # A mistake that stops the compiler often stops the first trial too, with a clearer message.
            if self._ungiven_warning:
                warnings.warn(self._ungiven_warning, stacklevel=1)
                self._ungiven_warning = None
        return chosen

    def _play_from_tapes(self, inputs: StepInputs, pulled: Ints) -> Ints:
        from adjbai.core.compiled.guards import InexactError

        while True:
            if not self._is_compared:  # The comparison with Python needs one trial with ordinary draws.
                rng = np.random.default_rng(0)
                draws = inputs.rounds.law.draws(rng, (1, self._budget))
                self._play_as_python_would(inputs.rounds, draws, rng, pulled[:1])
            try:
                return self._play_compiled(inputs, self._ordinary_rng(inputs) or inputs.compiled_rng, pulled)
            except InexactError as error:
                self._widen(error.site)

    def _ordinary_rng(self, inputs: StepInputs) -> np.random.Generator | None:
        """NumPy's generator, if the plug-in makes a kind of draw that tapes cannot give to compiled code."""
        loop = self._compiled_loop(inputs.feed)
        if self._compile_failure(loop, inputs.supply, inputs.compiled_rng):
            return np.random.Generator(inputs.rng.bit_generator)
        return None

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

    def _compile_failure(self, loop: Loop, supply: Any = None, rng: Any = None) -> str | None:
        """``supply`` and ``rng`` default to those of plain trials."""
        from adjbai.core.algorithms.steps.compiling import compile_failure

        pulled, trials = np.empty((0, 0), np.int64), np.empty(0, np.int64)
        supply, rng = supply or np.empty((0, 0)), rng or np.random.default_rng(0)
        arguments = self._rows, _NO_TRIALS, supply, rng, trials, Span(0, 0), pulled, trials
        types = [(np.asarray(part).dtype, np.ndim(part)) for part in parts_of(self._state)]
        return compile_failure(loop, repr(types), *self._resettable_state(), *arguments)
