import pickle
import subprocess
import sys
from dataclasses import fields
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from adjbai import Adjacency, InputError, adjacency
from adjbai.core.geometry.families import (
    arc,
    basis,
    circle,
    cross,
    cube,
    factorial,
    gaussian,
    soare,
    sphere,
    top_k,
)
from adjbai.core.geometry.hull import rays, search, vertex_limit
from adjbai.core.geometry.hull.pairwise import face_margin
from adjbai.core.geometry.hull.plain_edges import PlainEdges
from adjbai.core.geometry.hull.relaxation import Relaxation
from tests.oracles import geometry as oracle
from tests.oracles.geometry import exact_graph, grid, rotation

KITE = [[1, 0], [0, 1], [-1, 0.2], [0.1, -0.3], [0.2, 0.2], [0.5, 0.5]]


def listed(arms, **options):
    graph = adjacency(arms, **options)
    return graph.vertices.tolist(), graph.edges.tolist()


def lattice_sets(count, seed=0):
    """Small sets full of copies, collinear points and flat faces, each with a generator of its own."""
    for rng in np.random.default_rng(seed).spawn(count):
        d = rng.integers(2, 5)
        yield rng.integers(0, 3, (rng.integers(d + 3, 11), d)).astype(float), rng


def six_decimal_cube(d):
    return (cube(d) @ rotation(d, np.random.default_rng(d))).round(6)


