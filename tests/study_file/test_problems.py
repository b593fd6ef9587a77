"""Candidates, noise scales, offsets and the link, from a study's files to its store and report."""

import json

import numpy as np
import pytest
from scipy import stats

import adjbai
from adjbai.core.study.grid import Grid
from adjbai.report.tables.constants import constants_frame, display_frame
from adjbai.storage.groups.ragged import StoredArmSet, pack, unpack
from adjbai.study_file.loading import load_study
from tests.commands import command
from tests.local_study import local_results
from tests.storage.support import run_here

ARMS = "name,x,sd,y\nleft,1,1,0\nright,0,3,1\n"
CANDIDATES = "name,y,x\nboth,1,1\ntwice,2,0\n"
FROM_FILES = {"file": "arms.csv", "noise_scales": "sd", "candidates": {"file": "z.csv"}}
MATCHINGS = {"family": "basis", "d": 9, "candidates": {"family": "matchings", "n": 3}}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arms.csv").write_text(ARMS)
    (tmp_path / "z.csv").write_text(CANDIDATES)
    return tmp_path


def study(arm_set, **keys):
    return {"T": 400, "delta": 0.2, "arm_sets": {"mine": arm_set}} | keys


def generated(arm_set):
    return {label: source.generate() for label, source in Grid(load_study(study(arm_set))).arm_sets.items()}


def test_files_give_the_candidates_by_name_and_the_scales_by_column():
    algorithms = [{"name": "adjacent-bai", "weighted": [True, False]}, "sequential-halving"]
    environments = {"calm": {"kind": "custom", "theta": [0.2, 0]}}
    results = local_results(study(FROM_FILES, algorithms=algorithms, environments=environments)).squeeze()
    assert results["status"].values.tolist() == ["done", "done", "infeasible"]
    assert results["log_error"][:2].values == pytest.approx(stats.norm.logcdf([-1, -4 / 20**0.5]), abs=0.1)
    assert results["best_arm"][0] == "both"
    assert results["complexity"][0] == pytest.approx(16 / 0.2**2)
    assert np.isnan(results["log_upper_bound"]).all()
    assert (
        "the paper's setting has no candidates or noise scales"
        in adjbai.summarize(results)["verdict"].values.flat[0]
    )


@pytest.mark.parametrize("keys", [{}, {"seed": 1}, {"instances": 2}])
def test_random_candidates_are_not_the_random_arms_again(keys):
    sphere = {"family": "sphere", "K": 6, "d": 3}
    for arm_set in generated(sphere | {"candidates": sphere} | keys).values():
        assert not np.isin(arm_set.candidates, arm_set.arms).any()


def test_means_by_name_may_tie_the_arms_but_not_the_candidates():
    def gap(means):
        environments = {"named": {"kind": "custom", "theta": means, "means_of": ["left", "right"]}}
        arm_set = {"file": "arms.csv", "noise_scales": "sd", "candidates": [[1, 1], [0, 1]]}
        results = local_results({"T": 400, "arm_sets": {"mine": arm_set}, "environments": environments})
        return results["gap"].item()

    assert gap([0.3, 0.3]) == pytest.approx(0.3)
    with pytest.raises(adjbai.InputError, match="the best candidate is tied"):
        gap([0, 0.3])


def test_offsets_can_be_swept_and_zero_ones_are_the_papers_setting():
    environments = {"bent": {"kind": "custom", "theta": [0.2, 0], "offsets": [[0, 0], [0, 0.1]]}}
    results = local_results(study({"family": "basis", "d": 2}, environments=environments)).squeeze()
    assert results["gap"].values == pytest.approx([0.2, 0.1])
    assert results["departures"].values.tolist() == ["", "offsets"]
    assert np.isnan(results["log_upper_bound"]).values.tolist() == [False, True]


def test_the_papers_constants_and_its_unit_of_budget_stay_within_its_setting():
    environments = {"bent": {"kind": "custom", "theta": [0.2, 0], "offsets": [[0, 0], [0, 0.1]]}}
    posed = study({"family": "basis", "d": 2}, environments=environments)
    summary = adjbai.summarize(local_results(posed | {"T": [2000, 4000, 8000]}))
    assert display_frame(constants_frame(summary))["c/4"].tolist() == ["0.125", "–"]
    del posed["T"]
    with pytest.raises(adjbai.InputError, match="give `T` in place of `T_over_H`"):
        Grid(load_study(posed | {"T_over_H": [10, 20]}))


def test_the_new_keys_change_a_meaning_only_where_they_are_given():
    plain = Grid(load_study(study({"family": "basis", "d": 9}, algorithms=["gse"]))).meanings()
    assert plain["arm_set"] == {"mine": {"name": "basis", "d": 9}}
    assert plain["algorithm"] == {"gse": {"name": "gse", "eta": 2}}
    assert plain["environment"]["stationary"].keys() == {"name", "noise", "noise_kind", "baseline"}
    meaning = Grid(load_study(study(MATCHINGS | {"noise_scales": [2] * 9}))).meanings()["arm_set"]["mine"]
    assert (meaning["candidates"], meaning["noise_scales"]) == ({"name": "matchings", "n": 3}, [2] * 9)


