"""One search serves a whole row of cells, which share an arm set, a gap, an algorithm and an environment."""

import json
from dataclasses import replace

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.starts import starts
from adjbai.core.adversary.worst_drift.sequences import largest_norm, worst_drifts
from adjbai.core.algorithms.base import Algorithm, Problem
from adjbai.core.algorithms.catalogue import parts_of, prepare
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.revisions import search_revision
from adjbai.core.simulation.cell import Cell


def needs_search(algorithm: Component, environment: Environment) -> bool:
    """Where every order of the pulls is equally likely, ``worst-drift`` minimises the exact rate already."""
    if environment.kind.name != "adversary":
        return False
    parts = parts_of(algorithm)
    return parts is None or not (parts.order.is_exchangeable or parts.design.needs_mean)


def find_attacks(cell: Cell) -> tuple[Attack, ...]:
    """Runs the search of the cell's row. It uses none of the random numbers that the cells use."""
    # The optimiser loads here, so that a study without this kind never waits for it.
    from adjbai.core.adversary.judge import Judge
    from adjbai.core.adversary.search import search

    arm_set, environment, rng = cell.arm_set, cell.environment, _without_budget(cell).stream()
    gap, radius = environment.gap_for(cell.delta), largest_norm(arm_set, environment.noise)
    drifts = worst_drifts(arm_set, gap, environment.noise, opponent=None)
    likely = [Attack.slow(drift, radius) for drift in drifts] + starts(arm_set, gap, radius)

    def prepare_for(budget: int) -> Algorithm:
        return prepare(cell.algorithm, Problem(arm_set, budget))

    judge = Judge(arm_set, gap, environment, prepare_for, rng)
    seconds = environment.kind.options["seconds"]
    return tuple(search(judge, arm_set, likely, seconds, seed=int(rng.integers(1 << 32))))


def with_attacks(cell: Cell) -> Cell:
    """The cell with the result of its row's search, which runs now if it is needed."""
    if cell.attacks is None and needs_search(cell.algorithm, cell.environment):
        return replace(cell, attacks=find_attacks(cell))
    return cell


def as_stored(cell: Cell, attacks: tuple[Attack, ...]) -> str:
    return json.dumps({"search": _identity(cell), "attacks": [attack.to_json() for attack in attacks]})


def from_stored(cell: Cell, text: str) -> tuple[Attack, ...] | None:
    """None unless the text holds the result of this very search."""
    stored = json.loads(text or "{}")
    if stored.get("search") != _identity(cell):
        return None
    return tuple(map(Attack.from_json, stored["attacks"]))


def _identity(cell: Cell) -> list[str | int]:
    return [_without_budget(cell).key, cell.seed, search_revision(cell.algorithm, cell.environment.kind)]


def _without_budget(cell: Cell) -> Cell:
    return replace(cell, budget=0)
