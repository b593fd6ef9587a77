"""Parameter sequences θ_1, …, θ_T and the noise on rewards."""
