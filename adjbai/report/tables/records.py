"""Tables as JSON data."""

import math
from typing import Any

import pandas as pd


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns JSON data, with null for NaN and infinity. ``to_json`` would cut digits off small numbers."""
    known = frame.notna() & ~frame.isin([-math.inf, math.inf])
    return frame.astype(object).where(known, None).to_dict("records")
