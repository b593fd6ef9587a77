"""Compiled code on disk: when it is used, who compiles it, and what the user is told meanwhile."""

import ast
import errno
import importlib
import os
import shutil
import subprocess
import sys
import time
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numba
import pytest
from filelock import FileLock
from numba.core import event

import adjbai
from adjbai.core.bandit import shuffling
from adjbai.core.compiled import cache, sources
from adjbai.core.compiled import notice as compile_notice

KERNELS = """
from adjbai.core.compiled.jit import compiled


@compiled
def double(number):
    return 2 * number


@compiled
def double_both(number):
    return double(number) + double(3)


@compiled
def broken(number):
    return number.colour
"""

# Each process waits for a line before its call. Its compiling is slowed, so that all the calls overlap.
WORKER = """
import time
from numba.core import event
from adjbai.core.compiled import notice as compile_notice
import kernels


class Slow(event.Listener):
    def on_start(self, _):
        time.sleep(0.5)

    def on_end(self, _):
        pass


event.register("numba:compile", Slow())
compile_notice._LONG_SECONDS = 0.2
print("ready", flush=True)
input()
print(kernels.double_both(4), sum(kernels.double_both.stats.cache_misses.values()))
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the kernels as a new process would, with a cache that is empty at first."""
    monkeypatch.setattr(compile_notice, "_is_told", False)
    monkeypatch.setattr(compile_notice, "_ended", -float("inf"))
    (tmp_path / "kernels.py").write_text(KERNELS)
    monkeypatch.setattr(sources, "IMPORTED_AT", float("inf"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load():
        spec = spec_from_file_location("kernels", tmp_path / "kernels.py")
        monkeypatch.setitem(sys.modules, "kernels", module := module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


@pytest.mark.verify
def test_processes_that_share_a_cache_compile_once_and_each_says_why_it_waits(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", WORKER]
    workers = [subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes) for _ in range(2)]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 2
    for worker in workers:
        print(file=worker.stdin, flush=True)
    outputs = sorted(worker.communicate(timeout=120) for worker in workers)
    assert outputs == [(f"14 {compiled}\n", f"{compile_notice.NOTICE}\n") for compiled in (0, 1)]


def test_a_lock_that_is_never_released_delays_only_the_first_call(load, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "TURN_SECONDS", 0.1)
    first, later = load(), load()
    with FileLock(tmp_path / "__pycache__/kernels.double.lock"):
        assert first.double(4) == 8
        monkeypatch.setattr("filelock.FileLock", lambda *_, **__: pytest.fail("a kept kernel needs no lock"))
        assert later.double(4) == 8


def test_a_kernel_that_cannot_compile_releases_its_lock(load, tmp_path):
    kernels = load()
    with pytest.raises(Exception, match="colour"):
        kernels.broken(1)
    (path,) = tmp_path.glob("__pycache__/*.lock")
    lock = FileLock(path)
    with lock.acquire(blocking=False):
        assert lock.is_locked


def test_a_constant_argument_compiles_no_second_version(load):
    kernels = load()
    with event.install_recorder("numba:compile") as recorder:
        assert kernels.double_both(4) == 14
    assert sum(one.is_start for _, one in recorder.buffer) == 2


@pytest.mark.usefixtures("load")
def test_short_waits_are_told_of_only_when_they_add_up_and_then_once(monkeypatch, caplog):
    def wait(times):
        for _ in range(times):
            with compile_notice.noticed_if_long():
                time.sleep(0.02)
        return caplog.messages

    assert wait(2) == []
    monkeypatch.setattr(compile_notice, "_LONG_SECONDS", 0.1)
    assert wait(15) == [compile_notice.NOTICE]


def compilations(kernel):
    return sum(kernel.stats.cache_misses.values())


def test_numba_still_asks_our_cache(load, tmp_path):
    """The cache stands in for a private part of numba, so this notices if that part changes."""
    first, later = load(), load()
    assert (first.double(4), later.double(4), later.double(0.25)) == (8, 8, 0.5)
    assert later.double.stats.cache_hits.total() == compilations(later.double) == 1
    assert len(list(tmp_path.glob("__pycache__/*.nbc"))) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda code: code[: len(code) // 2], lambda code: code[:400] + bytes(200) + code[600:]],
    ids=["emptied", "cut short", "partly zeroed"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(load, tmp_path, damage):
    load().double(4)
    (path,) = tmp_path.glob("__pycache__/*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    for expected in (1, 0):
        kernel = load().double
        assert (kernel(4), compilations(kernel)) == (8, expected)


def test_a_full_disk_costs_only_the_compiling(load, tmp_path, monkeypatch):
    def write_part(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_part)
    assert load().double_both(4) == 14
    assert {path.suffix for path in tmp_path.glob("__pycache__/*")} <= {".lock", ".pyc"}


def test_an_upgrade_runs_the_new_code_and_removes_the_old(tmp_path):
    """The kernel's own file stays as it is, and the fault is in a function that it calls from another."""
    package = tmp_path / "adjbai"
    shutil.copytree(Path(adjbai.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    faulty = package / "core/bandit/shuffling.py"
    right = faulty.read_text()
    (tmp_path / "right.txt").write_text(right)
    faulty.write_text(right.replace("np.uint64(31)", "np.uint64(13)"))
    (tmp_path / "kernels.py").write_text(
        "from adjbai.core.compiled.jit import compiled\n"
        "from adjbai.core.bandit.shuffling import GOLDEN_GAMMA, split_mix\n"
        "@compiled\n"
        "def early(): return split_mix(GOLDEN_GAMMA)\n"
        "@compiled\n"
        "def late(): return split_mix(GOLDEN_GAMMA)\n"
    )

    def outputs(between):
        script = f"import shutil, kernels; print(kernels.early()); {between}; print(kernels.late())"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
        return set(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env).split())

    first_output = b"%d" % 0xE220A8397B1DCDAF  # of SplitMix64 from the seed 0
    # The upgrade comes while a process runs, which then compiles the old code for a second kernel.
    assert first_output not in outputs(f"shutil.copy('right.txt', {str(faulty)!r})")
    assert outputs("pass") == {first_output}
    assert len(list(tmp_path.glob("cache/*/*.nbc"))) == 3


def test_the_sources_of_a_module_include_every_import_that_a_parser_finds():
    root = Path(adjbai.__file__).parents[1]
    for path in (root / "adjbai/core").rglob("*.py"):
        names = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        imported = {file for name in names if (file := root / f"{name.replace('.', '/')}.py").exists()}
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        assert imported <= sources.sources_of([importlib.import_module(module).__name__])


def test_a_kernel_does_not_depend_on_the_whole_package():
    folders = {path.parent.name for path in sources.sources_of([shuffling.__name__])}
    assert folders == {"bandit", "core", "compiled"}


SMOOTH_DRIFT = """
import adjbai, numpy as np
theta = np.array([0.1, 0, 0]) + 0.3 * np.sin(np.arange(90)[:, None] / 15 + np.arange(3))
found = adjbai.error_probability(np.eye(3), theta, 90, "sequential-halving", trials=60, method="plain")
print(found.error, found.allocation)
"""


@pytest.mark.verify
def test_smooth_drift_gives_the_same_result_without_the_compiler(capsys):
    exec(SMOOTH_DRIFT, {})
    command = [sys.executable, "-W", "error", "-c", SMOOTH_DRIFT]
    uncompiled = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, text=True)
    assert uncompiled == capsys.readouterr().out
