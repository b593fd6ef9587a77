import numpy as np
from scipy.optimize import nnls

from adjbai.core.geometry.hull.exact import as_integers, in_cone


def test_cone_membership_agrees_with_least_squares_on_small_whole_numbers():
    answers = []
    for rng in np.random.default_rng(0).spawn(300):
        target, *generators = rng.integers(-2, 3, (rng.integers(2, 12), rng.integers(1, 6)))
        generators = np.array(generators)
        answers.append(in_cone(target.astype(object), generators.astype(object)))
        assert answers[-1] == (nnls(generators.T, target)[1] < 1e-9)
    assert 50 < sum(answers) < 250


def test_short_numbers_are_read_as_decimals_and_long_ones_as_doubles():
    assert as_integers(np.array([[0.1], [0.2], [0.3]]), np.arange(3)).tolist() == [[0], [1], [2]]
    assert as_integers(np.array([[1], [1 + 2.0**-50], [2]]), np.arange(3)).tolist() == [[0], [1], [2**50]]
