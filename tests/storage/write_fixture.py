"""``python -m tests.storage.write_fixture`` saves a store of today's format, for later releases to open.

Run it once, in the release that brings a new format. The tests open every archive in this folder.
"""

import tarfile
import tempfile
from pathlib import Path

import adjbai
from adjbai.storage.schema import FORMAT_VERSION
from tests.storage.support import MIXED_STUDY, released_store

if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format-{FORMAT_VERSION}.tar.gz")
    if archive.exists():
        raise SystemExit(f"{archive} exists, and a released store is never written anew")
    with tempfile.TemporaryDirectory() as folder:
        # A run on part of an older store fills every group, and leaves cells of several revisions.
        store = released_store("format-1-mixed", Path(folder))
        adjbai.run_study(MIXED_STUDY | {"T": [2, 100, 150, 200]}, store, workers=1, report=False)
        with tarfile.open(archive, "w:gz") as packed:
            packed.add(
                store, f"format-{FORMAT_VERSION}.zarr", filter=lambda one: one.replace(uname="", gname="")
            )
    print(f"Wrote {archive}")
