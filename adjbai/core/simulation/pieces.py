"""The pieces of a simulation as functions: an environment's θ, an exact constant, and drift's bias."""

import math
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from adjbai.core.adversary.attack import Attack
from adjbai.core.algorithms.catalogue import needs_mean
from adjbai.core.arm_set import Arms, as_arm_set
from adjbai.core.arrays import Floats, as_budget, as_scale, as_whole
from adjbai.core.component import Component
from adjbai.core.environments.environment import Environment
from adjbai.core.environments.sequence import ThetaSequence
from adjbai.core.errors import InfeasibleError, InputError
from adjbai.core.limits import MAX_SEQUENCE_ENTRIES, require_at_most
from adjbai.core.one_thread import one_thread
from adjbai.core.simulation.attacks import bias_of, with_attacks
from adjbai.core.simulation.cell import Cell
from adjbai.core.simulation.estimate import AlgorithmLike, as_algorithm, as_options, cell_with_theta
from adjbai.core.simulation.facts import facts_of, reported_bias
from adjbai.core.simulation.setup import set_up
from adjbai.core.waiting import shows_progress


@shows_progress
@one_thread()
def environment(
    kind: str,
    X: Arms,
    T: int,
    delta: float | None = None,
    algorithm: AlgorithmLike = "adjacent-bai",
    **options: Any,
) -> list[Floats]:
    """The parameter sequences of an environment kind, each as ``error_probability`` takes it.

    A constant θ has the shape (d,), and any other (T, d). Most kinds give one sequence. ``hard-pair``,
    ``worst-drift`` and ``adversary`` are built against ``algorithm`` and may give several, of which a study
    reports the worst.

    ``options`` are the keys that the kind takes in a study file. No file is read, so there is no ``replay``.

    >>> import adjbai
    >>> X = adjbai.family("basis", d=2)
    >>> (theta,) = adjbai.environment("switch", X, T=1000, delta=0.1, amplitude=0.5)
    >>> theta.shape, round(float(abs((X[0] - X[1]) @ theta.mean(axis=0))), 6)
    ((1000, 2), 0.1)
    """
    if kind == "replay" or {"file", "function"} & options.keys():
        raise InputError(
            "only a study reads a `replay` log, a `file` or a `function`; "
            "use run_study, or give the rows of θ as `theta` of the kind 'custom'"
        )
    arm_set, budget = as_arm_set(X), as_budget(T)
    parsed = Environment.parse(Component(kind, as_options(options)))
    parsed.check({"X": arm_set}, [budget], has_delta=delta is not None)
    gap = math.nan if delta is None else as_scale(delta, "delta")
    setup = set_up(with_attacks(Cell(arm_set, budget, gap, as_algorithm(algorithm), parsed)))
    return [as_array(instance.sequence) for instance in setup.instances]


@one_thread()
def exact_constant(
    X: Arms,
    theta: ArrayLike,
    T: int | None = None,
    algorithm: AlgorithmLike = "adjacent-bai",
    noise: float = 1.0,
    *,
    noise_kind: str = "gaussian",
    link: str = "linear",
    offsets: ArrayLike | None = None,
) -> float:
    """The large-deviation constant c in exp(−c·T/H_Adjacent) of a non-adaptive algorithm. It runs no trial.

    The arguments are those of ``error_probability``, and the value is a study's ``predicted_constant``.

    >>> import adjbai
    >>> round(adjbai.exact_constant([[1, 0], [0, 1]], [0.1, 0], T=10_000), 6)
    0.5
    """
    keys = {"noise": noise, "noise_kind": noise_kind, "link": link, "offsets": offsets}
    cell = cell_with_theta(X, theta, T, algorithm, keys)
    setup = set_up(cell)
    if not math.isnan(constant := facts_of(setup).predicted_constant):
        return constant
    if setup.obstacle:
        raise InputError(f"there is no exact constant here: {setup.obstacle}")
    raise InfeasibleError("the exact constant was not found, since the noise is too small beside the drift")


@dataclass(frozen=True)
class DriftBias:
    """The most harm that drift was found to do without any noise.

    >>> import adjbai
    >>> found = adjbai.drift_bias([[1, 0], [0, 1]], T=1000, delta=0.1, algorithm="adjacent-bai")
    >>> found.bias, found.always_errs, found.sequence
    (0.0, False, None)
    """

    bias: float  # by how much it shrinks the best arm's lead; 0 if that is below a hundredth of the gap
    always_errs: bool  # whether the bias passes the gap, and trials with and without noise bear that out
    attack: Attack | None = field(repr=False, compare=False)
    T: int = field(repr=False)

    @property
    def sequence(self) -> Floats | None:
        """The (T, d) sequence of θ, as ``error_probability`` takes it, or None if there is no bias."""
        return as_array(self.attack.sequence(self.T)) if self.attack else None


@shows_progress
@one_thread()
def drift_bias(
    X: Arms, T: int, delta: float, algorithm: AlgorithmLike, *, seed: int = 0, **options: Any
) -> DriftBias:
    """Searches for the drift within ‖θ_t‖ ≤ 1, with min-gap ``delta``, that misleads ``algorithm`` most.

    The bias is the gap less the smallest push towards the rival under which a trial without noise errs. An
    unbiased estimate has 0. This is the first part of the ``adversary``'s search, and takes a few seconds at
    most. ``options`` are the keys that every environment takes, such as ``noise_kind``. Under ``offsets``
    or a logistic ``link`` the bias is NaN, since those move the lead without any drift.

    >>> import adjbai
    >>> X = adjbai.family("basis", d=4)
    >>> found = adjbai.drift_bias(X, T=4000, delta=0.1, algorithm="sequential-halving")
    >>> found.bias > 0.1, found.always_errs
    (True, True)
    >>> adjbai.error_probability(X, found.sequence, algorithm="sequential-halving", trials=100).error
    1.0
    """
    parsed, component = (
        Environment.parse(Component("adversary", as_options(options))),
        as_algorithm(algorithm),
    )
    if "seconds" in options:
        raise InputError("`seconds` is for the adversary's further search, which drift_bias does not run")
    if needs_mean(component):
        raise InputError("the oracle is told the mean of θ, so it cannot be tried on unknown sequences")
    budget, seed = as_budget(T), as_whole(seed, "seed", least=0)
    found = bias_of(Cell(as_arm_set(X), budget, as_scale(delta, "delta"), component, parsed, seed))
    return DriftBias(reported_bias(found.size, parsed.noise), found.is_sure, found.attack, budget)


def as_array(sequence: ThetaSequence) -> Floats:
    if len(sequence.lengths) == 1:
        return sequence.mean.copy()
    require_at_most(sequence.budget * len(sequence.base), MAX_SEQUENCE_ENTRIES, "numbers in θ (T × d)")
    return sequence.to_array()
