"""The table of constants and its figure as Prefect artifacts."""

import base64
import hashlib
import re

import xarray as xr
from prefect.artifacts import create_image_artifact, create_table_artifact

from adjbai.report.tables import constants_frame, records
from adjbai.storage.location import Location

_MOST_ROWS = 500


def publish(summary: xr.Dataset, figure: bytes | None, history_of: Location | None = None) -> None:
    """On the current flow run. Prefect keeps the history of a key, so each store has keys of its own."""
    frame = constants_frame(summary)
    shown = "" if len(frame) <= _MOST_ROWS else f" (the first {_MOST_ROWS} of {len(frame):,} rows)"
    head = frame.iloc[:_MOST_ROWS]
    rows = records(head.assign(**head.filter(like="constant").map(lambda value: float(f"{value:.4g}"))))
    create_table_artifact(rows, _key("constants", history_of), f"Fitted constants{shown}")
    if figure:
        image = f"data:image/png;base64,{base64.b64encode(figure).decode()}"
        create_image_artifact(image, _key("figure", history_of), "The constants between 1/36 and 4")


def _key(what: str, store: Location | None) -> str | None:
    if not store:
        return None
    name = re.sub("[^a-z0-9]+", "-", store.path.rpartition("/")[2].removesuffix(".zarr").lower())
    return f"{what}-{name[:60]}-{hashlib.sha256(str(store).encode()).hexdigest()[:6]}"
