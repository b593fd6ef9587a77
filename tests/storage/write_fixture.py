"""``python -m tests.storage.write_fixture`` saves a store of today's format, for later releases to open.

Run it once, in the release that brings a new format. The tests open every archive in this folder.
"""

import shutil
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
        name = f"format-{FORMAT_VERSION}"
        store.rename(store.with_name(f"{name}.zarr"))
        shutil.make_archive(str(archive.with_name(name)), "gztar", folder, f"{name}.zarr")
    print(f"Wrote {archive}")
