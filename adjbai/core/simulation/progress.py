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
from adjbai.core.estimation.runs import LOG_SHARE, RUNS_PER_EFFORT, is_hopeless, run_size
from adjbai.core.estimation.tally import Estimate, Method, Tally, precision_floor, with_outcomes, worst

TrialCount = Annotated[int, BeforeValidator(lambda value: as_whole(value, "the number")), Field(le=10**15)]
Tallies = tuple[Tally, ...]  # one for each of the environment's sequences


class Trials(BaseModel):
    """A study's ``[trials]``: the method, and the target at which a cell stops."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    method: Literal["auto", "plain", "importance", "annealing"] = "auto"
    precision: Annotated[float, Field(gt=0, lt=1)] = 0.05
    max: TrialCount = 1_000_000
    count: TrialCount | None = None
    shares: bool = False  # whether to count each arm's recommendations and pulls

    @model_validator(mode="after")
    def _one_way_to_stop(self) -> Self:
        if self.count and self.max != Trials.model_fields["max"].default:
            raise ValueError("give `count` or `max`, not both")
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
        """The tallies by sequence. Annealing leaves out the sequences that are plainly not the worst."""
        totals = dict(enumerate(_added(self.tallies, self.rest) if self.rest else self.tallies))
        return {index: tally for index, tally in totals.items() if tally.runs} or totals

    @cached_property
    def _estimates(self) -> list[Estimate]:
        return [tally.estimate(self.method, len(self._totals)) for tally in self._totals.values()]

    @property
    def _worst_sequence(self) -> int:
        return list(self._totals)[[one.log_error for one in self._estimates].index(self.estimate.log_error)]

    @property
    def _precision(self) -> float:
        """The estimate's precision. Under annealing, a precise logarithm will do instead."""
        found = self.estimate
        if self.method != "annealing" or not -math.inf < found.log_error < 0:
            return found.precision
        if self._totals[self._worst_sequence].runs[0].allowance:
            # More runs would not lower the allowance in the upper end, so the lower end stands for both.
            found = replace(found, log_error_high=2 * found.log_error - found.log_error_low)
        of_logarithm = (found.log_error_high - found.log_error_low) / 2 / -found.log_error
        return min(found.precision, of_logarithm / LOG_SHARE)

    def status(self, target: Trials) -> Literal["pending", "done", "capped"]:
        precise = self.trials > 0 and self._precision <= target.precision
        if not target.count and any(is_hopeless(tally.runs) for tally in self.tallies):
            return "capped"
        if self.trials >= target.cap:
            return "done" if precise or target.count else "capped"
        return "done" if precise and not (target.count or self.rest) else "pending"

    def is_finished(self, target: Trials) -> bool:
        # With a count, the interval is not computed, since that takes longer than a small batch.
        return self.trials >= target.count if target.count else self.status(target) != "pending"

    def upcoming(self, target: Trials) -> Iterator[Batch]:
        """The batches from here to the cap. The cell may stop sooner."""
        number, trials = self.batches, self.tallies[0].trials
        while trials < target.cap:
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
        if self.method == "plain" and batches[0].number == self.batches:
            # Batches that cannot finish the cell need no interval each.
            trials = self.tallies[0].trials + sum(batch.trials for batch in batches)
            failures = [
                sum(one.failures for one in column) for column in zip(self.tallies, *drawn, strict=True)
            ]
            successes = self.tallies[0].trials - max(one.failures for one in self.tallies)
            imprecise = precision_floor(max(failures), successes, trials) > target.precision
            if trials < target.cap and (target.count or imprecise):
                tallies = tuple(map(Tally.of_plain, zip(self.tallies, *drawn, strict=True)))
                return replace(self, tallies=tallies, batches=self.batches + len(batches), rest=())
        return self.absorb_until_finished(zip(batches, drawn, strict=True), target)

    def switched(self, start: "Progress") -> "Progress":
        """The progress under the method of ``start``. Each method's trials are kept for a switch back."""
        earlier = Progress.from_json(self.set_aside) if self.set_aside else start
        return replace(earlier, set_aside=replace(self, set_aside="").to_json())

    def trials_wanted(self, target: Trials) -> int:
        """A guess at the number of trials at which the cell will stop, for planning shards."""
        if target.count:
            return target.count
        if self.method == "annealing":
            # Runs are costly, so none is planned beyond those of the present effort.
            planned = (self.batches // RUNS_PER_EFFORT + 1) * RUNS_PER_EFFORT
            return min(target.cap, sum(map(run_size, range(max(planned - 1, self.batches + 1)))))
        if self.trials == 0 or math.isinf(self.estimate.precision):
            return min(target.cap, max(8 * self.trials, self.first_batch))
        return min(target.cap, math.ceil(self.trials * (self.estimate.precision / target.precision) ** 2))

    def to_json(self) -> str:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("recipes", "note", "set_aside"):  # most cells have none of these
            if not state[name]:
                del state[name]
        return json.dumps(state, separators=(",", ":"), default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        state = json.loads(text)
        state |= {key: tuple(state.get(key, ())) for key in ("best_arms", "recipes")}
        return cls(**state | {key: tuple(map(Tally.from_data, state[key])) for key in ("tallies", "rest")})

    def _size(self, number: int) -> int:
        if self.method == "annealing":
            return run_size(number)
        # Sizes double every second batch, so a cheap cell runs only about 50% more trials than it needs.
        return min(self.largest_batch, self.first_batch << min(number // 2, 32))


def _added(first: Tallies, second: Tallies) -> Tallies:
    return tuple(one + other for one, other in zip(first, second, strict=True))
