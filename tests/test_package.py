import subprocess
import sys

import pytest

import adjbai


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_importing_loads_nothing_heavy():
    run("import sys, adjbai; assert not {'prefect', 'dask', 'matplotlib', 'numba'} & set(sys.modules)")


def test_the_commands_help_loads_no_numerical_library():
    run(
        "import sys; from adjbai.cli import main; main(['--help'], standalone_mode=False); "
        "assert 'numpy' not in sys.modules"
    )


@pytest.mark.parametrize("module", ["figures", "paper"])
def test_public_modules_load_on_their_own(module):
    run(f"import adjbai; adjbai.{module}.__all__")


def test_every_public_name_exists():
    assert all(getattr(adjbai, name) for name in adjbai.__all__)
