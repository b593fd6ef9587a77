"""Step algorithms whose errors are known exactly."""

import math

import numpy as np
from scipy.special import log_ndtr

import adjbai


class Halving(adjbai.Stepwise):
    """Sequential Halving for 2ⁿ arms. T must divide evenly into phases, and those among the arms."""

    def start(self):
        arms = len(self.arm_set)
        return np.zeros(arms), np.arange(arms), self.budget // round(math.log2(arms))

    @staticmethod
    def choose(state, t, rng):
        sums, order, length = state
        if t and t % length == 0:
            for place in range(len(order)):  # the leaders of the last phase come first
                order[place] = adjbai.random_argmax(sums, rng)
                sums[order[place]] = -np.inf
            for place in range(len(order) >> t // length):
                sums[order[place]] = 0
        return order[t % (len(order) >> t // length)]

    @staticmethod
    def update(state, arm, reward):
        state[0][arm] += reward

    @staticmethod
    def recommend(state, rng):
        return adjbai.random_argmax(state[0], rng)


class GivingUp(Halving):
    """Pulls two arms in turn, and recommends arm 1 if arm 0's first ``look`` rewards sum below ``limit``."""

    def __init__(self, problem, *, look: int, limit: float):
        super().__init__(problem)
        self.look, self.limit = look, limit

    def start(self):
        return np.zeros(2), self.look, self.limit

    @staticmethod
    def choose(state, t, rng):
        sums, look, limit = state
        if t == 2 * look and sums[0] < limit:
            sums[0] = -np.inf
        return t % 2


def giving_up_log_errors(gap, budget, look, limit):
    """Of giving up, and of trailing at the end. If both are rare and ``look`` is small, they add up."""
    return log_ndtr((limit - look * gap) / math.sqrt(look)), log_ndtr(-gap * math.sqrt(budget) / 2)


class InTurn(adjbai.Stepwise):
    """Pulls its arms in a fixed turn, and recommends the highest sum."""

    def start(self):
        return np.zeros(len(self.arm_set))

    @staticmethod
    def choose(sums, t, rng):
        return t % len(sums)

    @staticmethod
    def update(sums, arm, reward):
        sums[arm] += reward

    @staticmethod
    def recommend(sums, rng):
        return adjbai.random_argmax(sums, rng)
