"""Values at the edge of what Python and NumPy can hold get an answer or a clear error."""

import numpy as np
import pytest

import adjbai


def test_a_number_too_large_for_a_float_is_refused_by_name():
    with pytest.raises(adjbai.InputError, match="T must be"):
        adjbai.error_probability(np.eye(2), [1, 0], T=10**400)
    with pytest.raises(adjbai.InputError, match="delta must be"):
        adjbai.environment("stationary", np.eye(2), 10, 10**400)


def test_a_numpy_boolean_is_an_option_like_pythons():
    given = adjbai.family("factorial", levels=[2, 2], interactions=np.True_)
    np.testing.assert_array_equal(given, adjbai.family("factorial", levels=[2, 2], interactions=True))


@pytest.mark.parametrize("kind", ["worst-drift", "adversary"])
def test_a_baseline_that_leaves_no_room_for_drift_is_named(kind):
    with pytest.raises(adjbai.InfeasibleError, match="baseline of 0 leaves"):
        adjbai.environment(kind, np.eye(2), 100, 0.1, noise_kind="bernoulli", baseline=0)
