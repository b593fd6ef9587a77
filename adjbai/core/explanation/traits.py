"""What a group of erring trials has in common. ``sentences.py`` puts it into words.

A trait is stated only if it holds in nine of ten trials. Luck that holds only on average is a *tendency*.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adjbai.core.arrays import Bools, Floats, Ints
from adjbai.core.bandit.instance import Instance
from adjbai.core.environments.ranking import TIED_GAP
from adjbai.core.explanation.transcript import Transcript, candidate_terms, z_scores

NOT_DROPPED = -1
BEST, RECOMMENDED, OTHERS = "best", "recommended", "others"  # the roles of the arms in an error

_NEARLY_ALL = 0.9
# Mean luck is worth a word if it passes three tests, which are in standard deviations of one trial.
_LEAST_LUCK = 0.4  # less is lost in a trial's own scatter
_STANDARD_ERRORS = 3.0  # less may be the chance of a small group
_SHARE_OF_GREATEST = 0.2  # less makes up under 4% of ln P, beside the greatest luck of the group
_MOST_CUTS = 64  # between phases, at which a run of luck may begin or end; the search is quadratic in them
_FAR_FEWER = 0.5  # of the usual pulls or rounds


class PhaseRange(NamedTuple):
    """The phases from ``first`` up to ``end``, counted from 0."""

    first: int
    end: int


class Streak(NamedTuple):
    """A run of phases in which some arms are lucky, or unlucky."""

    role: str
    arms: tuple[int, ...]  # of the role OTHERS, whose rewards count together
    span: PhaseRange
    is_good: bool
    is_tendency: bool = False


class Traits(NamedTuple):
    luck: tuple[Streak, ...]
    has_no_luck: bool  # in a group that is large enough to show any
    drift: tuple[str, PhaseRange] | None  # the role that drift puts ahead of the best candidate, and when
    is_badly_timed: bool  # over each one's own pulls, the recommended arm's true mean exceeds the best arm's
    dropped_after: int  # the phase in which the best arm has its last pull
    starved: tuple[float, float] | None  # the best arm's mean pulls, and its usual ones
    stopped: tuple[float, float] | None  # the mean rounds played, and the usual ones
    best_looks_better: bool  # than the recommended arm, by its observed mean


class Observer:
    """Compares erring trials with the ``usual`` trials that do not err."""

    def __init__(self, instance: Instance, usual: Transcript, has_phases: bool) -> None:
        self.instance, self.best, self._has_phases = instance, instance.ranking.best, has_phases
        self.pulls_candidates = not instance.arm_set.has_candidates
        self._right = usual.rows(~instance.is_error[usual.recommended])
        self._usually_errs = 2 * len(self._right.counts) < len(usual.counts)

    def traits(self, trials: Transcript) -> Traits:
        """The trials must agree in their ``events``."""
        dropped_after, is_starved, has_stopped = self.events(trials)[0].tolist()
        starved = stopped = None
        if is_starved:
            starved = float(self._pulls_of_best(trials).mean()), self._usual_pulls
        if has_stopped:
            stopped = float(trials.counts.sum(axis=(1, 2)).mean()), self._usual_rounds
        drift, luck = self._drift_ahead(trials, dropped_after), self._luck(trials)
        is_badly_timed = not drift and self._best_leads(trials, -trials.expected_sums)
        if (drift or is_badly_timed) and self._usually_errs:
            # Slight luck then only decides which of the rivals wins.
            luck = tuple(one for one in luck if not one.is_tendency)
        looks_better = dropped_after == NOT_DROPPED and self._best_leads(trials, trials.sums)
        is_large = _STANDARD_ERRORS / len(trials.counts) ** 0.5 <= _LEAST_LUCK
        has_no_luck = is_large and not luck
        return Traits(luck, has_no_luck, drift, is_badly_timed, dropped_after, starved, stopped, looks_better)

    def events(self, trials: Transcript) -> Ints:
        """For each trial: when the best arm is dropped, if it is starved, and if play ends early."""
        dropped_after = self._dropped_after(trials)
        has_stopped = trials.counts.sum(axis=(1, 2)) < _FAR_FEWER * self._usual_rounds
        is_starved = self._pulls_of_best(trials) < _FAR_FEWER * self._usual_pulls
        return np.c_[dropped_after, is_starved & ~has_stopped & (dropped_after == NOT_DROPPED), has_stopped]

    def luck_by_role(self, trials: Transcript) -> Floats:
        """The luck (trial, role and phase) of the best arm, of the recommended one, and of all others."""
        roles = [(OTHERS, tuple(range(trials.counts.shape[2])))]
        if self.pulls_candidates:
            roles += [(BEST, ()), (RECOMMENDED, ())]
        return np.hstack([z_scores(*self._excess(trials, *role)) for role in roles])

    def share_with(self, luck: Streak, trials: Transcript) -> float:
        """The share of the trials that have this luck."""
        excess, _ = self._excess(trials, luck.role, luck.arms)
        total = excess[:, slice(*luck.span)].sum(axis=1)
        return float(np.mean(total > 0 if luck.is_good else total < 0))

    @cached_property
    def _usual_pulls(self) -> float:
        return _median(self._pulls_of_best(self._right))

    @cached_property
    def _usual_rounds(self) -> float:
        return _median(self._right.counts.sum(axis=(1, 2)))

    def _pulls_of_best(self, trials: Transcript) -> Ints:
        return (trials.counts * self._members(trials, BEST)[:, None]).sum(axis=(1, 2))

    def _last_pull_of_best(self, trials: Transcript) -> Ints:
        return _last_true((trials.counts * self._members(trials, BEST)[:, None]).sum(axis=2) > 0)

    def _dropped_after(self, trials: Transcript) -> Ints:
        """An arm is dropped if play goes on without it, where trials that do not err still pull it."""
        last, usually = self._last_pull_of_best(trials), self._last_pull_of_best(self._right)
        is_dropped = self._has_phases & (last < _last_true(trials.ends > trials.starts))
        if len(usually):
            is_dropped &= last < np.median(usually)
        return np.where(is_dropped, last, NOT_DROPPED)

    def _members(self, trials: Transcript, role: str, arms: tuple[int, ...] = ()) -> Bools:
        """Which arms (trial, arm) have the role. Where candidates are not arms, all arms are OTHERS."""
        rows = np.arange(trials.counts.shape[2])
        is_recommended = (rows == trials.recommended[:, None]) & self.pulls_candidates
        is_best = np.broadcast_to((rows == self.best) & self.pulls_candidates, is_recommended.shape)
        is_other = np.isin(rows, arms) & ~is_best & ~is_recommended
        return {BEST: is_best, RECOMMENDED: is_recommended, OTHERS: is_other}[role]

    def _excess(self, trials: Transcript, role: str, arms: tuple[int, ...] = ()) -> tuple[Floats, Floats]:
        """By how much (trial, phase) the rewards of these arms exceed their means, and its variance."""
        members = self._members(trials, role, arms).astype(float)
        return np.matvec(trials.sums - trials.expected_sums, members), np.matvec(trials.variances, members)

    def _luck(self, trials: Transcript) -> tuple[Streak, ...]:
        every = tuple(range(trials.counts.shape[2]))
        others = self._members(trials, OTHERS, every)[:, None]
        excess = ((trials.sums - trials.expected_sums) * others).mean(axis=0).T
        variances = (trials.variances * others).mean(axis=0).T
        least = max(_LEAST_LUCK, _STANDARD_ERRORS / len(trials.counts) ** 0.5)
        of_others = np.array([_greatest_luck(*one)[1] for one in zip(excess, variances, strict=True)])
        least_of_arm = max(least, _SHARE_OF_GREATEST * np.abs(of_others).max())
        subjects = [(BEST, ()), (RECOMMENDED, ())] + [
            (OTHERS, tuple(np.flatnonzero(sign * of_others >= least_of_arm).tolist())) for sign in (1, -1)
        ]
        runs = {}
        for role, arms in subjects:
            means = (table.mean(axis=0) for table in self._excess(trials, role, arms))
            for span, size in _runs_of_luck(*means, least=least):
                runs[Streak(role, arms, span, size > 0)] = abs(size)
        marked = [luck for luck, size in runs.items() if size >= _SHARE_OF_GREATEST * max(runs.values())]
        return tuple(one._replace(is_tendency=self.share_with(one, trials) < _NEARLY_ALL) for one in marked)

    def _drift_ahead(self, trials: Transcript, dropped_after: int) -> tuple[str, PhaseRange] | None:
        """The first phases, up to any drop, in which the best candidate's true mean is not the highest."""
        phases = slice(None if dropped_after == NOT_DROPPED else dropped_after + 1)
        starts, ends = trials.starts[:, phases], trials.ends[:, phases]
        terms = candidate_terms(self.instance)
        leads = terms - terms[self.best]
        profiles = self.instance.sequence.mean_profile_between(starts, ends)
        profiles = np.insert(profiles, 0, 1, axis=2)  # the 1 is for the base mean
        least = TIED_GAP * np.abs(leads).max()
        is_ahead = {RECOMMENDED: np.matvec(profiles, leads[trials.recommended]) > least}
        if dropped_after != NOT_DROPPED:  # Arms that are not recommended in the end can push it out too.
            is_ahead[OTHERS] = np.array([(one @ leads.T).max(axis=1) > least for one in profiles])
        for role, table in is_ahead.items():
            holds = (table & (ends > starts)).mean(axis=0) >= _NEARLY_ALL
            if holds.any():
                first = int(holds.argmax())
                return role, PhaseRange(first, first + int(np.r_[holds[first:], False].argmin()))
        return None

    def _best_leads(self, trials: Transcript, sums: Floats) -> bool:
        """Whether these sums give the best arm a higher mean than the recommended one, nearly always."""
        if not self.pulls_candidates:
            return False
        with np.errstate(invalid="ignore"):  # An arm without pulls has no mean, and so is not compared.
            means = sums.sum(axis=1) / trials.counts.sum(axis=1)
        of_recommended = np.take_along_axis(means, trials.recommended[:, None], axis=1)[:, 0]
        return bool(np.mean(means[:, self.best] > of_recommended) >= _NEARLY_ALL)


