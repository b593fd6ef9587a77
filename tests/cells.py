import math
from functools import cached_property

import numpy as np

from adjbai.core.adversary.tailored import Victim, first_half
from adjbai.core.algorithms.base import Problem
from adjbai.core.algorithms.static.algorithm import Static
from adjbai.core.arm_set import ArmSet
from adjbai.core.bandit.bandit import Bandit
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.tape.source import TapedRewards
from adjbai.core.bandit.tape.tapes import Layout, OpenTapes, Tapes
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.kinds import Setting
from adjbai.core.estimation.player import Player
from adjbai.core.simulation.attacks import with_attacks
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.choice import choose_method
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.facts import facts_of
from adjbai.core.simulation.setup import set_up
from adjbai.core.simulation.simulation import Simulation


class Stages:
    """A cell that is set up at once, and whose later stages run when a test first needs them."""

    def __init__(self, cell):
        self.setup = set_up(with_attacks(cell))

    @cached_property
    def facts(self):
        return facts_of(self.setup)

    @cached_property
    def simulation(self):
        return Simulation(self.setup, choose_method(self.setup))

    def __getattr__(self, name):
        return getattr(self.setup if hasattr(self.setup, name) else self.simulation, name)


def simulation(
    arms,
    kind,
    T=1000,
    delta=math.nan,
    algorithm="adjacent-bai",
    method="auto",
    seed=0,
    shares=False,
    counted=False,
    **keys,
):
    environment = Environment.parse(Component(kind, keys))
    return Stages(
        Cell(
            ArmSet(arms),
            T,
            delta,
            as_algorithm(algorithm),
            environment,
            seed,
            method,
            shares,
            counted=counted,
        )
    )


def fresh_bandit(instance, trials, rng, *recorders):
    return Bandit(FreshRewards(instance, trials, rng), recorders)


def taped_rewards(instance, tapes, layout, **options):
    return TapedRewards(coarsening_of(instance, layout), OpenTapes(tapes, layout), **options)


def coarsening_of(instance, layout):
    """That of any algorithm that spends its budget."""
    return Player(instance, Static(Problem(instance.arm_set, 10**6), design="uniform"), layout).coarsening


def fitted_player(cell, layout=None):
    """A player whose tapes have a column for every number that usual trials read."""
    layout, rng = layout or Layout(), np.random.default_rng(1)
    wanted = Player(cell.instances[0], cell.algorithm, layout).play(Tapes.drawn(64, layout, rng)).wanted
    return Player(cell.instances[0], cell.algorithm, layout.covering(wanted))


def allocation_in_first_half(arms, T, algorithm):
    cell, prepared, _ = simulation(arms, "stationary", T, 0.1, algorithm).setup
    setting = Setting(cell.arm_set, T, cell.delta, cell.environment.noise)
    return first_half(setting, Victim(prepared, None, (), cell.stream()))
