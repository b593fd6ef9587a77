"""After an experiment: the estimates, their intervals and the verdict."""
