"""The table of constants as a Prefect artifact."""

import hashlib
import re

import xarray as xr
from prefect.artifacts import create_table_artifact

from adjbai.report.tables import constants_frame, records
from adjbai.storage.location import Location

_MOST_ROWS = 500


def artifact_key(location: Location, what: str) -> str:
    """Prefect keeps the history of a key, so each store has its own."""
    name = re.sub("[^a-z0-9]+", "-", location.path.rpartition("/")[2].removesuffix(".zarr").lower())
    return f"{what}-{name[:60]}-{hashlib.sha256(str(location).encode()).hexdigest()[:6]}"


def publish_constants(location: Location, summary: xr.Dataset) -> None:
    frame = constants_frame(summary)
    shown = "" if len(frame) <= _MOST_ROWS else f" (the first {_MOST_ROWS} of {len(frame):,} rows)"
    table = records(frame.iloc[:_MOST_ROWS])
    create_table_artifact(table, artifact_key(location, "constants"), f"Fitted constants{shown}")
