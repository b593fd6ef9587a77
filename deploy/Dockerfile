# The image of the scheduler and the workers in kubernetes.toml. From the root of the checkout:
#   docker build --file deploy/Dockerfile --tag registry.example.org/adjbai:1 .
# Dask needs the same versions of Python and of itself as the driver has.
ARG PYTHON=3.11
FROM python:${PYTHON}-slim

COPY pyproject.toml README.md /source/
COPY adjbai /source/adjbai
COPY deploy/prefect.yaml /source/deploy/
RUN pip install --no-cache-dir /source && rm -r /source

# KubeCluster starts its scheduler as `dask-scheduler`, a command that Dask no longer installs.
RUN printf '#!/bin/sh\nexec dask scheduler "$@"\n' > /usr/local/bin/dask-scheduler \
    && chmod +x /usr/local/bin/dask-scheduler

# This user can write neither to the package nor to a home folder.
ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib PREFECT_HOME=/tmp/prefect
USER 65534
WORKDIR /tmp
