"""A search for ways to err that does not rest on large noise, and the measurement of what it finds.

Annealing misses a way to err that large noise makes rarer, such as a fluke that needs a tiny sample variance.
But an error usually looks like ordinary play in some other world. So ``worlds`` collects errors from other
worlds, ``settling`` moves them to where they are likeliest in the true one, ``mixture`` describes those
places, and ``bridge`` measures their probability. ``search`` runs these steps in turn.
"""
