"""Plug-ins of all three kinds that stop, on a random walk whose length and error are known exactly."""

import numpy as np
import pytest

import adjbai
from adjbai.core.algorithms.trial import play
from adjbai.core.bandit.fresh import FreshRewards
from adjbai.core.bandit.recorders import PhaseLog
from adjbai.core.bandit.tape.tapes import Tapes
from adjbai.core.simulation.progress import Progress, Trials
from tests.cells import fitted_player, simulation

# Arm 0 pays 1 with the chance 0.6, and is pulled until its wins and losses differ by 5: a gambler's ruin.
ARMS, THETA, LEAD = np.eye(2), [0.6, 0.5], 5
RUIN = 1 / (1 + 1.5**LEAD)
DURATION = LEAD * (1 - 2 * RUIN) / 0.2


class Walk(adjbai.Stepwise):
    def start(self):
        return np.zeros(1)

    @staticmethod
    def choose(state, t, rng):
        return 0

    @staticmethod
    def update(state, arm, reward):
        state[0] += 2 * reward - 1

    @staticmethod
    def stop(state, t):
        return abs(state[0]) >= LEAD

    @staticmethod
    def recommend(state, rng):
        return 0 if state[0] > 0 else 1


class PythonWalk(Walk):
    compiled = False


class GeneratorWalk(adjbai.RoundByRound):
    def trial(self, rng):
        lead = 0
        for _ in range(self.budget):
            lead += 2 * (yield 0) - 1
            if abs(lead) >= LEAD:
                break
        return int(lead <= 0)


class BatchedWalk(adjbai.Algorithm):
    def run(self, bandit, rng):
        leads = np.zeros(bandit.trials)
        while (going := (np.abs(leads) < LEAD) & (bandit.remaining > 0)).any():
            leads += 2 * bandit.play(going[:, None], [0]).sums[:, 0] - going
        return (leads <= 0).astype(int)


def measured(algorithm, T, trials):
    return adjbai.error_probability(ARMS, THETA, T, algorithm, trials=trials, noise_kind="bernoulli")


def chances_to_go_on(rounds):
    """The chance that the walk is longer than 0, 1, 2, … rounds."""
    step = 0.6 * np.eye(2 * LEAD - 1, k=1) + 0.4 * np.eye(2 * LEAD - 1, k=-1)
    return np.array([np.linalg.matrix_power(step, t)[LEAD - 1].sum() for t in range(rounds)])


@pytest.mark.parametrize(
    ("algorithm", "trials"), [(Walk, 50_000), (PythonWalk, 1000), (GeneratorWalk, 100), (BatchedWalk, 5000)]
)
def test_the_rounds_and_the_error_are_those_of_the_walk(algorithm, trials):
    found = measured(algorithm, 10**7, trials)
    assert found.rounds == pytest.approx(DURATION, abs=4 * 15 / trials**0.5)
    assert found.rounds_low < found.rounds < found.rounds_high < found.rounds_low + 6 * 15 / trials**0.5
    assert found.error == pytest.approx(RUIN, abs=4 * (RUIN / trials) ** 0.5)
    assert (found.stopped, found.note, found.allocation.tolist()) == (1, "", [1, 0])


@pytest.mark.parametrize("algorithm", [Walk, BatchedWalk])
def test_a_mean_that_the_cap_cuts_short_says_so(algorithm):
    found, going = measured(algorithm, 20, 20_000), chances_to_go_on(20)
    assert found.rounds == pytest.approx(going.sum(), abs=0.15)
    assert found.stopped == pytest.approx(1 - going[-1], abs=0.015)
    assert found.rounds_median == (going > 0.5).sum()
    assert "the cap T cut" in found.note


@pytest.mark.parametrize("algorithm", ["adjacent-bai", "sequential-halving", "ucb-e"])
def test_an_algorithm_with_a_budget_never_counts_as_stopped(algorithm):
    found = adjbai.error_probability(np.eye(3), [0.3, 0, 0], 1001, algorithm, trials=300)
    assert 995 < found.rounds_low == found.rounds == found.rounds_median == found.rounds_high <= 1001
    assert (found.stopped, found.note) == (0, "")


def walk_cell(T):
    return simulation(ARMS, "custom", T, algorithm=Walk, method="plain", theta=THETA, noise_kind="bernoulli")


def test_recorders_see_each_trials_own_rounds():
    cell, trials = walk_cell(10**7), 8000  # so many fill the loop's record more than once
    log = PhaseLog(trials, 2, 10**7)
    chosen, rounds = play(
        cell.algorithm, FreshRewards(cell.instances[0], trials, np.random.default_rng(0)), [log]
    )
    counts, sums = (one.sum(axis=(1, 2)) for one in log.phases())
    assert np.array_equal(counts, rounds) and np.array_equal(2 * sums - counts, LEAD * (1 - 2 * chosen))


def test_tapes_give_the_same_walk_also_beyond_their_last_stretch():
    player = fitted_player(walk_cell(10**7))
    played = player.play(Tapes.drawn(20_000, player.layout, np.random.default_rng(0)))
    assert player.layout.length < 500 and player.coarsening.stretches.lengths.sum() < 70
    assert played.rounds.mean() == pytest.approx(DURATION, abs=0.4)
    assert (played.rounds > 80).mean() == pytest.approx(chances_to_go_on(81)[-1], abs=0.002)


def test_stored_rounds_resume_where_a_single_run_ends():
    cell = walk_cell(1000)
    stored = Progress.from_json(cell.finish(Trials(count=700)).to_json())
    assert (
        cell.advance(stored, Trials(count=3000)).full_estimate
        == cell.finish(Trials(count=3000)).full_estimate
    )


def test_a_method_called_stop_for_another_purpose_ends_no_trial():
    class Helper(PythonWalk):
        def stop(self):
            return 0

        def start(self):
            return np.zeros(1 + self.stop())

    class Ambiguous(PythonWalk):
        @staticmethod
        def choose(state, t, rng):
            return int(Ambiguous.stop(state, t))

    class NotStatic(PythonWalk):
        def stop(self, state, t):
            return True

    assert measured(Helper, 50, 5).rounds == 50
    with pytest.raises(adjbai.InputError, match="Rename the method"):
        measured(Ambiguous, 50, 5)
    with pytest.raises(adjbai.InputError, match="@staticmethod"):
        measured(NotStatic, 50, 5)


@pytest.mark.verify
def test_a_compiled_stop_is_held_to_its_python():
    class Number(Walk):
        @staticmethod
        def stop(state, t):
            return t // 7

    class Late(Walk):
        @staticmethod
        def recommend(state, rng):
            return 0 if state[0] > 0 else 2

    with pytest.raises(TypeError, match="`stop` must return True or False, not 0"):
        measured(Number, 10**7, 5)
    with pytest.raises(IndexError, match="`recommend` must return a row number from 0 to 1, not 2"):
        measured(Late, 10**7, 500)
