"""The exact errors against which `python -m benchmarks gallery` judges annealing must be right."""

import math

import pytest
from scipy import stats

from tests.oracles.later_gallery import IN_PHASES, IN_STEPS, eased

TRIALS = 40_000


@pytest.mark.verify
@pytest.mark.parametrize("case", IN_PHASES + IN_STEPS, ids=lambda case: case.name)
def test_an_exact_error_agrees_with_plain_trials_at_smaller_gaps(case):
    assert math.log(1e-100) < case.exact() < math.log(1e-6)
    easier = (eased(case, factor) for factor in (0.4, 0.25, 0.15, 0.08))
    easy, error = next((one, error) for one in easier if (error := math.exp(one.exact())) > 0.01)
    found = easy.measure(method="plain", trials=TRIALS)
    assert stats.binomtest(found.failures, TRIALS, error).pvalue > 1e-4
