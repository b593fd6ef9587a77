import os
import signal

# Set before Prefect or NumPy is imported, here and in every process that a test starts.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell starts background jobs with SIGINT ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So it is with SIGHUP under nohup. A handler that does nothing protects the tests, and is not inherited.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# No test can see a flush to disk, and waiting for them took most of the time of the store's tests. The test
# of their order records the calls, and the commands that tests start still flush.
os.fsync = lambda descriptor: None

pytest_plugins = ["tests.servers"]
