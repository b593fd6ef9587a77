"""The stages that take one cell of a study from its settings to its estimate."""
