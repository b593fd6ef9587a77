"""Everything that configures numba, and the notice that explains a slow first call."""
