import numpy as np
import pytest

from adjbai import InputError
from adjbai.core.geometry.factors import factor_features
from adjbai.core.geometry.families import FAMILIES

EXAMPLES = [
    ("basis", {"d": 4}, (4, 4)),
    ("circle", {"K": 8.0}, (8, 2)),
    ("arc", {"K": 5, "span": 2}, (5, 2)),
    ("soare", {"d": 4, "omega": 0.1}, (5, 4)),
    ("cube", {"d": 5}, (32, 5)),
    ("cross", {"d": 3}, (6, 3)),
    ("top-k", {"d": 6, "k": 2}, (15, 6)),
    ("sphere", {"K": 20, "d": 3}, (20, 3)),
    ("gaussian", {"K": 20, "d": 3, "seed": 4}, (20, 3)),
    ("factorial", {"levels": [2, 3, 4]}, (24, 7)),
    ("factorial", {"levels": [2, 3, 4], "interactions": True}, (24, 18)),
]


@pytest.mark.parametrize(("name", "parameters", "shape"), EXAMPLES)
def test_families_give_distinct_spanning_arms_of_norm_at_most_one(name, parameters, shape):
    arms = FAMILIES[name](**parameters)
    assert np.unique(arms, axis=0).shape == shape
    assert np.linalg.matrix_rank(arms) == shape[1]
    norms = np.linalg.norm(arms, axis=1)
    assert (norms.max() if name == "gaussian" else norms) == pytest.approx(1, abs=1e-15)


def test_angles_are_radians_and_an_arc_includes_its_ends():
    assert FAMILIES["arc"](3, np.pi) == pytest.approx(np.array([[1, 0], [0, 1], [-1, 0]]))
    assert FAMILIES["soare"](3, 0.5)[-1] == pytest.approx([np.cos(0.5), np.sin(0.5), 0])


def test_random_families_follow_their_seed():
    sphere = FAMILIES["sphere"]
    assert (sphere(5, 3) == sphere(5, 3, seed=0)).all()
    assert (sphere(5, 3) != sphere(5, 3, seed=1)).all()


def test_factor_features_span_what_indicators_span():
    codes = np.random.default_rng(0).integers(0, [3, 1, 2, 4], (40, 4))
    cells = [codes[:, [f]] * 4 + codes[:, [g]] == np.arange(16) for f in range(4) for g in range(f)]
    levels = [codes[:, [f]] == np.arange(4) for f in range(4)]
    for interactions, indicators in [(False, np.hstack(levels)), (True, np.hstack(cells))]:
        features = factor_features(codes, interactions)
        ranks = {
            np.linalg.matrix_rank(1.0 * x) for x in (features, indicators, np.hstack([features, indicators]))
        }
        assert len(ranks) == 1


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("cube", {"d": 40}, "too many arms"),
        ("cube", {"d": 10**12}, "too many dimensions"),
        ("top-k", {"d": 500, "k": 250}, "too many arms"),
        ("top-k", {"d": 4, "k": 4}, "less than d"),
        ("circle", {"K": 2}, "K must be at least 3"),
        ("circle", {"K": 7.5}, "whole number"),
        ("arc", {"K": 5, "span": 90}, "radians"),
        ("soare", {"d": 3, "omega": "wide"}, "omega"),
        ("sphere", {"K": 10**6, "d": 100}, "too many numbers"),
        ("gaussian", {"K": 5, "d": 2, "seed": -1}, "seed"),
        ("factorial", {"levels": 3}, "levels must list"),
        ("factorial", {"levels": [2, 1]}, "at least 2"),
        ("factorial", {"levels": [2] * 60}, "too many arms"),
        ("factorial", {"levels": [30, 30], "interactions": True}, "too many dimensions"),
        ("factorial", {"levels": [2, 2], "interactions": "no"}, "true or false"),
    ],
)
def test_bad_parameters_are_named(name, parameters, message):
    with pytest.raises(InputError, match=message):
        FAMILIES[name](**parameters)
