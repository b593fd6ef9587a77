"""The stopping rule that any step algorithm can use."""
