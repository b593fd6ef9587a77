"""Users' own step algorithms, and single pulls by a batch."""

import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, norm

import adjbai
from adjbai.core.algorithms.catalogue import prepare
from adjbai.core.component import Component
from adjbai.core.simulation.checks.leaks import has_leak
from tests.cells import allocation_in_first_half, fresh_bandit, simulation
from tests.oracles import step_plugins

pytestmark = pytest.mark.filterwarnings("error:.*runs as Python")


def arm_of(t):
    return t // 10 % 2


class InTurn(step_plugins.InTurn):
    """Arm 0 for ten rounds, and then arm 1 for ten."""

    def start(self):
        return np.zeros(2)

    @staticmethod
    def choose(sums, t, rng):
        return arm_of(t)


class InPython(InTurn):
    compiled = False


class InBatches(adjbai.Algorithm):
    def run(self, bandit, rng):
        sums = np.zeros((bandit.trials, 2))
        for t in range(self.budget):
            sums[:, arm_of(t)] += bandit.pull(np.full(bandit.trials, arm_of(t)) if t % 2 else arm_of(t))
        return adjbai.places(sums, rng).argmin(axis=1)


def variant(**members):
    return type("Variant", (InTurn,), members)


def chosen_by(algorithm):
    cell = simulation(
        np.eye(2), "stationary", 20, algorithm=algorithm, mean=[0.1, 0], noise_kind="rademacher"
    )
    bandit = fresh_bandit(cell.instances[0], 200, rng := np.random.default_rng(0))
    return cell.algorithm.run(bandit, rng).tolist()


def binomial_error(first, second, handicap=0.0):
    """The chance that ten tosses of the second coin beat ten of the first by more than the handicap."""
    heads = np.arange(11)
    chances = np.outer(binom.pmf(heads, 10, first), binom.pmf(heads, 10, second))
    return np.sum(chances * np.heaviside(heads - heads[:, None] - handicap, 0.5))


@pytest.mark.parametrize("algorithm", [InTurn, InBatches])
@pytest.mark.parametrize(
    ("noise", "error"),
    [
        ({"noise": 0.5}, norm.cdf(-2 / 5**0.5)),
        ({"noise": 0.6, "noise_kind": "rademacher"}, binomial_error(0.5, 0.5, 2 / 1.2)),
        ({"noise_kind": "bernoulli", "baseline": 0.4}, binomial_error(0.7, 0.5)),
    ],
)
def test_each_round_meets_its_parameter_and_noise(algorithm, noise, error):
    theta = np.array([[0.3, -0.4]] * 10 + [[0.6, 0.1]] * 10)
    cell = simulation(np.eye(2), "custom", 20, algorithm=algorithm, theta=theta, **noise)
    bandit = fresh_bandit(cell.instances[0], 40_000, rng := np.random.default_rng(0))
    assert cell.algorithm.run(bandit, rng).mean() == pytest.approx(error, abs=0.007)


def test_a_bernoulli_reward_comes_less_the_baseline():
    cell = simulation(np.eye(2), "stationary", 2, mean=[0.5, 0], noise_kind="bernoulli", baseline=0.25)
    assert set(fresh_bandit(cell.instances[0], 100, np.random.default_rng(0)).pull(0)) == {-0.25, 0.75}


@pytest.mark.parametrize("algorithm", [InTurn, InPython, InBatches])
def test_single_pulls_are_counted_for_the_hard_pair(algorithm):
    shares, _ = allocation_in_first_half(np.eye(2), 24, algorithm)
    np.testing.assert_allclose(shares, [10 / 12, 2 / 12])


@pytest.mark.parametrize("algorithm", [InTurn, InPython, InBatches])
def test_single_pulls_are_counted_for_the_allocation(algorithm):
    estimate = adjbai.error_probability(np.eye(2), [0.1, 0], 25, algorithm, trials=50)
    np.testing.assert_allclose(estimate.allocation, [15 / 25, 10 / 25])


def test_python_and_compiled_code_play_the_same_trials():
    assert chosen_by(InTurn) == chosen_by(InPython)
    assert 0 < sum(chosen_by(InTurn)) < 100


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"choose": lambda sums, t, rng: math.floor(Fraction(t, 10)) % 2}, "Fraction"),
        ({"start": lambda self: [0.0, 0.0]}, "holds a list"),
    ],
)
def test_what_cannot_be_compiled_runs_as_python_and_says_why(members, reason):
    with pytest.warns(RuntimeWarning, match=f"(?s)Variant runs as Python.*{reason}"):
        assert chosen_by(variant(**members)) == chosen_by(InTurn)


@pytest.mark.parametrize(
    ("members", "kind", "message"),
    [
        ({"choose": lambda sums, t, rng: -1}, IndexError, "`choose` must return a row number from 0 to 1"),
        ({"choose": lambda sums, t, rng: 0.0}, IndexError, "`choose` must return a row number"),
        ({"recommend": lambda sums, rng: None}, IndexError, "`recommend` must return a row number"),
        ({"update": lambda sums, arm, reward: sums + reward}, TypeError, "in place"),
        ({"start": lambda self: np.zeros(1)}, IndexError, "out of bounds"),
        ({"update": lambda sums, arm, reward: adjbai.add_scaled(sums, 1, sums[:1])}, IndexError, "shapes"),
        ({"update": lambda sums, arm, reward: adjbai.vecmat(sums, np.eye(3), sums)}, IndexError, "shapes"),
        ({"choose": lambda sums, t, rng: 2 * (sums[0] < 0)}, IndexError, "`choose` must return .*, not .*2"),
    ],
)
def test_mistakes_are_named(members, kind, message):
    with pytest.raises(kind, match=message):
        chosen_by(variant(**members))


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        (2, "row numbers from 0 to 1"),
        (0.0, "row numbers"),
        ([0, 1], "must have the shape"),
        (0, "a budget of 2"),
    ],
)
def test_mistaken_pulls_are_named(arms, message):
    bandit = fresh_bandit(
        simulation(np.eye(2), "stationary", 2, 0.1).instances[0], 3, np.random.default_rng(0)
    )
    with pytest.raises(ValueError, match=message):
        for _ in range(3):
            bandit.pull(arms)


