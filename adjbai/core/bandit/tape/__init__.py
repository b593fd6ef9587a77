"""Trials whose random numbers are all given beforehand, so that they can be steered and played again."""
