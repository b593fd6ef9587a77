"""A cell made ready to run: its environment built, its algorithm prepared, its sampler chosen."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from adjbai.core import bounds
from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.tailored import BUILDERS, Victim
from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.catalogue import ALGORITHMS, needs_mean, parts_of, prepare
from adjbai.core.algorithms.round_by_round import RoundByRound
from adjbai.core.algorithms.static.algorithm import Static
from adjbai.core.algorithms.static.orders import Plan
from adjbai.core.algorithms.steps.interface import Stepwise
from adjbai.core.bandit.instance import Instance
from adjbai.core.design.rounding import GUARANTEED_RATIO
from adjbai.core.environments.kinds import Sequences, Setting
from adjbai.core.errors import InfeasibleError, RunError
from adjbai.core.estimation.importance.contest import error_exponent
from adjbai.core.estimation.importance.sampler import ImportanceSampler, obstacle, require_applicable
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.runs import PARTICLES, RUNS_PER_EFFORT
from adjbai.core.estimation.sampler import Sampler, batch_sizes
from adjbai.core.estimation.stationary import stationary_complexity
from adjbai.core.estimation.tally import NORMAL_QUANTILE, Method, Tally
from adjbai.core.geometry.adjacency import last_digit_units
from adjbai.core.simulation.attacks import find_attacks, needs_search
from adjbai.core.simulation.cell import Cell, Facts
from adjbai.core.simulation.checks.leaks import require_no_leak
from adjbai.core.simulation.choice import (
    SLOWEST_TRIAL_NANOSECONDS,
    annealing_pays,
    errors_are_common,
    importance_pays,
)
from adjbai.core.simulation.progress import Batch, Progress, Tallies, Trials

if TYPE_CHECKING:
    from adjbai.core.estimation.annealing.pilot import Route
    from adjbai.core.estimation.annealing.sampler import AnnealingSampler

_PILOT_STREAM = 1 << 16  # beyond the streams of the environment's sequences
_CHOICE_STREAM, _ROUTE_STREAM = _PILOT_STREAM + 1, _PILOT_STREAM + 2
_USUAL_PLAYS, _USUAL_STEP_PLAYS = 400, 1000  # of the algorithm, for each trial of annealing
_SLACK = 1 + 1e-9


class Pilots(NamedTuple):
    """What annealing's pilots found. They can take seconds, so one worker hands this on to the next."""

    routes: "tuple[Route, ...]" = ()  # one for each sequence, or none if the cell is not annealed
    obstacle: str = ""  # why it cannot be


