"""A new kind of noise needs only its law."""

import numpy as np
import pytest
from scipy import stats

import adjbai
from adjbai.core.bandit.law import LAWS, RewardLaw
from tests.oracles.step_plugins import InTurn

CHANCE, JUMP = 0.2, 2.5  # The noise is 2 in one pull of five and otherwise −½, so its variance is 1.


def skewed(scales, baseline):
    return RewardLaw(deviations=0 * scales, jumps=JUMP * scales, scales=JUMP * scales, chance=CHANCE)


def exact_log_error(gap, pulls):
    heads = np.arange(pulls + 1)
    behind = stats.binom.logsf(np.floor(heads + gap * pulls / JUMP), pulls, CHANCE)
    return np.logaddexp.reduce(stats.binom.logpmf(heads, pulls, CHANCE) + behind)


@pytest.mark.parametrize(
    ("algorithm", "method", "gap", "tolerance"),
    [
        ("adjacent-bai", "plain", 0.213, 0.1),
        ("adjacent-bai", "importance", 1.213, 0.1),
        ("adjacent-bai", "annealing", 1.213, 0.3),
        (InTurn, "plain", 0.213, 0.1),
    ],
)
def test_every_estimator_follows_a_new_law(monkeypatch, algorithm, method, gap, tolerance):
    monkeypatch.setitem(LAWS, "rademacher", skewed)
    found = adjbai.error_probability(
        np.eye(2), [gap, 0], 200, algorithm, method=method, noise_kind="rademacher"
    )
    assert found.log_error == pytest.approx(exact_log_error(gap, 100), abs=tolerance)
