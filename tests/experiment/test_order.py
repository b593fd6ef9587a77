import numpy as np
import pytest

from adjbai.experiment.analysis.order import OrderFault, order_fault
from adjbai.experiment.analysis.shares import shares_change_with
from adjbai.experiment.logs.rounds import Log


@pytest.mark.parametrize("counts", [(15, 15), (2000, 3), (500, 300, 10, 0, 1), (3,) * 200, (4000,) * 3])
def test_shuffles_and_independent_draws_pass(counts):
    rng, pulls = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    assert not any(
        order_fault(rng.permutation(pulls)) or order_fault(rng.choice(pulls, len(pulls))) for _ in range(60)
    )


@pytest.mark.parametrize("block", [(0, 1), (0, 0, 0, 1, 2), tuple(range(12))])
def test_permuted_blocks_pass(block):
    rng = np.random.default_rng(0)
    assert order_fault(rng.permuted(np.tile(block, (5000, 1)), axis=1).ravel()) is None


def test_each_kind_of_fault_is_named():
    rng = np.random.default_rng(0)
    shuffled = rng.integers(4, size=8000)
    faults = {
        OrderFault("in turn"): [np.sort(shuffled), np.repeat([1, 0], 6)],
        OrderFault("runs"): [np.sort(shuffled.reshape(-1, 200)).ravel(), np.repeat(shuffled, 2)],
        OrderFault("shares"): [
            (rng.random(8000) < np.linspace(0.4, 0.55, 8000)).astype(int),
            np.r_[shuffled[:1000] % 3, shuffled[1000:]],
        ],
        OrderFault("cycle", 4): [np.arange(400) % 4],
        OrderFault("cycle", 50): [np.arange(5000) % 50],
    }
    for fault, orders in faults.items():
        assert all(fault == order_fault(order) for order in orders), fault


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.98, 0.02), (0.05,) * 20])
def test_steady_shares_pass_however_unevenly_times_are_tied(shares):
    rng = np.random.default_rng(0)
    for _ in range(50):
        log = Log(rng.choice(len(shares), 5000, p=shares), None, np.zeros(5000))
        assert not shares_change_with(log, rng.zipf(1.5, 5000))
        assert not shares_change_with(log, np.zeros(5000))
