"""The stopping rule and its algorithms against their literal definitions, and against published rounds."""

import numpy as np
import pytest

import adjbai
from adjbai.core.algorithms.catalogue import prepare
from adjbai.core.algorithms.steps.confidence.lingame import LinGame
from adjbai.core.algorithms.trial import play
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.instance import Instance
from adjbai.core.bandit.recorders import PhaseLog
from adjbai.core.design.approximate import approximate_design
from adjbai.core.environments.noise import Noise
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.geometry import families
from adjbai.core.simulation.estimate import as_algorithm
from tests.cells import simulation
from tests.oracles import stopping as literal

RNG = np.random.default_rng(0)
ARMS = RNG.normal(size=(7, 3))  # in general position, so that no estimates tie
CANDIDATES = np.vstack([RNG.normal(size=(11, 3)), [0, 0, 0]])
PROBLEMS = {
    "plain": adjbai.ArmSet(ARMS),
    "candidates": adjbai.ArmSet(ARMS, candidates=CANDIDATES, noise_scales=RNG.uniform(0.5, 2, 7)),
}
PUBLISHED = np.vstack([np.eye(6), [np.cos(0.1), np.sin(0.1), 0, 0, 0, 0]]), 2 * np.eye(6)[0]


@pytest.fixture(params=PROBLEMS)
def arm_set(request):
    return PROBLEMS[request.param]


class Pulls:
    def __init__(self):
        self.trials = []

    def add_rounds(self, played):
        self.trials += zip(played.pulled.copy(), played.rewards(), strict=True)


def played(arm_set, options, trials, recorder, T=10**7):
    direction = arm_set.candidates[np.linalg.norm(arm_set.candidates, axis=1).argmax()]
    theta = 0.4 * direction / -np.diff(np.sort(arm_set.candidates @ direction)[[-1, -2]])
    algorithm = prepare(as_algorithm(options), adjbai.Problem(arm_set, T, theta))
    instance = Instance(arm_set, ThetaSequence.constant(theta, T), Noise())
    return algorithm, play(algorithm, FreshRewards(instance, trials, np.random.default_rng(1)), [recorder])


def follow(arm_set, options, literal_of=None, most_pulls=10**7):
    """Checks each pull, and that each trial ends in the first round in which the literal rule is sure."""
    algorithm, endings = played(arm_set, options, 4, seen := Pulls())
    for (pulled, rewards), chosen, rounds in zip(seen.trials, *endings, strict=True):
        history = literal.History(arm_set)
        allowed = literal_of and literal_of(history, algorithm)
        for t, (arm, reward) in enumerate(zip(pulled, rewards, strict=True), start=1):
            assert not allowed or t > most_pulls or arm in next(allowed), t
            history.add(arm, 1, reward)
            assert history.is_sure(**options) == (t == rounds), t
        assert chosen == np.argmax(history.Z @ history.fit(options.get("ridge", 1))[0])
    assert endings.rounds.max() > 40


@pytest.mark.parametrize("threshold", ["heuristic", "proven"])
@pytest.mark.parametrize("design", ["uniform", "adjacent"])
def test_tracking_and_the_rule_are_the_literal_ones(arm_set, design, threshold):
    weights = np.ones(7) if design == "uniform" else arm_set.design(design).weights
    options = {"name": "tracking", "design": design, "stop_risk": 0.05, "threshold": threshold}
    follow(
        arm_set, options | {"sigma": 0.9, "ridge": 2}, lambda history, _: literal.tracking(history, weights)
    )


@pytest.mark.parametrize("name", ["lingape", "top-two"])
@pytest.mark.verify
def test_other_algorithms_stop_by_the_same_rule(arm_set, name):
    follow(arm_set, {"name": name, "stop_risk": 0.001, "ridge": 0.5})


@pytest.mark.verify
def test_track_and_stop_is_the_literal_one(arm_set):
    """Both use one rough solver, whose designs are held to the optimum over all candidates here."""
    whitening = np.linalg.inv(np.linalg.qr(arm_set.scaled_arms).R)

    def solve(theta):
        Z, leader = arm_set.candidates, np.argmax(arm_set.candidates @ theta)
        rivals = Z[[one for one in order if one in arm_set.graph.neighbours(leader)]]
        near, every = (
            Y / (Y @ theta)[:, None] for Y in (Z[leader] - rivals, np.delete(Z[leader] - Z, leader, 0))
        )
        weights = approximate_design(arm_set.scaled_arms @ whitening, near @ whitening)[0]
        A = arm_set.scaled_arms.T * weights @ arm_set.scaled_arms
        value = np.vecdot(every, np.linalg.solve(A, every.T).T).max()
        assert value < 1.1 * adjbai.optimal_design(arm_set.scaled_arms, directions=every).value
        return weights

    def literal_of(history, algorithm):
        order[:] = algorithm.rule.graph.rows
        return literal.track_and_stop(history, algorithm.rows[algorithm.start().spanning], solve)

    order = []
    follow(arm_set, {"name": "track-and-stop", "stop_risk": 0.001}, literal_of)


@pytest.mark.verify
def test_lingame_is_the_literal_one(arm_set):
    options = {"name": "lingame", "stop_risk": 0.001, "sigma": 1.2}
    follow(arm_set, options, lambda history, _: literal.lingame(history, sigma=1.2))


