"""Runs the `adjbai` command inside the test's own process."""

from click.testing import CliRunner

from adjbai.cli import main


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
