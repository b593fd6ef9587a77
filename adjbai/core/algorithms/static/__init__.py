"""The non-adaptive algorithms, each made of a design, an order of play and an estimator."""
