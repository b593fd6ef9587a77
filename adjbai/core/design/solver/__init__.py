"""The parts from which ``optimal`` and ``quick`` build their solvers.

Every part takes two separate things. The *arms* are the rows x that get weights w, which give the matrix
A(w) = Σ w_x xxᵀ. The *directions* are the vectors y whose variances yᵀA(w)⁻¹y should be small. No part
assumes that the directions are made from the arms. A design's *value* is the greatest of those variances.

A solve has these steps:

1. A start comes from ``equal_weights``, ``determinant`` or ``multiplicative``. The first two may be optimal.
2. ``search`` improves the start until ``proof`` certifies it, with ``interior_point`` on small problems.
3. ``pruning`` sets the weights that are not needed to exactly zero.
4. ``entropy`` chooses among several optimal designs.
"""
