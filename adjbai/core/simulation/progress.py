"""How far a cell's trials have come, and when they stop.

Trials come in numbered batches whose sizes depend on the cell alone. Batches are absorbed in order, and the
cell stops after the first one that meets the target. So the result is the same however the batches were
shared out, and a cell that is resumed with a stricter target ends where a single run would have.
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from adjbai.core.arrays import as_whole
from adjbai.core.estimation.methods import TALLIES
from adjbai.core.estimation.tally import Estimate, Method, Tally, with_outcomes, worst

DEFAULT_SECONDS = 600.0

TrialCount = Annotated[int, BeforeValidator(lambda value: as_whole(value, "the number")), Field(le=10**15)]
Tallies = tuple[Tally, ...]  # one for each of the environment's sequences


class Trials(BaseModel):
    """A study's ``[trials]``: the method, and the target at which a cell stops."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    method: Literal["auto", Method] = "auto"
    precision: Annotated[float, Field(gt=0, lt=1)] = 0.05
    max: TrialCount = 1_000_000
    seconds: Annotated[float, Field(gt=0, le=1e12)] = DEFAULT_SECONDS  # a cell's allowance, of reckoned time
    count: TrialCount | None = None
    shares: bool = False  # whether to count each arm's recommendations and pulls

    @model_validator(mode="after")
    def _one_way_to_stop(self) -> Self:
        for name in ("max", "seconds"):
            if self.count and getattr(self, name) != Trials.model_fields[name].default:
                raise ValueError(f"give `count` or `{name}`, not both")
        return self

    @property
    def cap(self) -> int:
        return self.count or self.max


class Batch(NamedTuple):
    number: int
    trials: int


