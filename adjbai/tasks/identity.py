"""What a worker must share with the driver for their results to be interchangeable."""

import hashlib
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def _code_digest() -> str:
    # Two checkouts can carry the same version number.
    files = sorted([*_PACKAGE.glob("core/**/*.py"), _PACKAGE / "tasks" / "shards.py"])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


IDENTITY = f"adjbai {version('adjbai')} (code {_code_digest()})"
