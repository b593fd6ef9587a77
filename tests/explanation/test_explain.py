"""``explain`` finds the ways that an oracle knows, and says only what is true of their trials."""

import sys

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import adjbai

normal = stats.norm


class TwoWays(adjbai.Algorithm):
    """It drops arm 0 if that is unlucky in phase 1, and otherwise picks arm 2 if that is lucky in phase 2."""

    def __init__(self, problem, low=5.0, high=5.2):
        super().__init__(problem)
        self.low, self.high = low, high

    def run(self, bandit, rng):
        is_kept = (bandit.play([100, 100, 100]).sums[:, 0] - 50) / 10 > -self.low
        second = bandit.play(np.c_[100 * is_kept, np.full((bandit.trials, 2), 100)])
        return np.where(is_kept, 2 * (second.sums[:, 2] / 10 > self.high), 1)


class EitherEnd(adjbai.Algorithm):
    """Two kinds of luck lead to the same pulls and the same recommendation."""

    def run(self, bandit, rng):
        z = (bandit.play([100, 100]).sums - [50, 0]) / 10
        return ((z[:, 0] < -2.8) | (z[:, 1] > 2.8)).astype(int)


class Greedy(adjbai.Stepwise):
    def start(self):
        return np.zeros((2, len(self.arm_set)))

    @staticmethod
    def choose(state, t, rng):
        return t % 2 if t < 4 or rng.random() < 0.1 else np.argmax(state[1] / state[0])

    @staticmethod
    def update(state, arm, reward):
        state[0, arm] += 1
        state[1, arm] += reward

    @staticmethod
    def recommend(state, rng):
        return np.argmax(state[1] / state[0])


class InTurn(adjbai.RoundByRound):
    def trial(self, rng):
        sums = [0.0, 0.0]
        for t in range(self.budget):
            sums[t % 2] += yield t % 2
        return int(sums[1] > sums[0] + rng.normal(0, 0.1))


class SharedCoin(adjbai.Algorithm):
    """Its draw has no row for each trial."""

    def run(self, bandit, rng):
        sums = bandit.play([20, 20]).sums
        return np.array([int(rng.random() < 0.2) if lead > 0 else 1 for lead in sums @ [1, -1]])


def two_ways(low, high, **options):
    algorithm = {"name": TwoWays, "low": low, "high": high}
    return adjbai.explain(np.eye(3), [0.5, 0, 0], 600, algorithm, **options)


def test_common_ways_have_their_exact_probabilities():
    why = two_ways(1.5, 2.0, precision=0.03)
    assert why.ways["description"].tolist() == [
        "arm 0 (the best) is unlucky in phase 1 and is dropped; arm 1 is recommended",
        "arm 2 is lucky in phase 2 and is recommended, although the best arm has the higher observed mean",
    ]
    exact = np.log([normal.cdf(-1.5), normal.sf(-1.5) * normal.sf(2.0)])
    np.testing.assert_allclose(why.ways["log_probability"], exact, atol=0.2)
    assert why.ways["recommended"].tolist() == [1, 2]
    algorithm = {"name": TwoWays, "low": 1.5, "high": 2.0}
    estimate = adjbai.error_probability(np.eye(3), [0.5, 0, 0], 600, algorithm, precision=0.03)
    assert logsumexp(why.ways["log_probability"]) == pytest.approx(estimate.log_error)


def test_rare_ways_are_found_and_their_trials_show_them():
    why = two_ways(7.0, 7.1, precision=0.3)
    by_arm = why.ways.groupby("recommended")["log_probability"].agg(logsumexp)
    np.testing.assert_allclose(by_arm, normal.logsf([7.0, 7.1]), atol=0.7)
    dropped = why.erring.isel(trial=why.erring["recommended"] == 1).sel(arm=0)
    assert (dropped["luck"].sel(phase=1) < -7).all()
    assert (dropped["counts"].sel(phase=2) == 0).all()
    assert (dropped["expected"] == 0.5).all()
    assert [why.replay(trial) for trial in range(0, 200, 20)] == why.erring["recommended"][
        ::20
    ].values.tolist()


