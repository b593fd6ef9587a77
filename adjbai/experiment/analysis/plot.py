"""The figure of an analysis: each arm's estimate with its interval, and its mean over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from adjbai.experiment.analysis.result import Analysis, best_first
from adjbai.experiment.logs.rounds import Log
from adjbai.report.figures.canvas import COLOURS, STYLE, Canvas, as_text, styled

_MOST_ARMS = 30  # more labels would not be legible
_MOST_PERIODS = 28  # enough to show the days of four weeks
_PULLS_PER_POINT = 200  # on average; with fewer, the lines would show little but noise
_GREY = "#999999"


@styled(STYLE)
def draw(result: Analysis, log: Log) -> Canvas:
    """The best arms come first and have colours. The left panel serves as the legend of the right."""
    ranked = best_first(result)
    shown = ranked.head(_MOST_ARMS)
    colours = [*COLOURS, *[_GREY] * len(shown)][: len(shown)]
    figure = Canvas(figsize=(9, max(3.2, 1.4 + 0.2 * len(shown))), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])
    rows = np.arange(len(shown))
    left.hlines(rows, shown.low, shown.high, colors=colours, linewidth=1.5)
    left.scatter(shown.estimate, rows, c=colours, s=16)
    left.set_yticks(rows, [as_text(name, 24, 1) for name in shown.arm])
    which = f" of the best {len(shown)} arms" if len(shown) < len(ranked) else ""
    metric = as_text(f"mean {result.metric}", 50)
    left.set(ylim=(len(shown) - 0.5, -0.5), xlabel=metric)
    left.set_title(f"Estimates{which}, with {100 * result.confidence:.10g}% intervals")
    if result.rounds:
        _draw_means(right, log, dict(zip(shown.index, colours, strict=True)), len(ranked))
    right.set(title="Each arm's own average in each period", xlabel=as_text(log.clock_name), ylabel=metric)
    figure.suptitle(as_text(result.verdict, 150), fontsize=8, x=0.01, ha="left")
    return figure


def _draw_means(axes: Axes, log: Log, colours: dict[int, str], arms: int) -> None:
    pulls, clock = log.pulls(arms), log.clock
    count = int(np.clip(pulls[pulls > 0].mean() // _PULLS_PER_POINT, 2, _MOST_PERIODS))
    periods = log.periods(clock, count)
    sums, pulls_by_period = (log.totals(periods, arms, values) for values in (log.rewards, log.counts))
    filled = pulls_by_period.any(axis=1)
    means = (sums / np.where(pulls_by_period > 0, pulls_by_period, np.nan))[filled]
    # Each point stands at the average time of its period's rows.
    offsets = np.bincount(periods, (clock - clock.min()).astype(float))[filled] / np.bincount(periods)[filled]
    is_dated = clock.dtype.kind == "M"
    middles = clock.min() + (offsets.astype("timedelta64[us]") if is_dated else offsets)
    for arm, colour in reversed(colours.items()):
        axes.plot(middles, means[:, arm], color=colour, marker="o")
    if is_dated:
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
