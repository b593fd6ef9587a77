"""What the flows and tasks run on: the Prefect server, the Dask cluster, and the scheduler of shards."""

import os

# Prefect reports usage as soon as it is imported, unless this is set first.
os.environ.setdefault("DO_NOT_TRACK", "1")
