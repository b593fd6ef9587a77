"""What the test in ``rays`` can say of a ray, and the standard by which it judges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjbai.core.arrays import Floats

Verdicts = NDArray[np.uint8]
# A verdict is a sum of these flags, or 0 for a ray inside the cone of the others.
EXTREME = 1
THIN = 2  # within THIN_ANGLE of the others' cone
CLOSE = 4  # farther from it than rounding explains, but not by much
UNDECIDED = 8  # floating point cannot tell whether the ray is extreme
DOUBTFUL = 16  # so near to the others' cone that the last saved digit explains it
FAINT = 32  # farther than that, by at most FAINT_RANGE times
FLAG_BITS = 6  # the bits that the flags take up
FAINT_RANGE = 10  # rounding explains no feature in this range, so their number shows what chance gives
THIN_ANGLE = 1e-4  # in radians; an edge this close to the cone of the others is reported as hair-thin


class Standard(NamedTuple):
    """What it takes to call a ray extreme or not."""

    noise: float  # nearer than this is inside; with 0, inside has to be proved
    close: float  # nearer than this is CLOSE
    shape: Floats  # both shrink in directions that this matrix shortens
    precision: float  # the error of a computed distance
    angle: float = THIN_ANGLE  # a separating plane ends the search once it proves this angle
    doubt: float = 0.0  # nearer than this is DOUBTFUL
    doubt_shape: Floats = np.zeros((0, 0))  # like `shape`
