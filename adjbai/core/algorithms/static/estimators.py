"""How a non-adaptive algorithm turns rewards into an estimate of θ̄, in the arm set's ``coordinates``.

Under unequal noise, x and r in the formulas below are each divided by the arm's noise scale.
"""

from collections.abc import Callable

from adjbai.core.algorithms.least_squares import LinearFit
from adjbai.core.algorithms.plan import Plan
from adjbai.core.arrays import Floats
from adjbai.core.bandit.bandit import Pulls
from adjbai.core.errors import InfeasibleError


class Estimator:
    """Inverse propensities: θ̂ = (T·A(λ))⁻¹ Σ x·r, with the pulls that the plan expects."""

    uses_drawn_counts = False

    def prepare(self, plan: Plan) -> Callable[[Pulls], Floats]:
        """Returns the function that gives each trial's estimate."""
        matrix = plan.arm_set.readout(plan.support, plan.shares[plan.support] * plan.budget)
        return lambda pulls: pulls.sums @ matrix


class LeastSquares(Estimator):
    """θ̂ = (Σ xxᵀ)⁻¹ Σ x·r, with the pulls that were made. With fixed counts, those are the expected ones."""

    uses_drawn_counts = True

    def prepare(self, plan: Plan) -> Callable[[Pulls], Floats]:
        if plan.fixes_counts:
            return super().prepare(plan)
        if plan.budget < plan.arm_set.rank:
            raise InfeasibleError(
                f"T = {plan.budget} is too small to estimate {plan.arm_set.rank} dimensions"
            )
        fit = LinearFit(plan.arm_set.coordinates[plan.support], plan.arm_set.noise_scales[plan.support])
        return lambda pulls: fit.thetas(pulls.counts, pulls.sums)


ESTIMATORS: dict[str, Estimator] = {"ls": LeastSquares(), "ips": Estimator()}
