"""No trial of a plug-in sees another's state, and what cannot be prevented is caught."""

import functools
import random
import threading
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr

import adjbai

TRUE_ERROR = ndtr(-2 / 20**0.5)  # ten pulls of each of two arms whose means differ by 0.2


def error_of(algorithm, trials=1500):
    return adjbai.error_probability(np.eye(2), [0.2, 0], 20, algorithm, trials=trials).error


def in_turn(build):
    """A plug-in that pulls the arms in turn. ``build(K)`` gives functions that add a reward and read sums."""

    class InTurn(adjbai.RoundByRound):
        __slots__ = ("add", "read")

        def __init__(self, problem):
            super().__init__(problem)
            self.add, self.read = build(len(self.arm_set))

        def trial(self, rng):
            for t in range(self.budget):
                arm = t % len(self.arm_set)
                self.add((arm, (yield arm)))
            return int(np.argmax(self.read()[: len(self.arm_set)]))

    return InTurn


class Model:
    __slots__ = ("inner",)

    def __init__(self, arms):
        self.inner = SimpleNamespace(sums=np.zeros(arms))

    def add(self, pull):
        self.inner.sums[pull[0]] += pull[1]

    def read(self):
        return self.inner.sums


def model_object(arms):
    model = Model(arms)
    return model.add, model.read


def large_model(arms):
    return model_object(5000)


def closures(arms):
    sums = np.zeros(arms)

    def add(pull, *, unit=np.eye(arms)):  # noqa: B008
        nonlocal sums
        sums = sums + unit[pull[0]] * pull[1]

    return add, lambda: sums


def built_in_method(arms):
    pulls = []
    return pulls.append, lambda pulls=pulls: np.bincount(*zip(*pulls, strict=True))


def view(arms):
    model, table = Model(arms), np.zeros((arms, 3))
    model.inner.sums = table[:, 1]
    return model.add, lambda: table.sum(axis=1)


def lock(arms):
    model = Model(arms)
    model.inner.lock = threading.Lock()
    return model.add, model.read


def coroutine(arms):
    model = Model(arms)

    def learn():
        while True:
            model.add((yield))

    next(learner := learn())
    return learner.send, model.read


@pytest.mark.parametrize(
    "build", [model_object, large_model, closures, built_in_method, view, lock, coroutine]
)
def test_each_trial_has_its_own_state(build):
    assert error_of(in_turn(build)) == pytest.approx(TRUE_ERROR, abs=0.04)
    assert (in_turn(build)(adjbai.Problem(adjbai.ArmSet(np.eye(2)), 20))._copier is None) == (
        build in (lock, coroutine)
    )
    adjbai.check_algorithm(in_turn(build), T=10, arms=np.eye(2))


@pytest.mark.parametrize("copyable", [True, False])
@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_on_self_differs_between_trials_and_follows_the_seed(kind, seed, copyable):
    class Guess(adjbai.RoundByRound):
        def __init__(self, problem):
            super().__init__(problem)
            self.toss, self.lock = kind(seed).random, copyable or threading.Lock()

        def trial(self, rng):
            yield 0
            return int(self.toss() < 0.5)

    assert error_of(Guess, 100) == error_of(Guess, 100) == pytest.approx(0.5, abs=0.2)


class WithTables(adjbai.RoundByRound):
    def __init__(self, problem, *, writes_above: float = np.inf):
        super().__init__(problem)
        self.model = SimpleNamespace(array=np.ones(500_000), lookup=dict.fromkeys(range(10_000)))
        self.row, self.writes_above = self.model.array[:2], writes_above

    def trial(self, rng):
        if (yield 0) > self.writes_above:
            self.row[0] += 1
        return 0


def test_large_read_only_data_is_not_copied_for_each_trial():
    tracemalloc.start()
    error_of(WithTables, 256)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # copies would take 1,000 MB for the array, and 150 MB for the dict


def test_a_rare_write_to_shared_data_is_an_error():
    with pytest.raises(ValueError, match="seemed read-only"):
        error_of({"name": WithTables, "writes_above": 2.0})


SUMS = {}


def leaking(kind):
    cached = functools.cache(np.zeros)
    SUMS.clear()

    class Leaking(adjbai.RoundByRound):
        shared = np.zeros(5)

        def trial(self, rng, default=np.zeros(5)):  # noqa: B008
            arms = len(self.arm_set)
            places = {
                "global": SUMS.setdefault(arms, np.zeros(arms)),
                "cache": cached(arms),
                "default": default,
            }
            sums = np.zeros(5) if kind in ("warm start", "harmless") else places.get(kind, self.shared)
            if kind == "reset":
                sums[:] = 0
            if kind == "warm start":
                sums += self.shared / 2
            for t in range(self.budget):
                reward = yield t % arms
                sums[t % arms] += reward
            if kind == "warm start":
                self.shared[:] = sums
            return int(sums[:arms].argmax())

    return Leaking


@pytest.mark.parametrize("kind", ["class", "global", "cache", "default", "reset", "warm start"])
def test_state_outside_self_is_caught(kind):
    for T in (10, 21, 200):
        with pytest.raises(AssertionError, match="class attributes"):
            adjbai.check_algorithm(leaking(kind), T)
    algorithm = leaking(kind)
    for T in (1000, 20, 7, 100):
        with pytest.raises(adjbai.InputError, match="Leaking are not independent"):
            adjbai.error_probability(np.eye(2), [0.2, 0], T, algorithm, trials=10)


def test_a_harmless_cache_is_allowed():
    assert error_of(leaking("harmless")) == pytest.approx(TRUE_ERROR, abs=0.04)


def test_a_cached_answer_is_caught():
    answers = {}

    class Remembers(adjbai.RoundByRound):
        def trial(self, rng):
            first, second = (yield 0), (yield 1)
            return answers.setdefault(self.budget, int(second > first))

    with pytest.raises(AssertionError, match="cached"):
        adjbai.check_algorithm(Remembers)


@pytest.mark.parametrize("own_weight", [0, 1])
def test_a_batched_algorithm_that_remembers_is_refused(own_weight):
    class Remembers(adjbai.Algorithm):
        prior = 0

        def run(self, bandit, rng):
            sums = bandit.play([10, 10]).sums
            self.prior = self.prior + sums.mean(axis=0)
            return (own_weight * sums + self.prior).argmax(axis=1)

    with pytest.raises(adjbai.InputError, match="not independent"):
        error_of(Remembers)


def test_an_algorithm_may_reject_the_made_up_rewards():
    class Bounded(adjbai.RoundByRound):
        def trial(self, rng):
            assert abs((yield 1)) + abs((yield 0)) < 100
            return 1

    assert error_of(Bounded, 10) == 1
