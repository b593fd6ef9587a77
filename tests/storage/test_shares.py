import numpy as np
import pytest

import adjbai
from tests.storage.support import run_here

ARMS = {"arms": [[1, 0], [0, 1], [-1, -1]], "names": ["a", "b", "c"]}
STUDY = {
    "T": [60],
    "algorithms": ["adjacent-bai", "gse"],
    "arm_sets": {"three": ARMS},
    "environments": {"given": {"kind": "custom", "theta": [0.1, 0.3]}},
    "trials": {"count": 3000},
}


def test_shares_that_are_asked_for_later_come_from_the_same_trials(tmp_path):
    store = tmp_path / "study.zarr"
    run_here(store, STUDY)
    before = adjbai.open_results(store)
    with pytest.raises(adjbai.InputError, match="shares = true"):
        adjbai.open_shares(store, "three")
    run_here(store, STUDY | {"trials": {"count": 100, "shares": True}})
    shares = adjbai.open_shares(store, "three")
    assert adjbai.open_results(store).equals(before) and (before["best_arm"] == "b").all()
    assert np.allclose(1 - shares["recommended"].sel(arm="b"), before["error"].sel(arm_set="three"))
    assert np.allclose(shares["recommended"] @ shares["arm"].copy(data=[0.2, 0, 0.7]), before["regret"][0])


def test_the_best_arm_follows_a_new_name(tmp_path):
    run_here(tmp_path / "study.zarr", STUDY)
    run_here(tmp_path / "study.zarr", STUDY | {"arm_sets": {"three": ARMS | {"names": ["b", "a", "c"]}}})
    assert (adjbai.open_results(tmp_path / "study.zarr")["best_arm"] == "a").all()
