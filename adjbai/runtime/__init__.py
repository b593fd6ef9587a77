"""What the flows and tasks run on: the Prefect server, the Dask cluster, and the scheduler of shards."""

import os
import warnings

# Prefect reports usage as soon as it is imported, unless this is set first.
os.environ.setdefault("DO_NOT_TRACK", "1")
# A run needs Prefect's home folder only for a private server, and then reports a failure itself.
warnings.filterwarnings("ignore", "Failed to create the Prefect home directory")