def test_two_kinds_of_luck_with_one_outcome_are_two_ways():
    ways = adjbai.explain(np.eye(2), [0.5, 0], 200, EitherEnd, precision=0.1).ways
    assert sorted(description.split(" in phase")[0] for description in ways["description"][:2]) == [
        "arm 0 (the best) is unlucky",
        "arm 1 is lucky",
    ]
    np.testing.assert_allclose(ways["share"][:2], 0.5, atol=0.08)


class ManyPhases(adjbai.Algorithm):
    def run(self, bandit, rng):
        return sum(bandit.play([10, 10]).sums for _ in range(20)).argmax(axis=1)


def test_one_way_over_many_phases_is_not_split_by_chance():
    ways = adjbai.explain(np.eye(2), [0.5, 0], 400, ManyPhases, precision=0.3).ways
    assert len(ways) == 1


def test_symmetric_ways_are_told_in_one_sentence():
    why = adjbai.explain(np.eye(6), 0.5 * np.eye(6)[0], 3000, "uniform", precision=0.2)
    assert sorted(why.ways["recommended"][why.ways["pattern"] == 0]) == [1, 2, 3, 4, 5]
    assert "is unlucky in phase 1; one of arms 1 to 5 is lucky in phase 1 and is recommended" in str(why)


def test_drift_is_blamed_and_luck_is_not():
    why = adjbai.explain(np.eye(3), [[-0.4, 0.4, 0.1], [1.6, 0.3, 0]], 8000, "sequential-halving")
    assert why.ways["description"][0] == (
        "drift puts arm 1 ahead of the best arm in phase 1; arm 0 (the best) is dropped after phase 1; "
        "arm 1 is recommended"
    )


