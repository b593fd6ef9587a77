"""Sizes past which input is refused before anything is allocated."""

from adjbai.core.errors import InputError

MAX_ARMS = 1_000_000
MAX_DIMENSION = 500
MAX_ENTRIES = 20_000_000  # arms × dimension; so many doubles take 160 MB
MAX_BUDGET = 10**10  # the logarithm of the factorial of such a number is still accurate to four decimals
MAX_SEQUENCE_ENTRIES = 10**8  # rounds × drifting directions, if θ changes every round; so many take 800 MB
MAX_LOGISTIC_MEANS = 10**9  # segments × arms; computing and factoring so many takes about a minute
MAX_ROUNDS = 100_000_000  # of a schedule, a log or a step algorithm's trial, which hold every round
MAX_CELLS = 1_000_000  # of a study or a store, which the driver holds whole and saves every few seconds
MAX_ARM_SETS = 100_000  # of a study; generating and checking so many takes 20 s before anything runs
MAX_STUDY_ENTRIES = 10**8  # in all of a study's arm sets, which the driver holds at once; so many take 800 MB
MAX_NOISE_RATIO = 10**6  # of two arms' noise scales; weighted least squares then keeps a few digits
MAX_MAGNITUDE = 1e50  # gaps, noise levels and their inverses stay below this, so that their powers are finite


def require_at_most(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**15 else "more than 10^15"
        raise InputError(f"too many {what}: {shown}, and the limit is {limit:,}")


def require_arm_set_size(arms: int, dimension: int) -> None:
    require_at_most(dimension, MAX_DIMENSION, "dimensions")
    require_at_most(arms, MAX_ARMS, "arms")
    require_at_most(arms * dimension, MAX_ENTRIES, "numbers in the arm set (arms × dimension)")
