"""Twelve more rules with exact errors, written after annealing was fixed and without a look at how it works.

Each ``*_error(theta, budget)`` returns ln P. The rules and their settings are a held-out sample, so a rule
that annealing misses stays as it is.
"""

import itertools
import math
from collections import defaultdict
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import log_ndtr, ndtr

import adjbai
from tests.oracles.gallery import Case


def best_arm(theta):
    return int(np.atleast_2d(theta).mean(axis=0).argmax())


def winners(scores, rng):
    return adjbai.places(scores, rng).argmin(axis=1)


def log_chance_of_an_upset(grid, best_density, rival_tails):
    """ln P(some rival's score passes the best arm's), for independent scores tabulated on an even grid."""
    passed = np.zeros_like(grid)
    for tail in rival_tails:
        passed += (1 - passed) * tail  # One minus a product would lose the small chances.
    return math.log(best_density @ passed * (grid[1] - grid[0]))


def binomial_lead(pulls, first, second):
    """The law of the first arm's successes less the second's, from -pulls to pulls."""
    successes = np.arange(pulls + 1)
    return np.convolve(
        stats.binom.pmf(successes, pulls, first), stats.binom.pmf(successes, pulls, second)[::-1]
    )


def duel(bandit, first, second, pulls, arms):
    """Pulls two arms of each trial equally, and returns the lead of the first."""
    signs = np.eye(arms, dtype=int)[first] - np.eye(arms, dtype=int)[second]
    return (bandit.play(abs(signs) * pulls).sums * signs).sum(axis=1)


