"""The generator that gives a batched algorithm its own random numbers from the tapes.

A draw whose first axis has a row for each trial comes from the tapes, by the inverse of its distribution
function. Any other draw comes from an ordinary generator, and so depends on the whole batch.

A draw finds its columns by an *address*: the lines of code that ask for it, and how often they have asked
before (Wingate, Stuhlmüller and Goodman 2011). So one draw does not move because another was skipped.
"""

import hashlib
import inspect
import math
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from adjbai.core.arrays import Bools, Floats
from adjbai.core.bandit.tape.seeded import table_of
from adjbai.core.bandit.tape.tapes import OpenTapes

OWN = "own draw"  # the names of their regions begin with this
_CALLERS = 3  # in an address; they tell apart the uses of a helper, and do not reach beyond the trial
_UNIT_INTERVAL = np.finfo(float).tiny, 1 - 2.0**-53  # keeps the logarithms of u and of 1 − u finite
Shape = tuple[int, ...]
Callers = tuple[tuple[str, int], ...]  # the module and the line of each


def _with_rows(method: Callable[..., Any]) -> Callable[..., Any]:
    """Uses ``method(self, shape, *parameters)`` for a draw with a row for each trial, and else NumPy's."""
    ordinary = getattr(np.random.Generator, method.__name__)
    count = len(inspect.signature(method).parameters) - 2
    names = set(inspect.signature(method).parameters)

    def draw(self: "TapedGenerator", *arguments: Any, **keywords: Any) -> Any:
        named = dict(keywords)
        size = arguments[count] if len(arguments) > count else named.pop("size", None)
        given = arguments[:count]
        if size is None:
            size = np.broadcast_shapes(*map(np.shape, (*given, *named.values())))
        shape = _as_shape(size)
        if shape[:1] != (self._trials,) or len(arguments) > count + 1 or not named.keys() <= names:
            return ordinary(self, *arguments, **keywords)
        return method(self, shape, *given, **named)

    return draw


