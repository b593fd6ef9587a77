import itertools

import numpy as np
import pytest

from adjbai.core.estimation.importance.tally import ImportanceTally
from adjbai.core.estimation.plain import PlainTally, precision_floor
from adjbai.core.simulation.progress import Progress, Trials
from tests.cells import simulation


def advance(cell, progress, target):
    for batch in progress.upcoming(target):
        if progress.status(target) != "pending":
            break
        progress = Progress.from_json(progress.absorb(batch, cell.run(batch)).to_json())
    return progress


@pytest.mark.parametrize("method", ["plain", "importance"])
@pytest.mark.parametrize(
    "earlier, final",
    [
        (Trials(precision=0.2), Trials(precision=0.02)),
        (Trials(max=777), Trials(precision=0.02)),
        (Trials(precision=0.5, max=200), Trials(precision=0.5)),
        (Trials(count=1234), Trials(count=5001)),
    ],
)
def test_resuming_ends_where_one_run_does(earlier, final, method):
    cell = simulation(np.eye(3), "hard-pair", delta=0.1, method=method)
    assert advance(cell, cell.finish(earlier), final) == cell.finish(final)


def test_batches_may_run_in_any_order():
    cell, target = simulation(np.eye(3), "ramp", 200, 0.1, method="plain"), Trials(count=5000)
    progress = cell.start()
    batches = list(progress.upcoming(target))
    tallies = {batch: cell.run(batch) for batch in reversed(batches)}
    assert len({tally[0].failures for tally in tallies.values()}) > 3
    for batch in batches:
        progress = progress.absorb(batch, tallies[batch])
    assert progress == cell.finish(target)
    assert (progress.trials, progress.status(target)) == (5000, "done")


def test_a_cell_stops_at_the_first_batch_that_is_precise_enough():
    cell, target = simulation(np.eye(3), "stationary", delta=0.1, method="plain"), Trials(precision=0.02)
    final = cell.finish(target)
    earlier = sum(
        batch.trials for batch in itertools.islice(cell.start().upcoming(target), final.batches - 1)
    )
    assert final.estimate.precision <= 0.02 < cell.finish(Trials(count=earlier)).estimate.precision


def test_the_cap_is_exact_and_named():
    cell, target = simulation(np.eye(2), "stationary", 10**5, 0.1, method="plain"), Trials(max=12_345)
    progress = cell.finish(target)
    assert (progress.trials, progress.status(target)) == (12_345, "capped")


def test_streams_follow_the_seed_and_the_meaning():
    def first_number(**change):
        return simulation(np.eye(2), "stationary", **{"delta": 0.1} | change).cell.stream(0, 0).random()

    changes = [{}, {"seed": 1}, {"T": 1001}, {"delta": 0.2}, {"algorithm": "g-bai"}, {"noise": 2}]
    assert len({first_number(**change) for change in changes}) == len(changes)
    assert first_number() == first_number(noise=1, algorithm={"name": "static"})


def test_no_plain_tally_is_more_precise_than_the_floor():
    counts = np.unique(np.r_[0:12, 99:102, np.geomspace(1, 1e15, 90)].astype(int)).tolist()
    for failures, successes in itertools.product(counts, counts[1:]):
        trials = failures + successes
        floor = precision_floor(failures, successes, trials)
        assert PlainTally(trials, failures).estimate().precision >= floor


@pytest.mark.parametrize("seed", range(30))
def test_absorbing_ranges_of_batches_stops_where_single_batches_do(seed):
    rng = np.random.default_rng(seed)
    stop = {("count", "max", "max")[seed % 3]: int(rng.integers(1, 100_000))}
    target, errors = Trials(precision=10 ** rng.uniform(-2, -0.5), **stop), rng.random(2) ** 3
    single = ranged = Progress("plain", 16, 256, (PlainTally(),) * 2)
    batches = list(single.upcoming(target))
    drawn = [tuple(PlainTally(size, int(one)) for one in rng.binomial(size, errors)) for _, size in batches]
    while not single.is_finished(target):
        single = single.absorb(batches[single.batches], drawn[single.batches])
    while not ranged.is_finished(target):
        part = slice(ranged.batches, ranged.batches + rng.integers(1, 20))
        ranged = ranged.absorb_range(batches[part], drawn[part], target)
    assert ranged.to_json() == single.to_json()


def test_named_outcomes_merge_across_batches_of_any_scale_and_survive_the_store():
    rng = np.random.default_rng(0)
    log_weights = np.r_[rng.normal(-600, 1, 40), -np.inf, rng.normal(-595, 1, 59)]
    (instance,) = simulation(np.eye(3), "custom", theta=[0.3, 0.2, 0]).instances
    chosen = rng.integers(1, 3, 100)
    batches = [
        ImportanceTally.of(instance, chosen[part], log_weights[part], shares=True)
        for part in (slice(40), slice(40, 41), slice(41, 100))
    ]
    stored = Progress("importance", 1, 1, (sum(batches, ImportanceTally()),)).to_json()
    (merged,) = Progress.from_json(stored).tallies
    weights, regrets = np.exp(log_weights - merged.log_largest), np.array([0, 0.1, 0.3])[chosen]
    assert (merged.trials, merged.failures) == (100, 99)
    assert merged.sums["error"] == pytest.approx((weights.sum(), weights @ weights))
    assert merged.outcomes["regret"][:3] == pytest.approx((100, weights @ regrets, weights**2 @ regrets**2))
    shares = np.bincount(chosen, np.exp(log_weights)) / 100
    np.testing.assert_allclose(merged.outcomes["recommended"].shares(), [1, *shares[1:]])
