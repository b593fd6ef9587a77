import numpy as np
import pytest

import adjbai
from adjbai import Adjacency, ArmSet, Design, paper
from adjbai.core.geometry.families import cube
from adjbai.core.study.grid import Grid
from adjbai.study_file.loading import load_study
from tests.oracles.geometry import rotation

pytestmark = pytest.mark.filterwarnings("error")

# Rounding bends this cube's faces, and lifts it into a fourth dimension.
EXACT = cube(3) @ rotation(4, np.random.default_rng(0))[:3]
SAVED = EXACT.round(6)


def test_later_changes_to_the_callers_arrays_change_nothing():
    arms, edges, weights = np.eye(2), np.array([[0, 1]]), np.array([0.5, 0.5])
    graph = Adjacency(np.arange(2), edges, np.arange(2), np.zeros(1, bool))
    arm_set = ArmSet(arms, graph, {"g": Design(weights, 2, 2)})
    arms[:], edges[:], weights[:] = 0, 0, 0
    assert arm_set.arms.tolist() == [[1, 0], [0, 1]]
    assert arm_set.graph.edges.tolist() == [[0, 1]]
    assert arm_set.design("g").weights.tolist() == [0.5, 0.5]


def test_the_arrays_that_it_keeps_cannot_be_changed():
    one = ArmSet(SAVED)
    for array in (one.arms, np.asarray(one), one.coordinates, one.graph.edges, one.design("xy").weights):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_each_arm_needs_one_name():
    with pytest.raises(adjbai.InputError, match="1 names for 2 arms"):
        ArmSet(np.eye(2), names=["a"])


def test_the_notes_say_what_rounding_cost():
    arm_set = ArmSet(SAVED, notes=["It was read from a file."])
    assert arm_set.notes[0] == "It was read from a file."
    assert "6 decimals" in arm_set.notes[1] and "d = 3" in arm_set.notes[1]
    assert ArmSet(SAVED, arm_set.graph, notes=arm_set.notes).notes == arm_set.notes
    assert ArmSet(EXACT).notes == ArmSet(SAVED, tolerance=0).notes == ArmSet(SAVED[:3]).notes == ()


@pytest.mark.parametrize(("kind", "value"), [("adjacent", 4), ("xy", 12), ("g", 3)])
def test_every_design_ignores_the_rounding_unless_told_not_to(kind, value):
    for graph in (None, adjbai.adjacency(SAVED)):
        assert adjbai.optimal_design(SAVED, kind, graph=graph).value == pytest.approx(value, rel=1e-4)
    as_given = adjbai.optimal_design(SAVED, kind, tolerance=0).value
    assert as_given > 1.1 * value
    assert ArmSet(SAVED, adjbai.adjacency(SAVED, tolerance=0)).design(kind).value == pytest.approx(as_given)


def test_directions_made_of_rounded_arms_lie_in_their_span():
    assert adjbai.optimal_design(SAVED, directions=SAVED[0] - SAVED[1]).value == pytest.approx(4, rel=1e-4)
    with pytest.raises(adjbai.InfeasibleError, match="no combination"):
        adjbai.optimal_design(SAVED, directions=np.linalg.svd(EXACT)[2][-1])


def test_the_library_answers_as_for_the_exact_arms():
    theta = np.array([0.3, 0.2, 0.25]) @ np.linalg.pinv(EXACT[[4, 2, 1]] - EXACT[0]).T
    for call in (
        lambda arms: adjbai.complexity(arms, 0.1),
        lambda arms: adjbai.complexity(adjbai.read_arms(arms).arms, 0.1),
        lambda arms: paper.h_g(arms, 0.1),
        lambda arms: paper.stationary_complexity(arms, theta),
    ):
        assert call(SAVED) == pytest.approx(call(EXACT), rel=1e-3)
    as_given = ArmSet(SAVED, tolerance=0)
    exact, saved, lifted = (adjbai.error_probability(arms, theta, 400) for arms in (EXACT, SAVED, as_given))
    assert exact.log_error_low < saved.log_error < exact.log_error_high < lifted.log_error_low


@pytest.mark.parametrize(("tolerance", "rank"), [(None, 3), (0, 4)])
def test_a_saved_experiment_reads_its_arms_as_before(tmp_path, tolerance, rank):
    adjbai.Experiment(ArmSet(SAVED, tolerance=tolerance), 100, seed=0).save(tmp_path / "saved")
    loaded = adjbai.Experiment.load(tmp_path / "saved")._arms.arm_set
    assert loaded.rank == rank
    assert np.array_equal(loaded.graph.edges, adjbai.adjacency(SAVED, tolerance=tolerance).edges)


def test_a_study_has_the_hull_of_the_library_and_a_tolerance_of_zero_in_its_meaning(tmp_path):
    np.savetxt(tmp_path / "arms.csv", EXACT, "%.6f", ",")
    tables = {
        "inline": {"arms": SAVED.tolist()},
        "file": {"file": str(tmp_path / "arms.csv")},
        "as given": {"arms": SAVED.tolist(), "tolerance": 0},
    }
    study = {"T": [100], "delta": [0.1], "algorithms": ["uniform"], "arm_sets": tables}
    sources = Grid(load_study(study)).arm_sets
    for label, table in tables.items():
        expected = adjbai.adjacency(SAVED, tolerance=table.get("tolerance"))
        assert np.array_equal(sources[label].generate().graph.edges, expected.edges)
        assert (len(expected.edges) == 12) == (label != "as given")
    assert sources["as given"].meaning == sources["inline"].meaning | {"tolerance": 0}


def test_an_arm_set_made_from_another_keeps_its_tolerance_and_names():
    nearly_flat = ArmSet([[1, 0], [0, 1], [0.5, 0.501]], names=["a", "b", "c"], tolerance=0.01)
    noisy = ArmSet(nearly_flat, noise_scales=[1, 1, 2])
    assert noisy.graph.vertices.tolist() == [0, 1] and noisy.names == ["a", "b", "c"]
    assert ArmSet(nearly_flat, tolerance=0).graph.vertices.tolist() == [0, 1, 2]


def test_calls_that_take_a_tolerance_default_to_that_of_an_arm_set():
    as_given = ArmSet(SAVED, tolerance=0)
    assert len(adjbai.adjacency(as_given).edges) == len(as_given.graph.edges) > 12
    assert adjbai.optimal_design(as_given).value == pytest.approx(adjbai.complexity(as_given, delta=1))
    assert len(adjbai.adjacency(as_given, tolerance=1e-5).edges) == 12


def test_theorem_1_refuses_unequal_noise():
    with pytest.raises(adjbai.InputError, match="noise scales"):
        paper.log_lower_bound(ArmSet(np.eye(2), noise_scales=[1, 3]), 100, 0.1)
