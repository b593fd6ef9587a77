"""Natural rules whose rare errors are known exactly. Many err in a way that large noise makes rarer.

Unless a case says otherwise, the arms are unrelated, arm 0 is the best, and the noise is standard normal.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, log_expit, log_ndtr, logsumexp

import adjbai
from tests.oracles.step_plugins import GivingUp, giving_up_log_errors


class Case(NamedTuple):
    name: str
    algorithm: Any
    theta: Any
    budget: int
    exact: Callable[[], float]
    noise_kind: str = "gaussian"

    def measure(self, **options):
        arms = np.eye(np.shape(self.theta)[-1])
        return adjbai.error_probability(
            arms, self.theta, self.budget, self.algorithm, noise_kind=self.noise_kind, **options
        )


def log_integral(log_function, low, high, points=40_001):
    grid = np.linspace(low, high, points)
    return logsumexp(log_function(grid)) + math.log(grid[1] - grid[0])


def lead(bandit, pulls):
    """Arm 0's sum less arm 1's, when each trial pulls both so often."""
    return bandit.play(np.outer(np.broadcast_to(pulls, bandit.trials), [1, 1])).sums @ [1, -1]


def decided_or_by_the_rest(bandit, is_decided, early_lead):
    late_lead = lead(bandit, ~is_decided * (bandit.remaining // 2))
    return (np.where(is_decided, early_lead, late_lead) < 0).astype(int)


def student(values):
    return values.mean(axis=0) / values.std(axis=0, ddof=1) * math.sqrt(len(values))


def student_error(shift, looks, critical):
    """ln P(t < −critical), where the numerator has the mean ``shift``."""
    law = stats.chi(looks - 1, scale=(looks - 1) ** -0.5)
    return log_integral(lambda spread: law.logpdf(spread) + log_ndtr(-critical * spread - shift), 1e-6, 3)


class EarlyStudent(adjbai.Algorithm):
    """Commits after ten looks if Student's t is significant."""

    def run(self, bandit, rng):
        t = student(np.array([lead(bandit, 50) for _ in range(10)]))
        return decided_or_by_the_rest(bandit, np.abs(t) > 30, t)


class Challengers(adjbai.Algorithm):
    """Keeps arm 0 unless a challenger beats it in a t-test of its own."""

    def run(self, bandit, rng):
        scores = [np.full(bandit.trials, 40.0)]
        for arm in range(1, len(self.arm_set)):
            scores.append(
                student(np.array([bandit.play([50, 50], [arm, 0]).sums @ [1, -1] for _ in range(5)]))
            )
        return np.argmax(scores, axis=0)


class ByVariance(adjbai.Algorithm):
    """Shares the rest of the budget in proportion to the sample variances of six batches."""

    def run(self, bandit, rng):
        variances = np.var([bandit.play([10, 10]).sums for _ in range(6)], axis=0)
        rest = self.budget - 122
        first = 1 + (rest * variances[:, 0] / variances.sum(axis=1)).astype(int)
        pulls = bandit.play(np.c_[first, rest + 2 - first])
        return (pulls.sums / pulls.counts).argmax(axis=1)


