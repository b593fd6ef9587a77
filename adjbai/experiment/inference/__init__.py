"""From rewards to estimates, intervals and a decision, for a log that is taken at its word."""
