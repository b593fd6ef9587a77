"""Whether a log can be taken for a random assignment of the arms, as every interval assumes."""

from dataclasses import dataclass

from adjbai.core.arrays import Floats, Ints
from adjbai.experiment.analysis.departures import Departures, departs_from, departures, even_shares_if_near
from adjbai.experiment.analysis.order import OrderFault, order_fault, shares_change_with, thins_out
from adjbai.experiment.logs.rounds import Log, Schedule


@dataclass(frozen=True)
class Checks:
    pulls: Ints
    order: OrderFault | None  # of the rows
    changing_times: list[str]  # the columns of times with which the arms' shares change
    random_order: bool | None  # None if nothing was checked
    plan: Departures | None
    shares: Floats | None  # what the pulls were tested against, if not against a plan
    shares_given: bool
    off_shares: bool
    thins_out: bool

    @property
    def passed(self) -> bool:
        lost_rounds = self.off_shares or (self.plan is not None and bool(self.plan.underplayed))
        return self.random_order is not False and not (lost_rounds or self.thins_out)


def check_log(
    log: Log, names: list[str], plan: Schedule | None, split: Floats | None, check_order: bool
) -> Checks:
    """`check_order` concerns the order of the rows alone. Columns of times are always checked."""
    pulls, order = log.pulls(len(names)), None
    if check_order and log.counts is None:
        order = order_fault(log.played)
    elif check_order and not log.times and shares_change_with(log, log.clock):
        order = OrderFault("shares")
    changing = [heading for heading, times in log.times.items() if shares_change_with(log, times)]
    shares = even_shares_if_near(pulls) if plan is None and split is None else split
    return Checks(
        pulls=pulls,
        order=order,
        changing_times=changing,
        random_order=not (order or changing) if check_order or log.times else None,
        plan=None if plan is None else departures(log, plan, names),
        shares=shares,
        shares_given=split is not None,
        off_shares=shares is not None and departs_from(pulls, shares),
        thins_out=thins_out(log.rounds),
    )
