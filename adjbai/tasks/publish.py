"""The table of constants and its figure as Prefect artifacts."""

import base64
import hashlib
import re

import xarray as xr
from prefect.artifacts import create_image_artifact, create_table_artifact

from adjbai.report.tables.constants import constants_frame
from adjbai.report.tables.export import records
from adjbai.storage.access.location import Location

_MOST_ROWS = 500  # Prefect keeps each table in its database, and shows it whole on one page.


def publish(summary: xr.Dataset, figure: bytes | None, store: Location) -> None:
    """Attaches the table, and the figure if there is one, to the current flow run."""
    frame = constants_frame(summary)
    shown = "" if len(frame) <= _MOST_ROWS else f" (the first {_MOST_ROWS} of {len(frame):,} rows)"
    head = frame.iloc[:_MOST_ROWS]
    rounded = head.filter(like="constant").map(lambda value: float(f"{value:.4g}"))
    key = _key(store)
    create_table_artifact(records(head.assign(**rounded)), f"constants-{key}", f"Fitted constants{shown}")
    if figure:
        image = f"data:image/png;base64,{base64.b64encode(figure).decode()}"
        create_image_artifact(image, f"figure-{key}", "The report's first figure")


def _key(store: Location) -> str:
    """Prefect keeps a history for each key, and allows only lower-case letters, digits and dashes in it."""
    name = re.sub("[^a-z0-9]+", "-", store.path.rpartition("/")[2].removesuffix(".zarr").lower())
    return f"{name[:60]}-{hashlib.sha256(str(store).encode()).hexdigest()[:6]}"
