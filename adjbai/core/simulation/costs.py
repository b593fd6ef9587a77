"""How much more work a cell will probably need. These guesses are shown to users, and change no result."""

import math

from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.runs import PARTICLES, RUNS_PER_SIZE, run_size
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.tally import NORMAL_QUANTILE
from adjbai.core.simulation.progress import Progress, Trials
from adjbai.core.simulation.setup import Setup

_LONGEST_PREVIEW_SECONDS = 10.0  # of reckoned time; a slower cell is judged by its reckoned cost alone
_USUAL_PLAYS = 500  # of the algorithm, for each trial of annealing
_RUNS_FOR_PILOT = 3.0  # A sequence's pilot and its second search usually cost as much as so many runs.
_USUAL_CONTENDERS = 2  # Of several sequences, about so many are near enough to the worst to get runs.


def annealing_seconds(setup: Setup, target: Trials) -> float:
    """The time that the cell's pilots and runs will take on this machine, as busy as it is now."""
    # The compiled draws load here, so that a cell without them never waits for numba.
    from adjbai.core.estimation.annealing.preview import PREVIEW_PLAYS, seconds_per_run

    instance, sequences = setup.instances[0], len(setup.instances)
    reckoned = 1e-9 * PlainSampler(instance, setup.algorithm).nanoseconds()
    one_run = PARTICLES * _USUAL_PLAYS * reckoned
    if PREVIEW_PLAYS * reckoned <= _LONGEST_PREVIEW_SECONDS:
        try:
            one_run = seconds_per_run(instance, setup.algorithm, setup.is_plugin)
        except InfeasibleError:
            return 0.0  # The pilot will find that out as quickly.
    runs = (target.count or min(sum(map(run_size, range(RUNS_PER_SIZE))), target.max)) / PARTICLES
    runs *= min(sequences, _USUAL_CONTENDERS)
    if not target.count:
        runs = min(runs, math.ceil(target.seconds / (PARTICLES * _USUAL_PLAYS * reckoned)))
    return one_run * (_RUNS_FOR_PILOT * sequences + runs)


def expected_trials(setup: Setup, progress: Progress, target: Trials) -> int:
    """The trials at which the cell will stop. Until some trial errs, only the theory can tell."""
    wanted = progress.trials_wanted(target)
    if progress.method == "annealing" or math.isfinite(progress.estimate.precision):
        return wanted
    law = setup.instances[0].law
    # The algorithm is taken to err as Adjacent-BAI does, but no more often than its trials so far allow.
    exponent = setup.cell.budget / setup.complexity / 2 / max(float(law.scales.max()), 0.1) ** 2
    relative_variance = max(2 * math.exp(min(exponent, 50)), progress.trials)
    if progress.method == "importance":  # these values are usual for its weights
        relative_variance = 1 + 2 * math.sqrt(exponent) if law.has_coin else 0.25
    needed = math.ceil(relative_variance * (NORMAL_QUANTILE / target.precision) ** 2)
    return max(wanted, min(needed, progress.most_trials(target)))
