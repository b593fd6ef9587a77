"""What a run would do, found without a server, a cluster or a change to the store."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import NamedTuple

import numpy as np
from dask.system import CPU_COUNT

from adjbai.core.arm_set import ArmSet
from adjbai.core.compiled.clock import work_clock
from adjbai.core.errors import InfeasibleError, InputError, RunError
from adjbai.core.one_thread import one_thread
from adjbai.core.study.grid import Grid
from adjbai.report.text.run_lines import cell_name, note_lines
from adjbai.runtime.request import Request
from adjbai.runtime.scheduling.backlog import find_backlog
from adjbai.runtime.scheduling.outlook import Outlook
from adjbai.runtime.scheduling.search_timer import SearchTimer
from adjbai.runtime.scheduling.searches import RowSearch, sort_by_search
from adjbai.runtime.scheduling.shards import NO_COST, Cost, advance_cell, failure_values
from adjbai.runtime.scheduling.watch import plug_ins
from adjbai.runtime.time_limit import in_thread
from adjbai.storage.contents import Contents

# Cells are sampled for this long, so that the answer comes while the user waits. If few have been tried by
# then, one slow or quick cell would decide the estimate, and sampling goes on up to the longer time.
_SAMPLING_SECONDS, _LONGEST_SAMPLING_SECONDS, _FEWEST_SAMPLED = 4.0, 30.0, 32
_MOST_ARM_SETS = 1000  # Of more, only a random sample is prepared, or the dry run would take minutes.
_PROGRESS_SECONDS = 5.0  # A line is printed this often, so that a long hull does not look like a hang.
_STUCK_SECONDS = 90.0  # A plug-in that never returns must not hold up the dry run for ever.
# Roughly what a run with a private server costs besides its computing. The `workflow` benchmark checks them.
_FIXED_SECONDS = 8.0
_SECONDS_PER_ARM_SET = 0.003
_SECONDS_PER_CELL = 0.0002


class Forecast(NamedTuple):
    cells: int
    to_run: int
    sampled: int
    infeasible: list[str]  # These are the reasons why some sampled cells cannot run.
    scaled_budgets: list[float]  # These are the values of T/H that are known so far.
    core_seconds: float  # The workers share this time.
    overhead_seconds: float  # This time is the same with any number of workers.
    workers: int | None  # This is None if the run does not decide the size of its cluster.
    notices: list[str]
    dear_lines: list[str]


@one_thread()
def forecast(request: Request, on_progress: Callable[[str], None]) -> Forecast:
    """Solves the designs, tries a random sample of the missing cells for a few seconds, and scales up."""
    forecaster = _Forecaster(request)
    working = in_thread(forecaster.forecast)
    while wait([working], _PROGRESS_SECONDS).not_done:
        if forecaster.plug_in_since and time.monotonic() - forecaster.plug_in_since > _STUCK_SECONDS:
            raise RunError(
                f"{forecaster.activity} gave no result in {_STUCK_SECONDS:g} s; is its plug-in stuck?"
            )
        on_progress(forecaster.activity)
    return working.result()


class _Forecaster:
    def __init__(self, request: Request) -> None:
        self._request, self._grid = request, request.grid
        self.activity = "the store and the budgets"
        self.plug_in_since: float | None = None

    def forecast(self) -> Forecast:
        request, grid, contents = self._request, self._grid, Contents(self._request.location)
        begun = work_clock()
        contents.extend(grid)
        extending = work_clock() - begun
        missing = find_backlog(contents, grid)
        to_run = sum(map(len, missing.values()))
        labels = _sampled_arm_sets(list(grid.arm_sets), list(missing))
        backlog = [position for label in labels if label in missing for position in missing[label].tolist()]
        arm_sets, notices, begun = contents.arm_sets, list(contents.notices), work_clock()
        for number, label in enumerate(labels, 1):
            self.activity = f"the hull and designs of {label}, arm set {number:,} of {len(labels):,}"
            if label not in arm_sets:
                arm_sets[label] = grid.arm_sets[label].generate()
            for kind in grid.design_kinds:
                arm_sets[label].design(kind)
            notices += note_lines(label, arm_sets[label])
        preparing = (work_clock() - begun) * (to_run / len(backlog) if backlog else 1)
        scaled = _scaled_budgets(contents, grid, {label: arm_sets[label] for label in labels})

        outlook = Outlook(contents, np.concatenate([np.zeros(0, int), *missing.values()]))
        sampled, infeasible = self._try_a_sample(contents, arm_sets, backlog, outlook, scaled)
        return Forecast(
            cells=len(grid),
            to_run=to_run,
            sampled=sampled,
            infeasible=infeasible,
            scaled_budgets=[value for value in scaled if not np.isnan(value)],
            core_seconds=extending + preparing + outlook.seconds_spent + outlook.seconds_left(),
            overhead_seconds=(
                _FIXED_SECONDS + _SECONDS_PER_ARM_SET * len(grid.arm_sets) + _SECONDS_PER_CELL * to_run
            ),
            workers=request.workers or (None if request.cluster else CPU_COUNT),
            notices=notices,
            dear_lines=outlook.dear_lines(),
        )

    def _try_a_sample(
        self,
        contents: Contents,
        arm_sets: dict[str, ArmSet],
        backlog: list[int],
        outlook: Outlook,
        scaled: list[float],
    ) -> tuple[int, list[str]]:
        """Notes costs in ``outlook`` and T/H in ``scaled``. Returns how many it tried, and the refusals."""
        grid, stored = self._grid, contents.values("progress")
        rows = sort_by_search(contents, grid, backlog)[1]
        searches = [RowSearch(contents, grid, arm_sets[contents.key(row[0])[0]], row) for row in rows]
        search_of = {position: search for search in searches for position in search.positions}
        timer, sampled, infeasible, begun = SearchTimer(), 0, [], time.monotonic()
        for position in filter(set(backlog).__contains__, outlook.sample()):
            key = contents.key(position)
            self.activity = f"the cell {cell_name(key)}"
            self.plug_in_since = time.monotonic() if plug_ins(grid, key) else None
            try:
                searching = timer.share_of(search_of[position], key[1]) if position in search_of else 0.0
                look = advance_cell(grid, arm_sets[key[0]], key, stored[position], b"", -np.inf, 0.0)
                outlook.note(
                    position, Cost(look.cost.spent, look.cost.left + searching, look.cost.ends_as_bound)
                )
                scaled.append(key[1] / look.values["complexity"])
            except InfeasibleError as error:
                outlook.note(position, NO_COST)
                infeasible.append(str(error))
            except (Exception, SystemExit) as error:
                failure = InputError if isinstance(error, InputError) else RunError
                raise failure(f"{self.activity} fails: {failure_values(error)['note']}") from error
            sampled += 1
            limit = _SAMPLING_SECONDS if sampled >= _FEWEST_SAMPLED else _LONGEST_SAMPLING_SECONDS
            if time.monotonic() - begun > limit and sampled >= min(len(grid.algorithms), _FEWEST_SAMPLED):
                break
        return sampled, infeasible


def _sampled_arm_sets(labels: list[str], unfinished: list[str]) -> list[str]:
    """All the arm sets or, if they are too many, a random sample of those that have cells to run."""
    if len(labels) <= _MOST_ARM_SETS:
        return labels
    return np.random.default_rng(0).permutation(unfinished)[:_MOST_ARM_SETS].tolist()


def _scaled_budgets(contents: Contents, grid: Grid, solved: dict[str, ArmSet]) -> list[float]:
    """Each cell's T/H, or NaN where it is not known yet.

    H is the design's variance over Δ². Without the design or Δ, it is known only for the cells that have run.
    """
    variances = [solved[one].design("adjacent").value if one in solved else np.nan for one in grid.arm_sets]
    arm_sets, budgets, gaps, *_ = np.nonzero(grid.listed)
    complexities = np.take(variances, arm_sets) / np.take(grid.deltas, gaps) ** 2
    complexities = np.fmax(complexities, contents.values("complexity")[contents.listed_positions(grid)])
    return (np.take(grid.budgets, budgets) / complexities).tolist()