KNOWN = {
    "A/B test": (basis(2), 2, 1),
    "basis": (basis(7), 7, 21),
    "line": ([[3.0], [1], [2], [7], [7]], 2, 1),
    "circle": (circle(10_000), 10_000, 10_000),
    "arc": (arc(16, 1.5 * np.pi), 16, 16),
    "closed arc": (arc(9, 2 * np.pi), 8, 8),
    "cube": (cube(8), 256, 1024),
    "cross": (cross(5), 10, 40),
    "top-2 of 6": (top_k(6, 2), 15, 60),
    "top-3 of 8": (top_k(8, 3), 56, 420),
    "top-4 of 12": (top_k(12, 4), 495, 7920),
    "soare": (soare(10, 0.1), 11, 55),
    "factorial": (factorial([2, 3, 4]), 24, 72),
    "interactions": (factorial([2] * 4, interactions=True), 16, 120),
    "parabola": (np.linspace(-1, 1, 21)[:, None] ** [0, 1, 2], 21, 21),
    "kite": (KITE, 4, 4),
    "filled cube": (np.vstack([grid(*[[-1, 0, 1]] * 3), [1, 1, 1]]), 8, 12),
    "cyclic 3": (oracle.cyclic(500, 3), 500, 1494),
    "cyclic 4": (oracle.cyclic(100, 4), 100, 4950),
    "cyclic 10": (oracle.cyclic(20, 10), 20, 190),
    "cut": (oracle.cut(6), 32, 496),
    "birkhoff 4": (oracle.birkhoff(4), 24, 240),
    "birkhoff 5": (oracle.birkhoff(5), 120, 5040),
    "permutohedron": (oracle.permutohedron(5), 120, 240),
    "24-cell": (oracle.cell_24(), 24, 96),
    "120-cell": (oracle.cell_120(), 600, 1200),
    "600-cell": (oracle.cell_600(), 120, 720),
    "cone": (np.vstack([np.pad(circle(600), [(0, 0), (0, 1)]), [0, 0, 1]]), 601, 1200),
    "prism": (np.column_stack([np.tile(circle(400), (2, 1)), np.repeat([0, 1], 400)]), 800, 1200),
    "huge": (cube(3) * 1.7e308, 8, 12),
    "tiny": (cube(3) * 1e-310, 8, 12),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_polytopes(name):
    arms, vertices, edges = KNOWN[name]
    graph = adjacency(arms)
    assert (len(graph.vertices), len(graph.edges)) == (vertices, edges)


DISGUISES = {
    "none": lambda arms, turn: arms,
    "rotated": lambda arms, turn: arms @ turn(arms) @ turn(arms) * 0.1,
    "offset": lambda arms, turn: arms @ turn(arms) + 1e9,
    "whole offset": lambda arms, turn: arms + 1e15,
    "scaled columns": lambda arms, turn: arms @ turn(arms) * [1e-9, 1e9, 1e-150, 1e3][: arms.shape[1]],
    "squashed": lambda arms, turn: arms @ turn(arms) * np.logspace(0, -8, arms.shape[1]) @ turn(arms),
    "flat": lambda arms, turn: (wide := np.pad(arms, [(0, 0), (0, 3)])) @ turn(wide) + 1,
    "there and back": lambda arms, turn: (wide := np.pad(arms, [(0, 0), (0, 2)])) @ (q := turn(wide)) @ q.T,
    "15 digits": lambda arms, turn: np.char.mod("%.15g", arms @ turn(arms)).astype(float),
}


def test_rounding_and_affine_maps_do_not_change_the_graph():
    for arms, rng in lattice_sets(40):
        expected = exact_graph(arms)
        for name, disguise in DISGUISES.items():
            assert listed(disguise(arms, lambda x, rng=rng: rotation(x.shape[1], rng))) == expected, name


@pytest.mark.parametrize(
    "size",
    [pytest.param(1, marks=pytest.mark.verify), 1e-6, pytest.param(1e-9, marks=pytest.mark.verify), 1e-12],
)
def test_perturbations_above_rounding_are_answered_as_given(size):
    for arms, rng in lattice_sets(20, seed=1):
        arms = arms + size * rng.standard_normal(arms.shape)
        assert listed(arms) == exact_graph(arms)


def test_six_decimals_are_answered_as_written_only_with_a_tolerance_of_zero():
    for arms, rng in lattice_sets(30, seed=2):
        saved = (arms @ rotation(arms.shape[1], rng)).round(6)
        assert listed(saved, tolerance=0) == exact_graph(saved, lambda value: Fraction(repr(value)))
        assert listed(saved) == listed(saved, tolerance=2e-6) == exact_graph(arms)


def test_an_offset_that_blurs_the_arms_leaves_them_as_given():
    for seed in range(10):
        arms = gaussian(9, 2 + seed % 3, seed) + 1e13
        assert listed(arms) == exact_graph(arms)


def test_linear_programs_agree():
    for arms, rng in lattice_sets(4, seed=3):
        noise = rng.standard_normal(arms.shape)
        for variant in (arms, noise * np.logspace(-8, 8, arms.shape[1]), arms + 1e-9 * noise):
            assert listed(variant, method="lp") == exact_graph(variant)
    for arms in (basis(2), basis(4), top_k(5, 2), gaussian(24, 6), [[0], [1], [2]]):
        assert listed(arms, method="lp") == listed(arms)


@pytest.mark.parametrize("shape", [(3000, 2), (250, 3), (3000, 3), (300, 4), (700, 4), (150, 5), (50, 7)])
@pytest.mark.parametrize("family", [gaussian, sphere])
def test_random_sets_have_the_edges_of_their_simplicial_facets(family, shape):
    arms = family(*shape)
    facets = np.sort(ConvexHull(arms).simplices)
    edges = np.unique(facets[:, np.transpose(np.triu_indices(shape[1], 1))].reshape(-1, 2), axis=0)
    assert listed(arms) == (np.unique(facets).tolist(), edges.tolist())


@pytest.mark.parametrize("d", [3, pytest.param(4, marks=pytest.mark.verify)])
def test_qhull_changes_nothing_on_degenerate_sets(d, monkeypatch):
    rng = np.random.default_rng(d)
    ball = grid(*[range(-6, 7)] * d)
    ball = ball[(ball**2).sum(axis=1) <= (36 if d == 3 else 14)]
    turned = ball @ rotation(d, rng)
    variants = [ball, turned, turned + 1e6, turned.round(6), ball + 1e-11 * rng.standard_normal(ball.shape)]
    with_qhull = [listed(arms, tolerance=0) for arms in variants]
    assert with_qhull[0] == with_qhull[1] == with_qhull[2] == listed(turned.round(6), tolerance=1e-6)
    assert with_qhull[0] == listed(turned.round(6))
    monkeypatch.setattr(search, "QHULL_SIZES", {})
    assert [listed(arms, tolerance=0) for arms in variants] == with_qhull


@pytest.mark.parametrize("tolerance", [None, 0, 1e-4])
def test_reordering_only_relabels_the_graph(tolerance):
    """The bent sets have vertices and edges of about the size at which they count, or are marked as thin."""
    rng = np.random.default_rng(0)
    lattice = grid(*[[0, 1, 2]] * 3)
    bent = [
        arms + 1e-4 * rng.normal(size=arms.shape) for arms in (cube(5), lattice, np.tile(cube(3), (4, 1)))
    ]
    for arms in (gaussian(120, 9), top_k(7, 3), six_decimal_cube(5), lattice, circle(2000), *bent):
        order = rng.permutation(len(arms))
        graph, shuffled = (adjacency(rows, tolerance=tolerance) for rows in (arms, arms[order]))
        marked = np.column_stack([np.sort(order[shuffled.edges]), shuffled.thin])
        assert sorted(marked.tolist()) == np.column_stack([graph.edges, graph.thin]).tolist()


def test_which_near_copies_are_merged_does_not_depend_on_their_order():
    chain = np.array([[0, 0], [0, 1], *([1 + 8 * step * 2.0**-52, 0.5] for step in range(4))])
    groups = set()
    for order in map(np.random.default_rng(0).permutation, [6] * 20):
        first = np.empty(6, int)
        first[order] = adjacency(chain[order]).representative
        groups.add((first[:, None] == first).tobytes())
    assert len(groups) == 1


@pytest.mark.parametrize("point", [[0.5, 0.5], [0.3, 0.7], [0.1 + 0.2, 0.7], [1 / 3, 2 / 3], [0.9, 0.1]])
def test_a_point_typed_on_an_edge_is_no_vertex(point):
    assert listed([[0, 0], [1, 0], [0, 1], point])[0] == [0, 1, 2]
    assert listed([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [*point, 0]])[0] == [0, 1, 2, 3]


def test_copies_are_represented_by_the_first():
    graph = adjacency([[0.3, 1], [0, 0], [0.1 + 0.2, 1], [1, 0], [-0.0, 0], [0.3, 0.5], [0.3, 0.5]])
    assert graph.representative.tolist() == [0, 1, 0, 3, 1, 5, 5]
    assert graph.vertices.tolist() == [0, 1, 3]
    assert [graph.neighbours(row).tolist() for row in (0, 1, 2, 5)] == [[1, 3], [0, 3], [1, 3], []]


@pytest.mark.parametrize("d", [3, 4, 6])
def test_the_edges_across_a_bent_face_are_thin(d):
    arms, true_edges = six_decimal_cube(d), adjacency(cube(d)).edges.tolist()
    graph = adjacency(arms, tolerance=0)
    assert graph.thin.any()
    assert graph.edges[~graph.thin].tolist() == true_edges == listed(arms, tolerance=1e-6)[1]


def test_the_edges_that_a_bent_subspace_adds_are_thin():
    arms = (top_k(5, 2) @ rotation(5, np.random.default_rng(0))).round(6)
    graph, true_edges = adjacency(arms, tolerance=0), adjacency(top_k(5, 2)).edges.tolist()
    assert graph.thin.any()
    assert graph.edges[~graph.thin].tolist() == true_edges == listed(arms, tolerance=1e-6)[1]


def test_short_edges_and_small_units_are_not_thin():
    for arms in (circle(10_000), cube(4) * [1e-9, 1, 1e9, 1], oracle.cell_120(), soare(4, 1e-3)):
        assert not adjacency(arms).thin.any()


def test_a_tolerance_thins_out_a_dense_curve_without_eating_into_it():
    arms = circle(20_000)
    ends = arms[adjacency(arms, tolerance=1e-4).edges]
    assert 50 < len(ends) < 500
    assert np.linalg.norm(ends.mean(axis=1), axis=1).min() > 1 - 20e-4


def test_the_mapper_gets_large_jobs_only_and_changes_nothing():
    calls = []

    def mapper(function, chunks):
        calls.append(len(chunks))
        return reversed([pickle.loads(pickle.dumps(function))(chunk) for chunk in reversed(chunks)])

    adjacency(cube(6), mapper=mapper)
    assert not calls
    arms = top_k(13, 4)
    assert listed(arms, mapper=mapper) == listed(arms)
    assert calls[0] > 1


def test_the_result_survives_pickling_and_rebuilding():
    graph = adjacency(KITE)
    rebuilt = Adjacency(**{field.name: getattr(graph, field.name) for field in fields(graph)})
    assert pickle.loads(pickle.dumps(rebuilt)).neighbours(0).tolist() == [1, 3]


def test_a_fresh_worker_compiles_a_large_part_even_if_few_of_its_rays_are_asked(monkeypatch):
    points, members = np.zeros((1000, 80)), np.tile(np.arange(1000), 25)
    cones = rays.Cones(points, points[:25], points[:25], np.arange(26) * 1000, members, members < 0)
    calls = []
    monkeypatch.setattr(rays, "_interpreted_steps", 0)
    monkeypatch.setattr(rays, "_compiled", lambda: lambda *_: calls.append("compiled"))
    rays.classify(cones, rays.Standard(0.0, 0.0, np.eye(80), 1e-15))
    assert calls == ["compiled"]


def test_the_interpreted_and_compiled_loops_agree(monkeypatch):
    for arms, rng in lattice_sets(10, seed=4):
        for variant in (arms, arms + 1e-12 * rng.standard_normal(arms.shape)):
            graphs = []
            for steps in (-(10**12), 10**12):
                monkeypatch.setattr(rays, "_interpreted_steps", steps)
                graphs.append(listed(variant))
            assert graphs[0] == graphs[1]


def test_small_sets_load_neither_numba_nor_scipy():
    script = (
        "import sys, adjbai, numpy as np\n"
        "for d in (2, 3, 6): adjbai.adjacency(np.random.default_rng(0).random((12, d)))\n"
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ([[1, 2], [1, 2]], {}, "one distinct arm"),
        ([[0.3], [0.1 + 0.2]], {}, "one distinct arm"),
        ([[0, 1], [np.nan, 0]], {}, "NaN"),
        (KITE, {"method": "qhull"}, "method"),
        (KITE, {"tolerance": -1}, "tolerance must be"),
        (KITE, {"tolerance": 0.2}, "thickness: raise it.*lower it"),
        (KITE, {"tolerance": 5}, "tolerance"),
        (cube(14), {}, "too many vertices"),
        (circle(3000), {"method": "lp"}, "too many distinct arms"),
        (cube(8) + 1e-13 * gaussian(256, 8), {}, "cannot decide.*tolerance"),
    ],
)
def test_refusals_name_their_cause(arms, options, message):
    with pytest.raises(InputError, match=message):
        adjacency(arms, **options)


