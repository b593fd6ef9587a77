"""A time limit holds whatever is running."""

import threading
import time

import pytest

import adjbai
from adjbai.report.terminal import print_summary
from adjbai.runtime import time_limit
from adjbai.runtime.cluster import workers
from adjbai.runtime.scheduling import scheduler
from adjbai.storage.writer import Writer
from tests.local_study import local_results
from tests.support import PLUG_IN, SMALL, scripted_study


@pytest.fixture
def switch(tmp_path):
    """A scripted cell with T = 200 hangs while this file exists."""
    path = tmp_path / "switch"
    path.touch()
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture
def never():
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.verify
def test_stuck_cells_are_named_and_the_others_finish(run_study, tmp_path, switch, monkeypatch, capsys):
    monkeypatch.setattr(scheduler, "_LATE_SECONDS", 0.5)
    monkeypatch.setattr(scheduler, "SHARD_SECONDS", 0.2)
    study = scripted_study(tmp_path, [200], batches=1, switch=str(switch), fault="hang")
    gaps = [gap / 100 for gap in range(1, 21)]  # There are many more stuck cells than workers.
    text = study.read_text().replace("delta = 0.3", f"delta = {gaps}")
    study.write_text(text.replace("algorithms = [", 'algorithms = ["g-bai", "plug:Sound", '))
    (tmp_path / "plug.py").write_text(f"{PLUG_IN}\nclass Sound(Scripted): pass")
    fill, limits = scheduler.Scheduler._fill, []

    def fill_until_the_others_are_done(self, needed):
        """Brings the limit forward, so that the test takes no longer than this machine needs."""
        fill(self, needed)
        if (self._writer.values("status") == "done").sum() == 2 * len(gaps) and self.late_cells():
            self._deadline = time.monotonic()
            limits.append(self._deadline)

    monkeypatch.setattr(scheduler.Scheduler, "_fill", fill_until_the_others_are_done)
    status = run_study(study, time_limit="1m")["status"]
    assert time.monotonic() - limits[0] < 10
    assert (status.sel(algorithm=["g-bai", "plug:Sound"]) == "done").all()
    assert (status.sel(algorithm="plug:Scripted") == "pending").all()
    named = capsys.readouterr().err.partition("stuck or very slow")[2]
    assert "plug:Scripted, stationary) with no result for" in named
    assert "Sound" not in named


def test_a_plug_in_that_is_only_slow_gives_its_usual_results(run_study, tmp_path, switch, monkeypatch):
    monkeypatch.setattr(scheduler, "_LATE_SECONDS", 0.1)
    monkeypatch.setattr(scheduler, "SHARD_SECONDS", 0.2)
    study = scripted_study(tmp_path, list(range(180, 220)), batches=2, switch=str(switch), fault="hang")
    note_late = scheduler.Scheduler._note_late

    def release(*given):
        note_late(*given)
        switch.unlink(missing_ok=True)

    monkeypatch.setattr(scheduler.Scheduler, "_note_late", release)
    results = run_study(study, time_limit="1m")
    assert not switch.exists()
    expected = local_results(study)
    assert results["failures"].values.tolist() == expected["failures"].values.tolist()


@pytest.mark.usefixtures("small_store")  # The workers have then started.
@pytest.mark.verify
def test_the_limit_holds_during_a_hull(run_study, tmp_path, never, monkeypatch, capsys):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 1.0)
    monkeypatch.setattr(adjbai.ArmSet, "find_graph", lambda *_: never.wait())
    study = SMALL | {"arm_sets": {"big\x1b[2J": {"family": "circle", "K": 6}}}
    assert (run_study(study, tmp_path / "out.zarr", time_limit="2s")["status"] == "pending").all()
    assert r"The time limit came during the adjacency of big\x1b[2J." in capsys.readouterr().err


@pytest.mark.usefixtures("small_store")
@pytest.mark.verify
def test_the_limit_holds_while_designs_are_queued(run_study, tmp_path, monkeypatch, capsys):
    submit = workers.Workers.submit

    def slowly(self, solve):
        return submit(self, lambda: time.sleep(1) or solve())

    monkeypatch.setattr(workers, "GRACE_SECONDS", 0.5)
    monkeypatch.setattr(workers.Workers, "submit", slowly)
    study = SMALL | {"arm_sets": {"c": {"family": "circle", "K": list(range(5, 25))}}}
    results = run_study(study, tmp_path / "out.zarr", time_limit="4s")
    assert "The time limit came during the" in capsys.readouterr().err
    assert 0 < sum(len(one.designs) for one in adjbai.open_arm_sets(results).values()) < 20


@pytest.mark.verify
def test_the_limit_holds_while_budgets_in_units_of_h_are_found(run_study, tmp_path, never, monkeypatch):
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 1.0)
    monkeypatch.setattr(adjbai.ArmSet, "find_graph", lambda *_: never.wait())
    study = {"T_over_H": [1, 2], "delta": 0.3, "arm_sets": SMALL["arm_sets"]}
    with pytest.raises(adjbai.RunError, match="the time limit came while the hulls and designs"):
        run_study(study, tmp_path / "out.zarr", time_limit="1s")


def test_a_slow_store_is_not_taken_for_budgets_in_units_of_h(run_study, tmp_path, monkeypatch):
    extend = Writer.extend
    monkeypatch.setattr(Writer, "extend", lambda *given: time.sleep(0.3) or extend(*given))
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 0)
    monkeypatch.setattr(workers, "GRACE_SECONDS", 0)
    monkeypatch.setattr("adjbai.runtime.request.before", lambda _, work, __: work())
    with pytest.raises(
        adjbai.RunError, match="before the Dask cluster had any worker; give the run more time"
    ):
        run_study(SMALL, tmp_path / "out.zarr", time_limit=0.1)


def test_cells_that_the_limit_cuts_short_show_their_progress(run_study, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 120)  # The run ends with its first shard, however late.
    study = scripted_study(tmp_path, [100], batches=10_000, pause=0.03)
    results = run_study(study, time_limit="1ms", report=True)
    trials = results["trials"].item()
    assert f"1 of them begun with {trials:,} trials saved" in capsys.readouterr().err
    print_summary(results, adjbai.summarize(results))
    page = (tmp_path / "study-report" / "index.html").read_text()
    for text in (capsys.readouterr().out, page):
        assert f"{trials:,} trials so far" in " ".join(text.split())
        assert "not run" not in text


def test_the_limit_holds_while_a_family_generates_its_arms(tmp_path, never, monkeypatch):
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr("adjbai.core.study.arm_source.ArmSource.generate", lambda _: never.wait())
    with pytest.raises(adjbai.RunError, match=r"the time limit came while .* arm sets generated"):
        adjbai.run_study(SMALL, tmp_path / "out.zarr", time_limit=0.1)
