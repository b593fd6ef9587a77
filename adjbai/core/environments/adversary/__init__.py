"""The sequences among which an adversary chooses. ``simulation.adversary`` tries them on an algorithm."""
