"""Doubts about whether the log is the whole of a random assignment, as every interval assumes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Floats, Ints
from adjbai.core.errors import listed
from adjbai.core.names import heading_key
from adjbai.experiment.analysis.departures import FALSE_ALARM, Departures, departs_from, departures
from adjbai.experiment.analysis.doubt import Doubt
from adjbai.experiment.analysis.order import OrderFault, order_fault_in_strata, thins_out
from adjbai.experiment.analysis.shares import shares_change_with
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log, Schedule

_spell = LogOptions.spell

_STRAY = 0.01  # an arm with less than this share of the largest arm's rounds may be a logging error
# A log with no zero may hold only the sales. Its split is then the one sign of a large bias, so it is tested
# more keenly.
_KEENER_FALSE_ALARM = 0.01
_ORDER_ID = re.compile(r"(order|transaction|purchase|invoice|payment) ?(id|number|no)")

_BIASED = "Under drift the estimates are then biased."
_LOST = "If the lost rounds differ from the rest, the estimates are biased."
_ORDER_FAULTS = {
    "in turn": "the arms were played one after another",
    "runs": "the same arm follows itself far more often than chance allows",
    "shares": "the arms' shares change over time",
    "cycle": "the arms come round in a cycle of {} rounds",
    "copy": "its second half repeats the arms of its first, as if it had been exported twice",
}


@dataclass(frozen=True)
class Checks:
    random_order: bool | None  # None if nothing was checked
    plan: Departures | None
    doubts: list[Doubt]


def check_log(
    log: Log, names: list[str], plan: Schedule | None, split: Floats | None, check_order: bool
) -> Checks:
    """`check_order` concerns the order of the rows alone. Columns of times are always checked."""
    faults = list(_order_faults(log, check_order))
    random_order = not faults if check_order or log.times else None
    departed = None if plan is None else departures(log, plan, names)
    faults += _losses(log, names, departed, split)
    doubts = [Doubt(fault, is_a_fault=True) for fault in faults]
    if plan is None and len(log.played):
        doubts += _without_a_plan(log, names, split)
    return Checks(random_order, departed, doubts)


def _order_faults(log: Log, check_order: bool) -> Iterator[str]:
    if changing := [heading for heading, times in log.times.items() if shares_change_with(log, times)]:
        name_phases = f"name a column of days or phases, as in {_spell('strata', changing[0])}"
        if changing[0] in log.strata:  # its days are too long, then
            name_phases = f"add a column of phases, and name it with {_spell('strata', 'COLUMN')}"
        yield (
            f"The arms' shares change with {listed(changing, show=repr)}, so rounds may have been lost. If "
            f"the shares were changed on purpose, {name_phases}. If each stretch of time drew one arm, name "
            f"a column of those stretches with {_spell('unit_column', 'COLUMN')}. If the arm can affect that "
            f"time, use {_spell('log_ignore', changing[0])}."
        )
        return
    fault = None
    if check_order and log.counts is None:
        fault = order_fault_in_strata(log)
    elif check_order and not log.times and shares_change_with(log, log.clock):
        fault = OrderFault("shares")
    if fault:
        yield (
            f"The log is not in random order: {_ORDER_FAULTS[fault.kind].format(fault.cycle)}. {_BIASED} If "
            f"the rows were only sorted afterwards, use {_spell('order_column', 'COLUMN')} or "
            f"{_spell('check_order', False)}."
        )


def _losses(log: Log, names: list[str], plan: Departures | None, split: Floats | None) -> Iterator[str]:
    if plan and plan.underplayed:
        yield f"The log has fewer rounds of {listed(plan.underplayed)} than the plan's shares give. {_LOST}"
    if split is not None and departs_from(pulls := log.pulls(len(names)), split):
        found = _farthest(names, pulls, split)
        yield f"The arms' shares are further from the intended split than chance allows ({found}). {_LOST}"
    if log.blanks is not None:
        blanks, rows = log.blanks[1], log.blanks.sum(axis=0)
        if departs_from(blanks.astype(np.int64), rows / rows.sum()):
            worst = np.argmax(blanks / rows.clip(min=1))
            yield (
                f"Blank rewards are commoner in {names[worst]} than chance allows, so they were not lost by "
                f"chance. Fill them in, for example with {_spell('blank_rewards', 'zero')}."
            )
    if thins_out(log.rounds):
        yield (
            "The log skips more rounds at its end than before, as if those with no reward yet were left "
            "out. Early rewards may differ from late ones. Keep those rows, blank, and use "
            f"{_spell('blank_rewards', 'pending')}, or end the log before the first of them."
        )


def _without_a_plan(log: Log, names: list[str], split: Floats | None) -> Iterator[Doubt]:
    """A log cannot show the rounds that it lacks. With no word on the split, only an even one is trusted."""
    pulls = log.pulls(len(names))
    is_stray = (pulls > 0) & (pulls < _STRAY * pulls.max())
    usual = np.flatnonzero((pulls > 0) & ~is_stray)
    even = (pulls > 0) / np.count_nonzero(pulls)
    lacks_zeros = log.counts is None and log.rewards.min() > 0
    if split is None and departs_from(pulls, even, _KEENER_FALSE_ALARM if lacks_zeros else FALSE_ALARM):
        give_them = f"give the plan or the intended shares, as in {_spell('split', '90,10')}"
        if is_stray.any() and len(usual) > 1:
            strays = listed(np.flatnonzero(is_stray), show=lambda arm: f"{names[arm]} has {pulls[arm]:,}")
            sentence = (
                f"Of the {pulls.sum():,} rounds, {strays}. If those are strays, name each arm to keep, as in "
                f"{_spell('only', names[usual[0]])}. If they were meant, {give_them}."
            )
        else:
            sentence = (
                f"The split is further from even than chance allows ({_farthest(names, pulls, even)}). If "
                f"that was meant, {give_them}. If not, rounds were lost, and the estimates may be biased."
            )
        yield Doubt(sentence, is_a_fault=True)
    orders = [heading for heading in log.others if _ORDER_ID.fullmatch(heading_key(heading))]
    if orders and lacks_zeros:
        yield Doubt(
            f"Every row has its {orders[0]!r} and no reward is zero, so the log may lack the visitors who "
            "bought nothing. Add their rows or, if each order drew its own arm, use "
            f"{_spell('log_ignore', orders[0])}."
        )


def _farthest(names: list[str], pulls: Ints, shares: Floats) -> str:
    """The three arms whose shares are farthest from these."""
    found = pulls / pulls.sum()
    farthest = np.argsort(-np.abs(found - shares).round(12), kind="stable")[:3]
    return "; ".join(f"{names[arm]} has {found[arm]:.2%}, not {shares[arm]:.2%}" for arm in farthest)
