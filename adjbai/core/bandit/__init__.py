"""What an algorithm plays against: the rewards of an instance, and the exact samplers of their sums."""
