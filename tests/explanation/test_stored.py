"""A stored cell is explained as it was measured, and code in a store runs only when the user says so."""

import numpy as np
import pytest
from scipy.special import logsumexp

import adjbai
from tests.commands import command
from tests.storage.support import run_here

PLUG_IN = """
import adjbai

class Evenly(adjbai.Algorithm):
    def run(self, bandit, rng):
        return bandit.play([self.budget // {parts}] * 3).sums.argmax(axis=1)
"""
STUDY = {
    "T": [90, 300],
    "delta": 0.2,
    "algorithms": [{"name": "mine:Evenly", "label": "mine"}, "sequential-halving"],
    "arm_sets": {"three": {"arms": np.eye(3), "names": ["a", "b", "c"]}},
    "environments": {"calm": {"kind": "stationary", "mean": [0, 1, 0]}},
    "trials": {"count": 1000},
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUG_IN.format(parts=3))
    return tmp_path


def results_of(folder, **changes):
    run_here(folder / "study.zarr", STUDY | changes)
    return adjbai.open_results(folder / "study.zarr")


def test_the_ways_add_up_to_the_stored_error_and_use_the_arms_names(folder):
    cell = results_of(folder).sel(T=300, algorithm="mine")
    why = adjbai.explain(cell)
    assert logsumexp(why.ways["log_probability"]) == pytest.approx(cell["log_error"].item())
    assert "one of arms a and c" in str(why)
    assert why.replay(0) in (0, 2)


def test_the_stores_code_runs_only_with_trust(folder):
    results = results_of(folder)
    cell = results.sel(T=300, algorithm="mine")
    (folder / "mine.py").write_text(PLUG_IN.format(parts=4))
    with pytest.raises(adjbai.InputError, match="has been edited since"):
        adjbai.explain(cell)
    (folder / "mine.py").unlink()
    with pytest.raises(adjbai.InputError, match="neither beside the store nor in the working directory"):
        adjbai.explain(cell)
    assert len(adjbai.explain(results.sel(T=300, algorithm="sequential-halving")).ways)
    assert (adjbai.explain(cell, trust=True).usual["counts"] == 100).all()


def test_a_long_theta_needs_its_study(folder):
    environments = {"long": {"kind": "custom", "theta": np.linspace([0, 1, 0], [0.5, 1, 0], 30)}}
    cell = results_of(folder, environments=environments).sel(T=90, algorithm="mine")
    with pytest.raises(adjbai.InputError, match="only a digest"):
        adjbai.explain(cell)
    assert len(adjbai.explain(cell, study=STUDY | {"environments": environments}).ways)
    environments["long"]["theta"][0, 0] = 0.1
    with pytest.raises(adjbai.InputError, match="other options"):
        adjbai.explain(cell, study=STUDY | {"environments": environments})


def test_many_given_arms_come_from_the_store(folder):
    arms = np.random.default_rng(0).standard_normal((30, 3))
    results = results_of(folder, arm_sets={"many": {"arms": arms}}, algorithms=["uniform"], T=300)
    assert adjbai.explain(results).usual.sizes["arm"] == 30


def test_a_random_instance_gets_its_own_theta(folder):
    arm_sets = {"random": {"family": "basis", "d": 3, "instances": 2}}
    changes = {"arm_sets": arm_sets, "environments": {"any": {"kind": "random"}}, "algorithms": ["uniform"]}
    results = results_of(folder, T=90, **changes)
    for label in results["arm_set"].values:
        cell = results.sel(arm_set=label)
        means = adjbai.explain(cell).usual["expected"].isel(trial=0, phase=0)
        assert np.linalg.norm(means) == pytest.approx(cell["theta_norm"].item())


@pytest.mark.verify
def test_an_adversarys_cell_is_explained_under_its_stored_sequence(folder, run_study):
    environments = {"enemy": {"kind": "adversary", "seconds": 0.1}}
    cell = run_study(
        STUDY | {"T": 600, "algorithms": ["sequential-halving"], "environments": environments},
        folder / "study.zarr",
    )
    why = adjbai.explain(cell)
    first = why.usual.isel(trial=0, phase=0)
    means = adjbai.sequence_of(cell)[: first["counts"].sum().item()].mean(axis=0)
    np.testing.assert_allclose(first["expected"], means, atol=1e-12)
    assert why.ways["description"][0].startswith("drift puts")


def test_the_command_picks_a_cell_prints_its_ways_and_draws_them(folder):
    with pytest.raises(adjbai.InputError, match=r"one label of T \(90, 300\), algorithm"):
        adjbai.explain(results_of(folder))
    done = command("explain", "study.zarr", "--algorithm", "mine")
    assert "(three, T = 300, Δ = 0.2, mine, calm)" in done.output
    assert "arm b (the best)" in done.output
    assert (folder / "study-explained.png").read_bytes().startswith(b"\x89PNG")
    refused = command("explain", "study.zarr", "--algorithm", "mine", "--T", "100")
    assert (refused.exit_code, refused.output) == (2, "Error: there is no T 100; choose from 90, 300\n")


def test_a_run_leaves_the_figure_for_any_later_report(folder, run_study):
    results = run_study(STUDY, store=folder / "study.zarr", report=True)
    assert "How mine errs" in (folder / "study-report" / "index.html").read_text(encoding="utf-8")
    (folder / "mine.py").unlink()
    assert "How mine errs" in adjbai.write_report(results, folder / "again").read_text(encoding="utf-8")
    fewer = adjbai.write_report(results.sel(T=[90]), folder / "fewer")
    assert "How mine errs" not in fewer.read_text(encoding="utf-8")
