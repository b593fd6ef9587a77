"""The summary and the report of a study whose algorithms stop."""

import json

import numpy as np
import pytest

import adjbai
from adjbai.report.terminal import print_summary
from adjbai.report.text.findings import findings, is_about_constants
from tests.local_study import local_results

RISKS = [0.1, 0.01, 0.001]
PAIR = {"pair": {"family": "basis", "d": 2}}
CALM = {"calm": {"kind": "stationary", "mean": [0.5, 0]}}  # ψ = 4/0.5², so the least slope is 32
TRACKING = {"name": "tracking", "design": "uniform"}


@pytest.fixture(scope="module")
def results():
    algorithms = [TRACKING | {"stop_risk": RISKS}, "adjacent-bai"]
    study = {"T": [100, 200, 400, 10_000], "algorithms": algorithms, "arm_sets": PAIR, "environments": CALM}
    return local_results(study | {"trials": {"count": 2000}})


def test_a_rule_that_stops_gets_a_slope_and_no_exponent(results):
    summary = adjbai.summarize(results).squeeze()
    stopping, static = summary.drop_sel(algorithm="adjacent-bai"), summary.sel(algorithm="adjacent-bai")
    assert stopping["stops"].all() and stopping["constant"].isnull().all()
    assert not static["stops"] and np.isnan(static["rounds_slope"]) and 0.4 < static["constant"] < 0.6
    cells = results.sel(T=10_000).drop_sel(algorithm="adjacent-bai").squeeze()
    np.testing.assert_allclose(cells["least_rounds"], 32 * np.log(1 / (2.4 * cells["stop_risk"])), rtol=1e-5)
    slope = np.polyfit(-np.log(cells["stop_risk"]), cells["rounds"], 1)[0]
    np.testing.assert_allclose(stopping["rounds_slope"], slope)
    np.testing.assert_allclose(stopping["least_slope"], 32, rtol=1e-5)
    assert (stopping["rounds_slope_low"] > slope - 2).all() and (stopping["rounds_slope_low"] < slope).all()
    assert 30 < slope < 40 and f"{slope / 32:.3g} times the least slope" in stopping["verdict"].values[0]


def test_means_that_the_cap_cuts_short_are_marked_and_not_fitted(results, capsys):
    capped = results.sel(T=[200])
    summary = adjbai.summarize(capped)
    assert summary["rounds_slope"].isnull().all()
    assert "The cap T = 200 cut" in summary["verdict"].values[summary["stops"].values][0]
    print_summary(capped, summary)
    assert capsys.readouterr().out.count("≥") == 1 + len(RISKS)


def test_a_slope_joins_only_algorithms_that_differ_in_nothing_but_the_risk(results):
    meanings, labels = json.loads(results.attrs["meanings"]), results["algorithm"].values[:3]
    meanings["algorithm"][labels[2]]["threshold"] = "proven"  # as if a later run had added it
    summary = adjbai.summarize(results.assign_attrs(meanings=json.dumps(meanings))).squeeze()
    expected = np.diff(results["rounds"].sel(T=10_000).squeeze()[:2]).item() / np.log(10)
    np.testing.assert_allclose(summary["rounds_slope"][:3], [expected, expected, np.nan])


def test_a_risk_under_two_labels_counts_once_in_the_slope():
    algorithms = [{"name": "rage", "stop_risk": [0.05, 0.001]}, "rage"]
    study = {"T": [10**5], "algorithms": algorithms, "arm_sets": PAIR, "environments": CALM}
    twice = local_results(study | {"trials": {"count": 100}})
    lows = [adjbai.summarize(one)["rounds_slope_low"].max() for one in (twice, twice.isel(algorithm=[0, 1]))]
    np.testing.assert_allclose(*lows)


def test_the_verdict_names_a_rule_that_assumes_the_wrong_noise():
    environments = {"calm": CALM["calm"] | {"noise": [0.5, 1, 2]}}
    study = {"T": [10**5], "algorithms": ["rage"], "arm_sets": PAIR, "environments": environments}
    summary = adjbai.summarize(local_results(study | {"trials": {"count": 20}}))
    quiet, right, loud = summary["verdict"].values.flat
    assert "more cautious" in quiet and "sigma" not in right
    assert "`sigma` = 1 but the noise is 2, so its risk is not promised" in loud


