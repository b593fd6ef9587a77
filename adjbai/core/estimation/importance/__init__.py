"""Rare errors of non-adaptive algorithms, by importance sampling."""
