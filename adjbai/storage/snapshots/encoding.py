"""A dataset as zarr metadata and chunks, and back. Each array is one chunk that ends in a checksum."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from zarr.buffer.cpu import Buffer
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import MemoryStore

from adjbai.storage.snapshots.root import ROOT, Node, Root, chunk_key


class Encoded(NamedTuple):
    nodes: dict[str, Node]  # by path
    chunks: dict[str, bytes]  # by the array's path; an array without elements has none


def encode(dataset: xr.Dataset, group: str) -> Encoded:
    text = {name: _as_text(one) for name, one in dataset.variables.items() if one.dtype.kind in "OUT"}
    encoding = {
        name: {
            "chunks": tuple(max(size, 1) for size in variable.shape),
            "compressors": [ZstdCodec(), Crc32cCodec()],
        }
        for name, variable in dataset.variables.items()
    }
    buffers: dict[str, Any] = {}
    store: Any = MemoryStore(buffers)
    dataset.assign(text).drop_encoding().to_zarr(
        store, encoding=encoding, zarr_format=3, consolidated=False, write_empty_chunks=True
    )
    encoded = Encoded({group: json.loads(buffers[ROOT].to_bytes())}, {})
    encoded.nodes[group].pop("consolidated_metadata", None)
    for name in map(str, dataset.variables):
        path = f"{group}/{name}".lstrip("/")
        encoded.nodes[path] = json.loads(buffers[f"{name}/{ROOT}"].to_bytes())
        if (key := chunk_key(name, encoded.nodes[path])) in buffers:
            encoded.chunks[path] = buffers[key].to_bytes()
    return encoded


def decode(root: Root, chunks: Mapping[str, bytes], group: str) -> xr.Dataset:
    files = {ROOT: root.to_bytes(), **chunks}
    store = MemoryStore({key: Buffer.from_bytes(content) for key, content in files.items()})
    # Masking is off because format 1 declared the text "<missing>" missing, even where it was a label.
    raw = xr.open_zarr(
        store, group=group or None, chunks=None, mask_and_scale=False, create_default_indexes=False
    )
    variables = {name: _as_stored(variable) for name, variable in raw.variables.items()}
    coordinates = {name: variables.pop(name) for name in raw.coords}
    return xr.Dataset(variables, coordinates, raw.attrs)


def _as_text(variable: xr.Variable) -> xr.Variable:
    """Declares a missing value that no element equals, so that every text reads back as itself.

    With a missing value declared, xarray reads text as Python strings. Otherwise it uses NumPy's StringDType,
    on which ``where``, ``idxmax`` and ``reindex`` fail.
    """
    values, missing = np.asarray(variable.values, object), "<missing>"
    while (values == missing).any():
        missing = f"<{missing}>"
    return xr.Variable(variable.dims, values, variable.attrs | {"missing_value": missing})


def _as_stored(variable: xr.Variable) -> xr.Variable:
    values = variable.values
    if values.dtype.kind == "T":
        values = values.astype(object)
    attributes = {
        key: value for key, value in variable.attrs.items() if key not in ("missing_value", "_FillValue")
    }
    return xr.Variable(variable.dims, values, attributes)
