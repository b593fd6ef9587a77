"""One point of a study's grid, and the facts about it that need no trials."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from adjbai.core.adversary.attack import Attack
from adjbai.core.arm_set import ArmSet
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.estimation.tally import Method
from adjbai.core.fingerprint import fingerprint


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
    attacks: tuple[Attack, ...] | None = None  # what the adversary's search found, if it has run already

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


@dataclass(frozen=True)
class Facts:
    """Each is a variable of the store."""

    gap: float  # the real min-gap (Eq. 7)
    complexity: float  # H_Adjacent at that gap (Eq. 13)
    complexity_g: float  # H_G at that gap (Eq. 10)
    stationary_complexity: float  # Eq. 47, for the mean of θ
    neighbours: int  # of the best arm
    theta_norm: float  # max ‖θ_t‖
    within_assumptions: bool  # Theorem 2's: T ≥ d², and noise, ‖x‖ and ‖θ_t‖ at most 1
    thin_edges: bool  # whether H_Adjacent rests on hair-thin edges
    rounding_ratio: float = math.nan  # Eq. 36, for the algorithm's own design, where it is rounded once
    log_upper_bound: float = math.nan  # Theorem 2, where it speaks of the cell
    log_lower_bound: float = math.nan  # Theorem 1, likewise
    guaranteed_constant: float = math.nan  # the constant in log_upper_bound
    ceiling_constant: float = math.nan  # the constant in log_lower_bound
    predicted_constant: float = math.nan  # the large-deviation constant, where importance sampling applies
