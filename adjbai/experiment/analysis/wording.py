"""The sentences of the verdict and of the notes. Each warning is worded where its doubt arises."""

from dataclasses import dataclass

import numpy as np

from adjbai.core.arrays import Ints
from adjbai.core.errors import listed
from adjbai.experiment.analysis.doubt import Winners
from adjbai.experiment.analysis.reading import Reading
from adjbai.experiment.arms import ExperimentArms
from adjbai.experiment.inference.decision import LEAST_ROUNDS, Decision, Look
from adjbai.experiment.inference.groups import in_complete_strata
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log

_spell = LogOptions.spell


@dataclass(frozen=True)
class Wording:
    """What an analysis found, to be put into words."""

    arms: ExperimentArms
    log: Log
    pulls: Ints
    look: Look
    reading: Reading
    winners: Winners  # on which all readings agree
    doubts: list[str]
    may_be_final: bool  # whether nothing says if this look is final
    random_order: bool | None

    def verdict(self) -> str:
        decision, rests_on_model = self.reading.decision, self.reading.rests_on_model
        if decision.best is None:
            return "Not decided: no round counts yet."
        best, level = self.arms.names[decision.best], f"{100 * (1 - self.look.error):.10g}% confidence"
        extreme = "highest" if self.look.sign > 0 else "lowest"
        compared = f"the {extreme} mean `{self.log.reward_name}`{self.log.reward_remark}"
        if self.winners.now is not None:
            condition = ", if rewards are linear in the features" if rests_on_model else ""
            where = ", in the strata that have every arm" if self._rounds_left_out() else ""
            return f"{best} is the best arm, at {level}{condition}: it has {compared}{where}."

        unplayed = np.flatnonzero(self.pulls == 0)
        if self.warnings():
            reason = "the log cannot support a decision"
        elif len(unplayed) and not rests_on_model:
            reason = f"the log has no round of {self._listed(unplayed)}"
        else:
            reason = f"is not shown to beat {self._listed(decision.unbeaten)} at {level}"
        verdict = f"Not decided: in this log {best} has {compared}, but {reason}."
        if self.may_be_final and self.winners.if_final is not None:
            verdict += (
                f" If the log's end was fixed beforehand, which {_spell('final', True)} declares, then "
                f"{best} would be decided."
            )
        if self.winners.if_linear is not None:
            verdict += (
                f" If rewards are linear in the features, which {_spell('assume_linear', True)} declares, "
                f"then {self.arms.names[self.winners.if_linear]} would be decided."
            )
        return verdict

    def warnings(self) -> list[str]:
        """The reasons for which the decision is withheld, whatever the intervals say."""
        warnings = list(self.doubts)
        if self.reading.decision.too_few_rounds:
            each = " of each arm" if self.pulls.sum() >= LEAST_ROUNDS else ""
            warnings.append(f"With fewer than {LEAST_ROUNDS} rounds{each}, the intervals may be too narrow.")
        return warnings + self._misfit(self.reading.decision)

    def notes(self) -> list[str]:
        log, reading, notes = self.log, self.reading, []
        if log.pending:
            notes.append(
                f"Only rounds before the first pending reward count. Rounds that wait: {log.waiting:,}, of "
                f"which {log.pending:,} have no reward yet."
            )
        if log.crossovers:
            notes.append(f"Units that were left out because they had several arms: {log.crossovers:,}.")
        if left_out := self._rounds_left_out():
            notes.append(f"Rounds that were left out because their stratum lacks an arm: {left_out:,}.")
        if len(varying := reading.decision.varying_leads):
            notes.append(
                f"The lead over {self._listed(varying)} varies between days far more than chance allows, so "
                "its interval comes from that scatter, and is wider."
            )
        if reading.if_linear and reading.if_linear is not reading.decision:
            notes += self._misfit(reading.if_linear)
        if reading.rests_on_model and reading.decision.best is not None and self.arms.model:
            if not self.pulls[reading.decision.best]:
                notes.append(
                    f"{self.arms.names[reading.decision.best]} was never played: its estimate comes from the "
                    "other arms, through the linear model."
                )
            if np.count_nonzero(self.pulls) == self.arms.model.rank:
                notes.append(
                    "No more arms were played than the linear model has terms, so the log cannot test it."
                )
        if self.look.interim:
            notes.append("The intervals are wide enough to hold at any look, however often you look.")
        return notes

    def _rounds_left_out(self) -> int:
        if not self.log.strata:
            return 0
        return int(self.pulls.sum() - in_complete_strata(self.log).pulls().sum())

    def _misfit(self, decision: Decision) -> list[str]:
        if not len(decision.misfits) or self.random_order is False:  # drift alone then explains a misfit
            return []
        return [
            f"The linear model does not fit the rewards of {self._listed(decision.misfits)}. It may lack an "
            "intercept, interactions or a feature."
        ]

    def _listed(self, arms: Ints) -> str:
        return listed(arms, show=self.arms.names.__getitem__)
