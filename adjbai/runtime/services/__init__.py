"""The programs that run beside a driver: a Prefect server, a Prefect worker and a Dask cluster."""