class Simulation:
    """Runs the batches of one cell. Creating it raises ``InfeasibleError`` if the cell cannot run."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self._parts = cell, parts_of(cell.algorithm)
        self.pilots: Pilots | None = None  # until they have run
        noise = cell.environment.noise
        sequences, epsilon = self._sequences(), cell.environment.epsilon
        self.instances = [Instance(cell.arm_set, one, noise, epsilon) for one in sequences]
        self.gap = min(instance.ranking.gap for instance in self.instances)
        self.obstacle = obstacle(self._parts, noise)
        if not all(one.is_error[cell.arm_set.graph.vertices].any() for one in self.instances):
            self.obstacle = "it needs a vertex that is more than epsilon below the best"
        self._plain = [PlainSampler(instance, self.algorithm, cell.shares) for instance in self.instances]
        self._tilted = self._importance_samplers()

    @property
    def method(self) -> Method:
        """Finding it can take the seconds that annealing's pilots need."""
        return self._samplers[0].method

    @cached_property
    def algorithm(self) -> Algorithm:
        cell = self.cell
        mean = self.instances[0].sequence.mean if needs_mean(cell.algorithm) else None
        return prepare(cell.algorithm, Problem(cell.arm_set, cell.budget, mean))

    @property
    def plan(self) -> Plan | None:
        """The pulls of a non-adaptive algorithm, or None for any other."""
        return self.algorithm.plan if isinstance(self.algorithm, Static) else None

    def start(self) -> Progress:
        first, largest = batch_sizes(self._samplers)
        return self._described(Progress(self.method, first, largest, (Tally(),) * len(self._samplers)))

    def _described(self, progress: Progress) -> Progress:
        names, instances = self.cell.arm_set.names, self.instances
        obstacle = self.pilots.obstacle if self.pilots else ""
        return replace(
            progress,
            note=obstacle and f"these are plain trials, because {obstacle}",
            best_arms=tuple(names[one.ranking.best] for one in instances),
            recipes=tuple(one.sequence.recipe for one in instances if one.sequence.recipe),
        )

    def resume(self, stored: str) -> Progress:
        """The progress that ``stored`` holds as JSON, or the start if it is empty."""
        progress = Progress.from_json(stored) if stored else self.start()
        if progress.method != self.method and "annealing" in (progress.method, self.method):
            # Under `auto`, adding or removing `count` switches between the two.
            progress = progress.switched(self.start())
        if progress.method != self.method:
            raise RunError(
                f"its stored trials come from {progress.method} sampling, and cannot be added to trials from "
                f"{self.method} sampling, which it now needs; give it a new label or a new store"
            )
        return self._described(progress)

    def run(self, batch: Batch) -> Tallies:
        if batch.number == 0:
            self._require_no_leak()
        return tuple(
            sampler.run(batch.trials, self.cell.stream(index, batch.number))
            for index, sampler in enumerate(self._samplers)
        )

    def finish(self, target: Trials) -> Progress:
        """Runs the whole cell in this process."""
        return self.advance(self.start(), target)

    def advance(self, progress: Progress, target: Trials, deadline: float = math.inf) -> Progress:
        """Runs batches until the cell is finished or ``time.monotonic()`` has passed the deadline."""
        if self.cell.shares and not progress.has_shares:
            # The same random numbers give the same trials again, and this time their shares are counted.
            progress = replace(self.finish(Trials(count=progress.trials)), set_aside=progress.set_aside)

        def drawn() -> Iterator[tuple[Batch, Tallies]]:
            for batch in progress.upcoming(target):
                yield batch, self.run(batch)
                if time.monotonic() >= deadline:
                    return

        return progress if progress.is_finished(target) else progress.absorb_until_finished(drawn(), target)

    @property
    def seconds_per_trial(self) -> float:
        """A rough cost, from operation counts."""
        return 1e-9 * sum(sampler.nanoseconds() for sampler in self._samplers)

    def annealing_seconds(self, target: Trials) -> float:
        """A rough cost of annealing the cell, without running a pilot."""
        runs = RUNS_PER_EFFORT + len(self.instances)  # with a pilot for each sequence
        trials = target.count or min(runs * PARTICLES, target.cap)
        plays = _USUAL_STEP_PLAYS if isinstance(self.algorithm, Stepwise) else _USUAL_PLAYS
        return 1e-9 * trials * plays * self._plain[0].nanoseconds()

    def expected_seconds(self, target: Trials) -> float:
        """A rough cost of the whole cell by plain or importance sampling, without running a trial."""
        noise = self.cell.environment.noise
        exponent = self.cell.budget / self.facts.complexity / 2 / max(noise.noise, 0.1) ** 2
        relative_variance = 2 * math.exp(min(exponent, 50))
        if self.method == "importance":  # these values are usual for its weights
            relative_variance = 1 + 2 * math.sqrt(exponent) if noise.discrete else 0.25
        needed = relative_variance * (NORMAL_QUANTILE / target.precision) ** 2
        return self.seconds_per_trial * (target.count or min(needed, target.cap))

    @cached_property
    def facts(self) -> Facts:
        arm_set, budget, noise = self.cell.arm_set, self.cell.budget, self.cell.environment.noise
        rounding_ratio = self.plan.rounding_ratio if self.plan else math.nan
        complexity = arm_set.design("adjacent").value / self.gap**2
        neighbours = max(len(arm_set.graph.neighbours(one.ranking.best)) for one in self.instances)
        theta_norm = max(one.sequence.largest_norm for one in self.instances)
        arm_norm = float(np.linalg.norm(arm_set.arms, axis=1).max())
        # Rounding can make an arm of length 1 a little longer.
        excess = np.linalg.norm(last_digit_units(arm_set.arms, arm_set.graph, arm_set.tolerance))
        within_ball = max(theta_norm, arm_norm - float(excess), noise.noise) <= _SLACK

        # The theorems, and H, are about missing the best arm. An ε that forgives its rivals asks for less.
        is_lenient = any(one.forgives_a_vertex for one in self.instances)
        is_papers_setting = budget >= arm_set.rank**2 and not is_lenient
        upper = lower = predicted = guaranteed = ceiling = math.nan
        is_algorithm_1 = self._parts is not None and self._parts.is_algorithm_1
        if is_algorithm_1 and is_papers_setting and rounding_ratio <= GUARANTEED_RATIO:
            upper = bounds.log_upper_bound(budget, complexity, neighbours, noise.noise, theta_norm * arm_norm)
            guaranteed = bounds.guaranteed_constant(noise.noise, theta_norm * arm_norm)
        if self.cell.environment.kind.name == "hard-pair" and noise.gaussian and not is_lenient:
            lower = bounds.log_lower_bound(budget, complexity, noise.noise)
            ceiling = bounds.ceiling_constant(noise.noise)
        if self.plan and not self.obstacle:
            exponent = np.min([error_exponent(one, self.plan) for one in self.instances])
            predicted = float(exponent) * complexity / budget
        return Facts(
            gap=self.gap,
            complexity=complexity,
            complexity_g=arm_set.rank / self.gap**2,
            stationary_complexity=max(map(stationary_complexity, self.instances)),
            neighbours=neighbours,
            theta_norm=theta_norm,
            within_assumptions=is_papers_setting and within_ball,
            thin_edges=arm_set.thin_free_share is not None,
            rounding_ratio=rounding_ratio,
            log_upper_bound=upper,
            log_lower_bound=lower,
            guaranteed_constant=guaranteed,
            ceiling_constant=ceiling,
            predicted_constant=predicted,
        )

    def _importance_samplers(self) -> list[ImportanceSampler]:
        """Returns none if importance sampling is not wanted, does not apply or is unreliable."""
        cell = self.cell
        if cell.method == "importance":
            require_applicable(self._parts, cell.environment.noise)
            if self.obstacle:
                raise InfeasibleError(f'method "importance" does not apply: {self.obstacle}')
        if cell.method in ("plain", "annealing") or self.obstacle or not self.plan:
            return []
        tilted = [ImportanceSampler(instance, self.plan, cell.shares) for instance in self.instances]
        reliable = all(sampler.reliable for sampler in tilted)
        if cell.method == "importance" and not reliable:
            raise InfeasibleError(
                "the noise is too small beside the drift or the gap for importance sampling"
            )
        return tilted if reliable else []

    @property
    def _may_anneal(self) -> bool:
        """Whether ``auto`` has a use for annealing, if errors turn out to be rare."""
        is_batched = not isinstance(self.algorithm, RoundByRound)
        return self.cell.method == "auto" and is_batched and not (self.cell.counted or self._tilted)

    @property
    def _is_slow(self) -> bool:
        return self._plain[0].nanoseconds() > SLOWEST_TRIAL_NANOSECONDS

    @cached_property
    def tries_annealing(self) -> bool:
        """Whether the cell runs annealing's pilots. Under ``auto``, some plain trials decide that."""
        if not self._may_anneal:
            return self.cell.method == "annealing"
        if self._is_slow:
            return False
        self._require_no_leak()
        return not errors_are_common(self._plain, self.cell.stream(_CHOICE_STREAM))

    @cached_property
    def _samplers(self) -> Sequence[Sampler]:
        cell = self.cell
        if self.pilots and self.pilots.routes:
            return self._annealing_samplers(self.pilots.routes)
        if self._may_anneal and self._is_slow:
            self.pilots = Pilots(obstacle='a trial is so slow that only method "annealing" anneals the cell')
        if not self.pilots and self.tries_annealing and (annealers := self._run_pilots()):
            return annealers
        if cell.method == "importance" or (
            self._tilted and importance_pays(self._tilted, self._plain, cell.environment.noise)
        ):
            return self._tilted
        return self._plain

    def _run_pilots(self) -> "list[AnnealingSampler]":
        """Sets ``pilots``. Under ``auto`` this returns no samplers if annealing fails or does not pay."""
        self._require_no_leak()
        try:
            annealers = self._annealing_samplers()
            if self.cell.method == "auto" and not annealing_pays(annealers):
                annealers = []
        except InfeasibleError as error:
            if self.cell.method != "auto":
                raise
            reason, _, _advice = str(error).partition(";")
            self.pilots = Pilots(obstacle=reason)
            return []  # plain trials give at least a bound
        self.pilots = Pilots(tuple(annealer.route for annealer in annealers))
        return annealers

    def _annealing_samplers(self, routes: "Sequence[Route]" = ()) -> "list[AnnealingSampler]":
        # The compiled draws load here, so that a cell without them never waits for numba.
        from adjbai.core.estimation.annealing.sampler import annealing_samplers

        streams = partial(self.cell.stream, _ROUTE_STREAM)
        is_plugin = self.cell.algorithm.name not in ALGORITHMS
        return annealing_samplers(self.instances, self.algorithm, self._plain, streams, is_plugin, routes)

    def _require_no_leak(self) -> None:
        if self.cell.algorithm.name not in ALGORITHMS:
            require_no_leak(self.algorithm, self.cell.algorithm.options)

    def _attacks(self) -> tuple[Attack, ...]:
        cell = self.cell
        if cell.attacks is None and needs_search(cell.algorithm, cell.environment):
            return find_attacks(cell)
        return cell.attacks or ()

    def _sequences(self) -> Sequences:
        cell, environment = self.cell, self.cell.environment
        setting = Setting(cell.arm_set, cell.budget, environment.gap_for(cell.delta), environment.noise)
        if not environment.is_tailored:
            return environment.sequences(setting)
        algorithm = None if needs_mean(cell.algorithm) else self.algorithm
        victim = Victim(algorithm, self._parts, self._attacks(), cell.stream(_PILOT_STREAM))
        return BUILDERS[environment.kind.name](setting, victim)
