"""Rare errors of any algorithm, by annealing the noise. docs/methods.md describes the method."""
