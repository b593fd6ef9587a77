"""Puts the traits of a way to err into one plain sentence."""

from collections.abc import Sequence

import numpy as np

from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Ints
from adjbai.core.explanation.traits import (
    BEST,
    NOT_DROPPED,
    OTHERS,
    RECOMMENDED,
    Observer,
    PhaseRange,
    Streak,
    Traits,
)

_MOST_NAMES = 6  # in a list; a longer one ends with a count


class Narrator:
    """``ends`` holds the last round of each phase, where phases are stretches of single rounds."""

    def __init__(self, arm_set: ArmSet, observer: Observer, ends: Ints | None) -> None:
        self._arm_set, self._best, self._ends = arm_set, observer.best, ends
        self._pulls_candidates = observer.pulls_candidates
        self._noun = "arm" if observer.pulls_candidates else "candidate"

    def sentence(self, traits: Traits, recommended: Sequence[int]) -> str:
        """Each of the trials recommends one of the rows ``recommended``."""
        rival = _named(self._noun, self._arm_set.candidate_names, recommended)
        rival_again = rival
        if len(recommended) > 1:
            rival, rival_again = f"one of {rival}", "that rival"
        clauses = []
        if traits.drift:
            role, span = traits.drift
            ahead = rival if role == RECOMMENDED else f"some other {self._noun}"
            clauses.append(f"drift puts {ahead} ahead of the best {self._noun} {self._when(span)}")
            rival = rival_again if role == RECOMMENDED else rival
        elif traits.is_badly_timed:
            clauses.append(f"drift makes {rival} look better than the best arm, given when each is pulled")
            rival = rival_again
        elif traits.has_no_luck:
            clauses.append("no arm has marked luck")
        if of_best := self._luck_of(BEST, traits) + self._fate_of_best(traits):
            clauses.append(f"arm {self._arm_set.names[self._best]} (the best) {_and(of_best)}")
        if traits.stopped:
            rounds, usual = map(_rough, traits.stopped)
            clauses.append(f"play stops after about {rounds} rounds and not the usual {usual}")
        although = ", although the best arm has the higher observed mean" if traits.best_looks_better else ""
        clauses.append(f"{rival} {_and([*self._luck_of(RECOMMENDED, traits), 'is recommended'])}{although}")
        for arms in dict.fromkeys(luck.arms for luck in traits.luck if luck.role == OTHERS):
            clauses += self._of_others(arms, traits, recommended)
        return "; ".join(clauses)

    def _luck_of(self, role: str, traits: Traits) -> list[str]:
        return [self._luck(luck) for luck in traits.luck if luck.role == role]

    def _luck(self, luck: Streak, is_plural: bool = False) -> str:
        verbs = ("tends to be", "tend to be") if luck.is_tendency else ("is", "are")
        return f"{verbs[is_plural]} {'lucky' if luck.is_good else 'unlucky'} {self._when(luck.span)}"

    def _fate_of_best(self, traits: Traits) -> list[str]:
        if traits.starved:
            pulls, usual = traits.starved
            return [f"gets about {_rough(pulls)} pulls and not its usual {_rough(usual)}"]
        if traits.dropped_after == NOT_DROPPED:
            return []
        ends = [luck.span.end for luck in traits.luck if luck.role == BEST]
        is_at_once = ends[-1:] == [traits.dropped_after + 1]
        return ["is dropped" if is_at_once else f"is dropped after phase {traits.dropped_after + 1}"]

    def _of_others(self, arms: tuple[int, ...], traits: Traits, recommended: Sequence[int]) -> list[str]:
        """A trial's recommended arm is never among its others."""
        rivals = set(recommended) if self._pulls_candidates else set()
        rows = sorted(set(arms) - rivals) if len(rivals) == 1 else sorted(arms)
        if not rows:
            return []
        subject = _named("arm", self._arm_set.names, rows)
        is_plural = len(rows) > 1
        if is_plural and rivals and len({*rows, *rivals, self._best}) == len(self._arm_set):
            is_plural = len(self._arm_set) > 3
            subject = "the other arms" if is_plural else "the other arm"
        elif rivals & set(rows):
            subject += " (unless recommended)"
        runs = [self._luck(luck, is_plural) for luck in traits.luck if luck.arms == arms]
        return [f"{subject}{', taken together,' * is_plural} {_and(runs)}"]

    def _when(self, span: PhaseRange) -> str:
        if self._ends is not None:
            return f"in rounds {np.r_[0, self._ends][span.first] + 1:,} to {self._ends[span.end - 1]:,}"
        if span.end - span.first == 1:
            return f"in phase {span.end}"
        return f"in phases {span.first + 1} {'and' if span.end - span.first == 2 else 'to'} {span.end}"


def _and(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _named(noun: str, names: Sequence[str], rows: Sequence[int]) -> str:
    """``rows`` must be in rising order."""
    listed = [names[row] for row in rows]
    if len(rows) > 3 and listed == list(map(str, range(rows[0], rows[-1] + 1))):
        return f"{noun}s {rows[0]} to {rows[-1]}"
    if len(rows) > _MOST_NAMES:
        listed = [*listed[: _MOST_NAMES - 1], f"{len(rows) - _MOST_NAMES + 1:,} more"]
    return f"{noun}{'s' * (len(rows) > 1)} {_and(listed)}"


def _rough(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"
