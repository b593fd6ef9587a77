"""The Prefect flows, and the server and cluster that they run on."""

import os

# Prefect reports usage as soon as it is imported, unless this is set first.
os.environ.setdefault("DO_NOT_TRACK", "1")
