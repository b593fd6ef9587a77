"""The zarr store, study files and users' tables."""
