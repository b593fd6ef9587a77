"""How much more work a cell will probably need. These guesses are shown to users, and change no result."""

import math

from adjbai.core.errors import InfeasibleError
from adjbai.core.estimation.annealing.runs import PARTICLES, RUNS_PER_SIZE, trials_to_meet
from adjbai.core.estimation.plain import PlainSampler
from adjbai.core.estimation.tally import NORMAL_QUANTILE
from adjbai.core.simulation.progress import Progress, Trials
from adjbai.core.simulation.setup import Setup

_LONGEST_PREVIEW_SECONDS = 10.0  # of reckoned time; a slower cell is judged by its reckoned cost alone
_USUAL_PLAYS = 500  # of the algorithm, for each trial of annealing
_RUNS_FOR_PILOT = 3.0  # A sequence's pilot and its second search usually cost as much as so many runs.
_CONTENDING_SHARE = 0.5  # About this share of a cell's sequences is near enough to the worst to get runs.


def annealing_seconds(setup: Setup, target: Trials) -> float:
    """The time that the cell's pilots and runs will take on this machine, as busy as it is now."""
    # The compiled draws load here, so that a cell without them never waits for numba.
    from adjbai.core.estimation.annealing.preview import PREVIEW_PLAYS, preview

    instance, sequences = setup.instances[0], len(setup.instances)
    reckoned = 1e-9 * PlainSampler(instance, setup.algorithm).nanoseconds()
    one_run, trials = PARTICLES * _USUAL_PLAYS * reckoned, PARTICLES * RUNS_PER_SIZE
    if PREVIEW_PLAYS * reckoned <= _LONGEST_PREVIEW_SECONDS:
        try:
            seen = preview(instance, setup.algorithm, setup.is_plugin)
        except InfeasibleError:
            seen = None
        if not seen:
            return 0.0  # The pilot will find that out as quickly.
        one_run = seen.seconds_per_run
        trials = trials_to_meet(target.precision, seen.log_error, seen.variance)
    contenders = math.ceil(_CONTENDING_SHARE * sequences)
    runs = contenders * (target.count or min(trials, target.max)) / PARTICLES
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
