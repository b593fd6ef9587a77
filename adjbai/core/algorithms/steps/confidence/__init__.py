"""The step algorithms that were made to stop by the stopping rule."""
