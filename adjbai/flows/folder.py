"""Where the relative paths of a deployed run start."""

import os
from contextlib import AbstractContextManager, chdir, nullcontext
from pathlib import Path

from adjbai.core.errors import InputError
from adjbai.runtime.prefect.api import is_deployed_run

FOLDER_VARIABLE = "ADJBAI_DIR"


def deployment_folder(*paths: object) -> AbstractContextManager[None]:
    """Enters the deployment's folder, since a Prefect worker deletes the one in which it starts a flow."""
    if not is_deployed_run():
        return nullcontext()
    folder = Path(os.getenv(FOLDER_VARIABLE, ""))
    if folder.is_absolute():
        if not folder.is_dir():
            raise InputError(f"{FOLDER_VARIABLE} is {folder}, and this worker has no such folder")
        return chdir(folder)
    for path in paths:
        if isinstance(path, str) and path and not (path.startswith("s3://") or _is_absolute(path)):
            raise InputError(
                f"{path!r} would lie in this run's temporary folder; give an absolute path, or register "
                f"the deployments with `adjbai deploy`, which sets {FOLDER_VARIABLE} for relative ones"
            )
    return nullcontext()


def require_lasting_folder() -> None:
    """Batch jobs start in the driver's folder and find their keys there, so other machines must see it."""
    if is_deployed_run() and not Path(os.getenv(FOLDER_VARIABLE, "")).is_absolute():
        raise InputError(
            "the cluster's jobs would start in this run's temporary folder; register the deployments with "
            f"`adjbai deploy` from a folder that the compute nodes share, which sets {FOLDER_VARIABLE}"
        )


def _is_absolute(path: str) -> bool:
    return Path(path.removeprefix("file://")).expanduser().is_absolute()
