"""``check_algorithm`` passes sound algorithms, and names the rule that a faulty one breaks."""

from pathlib import Path

import numpy as np
import pytest

import adjbai
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS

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
            "pries": 0 * sums + bandit._source.instance.base,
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
