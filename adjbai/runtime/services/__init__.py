"""The programs that run beside a driver: a Prefect server, its worker and flow runs, and a Dask cluster."""
