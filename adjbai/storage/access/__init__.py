"""Where a store is, and who may write to it."""