def phases_of(arm_set, name, risk):
    _, endings = played(arm_set, {"name": name, "stop_risk": risk}, 8, log := PhaseLog(8, 7, 10**7))
    for counts, sums, chosen in zip(*log.phases(), endings.recommended, strict=True):
        yield [phase for phase in zip(counts, sums, strict=True) if phase[0].any()], chosen


def test_rage_is_the_literal_one(arm_set):
    for phases, chosen in phases_of(arm_set, "rage", 0.05):
        wanted, survivors = literal.rage(arm_set, phases, 0.05)
        assert survivors == [chosen]
        np.testing.assert_allclose([counts for counts, _ in phases], wanted, atol=1)


def test_adjacent_rage_stops_by_the_test_of_its_proof(arm_set):
    for phases, chosen in phases_of(arm_set, "adjacent-rage", 0.01):
        answers = list(literal.adjacent_rage_answers(arm_set, phases, 0.01))
        assert len(answers) > 2 and answers == [None] * (len(answers) - 1) + [chosen]


@pytest.mark.parametrize(
    ("algorithm", "rounds"),
    [
        ({"name": "tracking", "design": "uniform"}, 8800),
        ({"name": "track-and-stop"}, 1450),
        ({"name": "lingame"}, 3400),
    ],
)
@pytest.mark.verify
def test_the_published_mean_rounds(algorithm, rounds):
    """Wang, Tzeng and Proutiere (2021), read from their figure."""
    found = adjbai.error_probability(*PUBLISHED, 10**7, algorithm | {"stop_risk": 0.01}, trials=400)
    assert found.rounds == pytest.approx(rounds, rel=0.2) and found.stopped == 1


def test_the_lower_bound():
    algorithm = {"name": "rage", "stop_risk": 0.01}
    facts = simulation(PUBLISHED[0], "custom", 10**7, algorithm=algorithm, theta=PUBLISHED[1], noise=3).facts
    assert facts.least_rounds == pytest.approx(2 * 9 * 111.125 * np.log(1 / 0.024), rel=1e-4)


def test_only_the_proven_threshold_survives_a_long_theta():
    """The ridge pulls both means toward 0, and the arm with fewer pulls more."""
    algorithm = {"name": "tracking", "weights": [3, 1], "stop_risk": 0.05}
    heuristic, proven = (
        adjbai.error_probability(np.eye(2), [100, 101], 10**6, algorithm | {"threshold": one}, trials=500)
        for one in ("heuristic", "proven")
    )
    assert heuristic.error > 0.3 and proven.error < 0.05 and proven.stopped == 1


def test_the_proven_threshold_needs_only_the_differences_to_be_spanned():
    arm_set = adjbai.ArmSet(np.eye(3), candidates=[[1, 0, 1], [0, 1, 1]])
    algorithm = {"name": "tracking", "stop_risk": 0.05, "threshold": "proven"}
    found = adjbai.error_probability(arm_set, [1, 0, 0.3], 10**5, algorithm, trials=100)
    assert (found.stopped, found.error, found.allocation[2]) == (1, 0, 0)


@pytest.mark.parametrize("name", ["rage", "adjacent-rage"])
@pytest.mark.parametrize("T", [7, 33, 100])
def test_a_phase_that_does_not_fit_spends_the_cap(name, T):
    found = adjbai.error_probability(*PUBLISHED, T, name, trials=20)
    assert (found.rounds, found.stopped) == (T, 0) and "100% of the trials used all T" in found.note


def test_a_threshold_without_a_risk_is_refused():
    with pytest.raises(adjbai.InputError, match="needs a `stop_risk`"):
        adjbai.error_probability(*PUBLISHED, 100, {"name": "top-two", "threshold": "proven"})


def test_algorithms_without_a_risk_mean_what_older_stores_recorded():
    assert as_algorithm("top-two").meaning == {"name": "top-two", "sigma": 1.0, "ridge": 1.0}


@pytest.mark.verify
def test_annealing_finds_the_true_risk_far_below_the_nominal_one():
    algorithm = {"name": "tracking", "design": "uniform", "stop_risk": 1e-8}
    found = adjbai.error_probability(np.eye(2), [0.5, 0], 10**7, algorithm, precision=0.2)
    expected = literal.log_error_of_two_arms_in_turn([0.5, 0], 1e-8, 10_000, np.random.default_rng(0))
    assert found.method == "annealing" and found.log_error_low < expected < found.log_error_high < -25


def test_lingame_does_not_depend_on_where_its_arrays_lie_in_memory(monkeypatch):
    theta = 0.1 * np.random.default_rng(4).normal(size=(3, 2))
    rows = families.circle(12)

    def pulls():
        cell, record = simulation(rows, "custom", 203, algorithm="lingame", theta=theta), Pulls()
        play(cell.algorithm, FreshRewards(cell.instances[0], 1000, np.random.default_rng(0)), [record])
        return [pulled for pulled, _ in record.trials]

    apart, start = pulls(), LinGame.start

    def start_side_by_side(self):
        state = start(self)
        block = np.zeros(state.totals.size + len(rows))
        totals, weights = np.split(block, [state.totals.size])
        return state._replace(totals=totals.reshape(state.totals.shape), weights=weights)

    monkeypatch.setattr(LinGame, "start", start_side_by_side)
    np.testing.assert_array_equal(pulls(), apart)
