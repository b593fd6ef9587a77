from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai import Experiment, InputError

ARMS = pd.DataFrame({"name": ["a", "b", "=c", "d"], "x": [1, 0, -1, 0.5], "y": [0, 1, 0.2, -0.6]})
MEANS = dict(zip(ARMS.name, ARMS.x * 0.2 + ARMS.y, strict=True))


@pytest.mark.parametrize("blocks", [False, True])
def test_late_rewards_and_restarts_give_the_batch_result(tmp_path, blocks):
    rng = np.random.default_rng(0)
    experiment, waiting = Experiment(ARMS, 600, seed=4, blocks=blocks), []
    while experiment.remaining:
        round_, arm = experiment.next_arm()
        waiting.append((round_, MEANS[arm] + rng.normal()))
        if rng.random() < 0.7:
            experiment.record(*waiting.pop(rng.integers(len(waiting))))
        if round_ % 250 == 0:
            experiment.save(tmp_path / "state")
            experiment = Experiment.load(tmp_path / "state")
    assert experiment.pending == [round_ for round_, _ in waiting]
    early = experiment.analyze()
    assert (early.rounds, early.pending, early.interim) == (waiting[0][0] - 1, len(waiting), True)
    for late in waiting:
        experiment.record(*late)

    plan, log = adjbai.assign(ARMS, 600, seed=4, blocks=blocks), experiment.log()
    assert log.arm.tolist() == plan.arm.tolist()
    assert experiment.analyze().to_dict() == adjbai.analyze(ARMS, log, plan=plan).to_dict()
    assert (experiment.recommend(), experiment.seed) == ("b", 4)


@pytest.mark.verify
def test_it_errs_as_often_as_the_simulated_algorithm():
    rng, arms = np.random.default_rng(1), adjbai.ArmSet(ARMS[["x", "y"]].to_numpy())
    theta = np.repeat([[1.2, 0], [-0.8, 0.8]], 10, axis=0)
    wrong, trials = 0, 800
    for seed in range(trials):
        experiment = Experiment(arms, 20, seed, assume_linear=True)
        for row in theta:
            round_, arm = experiment.next_arm()
            experiment.record(round_, arms.arms[int(arm)] @ row + rng.normal())
        wrong += experiment.recommend() != "1"
    expected = adjbai.error_probability(arms, theta, precision=0.01).error
    assert abs(wrong / trials - expected) < 4 * np.sqrt(expected * (1 - expected) / trials)


def test_threads_get_each_round_once():
    experiment = Experiment(ARMS, 4000, seed=0)
    with ThreadPoolExecutor(8) as pool:
        rounds = list(pool.map(lambda _: experiment.next_arm().round, range(4000)))
    assert sorted(rounds) == list(range(1, 4001))
    with pytest.raises(InputError, match="all 4,000 rounds"):
        experiment.next_arm()


def test_misuse_changes_nothing():
    experiment = Experiment(ARMS, 10, seed=0, assume_linear=True)
    with pytest.raises(InputError, match="no reward has been recorded"):
        experiment.recommend()
    experiment.next_arm()
    experiment.record(1, True)
    experiment.record(1, 1.0)
    bad = [
        (1, 0, "already"),
        (2, 1, "not been handed"),
        (0, 1, "at least 1"),
        (1, np.nan, "finite"),
        (1, "1", "real"),
    ]
    for round_, reward, message in bad:
        with pytest.raises(InputError, match=message):
            experiment.record(round_, reward)
    assert experiment.log().reward.tolist() == [1]
    with pytest.raises(InputError, match="no winner can be named"):
        experiment.recommend()


def test_a_damaged_or_foreign_file_is_refused(tmp_path):
    Experiment(ARMS, 10).save(tmp_path / "state")
    (tmp_path / "cut").write_bytes((tmp_path / "state").read_bytes()[:200])
    np.savez(tmp_path / "pickled", about=np.array([{}]))
    for name in ("cut", "pickled.npz"):
        with pytest.raises(InputError, match="not a saved experiment"):
            Experiment.load(tmp_path / name)


def test_experiments_without_a_seed_differ():
    assert adjbai.assign(ARMS, 200).arm.tolist() != adjbai.assign(ARMS, 200).arm.tolist()


