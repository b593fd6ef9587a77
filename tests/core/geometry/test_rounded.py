"""Rounded coordinates give the hull of what was rounded, and exact or scattered ones lose nothing."""

import numpy as np
import pytest

from adjbai import ArmSet, adjacency
from adjbai.core.geometry.digits import rounding_of
from adjbai.core.geometry.families import circle, cube, factorial, gaussian, soare, sphere, top_k
from adjbai.core.geometry.hull import rays, standards, vertices
from tests.oracles import geometry as oracle
from tests.oracles.geometry import grid, rotation


def printed(style, dtype=float):
    return lambda arms: np.char.mod(style, arms.astype(dtype).astype(float)).astype(float)


SAVES = {
    **{style: printed(style) for style in ("%.4f", "%.5f", "%.6f", "%.8f", "%.11f", "%.14f")},
    **{style: printed(style) for style in ("%.5g", "%.6g", "%.8g", "%.13g")},
    "single": lambda arms: arms.astype(np.float32),
    "single, shortest": lambda arms: arms.astype(np.float32).astype(str).astype(float),
    **{f"single, {style}": printed(style, np.float32) for style in ("%.8f", "%.9g", "%.15g")},
}
POLYTOPES = {
    "cube": cube(4),
    "hypersimplex": top_k(5, 2),
    "factorial": factorial([2, 3, 3]),
    "permutohedron": oracle.permutohedron(4) / 4,
    "filled cube": grid(*[[-1, 0, 1]] * 3),
    "filled square": grid(*[range(5)] * 2) / 4,
    "flat cube": np.pad(cube(3), [(0, 0), (0, 2)]),
    "birkhoff": oracle.birkhoff(3),
    "line": np.outer([1.0, 2, 3, 4], [1, 0, 0]),
}


@pytest.mark.parametrize("name", POLYTOPES)
def test_a_rounded_polytope_has_the_hull_dimension_and_h_of_the_exact_one(name):
    exact, rng = ArmSet(POLYTOPES[name], tolerance=0), np.random.default_rng(0)
    for style, save in SAVES.items():
        for scale in (0.2, 300, 1):
            saved = ArmSet(save(scale * exact.arms @ rotation(exact.arms.shape[1], rng)))
            assert saved.graph.edges.tolist() == exact.graph.edges.tolist(), (style, scale)
            assert saved.rank == exact.rank, (style, scale)
        assert saved.design("adjacent").value == pytest.approx(exact.design("adjacent").value, rel=2e-3)


def test_offsets_units_and_exact_columns_do_not_hide_the_rounding():
    turned = cube(4) @ rotation(4, np.random.default_rng(0))
    edges = adjacency(cube(4)).edges.tolist()
    for arms in (
        (turned + 1e5).round(6),
        printed("%.6g")(turned * [1e-9, 1, 1e3, 1e-3]),
        printed("%.6g")(turned * 1e4),
        np.column_stack([turned[:, :2].round(5), turned[:, 2:].round(8)]),
        np.column_stack([np.ones(16), turned[:, 0], turned[:, 1:].round(6)]),
        np.column_stack([cube(4) * 2, turned.round(6)]),
    ):
        assert adjacency(arms).edges.tolist() == edges


def test_a_polytope_of_few_distinct_numbers_is_recognised():
    golden = (1 + 5**0.5) / 2
    flat = grid([0], [-1 / golden, 1 / golden], [-golden, golden])
    dodecahedron = np.vstack([grid(*[[-1, 1]] * 3), *(np.roll(flat, shift, axis=1) for shift in range(3))])
    assert len(adjacency(dodecahedron.round(6), tolerance=0).edges) > 30
    assert len(adjacency(dodecahedron.round(6)).edges) == 30
    with_centre = np.vstack([np.eye(3), [0.333333] * 3])
    assert adjacency(with_centre).vertices.tolist() == [0, 1, 2]