def test_the_check_covers_single_pulls():
    for algorithm in (InTurn, InPython, InBatches):
        adjbai.check_algorithm(algorithm, T=20, arms=np.eye(2))
    with pytest.raises(AssertionError, match="same under θ and −θ"):
        adjbai.check_algorithm(variant(update=lambda *_: None, compiled=False), T=20, arms=np.eye(2))


def test_a_leak_between_trials_is_found():
    shared = np.zeros(2)
    update = lambda sums, arm, reward: np.add.at(shared, arm, reward)  # noqa: E731
    leaking = variant(update=update, recommend=lambda sums, rng: shared.argmax(), compiled=False)
    assert has_leak(leaking(adjbai.Problem(adjbai.ArmSet(np.eye(2)), 20)))


def test_a_generator_in_the_state_differs_between_trials():
    tossing = variant(
        start=lambda self: np.random.default_rng(0),
        update=lambda *_: None,
        recommend=lambda own, rng: own.integers(2),
        compiled=False,
    )
    assert 60 < sum(chosen_by(tossing)) < 140


def test_a_fault_late_in_a_trial_is_named():
    late = variant(choose=lambda sums, t, rng: int(sums[t // 2000] > 0))
    with pytest.raises(IndexError, match="out of bounds"):
        adjbai.error_probability(np.eye(2), [0.1, 0], 5000, late)


def test_a_random_draw_in_start_is_refused():
    unseeded = np.random.default_rng(0)
    drawing = variant(start=lambda self: 3 * unseeded.normal(size=2), compiled=False)
    with pytest.raises(adjbai.InputError, match="from `rng` alone"):
        adjbai.error_probability(np.eye(2), [0.1, 0], 20, drawing, trials=100)


class WithViews(adjbai.Stepwise):
    """Learns through a table, and answers from a view of its column. Its state also has a string."""

    def start(self):
        table = np.zeros((2, 3))
        return table, table[:, 1], "sums"

    @staticmethod
    def choose(state, t, rng):
        return arm_of(t)

    @staticmethod
    def update(state, arm, reward):
        state[0][arm, 1] += reward

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state[1], rng) if state[2] == "sums" else 0


@pytest.mark.parametrize("compiled", [True, False])
def test_a_view_in_the_state_stays_a_view(compiled):
    assert chosen_by(type("Variant", (WithViews,), {"compiled": compiled})) == chosen_by(InTurn)


SOURCE = """
import numpy as np
import adjbai

class Products(adjbai.Stepwise):
    '''Recommends row 1 if the vector operations agree with loops on every length up to 19.'''

    def start(self):
        return np.zeros(1, np.bool_), np.random.default_rng(0).normal(size=(3, 3))

    def choose(state, t, rng):
        faults, square = state
        matrix, out = np.empty((3, t)), np.full(t + 1, 7.0)
        for k in range(3 * t):
            matrix[k % 3, k // 3] = rng.random()
        adjbai.vecmat(square[:, 1], matrix, out[:t])
        adjbai.add_scaled(out[:t], 2, matrix[2])
        for k in range(t):
            out[k] -= 2 * matrix[2, k]
            for j in range(3):
                out[k] -= square[j, 1] * matrix[j, k]
            faults[0] |= abs(out[k]) > 1e-12
        faults[0] |= out[t] != 7
        # The entries of a column are not adjacent.
        before = square[2, 0]
        adjbai.add_scaled(square[:, 0], 0.5, square[1])
        faults[0] |= abs(square[2, 0] - before - 0.5 * square[1, 2]) > 1e-9
        if t > 2:
            adjbai.vecmat(square[2], square.T, out[:3])
            faults[0] |= abs(out[1] - (square[2] * square[1]).sum()) > 1e-6
        return 0

    def update(state, arm, reward):
        pass

    def recommend(state, rng):
        return 0 if state[0][0] else 1
"""


def test_vector_operations_in_a_plug_in_that_came_as_text():
    cell = simulation(np.eye(2), "stationary", 20, 0.1)
    algorithm = prepare(Component("nowhere:Products", source=SOURCE), adjbai.Problem(cell.cell.arm_set, 20))
    bandit = fresh_bandit(cell.instances[0], 3, rng := np.random.default_rng(0))
    assert algorithm.run(bandit, rng).tolist() == [1, 1, 1]


def test_random_argmax():
    rng, scores = np.random.default_rng(0), np.array([0.1 + 0.2, -np.inf, 0.3, 0.29, 0.3])
    counts = np.bincount([adjbai.random_argmax(scores, rng) for _ in range(3000)])
    np.testing.assert_allclose(counts, [1000, 0, 1000, 0, 1000], rtol=0.1)
    assert {adjbai.random_argmax(np.full(2, -np.inf), rng) for _ in range(50)} == {0, 1}
    with pytest.raises(ValueError, match="NaN"):
        adjbai.random_argmax(np.array([1, np.nan]), rng)


def test_a_new_process_loads_a_built_in_algorithm_without_compiling():
    adjbai.error_probability(np.eye(2), [1, 0], 10, "p1", trials=1)
    code = """
import adjbai, numba.core.event
with numba.core.event.install_recorder("numba:compile") as compiling:
    adjbai.error_probability([[1, 0], [0, 1]], [1, 0], 10, "p1", trials=1)
print(len(compiling.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"0\n"
