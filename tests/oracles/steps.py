"""The step algorithms as they are defined: one trial, with everything computed afresh in each round.

They follow a trial that the product played. ``trial.pull(arms)`` notes the arms that the definition allows
in this round, and returns the arm that the product pulled. Each function returns the recommended arm.
"""

import math

import numpy as np


class Followed:
    def __init__(self, arms, pulled, rewards, rng):
        self.arms, self.K, self.T, self.rng = arms, len(arms), len(pulled), rng
        self.pulled, self.rewards, self.allowed, self.places = pulled, rewards, [], []

    def pull(self, allowed):
        self.places.append(np.argsort(np.argsort(-self.ridge(1)[0])))
        self.allowed.append(list(allowed))
        return self.pulled[len(self.allowed) - 1]

    def ridge(self, ridge):
        """μ and V."""
        played, rewards = self.arms[self.pulled[: len(self.allowed)]], self.rewards[: len(self.allowed)]
        V = ridge * np.eye(self.arms.shape[1]) + played.T @ played
        return self.arms @ np.linalg.solve(V, played.T @ rewards), V

    def counts_and_means(self):
        pulled, rewards = self.pulled[: len(self.allowed)], self.rewards[: len(self.allowed)]
        counts = np.bincount(pulled, minlength=self.K)
        return counts, np.bincount(pulled, rewards, self.K) / counts.clip(min=1)

    def others(self, arm):
        return [k for k in range(self.K) if k != arm]


def squared_norm(y, V):
    return y @ np.linalg.solve(V, y)


def measuring_arm(trial, y, V):
    return np.argmin([squared_norm(y, V + np.outer(x, x)) for x in trial.arms])


def sampled_leader(trial, mu, V, sigma):
    error = sigma * np.linalg.cholesky(np.linalg.inv(V)) @ trial.rng.standard_normal(len(V))
    return np.argmax(mu + trial.arms @ error)


def linear_thompson(trial, sigma=1, ridge=1):
    for _ in range(trial.T):
        trial.pull([sampled_leader(trial, *trial.ridge(ridge), sigma)])
    return trial.ridge(ridge)[0].argmax()


def top_two(trial, sigma=1, ridge=1):
    X = trial.arms
    for _ in range(trial.T):
        mu, V = trial.ridge(ridge)
        leader = sampled_leader(trial, mu, V, sigma)
        rivals = trial.rng.permutation(trial.others(leader))
        rival = min(rivals, key=lambda c: max(mu[leader] - mu[c], 0) ** 2 / squared_norm(X[leader] - X[c], V))
        trial.pull([measuring_arm(trial, X[leader] - X[rival], V)])
    return trial.ridge(ridge)[0].argmax()


def lingape(trial, sigma=1, ridge=1, risk=0.05, theta_norm=1):
    X, unplayed = trial.arms, set(range(trial.K))
    for _ in range(trial.K):
        unplayed.discard(trial.pull(unplayed))
    for t in range(trial.K, trial.T):
        mu, V = trial.ridge(ridge)
        C = sigma * math.sqrt(len(V) * math.log(trial.K**2 * (1 + t) / risk)) + ridge**0.5 * theta_norm
        i = mu.argmax()
        j = max(trial.others(i), key=lambda j: mu[j] - mu[i] + C * squared_norm(X[j] - X[i], V) ** 0.5)
        trial.pull([measuring_arm(trial, X[i] - X[j], V)])
    return trial.ridge(ridge)[0].argmax()


def bayes_gap(trial, sigma=1, eta=1):
    K, record = trial.K, []
    for _ in range(trial.T):
        mu, V = trial.ridge(sigma**2 / eta**2)
        s = sigma * np.sqrt([squared_norm(x, V) for x in trial.arms])
        D = np.abs([(mu + 3 * s)[trial.others(k)].max() - (mu[k] - 3 * s[k]) for k in range(K)])
        D[D.argmin()] = np.sort(D)[1]
        H = np.sum((D / 2) ** -2)
        beta = math.sqrt(((trial.T - K) / sigma**2 + sum(1 / (x @ x) for x in trial.arms) / eta**2) / (4 * H))
        U, L = mu + beta * s, mu - beta * s
        B = [U[trial.others(k)].max() - L[k] for k in range(K)]
        J = np.argmin(B)
        j = max(trial.others(J), key=U.item)
        record.append((B[J], J))
        trial.pull([max(J, j, key=s.item)])
    return min(record)[1]


def ucb_e(trial, c=1):
    K, T = trial.K, trial.T
    b = 0.5 + sum(1 / i for i in range(2, K + 1))
    n = [math.ceil((T - K) / (b * (K + 1 - k))) for k in range(1, K)]
    boundaries = {sum(n[: k - 1]) + (K - k + 1) * n[k - 1]: k for k in range(1, K)}
    H = K
    for t in range(T):
        N, means = trial.counts_and_means()
        if t in boundaries:
            gaps = np.sort(means.max() - means)
            H = max(i / gaps[i - 1] ** 2 for i in range(K - boundaries[t] + 1, K + 1))
        trial.pull([np.argmax(means + np.sqrt(c * T / H / N))] if N.all() else np.flatnonzero(N == 0))
    return trial.counts_and_means()[1].argmax()


def continuous_rejects(trial, rule="conservative"):
    candidates, rejected = list(range(trial.K)), []
    for _ in range(trial.T):
        (N, means), j = trial.counts_and_means(), len(candidates)
        if j > 2 and np.ptp(N[candidates]) == 0 and N[candidates[0]] > N[rejected].max(initial=0):
            worst, *others = sorted(candidates, key=means.item)
            gap = (means[others].min() if rule == "conservative" else means[others].mean()) - means[worst]
            b = 0.5 + sum(1 / k for k in range(2, j + 1))
            if gap >= (b * N[candidates].sum() / (trial.T - N[rejected].sum())) ** -0.5 - 1:
                candidates, rejected = others, [*rejected, worst]
        trial.pull([k for k in candidates if N[k] == N[candidates].min()])
    return max(candidates, key=trial.counts_and_means()[1].item)


def p1(bandit, K, rng):
    """Plays a batch of its own, since the product's pulls do not show how it ranked tied arms."""
    G, trials = np.zeros((bandit.trials, K)), np.arange(bandit.trials)
    chances = 1 / (np.arange(1, K + 1) * sum(1 / j for j in range(1, K + 1)))
    pulled = []
    for _ in range(bandit.budget):
        ranking = np.lexsort([rng.random(G.shape), -G.round(9)])
        ranks = rng.choice(K, bandit.trials, p=chances)
        pulled.append(arms := ranking[trials, ranks])
        G[trials, arms] += bandit.pull(arms) / chances[ranks]
    return np.transpose(pulled), np.lexsort([rng.random(G.shape), -G.round(9)])[:, 0]
