"""What one reading of a log says, if it is taken at its word."""

from dataclasses import dataclass, replace
from typing import Self

from adjbai.core.errors import InfeasibleError, InputError
from adjbai.experiment.analysis.doubt import Winners
from adjbai.experiment.arms import ExperimentArms
from adjbai.experiment.inference.decision import Decision, Look, decide
from adjbai.experiment.inference.estimators import Estimator, LinearFit, OwnMeans
from adjbai.experiment.inference.intervals import Samples
from adjbai.experiment.inference.least_squares import summarise
from adjbai.experiment.logs.options import LogOptions
from adjbai.experiment.logs.rounds import Log


@dataclass(frozen=True)
class Reading:
    samples: Samples
    estimator: Estimator
    decision: Decision
    if_final: Decision
    if_linear: Decision | None  # None if there is no such model to fit; it may be `decision` itself

    @classmethod
    def of(cls, log: Log, arms: ExperimentArms, look: Look, assume_linear: bool) -> Self:
        """If the linear model cannot be fitted, the arms' own means stand in for it."""
        samples = summarise(log)
        fit = _fit_if_possible(arms, samples)
        estimator = fit if fit and assume_linear else OwnMeans(len(arms), samples)
        decision = decide(estimator, samples, look)
        if_final = decide(estimator, samples, replace(look, interim=False)) if look.interim else decision
        if estimator is fit or arms.unrelated:
            return cls(samples, estimator, decision, if_final, decision)
        return cls(samples, estimator, decision, if_final, decide(fit, samples, look) if fit else None)

    @property
    def rests_on_model(self) -> bool:
        return isinstance(self.estimator, LinearFit)

    @property
    def winners(self) -> Winners:
        decisions = (self.decision, self.if_final, self.if_linear)
        return Winners(*(one.best if one and one.reached else None for one in decisions))


def _fit_if_possible(arms: ExperimentArms, samples: Samples) -> LinearFit | None:
    try:
        return LinearFit(arms.model, samples) if arms.model else None
    except InputError:
        return None


def require_linear_fit(arms: ExperimentArms, samples: Samples) -> None:
    """Raises the error that says why the arms' model, if they have one, cannot be fitted."""
    if not arms.model:
        return
    try:
        LinearFit(arms.model, samples)
    except InfeasibleError as error:
        if not arms.added_intercept:
            raise
        advice = f"If rewards have no base level, read the arms with {LogOptions.spell('intercept', False)}"
        raise InfeasibleError(f"{error}. {advice}") from error