def test_far_too_many_vertices_are_refused_before_whitening(monkeypatch):
    monkeypatch.setattr(np.linalg, "qr", None)
    with pytest.raises(InputError, match=r"too many vertices.* 300 dimensions"):
        adjacency(gaussian(7000, 300))


def test_a_cloud_with_too_many_vertices_is_refused_without_the_ray_test(monkeypatch):
    monkeypatch.setattr("adjbai.core.geometry.hull.vertices.classify", None)
    with pytest.raises(InputError, match=r"too many vertices.* 12 dimensions"):
        adjacency(gaussian(50_000, 12))


@pytest.mark.parametrize("arms", [gaussian(3000, 4), sphere(300, 3), np.indices([6] * 4).reshape(4, -1).T])
def test_the_quick_count_of_vertices_is_never_too_high(monkeypatch, arms):
    points = np.vstack([arms, arms / 2 + arms.mean(axis=0) / 2, arms[:50]]) - arms.mean(axis=0)
    vertices = len(adjacency(points).vertices)
    monkeypatch.setattr(vertex_limit, "most_vertices", lambda rank: vertices)
    vertex_limit.refuse_plain_excess(points, arms.shape[1])
    monkeypatch.setattr(vertex_limit, "most_vertices", lambda rank: vertices // 2)
    with pytest.raises(InputError, match="too many vertices"):
        vertex_limit.refuse_plain_excess(points, arms.shape[1])


@pytest.mark.parametrize("bend", [0, 1e-6, 1e-2])
@pytest.mark.parametrize("seed", range(3))
def test_the_quick_proof_of_edges_changes_no_answer(monkeypatch, seed, bend):
    """The first four arms are a square, whose diagonals are no edges until it is bent."""
    rng = np.random.default_rng(seed)
    arms = rng.normal(size=(70, 30))
    arms[:4] = 3 * arms[4] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) @ arms[:2]
    arms[0] += bend * rng.normal(size=30)
    proofs, prove = [], PlainEdges.at
    monkeypatch.setattr(PlainEdges, "at", lambda *given: proofs.append(prove(*given)) or proofs[-1])
    quick = adjacency(arms)
    assert np.sum(proofs) > len(quick.edges) / 4
    assert (2 in quick.neighbours(0)) == (bend > 0)
    monkeypatch.setattr(PlainEdges, "at", lambda _, tail, asked: np.zeros_like(asked))
    slow = adjacency(arms)
    assert np.array_equal(quick.edges, slow.edges) and np.array_equal(quick.thin, slow.thin)


