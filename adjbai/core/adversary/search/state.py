"""How far the search of one row has come. It consists of jobs that can run anywhere and be interrupted."""

import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.search.answers import Answers, Interrupted
from adjbai.core.adversary.search.arena import Task
from adjbai.core.adversary.search.bias import BIAS_SECONDS, UNKNOWN_BIAS, Bias, find_bias
from adjbai.core.adversary.search.starts import (
    STARTS_PER_SIZE,
    Prices,
    Start,
    attack_for_common_errors,
    prices_of,
    run_start,
)

_KINDS = "bias", "prices", "start", "common errors"


class Job(NamedTuple):
    kind: Literal["bias", "prices", "start", "common errors"]
    number: int = 0  # the budget of a bias, or the number of a start

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"


Result = Bias | Prices | Start | Attack | str  # Text holds the answers of a job that was interrupted.


class Findings(NamedTuple):
    """What a search hands to one cell."""

    attacks: tuple[Attack, ...] = ()
    bias: float = math.nan
    # These two are NaN if drift alone is enough, since no start is needed then.
    spread: float = math.nan  # by which the third best start's exponent exceeds the best, as a share of it
    seconds: float = math.nan  # that the search was given


def work_on(
    task: Task, job: Job, saved: str, stream: Callable[..., np.random.Generator], deadline: float = math.inf
) -> Result:
    """Goes on from the ``saved`` answers until the job ends or ``time.monotonic()`` passes the deadline."""
    if job.kind == "prices":
        return prices_of(task)
    path = _KINDS.index(job.kind), job.number
    answers, rng = Answers(saved, lambda trial: stream(*path, trial), deadline), stream(*path)
    try:
        if job.kind == "start":
            return run_start(task, job.number, answers, rng)
        if job.kind == "common errors":
            return attack_for_common_errors(task, answers, rng)
        return find_bias(task, job.number, answers, rng)
    except Interrupted:
        return answers.to_text()


@dataclass
class SearchState:
    biases: dict[int, Bias] = field(default_factory=dict)  # by budget
    prices: Prices | None = None
    exponents: dict[int, float] = field(default_factory=dict)  # of the finished starts, by number
    best: Attack | None = None  # among theirs
    for_common_errors: Attack | None = None
    unfinished: dict[str, str] = field(default_factory=dict)  # the answers so far, by job

    def jobs(self, budgets: Collection[int], seconds: float) -> list[Job]:
        """The jobs that can run now. Others may follow from their results; with none, the search is over."""
        if missing := [Job("bias", budget) for budget in budgets if budget not in self.biases]:
            return missing
        if all(self.biases[budget].is_sure or math.isnan(self.biases[budget].size) for budget in budgets):
            return []
        if self.prices is None:
            return [Job("prices")]
        wanted = range(self.prices.starts_within(seconds))
        jobs = [Job("start", number) for number in wanted if number not in self.exponents]
        if self.for_common_errors is None and self.prices.affords_common_errors(seconds):
            jobs.append(Job("common errors"))
        return jobs

    def seconds_left(self, budgets: Collection[int], seconds: float) -> float:
        """A rough cost of the rest. Until drift alone has been tried, it counts on all the starts."""
        jobs = self.jobs(budgets, seconds)
        if self.prices is None:
            return bool(jobs) * seconds + BIAS_SECONDS * sum(job.kind == "bias" for job in jobs)
        fixed = {"bias": BIAS_SECONDS, "common errors": self.prices.of_common_errors}
        return sum(fixed[kind] if kind in fixed else self.prices.of_start(number) for kind, number in jobs)

    def saved(self, job: Job) -> str:
        return self.unfinished.get(str(job), "")

    def absorb(self, job: Job, result: Result) -> None:
        """The order in which results come in makes no difference."""
        self.unfinished.pop(str(job), None)
        match result:
            case str():
                self.unfinished[str(job)] = result
            case Bias():
                self.biases[job.number] = result
            case Prices():
                self.prices = result
            case Attack():
                self.for_common_errors = result
            case Start():
                self.exponents[job.number] = result.exponent
                if job.number == min(sorted(self.exponents), key=self.exponents.__getitem__):
                    self.best = result.attack

    def findings(self, budget: int, seconds: float) -> Findings:
        bias = self.biases.get(budget, UNKNOWN_BIAS)
        if bias.is_sure and bias.attack:
            return Findings((bias.attack,), bias.size)
        attacks = tuple(filter(None, [self.best, self.for_common_errors, bias.attack]))
        return Findings(attacks, bias.size, self.spread, seconds)

    @property
    def spread(self) -> float:
        """It is infinite if there are too few starts to compare, or they found no way to err."""
        exponents = sorted(self.exponents.values())[:STARTS_PER_SIZE]
        if len(exponents) < STARTS_PER_SIZE or math.isinf(exponents[-1]):
            return math.inf
        return exponents[-1] / exponents[0] - 1

    def to_json(self) -> str:
        def text(attack: Attack | None) -> str | None:
            return attack.to_json() if attack else None

        biases = {budget: [size, text(attack), sure] for budget, (size, attack, sure) in self.biases.items()}
        attacks = {"best": text(self.best), "for_common_errors": text(self.for_common_errors)}
        return json.dumps(vars(self) | attacks | {"biases": biases}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        def attack(text: str | None) -> Attack | None:
            return Attack.from_json(text) if text else None

        data = json.loads(text)
        return cls(
            {int(budget): Bias(one[0], attack(one[1]), one[2]) for budget, one in data["biases"].items()},
            Prices(*data["prices"]) if data["prices"] else None,
            {int(number): exponent for number, exponent in data["exponents"].items()},
            attack(data["best"]),
            attack(data["for_common_errors"]),
            data["unfinished"],
        )
