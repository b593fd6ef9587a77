"""Before an experiment: how many rounds it needs, and which arm to play in each."""