class MedianOfMeans(adjbai.Algorithm):
    """Recommends the arm with the highest median of seven batch means."""

    BATCHES = 7

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        counts = np.full(arms, self.budget // self.BATCHES // arms)
        sums = [bandit.play(counts).sums for _ in range(self.BATCHES)]
        return winners(np.median(sums, axis=0), rng)


def median_of_means_error(theta, budget):
    batches, half = MedianOfMeans.BATCHES, MedianOfMeans.BATCHES // 2
    centres = np.sort(theta)[::-1] * math.sqrt(budget // batches // len(theta))
    grid = np.linspace(centres[-1] - 10, centres[0] + 10, 4001)
    median = stats.beta(half + 1, half + 1)  # The law of the median of uniform numbers.
    density = median.pdf(ndtr(-abs(grid - centres[0]))) * stats.norm.pdf(grid - centres[0])
    return log_chance_of_an_upset(grid, density, [median.cdf(ndtr(centre - grid)) for centre in centres[1:]])


class DailyVotes(adjbai.Algorithm):
    """Gives each of nine days' winners a vote, and recommends the arm with more votes."""

    DAYS = 9

    def run(self, bandit, rng):
        counts = np.full(2, self.budget // self.DAYS // 2)
        votes = sum(winners(bandit.play(counts).sums, rng) for _ in range(self.DAYS))
        return (votes > self.DAYS // 2).astype(int)


def daily_votes_error(theta, budget):
    pulls, best = budget // DailyVotes.DAYS // 2, best_arm(theta)
    lost_days = np.ones(1)
    for means in theta:
        lead = binomial_lead(pulls, means[best], means[1 - best])
        won, lost = lead[pulls + 1 :].sum() + lead[pulls] / 2, lead[:pulls].sum() + lead[pulls] / 2
        lost_days = np.convolve(lost_days, [won, lost])
    return math.log(lost_days[DailyVotes.DAYS // 2 + 1 :].sum())


class Knockout(adjbai.Algorithm):
    """Eight arms meet in a fixed bracket. Each of its three stages has a third of the budget."""

    def run(self, bandit, rng):
        trials = np.arange(bandit.trials)[:, None]
        left = np.tile(np.arange(8), (bandit.trials, 1))
        for size in (8, 4, 2):
            counts = np.zeros((bandit.trials, 8), dtype=int)
            counts[trials, left] = self.budget // 3 // size
            sums = bandit.play(counts).sums[trials, left]
            left = np.where(sums[:, ::2] > sums[:, 1::2], left[:, ::2], left[:, 1::2])
        return left[:, 0]


def knockout_error(theta, budget):
    arms, through = np.arange(8), np.ones(8)
    for stage, size in enumerate((8, 4, 2)):
        may_meet = (arms[:, None] ^ arms) >> stage == 1
        beats = ndtr(np.subtract.outer(theta, theta) * math.sqrt(budget // 3 // size / 2))
        through = through * ((may_meet * beats) @ through)
    return math.log(np.delete(through, best_arm(theta)).sum())


class KingOfTheHill(adjbai.Algorithm):
    """Each arm in turn challenges the holder, and takes its place after a one-sided z-test at 5%."""

    CRITICAL = 1.645

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        pulls = self.budget // (arms - 1) // 2
        holder = np.zeros(bandit.trials, dtype=int)
        for challenger in range(1, arms):
            lead = duel(bandit, challenger, holder, pulls, arms)
            holder = np.where(lead > self.CRITICAL * math.sqrt(2 * pulls), challenger, holder)
        return holder


def king_of_the_hill_error(theta, budget):
    """For ±1 noise."""
    pulls = budget // (len(theta) - 1) // 2
    noise, chances = 2 * np.arange(-pulls, pulls + 1), binomial_lead(pulls, 0.5, 0.5)
    holds = np.eye(len(theta))[0]
    for challenger in range(1, len(theta)):
        for holder in range(challenger):
            lead = pulls * (theta[challenger] - theta[holder]) + noise
            wins = lead > KingOfTheHill.CRITICAL * math.sqrt(2 * pulls)
            holds[challenger] += holds[holder] * chances[wins].sum()
            holds[holder] *= chances[~wins].sum()
    return math.log(np.delete(holds, best_arm(theta)).sum())


class Restarts(adjbai.Algorithm):
    """Discards a test whose two halves differ significantly, and runs it again. The fourth test stands."""

    ATTEMPTS, CRITICAL = 4, 1.96

    def run(self, bandit, rng):
        pulls = self.budget // self.ATTEMPTS // 4
        running, choice = np.ones(bandit.trials, dtype=bool), np.zeros(bandit.trials, dtype=int)
        for _ in range(self.ATTEMPTS):
            counts = np.outer(running, [pulls, pulls])
            early, late = (bandit.play(counts).sums @ [-1, 1] for _ in range(2))
            choice = np.where(running, early + late > 0, choice)
            running &= abs(early - late) > self.CRITICAL * math.sqrt(4 * pulls)
        return choice


def restarts_error(theta, budget):
    """``theta`` has a row for each half. The sum of two halves is independent of their difference."""
    pulls, best = budget // Restarts.ATTEMPTS // 4, best_arm(theta)
    leads = (theta[:, best] - theta[:, 1 - best]) * math.sqrt(pulls) / 2
    reached, error = 1.0, 0.0
    for attempt, (early, late) in enumerate(leads.reshape(-1, 2), start=1):
        change = abs(early - late)
        agree = ndtr(Restarts.CRITICAL - change) - ndtr(-Restarts.CRITICAL - change)
        stands = 1.0 if attempt == Restarts.ATTEMPTS else agree
        error += reached * stands * ndtr(-early - late)
        reached *= 1 - stands
    return math.log(error)


class GroupSequential(adjbai.Algorithm):
    """Five looks at a pooled z-test of two rates, with O'Brien and Fleming's bound and a futility stop."""

    LOOKS, CRITICAL, FUTILE = 5, 2.04, -0.5

    @classmethod
    def verdicts(cls, control, treatment, look, pulls):
        """Whether to ship the treatment, and whether to go on, from the successes in ``pulls`` of each."""
        pooled = (control + treatment) / (2 * pulls)
        z = (treatment - control) / np.sqrt(np.maximum(2 * pulls * pooled * (1 - pooled), 1e-12))
        ships = z > cls.CRITICAL * math.sqrt(cls.LOOKS / look)
        return ships, ~ships & (z > cls.FUTILE) & (look < cls.LOOKS)

    def run(self, bandit, rng):
        pulls = self.budget // self.LOOKS // 2
        running, shipped = np.ones(bandit.trials, dtype=bool), np.zeros(bandit.trials, dtype=bool)
        sums = np.zeros((bandit.trials, 2))
        for look in range(1, self.LOOKS + 1):
            sums += bandit.play(np.outer(running, [pulls, pulls])).sums
            ships, goes_on = self.verdicts(*sums.T, look, look * pulls)
            shipped |= running & ships
            running &= goes_on
        return shipped.astype(int)


def group_sequential_error(theta, budget):
    """The treatment, arm 1, is the better one."""
    pulls = budget // GroupSequential.LOOKS // 2
    running, error = np.ones((1, 1)), 0.0
    for look in range(1, GroupSequential.LOOKS + 1):
        totals = np.arange(look * pulls + 1)
        gains = totals[:, None] - np.arange(len(running))
        control, treatment = (stats.binom.pmf(np.arange(pulls + 1), pulls, rate) for rate in theta)
        possible, gains = (gains >= 0) & (gains <= pulls), gains.clip(0, pulls)
        running = (possible * control[gains]) @ running @ (possible * treatment[gains]).T
        ships, goes_on = GroupSequential.verdicts(totals[:, None], totals, look, look * pulls)
        error += running[~ships & ~goes_on].sum()
        running *= goes_on
    return math.log(error)


class Pessimist(adjbai.Algorithm):
    """Recommends the highest lower end of a 95% t-interval from four batch means."""

    BATCHES, CRITICAL = 4, 3.182

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        counts = np.full(arms, self.budget // self.BATCHES // arms)
        sums = np.array([bandit.play(counts).sums for _ in range(self.BATCHES)])
        margin = self.CRITICAL * sums.std(axis=0, ddof=1) / math.sqrt(self.BATCHES)
        return winners(sums.mean(axis=0) - margin, rng)


def pessimist_error(theta, budget):
    """In standard errors, a score is a normal number less a multiple of an independent chi."""
    freedom = Pessimist.BATCHES - 1
    centres = np.sort(theta)[::-1] * math.sqrt(budget // len(theta))
    chi = np.linspace(0, 25, 501)
    weights = stats.chi.pdf(chi, freedom) * chi[1]
    grid = np.linspace(centres[-1] - 30, centres[0] + 10, 1001)
    means = grid[:, None] + Pessimist.CRITICAL * chi / math.sqrt(freedom)
    density = stats.norm.pdf(means - centres[0]) @ weights
    return log_chance_of_an_upset(grid, density, [ndtr(centre - means) @ weights for centre in centres[1:]])


class NoisyMax(adjbai.Algorithm):
    """Adds Laplace noise to each arm's total before it takes the highest, as differential privacy asks."""

    SCALE = 10.0

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        sums = bandit.play(np.full(arms, self.budget // arms)).sums
        return winners(sums + rng.laplace(scale=self.SCALE, size=sums.shape), rng)


def noisy_max_error(theta, budget):
    pulls = budget // len(theta)
    centres, rate = np.sort(theta)[::-1] * math.sqrt(pulls), math.sqrt(pulls) / NoisyMax.SCALE
    grid = np.linspace(centres[-1] - 30, centres[0] + 30, 4001)

    def side(x):
        """The density of a normal plus a Laplace number is ``rate * (side(x) + side(-x))``."""
        return np.exp(rate**2 / 2 - rate * x + log_ndtr(x - rate)) / 2

    density = rate * (side(grid - centres[0]) + side(centres[0] - grid))
    tails = [ndtr(centre - grid) + side(grid - centre) - side(centre - grid) for centre in centres[1:]]
    return log_chance_of_an_upset(grid, density, tails)


class Urn(adjbai.Stepwise):
    """Randomised play-the-winner: a success adds a ball for its arm, and a failure one for the other."""

    def start(self):
        return np.ones(2)

    @staticmethod
    def choose(state, t, rng):
        return 0 if rng.random() * (state[0] + state[1]) < state[0] else 1

    @staticmethod
    def update(state, arm, reward):
        state[arm if reward > 0.5 else 1 - arm] += 1

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state, rng)


def urn_error(theta, budget):
    best = best_arm(theta)
    added = np.ones(1)  # The law of the number of balls added for the best arm.
    for t in range(budget):
        share = np.arange(1, t + 2) / (t + 2)
        gains = share * theta[best] + (1 - share) * (1 - theta[1 - best])
        added = np.append(added * (1 - gains), 0) + np.append(0, added * gains)
    lead = 2 * np.arange(budget + 1) - budget
    return math.log(added[lead < 0].sum() + added[lead == 0].sum() / 2)


PAULSON_MARGIN, PAULSON_SWEEPS = 8, 100


class Paulson(adjbai.Stepwise):
    """Pulls the arms left in turn, and after each sweep drops those that trail by eight successes."""

    def start(self):
        arms = len(self.arm_set)
        return np.zeros(arms), np.zeros(arms)

    @staticmethod
    def choose(state, t, rng):
        return state[1].argmin()

    @staticmethod
    def update(state, arm, reward):
        successes, pulls = state
        successes[arm] += reward
        pulls[arm] += 1
        if pulls.min() == pulls[arm]:
            for other in range(len(pulls)):
                if successes[other] <= successes.max() - PAULSON_MARGIN:
                    successes[other], pulls[other] = -np.inf, np.inf

    @staticmethod
    def stop(state, t):
        pulls = state[1]
        return np.isfinite(pulls).sum() == 1 or pulls.min() == PAULSON_SWEEPS

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state[0], rng)


def paulson_error(theta, budget):
    """A state holds each arm's distance behind the leader, which is infinite once it is dropped."""
    assert budget >= PAULSON_SWEEPS * len(theta)
    outcomes = list(itertools.product((0, 1), repeat=len(theta)))
    chances = stats.bernoulli.pmf(outcomes, theta).prod(axis=1).tolist()
    states = {(0,) * len(theta): 1.0}
    for _ in range(PAULSON_SWEEPS):
        following = defaultdict(float)
        for (behind, mass), (rewards, chance) in itertools.product(
            states.items(), zip(outcomes, chances, strict=True)
        ):
            moved = [distance - reward for distance, reward in zip(behind, rewards, strict=True)]
            moved = [distance - min(moved) for distance in moved]
            following[tuple(gap if gap < PAULSON_MARGIN else math.inf for gap in moved)] += mass * chance
        states = following
    best = best_arm(theta)
    return math.log(
        sum(mass * (1 - (behind[best] == 0) / behind.count(0)) for behind, mass in states.items())
    )


DISCOUNT = 0.95


class Discounted(adjbai.Stepwise):
    """Pulls the arms in turn, and recommends the highest exponentially weighted sum."""

    def start(self):
        return np.zeros(len(self.arm_set))

    @staticmethod
    def choose(state, t, rng):
        return t % len(state)

    @staticmethod
    def update(state, arm, reward):
        state[arm] = DISCOUNT * state[arm] + reward

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state, rng)


def discounted_error(theta, budget):
    sweeps, best = budget // theta.shape[1], best_arm(theta)
    weights = DISCOUNT ** np.arange(sweeps)[::-1]
    centres = weights @ np.repeat(theta, sweeps // len(theta), axis=0) / np.linalg.norm(weights)
    grid = np.linspace(centres.min() - 10, centres.max() + 10, 4001)
    tails = [ndtr(centre - grid) for centre in np.delete(centres, best)]
    return log_chance_of_an_upset(grid, stats.norm.pdf(grid - centres[best]), tails)


CUSUM_LIMIT = 12.0


class Cusum(adjbai.Stepwise):
    """Alternates two arms, and changes its favourite whenever Page's test says that the other one leads."""

    def start(self):
        return np.zeros(1, dtype=np.int64), np.zeros(1)

    @staticmethod
    def choose(state, t, rng):
        return t % 2

    @staticmethod
    def update(state, arm, reward):
        favourite, evidence = state
        evidence[0] += -reward if arm == favourite[0] else reward
        if arm == 1:
            evidence[0] = max(evidence[0], 0.0)
            if evidence[0] > CUSUM_LIMIT:
                favourite[0], evidence[0] = 1 - favourite[0], 0.0

    @staticmethod
    def recommend(state, rng):
        return state[0][0]


def cusum_error(theta, budget):
    """The evidence has an atom at 0 and a density up to the limit, which Gauss-Legendre nodes carry."""
    nodes, weights = np.polynomial.legendre.leggauss(60)
    nodes, weights = (nodes + 1) * CUSUM_LIMIT / 2, weights * CUSUM_LIMIT / 2
    levels = np.append(0.0, nodes)
    mass = np.zeros((2, len(levels)))
    mass[0, 0] = 1
    for means in theta:
        steps = [stats.norm(levels + means[1 - arm] - means[arm], math.sqrt(2)) for arm in (0, 1)]
        stays = np.array(
            [np.vstack([step.cdf(0), weights[:, None] * step.pdf(nodes[:, None])]) for step in steps]
        )
        changes = np.array([step.sf(CUSUM_LIMIT) for step in steps])
        for _ in range(budget // 2 // len(theta)):
            changed = (changes * mass).sum(axis=1)
            mass = np.einsum("aij,aj->ai", stays, mass)
            mass[:, 0] += changed[::-1]
    return math.log(mass[1 - best_arm(theta)].sum())


def case(name, algorithm, error, theta, budget, noise_kind="gaussian"):
    theta = np.array(theta, dtype=float)
    return Case(name, algorithm, theta, budget, partial(error, theta, budget), noise_kind)


def eased(hard, factor):
    """The same case with its gaps multiplied by ``factor``, so that plain trials see its errors."""
    theta = hard.theta.mean() + factor * (hard.theta - hard.theta.mean())
    return case(hard.name, hard.algorithm, hard.exact.func, theta, hard.budget, hard.noise_kind)


_WEEKDAY, _WEEKEND = [0.10, 0.16], [0.13, 0.12]

IN_PHASES = [
    case("median of means", MedianOfMeans, median_of_means_error, [0.0, 0.6, 0.1], 12_600),
    case(
        "daily votes, 0/1, drift",
        DailyVotes,
        daily_votes_error,
        [_WEEKDAY] * 5 + [_WEEKEND] * 2 + [_WEEKDAY] * 2,
        18_000,
        "bernoulli",
    ),
    case("knockout", Knockout, knockout_error, [0.2, 0.0, 0.1, 0.3, 0.1, 0.8, 0.0, 0.55], 9600),
    case(
        "king of the hill, ±",
        KingOfTheHill,
        king_of_the_hill_error,
        [0.1, 0.0, 0.2, 0.9, 0.45, 0.3],
        12_000,
        "rademacher",
    ),
    case("restarts, drift", Restarts, restarts_error, [[0.6, 0.0], [0.0, 0.2]] + [[0.0, 0.5]] * 6, 9600),
    case("group sequential, 0/1", GroupSequential, group_sequential_error, [0.2, 0.5], 2000, "bernoulli"),
    case("lower t-bound", Pessimist, pessimist_error, [0.2, 0.0, 1.0, 0.1], 6400),
    case("noisy max", NoisyMax, noisy_max_error, [0.1, 0.0, 0.2, 1.2, 0.0], 2000),
]
IN_STEPS = [
    case("urn, 0/1", Urn, urn_error, [0.25, 0.85], 300, "bernoulli"),
    case("Paulson's race, 0/1", Paulson, paulson_error, [0.3, 0.8, 0.2], 300, "bernoulli"),
    case(
        "discounted sums, drift",
        Discounted,
        discounted_error,
        [[1.5, 0, 1, 0.5], [0.5, 0, 2, 0.5], [0, 0.5, 2.5, 0]],
        240,
    ),
    case("CUSUM, drift", Cusum, cusum_error, [[0.0, 1.0]] + [[1.5, 0.0]] * 3, 200),
]