@pytest.mark.parametrize("assume_linear", [False, True])
def test_it_may_be_analysed_at_any_time_and_its_log_agrees(assume_linear):
    experiment = Experiment(ARMS, 400, seed=0, assume_linear=assume_linear)
    assert experiment.analyze().best is None
    arms, rng = [], np.random.default_rng(0)
    for handed_out, recorded in [(5, 0), (5, 1), (200, 150), (200, 200), (400, 399), (400, 400)]:
        arms += [experiment.next_arm().arm for _ in range(handed_out - len(arms))]
        for round_ in experiment.pending[: len(experiment.pending) - handed_out + recorded]:
            experiment.record(round_, MEANS[arms[round_ - 1]] + 0.1 * rng.normal())
        result = experiment.analyze()
        assert (result.rounds, result.waiting) == (recorded, handed_out - recorded)
        assert (result.interim, result.decided) == (recorded < 400, recorded > 1)
        from_log = adjbai.analyze(ARMS, experiment.log(), assume_linear=assume_linear)
        assert from_log.to_dict() | {"plan": None} == result.to_dict() | {"plan": None}


def test_rewards_after_a_pending_one_do_not_count():
    experiment = Experiment(ARMS, 2000, seed=0)
    for _ in range(2000):
        round_, arm = experiment.next_arm()
        if round_ != 4:
            experiment.record(round_, arm == "a")
    result = experiment.analyze()
    assert (result.rounds, result.pending, result.waiting, result.decided) == (3, 1, 1997, False)
    assert "1,997" in result.notes[0]


def test_its_settings_are_saved(tmp_path):
    Experiment(ARMS, 100, assume_linear=True, minimize=True).save(tmp_path / "state")
    experiment = Experiment.load(tmp_path / "state")
    while experiment.remaining:
        round_, arm = experiment.next_arm()
        experiment.record(round_, MEANS[arm])
    result = experiment.analyze()
    assert (experiment.recommend(), result.best, result.assume_linear) == ("d", "d", True)


def test_a_file_of_format_1_goes_on_with_its_schedule(tmp_path):
    """Version 0.2.0 saved it after 25 rounds on four doses, with the reward n/4 in round n."""
    schedule = [f"d{10 * int(arm)}" for arm in "3330303000333033033303033300000033003000"]
    Experiment.load(Path(__file__).with_name("format-1.npz")).save(tmp_path / "again")
    experiment = Experiment.load(tmp_path / "again")
    assert (experiment.seed, experiment.remaining, experiment.pending) == (3, 15, [21, 24])
    assert experiment.log().reward.dropna().tolist() == [n / 4 for n in range(1, 26) if n not in (21, 24)]
    assert [*experiment.log().arm, *(experiment.next_arm().arm for _ in range(15))] == schedule
    assert experiment.analyze().estimates.estimate.isna().tolist() == [False, True, True, False]
    low, _, _, high = estimates = experiment.analyze(assume_linear=True).estimates.estimate.tolist()
    assert estimates == pytest.approx(np.linspace(low, high, 4))


def test_a_file_of_format_2_goes_on_with_its_schedule_and_settings():
    """Version 0.4.0 saved it after 25 rounds on three doses, with the reward n/4 in round n."""
    experiment = Experiment.load(Path(__file__).with_name("format-2.npz"))
    assert (experiment.seed, experiment.remaining, experiment.pending) == (5, 17, [21, 24])
    assert experiment.log().reward.dropna().tolist() == [n / 4 for n in range(1, 26) if n not in (21, 24)]
    result = experiment.analyze()
    assert (result.best, result.assume_linear, result.minimize) == ("low", True, True)
    assert result.estimates.estimate.tolist() == pytest.approx([2.25, 2.625, 3])
    assert "numeric features: dose; an intercept" in result.read_as
    arms = [*experiment.log().arm, *(experiment.next_arm().arm for _ in range(17))]
    assert "".join(arm[0] for arm in arms) == "lllhhlllhhlhhlhhhlhlllhhlhhllhhlhllhllhhhl"


def test_it_takes_a_cap_and_may_be_ended_early():
    experiment = Experiment(ARMS, 1000, seed=1)
    for _ in range(400):
        round_, arm = experiment.next_arm()
        experiment.record(round_, 100 * MEANS[arm])
    result = experiment.analyze(cap=50, final=True)
    assert (result.estimates.estimate.max(), result.interim) == (50, False)
    with pytest.raises(InputError, match="above the stated largest"):
        experiment.analyze(max_reward=50)


def test_the_log_remembers_that_lower_is_better():
    experiment = Experiment(ARMS, 200, seed=1, minimize=True)
    while experiment.remaining:
        round_, arm = experiment.next_arm()
        experiment.record(round_, MEANS[arm])
    assert adjbai.analyze(ARMS, experiment.log()).best == "d"
    assert adjbai.analyze(ARMS, experiment.log(), minimize=False).best == "b"