def test_random_candidates_differ_between_instances():
    table = {"family": "basis", "d": 3, "instances": 2, "candidates": {"family": "sphere", "K": 5, "d": 3}}
    first, second = generated(table).values()
    assert not np.allclose(first.candidates, second.candidates)


def test_a_plug_in_keeps_its_own_parameters_of_these_names(files):
    (files / "own.py").write_text(
        "import numpy as np\n"
        "def arms(candidates=2):\n    return np.eye(candidates)\n"
        "def theta(d, offsets=0.0, link='a'):\n    return offsets * np.eye(d)[0]\n"
    )
    environments = {"own": {"kind": "own:theta", "offsets": 0.5, "link": "b"}}
    results = local_results(study({"family": "own:arms", "candidates": 3}, environments=environments))
    assert (results["neighbours"].item(), results["departures"].item()) == (2, "")


def test_the_store_gives_back_each_arm_set():
    tables = FROM_FILES, {"family": "circle", "K": 5}, MATCHINGS
    arm_sets = [generated(table)["mine"] for table in tables]
    designs = [arm_set.design("adjacent") for arm_set in arm_sets]
    stored = unpack(pack(StoredArmSet(str(at), 1, one) for at, one in enumerate(arm_sets)))
    for (_, _, found), given, design in zip(stored, arm_sets, designs, strict=True):
        assert (found.fingerprint, found.candidate_names) == (given.fingerprint, given.candidate_names)
        assert found.graph.vertices.tolist() == given.graph.vertices.tolist()
        assert found.edge_variances(found.designs["adjacent"].weights).max() == pytest.approx(design.value)
    assert adjbai.figures.hull(arm_sets[0]).axes[0].get_title() == "Adjacent design, value 16"


def test_a_store_keeps_the_candidates_and_follows_their_new_names(files):
    environments = {"calm": {"kind": "custom", "theta": [0.2, 0]}}
    given = study(FROM_FILES, environments=environments, trials={"shares": True, "count": 100})
    run_here(files / "study.zarr", given)
    (files / "z.csv").write_text(CANDIDATES.replace("both", "each"))
    run_here(files / "study.zarr", given)
    shares = adjbai.open_shares(files / "study.zarr", "mine").squeeze()
    assert (
        shares["recommended"].idxmax("candidate") == adjbai.open_results("study.zarr")["best_arm"] == "each"
    )
    assert shares["allocation"].sel(arm="right") == pytest.approx(0.75)
    (files / "arms.csv").write_text(ARMS.replace("3", "4"))
    with pytest.raises(adjbai.InputError, match=r"noise_scales was \[1.0, 3.0\] and is now"):
        run_here(files / "study.zarr", given)


def test_a_stored_cell_is_explained_with_its_candidates_scales_and_offsets(files):
    environments = {"bent": {"kind": "custom", "theta": [0.2, 0], "offsets": [0, -0.3]}}
    run_here(files / "study.zarr", study(FROM_FILES, environments=environments, T=40_000))
    why = adjbai.explain(adjbai.open_results("study.zarr").squeeze())
    assert why.ways["log_probability"].item() == pytest.approx(stats.norm.logcdf(-0.5 * 200 / 4), abs=0.1)
    assert why.ways["description"].item().startswith("candidate twice is recommended")


def test_inspect_takes_candidates_and_scales():
    arguments = ["inspect", "arms.csv", "--candidates", "z.csv", "--noise-scales", "sd", "--budget", "100"]
    record = json.loads(command(*arguments, "--json").stdout)
    assert (record["edges"], record["rounding"]["counts"]) == ([["both", "twice"]], [25, 75])
    printed = command(*arguments).stdout
    assert "both – twice" in printed
    assert "Theorem" not in printed


@pytest.mark.parametrize(
    "change, file, message",
    [
        ({}, "name,x,z\na,1,0\nb,0,1\n", "candidates have the features x, z, but the arms have x, y"),
        ({}, "name,colour\na,red\nb,red\nc,blue\n", "numeric features"),
        ({"noise_scales": "spread"}, CANDIDATES, "spread"),
        ({"noise_scales": "x"}, CANDIDATES, "must be above zero"),
        ({"candidates": {"family": "basis", "d": 3}}, CANDIDATES, "3 coordinates, and the arms 2"),
        ({"candidates": {"family": "matching", "n": 3}}, CANDIDATES, "Did you mean 'matchings'"),
        ({"candidates": {"n": 3}}, CANDIDATES, "either `family` or `file`"),
        ({"candidates": {"file": "z.csv", "tolerance": 0}}, CANDIDATES, "arm set's own table"),
    ],
)
def test_bad_tables_are_named(change, file, message, files):
    (files / "z.csv").write_text(file)
    with pytest.raises(adjbai.InputError, match=message):
        load_study(study(FROM_FILES | change))
