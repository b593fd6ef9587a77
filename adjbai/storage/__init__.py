"""The zarr store: its schema, snapshots and lock."""
