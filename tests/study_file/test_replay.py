import re

import numpy as np
import pandas as pd
import pytest

from adjbai import InputError
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.kinds import Setting
from adjbai.core.study.grid import Grid
from adjbai.study_file.loading import load_study

ROUNDS, PERIODS = 120_000, 20
CLOCK = (np.arange(PERIODS) + 0.5) / PERIODS
WAVE = np.sin(2 * np.pi * CLOCK)


@pytest.fixture
def load(tmp_path):
    def write_and_load(log, arms="name\nA\nB\nC\n", **keys):
        log.to_csv(tmp_path / "log.csv", index=False)
        (tmp_path / "arms.csv").write_text(arms)
        replay = {"kind": "replay", "log": str(tmp_path / "log.csv"), "periods": PERIODS} | keys
        arm_sets = {"pages": {"file": str(tmp_path / "arms.csv")}}
        return load_study({"T": 1000, "arm_sets": arm_sets, "environments": {"march": replay}})

    return write_and_load


def log_of(means, rounds=ROUNDS):
    rng = np.random.default_rng(0)
    played, period = rng.integers(3, size=rounds), np.arange(rounds) * PERIODS // rounds
    rewards = rng.normal(means[period, played]).round(3)
    return pd.DataFrame({"time": np.arange(rounds), "arm": np.array(list("ABC"))[played], "reward": rewards})


def replayed(study):
    """The arms' means in each period, as a cell of the study plays them, and the noise."""
    grid = Grid(study)
    arm_set = grid.arm_sets["pages"].generate()
    environment = grid.cell(arm_set, "pages", 1000, np.nan, "adjacent-bai", "march").environment
    (sequence,) = environment.sequences(Setting(arm_set, 1000, np.nan, environment.noise))
    return sequence.to_array()[:: 1000 // PERIODS] @ arm_set.arms.T, environment.noise


def noise_share(study):
    return int(re.search(r"(\d+)% is sampling noise", study.readings["environment"]["march"])[1]) / 100


def test_real_drift_is_kept_in_any_order_of_rows(load):
    means = np.column_stack([0.1 * WAVE, 0.2 - 0.1 * WAVE, np.zeros(PERIODS)])
    study = load(log_of(means).sample(frac=1, random_state=0))
    found, noise = replayed(study)
    error = np.sqrt(3 * PERIODS / ROUNDS)  # of one arm's average in one period
    assert np.std(found - means) < 0.8 * error
    assert noise.noise == pytest.approx(1, rel=0.01)
    assert noise_share(study) == pytest.approx(error**2 / (error**2 + means.var(axis=0).mean()), abs=0.03)


def test_noise_is_not_replayed_as_drift_even_beside_a_large_common_wave(load):
    steady = np.tile([0, 0.1, 0.2], (PERIODS, 1))
    assert noise_share(load(log_of(steady))) > 0.7
    for means in (steady, steady + WAVE[:, None]):
        found, _ = replayed(load(log_of(means)))
        assert np.std(found[:, 2] - found[:, 0]) < 0.4 * np.sqrt(2 * 3 * PERIODS / ROUNDS)


def test_days_of_unequal_traffic_keep_the_overall_means(load):
    visitors = np.repeat(np.tile([10_000, 40_000], 5), 3)
    sales = visitors * np.tile([10, 11, 12, 20, 21, 22], 5) // 100
    log = pd.DataFrame({"day": np.arange(30) // 3, "arm": list("ABC") * 10, "n": visitors, "reward": sales})
    found, noise = replayed(load(log, count_column="n", noise_kind="bernoulli"))
    assert found.mean(axis=0) == pytest.approx([0.18, 0.19, 0.2], abs=1e-3)
    assert noise.noise_kind == "bernoulli"


def test_a_model_that_cannot_hold_the_log_is_named(load):
    doses, log = "name,dose\nA,1\nB,2\nC,3\n", log_of(np.tile([3, 2.5, 2], (PERIODS, 1)), 3000)
    with pytest.raises(InputError, match="intercept = true"):
        load(log, doses)
    bent = log_of(np.tile([0, 2, 1], (PERIODS, 1)), 3000)
    assert (
        "does not fit"
        in load(bent, "name,dose,one\nA,0.5,1\nB,1.5,1\nC,2.5,1\n").readings["environment"]["march"]
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"periods": 200}, "fewer `periods`"),
        ({"arm_set": "page"}, "Did you mean"),
        ({"period": 3}, "period"),
        ({"kind": "replai"}, "Did you mean 'replay'"),
    ],
)
def test_bad_keys_are_named(load, keys, message):
    with pytest.raises(InputError, match=message):
        load(log_of(np.zeros((PERIODS, 3)), 600), **keys)


def test_a_log_of_numbered_arms_fits_a_family(tmp_path):
    log = log_of(np.tile([0, 1, 2], (PERIODS, 1)), 6000).replace({"arm": {"A": 0, "B": 1, "C": 2}})
    log.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'T = 1000\n[arm_sets.pages]\nfamily = "basis"\nd = 3\n'
        '[environments.march]\nkind = "replay"\nlog = "log.csv"'
    )
    assert replayed(load_study(tmp_path / "study.toml"))[0].mean(axis=0) == pytest.approx([0, 1, 2], abs=0.1)


def test_a_replay_outside_a_study_is_refused():
    with pytest.raises(InputError, match="only in a study"):
        Environment.parse(Component("replay", {"log": "log.csv"}))


def test_counts_with_no_times_are_cut_by_each_arms_own_rows(load):
    rates = [0.3, 0.4, 0.5] + 0.1 * np.outer(WAVE, [1, 0, -1])
    log = pd.DataFrame({"arm": np.repeat(list("ABC"), PERIODS), "n": 10**6})
    study = load(log.assign(reward=(10**6 * rates.T.ravel()).round()), count_column="n")
    assert replayed(study)[0] == pytest.approx(rates, abs=0.003)
