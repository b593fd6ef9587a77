"""Ctrl-C and a closed terminal reach the code that cleans up."""

import pytest

from tests.support import SMALL, run

HANG_UP = """
import signal
from adjbai.runtime.signals import hangup_as_interrupt
try:
    with hangup_as_interrupt():
        signal.raise_signal(signal.SIGHUP)
    print("went on")
except KeyboardInterrupt:
    print("interrupted")
"""
CTRL_C = """
import signal
from adjbai.runtime.request import Request
Request({study}, "out.zarr")
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize(("prefix", "outcome"), [([], "interrupted\n"), (["nohup"], "went on\n")])
def test_a_hangup_interrupts_a_run_unless_it_is_under_nohup(prefix, outcome):
    assert run("-c", HANG_UP, module=None, prefix=prefix).out == outcome


def test_loading_a_batch_systems_class_leaves_ctrl_c_as_it_was(tmp_path):
    study = SMALL | {"cluster": {"class": "dask_jobqueue.SLURMCluster"}}
    assert run("-c", CTRL_C.format(study=study), module=None, cwd=tmp_path).out == "interrupted\n"
