"""How cells and arm sets are laid out in the datasets of a store."""
