"""The time that a run expects, and the order of its cells."""

import re

import numpy as np
import pytest

from adjbai.core.study.grid import Grid
from adjbai.flows import progress
from adjbai.runtime.scheduling import scheduler
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.shards import Cost
from adjbai.storage.access.location import Location
from adjbai.storage.contents import Contents
from adjbai.study_file.loading import load_study
from tests.support import SMALL, scripted_study


@pytest.fixture
def cells(tmp_path):
    grid = Grid(load_study(SMALL | {"arm_sets": {"c": {"family": "circle", "K": [5, 6, 7, 8]}}}))
    contents = Contents(Location(tmp_path / "out.zarr"))
    contents.extend(grid)
    return contents, Outlook(contents, contents.listed_positions(grid))


def true_seconds(key):
    return key[1] * (1.0 if key[3] == "g-bai" else 0.001)


def test_one_cell_of_each_kind_gives_the_time_of_all(cells):
    contents, outlook = cells
    order = outlook.sample()
    assert len(set(order)) == 24 and len({contents.key(one)[3] for one in order[:2]}) == 2
    for position in order[:6]:
        outlook.note(position, Cost(0, true_seconds(contents.key(position))))
    assert outlook.seconds_left() == pytest.approx(sum(true_seconds(contents.key(one)) for one in order))
    by_algorithm, *dear = outlook.dear_lines()
    assert by_algorithm == "By algorithm, on one core: g-bai 2 h, adjacent-bai 8 s"
    assert len(dear) == 3 and all("T = 1600, Δ = 0.3, g-bai" in line and "27 min" in line for line in dear)


def test_finished_cells_correct_the_guesses(cells):
    _, outlook = cells
    order = outlook.sample()
    for position in order:
        outlook.note(position, Cost(0, 1000))
    for position in order[:4]:
        outlook.note(position, Cost(3000))
    assert outlook.seconds_left() == pytest.approx(20 * 3000, rel=0.01)


def test_cheap_cells_end_first_and_the_run_says_what_it_expects(run_study, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(scheduler, "SHARD_SECONDS", 0.3)
    monkeypatch.setattr(progress, "_EARLIEST_FORECAST_SECONDS", 0)
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0.2)
    study = scripted_study(tmp_path, [100, 101, 102], batches=15, pause=0.1)
    study.write_text(study.read_text().replace("}]", '}, { name = "plug:Scripted", label = "quick" }]', 1))
    ended, record = [], scheduler.Scheduler._record

    def noted(self, position, values, *cost):
        if values["status"] != "pending":
            ended.append(self._writer.key(position)[3] == "quick")
        record(self, position, values, *cost)

    monkeypatch.setattr(scheduler.Scheduler, "_record", noted)
    run_study(study)
    assert ended == [True] * 3 + [False] * 3
    shown = capsys.readouterr().err
    assert re.search(r"The run expects to take about \d+ s more on \d+ worker", shown)
    shares = np.array(re.findall(r"of 6 cells finished, (\d+)% done, about \d+ s left", shown), int)
    assert shares.max() > shares.min()
