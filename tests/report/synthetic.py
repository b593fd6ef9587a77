"""Seeded, made-up results in any units, with cells of every status and cells that no simulation gives."""

import numpy as np
import xarray as xr
from scipy.special import log_ndtr

from adjbai.core.study.grid import DIMENSIONS
from adjbai.storage.schema import CELL_VARIABLES

LABELS = ["plain", "中文 한글", "a\x1b[31m\x00\x07b", "two\nlines\r\u202e\x9b", "$x_{$", "long" * 30]


def synthetic_results(seed):
    rng = np.random.default_rng(seed)
    labels = {
        name: np.array(LABELS, object)[rng.permutation(len(LABELS))[: rng.integers(1, most + 1)]]
        for name, most in (("arm_set", 4), ("algorithm", 2), ("environment", 2))
    }
    budgets = np.unique(
        np.geomspace(1, rng.choice([10, 1000]), rng.choice([1, 2, 4, 8])) * rng.choice([1, 100, 1e6])
    )
    labels |= {"T": np.unique(budgets.astype(int)), "delta": [rng.choice([np.nan, 0.1, 1e-30])]}
    shape = [len(labels[name]) for name in DIMENSIONS]
    cells = {
        name: np.full(shape, fill, object if isinstance(fill, str) else None)
        for name, (fill, *_) in CELL_VARIABLES.items()
    }
    for arm_set, *rest in np.ndindex(shape[0], *shape[2:]):
        for name, values in _row(rng, labels["T"]).items():
            cells[name][arm_set, :, *rest] = values
    return xr.Dataset({name: (DIMENSIONS, values) for name, values in cells.items()}, labels)


def _row(rng, T):
    noise, norm = (rng.choice([1, 1, 1, 3, 10 ** rng.uniform(-40, 40)]) for _ in range(2))
    constant = rng.choice([0.5, 0.5, 0.3, 6, 1e-3, 0, -0.01]) / noise**2
    reach = rng.choice([0.1, 10, 300, 300, 1e5, 10 ** rng.uniform(-30, 30)])
    complexity = (T if rng.random() < 0.05 else T[-1]) / reach / noise**2 * np.ones(len(T))
    scaled_budget, neighbours = T / complexity, rng.choice([1, 2, 50])
    log_error = log_ndtr(-np.sign(constant) * np.sqrt(2 * abs(constant) * scaled_budget))
    width, plain = rng.choice([1e-3, 0.05, 0.9]), rng.random() < 0.5
    log_error = np.minimum(log_error + rng.normal(0, width / 2, len(T)), 0)
    low, high = log_error - width, np.minimum(log_error + width, 0)
    unreliable = rng.random(len(T)) < 0.1
    low[unreliable], high[unreliable] = -np.inf, 0
    if plain:
        unseen = log_error < -12
        log_error[unseen], low[unseen], high[unseen] = -np.inf, -np.inf, rng.choice([-11, -0.1])
    guaranteed = rng.choice([np.nan, 1 / (4 * max(noise, 1) ** 2 + 32 * max(norm, 1) ** 2)], p=[0.3, 0.7])
    ceiling = rng.choice([np.nan, 4 / noise**2], p=[0.7, 0.3])
    status = rng.choice(["done", "capped", "pending", "infeasible", "failed"], len(T), p=[0.8, *[0.05] * 4])
    row = {
        "log_error": log_error,
        "log_error_low": low,
        "log_error_high": high,
        "gap": np.sqrt(4 / complexity),
        "complexity": complexity,
        "complexity_g": complexity * rng.choice([0.5, 1, 0.1]),
        "log_upper_bound": np.log(neighbours) - guaranteed * scaled_budget,
        "log_lower_bound": -np.log(4) - ceiling * scaled_budget,
        "guaranteed_constant": guaranteed,
        "ceiling_constant": ceiling,
        "predicted_constant": rng.choice([np.nan, abs(constant), 0, np.inf], p=[0.45, 0.45, 0.05, 0.05]),
    }
    absent = np.isin(status, ["infeasible", "failed"])
    row = {name: np.where(absent, np.nan, values) for name, values in row.items()}
    if rng.random() < 0.15:
        name = rng.choice(
            ["log_error", "log_error_low", "log_error_high", "gap", "complexity", "complexity_g"]
        )
        row[name][rng.integers(len(T))] = rng.choice([np.nan, np.inf, -np.inf, 0])
    return row | {
        "status": status,
        "note": np.where(absent, "it went\x1b\nwrong", ""),
        "method": "plain" if plain else "importance",
        "neighbours": neighbours,
        "within_assumptions": max(noise, norm) <= 1,
    }
