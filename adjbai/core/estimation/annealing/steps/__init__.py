"""Rare errors of step algorithms."""
