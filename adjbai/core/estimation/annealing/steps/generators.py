"""NumPy generators whose state compiled code can set, at the cost of a few instructions.

Only Python can use NumPy's public ``state``. NumPy gives the state's address too, but does not promise what
lies there, so a test compares the two.
"""

import ctypes
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adjbai.core.compiled.jit import compiled
from adjbai.core.shuffling import GOLDEN_GAMMA, split_mix

_WORDS = 4  # of SFC64's state
_LOW_BITS = 11  # of an output's 64, which a uniform number does not use


class OpenGenerator(NamedTuple):
    rng: np.random.Generator
    words: NDArray[np.uint64]  # its state, in place

    @classmethod
    def seeded_by(cls, rng: np.random.Generator) -> Self:
        bits = np.random.SFC64(rng.integers(2**63))
        address = ctypes.cast(bits.ctypes.state, ctypes.POINTER(ctypes.c_uint64))
        return cls(np.random.Generator(bits), np.ctypeslib.as_array(address, (_WORDS,)))


@compiled
def reseed(words: NDArray[np.uint64], seed: np.uint64) -> None:
    for word in range(_WORDS):
        seed += GOLDEN_GAMMA
        words[word] = split_mix(seed)


@compiled
def make_next_uniform(words: NDArray[np.uint64], uniform: float) -> None:
    """Changes the generator so that ``random()`` returns ``uniform`` next, to 53 bits.

    SFC64's next output is the sum of the words 0, 1 and 3, and ``random()`` takes its top bits. The others
    stay as they are. So if ``uniform`` is a uniform number, every method of the generator keeps its law.
    """
    others = words[1] + words[3]
    low_bits = (words[0] + others) & np.uint64(2**_LOW_BITS - 1)
    top_bits = np.uint64(min(int(uniform * 2.0**53), 2**53 - 1)) << np.uint64(_LOW_BITS)
    words[0] = (top_bits | low_bits) - others
