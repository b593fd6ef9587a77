"""The interface for users' own algorithms."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtr

import adjbai
from adjbai.core.algorithms.scores import estimated_places
from tests.cells import allocation_in_first_half

EXAMPLE = Path(__file__).parents[3] / "examples" / "plugins"


class InTurn(adjbai.RoundByRound):
    """Arm 0 for ten rounds and then arm 1 for ten. Some trials go on to a pull that they ignore."""

    def trial(self, rng):
        sums = [0.0, 0.0]
        for arm in [0] * 10 + [1] * 10:
            sums[arm] += yield arm
        if rng.random() < 0.5:
            yield 0
        return int(sums[1] > sums[0])


def test_round_by_round_meets_each_rounds_parameter():
    theta = np.array([[0.3, -9.0]] * 10 + [[9.0, 0.1]] * 10 + [[0.0, 0.0]])
    estimate = adjbai.error_probability(np.eye(2), theta, algorithm=InTurn, trials=10_000)
    assert estimate.error == pytest.approx(ndtr(-2 / 20**0.5), abs=0.015)


class KeepsStateInSelf(adjbai.RoundByRound):
    def __init__(self, problem):
        super().__init__(problem)
        self.sums, self.played = np.zeros(2), 0

    def trial(self, rng):
        while self.played < self.budget:
            reward = yield self.played % 2
            self.sums[self.played % 2] += reward
            self.played += 1
        return self.sums.argmax()


def test_trials_do_not_share_what_they_keep_in_self():
    estimate = adjbai.error_probability(np.eye(2), [0.2, 0], 20, KeepsStateInSelf, trials=4000)
    assert estimate.error == pytest.approx(ndtr(-2 / 20**0.5), abs=0.025)


@pytest.mark.parametrize("huge", [np.inf, 1e18])
def test_places_beside_huge_scores(huge):
    scores = np.tile([-huge, 1e-3, 2e-3, 0, 0, huge, huge, np.nan], (1000, 1))
    found = adjbai.places(scores, rng := np.random.default_rng(0), ~np.isnan(scores))
    np.testing.assert_allclose(found.mean(axis=0), [6, 3, 2, 4.5, 4.5, 0.5, 0.5, 7], atol=0.06)
    assert adjbai.places(scores[0, :3], rng).tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match="NaN"):
        adjbai.places(scores, rng)


def test_rounding_errors_break_no_tie():
    scores = np.tile([1e-17, 0, 0.1 + 0.2, 0.3], (1000, 1))
    found = estimated_places(scores, np.random.default_rng(0), np.ones(scores.shape, bool))
    np.testing.assert_allclose(found.mean(axis=0), [2.5, 2.5, 0.5, 0.5], atol=0.06)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda bandit: bandit.play([2.5, 2.5]), "counts must be of an integer type"),
        (lambda bandit: bandit.play([1, -1]), "not negative"),
        (lambda bandit: bandit.play(bandit.remaining), r"counts must have the shape \(2,\)"),
        (lambda bandit: bandit.draw([0.5, 0.25, 0.25], 4), "weights must have the shape"),
        (lambda bandit: bandit.draw([np.nan, 1], 4), "sum to 1"),
        (lambda bandit: bandit.draw([0.5, 0.5], 2.5), "rounds must be of an integer type"),
        (lambda bandit: bandit.draw([0.5, 0.5], bandit.remaining[:, None]), "rounds must have the shape"),
    ],
)
def test_batched_mistakes_are_named(mistake, message):
    mistaken = type("Mistaken", (adjbai.Algorithm,), {"run": lambda _, bandit, rng: mistake(bandit)})
    with pytest.raises(ValueError, match=message):
        adjbai.error_probability(np.eye(2), [1, 0], 10, mistaken)


def test_round_by_round_has_a_hard_pair():
    shares, _ = allocation_in_first_half(np.eye(2), 24, InTurn)
    np.testing.assert_allclose(shares, [10 / 12, 2 / 12])


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        (lambda *_: 0, "reward = yield arm"),
        (lambda *_: (yield -1), "must yield a row number"),
        (lambda *_: (yield 0), "must return a row number"),
        (lambda *_: (0 for _ in range(11)), "11 rounds of a budget of 10"),
    ],
)
def test_round_by_round_mistakes_are_named(trial, message):
    mistaken = type("Mistaken", (adjbai.RoundByRound,), {"trial": trial})
    with pytest.raises(ValueError, match=message):
        adjbai.error_probability(np.eye(2), [1, 0], 10, mistaken)


@pytest.mark.filterwarnings("error:.*runs as Python")
def test_the_manuals_code_runs(capsys):
    manual = (EXAMPLE.parents[1] / "docs" / "plugins.md").read_text()
    exec("".join(re.findall(r"```python(.*?)```", manual, re.DOTALL)), {})
    assert 0 < float(capsys.readouterr().out) < 0.4
