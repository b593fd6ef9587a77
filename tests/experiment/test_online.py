from concurrent.futures import ThreadPoolExecutor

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
    assert experiment.analyze().plan.missing == len(waiting)
    for late in waiting:
        experiment.record(*late)

    plan, log = adjbai.assign(ARMS, 600, seed=4, blocks=blocks), experiment.log()
    assert log.arm.tolist() == plan.arm.tolist()
    assert experiment.analyze().to_dict() == adjbai.analyze(ARMS, log, plan=plan).to_dict()
    assert (experiment.recommend(), experiment.seed) == ("b", 4)


def test_it_errs_as_often_as_the_simulated_algorithm():
    rng, arms = np.random.default_rng(1), adjbai.ArmSet(ARMS[["x", "y"]].to_numpy())
    theta = np.repeat([[1.2, 0], [-0.8, 0.8]], 10, axis=0)
    wrong, trials = 0, 800
    for seed in range(trials):
        experiment = Experiment(arms, 20, seed)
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
    experiment = Experiment(ARMS, 10, seed=0)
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
