"""The search through a plug-in's objects rests on the garbage collector, so this notices if that changes."""

import threading
from collections import deque
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from adjbai.core.algorithms.copies import reseeded


class Slotted:
    __slots__ = ("lock", "rng")

    def __init__(self, rng):
        self.lock, self.rng = threading.Lock(), rng


@pytest.mark.parametrize(
    "holding",
    [
        lambda rng: SimpleNamespace(inner={"key": [(rng,)]}),
        lambda rng: {rng},
        lambda rng: deque([rng]),
        lambda rng: lambda: rng.random(),
        lambda rng: rng.random,
        lambda rng: partial(print, rng),
        lambda rng: (rng.random() for _ in range(3)),
        Slotted,
        lambda rng: np.array([rng, None]),
        lambda rng: np.array([None, rng])[:1],
    ],
)
def test_a_generator_is_found_wherever_it_is_held(holding):
    reseeded(holding(rng := np.random.default_rng(0)), np.random.default_rng(1))
    assert rng.random() != np.random.default_rng(0).random()
