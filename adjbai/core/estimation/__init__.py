"""Estimating error probabilities by plain sampling, importance sampling and annealing."""
