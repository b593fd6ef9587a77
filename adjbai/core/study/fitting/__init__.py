"""From a study's cells to its exponents, constants and comparisons."""
