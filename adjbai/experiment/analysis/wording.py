"""The sentences in which an experiment's findings are told, with the options that they point to."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Ints
from adjbai.core.errors import listed
from adjbai.experiment.analysis.checks import Checks
from adjbai.experiment.analysis.decision import Decision, Look
from adjbai.experiment.arms import ExperimentArms
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log

_spell = LogOptions.spell
_ASSUME_LINEAR = _spell("assume_linear", True)

WITHOUT_INTERCEPT = f"If rewards have no base level, read the arms with {_spell('intercept', False)}"

_ORDER_FAULTS = {
    "in turn": "the arms were played one after another",
    "runs": "the same arm follows itself far more often than chance allows",
    "shares": "the arms' shares change over time",
    "cycle": "the arms come round in a cycle of {} rounds",
    "copy": "its second half repeats the arms of its first, as if it had been exported twice",
}


@dataclass(frozen=True)
class Findings:
    """What an analysis found, to be put into words."""

    arms: ExperimentArms
    log: Log
    look: Look
    checks: Checks
    decision: Decision
    linear: Decision | None  # the linear model's decision, which may be `decision` itself
    rests_on_model: bool

    def verdict(self) -> str:
        decision, linear = self.decision, self.linear
        if decision.best is None:
            return "Not decided: no round counts yet."
        best, level = self.arms.names[decision.best], f"{100 * (1 - self.look.error):.10g}% confidence"
        leader = f"Not decided: {best} has the {'highest' if self.look.sign > 0 else 'lowest'} estimate, but"
        unplayed = np.flatnonzero(self.checks.pulls == 0)
        if self.warnings():
            verdict = f"{leader} the log cannot support a decision."
        elif decision.reached and self.rests_on_model:
            verdict = (
                f"{best} is the best arm, at {level}, if rewards are linear in the features: it beats every "
                "adjacent arm, and so every arm."
            )
        elif decision.reached:
            verdict = f"{best} is the best arm, at {level}: its own rewards beat those of every other arm."
        elif len(unplayed) and not self.rests_on_model:
            verdict = f"{leader} the log has no round of {self._listed(unplayed)}."
        else:
            verdict = f"{leader} is not shown to beat {self._listed(decision.unbeaten)} at {level}."
        if (
            linear
            and linear.best is not None
            and linear.reached
            and self.checks.passed
            and not decision.reached
        ):
            verdict += (
                f" If rewards are linear in the features, which {_ASSUME_LINEAR} declares, then "
                f"{self.arms.names[linear.best]} would be decided."
            )
        return verdict

    def warnings(self) -> list[str]:
        """The reasons for which the decision is withheld, whatever the intervals say."""
        checks, warnings = self.checks, []
        if self.decision.too_few_rounds:
            each = " of each arm" if checks.pulls.sum() >= self.decision.least_rounds else ""
            warnings.append(
                f"With fewer than {self.decision.least_rounds} rounds{each}, the intervals may be too narrow."
            )
        biased = "Under drift the estimates are then biased."
        if checks.changing_times:
            warnings.append(
                f"The arms' shares change with {listed(checks.changing_times, show=repr)}. {biased} "
                "Analyse a period of constant shares. If the arm can affect that time, use "
                f"{_spell('log_ignore', checks.changing_times[0])}."
            )
        elif checks.order:
            fault = _ORDER_FAULTS[checks.order.kind].format(checks.order.cycle)
            warnings.append(
                f"The log is not in random order: {fault}. {biased} If the rows were only sorted afterwards, "
                f"use {_spell('order_column', 'COLUMN')} or {_spell('check_order', False)}."
            )
        lost = "If the lost rounds differ from the rest, the estimates are biased."
        if checks.plan and checks.plan.underplayed:
            arms = listed(checks.plan.underplayed)
            warnings.append(f"The log has fewer rounds of {arms} than the plan's shares give. {lost}")
        if checks.off_shares:
            warnings.append(f"{self._off_shares()} {lost}")
        if checks.thins_out:
            warnings.append(
                "The log skips more rounds at its end than before, as if those with no reward yet were left "
                "out. Early rewards may differ from late ones. Keep those rows, blank, and use "
                f"{_spell('blank_rewards', 'pending')}, or end the log before the first of them."
            )
        if checks.random_order is not False:  # otherwise drift alone explains a misfit
            warnings += self._misfit(self.decision)
        return warnings

    def notes(self) -> list[str]:
        checks, log, notes = self.checks, self.log, []
        if log.pending:
            notes.append(
                f"Only rounds before the first pending reward count. Rounds that wait: {log.waiting:,}, of "
                f"which {log.pending:,} have no reward yet."
            )
        if self.look.interim:
            notes.append("This is an interim look: its intervals are wider, so that they hold at all times.")
        is_even = checks.shares is not None and len(set(checks.shares[checks.pulls > 0])) == 1
        if (
            checks.plan is None
            and not (checks.shares_given or is_even)
            and np.count_nonzero(checks.pulls) > 1
        ):
            notes.append(
                "The arms' shares are far from even, so lost rounds may go unnoticed. To check for them, "
                f"give the intended shares, as in {_spell('split', '90,10')}."
            )
        if self.linear and self.linear is not self.decision and checks.random_order is not False:
            notes += self._misfit(self.linear)
        if self.rests_on_model and self.decision.best is not None and self.arms.model:
            if not checks.pulls[self.decision.best]:
                notes.append(
                    f"{self.arms.names[self.decision.best]} was never played: its estimate comes from the "
                    "other arms, through the linear model."
                )
            if np.count_nonzero(checks.pulls) == self.arms.model.rank:
                notes.append(
                    "No more arms were played than the linear model has terms, so the log cannot test it."
                )
        return notes

    def _off_shares(self) -> str:
        pulls, shares = self.checks.pulls, self.checks.shares
        assert shares is not None
        found = pulls / pulls.sum()
        farthest = np.argsort(-np.abs(found - shares).round(12), kind="stable")[:3]
        told = "; ".join(
            f"{self.arms.names[arm]} has {found[arm]:.2%}, not {shares[arm]:.2%}" for arm in farthest
        )
        if self.checks.shares_given:
            return f"The arms' shares are further from the intended split than chance allows ({told})."
        return (
            f"The split is nearly even, but further from even than chance allows ({told}). If that was "
            f"meant, give the plan or the shares, as in {_spell('split', '52,48')}. If not, rounds were lost."
        )

    def _misfit(self, decision: Decision) -> list[str]:
        if not len(decision.misfits):
            return []
        return [
            f"The linear model does not fit the rewards of {self._listed(decision.misfits)}. It may lack an "
            "intercept, interactions or a feature."
        ]

    def _listed(self, arms: Ints) -> str:
        return listed(arms, show=self.arms.names.__getitem__)
