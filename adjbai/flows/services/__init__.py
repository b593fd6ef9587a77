"""The programs that ``background`` runs: a Prefect server, a Prefect worker and a local Dask cluster."""
