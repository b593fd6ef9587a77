"""The zarr store. `schema` declares its variables, `reader` reads them, and `writer` changes them."""
