"""Users' own algorithms, families and environments, and the conformance check."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtr

import adjbai
from adjbai.core.algorithms.base import estimated_places
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS
from adjbai.core.study.grid import Grid
from adjbai.inputs.study_file import load_study
from tests.cells import simulation
from tests.local_study import local_results

EXAMPLE = Path(__file__).parents[3] / "examples" / "plugins"


@pytest.mark.parametrize("name", [*PRESETS, *ALGORITHMS])
def test_built_in_algorithms_conform(name):
    adjbai.check_algorithm(name)


@pytest.mark.parametrize("name", ["Playoff", "LeaderAndChallenger"])
def test_the_examples_conform(name, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    adjbai.check_algorithm(f"mine:{name}", T=40)


class Faulty(adjbai.Algorithm):
    def __init__(self, problem, *, fault: str):
        super().__init__(problem)
        self.fault, self.memory = fault, 0
        self.require_budget(10**6 * (fault == "refuses"), "this fault")

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        sums = bandit.play(np.full(arms, self.budget // arms + (self.fault == "overspends"))).sums
        self.memory = self.memory + sums
        if self.fault == "scribbles":
            self.arm_set.design("g").weights[0] = 0
        scores = {
            "unseeded": sums + np.random.default_rng().normal(0, 9, sums.shape),
            "pries": 0 * sums + bandit._instance.base,
            "remembers": self.memory,
            "pools": 0 * sums + sums.mean(axis=0),
        }.get(self.fault, sums)
        return scores.argmax(axis=1) + arms * (self.fault == "invalid")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("overspends", "of a budget of 200"),
        ("invalid", "must return a row number"),
        ("unseeded", "same seed"),
        ("pries", "changed with θ"),
        ("remembers", "earlier batches"),
        ("scribbles", "read-only"),
        ("pools", "other trials"),
        ("refuses", "nothing was checked"),
    ],
)
def test_the_check_names_the_broken_rule(fault, message):
    faulty = type("Faulty", (Faulty,), {})  # a class that has leaked once is refused from then on
    adjbai.check_algorithm({"name": faulty, "fault": "none"})
    with pytest.raises(AssertionError, match=message):
        adjbai.check_algorithm({"name": faulty, "fault": fault})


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
    shares, _ = simulation(np.eye(2), "hard-pair", 24, 0.1, InTurn)._first_half()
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


@pytest.fixture
def study(tmp_path):
    path = shutil.copytree(EXAMPLE, tmp_path / "plugins") / "study.toml"
    path.write_text(path.read_text().replace("[100, 200, 400]", "[12, 300]").replace("1_000", "128"))
    return path


def test_a_study_carries_its_plug_ins_with_it(study):
    loaded = load_study(study)
    shutil.rmtree(study.parent)
    results = local_results(loaded)
    assert results["environment"].values.tolist() == ["fading(novelty=0)", "fading(novelty=2)"]
    np.testing.assert_allclose(results["gap"], 0.2)
    calm = results["error"].sel(environment="fading(novelty=0)")
    assert calm.sizes["algorithm"] == 3
    assert (calm.sel(T=300) < calm.sel(T=12) - 0.15).all()


def test_a_changed_file_changes_the_meaning_of_its_plug_ins_alone(study):
    before = Grid(load_study(study)).meanings()
    assert Grid(load_study(study)).meanings() == before
    module = study.with_name("mine.py")
    module.write_text(module.read_text().replace("-10 *", "-20 *"))
    after = Grid(load_study(study)).meanings()
    for axis in ("arm_set", "algorithm", "environment"):
        for label, meaning in after[axis].items():
            assert (meaning == before[axis][label]) == (label == "adjacent-bai")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mine:Playoff", "mine:Playof", "cannot load 'mine:Playof'"),
        ("mine:Playoff", "mine:ellipse", "not a subclass of adjbai.Algorithm"),
        ("optimism", "optimsm", "Did you mean 'optimism'"),
        ("mine:ellipse", "yours:ellipse", "No module named 'yours'"),
    ],
)
def test_mistakes_in_the_study_are_named(study, old, new, message):
    study.write_text(study.read_text().replace(old, new))
    with pytest.raises(adjbai.InputError, match=message):
        load_study(study)


def test_the_manuals_code_runs(capsys):
    manual = (EXAMPLE.parents[1] / "docs" / "plugins.md").read_text()
    exec("".join(re.findall(r"```python(.*?)```", manual, re.DOTALL)), {})
    assert 0 < float(capsys.readouterr().out) < 0.4