def test_copies_do_not_count_towards_the_limit_on_vertices():
    assert len(adjacency(np.tile(gaussian(60, 100), (400, 1))).vertices) == 60


@pytest.mark.parametrize("row", [-1, 0.5, 3])
def test_the_neighbours_of_no_arm_are_refused(row):
    with pytest.raises(InputError, match="arm"):
        adjacency(np.eye(3)).neighbours(row)


@pytest.mark.parametrize("tolerance", [None, 1e-6])
def test_plain_edges_are_what_the_ray_test_finds(tolerance, monkeypatch):
    rng = np.random.default_rng(0)
    uneven = rng.normal(size=(130, 17)) * rng.uniform(0.3, 1, (130, 1))
    bent = np.vstack([uneven[:60], (uneven[:20] + uneven[20:40]) / 2 + 1e-5 * rng.normal(size=(20, 17))])
    at, passed = PlainEdges.at, []
    for arms in (uneven, bent, rng.integers(0, 2, (120, 16)), top_k(17, 2), rng.normal(size=(70, 40))):
        monkeypatch.setattr(PlainEdges, "at", lambda *given: passed.append(at(*given)) or passed[-1])
        quick = adjacency(arms, tolerance=tolerance)
        monkeypatch.setattr(PlainEdges, "at", lambda _, tail, asked: np.zeros_like(asked))
        slow = adjacency(arms, tolerance=tolerance)
        assert np.array_equal(quick.edges, slow.edges) and np.array_equal(quick.thin, slow.thin)
    assert sum(map(np.sum, passed)) > 5000


