"""Finds the vertices and edges of the convex hull of a ``Frame``'s points.

A *feature* is a vertex or an edge, and its *size* is how far it stands out from the hull of the rest. Errors
in the numbers create small false features, so every search has a ``Standard`` that says which sizes count.

``standards`` chooses that standard, and ``search`` chooses the method: ``polygon`` in a plane, ``qhull`` for
many points in few dimensions, and otherwise a test of every pair of vertices. All of them rely on the
floating-point test in ``rays``, and settle in ``exact`` arithmetic what it leaves open.
"""
