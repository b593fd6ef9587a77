"""What a study asks for, its cells, and the constants fitted to its results."""
