"""Annealing writes into a generator's memory, so this notices if NumPy lays that out differently."""

import numpy as np

from adjbai.core.estimation.annealing.steps.generators import OpenGenerator


def test_the_words_are_the_generators_public_state():
    rng, words = OpenGenerator.seeded_by(np.random.default_rng(0))
    rng.random(5)
    assert words.tolist() == rng.bit_generator.state["state"]["state"].tolist()
    words[:] = 1, 2, 3, 4
    assert rng.bit_generator.state["state"]["state"].tolist() == [1, 2, 3, 4]
    assert rng.bit_generator.random_raw() == 1 + 2 + 4
