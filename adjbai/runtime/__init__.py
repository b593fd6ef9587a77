"""What the flows and tasks run on: the Prefect server, the Dask cluster, and the scheduler of shards."""
