"""The line that a long Python call shows."""

import io
import re
import sys

import numpy as np
import pytest

import adjbai
from adjbai.core import waiting


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(waiting, "QUIET_SECONDS", 0)
    monkeypatch.setattr(waiting, "_REDRAW_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)


def rare_error():
    return adjbai.error_probability(np.eye(2), [0.2, 0], 5000, "sequential-halving")


def test_a_terminal_sees_each_stage_and_is_left_blank(impatient, monkeypatch):
    unwatched = rare_error()
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    assert rare_error() == unwatched
    shown = screen.getvalue()
    assert re.search(r"annealing's pilot at T = 5,000, \d+% done, about \d+ s left", shown)
    assert re.search(r"runs of annealing at T = 5,000, \d+% done", shown)
    *_, last, blank, end = shown.split("\r")
    assert blank == " " * len(last.rstrip()) and not end


def test_a_notebook_sees_it_and_a_log_file_does_not(impatient, monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    rare_error()
    assert "\r" not in log.getvalue()
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    rare_error()
    assert "% done" in log.getvalue()


def test_a_short_call_shows_nothing(monkeypatch):
    monkeypatch.setattr(waiting, "QUIET_SECONDS", 1e9)
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    rare_error()
    assert "\r" not in screen.getvalue()