def many_dimensional_sets():
    rng = np.random.default_rng(0)
    scattered = rng.normal(size=(160, 14))
    # Two squares: the diagonals of the flat one are no edges, and those of the bent one are hair-thin.
    for first, bend in [(0, 0), (4, 1e-6)]:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) @ rng.integers(-2, 3, (2, 14))
        scattered[first : first + 4] = corners + rng.integers(-9, 10, 14)
        scattered[first] += bend * rng.normal(size=14)
    half = sphere(80, 12)
    return {
        "sphere": sphere(170, 11),
        "with squares": scattered,
        "opposite pairs": np.vstack([half, -half]),
        "zeros and ones": rng.integers(0, 2, (180, 13)),
        "skewed": rng.exponential(size=(170, 15)),
        "six decimals": gaussian(170, 14).round(6),
    }


@pytest.mark.parametrize("name", many_dimensional_sets())
def test_turned_planes_and_hints_change_no_answer(name, monkeypatch):
    arms, proofs, prove = many_dimensional_sets()[name], [], Relaxation.search
    monkeypatch.setattr(Relaxation, "search", lambda *given: proofs.append(prove(*given)) or proofs[-1])
    quick = adjacency(arms)
    assert sum(proved.sum() for proved, _ in proofs) > 1000 and sum(len(hints) for _, hints in proofs) > 10
    monkeypatch.setattr(search, "Relaxation", lambda *_: None)
    slow = adjacency(arms)
    assert np.array_equal(quick.edges, slow.edges) and np.array_equal(quick.thin, slow.thin)


@pytest.mark.verify
def test_the_doubtful_pairs_of_a_sphere_agree_with_linear_programs():
    """Pairs at an angle of about 110° are as often edges as not."""
    arms = sphere(250, 12)
    edges = set(map(tuple, adjacency(arms).edges.tolist()))
    pairs = np.argwhere(np.triu(np.abs(arms @ arms.T + 0.4) < 0.1))[::25].tolist()
    centred = arms - arms.mean(axis=0)
    expected = [face_margin(centred[pair], np.delete(centred, pair, axis=0)) > 0 for pair in pairs]
    assert [tuple(pair) in edges for pair in pairs] == expected
    assert 0.2 < np.mean(expected) < 0.8
