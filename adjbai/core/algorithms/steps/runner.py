"""Plays a step algorithm's trials: compiled if numba can compile them, and otherwise as Python."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adjbai.core.algorithms.copies import copier_of, reseeded
from adjbai.core.algorithms.steps.comparison import Comparison, refusal
from adjbai.core.algorithms.steps.freezing import is_built_in
from adjbai.core.algorithms.steps.loop import Loop, StepRange, Steps, all_steps, loop_of, never_stop
from adjbai.core.algorithms.steps.state import leaves_of, resettable, unfit_part
from adjbai.core.arrays import Ints
from adjbai.core.bandit.fresh import fresh_inputs
from adjbai.core.bandit.law import gaussian
from adjbai.core.bandit.single_rounds import Feed, Record, SingleRounds, StepInputs

_NO_TRIALS = SingleRounds(
    np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.zeros(1, np.int64), gaussian(np.empty(0), 0.0)
)


class Runner:
    """``start`` makes the first state. The steps' arm k is the row ``rows[k]`` of the arm set."""

    def __init__(
        self, name: str, steps: Steps, start: Callable[[], Any], rows: Ints, budget: int, compiled: bool
    ) -> None:
        self._name, self._steps, self._start = name, steps, start
        self._rows, self._budget = np.array(rows), budget
        self._is_plug_in = not all(map(is_built_in, steps))
        self.may_stop = steps.stop is not never_stop
        self._no_trials = self._plain_inputs(_NO_TRIALS)  # they have the types and the feed of plain trials
        self.restart()
        obstacle, plain_feed = None, self._no_trials.feed
        if compiled and self._is_plug_in:
            obstacle = unfit_part(self._state) or self._compile_failure(self._compiled_loop(plain_feed))
        self.is_compiled = compiled and not obstacle
        self.is_replaying = False  # a plug-in then runs as Python, so that its author can watch it
        self.warning: RuntimeWarning | None = None
        if obstacle:
            self.warning = RuntimeWarning(
                f"{name} runs as Python, which is about 100 times slower, because numba cannot compile it. "
                f"Set `compiled = False` in the class if you mean that. The reason is:\n{obstacle}"
            )
        self._ungiven_warning = self.warning

    def restart(self) -> None:
        self._state = self._start()
        self._new_state, self._is_compared = copier_of(self._state), False

    def play(self, inputs: StepInputs, record: Record) -> Iterator[range]:
        """Fills the record as often as it takes, and each time yields the trials that it holds."""
        first, count = 0, len(record.chosen)
        while first < count:
            played = self._fill(inputs, np.arange(first, count), record)
            yield range(first, first + played)
            first += played

    def _fill(self, inputs: StepInputs, trials: Ints, record: Record) -> int:
        if not self.is_compiled:
            return self._play_in_python(inputs, trials, record)
        if not self._is_plug_in:
            return self._play_compiled(inputs, inputs.compiled_rng, trials, record)
        if self.is_replaying:
            rng = self._ordinary_rng(inputs) or inputs.rng
            return self._play_in_python(inputs._replace(rng=rng), trials, record)
        if inputs.feed is self._no_trials.feed:
            return self._play_as_python_would(inputs, trials, record)
        return self._play_from_tapes(inputs, trials, record)

    def _play_compiled(self, inputs: StepInputs, rng: Any, trials: Ints, record: Record) -> int:
        loop, state = self._compiled_loop(inputs.feed), resettable(self._new_state())
        given = self._rows, inputs.rounds, inputs.supply, rng
        return loop(*state, *given, trials, all_steps(self._budget), record)

    def _play_in_python(self, inputs: StepInputs, trials: Ints, record: Record) -> int:
        loop, rng = self._python_loop(inputs.feed), inputs.rng
        given, whole = (self._rows, inputs.rounds, inputs.supply, rng), all_steps(self._budget)
        for number, one in enumerate(trials[:, None]):
            if not loop(reseeded(self._new_state(), rng), (), (), *given, one, whole, record):
                return number
            record = record.after(record.rounds[one].item())
            # A mistake that stops the compiler often stops the first trial too, with a clearer message.
            if self._ungiven_warning:
                warnings.warn(self._ungiven_warning, stacklevel=1)
                self._ungiven_warning = None
        return len(trials)

    def _play_from_tapes(self, inputs: StepInputs, trials: Ints, record: Record) -> int:
        from adjbai.core.compiled.guards import InexactError

        while True:
            if not self._is_compared:  # The comparison with Python needs one trial with ordinary draws.
                plain = self._plain_inputs(inputs.rounds._replace(base=inputs.rounds.base[:1]))
                self._play_as_python_would(plain, np.arange(1), Record.empty(1, self._budget))
            try:
                rng = self._ordinary_rng(inputs) or inputs.compiled_rng
                return self._play_compiled(inputs, rng, trials, record)
            except InexactError as error:
                self._widen(error.site)

    def _plain_inputs(self, rounds: SingleRounds) -> StepInputs:
        return fresh_inputs(slice(0, len(rounds.base)), rounds, np.random.default_rng(0), self.may_stop)

    def _ordinary_rng(self, inputs: StepInputs) -> np.random.Generator | None:
        """NumPy's generator, if the plug-in makes a kind of draw that tapes cannot give to compiled code."""
        if self._compile_failure(self._compiled_loop(inputs.feed), inputs):
            return np.random.Generator(inputs.rng.bit_generator)
        return None

    def _play_as_python_would(self, inputs: StepInputs, trials: Ints, record: Record) -> int:
        from adjbai.core.compiled.guards import InexactError

        while True:
            loops = self._compiled_loop(inputs.feed), self._python_loop(inputs.feed)
            comparison = Comparison(loops, self._new_state, self._rows, inputs, trials, record)
            try:
                if not self._is_compared:
                    comparison.require_agreement(self._name, self.may_stop)
                    self._is_compared = True
                return comparison.play(inputs.rng)
            except InexactError as error:
                self._widen(error.site)

    def _widen(self, site: Any) -> None:
        """From now on this operation is done in floating point. If it cannot be, the plug-in is refused."""
        from adjbai.core.algorithms.steps.compiling import plug_in_loop, widened_sites
        from adjbai.core.compiled.guards import IN_FLOATS

        sites = widened_sites(self._steps)
        if site.operation not in IN_FLOATS or self._compile_failure(
            plug_in_loop(self._steps, self._no_trials.feed, frozenset({*sites, site}))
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
        choose, update, recommend, stop = self._steps

        def checked_update(state: Any, arm: int, reward: float) -> None:
            if update(state, arm, reward) is not None:
                raise TypeError("`update` must change the state's arrays in place, and return nothing")

        def checked_stop(state: Any, t: int) -> bool:
            if not isinstance(answer := stop(state, t), bool | np.bool_):
                raise TypeError(f"`stop` must return True or False, not {answer!r}")
            return bool(answer)

        checked = Steps(
            choose=lambda state, t, rng: self._checked(choose(state, t, rng), "choose"),
            update=checked_update,
            recommend=lambda state, rng: self._checked(recommend(state, rng), "recommend"),
            stop=checked_stop,
        )
        return loop_of(checked, feed)

    def _checked(self, arm: Any, function: str) -> Any:
        is_whole = isinstance(arm, int | np.integer) and not isinstance(arm, bool)
        if not (is_whole and 0 <= arm < len(self._rows)):
            raise IndexError(
                f"`{function}` must return a row number from 0 to {len(self._rows) - 1}, not {arm!r}"
            )
        return arm

    def _compile_failure(self, loop: Loop, inputs: StepInputs | None = None) -> str | None:
        """The ``inputs`` default to those of plain trials."""
        from adjbai.core.algorithms.steps.compiling import compile_failure

        inputs = inputs or self._no_trials
        given = self._rows, _NO_TRIALS, inputs.supply, inputs.compiled_rng
        arguments = *given, np.arange(0), StepRange(0, 0), Record.empty(0, 0)
        types = [(np.asarray(part).dtype, np.ndim(part)) for part in leaves_of(self._state)]
        return compile_failure(loop, repr(types), *resettable(self._new_state()), *arguments)
