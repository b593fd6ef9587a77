"""The search: a tournament among likely attacks, and then CMA-ES (Hansen 2016) from the winner."""

import math

import numpy as np
from cmaes import CMA

from adjbai.core.adversary.attack import Attack
from adjbai.core.adversary.judge import Judge
from adjbai.core.adversary.worst_drift.drift import Drift, reach
from adjbai.core.arm_set import ArmSet
from adjbai.core.arrays import Floats
from adjbai.core.environments.tight import leads, with_min_gap

# The shares of the time.
_FOR_FAST_SWINGS, _FOR_TOURNAMENT, _FOR_DESCENT = 0.08, 0.35, 0.57
_SURVIVORS = 1 / 3  # of a round of the tournament
_POPULATION, _GENERATIONS = 40, 30  # a large population averages the noise of the counts
_FEWEST_TRIALS = 50  # for one count; with fewer to spare, fewer attacks are tried
_BEATEN = 0.99  # no search can do much more harm than such a share of errors
_FIRST_STEP = 0.2  # of CMA-ES, as a share of each parameter's range
_OVERSHOOT = 1.5  # a swing that is too long is shortened, so most steps keep it on the ball's surface
_MOST_RIVALS = 4  # however many rivals tie, the total error stays within this multiple of the wanted one
_SIGNIFICANT = 3.0  # standard errors
_PHASES = 0.0, 0.25, 0.5, 0.75
_MOST_SINGLE_ROUNDS = 10**6  # beyond this T, too few trials could follow a swing in every round


def search(judge: Judge, arm_set: ArmSet, starts: list[Attack], seconds: float, seed: int) -> list[Attack]:
    """The attack that CMA-ES ends with, and the one that it began from. The likeliest ``starts`` come first.

    The search sees only a small T. A sharp feature of the start, such as an exact tie, may matter more at a
    large one, so the start is kept too.
    """
    if judge.budget <= _MOST_SINGLE_ROUNDS:
        starts = _with_fast_swings(judge, arm_set, starts, _FOR_FAST_SWINGS * seconds)
    winner, error = _tournament(judge, starts, _FOR_TOURNAMENT * seconds)
    if error >= _BEATEN:
        return [winner]
    return [_descend(judge, arm_set, winner, _FOR_DESCENT * seconds, seed), winner]


def _with_fast_swings(judge: Judge, arm_set: ArmSet, starts: list[Attack], seconds: float) -> list[Attack]:
    """A swing that changes in every round makes trials cost more, so it must do more harm to be used."""
    usual = next((attack for attack in starts if attack.swing.any()), None)
    if usual is None:
        return starts
    # An algorithm that pulls its arms in a fixed turn can be made to see the best one only at its worst.
    locked = _most_harmful(judge, usual, _cycles(arm_set, usual), seconds / 2)
    # Permuted blocks cancel any swing that is slower than a block.
    if _most_harmful(judge, usual, [usual._replace(period=2)], seconds / 2):
        starts = [attack._replace(period=2) for attack in starts]
    return [locked, *starts] if locked else starts


def _cycles(arm_set: ArmSet, attack: Attack) -> list[Attack]:
    """Cosines along the mean, with short periods and with one round for each arm or vertex."""
    mean, periods = attack.drift.mean, {2, 3, 4, len(arm_set), len(arm_set.graph.vertices)}
    along_mean = attack._replace(swing=attack.radius * mean / np.linalg.norm(mean))
    return [
        along_mean._replace(period=period, phase=phase) for period in sorted(periods) for phase in _PHASES
    ]


def _most_harmful(judge: Judge, usual: Attack, others: list[Attack], seconds: float) -> Attack | None:
    """The one of ``others`` with the most errors, if that is significantly more than ``usual`` has."""
    (usual_error, *errors), _, trials = judge.errors([usual, *others], seconds)
    if max(errors) - usual_error > _SIGNIFICANT * math.sqrt((max(errors) + usual_error) / trials):
        return others[int(np.argmax(errors))]
    return None


def _tournament(judge: Judge, attacks: list[Attack], seconds: float) -> tuple[Attack, float]:
    """Successive halving, which here keeps a third. Returns the winner and its last share of errors."""
    rounds = max(math.ceil(math.log(len(attacks), 1 / _SURVIVORS)), 1)
    attacks = attacks[: max(judge.affordable(attacks[-1], seconds / rounds) // _FEWEST_TRIALS, 1)]
    for _ in range(rounds):
        errors = judge.errors(attacks, seconds / rounds).total
        kept = np.argsort(-errors, kind="stable")[: math.ceil(_SURVIVORS * len(attacks))]
        attacks = [attacks[index] for index in kept]
        judge.adjust(attacks[0], errors[kept].mean())
    return attacks[0], float(errors[kept[0]])


def _descend(judge: Judge, arm_set: ArmSet, start: Attack, seconds: float, seed: int) -> Attack:
    """Maximises the errors to a single arm.

    Far in the tail only the likeliest rival counts. The total at a small T would favour a sequence that helps
    several rivals a little over one that helps one of them most.
    """
    around = _Neighbourhood(arm_set, start)
    optimiser = CMA(np.zeros(around.size), _FIRST_STEP, seed=seed, population_size=_POPULATION)
    generations = min(judge.affordable(start, seconds) // (_POPULATION * _FEWEST_TRIALS), _GENERATIONS)
    for _ in range(generations):
        points = [optimiser.ask() for _ in range(_POPULATION)]
        errors = judge.errors([around.attack(point) for point in points], seconds / generations)
        optimiser.tell(list(zip(points, -errors.to_one_arm, strict=True)))
        judge.adjust(start, max(errors.to_one_arm.mean(), errors.total.mean() / _MOST_RIVALS))
    # The best count of a generation is mostly luck. The centre of the population averages that out.
    return around.attack(optimiser.mean) if generations else start


class _Neighbourhood:
    """Turns any vector into an attack within the bounds, and the zero vector into about the start."""

    def __init__(self, arm_set: ArmSet, start: Attack) -> None:
        self._start, mean = start, start.drift.mean
        self._leads = leads(arm_set, arm_set.best_vertex(mean))
        self._gap = float((self._leads @ mean).min())
        self.size = 3 * len(mean) + 1

    def attack(self, point: Floats) -> Attack:
        start, radius = self._start, self._start.radius
        of_mean, of_shift, of_swing = np.split(point[:-1], 3)
        mean = start.drift.mean + np.linalg.norm(start.drift.mean) * of_mean
        mean = with_min_gap(mean, self._leads, self._gap)
        if np.linalg.norm(mean) >= radius:
            mean = start.drift.mean
        shift = start.drift.thetas[0] - start.drift.mean + radius * of_shift
        shift *= min(1.0, reach(mean, shift, radius))
        back = math.exp(min(point[-1], 0.0))
        drift = Drift.there_and_back(mean, shift, radius, back)
        return start._replace(drift=drift, swing=_OVERSHOOT * start.swing + radius * of_swing)