@dataclass(frozen=True)
class Progress:
    method: Method
    first_batch: int
    largest_batch: int
    tallies: Tallies  # of the whole batches
    batches: int = 0
    rest: Tallies = ()  # of a last batch that the cap cut short; a higher cap runs it again in full
    best_arms: tuple[str, ...] = ()  # the name of each sequence's best arm
    recipes: tuple[str, ...] = ()  # of the sequences, if they are an adversary's
    note: str = ""  # why `auto` could not anneal
    set_aside: str = ""  # the JSON of the cell's progress under another method
    seconds_per_trial: float = 0.0  # reckoned and never measured, so that the allowance always buys the same
    annealing_seconds: float = 0.0  # the allowance that annealing needs, if `auto` could not afford it

    @property
    def trials(self) -> int:
        return self.tallies[0].trials + (self.rest[0].trials if self.rest else 0)

    @cached_property
    def estimate(self) -> Estimate:
        """The error alone, which is all that the stopping rule needs. Needs at least one trial."""
        found = worst(self._estimates)
        return replace(found, note=self.note) if self.note else found

    @property
    def full_estimate(self) -> Estimate:
        """The error with the regret, and with the shares if they were counted."""
        return with_outcomes(self.estimate, tuple(self._totals.values()), self._totals[self._worst_sequence])

    def result(self, target: Trials) -> Estimate:
        """The full estimate, whose note says what a larger allowance would buy if the cell lacks one."""
        found = self.full_estimate
        if self.status(target) != "capped" or math.isinf(self._least_trials):
            return found
        notes = [found.note]
        if self._least_trials > target.cap:
            notes.append(f"`max` = {self._least_trials} would allow runs that work harder")
        elif self.trials < target.cap:
            notes.append(f"it used up its allowance of {target.seconds:g} s, {self._what_more_buys(target)}")
        if self.annealing_seconds:
            needed = _rounded_up(self.annealing_seconds)
            notes.append(f"annealing, which measures far rarer errors, needs `seconds` = {needed} or more")
        return replace(found, note="; ".join(filter(None, notes)))

    def _what_more_buys(self, target: Trials) -> str:
        if self.method == "plain" and not self.estimate.failures:
            return "and ten times the `seconds` would lower this upper bound tenfold, or find an error"
        if math.isinf(self._precision):
            trials, gain = self._trials_unlimited(target), "may give an interval"
        else:
            trials = math.ceil(self.trials * (self._precision / target.precision) ** 2)
            gain = f"would take its precision from {self._precision:.2g} to about {target.precision:g}"
        also = f" with `max` = {_rounded_up(trials)}" if trials > target.max else ""
        return f"and `seconds` = {_rounded_up(trials * self.seconds_per_trial)}{also} {gain}"

    @property
    def best_arm(self) -> str:
        return self.best_arms[self._worst_sequence]

    @property
    def recipe(self) -> str:
        return self.recipes[self._worst_sequence] if self.recipes else ""

    @property
    def has_shares(self) -> bool:
        """Whether the recommendations of every trial so far were counted."""
        counted = next(iter(self._totals.values())).outcomes.get("recommended")
        return (counted.trials if counted else 0) == self.trials

    @cached_property
    def _totals(self) -> dict[int, Tally]:
        """The tallies by sequence. Those that are plainly not the worst are left out."""
        totals = dict(enumerate(_added(self.tallies, self.rest) if self.rest else self.tallies))
        return {index: tally for index, tally in totals.items() if tally.contends} or totals

    @cached_property
    def _estimates(self) -> list[Estimate]:
        return [tally.estimate(len(self._totals)) for tally in self._totals.values()]

    @property
    def _worst_sequence(self) -> int:
        return list(self._totals)[[one.log_error for one in self._estimates].index(self.estimate.log_error)]

    @property
    def _precision(self) -> float:
        return self._totals[self._worst_sequence].stopping_precision(self.estimate)

    def status(self, target: Trials) -> Literal["pending", "done", "capped"]:
        if target.count:
            return "done" if self.trials >= target.count else "pending"
        precise = self.trials > 0 and self._precision <= target.precision
        if self._least_trials > target.cap:
            return "capped"
        if not precise and 0 < self.annealing_seconds <= target.seconds:
            return "pending"
        if self.trials >= target.cap or self.tallies[0].trials >= self.most_trials(target):
            return "done" if precise else "capped"
        return "done" if precise and not self.rest else "pending"

    @property
    def _least_trials(self) -> float:
        return max(tally.least_trials for tally in self.tallies)

    def most_trials(self, target: Trials) -> int:
        """The cap, or what the allowance buys. The batch in which that runs out is still played in full."""
        if target.count or not self.seconds_per_trial:
            return target.cap
        return math.ceil(min(target.cap, target.seconds / self.seconds_per_trial))

    def is_finished(self, target: Trials) -> bool:
        return self.status(target) != "pending"

    def upcoming(self, target: Trials) -> Iterator[Batch]:
        """The batches from here to the cap or the end of the allowance. The cell may stop sooner."""
        number, trials = self.batches, self.tallies[0].trials
        while trials < self.most_trials(target):
            batch = Batch(number, min(self._size(number), target.cap - trials))
            yield batch
            number, trials = number + 1, trials + batch.trials

    def absorb(self, batch: Batch, tallies: Tallies) -> Self:
        """Returns the progress with one more batch, which must be the first of the ``upcoming`` ones."""
        if batch.number != self.batches:
            raise ValueError(f"batch {batch.number} came where batch {self.batches} was due")
        if batch.trials < self._size(batch.number):
            return replace(self, rest=tallies)
        return replace(self, tallies=_added(self.tallies, tallies), batches=self.batches + 1, rest=())

    def absorb_until_finished(self, drawn: Iterable[tuple[Batch, Tallies]], target: Trials) -> Self:
        """Absorbs the next batches in order, and takes none after the one that finishes the cell."""
        progress = self
        for batch, tallies in drawn:
            progress = progress.absorb(batch, tallies)
            if progress.is_finished(target):
                break
        return progress

    def absorb_range(self, batches: list[Batch], drawn: list[Tallies], target: Trials) -> Self:
        """Gives the same as ``absorb_until_finished``, but faster for batches that are all drawn already."""
        histories = list(zip(self.tallies, *drawn, strict=True))
        trials = self.tallies[0].trials + sum(batch.trials for batch in batches)
        # Batches that cannot finish the cell need no interval each.
        may_finish = not target.count and self._kind.least_precision(histories) <= target.precision
        if batches[0].number == self.batches and trials < self.most_trials(target) and not may_finish:
            tallies = tuple(map(self._kind.total, histories))
            return replace(self, tallies=tallies, batches=self.batches + len(batches), rest=())
        return self.absorb_until_finished(zip(batches, drawn, strict=True), target)

    def switched(self, start: "Progress") -> "Progress":
        """The progress under the method of ``start``. Each method's trials are kept for a switch back."""
        earlier = Progress.from_json(self.set_aside) if self.set_aside else start
        return replace(earlier, set_aside=replace(self, set_aside="").to_json())

    def trials_wanted(self, target: Trials) -> int:
        """A guess at the number of trials at which the cell will stop, for planning shards."""
        return target.count or min(self.most_trials(target), self._trials_unlimited(target))

    def _trials_unlimited(self, target: Trials) -> int:
        shortfall = self.estimate.precision / target.precision if self.trials else math.inf
        return max(self._kind.trials_wanted(self.batches, self.trials, shortfall), self._size(0))

    def to_json(self) -> str:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("recipes", "note", "set_aside", "annealing_seconds"):  # most cells have none of these
            if not state[name]:
                del state[name]
        return json.dumps(state, separators=(",", ":"), default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        state = json.loads(text)
        state |= {key: tuple(state.get(key, ())) for key in ("best_arms", "recipes")}
        read = TALLIES[state["method"]].from_data
        return cls(**state | {key: tuple(map(read, state[key])) for key in ("tallies", "rest")})

    @property
    def _kind(self) -> type[Tally]:
        return TALLIES[self.method]

    def _size(self, number: int) -> int:
        return self._kind.batch_size(number, self.first_batch, self.largest_batch)


def _rounded_up(number: float) -> str:
    """To two digits, and written as a study file takes it."""
    unit = 10.0 ** (math.floor(math.log10(number)) - 1)
    return f"{math.ceil(number / unit) * unit:.15g}"


def _added(first: Tallies, second: Tallies) -> Tallies:
    return tuple(one + other for one, other in zip(first, second, strict=True))
