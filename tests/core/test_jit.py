"""Compiling: who does it when processes share a cache, and what the user is told meanwhile."""

import os
import subprocess
import sys
import time
from importlib.util import module_from_spec, spec_from_file_location

import pytest
from numba.core import event

from adjbai.core.compiled import jit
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

    def load():
        spec = spec_from_file_location("kernels", tmp_path / "kernels.py")
        monkeypatch.setitem(sys.modules, "kernels", module := module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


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


def test_a_lock_that_is_never_released_delays_only_the_first_call(load, monkeypatch):
    monkeypatch.setattr(jit, "_TURN_SECONDS", 0.1)
    first, later = load(), load()
    with jit._lock_of(first.double):
        assert first.double(4) == 8
        monkeypatch.setattr(jit, "_lock_of", lambda _: pytest.fail("a kept kernel needs no lock"))
        assert later.double(4) == 8


def test_a_kernel_that_cannot_compile_releases_its_lock(load):
    kernels = load()
    with pytest.raises(Exception, match="colour"):
        kernels.broken(1)
    lock = jit._lock_of(kernels.broken)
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
