"""Best-arm identification algorithms, all behind one interface."""