def by_variance_error(gap, budget):
    rest = budget - 122
    first = np.arange(1, rest // 2 + 1)
    chances = np.diff(stats.beta.cdf(np.arange(rest // 2 + 1) / rest, 2.5, 2.5))
    # The two halves of the range are mirror images, but for the one pull that rounding down moves.
    ends = [log_ndtr(-gap / np.sqrt(1 / few + 1 / (rest + 2 - few))) for few in (first, first + 1)]
    return logsumexp(np.logaddexp(*ends), b=chances)


class GivesUp(adjbai.Algorithm):
    """Picks an arm at random if the first means all lie within 0.1 of each other."""

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        is_futile = np.ptp(bandit.play([200] * arms).sums, axis=1) < 20
        leaders = bandit.play([self.budget // arms - 200] * arms).sums.argmax(axis=1)
        return np.where(is_futile, rng.integers(arms, size=bandit.trials), leaders)


def gives_up_error(arms, gap):
    shift, width = gap * 200**0.5, 0.1 * 200**0.5

    def lowest_at(z):
        rival, best = (
            np.log(stats.norm.cdf(z + width - one) - stats.norm.cdf(z - one)) for one in (0, shift)
        )
        of_best = stats.norm.logpdf(z - shift) + rival
        return (arms - 2) * rival + np.logaddexp(of_best, math.log(arms - 1) + stats.norm.logpdf(z) + best)

    return math.log(1 - 1 / arms) + log_integral(lowest_at, -4, 6)


class Suspicious(adjbai.Algorithm):
    """Abandons arm 0 if it does very badly, or if every other arm does fairly well."""

    def run(self, bandit, rng):
        z = bandit.play([100] * len(self.arm_set)).sums / 10
        return ((z[:, 0] < -5) | (z[:, 1:].min(axis=1) > 1.5)).astype(int)


class Sweep(adjbai.Algorithm):
    """Commits if one arm wins all of 16 looks."""

    def run(self, bandit, rng):
        wins = sum(np.sign(lead(bandit, 100)) for _ in range(16))
        return decided_or_by_the_rest(bandit, np.abs(wins) == 16, wins)


def log_chance_to_trail(best, rival, pulls):
    successes = np.arange(pulls + 1)
    return logsumexp(stats.binom.logpmf(successes, pulls, best) + stats.binom.logsf(successes, pulls, rival))


class Streak(adjbai.Algorithm):
    """Commits as soon as one arm has won ten looks in a row, among at most 20."""

    def run(self, bandit, rng):
        run = np.zeros(bandit.trials)
        for _ in range(20):
            won = np.sign(lead(bandit, 100 * (np.abs(run) < 10)))
            run = np.where(won * run < 0, won, run + won)
        return decided_or_by_the_rest(bandit, np.abs(run) == 10, run)


def streak_error(chance, length, looks):
    """The rival wins each look with this chance."""
    runs, total = {0: 1.0}, 0.0
    for _ in range(looks):
        following = {}
        for run, mass in runs.items():
            for new, share in (max(run, 0) + 1, 1 - chance), (min(run, 0) - 1, chance):
                following[new] = following.get(new, 0) + mass * share
        total += following.get(-length, 0)
        runs = {run: mass for run, mass in following.items() if abs(run) < length}
    return math.log(total)


class Race(adjbai.Algorithm):
    """Stops when the lead passes a confidence bound of five standard errors, or after twelve looks."""

    def run(self, bandit, rng):
        total, goes_on = np.zeros(bandit.trials), np.ones(bandit.trials, bool)
        for look in range(1, 13):
            total += lead(bandit, goes_on * (self.budget // 24))
            goes_on &= np.abs(total) < 5 * math.sqrt(look * self.budget / 12)
        return (total < 0).astype(int)


def race_error(shift, bounds):
    """A walk with standard normal steps of mean ``shift`` ends below 0. It stops where it passes a bound."""
    grid = (np.arange(-3000, 3000) + 0.5) * 0.01
    kernel, mass, parts = (
        stats.norm.pdf(np.arange(-1200, 1201) * 0.01) * 0.01,
        stats.norm.pdf(grid) * 0.01,
        [],
    )
    for look, bound in enumerate([*bounds[:-1], 0], 1):
        # The walk is followed without its drift, which the likelihood ratio then restores.
        below = grid < -bound
        parts.append(logsumexp(shift * grid[below] - look * shift**2 / 2, b=mass[below]))
        mass = np.convolve(mass * (np.abs(grid) < bound), kernel, "same")
    return logsumexp(parts)


class Softmax(adjbai.Algorithm):
    def run(self, bandit, rng):
        chance = expit(-150 * lead(bandit, self.budget // 2) / (self.budget // 2))
        return (rng.random(bandit.trials) < chance).astype(int)


def softmax_error(gap, budget, sharpness):
    return log_integral(
        lambda z: stats.norm.logpdf(z) + log_expit(-sharpness * (gap + 2 * z / budget**0.5)), -40, 10
    )


class PosteriorSample(adjbai.Algorithm):
    def run(self, bandit, rng):
        pulls = bandit.play([self.budget // 2] * 2)
        return rng.normal(pulls.sums / pulls.counts, pulls.counts**-0.5).argmax(axis=1)


class RandomSubsets(adjbai.Algorithm):
    """Plays a random half of four arms in each of 30 phases, and recommends the best of those it has seen."""

    def run(self, bandit, rng):
        counts, sums = np.zeros((2, bandit.trials, 4))
        for _ in range(30):
            subset = rng.permuted(np.tile([1, 1, 0, 0], (bandit.trials, 1)), axis=1)
            pulls = bandit.play(subset * (self.budget // 60))
            counts, sums = counts + pulls.counts, sums + pulls.sums
        return np.where(counts > 0, sums / counts.clip(min=1), -np.inf).argmax(axis=1)


class Slip(adjbai.Algorithm):
    """Recommends the other arm by a very rare toss."""

    def run(self, bandit, rng):
        return ((lead(bandit, self.budget // 2) < 0) ^ (rng.random(bandit.trials) < 1e-12)).astype(int)


class SometimesExplores(adjbai.Algorithm):
    """After a short look, each of 25 phases compares the arms only if a fair coin says so."""

    def run(self, bandit, rng):
        total = lead(bandit, 200)
        for _ in range(25):
            total += lead(bandit, 2000 * (rng.random(bandit.trials) < 0.5))
        return (total < 0).astype(int)


def exploring_error(gap, first, each, chances, chance):
    times = np.arange(chances + 1)
    return logsumexp(
        stats.binom.logpmf(times, chances, chance) + log_ndtr(-gap * np.sqrt((first + each * times) / 2))
    )


class InPairs(adjbai.Stepwise):
    """Pulls two arms in turn. Its state is the sum of the differences, the last one, and room for a rule."""

    def start(self):
        return np.zeros(6)

    @staticmethod
    def choose(state, t, rng):
        return t % 2

    @staticmethod
    def update(state, arm, reward):
        state[0] += -reward if arm else reward

    @staticmethod
    def recommend(state, rng):
        return int(state[0] < 0)


class StepStudent(InPairs):
    """Gives arm 0 up if a t-test on its first rewards finds its mean below 0."""

    def __init__(self, problem, *, looks: int, critical: float):
        super().__init__(problem)
        self.looks, self.critical = looks, critical

    def start(self):
        return np.array([0, 0, 0, 0, self.looks, self.critical], float)

    @staticmethod
    def update(state, arm, reward):
        state[0] += -reward if arm else reward
        if arm == 0 and state[1] < state[4]:
            state[1] += 1
            state[2] += reward
            state[3] += reward**2
            if state[1] == state[4]:
                variance = max(state[3] - state[2] ** 2 / state[1], 0.0) / (state[1] - 1)
                if state[2] < -state[5] * math.sqrt(state[1] * variance):
                    state[0] = -np.inf


class StepStreak(InPairs):
    """Commits as soon as one arm has won eight of the first 16 pairs in a row."""

    @staticmethod
    def update(state, arm, reward):
        state[0] += -reward if arm else reward
        if arm == 0:
            state[1] = reward
        elif state[3] < 16 and abs(state[2]) < 8:
            won = 1.0 if state[1] > reward else -1.0
            state[2] = won if won * state[2] < 0 else state[2] + won
            state[3] += 1

    @staticmethod
    def recommend(state, rng):
        return int(state[2] < 0 if abs(state[2]) == 8 else state[0] < 0)


class StepSoftmax(InPairs):
    @staticmethod
    def recommend(state, rng):
        return int(rng.random() * (1 + np.exp(state[0] / 4)) < 1)


class StepSample(InPairs):
    @staticmethod
    def recommend(state, rng):
        return int(rng.normal(state[0], 20.0) < 0)


class StepSlip(InPairs):
    """In any round, a very rare toss makes it forget arm 0."""

    @staticmethod
    def choose(state, t, rng):
        if rng.random() < 1e-14:
            state[0] = -np.inf
        return t % 2


class StepExplores(InPairs):
    """Compares the arms in its first pair of rounds, and then in each further pair with the chance 0.15."""

    @staticmethod
    def choose(state, t, rng):
        if t % 2 == 0:
            state[1] = t == 0 or rng.random() < 0.15
        return t % 2 if state[1] else int(state[0] < 0)

    @staticmethod
    def update(state, arm, reward):
        state[0] += state[1] * (-reward if arm else reward)


def _in_steps_student(looks, critical):
    options = {"name": StepStudent, "looks": looks, "critical": critical}
    return Case(
        f"t-test on {looks} rewards",
        options,
        [1.2, 0],
        400,
        lambda: student_error(1.2 * looks**0.5, looks, critical),
    )


_THOMPSON = {"name": "linear-thompson", "sigma": 0.25}
_LOOKS = np.arange(1, 13)

IN_PHASES = [
    Case("t-test", EarlyStudent, [0.2, 0], 20_000, lambda: student_error(0.2 * 250**0.5, 10, 30)),
    Case(
        "t-test under drift",
        EarlyStudent,
        [[0.3, 0], [0.2, -0.1]],
        20_000,
        lambda: student_error(0.3 * 250**0.5, 10, 30),
    ),
    Case(
        "five t-tests",
        Challengers,
        [0.2, 0, 0, 0, 0, 0],
        2500,
        lambda: math.log(5) + student_error(0.2 * 125**0.5, 5, 40),
    ),
    Case("shares by variance", ByVariance, [0.5, 0], 10**6, lambda: by_variance_error(0.5, 10**6)),
    Case("futility", GivesUp, 0.5 * np.eye(12)[0], 24_000, lambda: gives_up_error(12, 0.5)),
    Case("all rivals lucky", Suspicious, 0.5 * np.eye(13)[0], 1300, lambda: 12 * log_ndtr(-1.5)),
    Case("sweep", Sweep, [0.2, 0], 40_000, lambda: 16 * log_ndtr(-(2**0.5))),
    Case(
        "sweep, 0/1",
        Sweep,
        [0.55, 0.45],
        40_000,
        lambda: 16 * log_chance_to_trail(0.55, 0.45, 100),
        "bernoulli",
    ),
    Case("streak", Streak, [0.2, 0], 40_000, lambda: streak_error(stats.norm.cdf(-(2**0.5)), 10, 20)),
    Case("race", Race, [0.2, 0], 24_000, lambda: race_error(0.2 * 500**0.5, 5 * np.sqrt(_LOOKS))),
    Case("softmax", Softmax, [0.2, 0], 20_000, lambda: softmax_error(0.2, 20_000, 150)),
    Case("posterior sample", PosteriorSample, [0.2, 0], 80_000, lambda: log_ndtr(-0.2 * 10_000**0.5)),
    Case("random subsets", RandomSubsets, [1, 0, 0, 0], 60_000, lambda: 30 * math.log(0.5)),
    Case("rare slip", Slip, [0.2, 0], 20_000, lambda: math.log(1e-12)),
    Case(
        "forced exploration",
        SometimesExplores,
        [0.2, 0],
        100_400,
        lambda: exploring_error(0.2, 200, 2000, 25, 0.5),
    ),
]
IN_STEPS = [
    Case(
        "giving up",
        {"name": GivingUp, "look": 2, "limit": -12.0},
        [1.5, 0],
        200,
        lambda: np.logaddexp(*giving_up_log_errors(1.5, 200, 2, -12.0)),
    ),
    _in_steps_student(6, 50.0),
    _in_steps_student(25, 3.0),
    Case(
        "streak in steps",
        StepStreak,
        [1.8, 0],
        200,
        lambda: streak_error(stats.norm.cdf(-1.8 / 2**0.5), 8, 16),
    ),
    Case("softmax in steps", StepSoftmax, [1, 0], 400, lambda: softmax_error(1, 400, 50)),
    Case("posterior sample in steps", StepSample, [1, 0], 400, lambda: log_ndtr(-200 / 800**0.5)),
    Case("rare slip in steps", StepSlip, [1.5, 0], 200, lambda: math.log(200e-14)),
    Case("ε-greedy", StepExplores, [2, 0], 400, lambda: exploring_error(2, 1, 1, 199, 0.15)),
]