def test_a_large_rounded_cube_is_not_searched_as_given_to_the_end():
    """Integer arithmetic could not settle all the edges that these errors make."""
    arms = (cube(8) @ rotation(8, np.random.default_rng(0))).round(13)
    assert len(adjacency(arms).edges) == 1024


@pytest.mark.parametrize(
    "column",
    [
        [0.5, 0.25, 1, 0.125, 0.03125],
        [0.1, 0.35, 0.125, 0.999],
        [19.99, 249.95, 1299.99, 12345.67, 5],
        [1234567, 16777217, 3e15, 123456.5],
        [0, 1, 1e-7, 1.000001, 0.99999, 0.5000001, 1 + 2.0**-22],
        [1000.0001, 1000.0002, 1000.0007],
        [2**0.5, 0.123456, 1 / 3],
    ],
)
def test_short_whole_nudged_and_full_numbers_are_exact(column):
    assert rounding_of(np.array(column, float)[:, None]).description == ""


@pytest.mark.parametrize(
    ("style", "description"),
    [
        ("%.6f", "6 decimals"),
        ("%.5g", "5 significant digits"),
        ("single", "single precision"),
        ("single, shortest", "single precision"),
        ("single, %.9g", "single precision"),
    ],
)
def test_the_digits_are_named(style, description):
    assert adjacency(SAVES[style](gaussian(30, 3))).rounding == description


def test_real_thin_features_stay():
    for height in (1e-5, 1e-7, 2**0.5 * 1e-10):
        assert len(adjacency([[0, 0], [1, 0], [1, 1], [0, 1], [0.5, 1 + height]]).vertices) == 5
    assert ArmSet(gaussian(9, 3) * [1, 1, 1e-8] @ rotation(3, np.random.default_rng(0))).rank == 3
    assert len(adjacency(soare(3, 1e-3).round(8)).vertices) == 4


@pytest.mark.parametrize("decimals", [4, 5, 6])
def test_scattered_points_and_curves_keep_the_hull_as_given(decimals):
    for arms in (
        gaussian(150, 8),
        sphere(2000, 3),
        gaussian(3000, 2),
        circle(100),
        circle(1000),
        circle(5000),
    ):
        graph, as_given = (adjacency(arms.round(decimals), tolerance=tolerance) for tolerance in (None, 0))
        assert graph.rounding and not graph.changed
        assert np.array_equal(graph.edges, as_given.edges)


def test_a_dense_surface_is_not_searched_twice(monkeypatch):
    searches, search = [], standards.search
    monkeypatch.setattr(standards, "search", lambda *given: searches.append(1) or search(*given))
    assert not adjacency(sphere(20_000, 3).round(4)).changed
    assert len(searches) == 1


def test_dimensions_that_fade_gradually_are_real():
    powers = np.linspace(0, 1, 30)[:, None] ** np.arange(12)
    assert ArmSet(powers.round(6)).rank == 12
    assert ArmSet(gaussian(100, 100).round(5)).rank == 100


def test_linear_programs_drop_the_same_edges():
    arms = (cube(3) @ rotation(3, np.random.default_rng(0))).round(5)
    assert adjacency(arms, method="lp").edges.tolist() == adjacency(cube(3)).edges.tolist()


def test_trying_the_nearest_points_first_changes_no_hull(monkeypatch):
    box = (grid(*[np.linspace(-1, 1, 15)] * 3) @ rotation(3, np.random.default_rng(0))).round(5)
    ball = (0.015 * sphere(2000, 3)).round(4)
    expected, calls, nearest = adjacency(ball), [], vertices._nearest
    monkeypatch.setattr(vertices, "DENSELY_MANY", rays.FIRST_SCANNED)
    monkeypatch.setattr(vertices, "_nearest", lambda *given: calls.append(given) or nearest(*given))
    assert len(adjacency(box).edges) == 12 and calls
    calls.clear()
    assert np.array_equal(adjacency(ball).edges, expected.edges) and calls
