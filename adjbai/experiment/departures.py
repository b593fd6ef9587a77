"""How a log differs from the plan."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from adjbai.core.errors import listed
from adjbai.experiment.order import FALSE_ALARM
from adjbai.inputs.rounds import Schedule


@dataclass(frozen=True)
class Departures:
    """Rounds are matched by number if the log has them, or else by position."""

    planned: int
    missing: int  # planned rounds that the log lacks
    unplanned: int  # logged rounds that the plan lacks
    changed: int  # rounds with another arm than planned
    first: int | None  # the earliest round of any of the three kinds
    pulls: dict[str, int]  # logged less planned, for each arm where they differ
    underplayed: list[str]  # arms that lost more of their rounds than chance allows

    def __str__(self) -> str:
        if self.first is None:
            return f"The log follows the plan in all {self.planned:,} rounds."
        pulls = listed([f"{name} {change:+,}" for name, change in self.pulls.items()], 12)
        return (
            f"The log departs from the plan, first in round {self.first:,}. Of {self.planned:,} planned "
            f"rounds, {self.changed:,} have another arm and {self.missing:,} are missing; {self.unplanned:,} "
            f"were not planned. Pulls against it: {pulls or 'the same'}."
        )


def departures(log: Schedule, plan: Schedule, names: list[str]) -> Departures:
    planned = plan.numbers
    logged = log.rounds
    if logged is None:
        beyond = np.arange(1, len(log.played) - len(planned) + 1) + planned[-1]
        logged = np.r_[planned[: len(log.played)], beyond]
    missing = np.ones(len(planned), dtype=bool)
    if np.array_equal(planned[: len(logged)], logged):  # as is usual, and then nothing need be looked up
        known, changed = np.ones(len(logged), dtype=bool), plan.played[: len(logged)] != log.played
        missing[: len(logged)] = False
    else:
        place = np.searchsorted(planned, logged).clip(max=len(planned) - 1)
        known = planned[place] == logged
        changed = known & (plan.played[place] != log.played)
        missing[place[known]] = False
    odd = np.r_[planned[missing][:1], logged[changed | ~known][:1]]

    due, made = (np.bincount(one.played, minlength=len(names)) for one in (plan, log))
    # Rounds lost at random, or a test stopped early, keep the shares to within binomial error.
    too_few = bdtr(made, made.sum(), due / due.sum()) < FALSE_ALARM / np.count_nonzero(due)
    return Departures(
        planned=len(planned),
        missing=int(missing.sum()),
        unplanned=int((~known).sum()),
        changed=int(changed.sum()),
        first=int(odd.min()) if len(odd) else None,
        pulls={names[arm]: int(made[arm] - due[arm]) for arm in np.flatnonzero(made != due)},
        underplayed=[names[arm] for arm in np.flatnonzero(too_few)],
    )
