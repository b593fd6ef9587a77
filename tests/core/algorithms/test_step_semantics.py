"""A compiled step plug-in computes what its Python does, or it is refused with the line."""

import math
from types import ModuleType

import numpy as np
import pytest

import adjbai
from tests.oracles.step_plugins import InTurn

pytestmark = pytest.mark.filterwarnings("error:.*runs as Python")


def measured(kind, T, trials=20, arms=None, theta=(0, 0, 0.5), **options):
    algorithm = type(kind.__name__, (kind,), options)
    arms = np.eye(3) if arms is None else arms
    estimate = adjbai.error_probability(arms, theta, T, algorithm, trials=trials, method="plain")
    return estimate.error, estimate.allocation.tolist()


def chance_to_explore(t):
    return 2 ** -(1 + t // 100)


class Halving(InTurn):
    @staticmethod
    def choose(sums, t, rng):
        return t % 3 if rng.random() < chance_to_explore(t) else adjbai.random_argmax(sums, rng)


@pytest.mark.verify
def test_a_negative_power_is_a_fraction():
    assert measured(Halving, 300) == measured(Halving, 300, compiled=False)


class FourthPower(InTurn):
    """Pulls arm 1 once t⁴ has passed 10²⁰, which is in round 100,001."""

    @staticmethod
    def choose(sums, t, rng):
        return int(t**4 > 1.000001e20)


def test_an_overflow_at_a_budget_that_comes_later_gives_pythons_result():
    assert measured(FourthPower, 100)[1] == [1, 0, 0]
    assert measured(FourthPower, 200_002, trials=2)[1] == [0.5, 0.5, 0]


class Faulty(adjbai.Stepwise):
    """Has the fault with the number ``fault``. One class holds them all, so that it compiles once."""

    fault = 0

    def start(self):
        return self.fault, np.zeros(3), np.zeros(3, np.uint8), np.ones(1, np.int64), np.zeros(2)

    @staticmethod
    def choose(state, t, rng):
        fault, sums, _, _, _ = state
        if fault == 1 and rng.random() < 50 / t:
            return 0
        if fault == 2 and t == 777 and sums[0] > sums[1] + 30:
            return int(sums[len(sums)] > 0)
        if fault == 3 and t == 777:
            return int(sums[-4] > 0)
        if fault == 4:
            return 500 // (t - 777) % 3
        if fault == 5 and t > 900:
            return int((sums[0] < 1e9) + (sums[1] < 1e9))
        if fault == 6 and t == 777:
            return int(math.log(777 - t) > 0)
        return t % 3

    @staticmethod
    def update(state, arm, reward):
        fault, sums, small, seed, scratch = state
        sums[arm] += reward + sums[-1] * 0
        if fault == 7:
            small[arm] += 1
        if fault == 8:
            seed[0] = (seed[0] * 6364136223846793005 + 1) & 0xFFFFFFFFFF
        if fault == 9:
            scratch[0] = small[arm] - np.uint8(1)
        if fault == 10 and sums[0] + sums[1] + sums[2] > 150:
            adjbai.add_scaled(scratch, 1.0, sums)

    @staticmethod
    def recommend(state, rng):
        fault, sums, _, _, _ = state
        if fault == 11:
            return int(np.exp(sums[2])) % 3
        return adjbai.random_argmax(sums, rng)


@pytest.mark.parametrize(
    ("fault", "error", "line"),
    [
        (1, ZeroDivisionError, "50 / t"),
        (2, IndexError, r"sums\[len\(sums\)\]"),  # in one round of a few trials
        (3, IndexError, r"sums\[-4\]"),
        (4, ZeroDivisionError, "500 // "),
        (5, adjbai.InputError, r"another arm.*sums\[0\] < 1e9"),  # NumPy's True + True is True
        (6, ValueError, "math.log"),
        (7, adjbai.InputError, r"too large.*small\[arm\] \+= 1"),
        (8, adjbai.InputError, "too large.*6364136223846793005"),
        (9, adjbai.InputError, r"another state.*scratch\[0\] = "),
        (10, IndexError, "add_scaled"),
        (11, adjbai.InputError, "too large.*np.exp"),
    ],
)
def test_a_fault_is_named_by_its_line(fault, error, line):
    with pytest.raises(error, match=f"(?s){line}"):
        measured(Faulty, 1000, trials=200, fault=fault)


def test_the_same_class_runs_without_a_fault():
    assert measured(Faulty, 60) == measured(Faulty, 60, compiled=False)


def test_annealing_compares_too():
    late = type("Late", (Faulty,), {"fault": 5})
    adjbai.error_probability(np.eye(3), [0, 0, 0.5], 60, late, trials=20, method="plain")
    with pytest.raises(adjbai.InputError, match="another arm"):
        adjbai.error_probability(np.eye(3), [0, 0, 0.5], 1000, late, method="annealing")


def test_the_check_names_the_line():
    with pytest.raises(AssertionError, match=r"(?s)ZeroDivisionError.*50 / t"):
        adjbai.check_algorithm(type("Dividing", (Faulty,), {"fault": 1}))


class LargestRow(InTurn):
    """On a regular polygon the rows' sums tie. NumPy and numba add them up in different orders."""

    def start(self):
        return self.arm_set.arms @ self.arm_set.arms.T, np.zeros(len(self.arm_set))

    @staticmethod
    def choose(state, t, rng):
        best = 0
        for arm in range(len(state[0])):
            if state[0][arm].sum() > state[0][best].sum():
                best = arm
        return best

    @staticmethod
    def update(state, arm, reward):
        covariance, column = state
        for other in range(len(column)):
            column[other] = covariance[other, arm]
        for other in range(len(column)):
            adjbai.add_scaled(covariance[other], -column[other] / (1 + column[arm]), column)

    @staticmethod
    def recommend(state, rng):
        return 0


@pytest.mark.parametrize("corners", [8, 12, 17, 24, 40])
@pytest.mark.verify
def test_rounding_and_ties_raise_no_false_alarm(corners):
    angles = 2 * np.pi * np.arange(corners) / corners
    arms = np.c_[np.cos(angles), np.sin(angles)]
    assert measured(LargestRow, 500, trials=2, arms=arms, theta=[1, 0])[0] == 0


class LeastPulled(InTurn):
    def start(self):
        return np.zeros(len(self.arm_set), np.int64)

    @staticmethod
    def choose(pulls, t, rng):
        return np.argsort(pulls)[0]

    @staticmethod
    def update(pulls, arm, reward):
        pulls[arm] += 1


@pytest.mark.verify
def test_the_order_of_ties_in_a_sort_raises_no_false_alarm():
    assert measured(LeastPulled, 200, trials=2, arms=np.eye(40), theta=np.arange(40))[1] == [1 / 40] * 40


FIRST = 0
TABLE = np.zeros(1, np.int64)
settings = ModuleType("settings")
settings.shift = 0


def favourite():
    return FIRST + TABLE[0] + settings.shift


def defined(offset):
    class Loyal(InTurn):
        @staticmethod
        def choose(sums, t, rng):
            return favourite() + offset

    return Loyal


@pytest.mark.verify
def test_changed_globals_and_closures_are_seen(monkeypatch):
    def pulled(kind):
        return np.argmax(measured(kind, 5, arms=np.eye(5), theta=np.arange(5))[1])

    assert pulled(first := defined(0)) == 0
    monkeypatch.setitem(globals(), "FIRST", 1)
    assert pulled(defined(0)) == pulled(first) == 1
    monkeypatch.setitem(globals(), "TABLE", table := np.zeros(1, np.int64))
    assert pulled(first) == 1
    table[0] = 1
    assert pulled(first) == 2
    monkeypatch.setattr(settings, "shift", 1)
    assert pulled(first) == 3
    assert pulled(defined(1)) == 4
