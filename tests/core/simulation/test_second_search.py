"""Ways to err that annealing alone would miss. `python -m benchmarks gallery` measures all the cases."""

import numpy as np
import pytest
from scipy import stats

from adjbai.core.estimation.annealing.second_search.mixture import Mixture, Normal
from tests.oracles.gallery import IN_PHASES, IN_STEPS

QUICK = "t-test", "futility", "softmax", "posterior sample", "rare slip"
LONG = (
    "five t-tests",
    "shares by variance",
    "sweep",
    "sweep, 0/1",
    "t-test under drift",
    "t-test on 6 rewards",
    "rare slip in steps",
)
CASES = {case.name: case for case in IN_PHASES + IN_STEPS}


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.verify) for name in LONG)])
def test_a_rule_gets_its_exact_error(name):
    found, exact = CASES[name].measure(), CASES[name].exact()
    assert found.method == "annealing" and found.log_error_low > -np.inf
    assert abs(found.log_error - exact) < max(0.3, 0.015 * -exact)


def test_a_mixture_has_the_density_of_its_draws():
    rng = np.random.default_rng(0)
    clouds = [rng.standard_normal((500, 4)) @ rng.normal(size=(4, 4)) * 0.4 + centre for centre in (1, -2)]
    mixture = Mixture.of([Normal.fitted(cloud, 500) for cloud in clouds], np.array([3, 1]))
    drawn = mixture.drawn(np.zeros(20_000, int), rng)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(clouds[0].T), atol=0.06)
    laws = [stats.multivariate_normal(cloud.mean(axis=0), np.cov(cloud.T, ddof=0)) for cloud in clouds]
    density = 0.75 * laws[0].pdf(drawn) + 0.25 * laws[1].pdf(drawn)
    np.testing.assert_allclose(
        mixture.log_ratio(drawn), np.log(density) - stats.norm.logpdf(drawn).sum(axis=1)
    )