def _median(values: Ints) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _last_true(table: Bools) -> Ints:
    """The last column of each row that is true, or −1."""
    return np.where(table, np.arange(table.shape[1]), -1).max(axis=1, initial=-1)


def _greatest_luck(excess: Floats, variances: Floats) -> tuple[PhaseRange, float]:
    """The run of phases whose total excess is the most standard deviations from 0, and that number."""
    cuts = np.unique(np.linspace(0, len(excess), _MOST_CUTS + 1).round().astype(int))
    totals, total_variances = (np.r_[0, values.cumsum()][cuts] for values in (excess, variances))
    # Entry (i, j) is for the run from cut i to cut j. Of equal runs, the shortest is taken.
    luck = z_scores(totals - totals[:, None], (total_variances - total_variances[:, None]).clip(min=0))
    firsts, ends = np.nonzero(np.abs(luck) == np.abs(luck).max())
    return PhaseRange(int(cuts[firsts.max()]), int(cuts[ends.min()])), float(luck[firsts.max(), ends.min()])


def _runs_of_luck(
    excess: Floats, variances: Floats, *, least: float, offset: int = 0
) -> Iterator[tuple[PhaseRange, float]]:
    """The run of greatest luck, and likewise those before and after it, in the order of time."""
    (first, end), size = _greatest_luck(excess, variances)
    if abs(size) >= least:
        yield from _runs_of_luck(excess[:first], variances[:first], least=least, offset=offset)
        yield PhaseRange(offset + first, offset + end), size
        yield from _runs_of_luck(excess[end:], variances[end:], least=least, offset=offset + end)
