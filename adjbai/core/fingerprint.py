"""Digests of content, the same in every process and on every machine."""

import datetime
import hashlib
import json
import re
from typing import Any

import numpy as np

_LARGEST_LISTED_ARRAY = 64  # stores hold these descriptions, so changing this number would need a migration


def plain(value: Any) -> Any:
    """``value`` as JSON data, with each large array replaced by its shape and digest."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.size > _LARGEST_LISTED_ARRAY:
        numbers = np.ascontiguousarray(value + 0.0, "<f8")  # adding zero turns −0 into 0
        digest = hashlib.sha256(numbers.data).hexdigest()[:16]
        return f"{'×'.join(map(str, value.shape))} numbers, sha256 {digest}"
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return (value + 0).tolist() if isinstance(value, np.ndarray | np.number) else value


def has_digest(description: Any) -> bool:
    """Whether ``plain`` has replaced some array within this JSON data."""
    return re.search(r"\d numbers, sha256 [0-9a-f]{16}", json.dumps(description, default=str)) is not None


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:32]
