"""The Dask cluster of a run: starting it or connecting to it, keeping it supplied, and waiting for it."""
