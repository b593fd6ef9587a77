"""Users' files: study files, tables of arms, sequences of θ, logs and plans."""
