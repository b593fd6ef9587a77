import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import adjbai
from adjbai import InputError, RunError, adjacency, complexity, optimal_design
from adjbai.core.design.directions import Differences
from adjbai.core.design.solver import interior_point
from adjbai.core.geometry import families
from tests.oracles.design import differences, elfving_value, exact_worst_variance, sdp_value, worst_variance


def random_arms(seed):
    """Gaussian, lattice, unevenly long, polynomial and off-centre sets, in turn."""
    random = np.random.default_rng(seed)
    d = random.integers(2, 7)
    shape = (random.integers(d + 2, 5 * d), d)
    return [
        random.normal(size=shape),
        np.vstack([np.eye(d), random.integers(-1, 2, size=shape)]),
        random.normal(size=shape) * random.lognormal(size=(shape[0], 1)),
        np.vander(np.linspace(-1, 1, shape[0]), d),
        random.normal(size=shape) + 3,
    ][seed % 5]


def check(arms, vectors, kind=None, gap=1e-7, **options):
    """Checks the sparse design and the default one, whose gap may be ``gap``, and returns the default."""
    sparse = optimal_design(arms, kind, sparse=True, **options)
    design = optimal_design(arms, kind, **options)
    rank = np.linalg.matrix_rank(arms)
    assert np.count_nonzero(sparse.weights) <= rank * (rank + 1) // 2 + 1
    check_certificate(sparse, arms, vectors, 1e-7)
    check_certificate(design, arms, vectors, gap)
    return design


def check_certificate(design, arms, directions, gap):
    assert design.weights.min() >= 0
    assert design.weights.sum() == pytest.approx(1, abs=1e-12)
    assert design.weights[design.weights > 0].min() > 1e-7
    assert design.value == pytest.approx(worst_variance(arms, design.weights, directions), rel=1e-9)
    assert design.value * (1 - gap) <= design.lower_bound <= design.value


@pytest.mark.parametrize(
    ("arms", "adjacent", "xy"),
    [
        (np.eye(2), 4, 4),
        (np.eye(7), 14, 14),
        (families.circle(12), 8 * np.sin(np.pi / 12) ** 2, 8),
        (np.sign(families.cube(6)), 4, 24),
        (families.cross(5), 10, 20),
        ((families.cube(4) > 0) * 1.0, 2.5, 12),
        (families.top_k(6, 2), 7.5, 15),
        (families.soare(10, 0.1), 20, 20),
        (families.factorial([2, 2, 2, 2], interactions=True), 24, 24),
        (families.arc(16, 1.5 * np.pi), 2.097887, 8),
        (np.vander(np.linspace(-1, 1, 21), 3), 4.036521, 6.25),
        (np.array([[1.0], [3.0], [2.0]]), 4 / 9, 4 / 9),
        (np.array([[0.0, 0.0], [1.0, 2.0]]), 1, 1),
    ],
)
def test_known_values(arms, adjacent, xy):
    edges = differences(arms, adjacency(arms).edges)
    rank = np.linalg.matrix_rank(arms)
    for kind, directions, value in [
        ("adjacent", edges, adjacent),
        ("xy", differences(arms), xy),
        ("g", arms, rank),
    ]:
        design = check(arms, directions, kind)
        assert design.value == pytest.approx(value, rel=3e-7)
    assert complexity(arms, 0.1) == pytest.approx(100 * adjacent, rel=3e-7)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_semidefinite_program(seed):
    arms = random_arms(seed)
    directions = differences(arms, adjacency(arms).edges)
    design = check(arms, directions)
    assert design.value == pytest.approx(sdp_value(arms, directions), rel=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_one_direction_meets_elfvings_theorem_though_the_optimum_is_singular(seed):
    arms = random_arms(seed)
    direction = arms[:1] - arms[1:2]
    design = check(arms, direction, directions=direction)
    assert design.lower_bound * (1 - 1e-9) <= elfving_value(arms, direction[0]) <= design.value * (1 + 1e-9)


def test_differences_within_subsets_are_certified():
    for seed in range(300):
        arms = families.soare(10, 0.1) if seed % 3 == 0 else random_arms(seed)
        random = np.random.default_rng(seed)
        subset = random.permutation(len(arms))[: random.integers(3, 6)]
        pairs = subset[np.transpose(np.triu_indices(len(subset), 1))]
        check(arms, differences(arms, pairs), directions=Differences(pairs))


def test_arms_outside_the_directions_get_exact_zeros():
    design = optimal_design(np.eye(5), directions=[1, -1, 0, 0, 0])
    assert design.weights == pytest.approx([0.5, 0.5, 0, 0, 0], abs=1e-9)
    assert not design.weights[2:].any()


def test_a_tiny_weight_stays_where_a_direction_needs_it():
    design = optimal_design(np.eye(2), directions=[1, 1e-7])
    assert design.weights[1] > 0
    assert design.value == pytest.approx((1 + 1e-7) ** 2, rel=1e-8)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["adjacent", "xy", "g"])
def test_the_value_survives_maps_copies_and_reordering(seed, kind):
    arms, random = random_arms(5 * seed), np.random.default_rng(seed)
    d = arms.shape[1]
    embedded = arms @ random.normal(size=(d, d + 2)) * 10.0 ** random.integers(-12, 13, size=d + 2)
    changed = random.permutation(np.vstack([embedded, embedded[:3]]))
    assert optimal_design(changed, kind).value == pytest.approx(optimal_design(arms, kind).value, rel=1e-7)


@pytest.mark.parametrize("offset", [1e3, 1e7, 1e10])
def test_the_value_is_exact_for_arms_far_from_the_origin(offset):
    arms = np.random.default_rng(0).normal(size=(9, 3)) + offset
    design = optimal_design(arms, "xy")
    assert design.value == pytest.approx(exact_worst_variance(arms, design.weights, None), rel=1e-7)
    assert optimal_design(arms, "g").value == pytest.approx(3, rel=1e-7)


