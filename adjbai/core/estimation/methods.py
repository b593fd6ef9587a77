"""The estimators by name. A new one needs a ``Sampler``, a ``Tally`` here, and a rule that chooses it.

No module of a tally loads numba, since the driver of a study merges tallies without running any trial.
"""

from adjbai.core.estimation.annealing.tally import AnnealingTally
from adjbai.core.estimation.importance.tally import ImportanceTally
from adjbai.core.estimation.plain import PlainTally
from adjbai.core.estimation.tally import Method, Tally

TALLIES: dict[Method, type[Tally]] = {
    tally.method: tally for tally in (PlainTally, ImportanceTally, AnnealingTally)
}
