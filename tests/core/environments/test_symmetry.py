"""No environment rests on the order of the arms' rows, and a rotation changes no error."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import ortho_group

import adjbai
from adjbai import paper
from adjbai.core.component import Component
from adjbai.core.environments import symmetry
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.symmetry import both_ways, distinct_edges
from adjbai.core.environments.tight import tight_edge
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import as_algorithm
from adjbai.core.simulation.progress import Trials
from tests.cells import Stages, simulation

# Its edges are alike in length and variance, but half as many join two hexagons as a hexagon and a square.
PERMUTOHEDRON = (np.array(list(permutations(range(4)))) - 1.5) / 5**0.5
BOX = FAMILIES["cube"](d=3) * [1, 0.6, 0.3]
ARM_SETS = {
    "basis": np.eye(4),
    "circle": FAMILIES["circle"](K=8),
    "arc": FAMILIES["arc"](K=8, span=4.0),
    "box": BOX,
    "simplex": np.diag([1, 1, 0.5, 0.25]),
    "permutohedron": PERMUTOHEDRON,
}


def orders(arms):
    return [np.random.default_rng(seed).permutation(len(arms)) for seed in range(4)]


def uniform_cell(arms, order, kind, budget, turn=None):
    """The Adjacent design is carried along with the rows, so that the environment alone is on trial."""
    design = adjbai.optimal_design(arms, "adjacent")
    arms = arms[order] if turn is None else arms[order] @ turn
    arm_set = adjbai.ArmSet(arms, designs={"adjacent": replace(design, weights=design.weights[order])})
    environment = Environment.parse(Component(kind, {}))
    return Stages(Cell(arm_set, budget, 0.03, as_algorithm("uniform"), environment))


@pytest.mark.parametrize("kind", ["stationary", "switch", "worst-drift", "hard-pair"])
@pytest.mark.parametrize("name", ARM_SETS)
def test_sequences_do_not_depend_on_row_order(name, kind):
    arms = ARM_SETS[name]
    first, *others = (uniform_cell(arms, order, kind, 2400) for order in orders(arms))
    for other in others:
        for one, same in zip(first.instances, other.instances, strict=True):
            np.testing.assert_allclose(one.sequence.to_array(), same.sequence.to_array(), atol=1e-3)


@pytest.mark.parametrize("kind", ["switch", "worst-drift", "hard-pair"])
@pytest.mark.parametrize("name", ["box", "simplex", "permutohedron"])
def test_rare_errors_do_not_depend_on_row_order_or_rotation(name, kind):
    arms = ARM_SETS[name]
    turns = ortho_group.rvs(arms.shape[1], size=4, random_state=0)
    budget = 24 * round(8 * adjbai.complexity(arms, 0.03))
    cells = [
        uniform_cell(arms, order, kind, budget, turn) for order, turn in zip(orders(arms), turns, strict=True)
    ]
    errors = [cell.finish(Trials()).estimate.log_error for cell in cells]
    assert errors[0] < -30
    assert errors == pytest.approx([errors[0]] * 4, abs=0.2)


def test_a_tied_runner_up_is_chosen_by_the_geometry():
    theta = 0.1 / np.abs(BOX[0])  # all three neighbours are equally far behind
    for seed, order in enumerate(orders(BOX)):
        arms, turn = BOX[order], ortho_group.rvs(3, random_state=seed)
        best, runner_up, gap = paper.min_gap(arms @ turn, theta @ turn)
        assert gap == pytest.approx(0.2)
        assert np.flatnonzero(arms[best] - arms[runner_up]).tolist() == [0]


@pytest.mark.parametrize(
    "name, classes",
    [("basis", 1), ("circle", 1), ("arc", 8), ("box", 3), ("simplex", 7), ("permutohedron", 2)],
)
def test_edges_fall_into_their_orbits(name, classes):
    arm_set = adjbai.ArmSet(ARM_SETS[name])
    weights = np.full(len(arm_set), 1 / len(arm_set))
    assert len(distinct_edges(arm_set, weights, both_ways(arm_set.graph.edges))) == classes


@pytest.mark.parametrize("name", ["box", "simplex", "permutohedron"])
def test_tables_by_arm_give_the_same_edges_in_the_same_order(name, monkeypatch):
    arm_set = adjbai.ArmSet(ARM_SETS[name])
    given = arm_set, arm_set.design("adjacent").weights, both_ways(arm_set.graph.edges)
    assert symmetry._table_pays(given[2], len(arm_set), len(arm_set))
    with_tables = distinct_edges(*given)
    monkeypatch.setattr(symmetry, "_LARGEST_TABLE", 0)
    assert np.array_equal(distinct_edges(*given), with_tables)


@pytest.mark.parametrize("name", ARM_SETS)
def test_a_designs_last_digits_do_not_move_the_tight_edge(name):
    arm_set = adjbai.ArmSet(ARM_SETS[name])
    blurred = (1 + 1e-7 * np.random.default_rng(0).normal(size=(5, len(arm_set)))) / len(arm_set)
    assert len({tight_edge(arm_set, weights)[:2] for weights in blurred}) == 1


@pytest.mark.parametrize("budget", [101, 1000, 5003])
@pytest.mark.parametrize("name", ARM_SETS)
def test_the_papers_hard_pair_is_the_studys(name, budget):
    pair = paper.hard_pair(ARM_SETS[name], budget, 0.1)
    first, second = simulation(ARM_SETS[name], "hard-pair", budget, 0.1).instances
    np.testing.assert_array_equal(pair.first, first.sequence.to_array())
    np.testing.assert_array_equal(pair.second, second.sequence.to_array())
