"""Two operations on short vectors, which ``compiling`` replaces by vector instructions.

In compiled code, NumPy's versions allocate an array or call BLAS, and that takes longer than a whole round.
"""

import numpy as np

from adjbai.core.arrays import Floats


def vecmat(vector: Floats, matrix: Floats, out: Floats) -> None:
    """Writes ``vector @ matrix`` into ``out``, which must overlap neither.

    >>> import numpy as np
    >>> out = np.zeros(3)
    >>> adjbai.vecmat(np.array([1.0, 2.0]), np.ones((2, 3)), out)
    >>> out
    array([3., 3., 3.])
    """
    if matrix.shape != (len(vector), len(out)):
        raise IndexError(f"vecmat got the shapes {vector.shape}, {matrix.shape} and {out.shape}")
    np.matmul(vector, matrix, out=out)


def add_scaled(target: Floats, scale: float, vector: Floats) -> None:
    """Adds ``scale * vector`` to ``target``, which has the same length.

    >>> import numpy as np
    >>> target = np.ones(2)
    >>> adjbai.add_scaled(target, 0.5, np.array([2.0, 4.0]))
    >>> target
    array([2., 3.])
    """
    if target.ndim != 1 or target.shape != vector.shape:
        raise IndexError(f"add_scaled got the shapes {target.shape} and {vector.shape}")
    target += scale * vector
