"""The step interface, for algorithms that choose an arm in every round, and those that use it."""
