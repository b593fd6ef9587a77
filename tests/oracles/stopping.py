"""Fixed-confidence algorithms as they are defined: one trial, all candidates, and everything computed afresh.

The step algorithms are generators. Each yields the arms that its definition allows in the next round, and the
test then adds the product's pull to the ``History``.
"""

import itertools
import math

import numpy as np
from scipy.integrate import quad

import adjbai


class History:
    def __init__(self, arm_set):
        self.scales = arm_set.noise_scales
        self.X, self.Z = arm_set.arms / self.scales[:, None], arm_set.candidates
        self.N, self.sums = np.zeros((2, len(self.X)))

    def add(self, arm, pulls, total):
        self.N[arm] += pulls
        self.sums[arm] += total / self.scales[arm]

    def information(self, weights):
        return self.X.T @ np.diag(weights) @ self.X

    def fit(self, ridge=1):
        """θ̂ and V."""
        V = ridge * np.eye(self.X.shape[1]) + self.information(self.N)
        return np.linalg.solve(V, self.X.T @ self.sums), V

    def differences(self, theta):
        leader = np.argmax(self.Z @ theta)
        return leader, np.delete(self.Z[leader] - self.Z, leader, axis=0)

    def is_sure(self, stop_risk, threshold="heuristic", sigma=1, ridge=1, **_):
        (theta, V), G = self.fit(ridge), self.information(self.N)
        Y = self.differences(theta)[1]
        evidence = min((y @ theta) ** 2 / (2 * sigma**2 * y @ np.linalg.solve(V, y)) for y in Y)
        if threshold == "heuristic":
            return evidence > math.log((1 + math.log(self.N.sum())) / stop_risk)
        beta = math.log(np.linalg.det(V / ridge) ** 0.5 / stop_risk)
        if evidence <= beta or np.linalg.matrix_rank(G) < len(G):
            return False
        A = np.linalg.solve(G, Y.T).T
        return all(a @ self.X.T @ self.sums > sigma * math.sqrt(2 * beta * a @ V @ a) for a in A)


def near_top(scores):
    return np.flatnonzero(scores > scores.max() - 1e-7)


def tracking(history, weights):
    while True:
        with np.errstate(all="ignore"):
            yield near_top(np.where(weights > 0, -history.N / weights, -np.inf))


def track_and_stop(history, spanning, solve):
    X, (K, d) = history.X, history.X.shape
    c0 = np.linalg.eigvalsh(X[spanning].T @ X[spanning])[0] / math.sqrt(d)
    weights, cumulative, turns = np.full(K, 1 / K), np.zeros(K), itertools.cycle(spanning)
    for t in itertools.count():
        if t >= d and math.log2(t).is_integer():
            weights = solve(history.fit()[0])
        cumulative += weights
        if np.linalg.eigvalsh(history.information(history.N))[0] < c0 * math.sqrt(t + 1) - 1e-9:
            yield [next(turns)]
        else:
            yield near_top(cumulative - history.N)


def lingame(history, sigma=1):
    X, K = history.X, len(history.X)
    for _ in range(K):
        yield np.flatnonzero(history.N == 0)
    cumulative, learners = np.ones(K), {}
    for t in itertools.count(K):
        theta, V = history.fit()
        leader, Y = history.differences(theta)
        losses, gap = learners.get(leader, (np.zeros(K), 0.01))
        eta = math.log(K) / gap
        log_w = -eta * losses - np.logaddexp.reduce(-eta * losses)
        w = np.exp(log_w)
        A = history.information(w)
        A += 1e-12 * np.diag(np.diag(A))
        y = min(Y, key=lambda y: (y @ theta) ** 2 / (y @ np.linalg.solve(A, y)))
        alternative = theta - (y @ theta) / (y @ np.linalg.solve(A, y)) * np.linalg.solve(A, y)
        bonuses = np.sqrt([2 * math.log(t) * x @ np.linalg.solve(V, x) for x in X])
        loss = -np.minimum((np.abs(X @ (theta - alternative)) / sigma + bonuses) ** 2 / 2, math.log(t))
        mix_loss = -np.logaddexp.reduce(log_w - eta * loss) / eta
        learners[leader] = losses + loss, gap + w @ loss - mix_loss
        cumulative += w
        yield near_top(cumulative - history.N)


