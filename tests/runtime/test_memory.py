"""Cells with a long smooth drift run only where, and as many at once as, they fit."""

import tracemalloc

import pytest

import adjbai
from adjbai.core.simulation.progress import Batch
from adjbai.runtime.cluster.on_worker import Room
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling import memory, scheduler
from adjbai.runtime.scheduling.memory import threads_with_room
from tests.cells import Stages
from tests.support import LOOPBACK, SMALL, scripted_study

RAMP = SMALL | {"environments": {"ramp": {"kind": "ramp"}, "calm": {"kind": "stationary"}}}


@pytest.mark.parametrize("kind", ["ramp", "sinusoid"])
def test_the_estimate_covers_what_a_cell_allocates(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(memory, "LARGE_BYTES", 0)
    study = SMALL | {"delta": 0.01, "environments": {"wave": {"kind": kind}}}
    grid = Request(study, tmp_path / "out.zarr").grid
    arm_set = grid.arm_sets["circle"].generate()

    def peak(budget):
        tracemalloc.start()
        simulation = Stages(grid.cell(arm_set, "circle", budget, 0.01, "adjacent-bai", "wave"))
        assert simulation.facts and simulation.run(Batch(0, 1))
        _, allocated = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return allocated

    warm_up = Stages(grid.cell(arm_set, "circle", 10**6, 0.01, "adjacent-bai", "wave"))
    assert warm_up.facts and warm_up.run(Batch(0, 1))
    estimate = memory.bytes_needed(grid, ("circle", 4 * 10**6, 0.01, "adjacent-bai", "wave"))
    assert 0.8 * estimate < peak(4 * 10**6) < estimate


def test_workers_share_their_hosts_memory_or_keep_to_their_own_limit():
    rooms = {name: Room("large", 100, None) for name in "abcd"} | {
        name: Room("tiny", 5, None) for name in "ef"
    }
    rooms |= {"g": Room("job", 1000, 70), "h": Room("job", 1000, 20)}
    threads = dict.fromkeys(rooms, 1) | {"g": 4}
    assert threads_with_room(threads, rooms, 30) == {"a": 1, "b": 1, "e": 1, "g": 2}


@pytest.mark.verify
def test_cells_that_fill_the_machine_run_one_at_a_time(run_study, tmp_path, monkeypatch):
    at_once, send = [], scheduler.Scheduler._send

    def counted(self, shard, *rest):
        send(self, shard, *rest)
        at_once.append((self._writer.key(shard.positions[0])[4], len(self._running)))

    monkeypatch.setattr(memory, "_BYTES_PER_ROUND", 10**15)
    monkeypatch.setattr(scheduler.Scheduler, "_send", counted)
    assert (run_study(RAMP, tmp_path / "out.zarr")["status"] == "done").all()
    assert {count for environment, count in at_once if environment == "ramp"} == {1}
    assert max(count for environment, count in at_once if environment == "calm") > 1


@pytest.mark.verify
def test_a_large_cell_with_a_slow_plug_in_keeps_its_place(run_study, tmp_path, monkeypatch):
    at_once, send = [], scheduler.Scheduler._send

    def counted(self, *given):
        send(self, *given)
        at_once.append(len(self._running))

    monkeypatch.setattr(memory, "_BYTES_PER_ROUND", 10**15)
    monkeypatch.setattr(scheduler, "_LATE_SECONDS", 0.1)
    monkeypatch.setattr(scheduler, "SHARD_SECONDS", 0.1)
    monkeypatch.setattr(scheduler.Scheduler, "_send", counted)
    study = scripted_study(tmp_path, [100, 200], batches=1, pause=1.0)
    study.write_text(f'{study.read_text()}environments.ramp.kind = "ramp"\n')
    assert (run_study(study)["status"] == "done").all()
    assert at_once == [1, 1]


def test_a_cell_past_every_workers_limit_fails_alone_and_says_so(run_study, tmp_path):
    cluster = {"class": "distributed.LocalCluster", "n_workers": 1, "processes": False, "memory_limit": "2GB"}
    study = RAMP | {"T": 10**8, "cluster": cluster | LOOPBACK}
    with pytest.raises(adjbai.RunError, match=r"2 of 4 cells failed.*needs 2.8 GB.*limit is 2 GB"):
        run_study(study, tmp_path / "out.zarr")
