"""An adversary in a study, on a real Prefect server and Dask cluster."""

import json

import numpy as np
import pytest
import xarray as xr

import adjbai
from tests.flows.test_study import assert_as_in_one_process

# It writes down each budget that it is run at, and ignores the second half of the rounds.
PLUG_IN = """
import adjbai


class Hasty(adjbai.Algorithm):
    def __init__(self, problem, log: str, broken: bool = False):
        super().__init__(problem)
        self.log, self.broken = log, broken

    def run(self, bandit, rng):
        if self.broken:
            raise ZeroDivisionError("it is broken")
        with open(self.log, "a") as file:
            print(self.budget, file=file)
        return bandit.play([self.budget // 6] * 3).sums.argmax(axis=1)
"""


def study_file(folder, budgets, broken):
    (folder / "hasty.py").write_text(PLUG_IN)
    (folder / "study.toml").write_text(f"""
T = {budgets}
delta = [0.1, 2.0]
algorithms = [
    "adjacent-bai", "sequential-halving",
    {{ name = "hasty:Hasty", label = "hasty", log = "{folder / "log.txt"}" }},
    {{ name = "hasty:Hasty", label = "other", log = "{folder / "other.txt"}", broken = {broken} }},
]
trials.count = 300
arm_sets.basis = {{ family = "basis", d = 3 }}
environments.enemy = {{ kind = "adversary", seconds = 0.5 }}
""")
    return folder / "study.toml"


@pytest.mark.verify
def test_a_row_has_one_search_which_later_runs_reuse(run_study, tmp_path):
    with pytest.raises(adjbai.RunError, match="it is broken"):
        run_study(study_file(tmp_path, [1201, 2401], "true"), tmp_path / "out.zarr")
    statuses = adjbai.open_results(tmp_path / "out.zarr")["status"]
    assert (statuses.sel(delta=2.0) == "infeasible").all()
    assert (statuses.sel(delta=0.1, algorithm="other") == "failed").all()
    assert (statuses.sel(delta=0.1).drop_sel(algorithm="other") == "done").all()
    assert {budget for budget in np.loadtxt(tmp_path / "log.txt") if budget > 1000} == {1201, 2401}

    (tmp_path / "log.txt").unlink()
    study = study_file(tmp_path, [1201, 2401, 4801], "false")
    results = run_study(study, tmp_path / "out.zarr", report=True)
    assert {budget for budget in np.loadtxt(tmp_path / "log.txt") if budget > 1000} == {4801}
    assert_as_in_one_process(results, study)
    assert "adversary.pdf" in (tmp_path / "out-report" / "index.html").read_text()

    # Another algorithm on the stored sequence shows that only the hasty one is fooled by it.
    cell = results.sel(T=4801, delta=0.1, algorithm="hasty")
    theta = adjbai.sequence_of(cell)
    assert cell["error"].item() > 0.99
    assert theta[:2400].mean(axis=0).argmax() != theta.mean(axis=0).argmax()
    assert str(theta.mean(axis=0).argmax()) == cell["best_arm"].item()
    assert adjbai.error_probability(np.eye(3), theta).error < 0.05
    with pytest.raises(adjbai.InputError, match="one label of T"):
        adjbai.sequence_of(results.sel(delta=0.1, algorithm="hasty"))


def searched(seconds):
    return {
        "T": [2000, 6000],
        "delta": 0.2,
        "algorithms": ["mixed-peace"],
        "trials": {"count": 2000},
        "arm_sets": {"soare": {"family": "soare", "d": 3, "omega": 0.5}},
        "environments": {"enemy": {"kind": "adversary", "seconds": seconds}},
    }


def finished_starts(store):
    (text,) = filter(None, xr.open_zarr(store, group="progress", consolidated=False)["search"].values.flat)
    return json.loads(json.loads(text)["state"])["exponents"]


@pytest.mark.verify
def test_more_seconds_continue_a_search_and_a_time_limit_keeps_its_starts(run_study, tmp_path):
    store = tmp_path / "out.zarr"
    short = run_study(searched(0.05), store).load()
    assert "Raise the environment's `seconds` from 0.05" in adjbai.summarize(short)["verdict"].item()

    longer = run_study(searched(1.5), store).load()
    assert_as_in_one_process(longer, searched(1.5))
    assert (longer["search_spread"] < 0.05).all() and (longer["sequence"] != short["sequence"]).any()
    before = finished_starts(store)

    cut_short = run_study(searched(1e5), store, time_limit=15)
    assert (cut_short["status"] == "pending").all()
    assert finished_starts(store).items() > before.items()
    assert (run_study(searched(1.5), store)["log_error"] == longer["log_error"]).all()