class TapedGenerator(np.random.Generator):
    def __init__(self, tapes: OpenTapes) -> None:
        super().__init__(np.random.SFC64(tapes.seeds[0, 0]))
        self._tapes, self._trials = tapes, len(tapes.seeds)
        self._asked: Counter[tuple[Callers, int]] = Counter()
        self.phases = 0  # that the batch has played; its source counts them

    def _numbers(self, shape: Shape, are_normal: bool) -> Floats:
        """Standard normal numbers, or uniform ones."""
        callers, width = _callers(), math.prod(shape[1:])
        # adjbai's own draws only break ties and round counts, so they are not worth a longer tape. They are
        # skipped where a batch has no tie, so they are counted anew in each phase.
        is_steered = not callers[0][0].startswith("adjbai.")
        site = callers, 0 if is_steered else self.phases
        self._asked[site] += 1
        name, key = _address(*site, self._asked[site])
        region = self._tapes.region(name, width) if is_steered else None
        if region is None or region.normals.shape[1] < width:
            return table_of(self._tapes.seeds, np.full(self._trials, key), width, are_normal).reshape(shape)
        region.used[:, :width] = True
        normals = region.normals[:, :width].reshape(shape).copy()
        return normals if are_normal else ndtr(normals).clip(*_UNIT_INTERVAL)

    def _quantiles(self, shape: Shape, law: str, *parameters: Any) -> Floats:
        """Draws from one of SciPy's laws. Each tail is read from its own end, which keeps its digits."""
        from scipy import stats

        is_low, tails = self._tails(shape)
        distribution = getattr(stats, law)
        return np.where(is_low, distribution.ppf(tails, *parameters), distribution.isf(tails, *parameters))

    def _tails(self, shape: Shape) -> tuple[Bools, Floats]:
        """Whether each draw lies in the lower half of its law, and the chance of one further out."""
        normals = self._numbers(shape, True)
        return normals < 0, ndtr(-np.abs(normals)).clip(*_UNIT_INTERVAL)

    def _whole_below(self, shape: Shape, counts: Any) -> Any:
        return np.minimum(self._numbers(shape, False) * counts, np.subtract(counts, 1)).astype(np.int64)

    @_with_rows
    def random(self, shape: Shape) -> Floats:
        return self._numbers(shape, False)

    @_with_rows
    def uniform(self, shape: Shape, low: Any = 0.0, high: Any = 1.0) -> Floats:
        return low + np.subtract(high, low) * self._numbers(shape, False)

    @_with_rows
    def integers(self, shape: Shape, low: Any, high: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return low + self._whole_below(shape, np.subtract(high, low, dtype=float))

    @_with_rows
    def standard_normal(self, shape: Shape) -> Floats:
        return self._numbers(shape, True)

    @_with_rows
    def normal(self, shape: Shape, loc: Any = 0.0, scale: Any = 1.0) -> Floats:
        return loc + np.multiply(scale, self._numbers(shape, True))

    @_with_rows
    def standard_exponential(self, shape: Shape) -> Floats:
        return -log_ndtr(-self._numbers(shape, True))

    @_with_rows
    def exponential(self, shape: Shape, scale: Any = 1.0) -> Floats:
        return np.multiply(scale, -log_ndtr(-self._numbers(shape, True)))

    @_with_rows
    def gumbel(self, shape: Shape, loc: Any = 0.0, scale: Any = 1.0) -> Floats:
        return loc + np.multiply(scale, self._quantiles(shape, "gumbel_r"))

    @_with_rows
    def laplace(self, shape: Shape, loc: Any = 0.0, scale: Any = 1.0) -> Floats:
        return loc + np.multiply(scale, self._quantiles(shape, "laplace"))

    @_with_rows
    def logistic(self, shape: Shape, loc: Any = 0.0, scale: Any = 1.0) -> Floats:
        return loc + np.multiply(scale, self._quantiles(shape, "logistic"))

    @_with_rows
    def beta(self, shape: Shape, a: Any, b: Any) -> Floats:
        return self._quantiles(shape, "beta", a, b)

    @_with_rows
    def gamma(self, rows: Shape, shape: Any, scale: Any = 1.0) -> Floats:
        return np.multiply(scale, np.where(np.equal(shape, 0), 0.0, self._quantiles(rows, "gamma", shape)))

    @_with_rows
    def chisquare(self, shape: Shape, df: Any) -> Floats:
        return self._quantiles(shape, "chi2", df)

    @_with_rows
    def standard_t(self, shape: Shape, df: Any) -> Floats:
        return self._quantiles(shape, "t", df)

    @_with_rows
    def binomial(self, shape: Shape, n: Any, p: Any) -> Any:
        from scipy import stats

        # SciPy's upper quantiles of this law fail below 1e-16, so the upper tail counts the failures.
        is_low, tails = self._tails(shape)
        counts = stats.binom.ppf(tails, n, np.where(is_low, p, np.subtract(1, p)))
        return np.where(is_low, counts, n - counts).astype(np.int64)

    def choice(
        self, a: Any, size: Any = None, replace: Any = True, p: Any = None, *more: Any, **named: Any
    ) -> Any:
        shape = _as_shape(size)
        if shape[:1] != (self._trials,) or not replace or more or named or np.ndim(a) > 1:
            return super().choice(a, size, replace, p, *more, **named)
        items = np.arange(a) if np.ndim(a) == 0 else np.asarray(a)
        if p is None:
            return items[self._whole_below(shape, len(items))]
        ends = np.cumsum(p)
        return items[ends.searchsorted(ends[-1] * self._numbers(shape, False))]

    def permuted(self, x: Any, *, axis: Any = None, out: Any = None) -> Any:
        items = np.asarray(x)
        if items.ndim != 2 or len(items) != self._trials or axis not in (1, -1) or out is not None:
            return super().permuted(x, axis=axis, out=out)
        return np.take_along_axis(items, self._numbers(items.shape, True).argsort(axis=1), axis=1)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        chances = np.array(pvals, float)
        chances[..., -1] = (1 - chances[..., :-1].sum(axis=-1)).clip(min=0)  # as NumPy has it
        shape = np.broadcast_shapes(np.shape(n), chances.shape[:-1], () if size is None else size)
        if shape[:1] != (self._trials,):
            return super().multinomial(n, pvals, size)
        # Each count is binomial, given the counts before it.
        onward = chances[..., ::-1].cumsum(axis=-1)[..., ::-1].clip(min=_UNIT_INTERVAL[0])
        counts, left = np.zeros((*shape, chances.shape[-1]), np.int64), np.broadcast_to(n, shape)
        for kind in range(chances.shape[-1]):
            counts[..., kind] = self.binomial(left, chances[..., kind] / onward[..., kind])
            left = left - counts[..., kind]
        return counts

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None, *more: Any, **named: Any) -> Any:
        shape = _as_shape(size)
        if shape[:1] != (self._trials,):
            return super().multivariate_normal(mean, cov, size, *more, **named)
        variances, axes = np.linalg.eigh(cov)
        return mean + self._numbers((*shape, len(axes)), True) @ (axes * np.sqrt(variances.clip(0))).T


def _as_shape(size: Any) -> Shape:
    if size is None:
        return ()
    return tuple(size) if isinstance(size, tuple | list | np.ndarray) else (size,)


def _callers() -> Callers:
    """The nearest callers outside this file."""
    frame = inspect.currentframe()
    found: list[tuple[str, int]] = []
    while frame and len(found) < _CALLERS:
        if (module := frame.f_globals.get("__name__", "")) != __name__:
            found.append((module, frame.f_lineno))
        frame = frame.f_back
    return tuple(found)


@lru_cache(maxsize=1 << 16)
def _address(callers: Callers, phases: int, occurrence: int) -> tuple[str, int]:
    """The name of the draw's region, and its key among the seeded numbers."""
    digest = hashlib.sha256(repr((callers, phases, occurrence)).encode()).hexdigest()[:12]
    return f"{OWN} {digest}", int(digest, 16)
