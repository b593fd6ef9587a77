"""One point of a study's grid, and its random numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from adjbai.core.adversary.search.state import Findings
from adjbai.core.arm_set import ArmSet
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.estimation.tally import Method
from adjbai.core.fingerprint import fingerprint
from adjbai.core.simulation.progress import DEFAULT_SECONDS

# A sequence's batches use the stream of its number. These streams lie beyond those, and serve the pilots.
ALLOCATION_STREAM, CHOICE_STREAM, ROUTE_STREAM = range(1 << 16, (1 << 16) + 3)
EXPLANATION_STREAM = 1 << 17


@dataclass(frozen=True, eq=False)
class Cell:
    arm_set: ArmSet
    budget: int
    delta: float  # NaN where θ is used as given
    algorithm: Component
    environment: Environment
    seed: int = 0
    method: Literal["auto"] | Method = "auto"
    shares: bool = False  # whether to count each arm's recommendations and pulls
    instance: int | None = None  # instances that are the same problem still get trials of their own
    counted: bool = False  # whether an exact number of trials was asked for; `auto` then never anneals
    seconds: float = DEFAULT_SECONDS  # its allowance, within which `auto` must be able to anneal
    findings: Findings | None = None  # of the adversary's search, if it has run already

    @cached_property
    def key(self) -> str:
        """A digest of what the cell means. Labels and other cells play no part in it."""
        parts = [self.arm_set.fingerprint, self.budget, self.delta]
        parts += [] if self.instance is None else [self.instance]
        return fingerprint([*parts, self.algorithm.meaning, self.environment.meaning])

    def stream(self, *path: int) -> np.random.Generator:
        """The random numbers of one batch. They depend on the seed, the cell's meaning and ``path`` alone."""
        seeds = np.random.SeedSequence(self.seed, spawn_key=(int(self.key, 16), *path))
        return np.random.Generator(np.random.SFC64(seeds))
