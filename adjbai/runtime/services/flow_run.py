"""Prefect's engine for one deployed run, with the head start that ``adjbai run`` gives itself."""

import gc
import runpy

from adjbai.flows.collector import collector_paused


def main() -> None:
    with collector_paused():
        import adjbai.flows.study  # noqa: F401
        from adjbai.flows.summary import READY_PAINTERS
        from adjbai.report.painters import forked_painters

    gc.freeze()
    with forked_painters() as painters:  # now, since the engine starts threads
        painters.wake()
        READY_PAINTERS.set(painters)
        runpy.run_module("prefect.engine", run_name="__main__")


if __name__ == "__main__":
    main()
