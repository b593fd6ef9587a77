"""A cell's allowance of reckoned seconds."""

import re
from dataclasses import replace

import numpy as np
import pytest

import adjbai
from adjbai.core.simulation.progress import Progress, Trials
from adjbai.core.simulation.simulation import prepare_simulation
from tests.cells import simulation

PAIR = np.eye(2)


class Dear(adjbai.Algorithm):
    def nanoseconds(self):
        return 1e7  # batches of 16 trials

    def run(self, bandit, rng):
        return bandit.play([self.budget // 2] * 2).sums.argmax(axis=1)


def advice(note, key="seconds"):
    return float(re.search(rf"`{key}` = ([\d.e+-]+)", note)[1])


def test_the_allowance_buys_a_fixed_number_of_trials():
    first, again = (adjbai.error_probability(PAIR, [0.1, 0], 400, Dear, seconds=4) for _ in range(2))
    assert first == again and first.trials == 400
    assert first.precision > 0.05 and "allowance of 4 s" in first.note


def test_the_seconds_that_the_note_names_reach_the_precision():
    short = adjbai.error_probability(PAIR, [0.1, 0], 400, Dear, method="plain", seconds=10)
    whole = adjbai.error_probability(PAIR, [0.1, 0], 400, Dear, method="plain")
    assert whole.precision <= 0.05 and not whole.note
    assert advice(short.note) == pytest.approx(whole.trials * 0.01, rel=0.3)


def test_the_note_names_max_too_where_that_would_come_first():
    found = adjbai.error_probability(PAIR, [0.1, 0], 400, Dear, method="plain", seconds=4, max_trials=1000)
    assert advice(found.note, "max") > 1000


def test_a_bound_says_what_annealing_needs_and_that_much_measures_the_error():
    bound = adjbai.error_probability(PAIR, [0.1, 0], 40_000, Dear, seconds=2)
    assert (bound.method, bound.failures) == ("plain", 0) and "tenfold" in bound.note
    found = adjbai.error_probability(PAIR, [0.1, 0], 40_000, Dear, seconds=advice(bound.note))
    assert found.method == "annealing" and found.log_error == pytest.approx(-53.23, abs=0.5)  # ln Φ(−10)


def test_annealing_that_is_cut_short_gives_no_interval():
    found = adjbai.error_probability(PAIR, [0.1, 0], 40_000, Dear, method="annealing", seconds=1)
    assert found.trials == 256 and found.log_error_low == -np.inf
    more = adjbai.error_probability(
        PAIR, [0.1, 0], 40_000, Dear, method="annealing", seconds=advice(found.note)
    )
    assert np.isfinite(more.log_error_low)


@pytest.mark.parametrize(("T", "cap"), [(400, 10**6), (40_000, 10**6), (40_000, 2000)])
def test_a_cell_that_gets_more_seconds_ends_where_a_single_run_would(T, cap):
    cell = simulation(PAIR, "stationary", T, 0.1, Dear).cell
    brief, ample = Trials(seconds=30, max=cap), Trials(seconds=10_000, max=cap)
    stored = prepare_simulation(replace(cell, seconds=brief.seconds)).finish(brief).to_json()
    assert [Progress.from_json(stored).status(one) for one in (brief, ample)] == ["capped", "pending"]
    later = prepare_simulation(replace(cell, seconds=ample.seconds))
    assert later.advance(later.resume(stored), ample).result(ample) == later.finish(ample).result(ample)


def test_batches_that_are_shared_out_stop_at_the_same_trial():
    cell, target = simulation(PAIR, "stationary", 400, 0.1, Dear, "plain"), Trials(seconds=3.3)
    batches = list(cell.start().upcoming(Trials(max=1000)))
    shared = cell.start().absorb_range(batches[:-1], [cell.run(one) for one in batches[:-1]], target)
    assert shared.estimate == cell.finish(target).estimate and shared.trials == 336


def test_an_exact_count_has_no_allowance():
    assert adjbai.error_probability(PAIR, [0.1, 0], 400, Dear, trials=61_000).trials == 61_000
    with pytest.raises(adjbai.InputError, match="`count` or `seconds`"):
        adjbai.error_probability(PAIR, [0.1, 0], 400, Dear, trials=100, seconds=5)


@pytest.mark.parametrize("seconds", [0, -1, np.nan, np.inf, "10m", True])
def test_bad_seconds_are_refused(seconds):
    with pytest.raises(adjbai.InputError, match="seconds"):
        adjbai.error_probability(PAIR, [0.1, 0], 400, seconds=seconds)
