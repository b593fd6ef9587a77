import math

from adjbai.core.arm_set import ArmSet
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.simulation import Simulation


def simulation(
    arms, kind, T=1000, delta=math.nan, algorithm="adjacent-bai", method="auto", seed=0, shares=False, **keys
):
    environment = Environment.parse(Component(kind, keys))
    return Simulation(
        Cell(ArmSet(arms), T, delta, as_algorithm(algorithm), environment, seed, method, shares)
    )
