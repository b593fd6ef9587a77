"""What the adversary's searches will cost on this machine, from their first jobs. The dry run uses it."""

import time

from adjbai.core.adversary.search.answers import trials_answered
from adjbai.core.adversary.search.state import Job
from adjbai.core.compiled.clock import work_clock
from adjbai.core.simulation.attacks import run_job
from adjbai.runtime.scheduling.searches import RowSearch

_START_SECONDS = 2.0  # The first start of a search is timed for this long.


class SearchTimer:
    def __init__(self) -> None:
        self._bias_seconds: dict[tuple[RowSearch, int], float] = {}
        self._slowness: dict[str, float] = {}  # Measured over reckoned time, by the algorithm's meaning.

    def share_of(self, search: RowSearch, budget: int) -> float:
        """The seconds of the search that fall to one cell of its row. The cell gets what has been found."""
        # The starts are needed unless drift alone is enough at every budget. The smallest has most noise.
        tried = list({budget, min(search.budgets)})
        for one in tried:
            if one not in search.state.biases:
                self._bias_seconds[search, one] = _run(search, Job("bias", one))
        for_starts = 0.0
        if search.state.jobs(tried, search.seconds):
            if search.state.prices is None:
                _run(search, Job("prices"))
            for_starts = search.state.seconds_left(tried, search.seconds) * self._slowness_of(search)
        search.hand_over()
        return self._bias_seconds.get((search, budget), 0.0) + for_starts / len(search.budgets)

    def _slowness_of(self, search: RowSearch) -> float:
        name, prices = repr(search.cell.algorithm.meaning), search.state.prices
        if name not in self._slowness and prices:
            begun = work_clock()
            result = run_job(search.cell, Job("start"), "", time.monotonic() + _START_SECONDS)
            share = trials_answered(result) / prices.first_start_trials if isinstance(result, str) else 1.0
            self._slowness[name] = (work_clock() - begun) / min(share, 1.0) / prices.of_start(0)
        return self._slowness[name]


def _run(search: RowSearch, job: Job) -> float:
    begun = work_clock()
    search.state.absorb(job, run_job(search.cell, job))
    return work_clock() - begun
