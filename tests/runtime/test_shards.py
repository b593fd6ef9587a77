import pickle

import pytest

from adjbai.core.estimation.annealing import itinerary
from adjbai.core.simulation import choice
from adjbai.core.simulation.progress import Progress
from adjbai.core.study.grid import Grid
from adjbai.runtime.scheduling.shards import advance_cells, draw_batches
from adjbai.study_file.loading import load_study
from tests.local_study import arm_set_of


@pytest.mark.parametrize(("noise", "method"), [(1, "annealing"), (0, "plain")])
def test_another_worker_goes_on_from_the_first_ones_pilots(monkeypatch, noise, method):
    study = {
        "T": 20_000,
        "delta": 0.2,
        "algorithms": "sequential-halving",
        "arm_sets": {"pair": {"family": "basis", "d": 2}},
        "environments": {"calm": {"kind": "stationary", "noise": noise}},
    }
    first, second, third = (Grid(load_study(study)) for _ in range(3))  # a worker's cache is by grid
    arm_sets = {"pair": arm_set_of(first.arm_sets["pair"])}
    key = "pair", 20_000, 0.2, "sequential-halving", "calm"

    def advanced(grid, stored="", pilots=b""):
        return advance_cells(grid, arm_sets, [(key, stored, pilots)], 0, lambda *_: None)[0]

    def drawn(grid, pilots):
        batch = next(Progress.from_json(begun.values["progress"]).upcoming(grid.study.trials))
        return draw_batches(grid, arm_sets, key, pilots, [batch], lambda *_: None).tallies

    begun = advanced(first, pilots=pickle.dumps(choice.AWAITING_PILOTS))
    assert (begun.values["status"], begun.values["method"]) == ("pending", method)
    monkeypatch.setattr(itinerary, "find_route", None)
    monkeypatch.setattr(choice, "errors_are_common", None)
    expected = advanced(first, begun.values["progress"], begun.choice).values
    found = advanced(second, begun.values["progress"], begun.choice).values
    assert found["progress"] == expected["progress"] and ("because" in found["note"]) == (method == "plain")
    assert drawn(third, begun.choice) == drawn(first, begun.choice)
