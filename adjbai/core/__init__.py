"""The mathematics and the study model: no files, no Prefect, no Dask, no global random state."""
