"""The step of the ``study`` flow that explains each plug-in's errors, for the report."""

import math
import time
from contextlib import suppress
from functools import partial
from itertools import takewhile

from adjbai.core.component import PLUG_IN
from adjbai.core.study.fitting.one_revision import FINISHED
from adjbai.core.study.grid import Grid
from adjbai.flows.progress import announce
from adjbai.runtime.cluster.workers import Workers
from adjbai.runtime.time_limit import TimeLimitReached
from adjbai.storage.last_study import last_study
from adjbai.storage.sketches import SKETCHES, as_attribute, key_of, stamp_of, stored_sketches
from adjbai.storage.writer import Writer

_MOST_PLUG_INS = 6  # labels, of which a sweep can make many; each adds a figure to every report


def explain_plug_ins(grid: Grid, writer: Writer, workers: Workers) -> None:
    """Stores a sketch of each plug-in's cell of most errors. The run's results stand if that fails."""
    if not (labels := [label for label, one in grid.algorithms.items() if PLUG_IN in one.meaning]):
        return
    # Annealing loads here, so that a study without plug-ins never waits for it.
    from adjbai.explanation.stored import cell_of_most_errors, sketch_for_report, with_labels

    results = last_study(writer.results)
    erred = (results["status"].isin(FINISHED) & (results["log_error"] > -math.inf)).any(
        [name for name in results.dims if name != "algorithm"]
    )
    labels = [label for label in labels if erred.sel(algorithm=label)][:_MOST_PLUG_INS]
    cells = [cell_of_most_errors(with_labels(results, {"algorithm": label})) for label in labels]
    sketches = {stamp_of(cell): sketch for cell, sketch in stored_sketches(results)}
    new = [cell for cell in cells if stamp_of(cell) not in sketches]
    tasks = (
        partial(sketch_for_report, grid.cell(writer.arm_sets[key_of(cell)[0]], *key_of(cell)), cell)
        for cell in takewhile(lambda _: time.monotonic() < workers.deadline, new)
    )
    with suppress(TimeLimitReached):
        for number, future in workers.as_completed(tasks):
            if error := future.exception():
                announce(f"The report cannot show how {new[number]['algorithm'].item()!r} errs: {error}")
            else:
                sketches[stamp_of(new[number])] = future.result()
    if kept := [(cell, sketches[stamp_of(cell)]) for cell in cells if stamp_of(cell) in sketches]:
        writer.record_attribute(SKETCHES, as_attribute(kept))
