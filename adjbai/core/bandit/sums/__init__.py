"""Compiled samplers that draw a phase's reward sums under drift from their exact law."""
