"""Estimating error probabilities by plain and importance sampling."""