class PooledMeans(adjbai.Algorithm):
    def run(self, bandit, rng):
        first = bandit.play(np.full(2, self.budget // 4))
        second = bandit.play(np.array([self.budget // 2, 0]))
        return ((first.sums + second.sums) / (first.counts + second.counts)).argmax(axis=1)


def test_drift_is_blamed_where_the_best_arm_leads_in_every_round():
    why = adjbai.explain(np.eye(2), [[0.9, 0.6], [-0.6, -0.9]], 8000, PooledMeans)
    assert why.ways["description"].tolist() == [
        "drift makes arm 1 look better than the best arm, given when each is pulled; arm 1 is recommended"
    ]


def test_luck_is_named_where_drift_alone_does_not_mislead():
    why = adjbai.explain(
        np.eye(2), np.repeat([[0, 0.1], [0.2, 0]], 200, axis=0), None, ManyPhases, trials=500
    )
    assert why.ways["description"][0].startswith("drift puts arm 1 ahead of the best arm in phases 1 to 10")
    assert "unlucky" in why.ways["description"][0]


@pytest.mark.parametrize(
    ("noise_kind", "noise"), [("gaussian", 0.1), ("gaussian", 0.0), ("rademacher", 0.3), ("bernoulli", 1.0)]
)
def test_usual_luck_has_mean_0_and_variance_1_under_drift(noise_kind, noise):
    theta = (
        np.tile([[0.95, 0.1, 0.5, 0.4], [0.1, 0.9, 0.45, 0.9]], (5, 1)) + np.linspace(0, 0.04, 10)[:, None]
    )
    options = {"noise_kind": noise_kind, "trials": 100} | ({} if noise == 1 else {"noise": noise})
    usual = adjbai.explain(np.eye(4), theta, 400, "sequential-halving", method="plain", **options).usual
    luck = usual["luck"].values[usual["counts"].values > 0]
    assert abs(luck.mean()) < 0.1
    assert luck.var() == pytest.approx(1, abs=0.13)
    np.testing.assert_allclose(usual["expected"].sel(phase=1), np.tile(theta[:5].mean(axis=0), (200, 1)))


def test_candidates_are_recommended_and_arms_are_lucky():
    X = adjbai.ArmSet(np.eye(3), candidates=[[1, 1, 0], [0, 1, 1]], noise_scales=[1, 1, 3])
    why = adjbai.explain(X, [0.9, 0, 0], 300, "uniform", precision=0.2)
    assert why.ways["description"][0].startswith("candidate 1 is recommended; arm 2 is lucky in phase 1")
    assert why.usual["luck"].std().item() == pytest.approx(1, abs=0.1)


def test_expected_means_follow_the_link_and_the_offsets():
    options = {"link": "logistic", "noise_kind": "bernoulli", "offsets": [0, 0.3], "trials": 500}
    why = adjbai.explain(np.eye(2), [1, 0], 100, "uniform", **options)
    np.testing.assert_allclose(why.erring["expected"].mean(["trial", "phase"]), [1 / (1 + np.exp(-1)), 0.8])
    assert why.ways["description"][0].startswith("arm 1 (the best)")


def calls_of(function, action):
    calls = []
    sys.setprofile(
        lambda frame, event, _: calls.append(event == "call" and frame.f_code is function.__code__)
    )
    try:
        return action(), sum(calls)
    finally:
        sys.setprofile(None)


def test_a_compiled_step_algorithm_is_replayed_in_its_own_python():
    why = adjbai.explain(np.eye(2), [0.5, 0], 60, Greedy, trials=1000)
    assert "rounds" in why.ways["description"][0]
    assert (why.erring["counts"].sum(["phase", "arm"]) == 60).all()
    for trial in range(0, why.erring.sizes["trial"], 10):
        assert calls_of(Greedy.update, lambda trial=trial: why.replay(trial)) == (1, 60)


class Racing(Greedy):
    compiled = False

    @staticmethod
    def choose(state, t, rng):
        return t % 2

    @staticmethod
    def stop(state, t):
        return t > 0 and t % 2 == 0 and abs(state[1, 0] - state[1, 1]) > 4


def test_the_stretches_of_an_algorithm_that_stops_follow_its_trials_and_not_the_cap():
    why = adjbai.explain(np.eye(2), [0.3, 0], 100_000, Racing, trials=300)
    assert why.usual.sizes["phase"] >= 12
    assert why.usual["counts"].sel(phase=1).sum("arm").max() < 5
    assert why.replay(0) == 1


def test_a_round_by_round_algorithm_is_explained():
    why = adjbai.explain(np.eye(2), [0.3, 0], 200, InTurn, trials=300)
    assert "arm 0 (the best) is unlucky in rounds" in why.ways["description"][0]
    assert why.replay(0) == 1
    assert not why.note


def test_trials_that_depend_on_their_batch_are_found_alone():
    why = adjbai.explain(np.eye(2), [2, 0], 40, SharedCoin, trials=500)
    assert why.ways["description"][0] == (
        "no arm has marked luck; arm 1 is recommended, although the best arm has the higher observed mean"
    )
    assert {why.replay(trial) for trial in range(why.erring.sizes["trial"])} == {1}


def test_without_errors_it_says_so():
    why = adjbai.explain(np.eye(2), [1, 0], 100, "uniform", noise=0, trials=1000)
    assert (len(why.ways), why.erring.sizes["trial"], str(why)) == (0, 0, "No erring trial was found.")
    assert len(why.figure().axes) == 3
    with pytest.raises(adjbai.InputError, match="no trial 0 among 0 erring trials"):
        why.replay(0)


def test_the_figure_shows_the_trials_luck():
    why = two_ways(1.5, 2.0, precision=0.2)
    _, _, _, usual, first, second, *_ = why.figure().axes

    def greatest_luck(axes):
        values = np.concatenate([line.get_ydata() for line in axes.lines])
        return values[np.nanargmax(np.abs(values))]

    assert abs(greatest_luck(usual)) < 0.3
    assert greatest_luck(first) == pytest.approx(-normal.pdf(1.5) / normal.sf(1.5), abs=0.1)
    assert greatest_luck(second) == pytest.approx(normal.pdf(2.0) / normal.sf(2.0), abs=0.1)