@pytest.mark.parametrize(
    "arms",
    [families.sphere(900, 3), families.gaussian(700, 8), families.top_k(10, 3), families.soare(70, 0.1)],
    ids=["sphere", "gaussian", "top-k", "soare"],
)
def test_working_sets_miss_no_direction(arms):
    check(arms, differences(arms), "xy")
    check(arms, arms, "g")


@pytest.mark.parametrize("kind", ["adjacent", "xy", "g"])
def test_symmetric_sets_need_no_search(kind, monkeypatch):
    arms = families.top_k(9, 3)
    directions = (
        arms if kind == "g" else differences(arms, adjacency(arms).edges if kind == "adjacent" else None)
    )
    monkeypatch.delattr(interior_point, "solve")
    design = check(arms, directions, kind)
    assert design.lower_bound == pytest.approx(worst_variance(arms, np.full(84, 1 / 84), directions))


@pytest.mark.parametrize("noise", 10.0 ** -np.arange(2, 13, 2))
def test_the_bound_holds_on_nearly_symmetric_sets(noise):
    arms = families.cube(7) + noise * np.random.default_rng(0).normal(size=(128, 7))
    # The default spends what the certificate allows on keeping the weights even.
    check(arms, differences(arms), "xy", gap=1e-6)
    assert check(arms, arms, "g", gap=1e-6).lower_bound <= 7 * (1 + 1e-14)


def test_a_large_factorial_keeps_even_weights():
    arms = families.factorial([2] * 10, interactions=True)[:, :40]
    check(arms, arms, "g")
    design = optimal_design(arms, "g", sparse=True)
    assert design.value == pytest.approx(40)
    assert design.weights[design.weights > 0].min() > 1e-4


def test_xy_never_holds_all_differences():
    arms = families.sphere(2000, 10)
    tracemalloc.start()
    optimal_design(arms, "xy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # the differences alone would take 160 MB


def test_designs_repeat_exactly_and_pickle():
    arms = families.sphere(300, 4)
    first, second = optimal_design(arms, "xy"), pickle.loads(pickle.dumps(optimal_design(arms, "xy")))
    assert np.array_equal(first.weights, second.weights)
    assert (first.value, first.lower_bound) == (second.value, second.lower_bound)


def test_a_solve_that_falls_short_is_an_error(monkeypatch):
    solve = interior_point.solve
    monkeypatch.setattr(
        interior_point, "solve", lambda arms, directions, _, *rest: solve(arms, directions, 0.1, *rest)
    )
    with pytest.raises(RunError, match="could not be certified"):
        optimal_design(random_arms(0), "xy")


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        (np.eye(3), {"kind": "d"}, "unknown design 'd'"),
        (np.eye(3), {"kind": "g", "directions": np.eye(3)}, "not both"),
        (np.eye(3), {"directions": np.eye(2)}, "rows of 3 numbers"),
        (np.eye(3), {"directions": [0, 0, 0]}, "differ from zero"),
        (np.eye(3), {"directions": [0, np.nan, 0]}, "NaN"),
        (np.eye(3), {"directions": [0, 1e-170, 0]}, "too short"),
        (np.eye(3)[:2], {"directions": np.eye(3)}, "direction 2 .* no combination"),
        (np.ones((3, 2)), {}, "one distinct arm"),
        (families.gaussian(5001, 100), {}, "too many arms in a design"),
        (families.gaussian(50_001, 6), {"kind": "xy"}, "too many arms for an XY design"),
    ],
)
def test_bad_input_is_named(arms, options, message):
    with pytest.raises(InputError, match=message):
        optimal_design(arms, **options)


def test_what_a_rotation_leaves_of_zeros_is_no_dimension():
    arms = np.column_stack([families.cross(2), [1e-16, -1e-16, 2e-16, 0]])
    assert optimal_design(arms).value == pytest.approx(4)
    assert optimal_design(arms, "g").value == pytest.approx(2)
    assert complexity(arms, 1, tolerance=1e-6) == pytest.approx(4)


@pytest.mark.parametrize("count", [4, 8])
def test_the_graph_of_other_arms_is_refused(count):
    with pytest.raises(InputError, match=f"adjacency of {count} arms"):
        optimal_design(families.circle(6), graph=adjacency(families.circle(count)))


def test_a_singular_optimum_is_certified():
    arms = np.loadtxt(Path(__file__).with_name("singular-optimum.txt"))
    members = np.array([2, 4, 6, 7, 8, 10, 11, 15])
    pairs = members[np.argwhere(np.tri(len(members), k=-1))]
    design = adjbai.optimal_design(arms, directions=Differences(pairs))
    assert design.lower_bound == pytest.approx(16, rel=1e-6)
    assert design.value == pytest.approx(16, rel=1e-6)


def test_two_arms_of_unequal_noise_are_weighed_in_proportion_to_it():
    design = optimal_design(np.eye(2) / [[1], [3]], directions=Differences(points=np.eye(2)))
    assert design.weights == pytest.approx([0.25, 0.75])
    assert design.value == pytest.approx((1 + 3) ** 2)


@pytest.mark.parametrize("pairs", [None, np.array([[0, 1]])])
def test_only_the_differences_of_other_points_need_lie_in_the_span(pairs):
    arms = np.eye(3)[:2]
    assert optimal_design(arms, directions=Differences(pairs, arms + np.eye(3)[2])).value == pytest.approx(4)
    with pytest.raises(InputError, match="no combination"):
        optimal_design(arms, directions=Differences(pairs, np.eye(3)[1:]))
