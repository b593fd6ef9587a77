import shlex
from importlib.resources import files
from pathlib import Path

import click

from adjbai.core.errors import InputError


@click.command()
@click.argument("directory", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(directory: Path) -> None:
    """Write a commented study.toml that runs as it is."""
    path = directory / "study.toml"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(files("adjbai.cli").joinpath("study.toml").read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    click.echo(f"Wrote {path}. Run it with: adjbai run {shlex.quote(str(path))}")
