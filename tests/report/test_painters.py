"""The forked painters, in a process of their own, since this one has threads."""

import pickle
import subprocess
import sys

import pytest

from tests.local_study import local_results

SCRIPT = """
import os, pickle, signal, sys

import psutil

from adjbai.report.painters import Painters, forked_painters

results = pickle.load(sys.stdin.buffer)
with forked_painters() as painters:
    painters.begin("errors", results)
    forked = painters.collect("errors")
    assert "matplotlib" not in sys.modules

    painters.begin("constants", results.drop_vars("status"))
    try:
        painters.collect("constants")
    except KeyError as error:
        print(error)

    (leader,) = psutil.Process().children()
    os.killpg(leader.pid, signal.SIGKILL)
    painters.begin("collapse", results)
    assert painters.collect("collapse").pdf.startswith(b"%PDF")
assert not psutil.Process().children()

here = Painters()
here.begin("errors", results)
assert here.collect("errors").png == forked.png
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the caller draws")
def test_painters_draw_what_the_caller_would_and_leave_it_their_failures():
    results = local_results({"T": [100, 400], "delta": 0.3, "arm_sets": {"c": {"family": "circle", "K": 6}}})
    done = subprocess.run([sys.executable, "-c", SCRIPT], input=pickle.dumps(results), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"status" in done.stdout
