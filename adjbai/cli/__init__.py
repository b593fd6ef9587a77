"""The ``adjbai`` command. Each module of ``commands`` defines one subcommand, named ``command``.

A subcommand imports the library only once it is called, so that ``adjbai --help`` answers at once.
"""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from adjbai.cli import commands
from adjbai.core.errors import InputError, RunError
from adjbai.report.escaping import printable


class _Commands(click.Group):
    """Imports only the subcommand that is called, and turns the package's errors into exit codes."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        # Where the output has an encoding such as cp1252, a Greek letter is escaped and does not end the run.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name  # click names a command after its function, and the manual prints that name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            lines = map(printable, f"Error: {error}".split("\n"))  # a message may quote users' labels
            click.echo("\n".join(lines), err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="adjbai")
def main() -> None:
    """Best-arm identification in non-stationary linear bandits."""
