"""Registering the deployments of ``deploy/prefect.yaml``, which the package carries."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, Self

import yaml
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from adjbai.core.errors import InputError, RunError
from adjbai.flows.folder import FOLDER_VARIABLE
from adjbai.runtime.prefect.api import PrivateServer, connected
from adjbai.runtime.request import as_seconds
from adjbai.runtime.stack import WORK_POOL
from adjbai.study_file.loading import load_study


class Nightly(NamedTuple):
    """The user's changes to the ``study/nightly`` deployment. None keeps a default."""

    study: str | None
    cron: str | None
    time_limit: str | None

    def checked(self) -> Self:
        """Finds mistakes now, so that they do not fail a run in the middle of the night."""
        if self.study:
            load_study(self.study)
        if self.time_limit:
            as_seconds(self.time_limit)
        if self.cron:
            try:
                CronSchedule(cron=self.cron)
            except ValueError as error:
                raise InputError(
                    f'the schedule must be a cron line such as "0 1 * * *", not {self.cron!r}'
                ) from error
        return self


def register(nightly: Nightly, server: PrivateServer | None = None) -> None:
    """Registers on ``server``, or else on the configured one. Relative paths will start in this folder."""
    if not (server or get_current_settings().api.url):
        raise InputError(
            "no Prefect server is configured; set PREFECT_API_URL, or start one with `adjbai stack`"
        )
    with connected(server):
        _ensure_work_pool()
    project = yaml.safe_load(files(__package__).joinpath("prefect.yaml").read_text(encoding="utf-8"))
    (deployment,) = (one for one in project["deployments"] if one["name"] == "nightly")
    parameters = {"study": nightly.study, "time_limit": nightly.time_limit}
    deployment["parameters"] |= {name: value for name, value in parameters.items() if value}
    if nightly.cron:
        deployment["schedules"] = [{"cron": nightly.cron}]
    if server:
        # The stack's worker runs this installation, so it need not look for code to fetch before each run.
        command = shlex.join([sys.executable, "-P", "-m", "prefect.engine"])
        project["definitions"]["work_pool"]["job_variables"]["command"] = command  # All deployments share it.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(yaml.safe_dump(project), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"],
            cwd=folder,
            env={**os.environ, **(server.variables if server else {}), FOLDER_VARIABLE: str(Path.cwd())},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RunError(f"Prefect did not register the deployments:\n{(done.stdout + done.stderr)[-2000:]}")


def _ensure_work_pool() -> None:
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template))