def phase_fit(arm_set, counts, sums):
    history = History(arm_set)
    history.add(slice(None), counts, sums)
    inverse = np.linalg.pinv(history.information(counts))
    return inverse @ history.X.T @ history.sums, inverse


def rage(arm_set, phases, risk):
    """Follows the ``phases``, each a pair of counts and sums. Returns its own pulls, and the survivors."""
    X, Z = History(arm_set).X, arm_set.candidates
    active, wanted = list(range(len(Z))), []
    for t, (counts, sums) in enumerate(phases, start=1):
        assert len(active) > 1
        Y = [Z[i] - Z[j] for i, j in itertools.combinations(active, 2)]
        design = adjbai.optimal_design(X, directions=Y)
        rounds = math.ceil(8 * 4 ** (t - 1) * 1.1 * design.value * math.log(2 * len(Z) ** 2 * t**2 / risk))
        wanted.append(adjbai.round_design(design.weights, max(rounds, 20 * np.count_nonzero(design.weights))))
        theta, inverse = phase_fit(arm_set, counts, sums)
        width = math.sqrt(2 * math.log(2 * len(X) ** 2 * t**2 / risk))
        active = [
            i
            for i in active
            if not any(
                y @ theta >= width * math.sqrt(y @ inverse @ y) for y in Z[np.setdiff1d(active, i)] - Z[i]
            )
        ]
    return wanted, active


def adjacent_rage_answers(arm_set, phases, risk):
    """After each phase, the leader if it has beaten all its neighbours, and otherwise None.

    The mixture of likelihood ratios is integrated numerically, as the manual's proof writes it.
    """
    Z, graph, fits = arm_set.candidates, arm_set.graph, []
    for number, phase in enumerate(phases, start=1):
        fits.append(phase_fit(arm_set, *phase))
        leader = np.argmax(Z @ phase_fit(arm_set, *np.sum(phases[:number], axis=0))[0])
        least = min(log_mixture(Z[leader] - z, fits) for z in Z[graph.neighbours(leader)])
        yield leader if least >= math.log((len(graph.vertices) - 1) / risk) else None


def log_mixture(y, fits):
    precisions = np.array([1 / (y @ inverse @ y) for _, inverse in fits])
    S, total, prior = precisions @ [y @ theta for theta, _ in fits], precisions.sum(), 16 * precisions[0]

    def exponent(gap):
        return gap * S - gap**2 * total / 2 - gap**2 * prior / 2

    peak = max(S, 0) / (total + prior)
    area = quad(
        lambda gap: math.exp(exponent(gap) - exponent(peak)), 0, peak + 10 / total**0.5, points=[peak]
    )
    return exponent(peak) + math.log(area[0] * 2 * math.sqrt(prior / (2 * math.pi)))


def log_error_of_two_arms_in_turn(means, risk, trials, rng):
    """Importance sampling from a mixture of worlds, in each of which the worse arm leads by some amount."""
    shifts = np.outer(np.geomspace(0.5, 12, 30), [-1, 1])
    own = shifts[rng.integers(len(shifts), size=trials)]
    N, noise, log_weights = np.zeros(2), np.zeros((trials, 2)), []
    t = 0
    while len(own):
        t += 1
        N[t % 2] += 1
        noise[:, t % 2] += own[:, t % 2] + rng.standard_normal(len(own))
        leads = ((N * means + noise) / (1 + N)) @ [1, -1]
        is_sure = leads**2 / (2 * np.sum(1 / (1 + N))) > math.log((1 + math.log(t)) / risk)
        log_ratios = noise[is_sure & (leads < 0)] @ shifts.T - shifts**2 @ N / 2
        log_weights += list(math.log(len(shifts)) - np.logaddexp.reduce(log_ratios, axis=1))
        noise, own = noise[~is_sure], own[~is_sure]
    return np.logaddexp.reduce(log_weights) - math.log(trials)
