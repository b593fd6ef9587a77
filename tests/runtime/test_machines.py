"""Machines unlike a developer's: read-only folders, a narrow console, and inherited settings."""

import subprocess
from pathlib import Path

import pytest

import adjbai
from tests.support import SMALL_FILE, run

UNSHARE = ["unshare", "--map-root-user", "--mount"]
READ_ONLY = 'for folder in "$1" "$HOME"; do mount --bind -o ro "$folder" "$folder"; done; shift; exec "$@"'


@pytest.fixture
def read_only(tmp_path):
    """Options for a command that can write neither to the package nor to its home folder."""
    if subprocess.run(["sh", "-c", " ".join([*UNSHARE, "true"])], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    (tmp_path / "home").mkdir()
    unset = ["env", "-u", "PREFECT_HOME", "-u", "NUMBA_CACHE_DIR", "-u", "XDG_CACHE_HOME"]
    prefix = [*UNSHARE, *unset, "sh", "-ec", READ_ONLY, "-", str(Path(adjbai.__file__).parent)]
    return {"prefix": prefix, "env": {"HOME": str(tmp_path / "home"), "PREFECT_API_URL": ""}, "cwd": tmp_path}


def test_compiled_code_runs_without_a_cache_and_says_so_once(read_only):
    script = (
        "import numpy; from adjbai.core.bandit.sums.segments import hypergeometric as draw;"
        "print(draw(numpy.zeros(1, numpy.uint64), 5, 5, 3))"
    )
    done = run("-c", script, module=None, **read_only)
    assert done.out == "3\n"
    (line,) = done.err.splitlines()
    assert "NUMBA_CACHE_DIR" in line


def test_a_run_names_the_folder_that_it_needs_in_one_line(read_only, tmp_path):
    (tmp_path / "study.toml").write_text(SMALL_FILE)
    (line,) = run("run", "study.toml", code=1, **read_only).err.splitlines()
    assert f"cannot write to {tmp_path}/home/.prefect/adjbai; set PREFECT_HOME" in line


@pytest.mark.verify
def test_a_run_needs_only_that_folder_even_with_cp1252_and_a_foreign_base_path(read_only, home, tmp_path):
    (tmp_path / "study.toml").write_text(SMALL_FILE)
    read_only["prefix"] += ["env", f"PREFECT_HOME={home['PREFECT_HOME']}"]
    read_only["env"] |= {"PYTHONIOENCODING": "cp1252", "PREFECT_SERVER_API_BASE_PATH": "/elsewhere/api"}
    printed = run("run", "study.toml", "--workers", 1, encoding="cp1252", **read_only).out
    assert r"\u0394: 0.3" in printed
    assert "Report: " in printed
    assert (tmp_path / "study-report" / "index.html").is_file()
