"""The first stage of a cell: its algorithm is prepared, and its environment's sequences are built."""

from typing import NamedTuple

from adjbai.core.adversary.tailored import BUILDERS, Victim
from adjbai.core.algorithms.base import Algorithm, Problem, fixed_plan
from adjbai.core.algorithms.catalogue import ALGORITHMS, needs_mean, parts_of, prepare, require_raw_rewards
from adjbai.core.algorithms.plan import Plan
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.kinds import Sequences, Setting
from adjbai.core.estimation.importance.rivals import Rivals
from adjbai.core.estimation.importance.sampler import obstacle
from adjbai.core.simulation.attacks import needs_search
from adjbai.core.simulation.cell import ALLOCATION_STREAM, Cell
from adjbai.core.simulation.checks.leaks import require_no_leak


class Setup(NamedTuple):
    cell: Cell
    algorithm: Algorithm
    instances: list[Instance]  # one for each of the environment's sequences

    @property
    def gap(self) -> float:
        return min(instance.ranking.gap for instance in self.instances)

    @property
    def complexity(self) -> float:
        """H_Adjacent at the real gap."""
        return self.cell.arm_set.design("adjacent").value / self.gap**2

    @property
    def plan(self) -> Plan | None:
        return fixed_plan(self.algorithm)

    @property
    def is_plugin(self) -> bool:
        return self.cell.algorithm.name not in ALGORITHMS

    @property
    def obstacle(self) -> str | None:
        """Why the cell has no exact rate, and so no importance sampling, if it has none."""
        cell = self.cell
        if not all(one.is_error[cell.arm_set.graph.vertices].any() for one in self.instances):
            return "it needs a vertex that is more than epsilon below the best"
        noise, plan = cell.environment.noise, self.plan
        if (reason := obstacle(parts_of(cell.algorithm), noise)) or noise.is_linear or not plan:
            return reason
        if not all(Rivals(one, plan, plan.shares).expects_the_best for one in self.instances):
            return "the means are so far from linear that the estimate misses the best arm on average"
        return None

    def require_independent_trials(self) -> None:
        """Raises ``InputError`` if a plug-in carries what it learns from one trial into another."""
        if self.is_plugin:
            require_no_leak(self.algorithm, self.cell.algorithm.options)


def set_up(cell: Cell, sequences: Sequences | None = None) -> Setup:
    """Raises ``InfeasibleError`` if the cell cannot run.

    An adversary's search must have run before, unless its ``sequences`` are given.
    """
    if not sequences and cell.findings is None and needs_search(cell.algorithm, cell.environment):
        raise ValueError("the cell lacks the result of its adversary's search")
    arm_set, environment = cell.arm_set, cell.environment
    require_raw_rewards(cell.algorithm, environment.noise.baseline)
    algorithm = None if needs_mean(cell.algorithm) else prepare(cell.algorithm, Problem(arm_set, cell.budget))
    sequences = sequences or _sequences(cell, algorithm)
    instances = [Instance(arm_set, one, environment.noise, environment.epsilon) for one in sequences]
    if algorithm is None:
        algorithm = prepare(cell.algorithm, Problem(arm_set, cell.budget, sequences[0].mean))
    return Setup(cell, algorithm, instances)


def _sequences(cell: Cell, algorithm: Algorithm | None) -> Sequences:
    environment = cell.environment
    setting = Setting(cell.arm_set, cell.budget, environment.gap_for(cell.delta), environment.noise)
    if not environment.is_tailored:
        return environment.sequences(setting)
    attacks = cell.findings.attacks if cell.findings else ()
    victim = Victim(algorithm, parts_of(cell.algorithm), attacks, cell.stream(ALLOCATION_STREAM))
    return BUILDERS[environment.kind.name](setting, victim)