def test_the_verdict_names_the_wrong_noise_of_rewards_with_two_values():
    environments = {
        "signs": CALM["calm"] | {"noise_kind": "rademacher", "noise": 2},
        "clicks": CALM["calm"] | {"noise_kind": "bernoulli"},
    }
    algorithms = [{"name": "rage", "sigma": 0.25}]
    study = {"T": [10**5], "algorithms": algorithms, "arm_sets": PAIR, "environments": environments}
    signs, clicks = adjbai.summarize(local_results(study | {"trials": {"count": 20}}))["verdict"].values.flat
    assert "the noise is 2, so its risk is not promised" in signs
    assert "the noise is 0.5, so its risk is not promised" in clicks


def test_the_verdict_doubts_an_error_below_the_risk_after_a_weak_search(results):
    searched = results.assign(search_spread=results["gap"], search_seconds=results["gap"])
    assert all(
        "may have missed a far worse" in one for one in adjbai.summarize(searched)["verdict"].values.flat
    )


def test_a_few_trials_at_the_cap_do_not_excuse_a_large_error(results):
    cell = results.isel(algorithm=[0], T=[-1])
    errors = {f"log_error{end}": cell["gap"] * 0 + np.log(0.9) for end in ("", "_low", "_high")}
    for stopped, exceeds in [(0.99, True), (0.1, False)]:
        summary = adjbai.summarize(cell.assign(**errors, stopped=cell["stopped"] * stopped))
        assert ("EXCEEDS" in summary["verdict"].item()) == exceeds


def test_the_figures_have_the_lower_bound_and_the_nominal_risk(results):
    cells = results.sel(T=[10_000])
    for y, expected in [("rounds", 32 * np.log(1 / (2.4 * np.sort(RISKS)))), ("error", np.sort(RISKS))]:
        lines = adjbai.figures.sweep(cells, "stop_risk", y).axes[0].lines
        (dotted,) = [line for line in lines if line.get_linestyle() == ":"]
        np.testing.assert_allclose(dotted.get_ydata(), expected, rtol=1e-5)
    with pytest.raises(adjbai.InputError, match="no algorithm of these results stops"):
        adjbai.figures.sweep(results.sel(algorithm=["adjacent-bai"]), "T", "rounds")


def test_the_report_opens_with_the_rounds(results, tmp_path):
    stopping = results.drop_sel(algorithm="adjacent-bai").sel(T=[10_000])
    page = adjbai.write_report(stopping, tmp_path).read_text(encoding="utf-8")
    assert page.index("rounds.pdf") < page.index("sweep-stop_risk.pdf") < page.index("<h2>Rounds")
    assert "times the lower bound on the rounds" in page and "EXCEEDS" not in page


def test_periodic_drift_breaks_the_promise_of_arms_in_turn_but_not_of_shuffled_phases():
    beat = {
        "kind": "sinusoid",
        "mean": [0.5, 0, 0],
        "direction": [-1, -1, -1],
        "amplitude": 0.75,
        "period": 3,
    }
    study = {
        "T": [9000],
        "algorithms": [TRACKING | {"stop_risk": 0.05}, {"name": "adjacent-rage", "stop_risk": 0.05}],
        "arm_sets": {"three": {"family": "basis", "d": 3}},
        "environments": {"beat": beat},
    }
    results = local_results(study | {"trials": {"count": 200}})
    summary = adjbai.summarize(results)
    exceeds = {
        label[:8]: "EXCEEDS" in text for label, text in summary["verdict"].squeeze().to_series().items()
    }
    assert exceeds == {"tracking": True, "adjacent": False}
    assert "EXCEEDS the nominal risk in 1 cell" in findings(results, summary)[0]


def test_a_plug_in_without_a_risk_stops_only_if_its_rounds_do_not_follow_the_cap(results):
    static = results.sel(algorithm=["adjacent-bai"]).assign(stopped=lambda cells: cells["stopped"] + 1)
    assert is_about_constants(static.assign(rounds=static["rounds"] / 3))
    assert not is_about_constants(static.assign(rounds=static["rounds"].clip(max=90)))


def test_rounds_are_pooled_over_instances():
    arm_sets = {"random": {"family": "sphere", "K": 3, "d": 3, "instances": 4}}
    study = {"T": [10**6], "delta": 0.3, "algorithms": ["adjacent-rage"], "arm_sets": arm_sets}
    results = local_results(
        study | {"environments": {"calm": {"kind": "stationary"}}, "trials": {"count": 20}}
    )
    pooled = adjbai.pool(results).squeeze()
    assert pooled["rounds"].item() == pytest.approx(results["rounds"].mean().item())
    assert pooled["rounds_low"] < results["rounds_low"].mean() and pooled["rounds_high"] > pooled["rounds"]
