import numpy as np
import pandas as pd
import pytest

import adjbai
from adjbai.experiment.analysis.plot import draw
from adjbai.experiment.logs.reader import read_log


def test_the_figure_shows_the_intervals_and_the_means_in_time():
    played = np.random.default_rng(0).permutation(np.arange(1600) % 2)
    table = pd.DataFrame({"round": np.arange(1600), "arm": played, "reward": played + np.arange(1600) // 400})
    table = table.sample(frac=1, random_state=0)
    result = adjbai.analyze(None, table)
    left, right = draw(result, read_log(table, None).log).axes
    ends = [segment[:, 0] for segment in left.collections[0].get_segments()]
    np.testing.assert_allclose(ends, result.estimates[["low", "high"]][::-1])
    assert [line.get_ydata().tolist() for line in right.lines] == [[0, 1, 2, 3], [1, 2, 3, 4]]


@pytest.mark.parametrize("rewards", [[np.nan, 1, 1], [0.5, np.nan, 1], [0.5, 2, 1]])
def test_hardly_any_data_can_be_drawn(tmp_path, rewards):
    log = {"arm": ["a", "b", "a"], "reward": rewards}
    adjbai.analyze(None, log, blank_rewards="pending", plot=tmp_path / "figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
