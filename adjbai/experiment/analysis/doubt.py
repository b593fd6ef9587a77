"""The one rule: a winner is decided only if it wins under every reading that the log leaves open."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adjbai.experiment.logs.rounds import Log


class Winners(NamedTuple):
    """The arm that is decided, or None: as the user asked, at a final look, and under the linear model."""

    now: int | None = None
    if_final: int | None = None
    if_linear: int | None = None

    def shared_with(self, other: "Winners") -> "Winners":
        return Winners(*(mine if mine == theirs else None for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Doubt:
    """Something that the log cannot show."""

    sentence: str  # it names the option that settles the doubt
    # The log as it would be under each other answer. With none, the other answer allows no decision at all.
    readings: Sequence[Log] = ()
    is_a_fault: bool = False  # a fault casts doubt on the estimates too, so it is told whatever the verdict
    combines_others: bool = False  # it is then told only if no simpler doubt is


def settle(
    winners: Winners, doubts: Iterable[Doubt], judge: Callable[[Log], Winners], may_be_final: bool
) -> tuple[Winners, list[str]]:
    """The winners on which all readings agree, and the sentences of the doubts that matter.

    If the user has not said whether this look is final, a doubt also matters if it would matter then.
    """
    rulings = [(doubt, list(map(judge, doubt.readings)) or [Winners()]) for doubt in doubts]
    agreed = winners
    for _, others in rulings:
        for other in others:
            agreed = agreed.shared_with(other)

    def changes_the_verdict(other: Winners) -> bool:
        awaits_the_end = may_be_final and agreed.now is None
        return other.now != winners.now or (awaits_the_end and other.if_final != winners.if_final)

    told = [doubt for doubt, others in rulings if doubt.is_a_fault or any(map(changes_the_verdict, others))]
    simplest = [doubt for doubt in told if not doubt.combines_others] or told
    return agreed, [doubt.sentence for doubt in simplest]
