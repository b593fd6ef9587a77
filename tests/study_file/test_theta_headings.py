"""θ files whose headings name the arms or the features, and what a study says about its files."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai.core.environments.kinds import Setting
from adjbai.core.errors import InfeasibleError
from adjbai.core.study.grid import Grid
from adjbai.storage.access.location import Location
from adjbai.storage.claim import claim_store
from adjbai.storage.writer import Writer
from adjbai.study_file.loading import load_study
from tests.commands import command

PAIR = "name\nA\nB\n"
MEANS = "date,A,B\n2026-03-02,0.06,0.075\n2026-03-03,0.07,0.08\n"
PLANE = "name,price,quality\nA,1,0.5\nB,0.25,1\nC,-1,0.25\n"
SQUARE = "name,size,hue\nsr,s,red\nsb,s,blue\nlr,l,red\nlb,l,blue\n"


@pytest.fixture
def study(tmp_path):
    """A study of one θ file and the given arm files."""

    def write(theta, **arm_sets):
        (tmp_path / "theta.csv").write_text(theta)
        text = 'T = 8000\nenvironments.real = { kind = "custom", file = "theta.csv", noise = 0.26 }\n'
        for label, arms in arm_sets.items():
            (tmp_path / f"{label}.csv").write_text(arms)
            text += f'arm_sets.{label}.file = "{label}.csv"\n'
        (tmp_path / "study.toml").write_text(text)
        return tmp_path / "study.toml"

    return write


def played_means(study, label):
    """Each arm's mean reward in each of two rounds, as the study's cells meet them."""
    grid = Grid(load_study(study))
    arm_set = grid.arm_sets[label].generate()
    environment = grid.cell(arm_set, label, 2, np.nan, "adjacent-bai", "real").environment
    (sequence,) = environment.sequences(Setting(arm_set, 2, np.nan, environment.noise))
    return sequence.to_array() @ arm_set.arms.T


def commit(study, store):
    grid = Grid(load_study(study))
    with claim_store(Location(store), grid) as claim:
        writer = Writer(claim)
        writer.extend(grid)
        writer.commit()
    return json.loads(adjbai.open_results(store).attrs["readings"])


def test_a_dry_run_prints_the_readings_and_the_difficulty_of_the_means(study):
    printed = command("run", str(study(MEANS, ab=PAIR)), "--dry-run").output
    assert "Arm set 'ab': ab.csv holds 2 arms in 2 dimensions, named by column 'name'" in printed
    assert "the columns A, B are the arms' means, from which θ is solved for 'ab'; left out: date." in printed
    assert f"T/H: from {8000 * 0.0125**2 / 4:.3g} " in printed  # two unrelated arms have H = 4/Δ²


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("spelling", [str, str.lower, "mean_{}".format, "{} rate".format])
def test_means_are_solved_for_each_arm_set_in_any_column_order(study, order, spelling):
    means = pd.DataFrame([[0.55, 0.225, -0.475], [0.3, 0.25, -0.15]], columns=list("ABC"))
    text = means.iloc[:, list(order)].rename(columns=spelling).to_csv(index=False)
    path = study(text, plane=PLANE, ab=PAIR, ba="name\nB\nA\n", cb="name\nC\nB\n")
    for label, names in {"plane": "ABC", "ab": "AB", "ba": "BA", "cb": "CB"}.items():
        np.testing.assert_allclose(played_means(path, label), means[list(names)], atol=1e-14)


def test_means_survive_the_journey_to_a_deployment(study):
    sent = json.dumps(load_study(study(MEANS, ab=PAIR)).model_dump(), default=np.ndarray.tolist)
    np.testing.assert_allclose(played_means(json.loads(sent), "ab"), [[0.06, 0.075], [0.07, 0.08]])
    assert len(load_study(json.loads(sent)).reading_lines()) == 2


def test_the_means_of_other_arms_are_not_taken_for_theta(study):
    with pytest.raises(InfeasibleError, match="means of other arms"):
        played_means(study(MEANS, ab=PAIR, other="name\nX\nY\n"), "other")


def test_means_may_be_rounded_but_must_fit(study):
    rounded = "sr,sb,lr,lb\n0.111111,0.222222,0.444444,0.555556\n"
    np.testing.assert_allclose(played_means(study(rounded, a=SQUARE), "a")[0] * 9, [1, 2, 4, 5], atol=1e-4)
    with pytest.raises(adjbai.InputError, match=r"arm set 'a'.*no θ gives the arms these means"):
        load_study(study("sr,sb,lr,lb\n0.1,0.2,0.3,0.5\n", a=SQUARE))


@pytest.mark.parametrize("names", [("C", "T"), ("day", "week"), ("note", "link")])
def test_an_arm_named_like_a_clock_or_a_remark_keeps_its_column(study, names):
    path = study("t,{},{}\n1,1,2\n2,2,4\n".format(*names), a="name\n{}\n{}\n".format(*names))
    np.testing.assert_allclose(played_means(path, "a"), [[1, 2], [2, 4]])


@pytest.mark.parametrize("header", ["quality,price", "Quality,PRICE", "theta_quality,theta_price"])
def test_features_are_matched_by_name_for_each_arm_set(study, header):
    swapped = "name,quality,price\nA,0.5,1\nB,1,0.25\nC,0.25,-1\n"
    path = study(f"{header}\n0.1,0.5\n", one=PLANE, two=swapped)
    for label in ("one", "two"):
        np.testing.assert_allclose(played_means(path, label)[0], [0.55, 0.225, -0.475])


def test_a_numeric_feature_is_found_behind_the_factors(study):
    path = study("dose,hue,intercept\n0.1,0,2\n", a="name,dose,hue\nA,0.5,red\nB,1.5,red\nC,1,blue\n")
    np.testing.assert_allclose(played_means(path, "a")[0], [2.05, 2.15, 2.1])


@pytest.mark.parametrize(
    "header", ["", "price,quality\n", "a,b\n", "theta_1,theta_2\n", "0,1\n", "price,q\n"]
)
def test_columns_in_the_features_order_mean_what_bare_numbers_do(study, header):
    environment = Grid(load_study(study(f"{header}0.5,0.1\n", a=PLANE))).meanings()["environment"]["real"]
    assert environment.keys() == {"name", "theta", "noise", "noise_kind", "baseline"}
    assert environment["theta"] == [[0.5, 0.1]]


@pytest.mark.parametrize(
    ("theta", "arms", "message"),
    [
        ("A,Bee\n0.1,0.2\n", PAIR, "column 'A' is named after an arm, but none is named 'B'"),
        ("A,B\n0.1,0.2\n", PLANE, "none is named 'C'"),
        ("quality,prize\n0.1,0.2\n", PLANE, "'quality' is named after a feature but is not in its place"),
        ("A,B\n0.1,0.2\n", "name,A,B\nA,1,0.5\nB,0,1\n", "could be the arms of 'a' or the features"),
        ("10,20\n0.1,0.2\n", "name\n10\n20\n", "could be the names 10, 20, or data"),
        ("A,B\n0.1,0.1\n", PAIR, "tied"),
    ],
)
def test_doubtful_headings_are_refused(study, theta, arms, message):
    with pytest.raises(adjbai.InputError, match=message):
        load_study(study(theta, a=arms))


def test_readings_are_stored_and_outlast_a_study_without_their_label(study, tmp_path):
    store = tmp_path / "out.zarr"
    first = commit(study(MEANS, ab=PAIR), store)
    assert "the arms' means" in first["environment"]["real"]
    later = {"T": 10, "delta": 0.1, "arm_sets": {"basis": {"family": "basis", "d": 2}}}
    assert commit(later, store) == first
    changed = commit(study(MEANS, ab="name,notes\nA,old\nB,new\n"), store)  # the same arms, so it is accepted
    assert changed["arm_set"]["ab"].endswith("left out: notes.")


def test_a_store_refuses_arms_that_swap_the_names_that_means_refer_to(study, tmp_path):
    commit(study(MEANS, ab=PAIR), tmp_path / "out.zarr")
    with pytest.raises(adjbai.InputError, match="names 'ab': the list of arms"):
        commit(study(MEANS, ab="name\nB\nA\n"), tmp_path / "out.zarr")
