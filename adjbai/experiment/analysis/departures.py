"""How a log differs from what was intended: from the plan, or from the arms' intended shares."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.errors import listed
from adjbai.experiment.logs.rounds import Log, Schedule

# Lost rounds are a common fault and do much harm, so this test is keener than those of the order.
FALSE_ALARM = 1e-3
# Real logs rarely match a plan exactly. This share of an arm's rounds may be lost, or of the plan's added.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Departures:
    """Rounds are matched by number if the log has them, or else by position. Counts are not matched."""

    planned: int
    missing: int  # planned rounds that the log lacks
    unplanned: int  # logged rounds that the plan lacks
    changed: int  # rounds with another arm than planned
    first: int | None  # the earliest round of any of the three kinds
    pulls: dict[str, int]  # logged less planned, for each arm where they differ
    underplayed: list[str]  # arms that lost more of their rounds than chance allows
    to_come: int  # those of the missing rounds that lie after the end of the log

    @property
    def ends_as_planned(self) -> bool:
        """A log that stops early or runs on may have been stopped because of what it showed."""
        return not self.to_come and self.unplanned <= _NEGLIGIBLE * self.planned

    @property
    def is_followed(self) -> bool:
        """Whether the log is the plan, or its beginning."""
        return self.missing == self.to_come and not (self.changed or self.unplanned or self.underplayed)

    def __str__(self) -> str:
        if self.is_followed:
            if self.to_come:
                done = self.planned - self.to_come
                return f"The log follows the plan in {done:,} of its {self.planned:,} rounds."
            if not self.pulls:
                return f"The log follows the plan in all {self.planned:,} rounds."
        first = "" if self.first is None else f", first in round {self.first:,}"
        pulls = listed([f"{name} {change:+,}" for name, change in self.pulls.items()], 12)
        return (
            f"The log departs from the plan{first}. Of {self.planned:,} planned rounds, {self.changed:,} "
            f"have another arm and {self.missing:,} are missing; {self.unplanned:,} were not planned. "
            f"Pulls against it: {pulls or 'the same'}."
        )


def departures(log: Log, plan: Schedule, names: list[str]) -> Departures:
    due, made = np.bincount(plan.played, minlength=len(names)), log.pulls(len(names))
    if log.counts is None:
        *kinds, to_come = _match(log, plan)
        missing, unplanned, changed = map(len, kinds)
        first = min((int(rounds[0]) for rounds in kinds if len(rounds)), default=None)
    else:
        excess = int(made.sum() - due.sum())
        missing = to_come = max(-excess, 0)
        unplanned, changed, first = max(excess, 0), 0, None
    underplayed = _too_few(made, due / due.sum())
    # The rounds that the log lacks must have the plan's shares too. That shows a small loss much sooner.
    if ((lost := due - made) >= 0).all():
        underplayed |= _too_many(lost, due / due.sum()) & (lost > _NEGLIGIBLE * due)
    return Departures(
        planned=len(plan.played),
        missing=missing,
        unplanned=unplanned,
        changed=changed,
        first=first,
        pulls={names[arm]: int(made[arm] - due[arm]) for arm in np.flatnonzero(made != due)},
        underplayed=[names[arm] for arm in np.flatnonzero(underplayed)],
        to_come=to_come,
    )


def _match(log: Log, plan: Schedule) -> tuple[Ints, Ints, Ints, int]:
    """The missing, the unplanned and the changed rounds, and how many planned rounds follow the log."""
    planned, logged, length = plan.numbers, log.rounds, len(log.played)
    if logged is None:
        logged = np.r_[planned[:length], np.arange(1, length - len(planned) + 1) + planned[-1]]
    if np.array_equal(planned[:length], logged):  # as is usual, and then nothing need be looked up
        return planned[length:], logged[:0], logged[plan.played[:length] != log.played], len(planned) - length
    place = np.searchsorted(planned, logged).clip(max=len(planned) - 1)
    known = planned[place] == logged
    changed = known & (plan.played[place] != log.played)
    to_come = int(np.count_nonzero(planned > logged[-1]))
    return np.delete(planned, place[known]), logged[~known], logged[changed], to_come


def departs_from(pulls: Ints, shares: Floats, false_alarm: float = FALSE_ALARM) -> bool:
    """Whether some arm's number of rounds is significantly off its share."""
    return bool((_too_few(pulls, shares, false_alarm) | _too_many(pulls, shares, false_alarm)).any())


def _too_many(pulls: Ints, shares: Floats, false_alarm: float = FALSE_ALARM) -> Bools:
    """One-sided binomial tests. Random losses and an early stop keep the shares to within binomial error."""
    chance = betainc(pulls.clip(min=1), pulls.sum() - pulls + 1, shares)
    return (pulls > 0) & (chance < false_alarm / (2 * np.count_nonzero(shares)))


def _too_few(pulls: Ints, shares: Floats, false_alarm: float = FALSE_ALARM) -> Bools:
    others = pulls.sum() - pulls
    chance = betainc(others.clip(min=1), pulls + 1, 1 - shares)
    return (others > 0) & (chance < false_alarm / (2 * np.count_nonzero(shares)))
