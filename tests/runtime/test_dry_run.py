"""The estimate of a dry run, against cells whose time is known."""

import pytest

import adjbai
from adjbai.core.simulation.simulation import Simulation
from adjbai.runtime import dry_run
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling import timed_trials
from adjbai.runtime.scheduling.search_timer import SearchTimer
from tests.support import scripted_study


def test_the_estimate_follows_the_time_that_trials_take_and_progress_is_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(dry_run, "_PROGRESS_SECONDS", 0.02)
    shown = []
    study = scripted_study(tmp_path, [100, 200], batches=5000, pause=0.1)
    assert (
        500 < dry_run.forecast(Request(study), shown.append).core_seconds < 2000
    )  # The cells sleep for 1,000 s.
    assert "the cell (basis, T = 200, Δ = 0.3, plug:Scripted, stationary)" in shown


def test_a_slow_batch_is_run_once_and_gives_the_estimate(tmp_path, monkeypatch):
    batches, run = [], Simulation.run
    monkeypatch.setattr(Simulation, "run", lambda self, one: batches.append(one) or run(self, one))
    monkeypatch.setattr(timed_trials, "_SLOW_BATCH_SECONDS", 0.1)
    study = scripted_study(tmp_path, [100], batches=1000, pause=0.3)
    assert (
        150 < dry_run.forecast(Request(study), lambda _: None).core_seconds < 3000
    )  # The cell sleeps for 300 s.
    assert len(batches) == 1


@pytest.mark.parametrize(
    ("fault", "message"), [("hang", "is its plug-in stuck"), ("raise", "the switch is on")]
)
def test_a_faulty_plug_in_is_named(tmp_path, monkeypatch, fault, message):
    monkeypatch.setattr(dry_run, "_PROGRESS_SECONDS", 0.02)
    monkeypatch.setattr(dry_run, "_STUCK_SECONDS", 1.0)
    switch = tmp_path / "switch"
    switch.touch()
    study = scripted_study(tmp_path, [200], batches=1, switch=str(switch), fault=fault)
    with pytest.raises(adjbai.RunError, match=f"T = 200.*{message}"):
        dry_run.forecast(Request(study), lambda _: None)
    switch.unlink()


def adversary_seconds(folder, algorithm, budgets, seconds):
    study = {
        "T": budgets,
        "delta": 0.3,
        "algorithms": algorithm,
        "arm_sets": {"basis": {"family": "basis", "d": 3}},
        "environments": {"enemy": {"kind": "adversary", "seconds": seconds}},
    }
    return dry_run.forecast(Request(study, folder / "out.zarr"), print).core_seconds


def test_a_search_is_counted_once_for_its_row_and_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(SearchTimer, "_slowness_of", lambda *_: 3.0)
    assert adversary_seconds(tmp_path, "mixed-peace", [100, 200], 10_000) == pytest.approx(3e4, rel=0.01)


def test_a_search_that_drift_alone_will_end_is_not_counted(tmp_path):
    assert adversary_seconds(tmp_path, "sequential-halving", [2000, 4000], 1e6) < 1000


def test_of_many_arm_sets_only_a_sample_is_prepared_and_the_estimate_covers_all(tmp_path, monkeypatch):
    solved, design = set(), adjbai.ArmSet.design
    monkeypatch.setattr(adjbai.ArmSet, "design", lambda one, kind: solved.add(one) or design(one, kind))
    monkeypatch.setattr(dry_run, "_MOST_ARM_SETS", 3)
    study = scripted_study(tmp_path, [100], batches=100, pause=0.05)
    study.write_text(study.read_text().replace("d = 3", "d = 3, instances = 200"))
    found = dry_run.forecast(Request(study), lambda _: None)
    assert (found.to_run, found.sampled, len(solved)) == (200, 3, 3)
    assert 500 < found.core_seconds < 4000  # The cells sleep for 1,000 s.
