import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import adjbai
from adjbai.core.one_thread import thread_pools


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_simulation_uses_one_thread_and_gives_the_others_back():
    seen = set()

    class Watching(adjbai.Algorithm):
        def run(self, bandit, rng):
            seen.update(threads())
            return np.zeros(bandit.trials, int)

    thread_pools()
    with threadpool_limits(2):
        before = threads()
        adjbai.error_probability(np.eye(2), [1, 0], 10, Watching, trials=10)
        assert (seen, threads()) == ({1}, before)
