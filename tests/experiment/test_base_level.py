import itertools

import numpy as np
import pandas as pd
import pytest

import adjbai

AMOUNTS = {
    "flag": [[0], [1]],
    "dose": [[1], [2], [3]],
    "flags": [[0, 0], [1, 0], [0, 1], [1, 1]],
    "dose and flag": list(itertools.product([1, 2, 3], [0, 1])),
    "coded": list(itertools.product([-1, 1], repeat=3)),
    "nearly in line": [[0.2, 1.4], [-0.3, 1.4], [1.2, 1], [-1.5, 0]],
}


@pytest.mark.parametrize("arms", AMOUNTS.values(), ids=AMOUNTS)
def test_a_base_level_does_not_crown_the_largest_arm(arms):
    table, chances = (
        pd.DataFrame(arms).add_prefix("x"),
        0.3 - np.dot(arms, [0.03, 0.05, 0.04][: len(arms[0])]),
    )
    plan = adjbai.assign(table, 100_000, seed=0, assume_linear=True)
    rewards = np.random.default_rng(0).binomial(1, chances[plan.arm.cat.codes])
    result = adjbai.analyze(table, plan.assign(reward=rewards), plan=plan, assume_linear=True)
    assert (result.best, result.decided) == (str(chances.argmax()), True)
    np.testing.assert_allclose(result.estimates.estimate, chances, atol=0.015)
    experiment = adjbai.Experiment(table, 100_000, seed=0, assume_linear=True)
    assert [experiment.next_arm().arm for _ in range(50)] == plan.arm[:50].tolist()


@pytest.mark.parametrize(
    "arms",
    [
        [[1, 0], [0, 1], [0.995, 0.1]],
        [[1, 0], [0, 1], [-1, 0.2], [0.1, -0.3]],
        adjbai.ArmSet(AMOUNTS["dose"]),
        adjbai.read_arms(AMOUNTS["flags"], intercept=False),
    ],
)
def test_the_papers_model_is_kept_where_it_is_meant_or_can_be_checked(arms):
    weights = adjbai.optimal_design(getattr(arms, "arms", arms)).weights
    pulls = adjbai.assign(arms, 1000, seed=0, assume_linear=True).arm.value_counts(sort=False)
    assert pulls.tolist() == adjbai.round_design(weights, 1000).tolist()


def test_a_log_that_cannot_show_the_base_level_names_the_option():
    with pytest.raises(adjbai.InputError, match="--no-intercept"):
        adjbai.analyze(AMOUNTS["dose"], {"arm": [2, 2], "reward": [0, 1]}, assume_linear=True)


def test_a_negative_chance_of_a_sale_is_a_misfit():
    rng = np.random.default_rng(0)
    log = {"arm": rng.integers(2, size=2000), "reward": rng.binomial(1, 0.2, 2000)}
    result = adjbai.analyze([[1, 0], [0, 1], [0.707, 0.707], [-1, 0]], log, assume_linear=True)
    assert not result.decided
    assert "does not fit the rewards of 3" in result.warnings[0]
