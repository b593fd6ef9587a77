"""Algorithms that people really write, each of which some drift within the unit ball makes err every time."""

import numpy as np

import adjbai


def best(scores, rng):
    return adjbai.places(scores, rng).argmin(axis=1)


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


class InPhases(adjbai.Algorithm):
    def evenly(self, bandit, rounds):
        """Each arm's mean reward over a shuffled phase."""
        pulls = bandit.play(np.full(len(self.arm_set), rounds // len(self.arm_set)))
        return pulls.sums / pulls.counts


class PooledLeastSquares(InPhases):
    """Later phases favour the arms that look good, and one fit takes all phases together."""

    def run(self, bandit, rng):
        arms = self.arm_set.coordinates
        counts, sums, fitted = np.zeros((3, bandit.trials, len(arms)))
        for _ in range(4):
            weights = 0.6 / len(arms) + 0.4 * softmax(4 * fitted)
            pulls = bandit.play(np.floor(weights * (self.budget // 4)).astype(int))
            counts, sums = counts + pulls.counts, sums + pulls.sums
            information = np.einsum("tk,ki,kj->tij", counts, arms, arms)
            fitted = np.linalg.solve(information, (sums @ arms)[..., None])[..., 0] @ arms.T
        return best(fitted, rng)


class Switchback(InPhases):
    """Gives all traffic to one arm at a time, in 40 sweeps."""

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        turns = self.budget // (40 * arms) * np.eye(arms, dtype=int)
        return best(sum(bandit.play(turn).sums for _ in range(40) for turn in turns), rng)


class FixedBatches(InPhases):
    """The same with 20 rounds in each turn, whatever T is."""

    def run(self, bandit, rng):
        turns = 20 * np.eye(len(self.arm_set), dtype=int)
        sweeps = self.budget // turns.sum()
        return best(sum(bandit.play(turn).sums for _ in range(sweeps) for turn in turns), rng)


class PlayOff(InPhases):
    """A screening, and then the better of its two winners in a second half."""

    def run(self, bandit, rng):
        is_kept = adjbai.places(self.evenly(bandit, self.budget // 2), rng) < 2
        return best(np.where(is_kept, bandit.play(is_kept * (self.budget // 4)).sums, -np.inf), rng)


class Forgetful(InPhases):
    """Discounts each of ten phases by a tenth, to keep up with drift."""

    def run(self, bandit, rng):
        return best(sum(0.9**age * self.evenly(bandit, self.budget // 10) for age in range(9, -1, -1)), rng)


class BurnIn(InPhases):
    """Throws the first tenth away, as one does with a novelty effect."""

    def run(self, bandit, rng):
        self.evenly(bandit, self.budget // 10)
        return best(self.evenly(bandit, self.budget * 9 // 10), rng)


class RampUp(InPhases):
    """Doubles its traffic three times, and averages the phases as if they were equal."""

    def run(self, bandit, rng):
        return best(sum(self.evenly(bandit, self.budget * size // 15) for size in (1, 2, 4, 8)), rng)


class MedianOfMeans(InPhases):
    def run(self, bandit, rng):
        return best(np.median([self.evenly(bandit, self.budget // 7) for _ in range(7)], axis=0), rng)


class Peeking(InPhases):
    """Looks eight times, and stops once the leader is four standard errors ahead."""

    def run(self, bandit, rng):
        arms = len(self.arm_set)
        each, sums, is_open = self.budget // 8 // arms, 0, np.ones((bandit.trials, 1), bool)
        for look in range(1, 9):
            sums = sums + bandit.play(is_open * np.full(arms, each)).sums
            is_open &= np.diff(np.sort(sums)[:, -2:]) < 4 * np.sqrt(2 * look * each)
        return best(sums, rng)


class BatchedSoftmax(InPhases):
    """Draws each of 15 batches by the sample means so far, with a floor under every arm."""

    def run(self, bandit, rng):
        counts, sums = np.zeros((2, bandit.trials, len(self.arm_set)))
        for _ in range(15):
            weights = 0.5 / counts.shape[1] + 0.5 * softmax(10 * sums / counts.clip(min=1))
            pulls = bandit.draw(weights, self.budget // 15)
            counts, sums = counts + pulls.counts, sums + pulls.sums
        return best(sums / counts.clip(min=1), rng)


class EpsilonGreedy(adjbai.Stepwise):
    def start(self):
        return np.zeros(len(self.arm_set)), np.zeros(len(self.arm_set))

    @staticmethod
    def choose(state, t, rng):
        if rng.random() < 0.3:
            return int(rng.random() * len(state[0]))
        return adjbai.random_argmax(state[1], rng)

    @staticmethod
    def update(state, arm, reward):
        state[0][arm] += 1
        state[1][arm] += (reward - state[1][arm]) / state[0][arm]

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state[1], rng)


class ThereAndBack(adjbai.RoundByRound):
    """Pulls the arms in the order ABCCBA, which cancels a linear trend."""

    def trial(self, rng):
        sums = [0.0] * len(self.arm_set)
        order = [*range(len(sums)), *reversed(range(len(sums)))]
        for t in range(self.budget // len(order) * len(order)):
            sums[order[t % len(order)]] += yield order[t % len(order)]
        return sums.index(max(sums))


# Each has its arms, a budget and a gap.
GALLERY = [
    (PooledLeastSquares, adjbai.family("top-k", d=4, k=2), 40_000, 0.05),
    (Switchback, np.eye(3), 12_100, 0.2),
    (FixedBatches, np.eye(3), 30_000, 0.1),
    (PlayOff, adjbai.family("sphere", K=8, d=3, seed=0), 20_000, 0.1),
    (Forgetful, adjbai.family("soare", d=3, omega=0.6), 100_000, 0.1),
    (BurnIn, np.eye(4), 1_000_000, 0.1),
    (RampUp, adjbai.family("circle", K=7), 30_000, 0.1),
    (MedianOfMeans, np.eye(2), 10_000, 0.2),
    (Peeking, np.eye(5), 20_000, 0.1),
    (BatchedSoftmax, adjbai.family("sphere", K=6, d=4, seed=3), 50_000, 0.1),
    (EpsilonGreedy, np.eye(4), 10_000, 0.1),
    (ThereAndBack, np.eye(3), 3_000, 0.2),
]
