"""The two-segment sequences within ‖θ_t‖ ≤ 1 under which an algorithm errs most."""
